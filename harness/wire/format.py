"""What a format has to provide. The defaults suit one that streams server-sent events and keeps no state."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal, Protocol

from harness.base.json_data import Json
from harness.model.blocks import Block
from harness.model.ids import Ids
from harness.model.messages import Message, Prompt, Reply
from harness.wire import sse
from harness.wire.capabilities import Capabilities
from harness.wire.quirks import QuirkName
from harness.wire.rules import Context, Rule, ServerState, Violation


class EventParser(Protocol):
    """Turns a stream's bytes, split anywhere, into events."""

    @property
    def pending(self) -> bytes:
        """The start of an event that is not complete yet."""

    def feed(self, data: bytes) -> list[sse.Event]: ...


class StreamReader(Protocol):
    """Puts a streamed reply back together from its events."""

    whole: bool
    """The event that ends the reply has arrived."""
    ended: bool
    """The API sends nothing more."""
    error: Json | None
    """The body of an error event."""

    def feed(self, event: sse.Event) -> None: ...

    def body(self) -> Json:
        """What has arrived, in the shape of a plain reply."""


class Format(ABC):
    name: ClassVar[str]
    """Snapshots store it."""
    rules: ClassVar[Sequence[Rule[Any]]] = ()
    models: ClassVar[Mapping[str, Capabilities]] = {}
    stream_content_type: ClassVar[str] = "text/event-stream"
    behaviour_params: ClassVar[tuple[str, ...]] = ()
    """The parameters that change what the model does. An imported scenario keeps these."""
    sends_unparsed_arguments: ClassVar[bool] = False
    """A call's arguments reach the agent as the model's text, which may not be JSON."""
    structural_keys: ClassVar[tuple[str, ...]] = ()
    """Fields that give a message its structure, or that the provider checks. Redaction leaves them alone."""
    id_pattern: ClassVar[str] = "(?!)"
    """Matches the ids that the provider makes. Redaction leaves them alone."""
    json_text_keys: ClassVar[tuple[str, ...]] = ()
    """Fields that hold JSON as text. Redaction keeps that valid."""
    streamed_json_keys: ClassVar[tuple[str, ...]] = ()
    """Fields that hold JSON as text only in its streams."""
    flags_failed_results: ClassVar[bool] = False
    """A tool's result has a field that says whether the call failed."""
    early_stops: ClassVar[Mapping[str, Literal["text", "start", "call"]]] = {}
    """Its own reasons to end a reply early. Each comes in the middle of a text, at its start, or in place of a call."""
    rules_that_quirks_break: ClassVar[tuple[str, ...]] = ()
    """A server that imitates the format takes back what it has sent, whatever these rules say."""
    index_key: ClassVar[str] = "index"
    """The field of an event that says which block a piece of text belongs to."""

    @abstractmethod
    def read_request(self, body: Json) -> tuple[Prompt, list[Any]]:
        """The prompt, and the messages as they were sent."""

    @abstractmethod
    def read_message(self, message: Any) -> Message: ...

    @abstractmethod
    def check(self, body: Any, context: Context) -> list[Violation]:
        """Every rule that the request breaks. The first error is the one that the API reports."""

    @abstractmethod
    def new_id(self, kind: Literal["reply", "call", "server_call"], ids: Ids) -> str: ...

    @abstractmethod
    def read_reply(self, body: Json) -> Reply: ...

    @abstractmethod
    def write_reply(self, reply: Reply, now: float) -> Json: ...

    @abstractmethod
    def write_stream(self, reply: Reply, prompt: Prompt, now: float) -> list[bytes]:
        """One item for each event."""

    @abstractmethod
    def stream_reader(self) -> StreamReader: ...

    def write_reply_for(self, reply: Reply, prompt: Prompt, now: float) -> Json:
        """Writes the reply in the shape that the request asks for, in a format that has more than one."""
        return self.write_reply(reply, now)

    def write_with_quirk(self, reply: Reply, prompt: Prompt, now: float, quirk: QuirkName) -> list[bytes] | None:
        """Writes the body, or a stream's events, with one of this format's quirks. None if the reply cannot show it."""
        return None

    def may_write_after_calls(self, prompt: Prompt) -> bool:
        """Whether a reply to this request may have text after its calls."""
        return False

    def for_model(self, prompt: Prompt) -> Prompt:
        """Adds to a prompt what follows from a model that only the URL names."""
        return prompt

    def why_impossible(self, reply: Reply, prompt: Prompt) -> str | None:
        """Says why a parameter that only this format has rules the reply out. Completes the sentence "it ..."."""
        return None

    def count_choices(self, prompt: Prompt) -> int:
        """Returns how many alternative replies the request asks for. Each of them is billed."""
        return 1

    def event_parser(self) -> EventParser:
        return sse.Parser()

    def write_event(self, data: Any, name: str = "") -> bytes:
        return sse.write(data, name)

    def write_error_event(self, error_body: Json) -> bytes:
        return self.write_event(error_body)

    def is_streamed_text(self, keys: tuple[str, ...]) -> bool:
        """Says whether the text under these keys of an event is a piece of a longer one. Redaction joins the pieces."""
        return "delta" in keys and keys[-1] != "type"

    def with_inner_json(self, body: Any, change: Callable[[Any], Any]) -> Any:
        """Returns a request with the change made to the JSON that it holds encoded. None if it holds none."""
        return None

    def write_token_count(self, tokens: int) -> Json:
        return {"input_tokens": tokens}

    def paused_content(self, ids: Ids) -> list[Block] | None:
        """A reply that the server paused in one of its own tools. None if the format has no such reply."""
        return None

    def failed_reply(self, prompt: Prompt, ids: Ids, now: float) -> Reply | None:
        """A reply that comes with status 200, and says that the server failed. None if the format has no such reply."""
        return None

    def error_in(self, reply: Reply) -> Json | None:
        """The body of an error, if the reply is one that says that the server failed."""
        return None

    def canonical(self, body: Any) -> Any:
        """One spelling for all the requests that mean the same. Replay matches on it."""
        return body

    def new_server_state(self) -> ServerState:
        return ServerState()

    def resemblance(self, body: Json) -> int:
        """How strongly a body that has no URL looks like this format. The model's name outweighs the rest."""
        return 0
