"""Writes a cassette that a reviewer can read and stock vcrpy can replay.

It keeps the time of each event of a stream, and the errors, drops and timeouts that a retry recovered from. A body that
is not UTF-8 is stored as base64. Stock vcrpy needs a UTF-8 locale, and gives a 502 or 504 where no response came.
"""

import base64
import json
import os
import re
from collections.abc import Mapping
from http.client import responses as reason_phrases
from typing import Any

import yaml
from vcr.serialize import CASSETTE_FORMAT_VERSION

from harness.base import files
from harness.base.errors import InvalidInput
from harness.base.json_data import Json
from harness.cassette import scrub, services
from harness.cassette.model import FORMAT, FORMAT_WITH_SERVICES, Cassette, Exchange, ServiceExchange
from harness.redaction import secrets
from harness.redaction.redactor import Redaction

# Stock vcrpy has no way to replay silence, so it gets the error that a gateway would have sent.
_STATUS_FOR_SILENCE = {"timeout": 504, "drop": 502}
_BASE64_RUN = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{4096,}")


def write(cassette: Cassette, redaction: Redaction) -> None:
    """Writes the cassette with the patterns masked. Raises `InvalidInput` instead if it would still hold a secret."""
    exchanges = [scrub.redact(exchange, redaction.masks) for exchange in cassette.exchanges]
    calls = [services.stored(exchange, redaction) for exchange in cassette.services]
    _refuse_leaks(cassette, exchanges, calls, redaction)
    interactions = [(one.number, {"request": _request(one), "response": _response(one)}) for one in exchanges]
    if calls:
        interactions += [(one.number, _service_interaction(one)) for one in calls]
        interactions.sort(key=lambda pair: pair[0])
    stored = {
        "version": CASSETTE_FORMAT_VERSION,
        "metadata": {"harness": {"format": FORMAT_WITH_SERVICES if calls else FORMAT} | cassette.label},
        "interactions": [interaction for _, interaction in interactions],
    }
    if ".json" in cassette.path.suffixes:
        text = json.dumps({"interactions": None} | stored, ensure_ascii=False, indent=1, default=_as_base64) + "\n"
    else:
        text = _as_yaml(stored)
    files.write_text(cassette.path, text)


def _refuse_leaks(
    cassette: Cassette, exchanges: list[Exchange], calls: list[ServiceExchange], redaction: Redaction
) -> None:
    refusal = f"{files.shown(cassette.path)}: was not written, because it would hold"
    texts = [json.dumps(cassette.label, default=str)]
    for one in exchanges:
        headers = [*scrub.allowed(one.request_headers).values(), *scrub.allowed(one.headers).values()]
        texts += [scrub.bare_url(one.url), *headers, scrub.searchable(one)]
    for call in calls:
        texts += [call.url, *call.headers.values(), (call.request + call.body).decode("utf-8", "replace")]
    if found := secrets.find("\n".join(texts), redaction.secrets()):
        raise InvalidInput(
            f"{refusal} the value of {', '.join(found)}. "
            "Keep that out of the conversation, or add a pattern for it under `redact`."
        )
    if left := sorted({name for one in exchanges for name in scrub.patterns_left(one, redaction.masks)}):
        raise InvalidInput(
            f"{refusal} what the pattern {', '.join(left)} matches, in a list of tokens that cannot be masked. "
            "Record without asking for the probabilities of tokens."
        )


def _as_yaml(stored: Json) -> str:
    """Dumps the cassette. PyYAML takes seconds for each megabyte, so it gets a short marker for each run of base64."""
    marker = os.urandom(16).hex()
    runs: list[str] = []

    def to_marker(match: re.Match[str]) -> str:
        runs.append(match.group())
        return marker

    for interaction in stored["interactions"]:
        for holder, key in ((interaction["request"], "body"), (interaction["response"]["body"], "string")):
            # Only text of several lines is written in the same style whatever its runs are.
            if isinstance(holder[key], str) and "\n" in holder[key]:
                holder[key] = _BASE64_RUN.sub(to_marker, holder[key])
    parts = yaml.dump(stored, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=120).split(marker)
    return "".join(part + run for part, run in zip(parts, [*runs, ""], strict=True))


def _request(exchange: Exchange) -> Json:
    return {
        "method": "POST",
        "uri": scrub.bare_url(exchange.url),
        "body": _readable(exchange.request),
        "headers": _headers(exchange.request_headers),
    }


def _headers(headers: Mapping[str, str]) -> Json:
    return {name: [value] for name, value in scrub.allowed(headers).items()}


def _response(exchange: Exchange) -> Json:
    response = _any_response(exchange, _headers(exchange.headers), _readable(exchange.body))
    if exchange.event_seconds:
        event_ms = " ".join(str(round(seconds * 1000)) for seconds in exchange.event_seconds)
        response["harness"] = {"wait_ms": None, "event_ms": event_ms} | response["harness"]
    return response


def _service_interaction(exchange: ServiceExchange) -> Json:
    """Bodies are kept byte for byte, since a tool may pass one on to the model."""
    request = {
        "method": exchange.method,
        "uri": exchange.url,
        "body": _as_text(exchange.request),
        "headers": {name: [value] for name, value in exchange.request_headers.items()},
    }
    headers = {name: value.split("\n") for name, value in exchange.headers.items()}
    return {"request": request, "response": _any_response(exchange, headers, _as_text(exchange.body))}


def _any_response(exchange: Exchange | ServiceExchange, headers: Json, body: str | bytes) -> Json:
    ours: Json = {"wait_ms": round(exchange.wait_seconds * 1000)}
    if exchange.ending != "end":
        ours["ending"] = exchange.ending
    if not exchange.status:
        ours["unanswered"] = True
    status = exchange.status or _STATUS_FOR_SILENCE[exchange.ending]
    return {
        "status": {"code": status, "message": reason_phrases.get(status, "")},
        "headers": headers,
        "body": {"string": body},
        "harness": ours,
    }


def _as_text(body: bytes) -> str | bytes:
    try:
        return body.decode()
    except UnicodeDecodeError:
        return body


def _readable(body: bytes) -> str | bytes:
    """JSON is indented, other UTF-8 is kept as text, and anything else stays bytes."""
    text = _as_text(body)
    if isinstance(text, bytes):
        return text
    try:
        indented = json.dumps(json.loads(text), ensure_ascii=False, indent=1) + "\n"
    except ValueError:
        return text
    return indented.encode("utf-8", "backslashreplace").decode()


def _as_base64(body: bytes) -> Json:
    return {"base64": base64.b64encode(body).decode()}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # A reader turns these into plain line breaks unless they are escaped.
    if re.search("[\x85\u2028\u2029]", text):
        style: str | None = '"'
    else:
        style = "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)
