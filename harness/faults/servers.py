"""Faults that only some servers have: quirks in the spelling of a reply, and the early stops of a format."""

from collections.abc import Iterator
from dataclasses import replace

from harness.base.json_data import Json, decode
from harness.config.validation import Text
from harness.faults.base import BaselineRequest, RequestFault
from harness.gateway.model_request import ModelRequest, ModelResponse
from harness.gateway.observer import Observer
from harness.model import blocks
from harness.model.blocks import Block, Thinking, ToolCall
from harness.model.messages import Prompt, Reply
from harness.model.sample_arguments import arguments_for
from harness.wire.quirks import QUIRKS, QuirkName


def _whole_reply(response: ModelResponse, request: ModelRequest) -> Reply | None:
    received = Observer(request, response).feed_all().received(0, None)
    return replace(received.reply, extra={}) if received.reply and not received.breakage else None


class ServerQuirk(RequestFault):
    """The server sends the reply with a [quirk](../providers.md#compatible-servers).

    In chat completions, only a server that imitates the API has quirks. In other formats, the provider's own does.
    For a quirk of parallel calls, a reply with one call gets a second, as under `extra_call`.
    """

    name = "server_quirk"
    needs = "a reply that can show it, in its format, and in chat completions `api: {server: compatible}`"
    kind: QuirkName
    """Which quirk."""
    extra_call: bool = False
    """A reply with one call gets a second, whatever the quirk."""

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        yield from ()  # A server has its quirk for every reply, so each is tried only once or twice.

    def alter(self, response: ModelResponse, request: ModelRequest) -> ModelResponse | None:
        has_quirk = QUIRKS[self.kind].is_sent_by(
            request.format.name, is_compatible_server=request.is_for_compatible_server
        )
        if not (has_quirk and (reply := _whole_reply(response, request))):
            return None
        calls = reply.tool_calls
        uses_step = self.kind != "error_with_200"
        wants_two_calls = self.extra_call or QUIRKS[self.kind].calls > 1
        if len(calls) == 1 and wants_two_calls and request.prompt.constraints.allows_parallel_calls:
            reply = replace(reply, content=[*reply.content, _another(calls[0], request)])
        elif calls and self.kind == "reused_ids" and self.times != 1 and request.number == self.request:
            # The step answers the next request, so that two replies have calls.
            reply = replace(reply, content=[_another(calls[0], request)])
            uses_step = False
        if not (written := request.format.write_with_quirk(reply, request.prompt, request.wall_time, self.kind)):
            return None
        if uses_step:
            response.commit()
        said = reply if response.is_stream else request.format.read_reply(decode(written[0]))
        headers = {name: value for name, value in response.headers.items() if name.lower() != "content-length"}
        return replace(response, headers=headers, chunks=[(0, one) for one in written], reply=said, quirk=self.kind)


def _another(call: ToolCall, request: ModelRequest) -> ToolCall:
    schema = next((tool.schema for tool in request.prompt.tools if tool.name == call.name), None)
    return request.new_call(call.name, arguments_for(schema, 100 + request.number) or call.arguments)


class EarlyStop(RequestFault):
    """The provider ends the reply early, for a reason that only its format has. The SDKs raise nothing."""

    name = "early_stop"
    needs = "a request in a format that has this reason"
    reason: Text
    """Responses has `content_filter`. Gemini has `safety`, `recitation` and `malformed_function_call`. Converse has
    `content_filtered`, `model_context_window_exceeded` and `malformed_tool_use`."""

    @classmethod
    def worth_trying(cls, request: BaselineRequest) -> Iterator[Json]:
        for reason, place in request.format.early_stops.items():
            if request.calls_were_answered if place == "call" else request.reply.text and not request.asks_for_a_tool:
                yield {"reason": reason}

    def alter(self, response: ModelResponse, request: ModelRequest) -> ModelResponse | None:
        place = request.format.early_stops.get(self.reason)
        if not (place and (reply := _whole_reply(response, request))):
            return None
        if place == "call" and not request.prompt.allows_calls:
            return None
        half = reply.text[: len(reply.text) // 2] if place == "text" else ""
        content: list[Block] = [blocks.Text.of(half)] if half else []
        return request.reply_response(replace(reply, content=content, stop_reason=self.reason, stop_sequence=None))


class ThinkingOnly(RequestFault):
    """The model spends all of `max_tokens` on thinking, so the reply has nothing else."""

    name = "thinking_only"
    needs = "a request that allows thinking, in a format that shows it"

    @classmethod
    def could_happen_to(cls, prompt: Prompt) -> bool:
        constraints = prompt.constraints
        return constraints.allows_thinking and not (constraints.is_thinking_off_by_default or prompt.requires_a_call)

    def alter(self, response: ModelResponse, request: ModelRequest) -> ModelResponse | None:
        if not (request.prompt.constraints.allows_thinking and (reply := _whole_reply(response, request))):
            return None
        thinking = Thinking.of("Let me think about this.").changed(signature=request.ids.signature())
        return request.reply_response(replace(reply, content=[thinking], stop_reason="max_tokens", stop_sequence=None))
