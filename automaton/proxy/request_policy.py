"""Decides which requests from the sandbox the model gateway forwards. It does no I/O."""

import hmac
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from automaton.proxy.formats import FORMATS
from automaton.proxy.formats.base import ApiFormat, Json
from automaton.proxy.route import Route

CREDENTIAL_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
# The gateway's own HTTP client and server set these for each connection.
TRANSPORT_HEADERS = frozenset(
    {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "host"}
    | {"content-length", "content-encoding", "accept-encoding", "proxy-authorization", "proxy-connection"}
)
# These could change the request's meaning, or remove the usage from its response.
_OVERRIDE_HEADERS = ("cookie", "x-http-method", "x-method-override", "x-goog-fieldmask", "x-forwarded-", "x-original-")
_PRICE_TIER_KEYS = ("speed", "service_tier", "serviceTier")
_QUERY_KEYS = ("beta", "alt", "api-version", "client_id", "client_version", "copilot_runtime_version")


class RequestRefusedError(Exception):
    def __init__(self, message: str, status: int = 403) -> None:
        super().__init__(message)
        self.status = status


class Endpoint(Struct, frozen=True):
    api_format: ApiFormat
    model_name: str | None  # If the path names it.
    is_free: bool


class InferenceRequest(Struct, frozen=True):
    body: bytes
    model_name: str
    is_helper: bool


class RequestPolicy:
    def __init__(self, route: Route, sandbox_credential: str) -> None:
        self._route = route
        self._sandbox_credential = sandbox_credential
        self._resolved_model_names: list[str] = []
        self._accepts_new_model = True
        self._first_price_tier: list[object] | None = None

    def allow_fallback_model(self) -> None:
        """Accept one more model. After a refusal, Claude Code repeats the request with another."""
        self._accepts_new_model = True

    def build_upstream_headers(self, headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        """Return `headers` with the real credential. Raise RequestRefusedError if they lack this call's own."""
        forwarded = []
        is_authenticated = False
        added_names = {name.lower() for name in self._route.headers}
        for name, value in headers:
            lower_name = name.lower()
            if lower_name in CREDENTIAL_HEADERS:
                scheme, separator, credential = value.rpartition(" ")
                if not hmac.compare_digest(credential.encode(errors="replace"), self._sandbox_credential.encode()):
                    continue
                is_authenticated = True
                value = f"{scheme}{separator}{self._route.credential}"
            is_replaced = lower_name in TRANSPORT_HEADERS or lower_name in added_names
            if not is_replaced and not lower_name.startswith(_OVERRIDE_HEADERS):
                forwarded.append((name, value))
        if not is_authenticated:
            raise RequestRefusedError("the request does not carry this call's credential", status=401)
        return [*forwarded, *self._route.headers.items()]

    def build_upstream_query(self, query: Mapping[str, str]) -> dict[str, str]:
        return {key: query[key] for key in _QUERY_KEYS if key in query} | self._route.query

    def find_metadata_origin(self, method: str, path: str) -> str | None:
        for pattern, origin in self._route.metadata_origins.items():
            if re.fullmatch(pattern, f"{method} {path}"):
                return origin
        return None

    def match_endpoint(self, method: str, path: str) -> Endpoint:
        for format_name in self._route.formats:
            api_format = FORMATS[format_name]
            match = re.fullmatch(re.escape(self._route.base_path) + api_format.path_pattern, path, re.ASCII)
            if match and method == "POST":
                groups = match.groupdict()
                return Endpoint(api_format, groups.get("model"), is_free=bool(groups.get("free")))
        raise RequestRefusedError(f"{method} {path[:200]} is not an inference endpoint", status=404)

    def validate_body(self, endpoint: Endpoint, body: bytes) -> InferenceRequest:
        """Return the request to forward. Raise RequestRefusedError for another model or a server-side feature."""
        document = _parse_body(body)
        if feature := endpoint.api_format.find_forbidden_feature(document):
            raise RequestRefusedError(f"the request uses {feature[:200]}, which is not forwarded")
        model_name = endpoint.model_name or document.get("model")
        if not isinstance(model_name, str):
            raise RequestRefusedError("the request names no model", status=400)
        is_helper = self._is_helper_model(model_name) and not endpoint.api_format.has_tools(document)
        if not is_helper and not endpoint.is_free:
            self._validate_model(model_name)
        if not endpoint.is_free:
            self._validate_price_tier(document)
        if endpoint.api_format.enable_usage_reporting(document, urlsplit(self._route.base_url).hostname or ""):
            body = json.dumps(document).encode()
        return InferenceRequest(body, model_name, is_helper)

    def _is_helper_model(self, model_name: str) -> bool:
        pattern = self._route.helper_model_pattern
        is_own_model = model_name in (self._route.model_name, *self._resolved_model_names)
        return bool(pattern and re.fullmatch(pattern, model_name)) and not is_own_model

    def _validate_model(self, model_name: str) -> None:
        """Allow the configured name, and the name to which the CLI resolves it.

        The first request shows how the CLI resolves an alias such as `sonnet`. No tool can have run before it.
        """
        if self._accepts_new_model and model_name not in self._resolved_model_names:
            self._resolved_model_names.append(model_name)
            self._accepts_new_model = False
        if model_name not in (self._route.model_name, *self._resolved_model_names):
            expected_name = self._resolved_model_names[-1]
            raise RequestRefusedError(f"this call uses the model {expected_name}, not {model_name[:200]}")

    def _validate_price_tier(self, document: Json) -> None:
        """Refuse a faster tier than the CLI's first request has, since it costs more than the price that is booked."""
        price_tier = [document.get(key) for key in _PRICE_TIER_KEYS]
        if self._first_price_tier is None:
            self._first_price_tier = price_tier
        if any(price_tier) and price_tier != self._first_price_tier:
            raise RequestRefusedError("the request sets another speed or service_tier than the CLI does")


def _parse_body(body: bytes) -> Json:
    try:
        document = _decode_compact_json(body) or json.loads(body, object_pairs_hook=_build_unambiguous_object)
    except (ValueError, RecursionError) as error:
        raise RequestRefusedError(f"the request body is not valid JSON ({error})", status=400) from None
    if not isinstance(document, dict):
        raise RequestRefusedError("the request body is not a JSON object", status=400)
    # Servers written in Go match keys in any case, so they could read a key that was not validated.
    for key in document:
        if key != key.casefold() and key.casefold() in ("model", "tools", "messages", "input", "stream_options"):
            raise RequestRefusedError(f"the request's key {key} is not in lower case", status=400)
    return document


def _decode_compact_json(body: bytes) -> Any:
    """Return the value of `body` if encoding it gives `body` again, and so no key occurs twice; otherwise None.

    The CLIs send such JSON, and msgspec reads it three times as fast as a search for duplicate keys does.
    """
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        document = msgspec.json.decode(body)
        if msgspec.json.encode(document) == body:
            return document
    return None


def _build_unambiguous_object(pairs: list[tuple[str, Any]]) -> Json:
    """Reject a duplicate key, of which the upstream server might read the value that was not validated."""
    document = dict(pairs)
    if len(document) != len(pairs):
        raise ValueError("a key occurs twice")
    return document
