"""Runs a scenario live, and says how the model's behaviour differs from the recording. It writes nothing.

The order of calls within one parallel turn is ignored. ReAct actions and the provider's own tools count as calls, and
arguments are compared after `placeholders` and `redact`.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from harness import cassette, launch
from harness.base.errors import InvalidInput
from harness.base.files import shown
from harness.base.text import as_json, from_the_change, quoted, shorten
from harness.model import react
from harness.model.blocks import Call
from harness.model.messages import STOPPED_FOR_CALLS, Prompt, Reply
from harness.redaction.masks import Masks
from harness.redaction.redactor import Redaction
from harness.scenario.loader import load
from harness.scenario.runner import Variant
from harness.services.model.recorded import transcript_of
from harness.simulation.run_setup import InvalidKey
from harness.suite.runner import Suite
from harness.transcript.events import Stopped

Status = Literal["same", "drifted", "failed", "invalid", "skipped"]

_FEWEST_TOKENS = 50  # A short answer can double in length and only be reworded.
_ORDINARY_STOPS = ("end_turn", STOPPED_FOR_CALLS, "stop_sequence", None)


class Difference(NamedTuple):
    kind: Literal["tools", "order", "arguments", "turns", "ending", "tokens"]
    message: str


@dataclass(frozen=True, slots=True)
class Drift:
    """The result of comparing one variant of a scenario with its recording."""

    path: Path
    variant: str
    status: Status
    differences: list[Difference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What changed but is no drift, or why nothing was compared."""

    @property
    def title(self) -> str:
        return f"{shown(self.path)}[{self.variant}]" if self.variant else shown(self.path)

    def as_json(self) -> dict[str, Any]:
        variant = {"variant": self.variant} if self.variant else {}
        differences = [difference._asdict() for difference in self.differences]
        return {"path": shown(self.path), **variant, "status": self.status, "differences": differences} | {
            "notes": self.notes
        }


def survey(paths: Sequence[Path], tolerance: float) -> Iterator[Drift]:
    """Every file is loaded, and every key is looked for, before the first request is paid for."""
    planned: list[Variant | Drift] = []
    for path in Suite(paths).files:
        try:
            variants = load(path).variants
        except InvalidInput as error:
            planned.append(Drift(path, "", "invalid", notes=[str(error)]))
            continue
        for one in variants:
            planned.append(one if one.spec.cassette else Drift(path, one.name, "skipped", notes=["it has no cassette"]))
    for variant in (one for one in planned if isinstance(one, Variant)):
        try:
            variant.require_key("live")
        except InvalidKey as error:
            raise InvalidInput(f"{variant.title}: drift runs it live, but {error}") from None
    for item in planned:
        try:
            yield item if isinstance(item, Drift) else _measure(item, tolerance)
        except InvalidInput as error:
            assert isinstance(item, Variant)
            yield Drift(item.path, item.name, "invalid", notes=[str(error)])


def _measure(variant: Variant, tolerance: float) -> Drift:
    spec = variant.spec
    masks = Masks(spec.placeholders | spec.redact)
    path = Path(spec.cassette or "")
    recorded = _Behaviour(cassette.read(path), Redaction(masks))
    if not recorded.replies:
        raise InvalidInput(f"{shown(path)}: has no whole reply to compare with")
    setup = variant.prepare("live")
    with variant.placing_errors():
        launch.run_agent(spec, setup, variant.path.parent, variant.root)
    assert setup.live
    exchanges = setup.live.exchanges
    unfinished = setup.live.why_incomplete()
    redaction = setup.transcript.redaction
    live = _Behaviour(cassette.Cassette(path, exchanges), Redaction(masks, setup.secrets))
    raised = setup.transcript.raised
    notes = list(_changes_of_no_consequence(recorded, live))
    if unfinished:
        stops = variant.describe([event.failure for event in setup.transcript.of(Stopped)], redaction)
        causes = [f"nothing was compared, because {unfinished}", *stops]
        causes += [f"the agent raised {raised.classes[0]}: {raised.message}"] if raised and not exchanges else []
        return Drift(variant.path, variant.name, "failed", notes=[redaction.text(cause) for cause in causes])
    differences = list(_differences(recorded, live, tolerance))
    if raised and spec.expect.raises not in raised.classes and spec.expect.outcome not in ("failed", "any"):
        message = shorten(redaction.text(raised.message))
        differences.append(Difference("ending", f"the agent raised {raised.classes[0]}: {message}"))
    return Drift(variant.path, variant.name, "drifted" if differences else "same", differences, notes)


class _Behaviour:
    """What the model did in one recording, redacted."""

    def __init__(self, recording: cassette.Cassette, redaction: Redaction) -> None:
        answered = [(one.sent.prompt, one.reply) for one in transcript_of(recording).attempts if one.reply]
        self.replies = [reply for _, reply in answered]
        self.texts = [redaction.text(reply.text) for reply in self.replies]
        self.turns = [
            # Calls of one turn are made side by side, so their order means nothing.
            sorted(
                (name, as_json(redaction.data(arguments), sort_keys=True)) for name, arguments in _calls(prompt, reply)
            )
            for prompt, reply in answered
        ]
        self.names = [[name for name, _ in turn] for turn in self.turns if turn]
        self.odd_stops = ", ".join(str(r.stop_reason) for r in self.replies if r.stop_reason not in _ORDINARY_STOPS)

    def arguments(self, tool: str) -> list[str]:
        return [arguments for turn in self.turns for name, arguments in turn if name == tool]

    def describe_order(self) -> str:
        return shorten(", ".join(turn[0] if len(turn) == 1 else f"[{', '.join(turn)}]" for turn in self.names))


def _calls(prompt: Prompt, reply: Reply) -> list[tuple[str, Any]]:
    """The name and the arguments of each call. Only a prompt with a stop sequence is taken to ask for ReAct."""
    if prompt.stop_sequences and not reply.tool_calls and (tool := react.requested_tool(reply.text)):
        inputs = [section.body for section in react.sections(reply.text) if section.kind == "action input"]
        return [(tool, _leading_object(inputs[0]) if inputs else {})]
    return [(block.name, block.arguments) for block in reply.content if isinstance(block, Call)]


def _leading_object(text: str) -> Any:
    """The first JSON object in a text, whatever is around it, or else the text."""
    try:
        return json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return text.strip()


def _differences(recorded: _Behaviour, live: _Behaviour, tolerance: float) -> Iterator[Difference]:
    def both(was: object, now: object) -> str:
        return f"\n  recorded: {was}\n  live:     {now}"

    before, after = (Counter(name for turn in one.names for name in turn) for one in (recorded, live))
    for tool in sorted(before | after):
        if before[tool] != after[tool]:
            yield Difference("tools", f"calls of `{tool}`: {before[tool]} recorded, {after[tool]} live")
    if before == after and recorded.names != live.names:
        yield Difference(
            "order", "the calls come in another order" + both(recorded.describe_order(), live.describe_order())
        )
    for tool in sorted(before & after):
        was = recorded.arguments(tool)
        now = live.arguments(tool)
        gone = list((Counter(was) - Counter(now)).elements())
        new = list((Counter(now) - Counter(was)).elements())
        for old, changed in zip(gone, new, strict=False):
            yield Difference(
                "arguments", f"`{tool}` has other arguments" + both(*map(shorten, from_the_change(old, changed)))
            )
        if not gone and not new and was != now and recorded.names == live.names:
            sequences = (shorten(", ".join(one)) for one in (was, now))
            yield Difference("order", f"the calls of `{tool}` come in another order" + both(*sequences))
    if len(recorded.replies) != len(live.replies):
        yield Difference("turns", f"{len(recorded.replies)} recorded, {len(live.replies)} live")
    if recorded.odd_stops != live.odd_stops:
        stops = both(recorded.odd_stops or "as usual", live.odd_stops or "as usual")
        yield Difference("ending", f"replies stop for other reasons{stops}")
    for side, attribute in (("input", "all_input_tokens"), ("output", "output_tokens")):
        then, today = (sum(getattr(reply.usage, attribute) for reply in one.replies) for one in (recorded, live))
        if then and abs(today - then) > max(_FEWEST_TOKENS, tolerance * then):
            yield Difference("tokens", f"{side}: {then:,} recorded, {today:,} live ({(today - then) / then:+.0%})")


def _changes_of_no_consequence(recorded: _Behaviour, live: _Behaviour) -> Iterator[str]:
    models = [", ".join(sorted({reply.model for reply in one.replies})) for one in (recorded, live)]
    if models[0] != models[1]:
        yield f"the model was {quoted(models[0], 100)}, and is now {quoted(models[1], 100)}"
    if len(recorded.texts) == len(live.texts) and recorded.texts != live.texts:
        yield "the wording differs, which is not counted as drift"
