"""The quirks of servers that imitate an API, and the early stops that only some formats have."""

import json
from typing import get_args

import boto3
import httpx2
import openai
import pytest

import harness
from harness.wire.quirks import QUIRKS, QuirkName
from tests.simulation.talk import TOOL_LOOP, WEATHER, only_failure, run

COMPATIBLE = "http://models.example/v1/chat/completions"
TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object", "properties": {}}}}]
TWO_CALLS = {"call": [{"look": {"at": "the sea"}}, {"look": {}}]}
ASK = {"model": "llama3.3", "messages": [{"role": "user", "content": "Hi"}], "tools": TOOLS}


def served(kind, *, stream=True, url=COMPATIBLE, step=TWO_CALLS, **keys):
    fault = {"server_quirk": {"request": 1, "kind": kind, "optional": True}}
    with harness.simulate(script=[step | {"optional": True}], faults=[fault], **keys):
        return httpx2.post(url, json=ASK | {"stream": stream}).text


def chunks(kind):
    return [json.loads(line[6:]) for line in served(kind).splitlines() if line.startswith("data: {")]


def deltas(kind):
    choices = [choice for chunk in chunks(kind) for choice in chunk["choices"]]
    return [delta for choice in choices for delta in choice["delta"].get("tool_calls") or ()]


def test_usage_in_each_chunk_grows_to_the_whole():
    fault = {"server_quirk": {"request": 1, "kind": "usage_in_each_chunk"}}
    with harness.simulate(script=[{"say": "One two three four.", "usage": {"output_tokens": 90}}], faults=[fault]):
        client = openai.OpenAI(base_url="http://models.example/v1")
        stream = client.chat.completions.create(**ASK, stream=True, stream_options={"include_usage": True})
        counts = [chunk.usage.completion_tokens for chunk in stream]
    assert (counts, counts[-1]) == (sorted(counts), 90)
    assert 0 < counts[0] < 90


def test_a_role_only_delta_has_no_content():
    first = served("role_only_delta", step={"say": "Hello."}).splitlines()[0]
    assert json.loads(first.removeprefix("data: "))["choices"][0]["delta"] == {"role": "assistant"}


def test_every_quirk_is_described():
    assert tuple(QUIRKS) == get_args(QuirkName)


@pytest.mark.parametrize(
    ("kind", "indexes"),
    [
        ("one_index", [0, 0, 0, 0, 0, 0]),
        ("no_index", [None, None]),
        ("index_from_one", [1, 1, 1, 1, 2, 2]),
        ("interleaved_calls", [0, 1, 0, 1, 0, 0]),
        ("calls_in_one_chunk", [0, 1]),
    ],
)
def test_calls_are_numbered_as_the_quirk_says(kind, indexes):
    assert [delta.get("index") for delta in deltas(kind)] == indexes


@pytest.mark.parametrize(
    ("kind", "ids"),
    [
        ("empty_ids", ["", ""]),
        ("same_ids", ["call_0", "call_0"]),
        ("reused_ids", ["call_0", "call_1"]),
        ("punctuated_ids", ["functions.look:0", "functions.look:1"]),
    ],
)
def test_ids_are_as_the_quirk_says(kind, ids):
    calls = json.loads(served(kind, stream=False))["choices"][0]["message"]["tool_calls"]
    assert [call["id"] for call in calls] == ids


@pytest.mark.parametrize(("kind", "has_id"), [("late_name", [True, False]), ("late_id", [False, True])])
def test_arguments_start_before_the_name(kind, has_id):
    first, second, *_ = deltas(kind)
    assert (first["function"], second["function"]) == ({"arguments": '{"at":'}, {"name": "look", "arguments": ""})
    assert ["id" in first, "id" in second] == has_id


def gemini(host, method, fault):
    with harness.simulate(script=[{"say": "One two.", "optional": True}], faults=[fault]):
        text = httpx2.post(
            f"{host}/models/gemini-2.5-pro:{method}", json={"contents": [{"parts": [{"text": "Hi"}]}]}
        ).text
    return [json.loads(line.removeprefix("data: ")) for line in text.splitlines() if line]


GEMINI = "https://generativelanguage.googleapis.com/v1beta"
VERTEX = "https://aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/google"


@pytest.mark.parametrize(("host", "has_counts"), [(GEMINI, [True, True]), (VERTEX, [False, True])])
def test_only_vertex_counts_late(host, has_counts):
    fault = {"server_quirk": {"request": 1, "kind": "late_usage", "optional": True}}
    assert [bool(one["usageMetadata"]) for one in gemini(host, "streamGenerateContent?alt=sse", fault)] == has_counts


def test_a_candidate_that_is_blocked_at_once_has_no_content():
    [body] = gemini(GEMINI, "generateContent", {"early_stop": {"request": 1, "reason": "recitation"}})
    assert body["candidates"] == [{"finishReason": "RECITATION", "index": 0}]


def test_the_other_quirks_show_in_the_bytes():
    assert {delta["function"]["name"] for delta in deltas("name_in_each_delta")} == {"look"}
    assert deltas("blank_name_in_deltas")[1]["id"] == ""
    assert deltas("null_fields")[0]["function"]["arguments"] is None
    assert deltas("empty_arguments")[-1]["function"] == {"name": "look", "arguments": ""}
    assert chunks("stop_with_calls")[-1]["choices"][0]["finish_reason"] == "stop"
    assert chunks("finish_with_last_delta")[-1]["choices"][0]["delta"]["tool_calls"]
    assert chunks("usage_without_choices")[-1]["choices"] == []
    assert "[DONE]" not in served("no_done")
    assert served("comments").startswith(":")
    assert json.loads(served("no_usage", stream=False))["usage"] is None
    assert json.loads(served("error_with_200", stream=False)).keys() == {"error"}


@pytest.mark.parametrize(
    ("url", "server", "has_quirk"),
    [
        (COMPATIBLE, None, True),
        (COMPATIBLE, "own", False),
        ("https://api.openai.com/v1/chat/completions", None, False),
        ("https://eu.api.openai.com/v1/chat/completions", None, False),
        ("https://ours.openai.azure.com/openai/v1/chat/completions", None, False),
        ("https://api.openai.com/v1/chat/completions", "compatible", True),
    ],
)
def test_only_a_compatible_server_has_a_quirk(url, server, has_quirk):
    assert ("[DONE]" not in served("no_done", url=url, api={"server": server} if server else {})) == has_quirk


def test_a_quirk_that_cannot_fire_names_the_key():
    faults = [{"server_quirk": {"request": 1, "kind": "stop_with_calls"}}]
    result = run(agent={"provider": "openai"}, script=TOOL_LOOP, tools=WEATHER, faults=faults)
    assert "server: compatible" in only_failure(result)


def test_a_filter_leaves_a_response_incomplete():
    faults = [{"early_stop": {"request": 1, "reason": "content_filter"}}]
    with harness.simulate(script=[{"say": "One two.", "optional": True}], faults=faults):
        response = openai.OpenAI().responses.create(model="gpt-5", input="Hi")
    assert (response.status, response.incomplete_details.reason) == ("incomplete", "content_filter")
    assert response.output_text == "One "


def test_thinking_may_use_up_the_limit():
    with harness.simulate(script=[{"say": "Hi.", "optional": True}], faults=[{"thinking_only": {"request": 1}}]):
        response = openai.OpenAI().responses.create(model="gpt-5", input="Hi")
    assert (response.status, [item.type for item in response.output]) == ("incomplete", ["reasoning"])


def conversed(fault, model="amazon.nova-pro-v1:0"):
    with harness.simulate(script=[{"say": "One two.", "optional": True}], faults=[fault]):
        client = boto3.client("bedrock-runtime")
        return client.converse(modelId=model, messages=[{"role": "user", "content": [{"text": "Hi"}]}])


def test_converse_stops_with_its_own_reason():
    response = conversed({"early_stop": {"request": 1, "reason": "content_filtered"}})
    assert (response["stopReason"], response["output"]["message"]["content"]) == (
        "content_filtered",
        [{"text": "One "}],
    )


def test_a_model_that_always_thinks_need_not_be_asked():
    response = conversed({"thinking_first": {"request": 1}}, "openai.gpt-oss-120b-1:0")
    assert [next(iter(block)) for block in response["output"]["message"]["content"]] == ["reasoningContent", "text"]
