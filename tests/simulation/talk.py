"""Short ways to run a scenario, and to talk to a simulated provider."""

import textwrap

import harness

WEATHER = {"get_weather": {"parameters": {"city": "string"}, "returns": "rain"}}
TOOL_LOOP = [{"call": {"get_weather": {"city": "Oslo"}}}, {"say": "It is raining in Oslo today."}]


def user(text):
    return {"role": "user", "content": text}


def ask(client, *messages, **params):
    """One request through Anthropic's SDK, without its retries."""
    messages = [user(one) if isinstance(one, str) else one for one in messages or ["Hi"]]
    request = {"model": "claude-sonnet-5", "max_tokens": 100, "messages": messages} | params
    return client.with_options(max_retries=0).messages.create(**request)


def run(mode=None, *, agent=(), **keys):
    """The built-in loop, with no jitter."""
    return harness.load({"user": "Hi", "agent": {"retry": {"jitter": 0}} | dict(agent)} | keys).run(mode)


def only_failure(result):
    assert len(result.failures) == 1, result
    return result.failures[0]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path
