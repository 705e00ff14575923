"""Replaces what a user's patterns match with `<NAME>`."""

import re
from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any

# These give a message its structure, or are checked by the provider. A pattern for ids or numbers must not hit them.
_STRUCTURAL_KEYS = frozenset(("type", "role", "model", "signature", "tool_use_id", "tool_call_id", "stop_reason"))
_PROVIDER_ID = re.compile(r"(msg|toolu|srvtoolu|call|req)_\w+|chatcmpl-\w+")


class Masks:
    def __init__(self, patterns: Mapping[str, str] | None = None) -> None:
        self._patterns = [(f"<{name}>", re.compile(pattern)) for name, pattern in (patterns or {}).items()]

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def text(self, text: str) -> str:
        return self.pieces([text])[0]

    def data(self, value: Any) -> Any:
        """A copy of JSON data with every text in it masked."""
        if isinstance(value, dict):
            return {key: item if _is_structural(key, item) else self.data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.data(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def pieces(self, pieces: list[str]) -> list[str]:
        """Masks the text that the pieces make up. A label goes into the piece where its match began."""
        labels = "|".join(re.escape(label) for label, _ in self._patterns)
        for label, pattern in self._patterns:
            whole, cuts = "".join(pieces), [0, *accumulate(map(len, pieces))]
            # Masking twice must equal masking once, as a replayed reply comes back in the next request.
            done = [match.span() for match in re.finditer(labels, whole)]
            for start, end in reversed([match.span() for match in pattern.finditer(whole) if match.group()]):
                if not any(low <= start and end <= high for low, high in done):
                    whole = whole[:start] + label + whole[end:]
                    cuts = [cut if cut <= start else max(cut, end) - (end - start) + len(label) for cut in cuts]
            pieces = [whole[low:high] for low, high in pairwise(cuts)]
        return pieces


def _is_structural(key: str, value: Any) -> bool:
    return isinstance(value, str) and (key in _STRUCTURAL_KEYS or (key == "id" and bool(_PROVIDER_ID.fullmatch(value))))
