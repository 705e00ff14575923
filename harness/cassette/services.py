"""How a service's exchange is stored without its credentials, and how a request finds its recording.

A request matches on its method, URL and body. Headers, the order of fields, a port on loopback, a multipart boundary
and placeholders make no difference. A server over stdio matches on its command line without folders.
"""

import html
import json
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from urllib.parse import parse_qsl, quote, unquote_plus

from harness.base.json_data import decode, encode
from harness.cassette.model import ServiceExchange
from harness.model.http import unquote_path, without_local_port
from harness.redaction import credentials, secrets
from harness.redaction.masks import Masks
from harness.redaction.redactor import Redaction
from harness.wire import mcp

_LABEL = re.compile(f"{credentials.HIDDEN}|{secrets.LABEL}")
_ANY_VALUE = r'(?:<[^<>]*>|[^&"/?\s]*)'
_BOUNDARY = re.compile(rb"--[\w'()+,./:=?-]{8,70}(?=\r\n)")
_URL_PART = re.compile(r"[^/?&=#\s]+")
_EVENT_DATA = re.compile(r"(?<=^data:)[^\r\n]+", re.MULTILINE)
_XML_TEXT = re.compile(r"(?<=>)[^<>]+(?=<)")
_LONGEST_COMPARED = 2000


def stored(exchange: ServiceExchange, redaction: Redaction) -> ServiceExchange:
    """Returns the exchange as it may be written to a file. Doing this twice is the same as doing it once."""
    known = redaction.secrets()

    message = exchange.mcp_message
    # A pattern for dates or numbers must not hit the protocol's version.
    masks = Masks() if message and message.method in mcp.HANDSHAKES else redaction.masks

    def hide(text: str) -> str:
        return secrets.mask(_masked_url(text, masks), known)

    def hide_in_body(body: bytes, headers: dict[str, str]) -> bytes:
        if not _is_text(body, headers):
            return body
        text = body.decode("utf-8", "surrogateescape")
        if "urlencoded" in headers.get("content-type", ""):
            text = _masked_url(text, masks)
        elif "event-stream" in headers.get("content-type", "") and masks:
            text = _EVENT_DATA.sub(lambda data: _masked_body(data[0], masks), text)
        elif "xml" in headers.get("content-type", "") and masks:
            text = _masked_xml(text, masks)
        else:
            text = _masked_body(text, masks)
        return secrets.mask(text, known).encode("utf-8", "surrogateescape")

    request = credentials.hide_in_request_body(exchange.request)
    headers = credentials.hide_in_response_headers(exchange.headers)
    return replace(
        exchange,
        url=hide(credentials.hide_in_url(_portable(exchange.url))),
        request=hide_in_body(request, exchange.request_headers),
        headers={name: value if name == "content-type" else hide(value) for name, value in headers.items()},
        body=hide_in_body(exchange.body, exchange.headers),
    )


def _is_text(body: bytes, headers: dict[str, str]) -> bool:
    try:
        return "\0" not in body.decode()
    except UnicodeDecodeError:
        return headers.get("content-type", "").startswith("text/")


def _masked_url(url: str, masks: Masks) -> str:
    """Patterns are written for plain text, so each encoded part is also tried decoded."""

    def mask_part(part: re.Match[str]) -> str:
        plain = unquote_plus(part[0])
        masked = masks.text(plain)
        return part[0] if masked == plain else quote(masked, safe="<>")

    return masks.text(_URL_PART.sub(mask_part, url)) if masks else url


def _masked_xml(text: str, masks: Masks) -> str:
    """A label between tags is escaped, or a parser would take it for a tag."""

    def mask_text(node: re.Match[str]) -> str:
        plain = html.unescape(node[0])
        masked = masks.text(plain)
        return node[0] if masked == plain else html.escape(masked, quote=False)

    return masks.text(_XML_TEXT.sub(mask_text, text))


def _masked_body(text: str, masks: Masks) -> str:
    """JSON stays JSON, and keeps its spacing where it can: a tool may pass it on to the model as it is."""
    if not masks:
        return text
    as_text = masks.text(text)
    if (data := decode(text)) is None:
        return as_text
    wanted = masks.all_values(data)
    return next((option for option in (text, as_text) if decode(option) == wanted), None) or encode(wanted).decode()


def _portable(url: str) -> str:
    """Takes out of a server's command line what differs between machines: folders, and the version of Python."""
    if not url.startswith(mcp.STDIO):
        return url
    program, *arguments = shlex.split(url.removeprefix(mcp.STDIO)) or [""]
    words = [re.sub(r"^python[\d.]*$", "python", os.path.basename(program))]
    for word in arguments:
        if os.path.isabs(word):
            word = os.path.basename(word) if os.path.splitext(word)[1] else "FOLDER"
        words.append(word)
    return mcp.STDIO + " ".join(re.sub(r"""[\s'"\\]""", "_", word) for word in words)


def without_boundary(body: bytes) -> bytes:
    """Replaces the boundary of a multipart body, which is random."""
    boundary = _BOUNDARY.match(body)
    return body.replace(boundary[0], b"--boundary") if boundary else body


def canonical(exchange: ServiceExchange, masks: Masks) -> str:
    """What a stored request is matched on: its method, URL and body, whatever the order of their fields."""
    place, _, query = without_local_port(exchange.url).partition("?")
    url = unquote_path(place) + (f"?{_sorted_fields(query)}" if query else "")
    if message := exchange.mcp_message:
        return f"{masks.text(url)} {message.method}\n{_sorted_json(message.essence, masks)}"
    body = without_boundary(exchange.request).decode("utf-8", "backslashreplace")
    if (data := decode(body)) is not None:
        body = _sorted_json(data, masks)
    elif "urlencoded" in exchange.request_headers.get("content-type", ""):
        body = masks.text(_sorted_fields(body))
    else:
        body = masks.text(body)
    return f"{exchange.method} {masks.text(url)}\n{body}".rstrip("\n")


def _sorted_fields(query: str) -> str:
    fields = sorted(parse_qsl(query, keep_blank_values=True, errors="backslashreplace"), key=lambda field: field[0])
    return "&".join(f"{name}={value.replace('&', '%26')}" for name, value in fields)


def _sorted_json(data: object, masks: Masks) -> str:
    return json.dumps(masks.all_values(data) if masks else data, sort_keys=True, ensure_ascii=False)


class ServiceIndex:
    """Exchanges by the request that they answer. Equal requests keep their order."""

    def __init__(self, exchanges: Sequence[ServiceExchange], masks: Masks) -> None:
        self._by_request: dict[str, list[ServiceExchange]] = {}
        for exchange in exchanges:
            self._by_request.setdefault(canonical(exchange, masks), []).append(exchange)
        # A replay has other credentials than the recording had, or none, so a label matches any one value.
        self._with_labels = [
            (re.compile(_ANY_VALUE.join(map(re.escape, _LABEL.split(request)))), request)
            for request in self._by_request
            if _LABEL.search(request)
        ]

    def answers_to(self, request: str) -> list[ServiceExchange]:
        """`request` is in its canonical form."""
        if request not in self._by_request:
            request = next((recorded for pattern, recorded in self._with_labels if pattern.fullmatch(request)), "")
        return self._by_request.get(request, [])

    def nearest(self, request: str) -> tuple[ServiceExchange, str]:
        """The recording most like a request that has none, and its canonical form."""

        def likeness(recorded: str) -> tuple[bool, float]:
            has_same_url = recorded.partition("\n")[0] == request.partition("\n")[0]
            matcher = SequenceMatcher(None, recorded[:_LONGEST_COMPARED], request[:_LONGEST_COMPARED])
            return has_same_url, matcher.ratio()

        best = max(self._by_request, key=likeness)
        return self._by_request[best][0], best
