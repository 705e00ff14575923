"""What happens to the agent from outside: the user cancels a turn, or its process is restarted between turns.

These faults only say when. `launch.cancelling` and `launch.start` carry them out.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Self

from pydantic import model_validator

from harness.base.json_data import Json
from harness.config.validation import Count, Positive, Text, mistake
from harness.faults.base import BaselineRequest, Fault, RequestFault, ToolFault
from harness.gateway.model_request import ModelResponse
from harness.gateway.when import Condition
from harness.runtime.run import Run

SECONDS_TO_NOTICE = 0.1
"""How long a request or a tool takes once its turn is cancelled. A cancellation arrives only where the agent waits."""


class Interruption(RequestFault):
    """It leaves the reply as it is."""

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        """Nothing, since it needs further turns. `explore.interruptions` plans those."""
        return iter(())

    @abstractmethod
    def strike(self, response: ModelResponse, run: Run, on_fired: Callable[[], object]) -> None:
        """Acts on the run now, or while the response is delivered."""


class Restart(Interruption):
    """When the turn of this request is over, the agent shuts down cleanly. It starts afresh on the same folder, with
    the next user turn. It needs `agent.scratch`. A program is shut down by the end of its input."""

    name = "restart"
    needs = "a later user turn, for which the agent starts again"

    def strike(self, response: ModelResponse, run: Run, on_fired: Callable[[], object]) -> None:
        run.due_restarts.append(on_fired)


class Cancel(Fault):
    """The user cancels the turn, and goes on to the next. A turn that is awaited has its task cancelled, the client of
    an `asgi` application disconnects, and any other agent gets Ctrl-C."""

    name = "cancel"

    request: Positive | None = None
    """The request whose reply the agent is waiting for."""
    when: Condition | None = None
    """It strikes only requests that match, which `request` then counts."""
    after: Count = 0
    """Events of the reply that are delivered first. A reply that is not streamed is one event."""
    tool: Text | None = None
    """The tool that is running, in place of `request`."""
    call: Positive = 1
    """Counts the tool's runs from 1."""
    stops_reading: bool = False
    """For an agent that is a generator: its caller closes it at the next thing that it yields."""

    @property
    def first(self) -> int:
        return self.request or self.call

    def resolved(self) -> Fault:
        return (CancelAtRequest if self.tool is None else CancelAtTool).model_validate(self.given())

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        is_at_request = bool(self.request or self.when)
        if is_at_request == (self.tool is not None):
            raise mistake("needs either `request` or `tool`")
        key, place = ("call", "tool") if is_at_request else ("after", "request")
        if key in self.model_fields_set:
            raise mistake(f"`{key}` is for a cancellation at a `{place}`", key)
        return self


class _NamedCancel:
    """Gives the name by inheritance, which keeps the two classes below out of the table of faults."""

    name = Cancel.name


class CancelAtTool(_NamedCancel, ToolFault):
    stops_reading: bool = False


class CancelAtRequest(_NamedCancel, Interruption):
    needs = (
        "a reply of at least `after` events, and a turn that can be cancelled. A session's turn has to be awaited, or "
        "be a generator with `stops_reading`"
    )

    after: Count = 0
    stops_reading: bool = False

    def strike(self, response: ModelResponse, run: Run, on_fired: Callable[[], object]) -> None:
        cancel = partial(self._cancel, run, on_fired)
        if not self.after:
            response.work = self._cancelling_first(cancel)
            return
        response.chunks = chunks = list(response.chunks)
        # A caller that stops reading does so at the next yield, however many events there were.
        if self.after <= len(chunks) or self.stops_reading:
            response.chunks = self._cancelling_amid(chunks, cancel)

    def _cancel(self, run: Run, on_fired: Callable[[], object]) -> float:
        """Returns the seconds for which the reply then waits."""
        return SECONDS_TO_NOTICE if run.cancel_turn(self.stops_reading, on_fired) else 0

    def _cancelling_first(self, cancel: Callable[[], float]) -> Iterator[float]:
        yield cancel()

    def _cancelling_amid(
        self, chunks: list[tuple[float, bytes]], cancel: Callable[[], float]
    ) -> Iterator[tuple[float, bytes]]:
        for delivered, (seconds, chunk) in enumerate(chunks):
            if delivered == self.after:
                seconds += cancel()
            elif delivered == len(chunks) - 1 < self.after:  # A client need not read on after the last event.
                cancel()
            yield seconds, chunk
