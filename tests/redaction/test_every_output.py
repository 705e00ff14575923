import json
import random
import string
from pathlib import Path

import pytest
from typer.testing import CliRunner

import harness
from harness import cassette
from harness.base.text import from_the_change, quoted, shorten, tail
from harness.cli import app
from harness.redaction import secrets
from harness.redaction.masks import Masks
from harness.redaction.redactor import Redaction
from tests.recordings.provider import provider, reply  # noqa: F401
from tests.redaction.encodings import ENCODINGS
from tests.redaction.test_credentials import body
from tests.services.test_recorded import PAGES, shop  # noqa: F401

AGENT = """
import json, sys, time
import anthropic

TOOLS = [{"name": "find", "input_schema": {"type": "object"}}]

def run(question):
    planted = json.load(open("planted"))
    at = lambda place: planted.get(place, "nothing")
    client = anthropic.Anthropic()
    messages = [{"role": "user", "content": at("user")}]
    settings = dict(model="claude-sonnet-5", max_tokens=9999, system=at("system"), tools=TOOLS, messages=messages)
    first = client.messages.create(**settings, extra_query={"q": at("url")})
    result = {"type": "tool_result", "tool_use_id": first.content[0].id, "is_error": "error" in planted}
    result["content"] = planted.get("error", at("result"))
    messages += [{"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}]
    if "streamed" in planted:
        with client.messages.stream(**settings) as stream:
            answer = stream.get_final_text()
    else:
        answer = client.messages.create(**settings).content[0].text
    for start in range(0, len(at("printed")), 25):
        print(at("printed")[start : start + 25], end="")
        time.sleep(0.01)  # A real wait while recording.
    print(at("stderr") + "." * 1980, file=sys.stderr)
    if "exception" in planted:
        raise RuntimeError(at("exception"))
    return answer
"""
PLACES = [
    "system",
    "user",
    "arguments",
    "result",
    "error",
    "reply",
    "streamed",
    "printed",
    "stderr",
    "exception",
    "url",
]


def make_secret(chance):
    words = ["".join(chance.choices(string.ascii_letters + string.digits, k=14)) for _ in range(4)]
    return "".join(word + chance.choice(" /&\"'\\+%é😀<") for word in words) + "z"


def shown(value, text):
    text = "".join(text.split())
    return [value[start : start + 12] for start in range(len(value) - 11) if value[start : start + 12] in text]


@pytest.mark.parametrize("name", ENCODINGS)
def test_each_encoding_is_found_and_a_near_miss_is_not(name):
    chance = random.Random(name)
    for secret in [make_secret(chance) for _ in range(3)]:
        encoded = ENCODINGS[name](secret)
        for padding in (0, 4090):
            masked = secrets.mask(f"{'.' * padding}{encoded}.", {"KEY": secret})
            assert ("<value of KEY>" in masked, shown(encoded, masked)) == (True, [])
        assert secrets.find(ENCODINGS[name](secret[:30] + "#" + secret[31:]), {"KEY": secret}) == []


def test_whatever_cuts_text_redacts_it_first():
    secret = make_secret(random.Random(1))
    text = f"{'.' * 100}{secret} ann.smith@example.com"
    with Redaction(Masks({"EMAIL": r"[\w.]+@example\.com"}), {"KEY": secret}).in_force():
        for limit in range(100, len(text)):
            cut = shorten(text, limit) + quoted([text], limit) + tail(text, limit - 99)
            assert (shown(secret, cut), "ann." in cut) == ([], False)
        assert shown(secret, "".join(from_the_change(text + "a", text + "b"))) == []
    assert shorten(text, 130).startswith(text[:130])


def test_what_a_pattern_leaves_of_a_secret_is_still_a_secret():
    redaction = Redaction(Masks({"N": r"\d+"}), {"KEY": "abcdefghijklmnop1234"})
    assert secrets.find("abcdefghijklmnop<N>", redaction.secrets()) == ["KEY (in part)"]


def test_a_failure_says_when_its_difference_is_hidden():
    data = {"user": "Who?", "script": [{"say": "bob@example.com"}], "expect": {"answer": "ann@example.com"}}
    [failure] = harness.load(data | {"redact": {"EMAIL": r"\w+@example\.com"}}).run().failures
    assert "@" not in failure
    assert "They differ in a part that is hidden." in failure


@pytest.mark.parametrize("seed", range(len(PLACES)))
def test_a_planted_secret_is_in_no_output(seed, provider, tmp_path, monkeypatch):  # noqa: F811
    chance = random.Random(seed)
    secret = make_secret(chance)
    encoded = chance.choice(list(ENCODINGS.values()))(secret)
    text = "." * (chance.choice([160, 200, 300, 400, 1000]) - chance.randrange(15, 50)) + encoded + "." * 9
    planted = dict.fromkeys([PLACES[seed], chance.choice(PLACES)], text)
    answer = planted.get("reply") or planted.get("streamed", "Done.")
    provider.answers += [reply(("toolu_1", "find", {"q": planted.get("arguments", "")})), reply(answer)]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHOP_TOKEN", secret)
    Path("agent.py").write_text(AGENT)
    Path("planted").write_text(json.dumps(planted))
    base = {"agent": {"entry": "agent.py:run"}, "user": "Go."}
    script = [{"call": {"find": {"q": planted.get("arguments", "")}}}, {"say": answer}]
    wrong = {"answer": "Other.", "printed": "Other.", "tool_calls": [{"find": {"q": "other"}}], "snapshot": True}
    Path("wrong.yaml").write_text(json.dumps(base | {"script": script, "expect": wrong}, ensure_ascii=False))
    Path("taped.yaml").write_text(json.dumps(base | {"cassette": "tape.yaml", "expect": {"snapshot": True}}))
    inputs = set(tmp_path.iterdir())
    commands = [
        "record taped.yaml --update --json recorded.json --html recorded.html",
        "run wrong.yaml --json wrong.json --html wrong.html",
        "show wrong.yaml",
    ]
    results = {command: CliRunner().invoke(app, command, catch_exceptions=False) for command in commands}
    assert [result.exit_code for result in results.values()][1:] == [1, 1]
    assert len(provider.requests) == 2
    outputs = {command: result.output for command, result in results.items()}
    written = [path for path in tmp_path.rglob("*") if path.is_file() and path not in inputs and path.suffix != ".pyc"]
    outputs |= {path.name: path.read_text("utf-8") for path in written}
    assert [name for name, output in outputs.items() if shown(secret, output) or shown(encoded, output)] == []


SERVICE_AGENT = """
import gzip, json, pathlib
import anthropic, httpx

def run(url):
    request = json.load(open("planted"))
    content = pathlib.Path("body").read_bytes()
    if "content-encoding" in request["headers"]:
        content = gzip.compress(content)
    response = httpx.post(url, content=content, params=request["params"], headers=request["headers"])
    messages = [{"role": "user", "content": "Go."}]
    anthropic.Anthropic().messages.create(model="claude-sonnet-5", max_tokens=99, messages=messages)
    if request["raises"]:
        raise RuntimeError(f"{response.url} {request} {content}")
    return "Done."
"""
SERVICE_PLACES = [
    *("query", "header", "compressed"),
    *(f"sent: {form}" for form in ("form", "multipart", "json in a form", "url")),
    *(f"reply: {form}" for form in ("json", "json in json", "xml", "list")),
]


@pytest.mark.parametrize("place", SERVICE_PLACES)
def test_a_credential_of_a_service_is_in_no_output(place, provider, shop, tmp_path, monkeypatch):  # noqa: F811
    """No variable holds it, so only the name beside it gives it away."""
    chance = random.Random(place)
    secret = "".join(chance.choices(string.ascii_letters + string.digits, k=30))
    side, _, form = place.partition(": ")
    planted = body(form or "json", chance.choice(["api_key", "accessKey", "private-key"]), secret)
    headers = {"header": {"authorization": f"Bearer {secret}"}, "compressed": {"content-encoding": "gzip"}}
    request = {"params": {"token": secret} if side == "query" else {}, "headers": headers.get(side, {})}
    monkeypatch.setitem(PAGES, "/planted", ([("content-type", "text/plain")], planted if side == "reply" else b""))
    provider.answers.append(reply("Done."))
    monkeypatch.chdir(tmp_path)
    Path("agent.py").write_text(SERVICE_AGENT)
    Path("planted").write_text(json.dumps(request | {"raises": side in ("query", "header")}))
    Path("body").write_bytes(planted if side in ("sent", "compressed") else b"")
    base = {"agent": {"entry": "agent.py:run"}, "user": f"{shop.url}/planted", "expect": {"snapshot": True}}
    http = {"shop": {"request": f"POST {shop.url}/*", "cases": [{"query": {"other": "1"}}]}}
    Path("wrong.yaml").write_text(json.dumps(base | {"script": [{"say": "Done."}], "http": http}))
    Path("taped.yaml").write_text(json.dumps(base | {"cassette": "tape.yaml"}))
    inputs = set(tmp_path.iterdir())
    commands = [
        "record taped.yaml --update --json recorded.json --html recorded.html",
        "run wrong.yaml taped.yaml --json run.json --html run.html",
        "show taped.yaml",
    ]
    outputs = {command: CliRunner().invoke(app, command, catch_exceptions=False).output for command in commands}
    written = [path for path in tmp_path.rglob("*") if path.is_file() and path not in inputs and path.suffix != ".pyc"]
    outputs |= {path.name: path.read_text("utf-8") for path in written}
    [stored] = cassette.read(Path("tape.yaml")).services
    outputs["bodies"] = str(stored.request + stored.body)
    assert (len(shop.seen), "has no case" in outputs[commands[1]]) == (1, True)
    assert [name for name, output in outputs.items() if shown(secret, output)] == []


def test_a_saved_finding_holds_no_private_text_and_still_fails(tmp_path, monkeypatch):
    secret = "qzjx" * 6
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHOP_TOKEN", secret)
    Path("agent.py").write_text(
        "import anthropic\n"
        "def run(question):\n"
        "    messages = [{'role': 'user', 'content': question}]\n"
        "    reply = anthropic.Anthropic().messages.create(model='claude-sonnet-5', max_tokens=99, messages=messages)\n"
        "    return reply.content[0].text if reply.stop_reason == 'end_turn' else {}[question]\n"
    )
    data = {
        "agent": {"entry": "agent.py:run"},
        "user": f"{secret} of ann@example.com",
        "script": [{"say": "It is so."}],
    }
    Path("s.yaml").write_text(json.dumps(data | {"redact": {"EMAIL": r"\w+@example\.com"}}))
    output = CliRunner().invoke(app, "explore s.yaml --runs 25 --jobs 1 --save found", catch_exceptions=False).output
    saved = list(Path("found").iterdir())
    assert saved
    for text in [output, *(path.read_text() for path in saved)]:
        assert (shown(secret, text), "ann@" in text) == ([], False)
    assert not any(harness.load(path).run().passed for path in saved)
