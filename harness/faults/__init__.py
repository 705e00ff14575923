"""The table of faults, their part of the scenario schema, and which of a run's faults have fired.

The table holds every named class in this package, by module and then in the order of definition. The reference lists
faults in that order, and exploration tries them in it. `base.py` says what a fault has to provide.
"""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, create_model

from harness.base.discovery import modules_in
from harness.base.errors import Failure
from harness.base.text import count, suggest
from harness.config.validation import Model, mistake, validate
from harness.faults.base import Fault, RequestFault, ServiceFault, ToolFault
from harness.faults.crash import CrashAtOverwrite
from harness.faults.interruptions import Cancel
from harness.faults.services import McpToolList, ServiceDrop
from harness.gateway.model_request import ModelRequest
from harness.transcript import Transcript

FAULTS: dict[str, type[Fault]] = {
    kind.name: kind
    for module in modules_in(__name__)
    for kind in vars(module).values()
    if isinstance(kind, type)
    and issubclass(kind, Fault)
    and "name" in vars(kind)
    and kind.__module__ == module.__name__
}

_fields: Any = {name: (kind | None, None) for name, kind in FAULTS.items()}
_Entry = create_model("Fault", __base__=Model, **_fields)


def fault(name: str, **fields: Any) -> dict[str, Any]:
    """One item of `faults`, checked at once: `fault("rate_limit", request=1, retry_after=30)`."""
    validate(_Entry, {name: fields}, lambda _: "harness.fault")
    return {name: fields}


def _has_one_name(entry: Any) -> Any:
    if isinstance(entry, str):
        hint = f"Write `{entry}: {{request: 1}}`." if entry in FAULTS else suggest(entry, FAULTS)
        raise mistake(f"a fault needs its fields. {hint}")
    if isinstance(entry, dict) and len(entry) != 1:
        raise mistake(f"an item of `faults` is one fault with its fields below it, not {count(len(entry), 'key')}")
    return entry


def _unwrap(entries: list[Model]) -> list[Fault]:
    """Takes each entry's fault, and rejects two for the same place."""
    faults: list[Fault] = [getattr(entry, name).resolved() for entry in entries for name in entry.model_fields_set]
    taken: dict[str, Fault] = {}
    for index, one in enumerate(faults):
        if (other := taken.setdefault(one.place, one)) is not one:
            raise mistake(f"`{other.name}` and `{one.name}` are both for {one.place}, and only one can strike", index)
    return faults


if TYPE_CHECKING:
    Faults = list[Fault]
    OptInName = str
else:
    OptInName = Literal[tuple(name for name, kind in FAULTS.items() if kind.is_opt_in)]
    Faults = Annotated[list[Annotated[_Entry, BeforeValidator(_has_one_name)]], AfterValidator(_unwrap)]


class FaultPlan:
    """Picks the fault for each request and tool run, and counts firings. Of two that overlap, the later one wins."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        self._faults = faults
        self._latest_first = sorted(faults, key=lambda fault: -fault.first)
        self._fired = Counter[int]()
        self.may_cancel = any(fault.name == Cancel.name for fault in faults)
        self._seen = Counter[int]()
        """For each fault, the requests or calls so far that its number counts."""

    def for_request(self, request: ModelRequest) -> RequestFault | None:
        """Counts the request for each fault that it matches, so it is called once for each request."""
        due = []
        for fault in self._latest_first:
            if isinstance(fault, RequestFault) and (not fault.when or fault.when.matches(request)):
                self._seen[id(fault)] += 1
                if fault.covers(self._seen[id(fault)]):
                    due.append(fault)
        return due[0] if due else None

    def for_service(self, name: str, call: int, *, lists_tools: bool = False) -> ServiceFault | None:
        """Counts the call likewise. Every handshake is call 0, and so is a request for the list of tools."""
        due = []
        for fault in self._latest_first:
            if isinstance(fault, McpToolList) != lists_tools:
                continue
            if isinstance(fault, ServiceFault) and fault.service == name and (fault.call == 0) == (call == 0):
                self._seen[id(fault)] += 1
                if fault.covers(self._seen[id(fault)]):
                    due.append(fault)
        return due[0] if due else None

    def may_forget_sessions(self, name: str) -> bool:
        return any(isinstance(one, ServiceDrop) and one.forgets_session and one.service == name for one in self._faults)

    def for_tool(self, name: str, run: int) -> ToolFault | None:
        faults = (fault for fault in self._latest_first if isinstance(fault, ToolFault))
        return next((fault for fault in faults if fault.tool == name and fault.covers(run)), None)

    def fired(self, fault: Fault) -> str:
        """Counts one firing, and returns the fault's name for the transcript."""
        self._fired[id(fault)] += 1
        return fault.name

    def times_fired(self) -> list[int]:
        return [self._fired[id(fault)] for fault in self._faults]

    def never_fired(self, transcript: Transcript) -> list[Failure]:
        advice = "Move the fault, or mark it `optional: true`."
        return [
            Failure(
                f"the fault `{fault.name}` never fired: {_why_not(fault, self._seen[id(fault)], transcript)}",
                "either",
                advice,
                ("faults", index),
            )
            for index, fault in enumerate(self._faults)
            if id(fault) not in self._fired and not fault.optional
        ]


def _why_not(fault: Fault, seen: int, transcript: Transcript) -> str:
    if isinstance(fault, ToolFault):
        if fault.needs and transcript.tool_runs.get(fault.tool, 0) >= fault.call:
            return f"{fault.place} was made, but it needs {fault.needs}"
        runs = count(transcript.tool_runs.get(fault.tool, 0), "time")
        return f"it was meant for call {fault.call} of `{fault.tool}`, which ran {runs}"
    if isinstance(fault, CrashAtOverwrite):
        return f"it was meant for {fault.place}, and the agent did not overwrite a file that often"
    if isinstance(fault, ServiceFault):
        return f"it was meant for {fault.place}, which got {count(seen, 'call' if fault.call else 'handshake')}"
    if isinstance(fault, RequestFault) and fault.when and seen < fault.first:
        return f"it was meant for {fault.place}, and {count(seen, 'request')} matched"
    if transcript.requests < fault.first:
        were = "was" if transcript.requests == 1 else "were"
        return f"it was meant for request {fault.first}, and there {were} only {count(transcript.requests, 'request')}"
    needs = getattr(fault, "needs", "") or "a request that breaks no rule"
    return f"{fault.place} was made, but it needs {needs}"
