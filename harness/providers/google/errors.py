"""The body of an error from any of Google's APIs.

The recordings hold no 5xx, no error inside a stream, no count of tokens that succeeded, no `:predict` and no error from
Claude on Vertex.
"""

from harness.base.json_data import Json, mapping, mappings
from harness.model.messages import ApiError

_STATUS_NAMES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    409: "ABORTED",
    429: "RESOURCE_EXHAUSTED",
    499: "CANCELLED",
    500: "INTERNAL",
    501: "UNIMPLEMENTED",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
_DETAIL = "type.googleapis.com/google.rpc."
_DAILY_QUOTA = "GenerateRequestsPerDayPerProjectPerModel"


def read(status: int, body: Json) -> ApiError:
    """A quota for a whole day is read as a spend cap, since no retry outlasts it."""
    error = mapping(body.get("error"))
    quotas = [quota for detail in mappings(error.get("details")) for quota in mappings(detail.get("violations"))]
    is_spent = any("PerDay" in str(quota.get("quotaId")) for quota in quotas)
    return ApiError(status, str(error.get("message", "")), "spend_cap" if is_spent else None)


def write(error: ApiError, retry_after: str | None = None) -> Json:
    fields: Json = {"code": error.status, "message": error.message}
    fields["status"] = _STATUS_NAMES.get(error.status, "UNKNOWN")
    details: list[Json] = []
    if error.code == "spend_cap":
        details.append({"@type": f"{_DETAIL}QuotaFailure", "violations": [{"quotaId": _DAILY_QUOTA}]})
    if retry_after is not None:
        details.append({"@type": f"{_DETAIL}RetryInfo", "retryDelay": f"{retry_after}s"})
    if details:
        fields["details"] = details
    return {"error": fields}
