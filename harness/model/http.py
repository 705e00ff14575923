"""An HTTP request and a planned response. Bodies are bytes here, and only a format reads them."""

import ipaddress
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote, urlsplit

Ending = Literal["end", "drop", "timeout"]
"""What follows a response's last byte: a clean end, a lost connection, or silence."""

FORWARDED = "harness_live"
"""Marks the requests that the harness itself sends to a real server, so that no adapter takes them."""

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_HOP_BY_HOP = frozenset(
    ("connection", "keep-alive", "upgrade", "expect", "te", "transfer-encoding", "content-length", "content-encoding")
)


@dataclass(slots=True)
class RealResponse:
    """What a real server sends. Getting it, or a chunk, may raise `TimeoutError` or another `OSError`."""

    status: int
    headers: dict[str, str]
    chunks: Iterator[bytes]
    """Decompressed."""
    close: Callable[[], None] = lambda: None


@dataclass(slots=True)
class HttpRequest:
    method: str
    url: str
    headers: Mapping[str, str]
    """They can be looked up by their names in lower case."""
    body: bytes
    timeouts: Mapping[str, float | None] = field(default_factory=dict)
    """Seconds by phase, such as `read`. They are read at each wait, since an SDK changes them during a stream."""
    forward: Callable[[], RealResponse] | None = None
    """Sends it for real, with the client's own certificates and connection settings. It blocks."""

    @property
    def decompressed_body(self) -> bytes:
        if self.headers.get("content-encoding") in ("gzip", "deflate"):
            with suppress(zlib.error):  # A broken body is for the server to refuse.
                return zlib.decompress(self.body, _GZIP_OR_ZLIB)
        return self.body


@dataclass(slots=True)
class HttpResponse:
    status: int
    """0 if no response ever comes."""
    headers: dict[str, str] = field(default_factory=dict)
    chunks: Iterable[tuple[float, bytes]] = ()
    """The events of a stream, or one whole body, each with the seconds that it takes."""
    wait_seconds: float = 0
    ending: Callable[[], Ending] = lambda: "end"
    """Asked after the last chunk, since a live stream does not know earlier."""
    is_stream: bool = False
    is_real: bool = False
    """A real server decided its timing."""
    close: Callable[[], None] = lambda: None
    work: Iterable[float] = ()
    """The seconds of each wait before the head, for a service that does something between them."""


def end_to_end(headers: Mapping[str, str], *also_dropped: str) -> dict[str, str]:
    """The headers that stay true when a decoded body is passed on over another connection."""
    dropped = _HOP_BY_HOP.union(also_dropped)
    return {name: value for name, value in headers.items() if name.lower() not in dropped}


def response_headers(method: str, headers: Mapping[str, str]) -> dict[str, str]:
    """Like `end_to_end`. A response to HEAD keeps its length, which is that of the body that a GET would have."""
    kept = end_to_end(headers)
    if method == "HEAD" and "content-length" in headers:
        kept["content-length"] = headers["content-length"]
    return kept


def joined_headers(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    """One value for each name, in lower case. Cookies are joined by line breaks, since a comma is a part of some."""
    joined: dict[str, str] = {}
    for name, value in headers:
        name = name.lower()
        separator = "\n" if name == "set-cookie" else ", "
        joined[name] = joined[name] + separator + value if name in joined else value
    return joined


def header_lines(headers: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    """The headers as they are sent, with each cookie on its own."""
    return [(name.encode(), line.encode()) for name, value in headers.items() for line in value.split("\n")]


def is_loopback(host: str | bytes | None) -> bool:
    name = host.decode("ascii", "replace") if isinstance(host, bytes) else str(host or "localhost")
    if name.lower().rstrip(".") == "localhost":
        return True
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def unquote_path(path: str) -> str:
    """An encoded slash stays encoded, since it divides nothing."""
    return "/".join(unquote(part).replace("/", "%2F") for part in path.split("/"))


def without_local_port(url: str) -> str:
    """Replaces a port on loopback with `<port>`, since a test server's is often new in each run."""
    parts = urlsplit(url)
    host, colon, port = parts.netloc.rpartition(":")
    if colon and port.isdigit() and is_loopback(parts.hostname):
        return url.replace(parts.netloc, f"{host}:<port>", 1)
    return url


SERVICE_FAILED = "The service failed."
"""What a service says in the body of an error that a fault injects."""
