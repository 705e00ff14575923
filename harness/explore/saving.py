"""A finding as a scenario file, which fails until the bug is fixed."""

import os
import re
import tempfile
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from harness.base import files
from harness.base.errors import InvalidInput
from harness.base.json_data import Json
from harness.base.text import as_json
from harness.checks import invariants
from harness.explore import confirming, scripts
from harness.explore.campaign import REPEATABLE
from harness.explore.findings import Finding
from harness.explore.prepared import PlannedFault, PreparedScenario
from harness.faults import FAULTS
from harness.faults.base import RequestFault
from harness.faults.results import OddResult
from harness.faults.tools import ToolError
from harness.redaction import secrets
from harness.scenario import writer
from harness.scenario.document import map_paths
from harness.transcript.events import Stopped

_ORDER = ("description", "agent", "user", "sessions", "tools", "script", "faults")
_CONVERSATION_KEYS = ("user", "sessions", "script", "tools", "agent")
_CODE_KEYS = ("patch", "entry", "main", "asgi", "command", "cwd", "loop", "provider")


def as_scenario(scenario: PreparedScenario, finding: Finding, folder: Path) -> Json:
    """The finding as a scenario's data, with paths relative to the folder."""
    scenario, plan = _redacted(scenario, finding).lengthened(finding.run.plan)
    breach = finding.run.transcript.redaction.text(finding.breach)
    data = dict(scenario.data)
    script = [step for index, step in enumerate(data["script"]) if index not in plan.without_steps]
    # A fault may call a tool that the script does not, which needs its stand-in as well.
    called = [*scripts.called_tools(script), *(fault.fields.get("tool") for fault in plan.faults)]
    declared = scenario.variant.spec.tools
    user = [turn if isinstance(turn, str) else turn.as_written() for turn in scenario.spec.user[: plan.turns]]
    if not finding.run.transcript.of(Stopped):  # The limits that exploration adds played no part.
        data["limits"] = scenario.variant.document.data.get("limits")
    if plan.schedule is not None:
        data["clock"] = data.get("clock", {}) | {"schedule": plan.schedule}
    data |= {
        "description": f"{finding.invariant}: {breach.splitlines()[0]}",
        "user": user[0] if len(user) == 1 else user,
        "tools": {name: tool for name, tool in data["tools"].items() if name in called or name in declared},
        "script": script,
        "faults": [_for_any_fix(fault).as_entry() for fault in plan.faults],
    }
    ordered = {key: data[key] for key in (*_ORDER, *data) if data.get(key)}
    ordered["expect"] = {"invariants": [finding.invariant], "outcome": "any", "rejected": "any"}
    return map_paths(ordered, lambda path: os.path.relpath(os.path.realpath(path), os.path.realpath(folder)))


def _for_any_fix(fault: PlannedFault) -> PlannedFault:
    """A fix may do without the fault's request, rule the fault out, or catch the error inside the tool."""
    kind = FAULTS[fault.name]
    may_be_ruled_out = any("could_happen_to" in vars(base) for base in kind.__mro__ if base is not RequestFault)
    if may_be_ruled_out or kind in (ToolError, OddResult):
        fault = fault.changed(if_possible=True)
    return fault.changed(optional=True)


def _redacted(scenario: PreparedScenario, finding: Finding) -> PreparedScenario:
    """Returns the scenario with labels in place of private text. Raises `InvalidInput` if that loses the finding."""
    redaction = finding.run.transcript.redaction
    known = redaction.secrets()
    data = secrets.mask_data(scenario.data, known)
    for key in data.keys() & _CONVERSATION_KEYS:
        masked = redaction.masks.data(data[key])
        # A pattern must not change the names of the code to run.
        if key == "agent":
            masked |= _code_in(data[key])
        elif key == "tools":
            masked = {name: tool | _code_in(data[key][name]) for name, tool in masked.items()}
        data[key] = masked
    original = as_json(scenario.data)
    if as_json(data) == original:
        return scenario
    cleaned = scenario.with_data(**data)
    [invariant] = invariants.select([finding.invariant], {})
    # The campaign's own folder is gone by now.
    with suppress(InvalidInput), tempfile.TemporaryDirectory(prefix="harness-") as folder:
        if invariant.first_breach(replace(cleaned, scratch_folder=folder).run(finding.run.plan).transcript):
            return cleaned
    names = ", ".join(secrets.find(original, known) + redaction.masks.names_in(original))
    raise InvalidInput(f"The finding was not saved, because it fails only with the private text of {names} in it.")


def _code_in(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if key in _CODE_KEYS}


def save_and_confirm(scenario: PreparedScenario, finding: Finding, folder: Path) -> Path | None:
    """Saves the finding and runs its file afresh. Raises `InvalidInput` unless it fails for its own reason alone."""
    existing = set(folder.glob("*.yaml"))
    path = save(scenario, finding, folder)
    if path is None:
        return None
    outcome = confirming.run_afresh(path, scenario.allowed)
    if outcome.is_broken and not outcome.other_failures:
        return path
    if path not in existing:
        path.unlink()
    reason = "it passes. The agent, or a library, may keep state from one run to the next."
    if outcome.other_failures:
        reason = f"it fails for another reason: {outcome.other_failures[0]}"
    place = files.shown(folder)
    raise InvalidInput(f"The finding {finding.invariant} was not saved. From {place}, in a new process, {reason}")


def save(scenario: PreparedScenario, finding: Finding, folder: Path) -> Path | None:
    """Writes the finding, if one run can show it. An existing file is left alone: the user may have edited it."""
    if finding.invariant == REPEATABLE:
        return None
    text = writer.dump(as_scenario(scenario, finding, folder))
    stem = re.sub(r"\W+", "_", f"{scenario.variant.path.name.partition('.')[0]}_{finding.invariant}")
    for number in count(1):
        suffix = f"_{number}" if number > 1 else ""
        path = folder / f"{stem}{suffix}.yaml"
        if not path.exists():
            files.write_text(path, text)
        if path.read_bytes() == text.encode("utf-8", "backslashreplace"):
            return path
    return None
