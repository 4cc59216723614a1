"""Classifies the errors of model APIs. Vendors disagree on HTTP statuses, so an error's code outranks its status."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from automaton import clock
from automaton.domain.run import Trouble
from automaton.proxy.formats.base import Json, list_objects, walk_objects
from automaton.proxy.traffic import ApiFailure
from automaton.text import one_line

RETRY_TIMEOUT_SECONDS = 30  # How long a CLI may go on retrying, beyond the delay that the API asked for.
MAX_RETRY_DELAY_SECONDS = 120  # If the API asks for a longer delay, the work is deferred at once.

# Matched against an error's codes and message. Anthropic gives no code for a spend cap, only HTTP 400 and a message.
_SPEND_LIMIT = re.compile(
    r"insufficient_quota|usage_limit_reached|usage_not_included|quota_exceeded|spend(ing)?[ _]limit|billing_error"
    r"|billing_hard_limit|budget_exceeded|credit balance is too low|usage limits?\b|out of extra usage",
    re.IGNORECASE,
)
_UNKNOWN_MODEL = re.compile(r"model_not_found|model_not_supported|model is not supported|not a valid model", re.I)
_INVALID_CREDENTIAL = re.compile(r"API_KEY_INVALID|invalid_api_key|authentication_error")
# Neither another key nor a retry cures these, though some servers send them with HTTP 403 or 500.
_REJECTED_PROMPT = re.compile(r"input was flagged|context (size|length|window).{0,20}exceeded", re.IGNORECASE)
# Errors inside a stream have no HTTP status.
_RATE_LIMIT = re.compile(r"rate_limit|RESOURCE_EXHAUSTED")
_OVERLOAD = re.compile(r"overloaded|server_error|api_error|slow_down|UNAVAILABLE|INTERNAL")
_KIND_BY_STATUS = {
    401: Trouble.LOGIN,
    402: Trouble.LIMIT,
    403: Trouble.LOGIN,
    404: Trouble.UNKNOWN,
    408: Trouble.BUSY,
    429: Trouble.LIMIT,
}


def classify_response(status: int, headers: Mapping[str, str], body: bytes) -> ApiFailure:
    """Return the failure that an HTTP error response describes."""
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        document = {"message": body.decode(errors="replace")}
    return classify_error(next(iter(list_objects(document)), {}), status, headers)


def classify_error(error: Json, status: int | None, headers: Mapping[str, str]) -> ApiFailure:
    """Return the failure that the JSON `error` describes. `status` is None for an error inside a stream."""
    parts = list(walk_objects(error, "error", "details"))
    codes = [str(part.get(key) or "") for part in parts for key in ("type", "code", "status", "reason", "error_code")]
    messages = [part[key] for part in parts for key in ("message", "detail", "error") if isinstance(part.get(key), str)]
    description = " ".join([*codes, *messages])
    message = one_line(next(iter(messages), "") or " ".join(filter(None, codes)), 300)
    if status:
        message = f"HTTP {status}: {message}".removesuffix(": ")

    kind = _select_kind(status, description)
    retry_at = _find_retry_time(parts, description, headers) if kind in (Trouble.LIMIT, Trouble.BUSY) else None
    retry_delay_seconds = max(retry_at - clock.now().timestamp(), 0) if retry_at else 0
    is_spent = status == 402 or bool(_SPEND_LIMIT.search(description))
    retry_deadline = None
    if status == 401 or is_spent or retry_delay_seconds > MAX_RETRY_DELAY_SECONDS:
        retry_deadline = time.monotonic()
    elif kind in (Trouble.LIMIT, Trouble.BUSY):
        retry_deadline = time.monotonic() + retry_delay_seconds + RETRY_TIMEOUT_SECONDS
    return ApiFailure(kind, message, retry_at or 0, retry_deadline)


def build_connection_failure(message: str) -> ApiFailure:
    return ApiFailure(Trouble.BUSY, message, retry_deadline=time.monotonic() + RETRY_TIMEOUT_SECONDS)


def _select_kind(status: int | None, description: str) -> Trouble:
    if _SPEND_LIMIT.search(description):
        return Trouble.LIMIT
    if _REJECTED_PROMPT.search(description):
        return Trouble.CRASH
    if _UNKNOWN_MODEL.search(description):
        return Trouble.UNKNOWN
    if _INVALID_CREDENTIAL.search(description):
        return Trouble.LOGIN
    if status and status >= 500:
        return Trouble.BUSY
    if status:
        return _KIND_BY_STATUS.get(status, Trouble.CRASH)
    if _RATE_LIMIT.search(description):
        return Trouble.LIMIT
    return Trouble.BUSY if _OVERLOAD.search(description) else Trouble.CRASH


def _find_retry_time(parts: list[Json], description: str, headers: Mapping[str, str]) -> float | None:
    """Return the Unix time from which the API says that a retry can succeed."""
    now = clock.now().timestamp()
    with suppress(ValueError, TypeError):
        if headers.get("anthropic-ratelimit-unified-status") == "rejected":
            return float(headers.get("anthropic-ratelimit-unified-reset", ""))
        for part in parts:
            if part.get("resets_at"):  # A ChatGPT plan.
                return float(part["resets_at"])
            if part.get("retryDelay"):  # Google's RetryInfo.
                return now + float(str(part["retryDelay"]).removesuffix("s"))
        if match := re.search(r"regain access on (\d{4}-\d\d-\d\d at \d\d:\d\d) UTC", description):
            return datetime.strptime(match[1], "%Y-%m-%d at %H:%M").replace(tzinfo=UTC).timestamp()
        return now + float(headers.get("retry-after", ""))
    return None
