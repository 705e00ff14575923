"""What all of Bedrock's model APIs share: URLs that end in `/model/ID/OPERATION`, signed requests, and errors.

An error inside a stream is a `serviceUnavailableException` frame, which neither boto3 nor Anthropic's SDK retries. No
recording has one, or a 429 or a 5xx, so those follow botocore's service model and public reports. Whether Bedrock
accepts a signature that a live run passes on has not been tried.
"""

import re
import uuid
from collections.abc import Mapping
from urllib.parse import unquote

from harness.base.json_data import Json, mapping
from harness.model.ids import Ids
from harness.model.messages import ApiError
from harness.providers.anthropic import PROVIDER as ANTHROPIC
from harness.providers.anthropic.prompt_cache import MarkedCache
from harness.providers.provider import Bucket, Endpoint, Provider
from harness.wire.bedrock.rules import TOO_LONG

_PATH = re.compile(r"/model/(.+)(/[a-z-]+)$")  # Some clients leave the slashes of an ARN unescaped.
_ERROR_TYPES = {
    401: "UnrecognizedClientException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    409: "ConflictException",
    424: "ModelErrorException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}
_DAILY_QUOTA = "Too many tokens per day, please wait before trying again."


class BedrockRuntime(Provider):
    base_url = "https://bedrock-runtime.us-east-1.amazonaws.com"
    credential_headers = ("authorization", "x-amz-security-token")
    stored_headers = (
        "x-amzn-errortype",
        "x-amzn-bedrock-content-type",
        "x-amzn-bedrock-input-token-count",
        "x-amzn-bedrock-output-token-count",
        "x-amzn-bedrock-cache-",
    )
    request_id_header = "x-amzn-requestid"
    server_time_header = "x-amzn-bedrock-invocation-latency"
    sends_retry_after = False
    retry_count_header = "amz-sdk-request"
    overflow_message = TOO_LONG
    limits_cached_tokens = False

    def route(self, path: str) -> Endpoint | None:
        if not (found := _PATH.search(path)):
            return None
        endpoint = next((endpoint for endpoint in self.endpoints if endpoint.path == found[2]), None)
        return endpoint and endpoint._replace(model=unquote(found[1]))

    def sdk_retries(self, headers: Mapping[str, str]) -> int:
        """AWS's SDKs count attempts from 1. Anthropic's has its own header."""
        if attempt := re.search(r"attempt=([1-9][0-9]{0,8})", headers.get(self.retry_count_header, "")):
            return int(attempt[1]) - 1
        return ANTHROPIC.sdk_retries(headers)

    def signed_headers(self, headers: Mapping[str, str]) -> list[str]:
        signed = re.search(r"SignedHeaders=([^,\s]+)", headers.get("authorization", ""))
        return signed[1].split(";") if signed else []

    def read_error(self, status: int, body: Json) -> ApiError:
        """A quota for a whole day is read as a spend cap, since no retry outlasts it."""
        message = str(body.get("message") or body.get("Message") or mapping(body.get("error")).get("message", ""))
        return ApiError(status, message, "spend_cap" if _DAILY_QUOTA in message else None)

    def write_error(self, error: ApiError, request_id: str) -> Json:
        if error.code == "spend_cap" and _DAILY_QUOTA not in error.message:
            return {"message": f"{_DAILY_QUOTA} {error.message}"}
        return {"message": error.message}

    def write_error_response(
        self, error: ApiError, headers: Mapping[str, str], request_id: str
    ) -> tuple[int, dict[str, str], Json]:
        """Bedrock has no 529, and names the kind of an error in a header."""
        status = self.overload_status if error.status == 529 else error.status
        kind = _ERROR_TYPES.get(status, "InternalServerException" if status >= 500 else "ValidationException")
        return status, {**headers, "x-amzn-errortype": kind}, self.write_error(error, request_id)

    def write_retry_advice(self, retry_after: float | None, should_retry: bool | None) -> dict[str, str]:
        """Bedrock gives none."""
        return {}

    def new_request_id(self, ids: Ids) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, ids.new("request", 22)))

    def rate_limit_message(self, bucket: Bucket, needed: int, wait_seconds: int | None) -> str:
        return f"Too many {'requests' if bucket.kind == 'requests' else 'tokens'}, please wait before trying again."

    def new_prompt_cache(self) -> MarkedCache:
        return MarkedCache()
