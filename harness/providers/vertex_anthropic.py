"""Anthropic's models on Vertex AI: the Messages format, with the model in the URL and Google's errors in front.

A 401, 403, 404 or 429 has Google's form, and any other error Anthropic's.
"""

import re
from urllib.parse import unquote

from harness.base.json_data import Json
from harness.model.ids import Ids
from harness.model.messages import ApiError
from harness.providers.anthropic import PROVIDER as ANTHROPIC
from harness.providers.google import errors
from harness.providers.prompt_cache import PromptCache
from harness.providers.provider import Endpoint, Provider
from harness.wire.messages.hosted import HostedMessages

_PATH = re.compile(r"/publishers/anthropic/models/([^/]+)(:rawPredict|:streamRawPredict)$")
_COUNTING = "/publishers/anthropic/models/count-tokens:rawPredict"
_GOOGLES_STATUSES = (401, 403, 404, 429)
"""Google checks credentials, the model's name and quota before the request reaches the model."""


class VertexMessages(HostedMessages):
    id_infix = "vrtx"

    def listed_name(self, model: str) -> str:
        return model.replace("@", "-")


class VertexAnthropic(Provider):
    """Its hosts and credentials are those of `vertex.py`."""

    name = "vertex-anthropic"
    base_url = "https://aiplatform.googleapis.com/v1"
    base_url_variable = "ANTHROPIC_VERTEX_BASE_URL"
    key_variables = ("ANTHROPIC_VERTEX_PROJECT_ID",)
    retry_count_header = ANTHROPIC.retry_count_header
    timeout_header = ANTHROPIC.timeout_header
    overload_status = ANTHROPIC.overload_status
    overflow_message = ANTHROPIC.overflow_message

    def __init__(self) -> None:
        plain = Endpoint(self, VertexMessages(), ":rawPredict")
        counting = plain._replace(path=_COUNTING, counts_tokens=True, model="count-tokens")  # The body has the model.
        self.endpoints = [plain, plain._replace(path=":streamRawPredict"), counting]

    def route(self, path: str) -> Endpoint | None:
        if not (found := _PATH.search(path)):
            return None
        if path.endswith(_COUNTING):
            return self.endpoints[-1]
        return self.endpoints[0]._replace(path=found[2], model=unquote(found[1]))

    def read_error(self, status: int, body: Json) -> ApiError:
        reader = ANTHROPIC.read_error if body.get("type") == "error" else errors.read
        return reader(status, body)

    def write_error(self, error: ApiError, request_id: str) -> Json:
        return errors.write(error) if error.status in _GOOGLES_STATUSES else ANTHROPIC.write_error(error, request_id)

    def new_request_id(self, ids: Ids) -> str:
        return ids.new("req_vrtx_01", 22)

    def new_prompt_cache(self) -> PromptCache:
        return ANTHROPIC.new_prompt_cache()


PROVIDER = VertexAnthropic()
