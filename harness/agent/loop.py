"""The agent loop, with no I/O: a generator that yields what it wants done. `drivers.py` does it, sync or async."""

from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, TypeVar

from harness.agent import anthropic_dialect, openai_dialect, react, responses_dialect
from harness.agent.dialect import Dialect
from harness.agent.events import Discard, Event, Text, Thinking, ToolCall, ToolResult
from harness.agent.reply import IncompleteReply, Json, Reply, Usage, encodable, parse_body
from harness.agent.retry import Retry, is_transient, wait_seconds
from harness.agent.tools import NOT_RUN, Job, Tool, error_result, is_async, registry

Outcome = Literal["answered", "max_turns", "refused", "truncated"]


@dataclass(frozen=True, slots=True)
class Result:
    """How one call of `run` ended."""

    outcome: Outcome
    text: str
    """The text of the last reply. Under ReAct, only its Final Answer."""
    turns: int
    """Whole replies in this run."""
    usage: Usage
    """Of every attempt in this run, the failed ones too."""


@dataclass(frozen=True, slots=True)
class Fetch:
    """Send a request, and hand over the body of the response."""

    request: Json
    receive: Callable[[bytes], None]


@dataclass(frozen=True, slots=True)
class Stream:
    """Send a request, and hand over each event as it arrives."""

    request: Json
    receive: Callable[[Json], None]


@dataclass(frozen=True, slots=True)
class Sleep:
    seconds: float


@dataclass(frozen=True, slots=True)
class RunTools:
    """Run these side by side."""

    jobs: list[Job]


Effect = Fetch | Stream | Sleep | RunTools
T = TypeVar("T")
Steps = Generator[Effect, None, T]
"""Whatever an effect raises is thrown back in at its `yield`."""


def _choose_dialect(client: Any, api: str | None) -> Dialect:
    if api is None:
        return anthropic_dialect if hasattr(client, "messages") else openai_dialect
    if api != "responses" or not hasattr(client, "responses"):
        raise ValueError(f"api must be None, or 'responses' with an OpenAI client, not {api!r}")
    return responses_dialect


class Loop:
    """The state and decisions of one conversation. `Agent` and `AsyncAgent` add the I/O.

    A call that did not run gets an error result before the next user message. Empty replies and empty text blocks are
    not stored, and the history is never trimmed. `timeout` limits silence, and not a stream that keeps sending.
    """

    _is_async: ClassVar[bool]

    def __init__(
        self,
        client: Any,
        *,
        model: str,
        system: str | None = None,
        tools: Iterable[Tool | Callable[..., Any]] = (),
        loop: Literal["tools", "react"] = "tools",
        max_tokens: int = 1024,
        max_turns: int = 10,
        stream: bool = False,
        timeout: float | None = 60,
        retry: Retry = Retry(),  # noqa: B008 - It is frozen.
        params: Mapping[str, Any] | None = None,
        on_event: Callable[[Event], object] | None = None,
        api: Literal["responses"] | None = None,
    ) -> None:
        self._tools = registry(tools)
        params = dict(params or {})
        if loop not in ("tools", "react"):
            raise ValueError(f"loop must be 'tools' or 'react', not {loop!r}")
        if max_turns < 0:
            raise ValueError(f"max_turns cannot be negative, but is {max_turns}")
        if taken := sorted(params.keys() & {"messages", "stream", "system"}):
            raise ValueError(f"params cannot set {taken[0]!r}, which the agent sets itself")
        self._check_sync_or_async(client, on_event)

        self.history: list[Json] = []
        """The conversation, as the provider's own messages."""
        self.usage = Usage()
        """Of all runs, including those that raised."""
        self._react = loop == "react"
        self._stream = stream
        self._max_turns = max_turns
        self._retry = retry
        self._system = encodable(react.prompt(system, self._tools) if self._react else system)
        self._emit = on_event or (lambda event: None)
        self._running = False
        self._spent = Usage()

        self._dialect = _choose_dialect(client, api)
        # With the SDK retrying too, the attempts would multiply.
        self._endpoint = self._dialect.endpoint(client.with_options(max_retries=0) if client.max_retries else client)
        offered = [] if self._react else list(self._tools.values())
        request: Json = {"model": model, "timeout": timeout} | self._dialect.settings(
            max_tokens, offered, stream, params
        )
        if stream:
            request["stream"] = True
        if self._react and self._dialect.STOP_FIELD:
            request[self._dialect.STOP_FIELD] = [react.STOP_SEQUENCE]
        for key in ("tools", self._dialect.STOP_FIELD):  # Server tools and stop sequences add to ours.
            if key in request and (more := params.pop(key, None)):
                added = [more] if isinstance(more, str) else more
                request[key] = [*request[key], *added]
        if params:
            request["extra_body"] = params
        self._request = request

    def _check_sync_or_async(self, client: Any, on_event: object) -> None:
        if is_async(client.close) != self._is_async:
            raise TypeError(f"{type(client).__name__} needs {'Agent' if self._is_async else 'AsyncAgent'}")
        if on_event and is_async(on_event):
            raise TypeError("on_event must be a plain function: it is never awaited")
        for tool in self._tools.values():
            if not self._is_async and is_async(tool.function):
                raise TypeError(f"the tool {tool.name} is async, so it needs AsyncAgent")

    def _run(self, text: str) -> Steps[Result]:
        if not text.strip():
            raise ValueError("the user's message is empty")
        if self._running:
            raise RuntimeError("this agent is already running: it holds one conversation, a turn at a time")
        self._running = True
        self._spent = Usage()
        try:
            self._close_last_turn()
            self._add_user_message(encodable(text))
            return (yield from self._converse())
        finally:
            self._running = False

    def _converse(self) -> Steps[Result]:
        """Asks the model and runs the tools that it calls, until it answers or the turns run out."""
        text = ""
        for turn in range(1, self._max_turns + 1):
            reply = yield from self._ask()
            note = ""
            if self._react:
                reply, note = self._read_react(reply)
            if reply.message:
                self.history.append(reply.message)
            text = reply.text
            if text and (self._react or not self._stream):
                self._emit(Text(text))

            if reply.stop == "refused" or reply.stop == "truncated":
                return Result(reply.stop, text, turn, self._spent)
            if reply.stop == "finished" and not reply.calls and not note:
                return Result("answered", text, turn, self._spent)
            if turn == self._max_turns:
                break  # No model would see the results, so the calls are not run.
            if reply.calls:
                yield from self._use_tools(reply.calls, note)
            elif reply.stop != "paused":  # A paused turn goes on when it is sent back as it is.
                self._add_user_message(note)
        return Result("max_turns", text, self._max_turns, self._spent)

    def _ask(self) -> Steps[Reply]:
        """Gets one whole reply, and retries after transient errors."""
        request = self._request | self._dialect.conversation(self._system, self.history)
        attempt = 1
        while True:
            try:
                return (yield from self._attempt(request))
            except Exception as error:
                seconds = wait_seconds(self._retry, attempt, error)
                if seconds is None:
                    raise
            yield Sleep(seconds)
            attempt += 1

    def _attempt(self, request: Json) -> Steps[Reply]:
        reader = self._dialect.Reader()
        shown: list[str] = []
        began = False

        def receive_body(body: bytes) -> None:
            reader.load(parse_body(body))

        def receive_event(event: Json) -> None:
            nonlocal began
            began = True
            if piece := reader.feed(event):
                piece = Thinking(piece.text) if self._react else piece  # Which part is the answer shows at the end.
                if isinstance(piece, Text):
                    shown.append(piece.text)
                self._emit(piece)

        try:
            yield Stream(request, receive_event) if self._stream else Fetch(request, receive_body)
            if not reader.whole:  # The SDKs say nothing when a stream ends early.
                raise IncompleteReply("the response ended without a whole reply")
        except Exception as error:
            if not (reader.whole and is_transient(error)):  # A whole reply survives a lost connection.
                if began:
                    self._emit(Discard("".join(shown)))
                raise
        finally:
            billed = reader.usage()
            self._spent += billed
            self.usage += billed
        return reader.reply()

    def _use_tools(self, calls: list[ToolCall], note: str) -> Steps[None]:
        jobs = [Job(call, self._tools) for call in calls]
        for call in calls:
            self._emit(call)
        try:
            yield RunTools([job for job in jobs if job.runnable])
        finally:  # Even if cancelled: a model that is not told what has been done will ask for it again.
            self._add_results([job.result for job in jobs], note)
        for job in jobs:
            self._emit(job.result)

    def _read_react(self, reply: Reply) -> tuple[Reply, str]:
        """The reply as if its Action had been a native call, and anything that the model must be told about it."""
        parsed = react.parse(reply.text, self._tools)
        message = reply.message
        if message and (parsed.said != reply.text or reply.calls):
            message = self._dialect.with_text(message, parsed.said)
        calls = [parsed.call] if parsed.call else []
        return replace(reply, message=message, text=parsed.answer or "", calls=calls), parsed.note

    def _close_last_turn(self) -> None:
        """Adds an error result for each call that the last run left open. The APIs reject a call with no result."""
        self._dialect.abandon_turn(self.history)
        if not self.history or self.history[-1].get("role") != "assistant":
            return
        text, calls = self._dialect.read_message(self.history[-1])
        if self._react and (call := react.parse(text, self._tools).call):
            calls = [call]
        if calls:
            self._add_results([error_result(call, NOT_RUN) for call in calls])

    def _add_results(self, results: list[ToolResult], note: str = "") -> None:
        if self._react:
            self._add_user_message(react.observation(results[0].content) + note)
        else:
            self.history.extend(self._dialect.result_messages(results))

    def _add_user_message(self, text: str) -> None:
        self.history.append({"role": "user", "content": text})
