"""Adjusts the `google-genai` SDK for an offline run, if the agent imports it."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, partial
from types import ModuleType
from typing import Any

from harness.base.import_hooks import when_imported
from harness.base.patches import Patches

_retries = ContextVar("google_genai_retries", default=0)


def take_retries() -> int:
    """Returns how often the SDK has already tried the request that it is sending. No header says so."""
    retries = _retries.get()
    _retries.set(0)  # The next request may not come from the SDK.
    return retries


def prepare_offline(patches: Patches) -> None:
    when_imported(patches, "google.genai._api_client", partial(_adjust, patches))


def _adjust(patches: Patches, module: ModuleType) -> None:
    module.logger.addFilter(_is_not_about_two_keys)
    patches.callback(module.logger.removeFilter, _is_not_about_two_keys)
    # Each client loads the root certificates three times, which takes several times as long as the rest of a run.
    patches.set(module, "ssl", _sharing(module.ssl, "create_default_context"))
    if getattr(module, "httpx2", None):
        patches.set(module, "httpx2", _sharing(module.httpx2, "create_ssl_context"))
    if hasattr(module, "retry_args"):  # Older releases do not retry.
        patches.set(module, "retry_args", partial(_counting_retries, module.retry_args))


def _counting_retries(retry_args: Callable[..., dict[str, Any]], *args: Any) -> dict[str, Any]:
    """The SDK's arguments for tenacity, which calls `before` ahead of each attempt."""
    return retry_args(*args) | {"before": lambda state: _retries.set(state.attempt_number - 1)}


def _is_not_about_two_keys(record: logging.LogRecord) -> bool:
    """Both variables hold a dummy key, which is our doing and not the user's."""
    return not str(record.msg).startswith("Both GOOGLE_API_KEY and GEMINI_API_KEY are set")


@cache
def _sharing(library: ModuleType, function: str) -> ModuleType:
    """The library, except that one function makes each of its results only once."""
    shared = cache(lambda *args, **kwargs: getattr(library, function)(*args, **kwargs))
    view = ModuleType(library.__name__)
    vars(view).update({function: shared, "__getattr__": partial(getattr, library)})
    return view
