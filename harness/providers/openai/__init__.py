"""OpenAI's own API, and the servers that imitate it."""

from typing import ClassVar
from urllib.parse import urlsplit

from harness.base.json_data import Json, mapping
from harness.model.messages import ApiError
from harness.providers.openai.prompt_cache import AutomaticCache
from harness.providers.openai.side_endpoints import OpenAISideEndpoints
from harness.providers.provider import Bucket, Endpoint, Provider, Sdk
from harness.wire.chat import Chat
from harness.wire.chat.embeddings import OpenAIEmbeddings

_ERROR_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}
_KEY_PATTERNS = {"an OpenAI key": r"sk-(?:(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|[A-Za-z0-9]{32,})"}
# The Agents SDK uploads traces by default, from a thread of its own and again when the process exits.
_DEFAULT_VARIABLES = {"OPENAI_AGENTS_DISABLE_TRACING": "1"}


class OpenAI(Provider):
    name = "openai"
    hosts: ClassVar[tuple[str, ...]] = ("api.openai.com",)
    unsimulated_paths = ("/responses/compact", "/v1/conversations", "/v1/completions")
    side_endpoints = OpenAISideEndpoints
    base_url = "https://api.openai.com/v1"
    base_url_variable = "OPENAI_BASE_URL"
    sdk: ClassVar[Sdk | None] = Sdk("openai", "OpenAI", "AsyncOpenAI", "gpt-4o")
    key_variables: ClassVar[tuple[str, ...]] = ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY")
    variable_prefixes = ("OPENAI_",)
    default_variables = _DEFAULT_VARIABLES
    key_patterns = _KEY_PATTERNS
    stored_headers = ("x-ratelimit-",)
    request_id_header = "x-request-id"
    server_time_header = "openai-processing-ms"
    retry_count_header = "x-stainless-retry-count"
    timeout_header = "x-stainless-timeout"
    sends_retry_after_ms = True
    overflow_code = "context_length_exceeded"
    overflow_message = (
        "This model's maximum context length is 128000 tokens. However, your messages resulted in 128001 tokens."
    )

    def __init__(self) -> None:
        chat = Endpoint(self, Chat(), "/chat/completions")
        self.endpoints = [chat, chat._replace(path="/embeddings", has_common_path=True, embeddings=OpenAIEmbeddings())]

    def is_imitated_at(self, url: str) -> bool:
        return not f".{urlsplit(url).hostname}".endswith(".api.openai.com")  # A region has a host of its own.

    def recognises(self, body: Json) -> bool:
        return "model" in body and "input" in body

    def read_error(self, status: int, body: Json) -> ApiError:
        error = mapping(body.get("error"))
        code = "spend_cap" if error.get("code") == "insufficient_quota" else error.get("code")
        return ApiError(status, str(error.get("message", "")), code, error.get("param"))

    def write_error(self, error: ApiError, request_id: str) -> Json:
        code = error.code or _ERROR_CODES.get(error.status)
        if error.code == "spend_cap":
            kind = code = "insufficient_quota"
        elif error.status == 429:
            kind = "requests"
        else:
            kind = "server_error" if error.status >= 500 else "invalid_request_error"
        return {"error": {"message": error.message, "type": kind, "param": error.param, "code": code}}

    def rate_limit_headers(self, bucket: Bucket, wall_time: float) -> dict[str, str]:
        if bucket.kind not in ("requests", "tokens"):
            return {}
        return {
            f"x-ratelimit-limit-{bucket.kind}": str(bucket.per_minute),
            f"x-ratelimit-remaining-{bucket.kind}": str(bucket.remaining),
            f"x-ratelimit-reset-{bucket.kind}": f"{round(bucket.seconds_until_full, 3):g}s",
        }

    def rate_limit_message(self, bucket: Bucket, needed: int, wait_seconds: int | None) -> str:
        unit = "requests per min (RPM)" if bucket.kind == "requests" else "tokens per min (TPM)"
        if wait_seconds is None:
            advice = "The input or output tokens must be reduced in order to run successfully."
            return f"Request too large on {unit}: Limit {bucket.per_minute}, Requested {needed}. {advice}"
        usage = f"Limit {bucket.per_minute}, Used {bucket.per_minute - bucket.remaining}, Requested {needed}"
        return f"Rate limit reached on {unit}: {usage}. Please try again in {wait_seconds}s."

    def new_prompt_cache(self) -> AutomaticCache:
        return AutomaticCache()


PROVIDER = OpenAI()
