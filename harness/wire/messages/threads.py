"""Message threads: conversations that the server keeps, so that a request holds only the new messages.

A thread expires five minutes after its last reply. Each reply can be continued once, and the thread's model, prompt and
tools cannot change.
"""

from dataclasses import dataclass

from harness.base.json_data import Json, items, mapping, without
from harness.model.messages import ApiError, Reply

_LIFETIME_SECONDS = 300
_KEPT_FIELDS = ("system", "tools")
_FIXED_FIELDS = ("model", "tool_choice", "thinking", "context_management", "output_config", "cache_control")

_NOT_FOUND = ApiError(404, "The thread was not found, or has expired.", "thread_not_found")
_ALREADY_CONTINUED = ApiError(
    400,
    "The requested `previous_message_id` has already been continued. Continue from the thread's most recent response.",
    "thread_already_continued",
)
_IN_FLIGHT = ApiError(
    400, "Another request is already continuing the requested `previous_message_id`.", "thread_continue_in_flight"
)


@dataclass(slots=True)
class _Thread:
    newest_reply: str
    expires_at: float
    in_flight: Json | None = None
    """The request that is continuing it."""


class Threads:
    """Every run uses `store` and `with_history`, to show whole histories. Only the fake uses `admit` and `finish`."""

    def __init__(self) -> None:
        self._turns: dict[str, tuple[Json, Reply]] = {}
        """Each reply in a thread, with its request, by the reply's id."""
        self._threads: dict[str, _Thread] = {}
        """By the id of each of its replies."""

    def store(self, reply: Reply, request: Json) -> None:
        self._turns[reply.id] = (request, reply)

    def with_history(self, request: Json) -> Json | ApiError:
        """The request as one that creates a thread with the whole history. It still names the reply before it."""
        thread = mapping(request.get("thread"))
        if thread.get("type") != "continue":
            return request
        if not (continued := self._turns.get(_previous_id(request))):
            return _NOT_FOUND
        earlier, reply = continued
        messages = [*items(earlier.get("messages"))]
        if reply.content:
            messages.append({"role": "assistant", "content": [without(block, "input_text") for block in reply.blocks]})
        messages += items(request.get("messages"))
        kept = {key: earlier[key] for key in _KEPT_FIELDS if key in earlier and not request.get(key)}
        return request | kept | {"messages": messages, "thread": thread | {"type": "create"}}

    def admit(self, request: Json, now: float) -> ApiError | None:
        """Lets a request continue its thread, or gives the error for why it cannot."""
        previous = _previous_id(request)
        if not (thread := self._threads.get(previous)):
            return None
        if thread.in_flight is None and now > thread.expires_at:
            return _NOT_FOUND
        if thread.newest_reply != previous:
            return _ALREADY_CONTINUED
        if thread.in_flight is not None:
            return _IN_FLIGHT
        if changed := _changed_fields(request, self._turns[previous][0]):
            message = f"{', '.join(changed)} must be the same as in the request that created this thread."
            return ApiError(400, message, "thread_fingerprint_mismatch")
        thread.in_flight = request
        return None

    def finish(self, request: Json, reply: Reply | None, now: float) -> None:
        """Ends a request. One that got no whole reply leaves its thread as it was, so it can be sent again."""
        thread = self._threads.get(_previous_id(request))
        if thread and thread.in_flight is request:
            thread.in_flight = None
        if reply is None:
            return
        thread = self._threads[reply.id] = thread or _Thread(reply.id, now)
        thread.newest_reply = reply.id
        thread.expires_at = now + _LIFETIME_SECONDS


def _previous_id(request: Json) -> str:
    return str(mapping(request.get("thread")).get("previous_message_id"))


def _changed_fields(request: Json, earlier: Json) -> list[str]:
    """A fixed field that one of the two leaves out passes, since its default may equal the other's value."""
    names = [name for name in _KEPT_FIELDS if request.get(name)]
    names += [name for name in _FIXED_FIELDS if request.get(name) and earlier.get(name)]
    return [f"`{name}`" for name in names if request[name] != earlier.get(name)]
