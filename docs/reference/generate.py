"""Writes the reference pages beside this file, from the tables in the code: python docs/reference/generate.py"""

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

from harness.checks.invariants import INVARIANTS
from harness.cli import app
from harness.faults import FAULTS
from harness.faults.base import Fault, RequestFault, ServiceFault, ToolFault
from harness.providers import FORMATS, PROVIDERS
from harness.scenario.editor_schema import scenario_schema
from harness.wire.quirks import QUIRKS

FOLDER = Path(__file__).parent
COMMAND = "python docs/reference/generate.py"

Schema = dict[str, Any]
SCHEMA = scenario_schema()
_OWN_PAGES = {"faults": "[faults](faults.md)", "expect": "[expectations](expectations.md)"}
_AS_AT_THE_TOP = {"user": "[`user`](#user-user)", "script": "[`script`](#script)", "expect": _OWN_PAGES["expect"]}
_TYPE_NAMES = {"string": "text", "object": "mapping", "null": "nothing"}


def prose(text: str) -> str:
    """One line, in which nothing outside backticks is taken for HTML or emphasis."""
    parts = " ".join(text.split()).split("`")
    return "`".join(part if index % 2 else re.sub(r"[<*]", r"\\\g<0>", part) for index, part in enumerate(parts))


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [
        " | ".join(prose(cell).replace("|", "\\|") for cell in row) for row in (heads, ["---"] * len(heads), *rows)
    ]
    return "\n".join(f"| {line} |" for line in lines)


def resolved(schema: Schema) -> Schema:
    return SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def literal(value: Any) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def forms(schema: Schema) -> list[str]:
    """The ways in which a value may be written."""
    schema = resolved(schema)
    if "anyOf" in schema:
        found = dict.fromkeys(form for member in schema["anyOf"] for form in forms(member))
        # Text may be written as a number or a boolean, which is no news to a reader.
        is_text = found.keys() >= {"text", "number", "boolean"}
        return [form for form in found if not (is_text and form in ("number", "boolean"))]
    if "enum" in schema or "const" in schema:
        return [literal(value) for value in schema.get("enum", [schema.get("const")])]
    if schema.get("type") == "array":
        items = forms(schema.get("items", {}))
        return [f"list of {items[0]}" if len(items) == 1 and items != ["any"] else "list"]
    return [_TYPE_NAMES.get(schema.get("type", ""), schema.get("type", "any"))]


def default(model: Schema, key: str) -> str:
    value = model["properties"][key].get("default", "")
    return "required" if key in model.get("required", ()) else "" if value == "" else literal(value)


def keys(model: Schema, names: Iterable[str] | None = None) -> str:
    rows = []
    for key in model["properties"] if names is None else names:
        field = model["properties"][key]
        if not (meaning := field.get("description")):
            raise SystemExit(f"{model['title']}.{key} has no docstring, so the reference cannot explain it")
        more = f" See {link}." if (link := described_elsewhere(model, key)) else ""
        rows.append([f"`{key}`", " or ".join(forms(field)), default(model, key), meaning + more])
    return table(["Key", "Value", "Default", "Meaning"], rows)


def models_in(schema: Schema, path: str) -> Iterator[tuple[str, Schema]]:
    """The mappings with fixed keys that a value may be or hold, each with its place."""
    schema = resolved(schema)
    if "properties" in schema:
        yield path, schema
    elif isinstance(schema.get("additionalProperties"), dict):
        yield from models_in(schema["additionalProperties"], f"{path}.NAME")
    elif "items" in schema:
        yield from models_in(schema["items"], f"{path}[]")
    for member in schema.get("anyOf", ()):
        yield from models_in(member, path)


def described_elsewhere(model: Schema, key: str) -> str:
    """A link to the tables of a key that has a page of its own, or that a session shares with the scenario."""
    if model is SCHEMA:
        return _OWN_PAGES.get(key, "")
    is_session = any(model is inner for _, inner in models_in(SCHEMA["properties"]["sessions"], ""))
    return _AS_AT_THE_TOP.get(key, "") if is_session else ""


def sections(model: Schema, above: str = "") -> Iterator[str]:
    found: dict[str, tuple[Schema, list[str]]] = {}
    for key, field in model["properties"].items():
        if not described_elsewhere(model, key):
            for path, inner in models_in(field, above + key):
                found.setdefault(inner["title"], (inner, []))[1].append(path)
    for inner, paths in found.values():
        yield "## " + ", ".join(f"`{path}`" for path in dict.fromkeys(paths))
        yield prose(inner.get("description", ""))
        yield keys(inner)
        yield from sections(inner, f"{paths[0]}.")


def scenario() -> Iterator[str]:
    yield "# Scenario files"
    yield (
        "One scenario for each `.yaml` or `.yml` file. Paths are relative to the file, and an unknown key is an error. "
        "So is a key that is given twice, or has no effect where it stands. `NO`, `12:30`, `010` and `1e3` are text: "
        "an exponent needs a point and a sign, as in `1.0e+3`. "
        "`harness schema` prints the same keys as JSON Schema, for editors."
    )
    yield keys(SCHEMA)
    yield from sections(SCHEMA)


def expectations() -> Iterator[str]:
    expect = resolved(SCHEMA["properties"]["expect"])
    yield "# Expectations"
    yield f"The keys under `expect`. {prose(expect['description'])} Times compare to the millisecond."
    yield keys(expect)
    yield from sections(expect, "expect.")


def faults() -> Iterator[str]:
    entries = resolved(SCHEMA["properties"]["faults"]["items"])["properties"]
    yield "# Faults"
    yield "Each item of `faults` is one name with its keys: `- rate_limit: {request: 1, retry_after: 30}`."
    bases: list[tuple[str, type[Fault]]] = [
        ("requests", RequestFault),
        ("tools", ToolFault),
        ("services", ServiceFault),
    ]
    for title, base in bases:
        models = {name: resolved(entries[name]) for name, kind in FAULTS.items() if issubclass(kind, base)}
        yield f"## Faults of {title}"
        yield "They all take these keys."
        yield keys(next(iter(models.values())), base.model_fields)
        for name, model in models.items():
            yield f"### `{name}`"
            needs = getattr(FAULTS[name], "needs", "")
            yield prose(model["description"] + f" To fire, it needs {needs}." * bool(needs))
            own = [key for key in model["properties"] if key not in base.model_fields]
            yield keys(model, own) if own else ""
            if name == "server_quirk":
                yield table(["`kind`", "The reply"], ([f"`{kind}`", quirk.what] for kind, quirk in QUIRKS.items()))
    yield "## Faults of the agent's process"
    for name in ("crash", "cancel"):
        yield f"### `{name}`"
        yield prose(resolved(entries[name])["description"])
        yield keys(resolved(entries[name]))


def rules() -> Iterator[str]:
    yield "# Request rules"
    yield (
        "The scripted provider rejects a request that breaks an `error` rule, and "
        "[`harness lint`](../providers.md#linting-requests) reports both levels. "
        "Change a level with `api: {rules: {ID: warning}}` in a scenario, or `--rule ID=off`."
    )
    for api in FORMATS.values():
        yield f"## {api.name}: `{PROVIDERS[api.name].endpoints[0].path}`"
        rows = ([f"`{rule.id}`", rule.severity, rule.summary, rule.evidence] for rule in api.rules)
        yield table(["Rule", "Level", "Broken when", "Evidence"], rows)


def invariants() -> Iterator[str]:
    yield "# Invariants"
    yield (
        "What must hold of any agent, whatever goes wrong around it. `harness explore` checks them, and so does "
        "`expect: {invariants: all}`. A warning fails a run only when it is named. `waive: {ID: reason}` skips one."
    )
    built_in = [one for one in INVARIANTS.values() if one.check.__module__.startswith("harness.")]
    rows = ([f"`{one.id}`", severity_of(one), one.explanation, one.consequence, one.fix] for one in built_in)
    yield table(["Invariant", "Severity", "Meaning", "Consequence", "Fix"], rows)


def severity_of(invariant: Any) -> str:
    if invariant.is_only_explored:
        return f"{invariant.severity}, not in `all`"
    return "warning" if invariant.is_warning else str(invariant.severity)


def commands() -> Iterator[str]:
    group: Any = typer.main.get_command(app)
    yield "# Commands"
    yield prose(group.help)
    for name, command in group.commands.items():
        parameters = [parameter for parameter in command.params if not parameter.hidden]
        arguments = [spelling(parameter) for parameter in parameters if parameter.required or is_argument(parameter)]
        yield f"## `{' '.join(['harness', name, *arguments])}`"
        yield prose(inspect.cleandoc(command.help))
        rows = [[f"`{spelling(one)}`", given_default(one), one.help or ""] for one in parameters]
        yield table(["Argument", "Default", "Meaning"], rows) if rows else ""


def is_argument(parameter: Any) -> bool:
    return isinstance(parameter, typer.core.TyperArgument)


def spelling(parameter: Any) -> str:
    if is_argument(parameter):
        name = (parameter.metavar or parameter.name.upper()).strip("[].") + "…" * (parameter.nargs == -1)
        return name if parameter.required else f"[{name}]"
    flags = " / ".join([*parameter.opts, *parameter.secondary_opts])
    kind = parameter.type_descriptor.annotation
    choices = "|".join(getattr(kind, "__members__", ()))
    value = parameter.metavar or choices or {int: "N", float: "N", Path: "PATH"}.get(kind, "TEXT")
    return flags if parameter.is_flag else f"{flags} {value}"


def given_default(parameter: Any) -> str:
    value = parameter.default
    return "required" if parameter.required else "" if value is None or value is False else literal(str(value))


def pages() -> dict[Path, str]:
    notice = f"<!-- Generated from the code. To change it, edit the code and run: {COMMAND} -->"
    return {
        FOLDER / f"{page.__name__}.md": "\n\n".join([notice, *filter(None, page())]) + "\n"
        for page in (scenario, faults, expectations, rules, invariants, commands)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
