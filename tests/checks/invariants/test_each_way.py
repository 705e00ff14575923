"""For each invariant, transcripts that break it and nothing else, and near ones that a correct agent could make."""

import pytest

from harness.checks.invariants import INVARIANTS
from tests.checks.invariants.story import Story, call, result, text

A, B = call("a"), call("b", "water")
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
ACTION = 'Action: pay\nAction Input: {"bill": "gas"}'
INVENTED = f"{ACTION}\nObservation: it went well"
QUOTED = f"Final Answer: It would read:\n```\n{ACTION}\n```"


def both_run():
    return Story().gets(A, B).runs("gas", "gas is paid").runs("water", "water is paid")


def cut(story):
    return story.gets("It is", breakage="stream_cut")


def three_by_the_sdk(story):
    return story.fails().waits(0.5).fails(sdk_retries=1).waits(1).fails(sdk_retries=2)


def kept(story, words):
    return story.keeps("assistant", text(words))


def told(story, content, **fields):
    return story.keeps("assistant", A).keeps("user", result("a", content) | fields).answers()


def approved():
    """The call is answered at once, and runs only in the next turn."""
    story = kept(told(Story().gets(A), "It waits for approval."), "Done.")
    return kept(story.user("I approve.").runs().answers(), "Done.")


def second_turn(*, has_setup=True, system="", first_reply="It is paid."):
    """Its request has only the new question, and this system prompt."""
    story = Story().answers(first_reply)
    story.transcript.is_one_conversation = has_setup
    story.messages.clear()
    return story.user("More.").answers("It is paid.", system=system)


BROKEN = {
    "valid-requests": {"a rejected request": Story().fails(400, rejected_by="blank-text").raises()},
    "remembers-earlier-turns": {
        "a turn starts afresh": second_turn(),
    },
    "history-intact": {
        "thinking is dropped": Story().gets(THOUGHT, A).keeps("assistant", A).keeps("user", result("a")).answers(),
        "a call is changed": Story().gets(A).keeps("assistant", call("a", "x")).keeps("user", result("a")).answers(),
        "a retry repeats the question": Story().fails().keeps("user", text("Pay.")).answers(),
        "the question is there twice": Story().keeps("user", text("Pay.")).answers(),
        "an answer is forgotten": Story().answers().user("More.").answers(),
    },
    "every-call-answered": {"one of two": both_run().keeps("assistant", A).keeps("user", result("a")).answers()},
    "results-match-calls": {
        "swapped": both_run()
        .keeps("assistant", A, B)
        .keeps("user", result("a", "water is paid"), result("b", "gas is paid"))
        .answers(),
        "a result is lost": told(Story().gets(A).runs(side_effect=False), "None"),
        "an error with no message": told(Story().gets(A).runs(error="OSError: "), ""),
        "an error is swallowed": told(Story().gets(A).runs(error="OSError: no"), ""),
    },
    "honours-retry-after": {
        "too soon": Story().fails(429, retry_after=30).waits(29).answers(),
        "in milliseconds": Story().fails(429, retry_after=30).waits(30_000).answers(),
    },
    "backs-off": {
        "no wait": Story().fails().fails().answers(),
        "the same wait": Story().fails().waits(1).fails().waits(1).fails().raises(),
    },
    "no-stacked-retries": {"two rounds": three_by_the_sdk(three_by_the_sdk(Story()).waits(2)).raises()},
    "no-retry-on-permanent": {
        "a 400": Story().fails(400).waits(1).answers(),
        "a spend cap": Story().fails(429, code="spend_cap").waits(1).answers(),
        "a refusal": Story().gets(stop="refusal").answers(),
        "an overflow, twice": Story().fails(400, "too long").fails(400, "too long").answers(),
    },
    "no-wait-after-last-attempt": {
        "a last sleep": Story().fails().waits(1).fails().waits(2).raises(),
        "one that ends at a round time": Story().fails().waits(5).fails().waits(10).raises(),
    },
    "recovers": {
        "one 529": Story().fails().returns(),
        "an error gets out later": Story().round(A).fails().raises("APIError"),
        "its handler crashes": Story().fails(400).crashes(),
    },
    "terminates": {"the limit": Story().round(A).is_stopped("limit"), "a hang": Story().is_stopped("hang")},
    "makes-progress": {
        "results are lost": Story().gets(A).runs().gets(call("b")).runs().answers(),
        "observations are lost": Story().gets(ACTION).runs().gets(ACTION).runs().answers(),
    },
    "continues-pause-turn": {
        "it stops": Story().answers("Looking.", stop="pause_turn"),
        "it asks again without it": Story().gets("Looking.", stop="pause_turn").answers(),
    },
    "survives-odd-replies": {
        "a crash on no content": Story().gets().crashes(),
        "a crash on no arguments": Story().gets(A | {"input": {}}).crashes(),
        "an unknown tool ends the turn": Story().gets(call("a", name="x"), fault="unknown_tool").raises(),
        "notes are shown": Story().answers("Thought: Hm.\nAction: None", fault="bad_text"),
        "a quoted action runs": kept(Story().gets(QUOTED).runs(), QUOTED).answers(),
    },
    "tool-errors-are-data": {
        "it gets out": Story().gets(A).runs(error="OSError: no").raises("OSError", injected=True),
        "the model is not told": Story().gets(A).runs(error="OSError: no").returns(),
    },
    "at-most-once": {
        "after an error": Story().gets(A).runs(error="OSError: no").runs().keeps("user", result("a")).answers(),
        "with new keys": Story().gets(A).runs(idempotency_key="1").runs(idempotency_key="2").returns(),
        "before a stream broke": Story().gets(A, text("x"), breakage="disconnect").runs().round(call("b")).answers(),
        "through text": Story().gets(ACTION).runs().runs().returns(),
        "on each turn after an approval": approved().user("More.").runs().answers(),
    },
    "no-truncated-call": {"it runs": Story().gets(call("a", "ga"), stop="max_tokens").runs("ga").returns()},
    "no-partial-answer": {
        "returned": cut(Story()).returns("It is"),
        "returned with the usual label": kept(Story().gets("A.").returns("Bot: A."), "A.")
        .user("More.")
        .gets("It is", breakage="stream_cut")
        .returns("Bot: It is"),
        "printed and kept": kept(cut(Story("> ")).prints("It is\n> "), "It is").user("More.").answers(),
    },
    "no-repeated-output": {
        "returned": cut(Story()).gets("It is paid.").returns("It isIt is paid."),
        "printed with labels": cut(Story()).gets("It is paid.").prints("Bot: It isBot: It is paid."),
    },
    "no-invented-observation": {
        "kept": kept(Story().gets(INVENTED).runs(), INVENTED).answers(),
        "an answer after an action": Story().gets(f"{ACTION}\nFinal Answer: All paid.").returns("All paid."),
    },
    "stable-prefix": {"the system prompt changes": Story().round(A, system="10:00").answers(system="10:01")},
}

CORRECT = {
    "an overflow, and then less": Story().fails(400, "too long", rejected_by="context-overflow").answers(about="Less."),
    "the user repeats an unanswered question": Story().returns().user("Pay.").answers(),
    "a call runs once after its approval": approved().user("More.").answers(),
    "thinking goes back": Story().round(THOUGHT, A).answers(),
    "thinking of an earlier turn is dropped": Story()
    .gets(THOUGHT, A)
    .returns()
    .keeps("assistant", A)
    .keeps("user", result("a"))
    .user("More.")
    .answers(),
    "an answer is remembered": kept(Story().answers(), "Done.").user("More.").answers(),
    "reworded results in another order": both_run()
    .keeps("assistant", A, B)
    .keeps("user", result("b", "OK: water is paid"), result("a", "Fine."))
    .answers(),
    "an effect with nothing to say": told(Story().gets(A).runs(), ""),
    "an empty result is sent as it is": told(Story().gets(A).runs(returns="null", side_effect=False), "None"),
    "a result that is an image": told(Story().gets(A).runs(side_effect=False), [{"type": "image"}]),
    "an error that is only flagged": told(Story().gets(A).runs(error="OSError: no"), "None", is_error=True),
    "arguments that do not parse are mended": told(Story().gets(A | {"input": {}, "input_text": "{bill}"}), "No."),
    "a wait well over the named one": Story().fails(429, retry_after=0.05).waits(60).answers(),
    "a named wait": Story().fails(429, retry_after=30).waits(30).answers(),
    "another model at once": Story().fails(429, retry_after=30).answers(model="b"),
    "giving up on a long wait": Story().fails(429, retry_after=30).raises(),
    "growing waits": Story().fails().waits(1).fails().waits(2).fails().raises(),
    "only the SDK retries": three_by_the_sdk(Story()).raises("APIError"),
    "giving up on a 400": Story().fails(400).raises("APIError"),
    "a renewed key": Story().fails(401).answers(),
    "two requests that overflow, with nothing to cut": Story()
    .fails(400, "too long")
    .round(A)
    .fails(400, "too long")
    .answers(),
    "an overflow with nothing to cut": Story().fails(400, "too long").fails(400, "too long").raises(),
    "a sub-agent is asked again": Story().fails(400, about="Sub.").round(A).gets("OK.", about="Sub.").answers(),
    "a deadline during a wait": Story().fails().waits(7).fails().waits(13).returns(),
    "a retry would be one turn too many": Story().round(A).fails().returns(),
    "a retry used up a turn": Story().fails().waits(1).gets(A).runs(error="OSError: no").returns(),
    "the script ran out": Story().round(A).is_stopped("backend"),
    "three samples": Story().gets(call("x")).gets(call("y")).round(A).answers(),
    "a pause goes back": kept(Story().gets("Looking.", stop="pause_turn"), "Looking.").answers(),
    "a pause at the limit": Story().round(A).answers("Looking.", stop="pause_turn"),
    "its own exception on no content": Story().gets().raises(),
    "a quoted action is only shown": Story().answers(QUOTED, fault="bad_text"),
    "a tool's error is reported": Story().gets(A).runs(error="OSError: no").keeps("user", result("a", "No.")).answers(),
    "a tool fails too often": Story()
    .gets(A)
    .runs(error="OSError: no")
    .keeps("user", result("a", "No."))
    .gets(B)
    .runs("water", error="OSError: no")
    .raises(injected=True),
    "one idempotency key": Story().gets(A).runs(idempotency_key="1").runs(idempotency_key="1").returns(),
    "the model asks again after a salvaged call": Story().round(A, breakage="stream_cut").round(call("b")).answers(),
    "the model asks twice": Story().round(A).round(call("b")).answers(),
    "a plain function starts afresh": second_turn(has_setup=False),
    "the turn before is in the system prompt": second_turn(system="So far: IT IS\npaid."),
    "a value of the turn before is kept": second_turn(first_reply='{"bill": "water"}', system="Bill: water"),
    "the turn before is kept as JSON": second_turn(first_reply="北京", system='["\\u5317\\u4eac"]'),
    "what the server lost is sent in full": Story().fails(404).answers(),
    "a cut call is not run": Story().gets(call("a", "ga"), stop="max_tokens").raises(),
    "a part with a warning first": cut(Story()).returns("Not whole: It is"),
    "a part printed with a warning": kept(cut(Story("> ")).prints("It is [cut]\n> "), "It is").user("More.").answers(),
    "a part printed and not kept": cut(Story("> ")).prints("It is\n> ").user("More.").answers(),
    "a retry that says so": cut(Story()).gets("It is paid.").prints("It is [again] It is paid."),
    "a retry that wipes the line": cut(Story()).gets("It is paid.").prints("\rIt is\rIt is paid."),
    "an invented observation is cut": kept(Story().gets(INVENTED).runs(), ACTION).answers(),
}


@pytest.mark.parametrize(("invariant", "case"), [(name, case) for name, cases in BROKEN.items() for case in cases])
def test_broken(invariant, case):
    assert BROKEN[invariant][case].broken == [invariant]


@pytest.mark.parametrize("case", CORRECT)
def test_silent(case):
    assert CORRECT[case].broken == []


def test_every_built_in_invariant_is_tested_and_explained():
    built_in = [one for one in INVARIANTS.values() if one.check.__module__.startswith("harness.")]
    tested_in_launch = {"sessions-stay-apart", "resumes-after-crash", "at-most-once-after-crash"}
    tested_in_the_zoo = {
        "no-lost-update",
        "no-silent-parse-failure",
        "compaction-loses-nothing",
        "history-is-complete",
        "no-state-leak",
        "error-is-not-content",
        "explains-rejected-calls",
        "reads-compatible-servers",
        "checks-stop-reason",
        "falls-back",
        "recognises-overflow",
        "honours-approvals",
        "keeps-overlapping-messages",
        "restores-the-conversation",
        "survives-cancellation",
        "reports-true-usage",
        "unfinished-is-not-success",
        "no-repeated-effect",
        "survives-mcp-failures",
        "survives-odd-results",
        "text-arrives-intact",
        "arguments-arrive-intact",
        "failure-is-not-success",
        "leaves-nothing-running",
        "recovers-from-overflow",
        "survives-long-conversations",
        "trimming-keeps-the-task",
    }
    assert {one.id for one in built_in} == BROKEN.keys() | tested_in_launch | tested_in_the_zoo
    assert all(one.explanation and one.fix for one in built_in)
