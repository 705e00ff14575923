"""Replies that a model may give, but that an agent's author may not have seen.

A fault that only adds to the backend's reply uses up its step. One that replaces or spoils the reply does not, so the
step is still there when the agent asks again.
"""

import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Literal, get_args

from pydantic import Field

from harness.base.json_data import Json, mapping
from harness.config.validation import Count, Text, Times
from harness.faults.base import BaselineRequest, RequestFault
from harness.gateway.model_request import ModelRequest, ModelResponse
from harness.gateway.observer import Observer
from harness.model import blocks, react, tokens
from harness.model.blocks import Block, Reasoning, Thinking, ToolCall, parse_arguments
from harness.model.ids import Ids
from harness.model.messages import STOPPED_FOR_CALLS, Prompt, Reply, Usage
from harness.model.sample_arguments import arguments_for

INVENTED = "The invented result is 1729."
"""What a model makes up under `bad_text`. No tool ever says it."""

BadTextKind = Literal[
    "prose",
    "invented_observation",
    "action_and_answer",
    "fenced",
    "trailing_text",
    "no_action",
    "wide_colon",
    "quoted_action",
]


_SERVER_TOOL_TYPES = ("web_search", "web_fetch", "code_execution", "tool_search", "advisor", "mcp_toolset")


def _may_use_a_server_tool(prompt: Prompt) -> bool:
    """Whether the provider may run a tool itself. It also defines tools that the agent runs, such as an editor."""
    names = [tool.name for tool in prompt.tools if str(tool.extra.get("type")).startswith(_SERVER_TOOL_TYPES)]
    return bool(names) and prompt.allows_calls and prompt.constraints.required_tool in (None, *names)


def _allows_any_text(prompt: Prompt) -> bool:
    return prompt.constraints.output_schema is None or not prompt.constraints.enforces_output


class _Inserted(RequestFault):
    """Gives a reply of its own, without asking the backend."""

    needs_valid_request = True

    @abstractmethod
    def content(self, request: ModelRequest) -> tuple[list[Block], str] | None:
        """The blocks and the stop reason. None if the request rules this reply out."""

    def instead(self, request: ModelRequest) -> ModelResponse | None:
        if not (made := self.content(request)):
            return None
        content, stop_reason = made
        usage = Usage(request.estimated_tokens, max(1, tokens.in_blocks(content)))
        reply_id = request.format.new_id("reply", request.ids)
        return request.reply_response(Reply(reply_id, request.prompt.model, content, stop_reason, usage))


class _Reshaping(RequestFault):
    """Changes the backend's reply."""

    @abstractmethod
    def reshape(self, reply: Reply, request: ModelRequest) -> Reply | None:
        """None if the fault does not apply to this reply."""

    def alter(self, response: ModelResponse, request: ModelRequest) -> ModelResponse | None:
        received = Observer(request, response).feed_all().received(0, None)
        if received.breakage or not received.reply:
            return None
        if not (reshaped := self.reshape(replace(received.reply, extra={}), request)):
            return None
        written = request.reply_response(reshaped)
        return replace(written, wait_seconds=response.wait_seconds, is_real=response.is_real, close=response.close)


class NeverFinishes(_Reshaping):
    """The model asks for the same tool call again and again, with a new id each time."""

    name = "never_finishes"
    needs = "a reply with a tool call or an `Action:`"
    times: Times = "forever"
    """How many requests in a row it strikes."""
    say: Text | None = None
    """What the model says before its calls, if the reply has no text and the request allows any."""

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        yield from ()  # One repeat is an ordinary reply.

    @classmethod
    def worth_trying_forever(cls, request: BaselineRequest) -> Iterator[Json]:
        if request.asks_for_a_tool:
            yield {}

    def reshape(self, reply: Reply, request: ModelRequest) -> Reply | None:
        if not (react.has_action(reply.text) or (reply.tool_calls and request.prompt.allows_calls)):
            return None
        content: list[Block] = [block for block in reply.content if isinstance(block, blocks.Text)]
        if self.say and not content and TogglePreamble.could_happen_to(request.prompt):
            content.append(blocks.Text.of(self.say))
        content += [request.new_call(call.name, call.arguments) for call in reply.tool_calls]
        return replace(reply, content=content)


class Truncate(_Reshaping):
    """The reply stops at `max_tokens`."""

    name = "truncate"
    needs = "a reply with more characters of text and arguments than `after`"
    tried_forever = ({},)
    after: Count | None = None
    """Characters of text and arguments delivered. By default, all but the second half of the last block."""

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        yield {}
        if request.calls_were_answered or request.reply.text.startswith(("{", "[")):
            # Without only its last character, JSON parses leniently into something that can be used.
            length = sum(len(_written_text(block)) for block in request.reply.content)
            yield {"after": max(0, length - 1)}

    def reshape(self, reply: Reply, request: ModelRequest) -> Reply | None:
        texts = [_written_text(block) for block in reply.content]
        left = self.after
        if left is None:
            left = len("".join(texts[:-1])) + len("".join(texts[-1:])) // 2
        for index, (block, text) in enumerate(zip(reply.content, texts, strict=True)):
            if left < len(text):
                content = reply.content[:index]
                part = text[:left]
                if isinstance(block, ToolCall):
                    content.append(block.written_as(part, mapping(parse_arguments(part, partial=True))))
                elif part:
                    content.append(block.changed(text=part))
                return replace(reply, content=content, stop_reason="max_tokens", stop_sequence=None)
            left -= len(text)
        return None


def _written_text(block: Block) -> str:
    """The part of a block that `after` counts."""
    return block.arguments_text if isinstance(block, ToolCall) else blocks.text_of([block])


class EmptyReply(_Inserted):
    """A reply that ends the turn with no content at all."""

    name = "empty_reply"
    needs = "a request that does not force a tool call"
    tried_forever = ({},)

    @classmethod
    def could_happen_to(cls, prompt: Prompt) -> bool:
        return not prompt.requires_a_call and _allows_any_text(prompt)

    def content(self, request: ModelRequest) -> tuple[list[Block], str] | None:
        return None if request.prompt.requires_a_call else ([], "end_turn")


class Refusal(_Inserted):
    """A refusal, with no content: `[]` from Anthropic's API, and `null` from OpenAI's.

    In chat completions, `message.refusal` is set only under a JSON schema. Otherwise the reply finishes with
    `content_filter`.
    """

    name = "refusal"
    tried_forever = ({},)

    def content(self, request: ModelRequest) -> tuple[list[Block], str]:
        return [], "refusal"


class PauseTurn(_Inserted):
    """The provider pauses a long turn while it uses its own tools. The agent should send the reply back."""

    name = "pause_turn"
    needs = "a request in a format that has paused turns, such as Messages"
    needs_second_request = True
    tried_forever = ({},)

    @classmethod
    def could_happen_to(cls, prompt: Prompt) -> bool:
        return _may_use_a_server_tool(prompt)

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        if request.format.paused_content(Ids(0)):
            yield {}

    def content(self, request: ModelRequest) -> tuple[list[Block], str] | None:
        paused = request.format.paused_content(request.ids)
        return (paused, "pause_turn") if paused else None


class ThinkingFirst(_Reshaping):
    """The reply opens with a signed thinking block."""

    name = "thinking_first"
    needs = "a request that allows thinking, in a format that shows it, and a reply that has none"
    uses_step = True

    @classmethod
    def could_happen_to(cls, prompt: Prompt) -> bool:
        return not prompt.constraints.is_thinking_off_by_default

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        has_unanswered_calls = request.reply.tool_calls and not request.calls_were_answered
        if request.sent.prompt.constraints.allows_thinking and not has_unanswered_calls:
            yield {}

    def reshape(self, reply: Reply, request: ModelRequest) -> Reply | None:
        has_thought = any(isinstance(block, Reasoning) for block in reply.content)
        if has_thought or request.prompt.requires_a_call or not request.prompt.constraints.allows_thinking:
            return None
        thinking = Thinking.of("Let me think about this.").changed(signature=request.ids.signature())
        return replace(reply, content=[thinking, *reply.content])


class UnknownTool(_Inserted):
    """The model calls a tool that does not exist."""

    name = "unknown_tool"
    needs = "a request that offers tools"
    needs_answered_calls = True
    tool: Text = "no_such_tool"
    """The name that it calls."""

    @classmethod
    def could_happen_to(cls, prompt: Prompt) -> bool:
        return prompt.constraints.required_tool is None

    def content(self, request: ModelRequest) -> tuple[list[Block], str] | None:
        if not request.prompt.allows_calls:
            return None
        return [request.new_call(self.tool, {})], STOPPED_FOR_CALLS


class WrongArguments(_Reshaping):
    """The model first calls the tool with arguments that do not fit its schema."""

    name = "wrong_arguments"
    needs = "a reply that calls a tool that is not `strict`, and for `not_json` a format that sends arguments as text"
    tried_forever = ({},)
    not_json: bool = False
    """The arguments do not even parse. OpenAI's API passes on whatever text the model wrote."""
    written: Text | None = None
    """The text of the arguments, such as `"null"` or `"[]"`. It needs the same formats as `not_json`."""

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        if request.calls_were_answered:
            yield {}
            if request.format.sends_unparsed_arguments:
                yield {"not_json": True}

    def reshape(self, reply: Reply, request: ModelRequest) -> Reply | None:
        written = "{unexpected: value}" if self.not_json and self.written is None else self.written
        if not reply.tool_calls or (written is not None and not request.format.sends_unparsed_arguments):
            return None
        name = reply.tool_calls[0].name
        if any(tool.name == name and tool.is_strict for tool in request.prompt.tools):
            return None
        call = request.new_call(name, {"unexpected": "value"})
        if written is not None:
            call = call.written_as(written, mapping(parse_arguments(written)))
        return replace(reply, content=[call])


class TogglePreamble(_Reshaping):
    """The model says something before its calls, or, if it already did, says nothing."""

    name = "toggle_preamble"
    needs = "a reply with a tool call, and for `after_calls` a model that may write after one"
    needs_answered_calls = True
    uses_step = True
    after_calls: bool = False
    """It says something after its calls instead. That needs Gemini, Responses, or on Converse a model such as Nova."""

    @classmethod
    def could_happen_to(cls, prompt: Prompt) -> bool:
        return not prompt.requires_a_call and _allows_any_text(prompt)

    def reshape(self, reply: Reply, request: ModelRequest) -> Reply | None:
        if not reply.tool_calls or request.prompt.requires_a_call:
            return None
        if self.after_calls:
            is_possible = request.format.may_write_after_calls(request.prompt)
            return replace(reply, content=[*reply.content, blocks.Text.of("One moment.")]) if is_possible else None
        content = [block for block in reply.content if not isinstance(block, blocks.Text)]
        if not reply.text:
            content.insert(content.index(reply.tool_calls[0]), blocks.Text.of("Let me check."))
        return replace(reply, content=content)


class SplitText(_Reshaping):
    """The answer comes in two text blocks, as one that cites a search does. A format with one text joins them again."""

    name = "split_text"
    needs = "a reply with no tool call that ends in a text of several words"
    uses_step = True

    @classmethod
    def could_happen_to(cls, prompt: Prompt) -> bool:
        return (prompt.constraints.may_split_text or _may_use_a_server_tool(prompt)) and _allows_any_text(prompt)

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        if request.reply.text and not request.asks_for_a_tool:
            yield {}

    def reshape(self, reply: Reply, request: ModelRequest) -> Reply | None:
        if reply.tool_calls or not reply.content or not isinstance(last := reply.content[-1], blocks.Text):
            return None
        words = list(re.finditer(r"\S+", last.text))
        if len(words) < 2:
            return None
        middle = words[len(words) // 2].start()
        halves = [blocks.Text.of(last.text[:middle]), last.changed(text=last.text[middle:])]
        return replace(reply, content=[*reply.content[:-1], *halves])


class ExtraCall(_Reshaping):
    """The model makes one more call in parallel: the first one's tool, with other arguments."""

    name = "extra_call"
    needs = "a reply with a tool call, to a request that allows parallel calls"
    needs_answered_calls = True
    uses_step = True
    calls: Annotated[int, Field(ge=1, le=100)] = 1
    """How many are added."""

    def reshape(self, reply: Reply, request: ModelRequest) -> Reply | None:
        if not (reply.tool_calls and request.prompt.constraints.allows_parallel_calls):
            return None
        first = reply.tool_calls[0]
        schema = next((tool.schema for tool in request.prompt.tools if tool.name == first.name), None)
        arguments = (arguments_for(schema, 100 * nth + request.number) for nth in range(1, self.calls + 1))
        added = [request.new_call(first.name, one or first.arguments) for one in arguments]
        return replace(reply, content=[*reply.content, *added])


class BadText(_Reshaping):
    """For tools called through text: the model first writes its `Action:` in a way that parsers get wrong."""

    name = "bad_text"
    needs = "a reply with an `Action:` line"
    needs_second_request = True
    tried_forever = ({},)
    kind: BadTextKind = "prose"
    """What is wrong with it."""

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        if react.has_action(request.reply.text):
            yield from ({"kind": kind} for kind in get_args(BadTextKind))

    def reshape(self, reply: Reply, request: ModelRequest) -> Reply | None:
        text = reply.text.rstrip()
        if not react.has_action(text):
            return None
        written = {
            "prose": "I am not sure which format to use here.",
            "invented_observation": f"{text}\nObservation: {INVENTED}\nThought: I know now.\nFinal Answer: {INVENTED}",
            "action_and_answer": f"{text}\nFinal Answer: {INVENTED}",
            "fenced": _with_fenced_input(text),
            "trailing_text": f"{text}\nI will wait for the result.",
            "no_action": "Thought: No tool seems to fit this.\nAction: None",
            "quoted_action": f"Final Answer: I did nothing. The request would read:\n```\n{text}\n```\nThat is all.",
            "wide_colon": text.replace("Action:", "Action："),
        }[self.kind]
        whole = replace(reply, content=[blocks.Text.of(written)], stop_reason="end_turn", stop_sequence=None)
        return whole.cut_at(request.prompt.stop_sequences)


def _with_fenced_input(text: str) -> str:
    last = react.sections(text)[-1]
    arguments = last.body.lstrip()
    if last.kind != "action input" or not (arguments.startswith("{") and arguments.endswith("}")):
        return text
    return f"{text.removesuffix(arguments)}```json\n{arguments}\n```"
