"""Lists a project's cassettes, the files that use them and their problems, for `harness cassettes`.

It changes no file and runs no scenario.

A Python file mentions a cassette by its name, by its name without the ending in quotes, or by a test function that it
is named after. Age comes from the cassette's own label or a response's `date` header, and is never a finding.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.base import files
from harness.base.errors import InvalidInput
from harness.cassette import reader
from harness.config import project
from harness.recordings import leaks, walk
from harness.recordings.staleness import age_in_days
from harness.redaction import secrets
from harness.scenario import loader


@dataclass(slots=True)
class Item:
    """What is known about one cassette."""

    path: Path
    users: list[Path]
    """The scenarios and Python files that name the cassette."""
    size_bytes: int = 0
    age_days: int | None = None
    models: list[str] = field(default_factory=list)
    exchanges: int = 0
    findings: list[tuple[str, str]] = field(default_factory=list)
    """Each is a kind (`unused`, `secret`, `large`, `missing` or `unreadable`) and a sentence."""

    def as_json(self) -> dict[str, Any]:
        """Returns this cassette's item in the `--json` report."""
        return {
            "path": files.shown(self.path),
            "age_days": self.age_days,
            "models": self.models,
            "size_bytes": self.size_bytes,
            "exchanges": self.exchanges,
            "users": [files.shown(user) for user in self.users],
            "findings": [{"kind": kind, "message": message} for kind, message in self.findings],
        }


def list_cassettes(paths: Sequence[Path], large_bytes: float) -> list[Item]:
    """Examines the cassettes under `paths`, or in the whole project if there are none.

    The files that use a cassette are always searched for in the whole project.
    """
    here = project.find_root(Path.cwd())
    paths = list(map(files.absolute, paths))
    for path in paths:
        if not path.exists():
            raise InvalidInput(f"{files.shown(path)}: does not exist")
    roots = {here} | {project.find_root(path if path.is_dir() else path.parent) for path in paths}
    users = _Users([root for root in sorted(roots) if root == here or not root.is_relative_to(here)])
    # For a scenario on the command line, its cassettes are listed.
    found = [path for path in walk.cassettes_in(paths or [here]) if path not in users.scenarios]
    for cassette, scenarios in users.by_cassette.items():
        is_asked = not paths or any(one.is_relative_to(path) for one in (cassette, *scenarios) for path in paths)
        if is_asked and (cassette.exists() or cassette in users.needed):
            found.append(cassette)
    unique = {os.path.realpath(path): path for path in reversed(found)}
    known = secrets.in_environment()
    return [_examine(Item(path, users.of(path)), known, large_bytes) for path in sorted(unique.values())]


def _examine(item: Item, known: dict[str, str], large_bytes: float) -> Item:
    """Fills in an item's details and findings. `known` holds the secrets to look for."""
    if not item.path.exists():
        message = "a scenario replays it, and it does not exist. Make it with `harness record`."
        item.findings.append(("missing", message))
        return item
    item.size_bytes = item.path.stat().st_size
    text = ""
    try:
        text = files.read_text(item.path, limit_bytes=reader.LIMIT_BYTES)
        cassette = reader.parse(text, item.path)
    except InvalidInput as error:
        leaked = leaks.in_text(text, known)
        # A parser's message can quote the file, so it is not shown if the file holds a secret.
        item.findings.append(("unreadable", "it cannot be read as a cassette" if leaked else str(error)))
    else:
        leaked = leaks.in_cassette(cassette, text, known)
        if (age := age_in_days(cassette)) is not None:
            item.age_days = max(0, int(age))
        item.exchanges = len(cassette.exchanges)
        item.models = sorted({reply.model for one in cassette.exchanges if (reply := one.reply()) and reply.model})
    item.findings += [("secret", f"it holds {leak}") for leak in leaked]
    if not item.users:
        item.findings.append(("unused", "no scenario or Python file names it"))
    if item.size_bytes > large_bytes:
        advice = "A script with `api: {context_window: N}` tests an overflow without storing the filler."
        item.findings.append(("large", f"it is over {large_bytes / files.MEGABYTE:g} MB. {advice}"))
    return item


class _Users:
    """An index of the scenarios and Python files that could use a cassette."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self.by_cassette: dict[Path, list[Path]] = {}
        self.needed: set[Path] = set()
        """The cassettes that must exist, because a scenario that names them has no script."""
        self.scenarios: set[Path] = set()
        self._texts: dict[Path, str] = {}
        """The text of Python files and of invalid scenarios, which can only be searched for a cassette's name."""
        self._by_real_path: dict[str, list[Path]] = {}
        for root in roots:
            folders = filter(Path.is_dir, project.find(root).folders)
            scenarios = files.find(folders, loader.is_scenario, follow_links=True)
            for path in dict.fromkeys(scenarios + files.find([root], Path.is_file)):
                if path.suffix == ".py":
                    self._read_text(path)
                elif loader.is_scenario(path):
                    self._read_scenario(path)

    def _read_text(self, path: Path) -> None:
        with suppress(OSError):
            self._texts[path] = path.read_text("utf-8", "replace")

    def _read_scenario(self, path: Path) -> None:
        try:
            variants = loader.load(path).variants
        except InvalidInput:
            return self._read_text(path)
        self.scenarios.add(path)
        for variant in variants:
            if cassette := variant.spec.cassette:
                self.by_cassette.setdefault(Path(cassette), []).append(path)
                self._by_real_path.setdefault(os.path.realpath(cassette), []).append(path)
                if variant.spec.script is None:
                    self.needed.add(Path(cassette))

    def of(self, cassette: Path) -> list[Path]:
        """Lists the scenarios that name a cassette, and the other files whose text appears to refer to it."""
        stem = Path(cassette.name.removesuffix(".gz")).stem
        # vcrpy's pytest plugins name a cassette after its test: `TestClass.test_name[parameters]`.
        test = re.search(r"\btest\w*", stem)
        name = re.compile(rf"(?<![\w.-]){re.escape(cassette.name)}(?![\w.-]*\w)")
        mentions = [
            path
            for path, text in self._texts.items()
            if (cassette.name in text and name.search(text))
            or (test and f"def {test[0]}(" in text)
            or ("cassette" in text and (f'"{stem}"' in text or f"'{stem}'" in text))
        ]
        return sorted({*self._by_real_path.get(os.path.realpath(cassette), ()), *mentions} - {cassette})
