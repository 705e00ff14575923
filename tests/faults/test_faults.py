"""Every fault, under the built-in loop: on each provider, sync and async, over a script and over a recording."""

import anthropic
import pytest

import harness
from harness.faults import FAULTS
from tests.services.model.provider import calls, says, serving
from tests.simulation.talk import TOOL_LOOP, WEATHER, ask, only_failure, run

PROVIDERS = ("anthropic", "openai", "openai-responses")
ANSWER = TOOL_LOOP[1]["say"]
ACTION = 'Thought: Look.\nAction: get_weather\nAction Input: {"city": "Oslo"}'
RECOVERS = {"answer": ANSWER, "tool_runs": {"get_weather": 1}}
RETRIED = RECOVERS | {"requests": 3, "turns": 2, "waits": [1]}

# Each fault's fields, what the loop then does, and the transcript's line.
ON_ANY_BACKEND = {
    "rate_limit": ({"retry_after": 30.5}, RETRIED | {"waits": [30.5]}, "reply 2 is error 429, retry after 30.5 s"),
    "spend_cap": ({}, {"raises": "RateLimitError", "requests": 2}, "reply 2 is error 429"),
    "overloaded": ({}, RETRIED, "reply 2 is error 529"),
    "server_error": ({"should_retry": False}, {"raises": "InternalServerError", "waits": []}, "reply 2 is error 500"),
    "http_error": ({"status": 403}, {"raises": "PermissionDeniedError", "waits": []}, "reply 2 is error 403"),
    "timeout": ({}, RETRIED | {"elapsed": 61}, "reply 2 timed out"),
    "disconnect": ({}, RETRIED | {"elapsed": 1}, "reply 2 lost its connection"),
    "stream_error": ({}, RETRIED, "reply 2 broke off with an error"),
    "stream_cut": ({"after": 0}, RETRIED, "reply 2 ended early"),
    "stream_drop": ({"after": 2}, RETRIED | {"elapsed": 1}, "reply 2 lost its connection"),
    "stream_stall": ({}, RETRIED | {"elapsed": 61}, "reply 2 timed out"),
    "truncate": ({"after": 5}, {"outcome": "truncated", "answer": "It is"}, "reply 2: max_tokens"),
    "empty_reply": ({}, {"answer": "", "requests": 2}, "reply 2: end_turn"),
    "refusal": ({}, {"outcome": "refused"}, "reply 2: refusal"),
}
# These change what the agent sends next, which a recording has no answer for.
ON_A_SCRIPT = {
    "pause_turn": ({"request": 2}, RECOVERS | {"turns": 3}, "reply 2: pause_turn"),
    "unknown_tool": ({"request": 1}, RECOVERS | {"tool_calls": ["no_such_tool", "get_weather"]}, "reply 1: tool_use"),
    "wrong_arguments": ({"request": 1}, RECOVERS | {"turns": 3}, 'get_weather: {"unexpected": "value"}'),
    "thinking_first": ({"request": 1}, RECOVERS | {"turns": 2}, "assistant thinks: Let me think about this."),
    "toggle_preamble": ({"request": 1}, RECOVERS | {"turns": 2}, "assistant: Let me check."),
    "split_text": ({"request": 2}, RECOVERS | {"turns": 2}, "reply 2: end_turn [fault: split_text]"),
    "extra_call": ({"request": 1}, {"tool_calls": [["get_weather"] * 2], "answer": ANSWER}, "result for #2: rain"),
    "never_finishes": ({"request": 1}, {"outcome": "max_turns", "turns": 10}, "calls #10 get_weather"),
    "tool_error": ({"tool": "get_weather", "raises": "OSError", "message": "No."}, RECOVERS, "raised OSError: No."),
    "tool_slow": ({"tool": "get_weather", "takes": 7}, RECOVERS | {"elapsed": 7}, "... 7 s pass"),
}
TESTED_ALONE = {"bad_text", "failed_reply", "tool_hang", "tool_cancel", "crash"}
TESTED_ALONE |= {"cancel", "restart"}
TESTED_ALONE |= {"server_quirk", "early_stop", "thinking_only"}
TESTED_ALONE |= {"large_result", "long_reply", "invalid_output", "odd_arguments"}
TESTED_ALONE |= {"odd_result", "mcp_result", "mcp_tool_list", "awkward_text", "mixed_calls"}
TESTED_ALONE |= {"service_error", "service_timeout", "service_drop"}


@pytest.fixture(
    params=[
        {"provider": provider, "async": is_async, "stream": stream}
        for provider in PROVIDERS
        for is_async in (False, True)
        for stream in (False, True)
    ],
    ids=lambda agent: f"{agent['provider']}{'-async' * agent['async']}{'-stream' * agent['stream']}",
)
def agent(request):
    return request.param


@pytest.fixture(scope="module")
def tapes(tmp_path_factory):
    recorded = {}
    with pytest.MonkeyPatch.context() as monkeypatch, serving(monkeypatch) as server:
        for provider in PROVIDERS:
            for stream in (False, True):
                tape = recorded[provider, stream] = tmp_path_factory.mktemp("tapes") / "tape.yaml"
                server.answers += [calls("get_weather", city="Oslo"), says(ANSWER)]
                assert run("record", agent={"provider": provider, "stream": stream}, cassette=tape, tools=WEATHER)
    return recorded


def test_every_fault_is_tested():
    assert ON_ANY_BACKEND.keys() | ON_A_SCRIPT.keys() | TESTED_ALONE == FAULTS.keys()


@pytest.mark.parametrize("name", ON_ANY_BACKEND)
def test_a_fault_is_the_same_over_a_script_and_a_recording(name, agent, tapes):
    fields, expect, line = ON_ANY_BACKEND[name]
    keys = {"agent": agent, "tools": WEATHER, "faults": [{name: {"request": 2} | fields}]}
    tape = tapes[agent["provider"], agent["stream"]]
    for backend in ({"script": TOOL_LOOP}, {"cassette": tape}):
        if name.startswith("stream_") and not agent["stream"]:
            failure = only_failure(run(**keys, **backend))
            assert "never fired: request 2 was made, but it needs a streamed reply" in failure
        else:
            result = run(expect=expect, **keys, **backend)
            assert result.passed, result
            assert f"{line} [fault: {name}]" in result.transcript.text.splitlines()


@pytest.mark.parametrize("name", ON_A_SCRIPT)
def test_an_unusual_reply_or_tool(name, agent):
    fields, expect, text = ON_A_SCRIPT[name]
    keys = {"agent": agent, "tools": WEATHER, "script": TOOL_LOOP, "faults": [{name: fields}]}
    if name in ("pause_turn", "thinking_first") and agent["provider"] != "anthropic":
        assert "was made, but it needs a request" in only_failure(run(**keys))
    else:
        result = run(expect=expect, **keys)
        assert result.passed, result
        assert text in result.transcript.text


def test_a_fault_that_changes_the_conversation_is_a_miss_in_a_recording(tapes):
    faults = [{"tool_error": {"tool": "get_weather"}}]
    assert "request 2 is not in" in only_failure(run(cassette=tapes["anthropic", False], tools=WEATHER, faults=faults))


def test_arguments_that_do_not_parse_come_only_from_openai(agent):
    faults = [{"wrong_arguments": {"request": 1, "not_json": True}}]
    result = run(agent=agent, script=TOOL_LOOP, tools=WEATHER, faults=faults, expect=RECOVERS)
    if agent["provider"] != "anthropic":
        assert result.passed, result
        assert "not a valid JSON object" in result.transcript.text
    else:
        assert "for `not_json` a format that sends arguments as text" in only_failure(result)


def test_a_reply_can_fail_only_on_the_responses_api(agent, tapes):
    keys = {"agent": agent, "tools": WEATHER, "faults": [{"failed_reply": {"request": 2}}]}
    for backend in ({"script": TOOL_LOOP}, {"cassette": tapes[agent["provider"], agent["stream"]]}):
        if agent["provider"] == "openai-responses":
            result = run(expect=RETRIED, **keys, **backend)
            assert result.passed, result
            assert "reply 2 broke off with an error [fault: failed_reply]" in result.transcript.text
        else:
            assert "needs a request in a format whose replies can fail" in only_failure(run(**keys, **backend))


def test_a_refusal_from_openai_has_no_content():
    with harness.simulate(provider="openai", script=[], faults=[{"refusal": {"request": 1}}]) as sim:
        [choice] = sim.client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}]).choices
    assert (choice.finish_reason, choice.message.content) == ("content_filter", None)


def test_a_truncated_call_never_runs(agent):
    faults, expect = [{"truncate": {"request": 1}}], {"outcome": "truncated", "tool_runs": {"get_weather": 0}}
    result = run(agent=agent, script=TOOL_LOOP, tools=WEATHER, faults=faults, expect=expect)
    assert result.passed, result


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("prose", "not sure which format"),
        ("invented_observation", "Action Input"),
        ("action_and_answer", "Final Answer: The invented"),
        ("fenced", "```json"),
        ("trailing_text", "I will wait"),
        ("no_action", "Action: None"),
    ],
)
def test_bad_text_comes_first_and_leaves_the_step(provider, kind, text):
    script = [{"say": ACTION}, {"say": "Final Answer: Rain."}]
    faults = [{"bad_text": {"request": 1, "kind": kind}}]
    result = run(agent={"loop": "react", "provider": provider}, script=script, tools=WEATHER, faults=faults)
    assert result.passed, result
    first, second, _ = result.transcript.replies
    assert text in first.text
    assert "Observation" not in first.text  # The loop's stop sequence cuts it off.
    assert (second.text, result.transcript.answer) == (ACTION, "Rain.")


def test_a_hung_tool_stops_the_run(agent):
    faults = [{"tool_hang": {"tool": "get_weather"}}]
    failure = only_failure(run(agent=agent, script=TOOL_LOOP, tools=WEATHER, faults=faults, expect={"outcome": "any"}))
    assert "get_weather" in failure
    assert "wait" in failure


def test_after_a_cancelled_tool_the_next_turn_is_valid(agent):
    faults = [{"tool_cancel": {"tool": "get_weather"}}]
    result = run(agent=agent, user=["Hi", "Go on"], script=TOOL_LOOP, tools=WEATHER, faults=faults)
    assert result.passed, result
    assert result.transcript.answer == ANSWER


@pytest.mark.parametrize(("committed", "effects"), [(False, []), (True, ["Oslo"])])
def test_a_committed_error_comes_after_the_effect(committed, effects):
    happened = []
    tools = {"get_weather": WEATHER["get_weather"] | {"returns": lambda city: happened.append(city)}}
    assert run(script=TOOL_LOOP, tools=tools, faults=[{"tool_error": {"tool": "get_weather", "committed": committed}}])
    assert happened == effects


def test_where_faults_overlap_the_later_one_strikes():
    faults = [{"overloaded": {"request": 1, "times": 3}}, {"rate_limit": {"request": 2}}]
    result = run(agent={"retry": {"max_attempts": 4}}, script=[{"say": "Hi."}], faults=faults)
    assert result.passed, result
    assert [retry.failure.error.status for retry in result.transcript.retries] == [529, 429, 529]


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("overloaded", {"request": 3}, "it was meant for request 3, and there were only 2 requests"),
        (
            "tool_error",
            {"tool": "get_weather", "call": 2},
            "it was meant for call 2 of `get_weather`, which ran 1 time",
        ),
        ("stream_cut", {"request": 2, "after": 1000}, "not yet whole after that many events"),
        ("truncate", {"request": 2, "after": len(ANSWER)}, "more characters"),
        ("extra_call", {"request": 2}, "a reply with a tool call"),
    ],
)
def test_a_fault_that_never_fires_fails_unless_it_is_optional(name, fields, cause):
    keys = {"agent": {"stream": True}, "script": TOOL_LOOP, "tools": WEATHER}
    assert cause in only_failure(run(faults=[{name: fields}], **keys))
    assert run(faults=[{name: fields | {"optional": True}}], expect=RECOVERS, **keys)


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        (["timeout"], r"Write `timeout: \{request: 1\}`"),
        ([{"timeout": None}], "has no value"),
        ([{"time_out": {"request": 1}}], "Did you mean `timeout`"),
        ([{"timeout": {}}], "`request` is missing"),
        ([{"timeout": None, "request": 1}], "one fault with its fields below it"),
        ([{"timeout": {"request": 1}}, {"overloaded": {"request": 1}}], "only one can strike"),
        ([{"http_error": {"request": 1, "status": 200}}], "400"),
        ([{"tool_error": {"tool": "get_wether"}}], "Did you mean `get_weather`"),
        ([{"tool_error": {"tool": "get_weather", "raises": "print"}}], "not a built-in exception"),
    ],
)
def test_a_wrong_fault_is_refused(faults, cause):
    with pytest.raises(harness.InvalidInput, match=cause):
        harness.simulate(script=[], tools=WEATHER, faults=faults)


def test_the_helper_checks_at_once_and_its_message_reaches_the_sdk():
    with pytest.raises(harness.InvalidInput, match="retry_after"):
        harness.fault("rate_limit", request=1, retryafter=3)
    faults = [harness.fault("rate_limit", request=1, retry_after=0, message="慢一点")]
    with (
        harness.simulate(script=[], faults=faults) as sim,
        pytest.raises(anthropic.RateLimitError, match="慢一点") as error,
    ):
        ask(sim.client)
    assert error.value.response.headers["retry-after"] == "0"
