"""Defines `harness lint`, which prints what `recordings/lint.py` finds."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.base.errors import InvalidInput
from harness.base.files import shown
from harness.base.text import count, shorten
from harness.cli import output
from harness.cli.run import JsonFile

if TYPE_CHECKING:
    from harness.recordings.lint import LintedRequest


def lint(
    files: Annotated[list[Path], typer.Argument(help="Cassettes, or request bodies in .json and .jsonl files.")],
    provider: Annotated[
        str | None, typer.Option(help="The provider of bodies that have no URL. By default, it is inferred.")
    ] = None,
    rules: Annotated[
        list[str] | None, typer.Option("--rule", metavar="ID=LEVEL", help="Make a rule an error or a warning, or off.")
    ] = None,
    json_file: JsonFile = None,
) -> None:
    """Check recorded or logged requests against the API's rules.

    A .json file holds one request body or a list of them, and a .jsonl or .ndjson file one on each line. Any file may
    be gzipped. A body may lie under "request", "body" or "params", with a "url" or "uri" beside it.

    Exit status: 1 a request has an error, 2 a file cannot be checked or holds no model request. Warnings alone give 0.
    The JSON lists every request, and its first error is the one that the API would report.
    """
    from harness.recordings import lint as linter
    from harness.redaction import secrets

    severities: dict[str, Any] = {rule: level for rule, _, level in (given.partition("=") for given in rules or ())}
    linter.check_options(provider, severities, {})
    output.refuse_to_overwrite(json_file, files)
    known = secrets.in_environment()
    requests = []
    unreadable = 0
    bad_records: list[InvalidInput] = []

    def report(error: InvalidInput) -> None:
        output.problem(secrets.mask(str(error), known))
        bad_records.append(error)

    for path in files:
        try:
            linted = linter.lint(path, provider=provider, severities=severities, on_unreadable=report)
        except InvalidInput as error:
            output.problem(secrets.mask(str(error), known))
            unreadable += 1
            continue
        for linted_request in linted:
            request = _as_json(linted_request, known)
            requests.append(request)
            for level, colour in (("error", "red"), ("warning", "yellow")):
                for found in request[f"{level}s"]:
                    output.labelled(level, colour, f"{request['path']}: request {request['index']}: {found['rule']}")
                    output.say(shorten(found["message"], 1000), indent=2)
    errors = sum(len(request["errors"]) for request in requests)
    warnings = sum(len(request["warnings"]) for request in requests)
    missed = [count(number, noun) for number, noun in ((unreadable, "file"), (len(bad_records), "record")) if number]
    unchecked = f". {' and '.join(missed)} could not be checked." if missed else ""
    output.say(f"{count(len(requests), 'request')}: {count(errors, 'error')}, {count(warnings, 'warning')}{unchecked}")
    output.write_json(json_file, {"requests": requests})
    output.exit_with(invalid=unreadable + len(bad_records), failed=errors)


def _as_json(request: "LintedRequest", known: dict[str, str]) -> dict[str, Any]:
    """Returns a request's item in the `--json` report, with the `known` secrets masked."""
    from harness.redaction.secrets import mask

    found = {
        key: [{"rule": one.rule, "message": mask(one.error.message, known)} for one in violations]
        for key, violations in (("errors", request.errors), ("warnings", request.warnings))
    }
    return {"path": shown(request.path), "index": request.index} | found
