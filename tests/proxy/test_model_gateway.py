"""The model gateway in process, between a plain HTTP client and a scripted API."""

import http.client
import json
import ssl
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
import trustme
from msgspec import structs

from automaton.domain.run import Tokens
from automaton.domain.work_state import PlanUse
from automaton.proxy import api_errors, plan_limits
from automaton.proxy.formats import FORMATS
from automaton.proxy.model_gateway import open_gateway
from automaton.proxy.response_reader import ResponseReader
from automaton.proxy.route import ALL_FORMATS, Route
from automaton.proxy.traffic import Traffic
from tests.support import model_api_formats
from tests.support.fake_servers import Model

REAL_KEY = "made-up-real-key"
REPLY = {"text": "Hello."}
MESSAGES = "/v1/messages"
RESPONSES = "/v1/responses"
CHAT = "/v1/chat/completions"
GEMINI = "/v1beta/models/own-model:streamGenerateContent?alt=sse"
PATHS = [MESSAGES, RESPONSES, CHAT, GEMINI]


class GatewayFixture:
    def __init__(self, stack, steps, tls=None, get_stop_reason=lambda: None, **route_fields):
        self.stack = stack
        self.upstream = stack.enter_context(Model(steps, tls=tls))
        self.traffic = Traffic()
        route = Route(base_url=self.upstream.url, formats=ALL_FORMATS, credential=REAL_KEY, model_name="own-model")
        self.gateway_stack = stack.enter_context(ExitStack())
        gateway = open_gateway(structs.replace(route, **route_fields), self.traffic, get_stop_reason)
        self.access = self.gateway_stack.enter_context(gateway)

    def send_request(self, path=MESSAGES, body=None, headers=None, method="POST", **fields):
        self.connection = connection = http.client.HTTPConnection(urlsplit(self.access.origin).netloc, timeout=20)
        self.stack.callback(connection.close)
        body = body or json.dumps({"model": "own-model", "stream": True, **fields})
        connection.request(method, path, body, headers or {"Authorization": f"Bearer {self.access.credential}"})
        return connection.getresponse()

    def get_status(self, *args, **options):
        response = self.send_request(*args, **options)
        response.read()
        return response.status

    def close(self):
        self.gateway_stack.close()

    def count_booked_tokens(self):
        usages = self.traffic.usage_by_request.values()
        return +Counter(structs.asdict(sum((usage.tokens for usage in usages), Tokens())))

    def count_served_tokens(self):
        return sum(self.upstream.served.values(), Counter())


@pytest.fixture
def start_gateway():
    with ExitStack() as stack:
        yield lambda steps=(REPLY,), **options: GatewayFixture(stack, list(steps), **options)


@pytest.mark.parametrize("path", PATHS)
def test_request_gets_the_real_key_and_its_usage_is_booked(start_gateway, path):
    gateway = start_gateway()

    assert b"Hello." in gateway.send_request(path).read()
    gateway.close()

    assert gateway.upstream.calls[0]["headers"]["authorization"] == f"Bearer {REAL_KEY}"
    assert gateway.count_booked_tokens() == gateway.count_served_tokens()
    assert gateway.traffic.usage_by_request[0].estimated_tokens == Tokens()


@pytest.mark.parametrize("headers", [{"Accept": "*/*"}, {"x-api-key": "placeholder-0"}, {"x-api-key": REAL_KEY}])
def test_request_without_this_calls_placeholder_is_refused(start_gateway, headers):
    gateway = start_gateway()
    assert gateway.get_status(headers=headers) == 401
    assert gateway.upstream.calls == []


def test_placeholder_of_an_earlier_call_is_refused(start_gateway):
    earlier = start_gateway()
    earlier.close()
    assert start_gateway().get_status(headers={"x-api-key": earlier.access.credential}) == 401
    with pytest.raises(ConnectionRefusedError):
        earlier.send_request()


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "/v1/files"),
        ("POST", "/v1/messages/batches"),
        ("POST", "/v1/messages/../files"),
        ("POST", "/v1beta/models/own-model%2F..%2Ffiles:generateContent"),
        ("POST", "/api/pull"),
        ("GET", "/v1/responses/resp_1"),
        ("DELETE", MESSAGES),
    ],
)
def test_only_inference_paths_are_forwarded(start_gateway, method, path):
    gateway = start_gateway()
    assert gateway.get_status(path, method=method) == 404
    assert (gateway.upstream.calls, gateway.upstream.requests) == ([], [])


ITERATION_USAGE = {"input_tokens": 2, "output_tokens": 4}
IMAGE_URL = "https://example.com/image.png"


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (MESSAGES, {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        (MESSAGES, {"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]}),
        (MESSAGES, {"mcp_servers": [{"url": IMAGE_URL}]}),
        (MESSAGES, {"messages": [{"content": [{"type": "image", "source": {"type": "url", "url": IMAGE_URL}}]}]}),
        (RESPONSES, {"tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}]}),
        (RESPONSES, {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}),
        (RESPONSES, {"input": [{"content": [{"type": "input_image", "image_url": IMAGE_URL}]}]}),
        (RESPONSES, {"background": True}),
        (CHAT, {"web_search_options": {}}),
        (CHAT, {"models": ["expensive-model"]}),
        (CHAT, {"messages": [{"content": [{"type": "image_url", "image_url": {"url": IMAGE_URL}}]}]}),
        (GEMINI, {"tools": [{"google_search": {}}]}),
        (GEMINI, {"tools": {"urlContext": {}}}),
        (GEMINI, {"contents": [{"parts": [{"fileData": {"fileUri": IMAGE_URL}}]}]}),
    ],
)
def test_server_side_feature_is_refused(start_gateway, path, fields):
    gateway = start_gateway()
    assert gateway.get_status(path, **fields) == 403
    assert gateway.upstream.calls == []


def test_url_in_a_tool_call_or_inline_image_is_forwarded(start_gateway):
    tool_use = {"type": "tool_use", "input": {"source": {"type": "url", "url": IMAGE_URL}}}
    inline_image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    gateway = start_gateway()
    assert gateway.get_status(MESSAGES, messages=[{"content": [tool_use]}]) == 200
    assert gateway.get_status(CHAT, messages=[{"content": [inline_image]}]) == 200


@pytest.mark.parametrize(
    "body", ['{"model":"other","model":"own-model"}', '{"model": "own-model", "Model": "other"}', "[1]", "{"]
)
def test_ambiguous_or_malformed_body_is_refused(start_gateway, body):
    assert start_gateway().get_status(body=body) == 400


def test_only_the_resolved_model_and_helpers_without_tools_are_forwarded(start_gateway):
    gateway = start_gateway(model_name="alias", helper_model_pattern="small-.*")
    tools = [{"name": "Bash"}]

    assert gateway.get_status(model="small-1") == 200
    assert gateway.get_status(model="resolved-1", tools=tools) == 200
    assert gateway.get_status(model="expensive") == 403
    assert gateway.get_status(model="small-1", tools=tools) == 403
    assert [usage.is_helper for usage in gateway.traffic.usage_by_request.values()] == [True, False]


def test_chat_request_is_made_to_report_its_usage(start_gateway):
    gateway = start_gateway()
    gateway.get_status(CHAT, stream_options={"include_usage": False})
    assert gateway.upstream.calls[0]["body"]["stream_options"] == {"include_usage": True}


def test_parallel_requests_pass_the_limit_by_one_reply_at_most(start_gateway):
    def get_stop_reason():
        return "the limit is reached" if len(gateway.traffic.usage_by_request) >= 2 else None

    gateway = start_gateway([REPLY | {"delay": 0.1}], get_stop_reason=get_stop_reason)
    with ThreadPoolExecutor(12) as pool:
        statuses = list(pool.map(lambda _: gateway.get_status(), range(12)))

    assert Counter(statuses) == {200: 2, 403: 10}


def test_response_is_streamed_without_buffering(start_gateway):
    gateway = start_gateway()
    has_first_chunk = threading.Event()

    def stream_events():
        yield "data: first\n\n"
        assert has_first_chunk.wait(20)
        yield "data: second\n\n"

    gateway.upstream.answer = lambda *_: (200, stream_events(), {})
    response = gateway.send_request()

    assert response.readline() == b"data: first\n"
    has_first_chunk.set()
    assert response.read() == b"\ndata: second\n\n"


@pytest.mark.parametrize("path", [MESSAGES, RESPONSES, CHAT])
def test_client_that_disconnects_in_the_middle_is_booked_in_full(start_gateway, path):
    gateway = start_gateway([REPLY | {"reasoning_seconds": 0.5}])

    gateway.send_request(path).close()
    gateway.connection.close()
    gateway.close()

    assert gateway.count_booked_tokens() == gateway.count_served_tokens()
    assert gateway.traffic.usage_by_request[0].estimated_tokens == Tokens()


@pytest.mark.parametrize(("path", "event_count"), [(MESSAGES, 3), (RESPONSES, 3), (CHAT, 1)])
def test_stream_that_the_api_cuts_is_cut_for_the_client_and_its_rest_is_estimated(start_gateway, path, event_count):
    gateway = start_gateway([{"text": "x" * 3000, "cut_after": event_count}])

    with pytest.raises(http.client.IncompleteRead):
        gateway.send_request(path).read()
    gateway.close()

    assert gateway.count_booked_tokens() == gateway.count_served_tokens()
    assert gateway.traffic.usage_by_request[0].estimated_tokens.output == pytest.approx(1000, abs=5)
    assert gateway.traffic.failure.kind == "overload"


def test_error_body_does_not_return_the_real_key(start_gateway):
    gateway = start_gateway([{"status": 401, "error": {"message": f"Incorrect API key: {REAL_KEY}"}}])
    assert REAL_KEY.encode() not in gateway.send_request().read()
    assert REAL_KEY not in gateway.traffic.failure.message
    assert gateway.traffic.usage_by_request == {}


def test_redirect_is_not_followed(start_gateway):
    other = start_gateway().upstream
    gateway = start_gateway([{"status": 307, "headers": {"Location": other.url + MESSAGES}}])
    assert gateway.get_status() == 307
    assert other.calls == []


@pytest.mark.parametrize(("is_trusted", "expected_status"), [(True, 200), (False, 502)])
def test_upstream_certificate_is_verified(start_gateway, tmp_path, is_trusted, expected_status):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    gateway = start_gateway(tls=tls, ca_files=(str(tmp_path / "ca.pem"),) if is_trusted else ())

    assert gateway.get_status() == expected_status
    assert is_trusted or "SSL_CERT_FILE" in gateway.traffic.failure.message


@pytest.mark.parametrize("chunk_size", [1, 7, 10_000])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("format_name", "build_events"), list(zip(FORMATS, model_api_formats.APIS.values(), strict=True))
)
def test_usage_does_not_depend_on_chunk_boundaries(format_name, build_events, line_end, chunk_size):
    usage = {"input": 900, "output": 40, "cache_read": 300, "cache_write": 0}
    stream = (
        "".join(map(model_api_formats.format_event, build_events(1, "m", "é", None, usage)))
        .replace("\n", line_end)
        .encode()
    )
    reader = ResponseReader(FORMATS[format_name])

    for start in range(0, len(stream), chunk_size):
        reader.feed_chunk(stream[start : start + chunk_size])
    reader.finish_body()

    assert reader.state.tokens == Tokens(**usage)
    assert reader.state.model_name == "m"


@pytest.mark.parametrize(
    ("format_name", "document"),
    [
        ("anthropic", {"type": "message", "usage": {"input_tokens": 9, "output_tokens": 4}}),
        (
            "anthropic",
            {"type": "message", "usage": {"input_tokens": 2, "iterations": [{"input_tokens": 7}, ITERATION_USAGE]}},
        ),
        ("openai-responses", {"object": "response", "error": None, "usage": {"input_tokens": 9, "output_tokens": 4}}),
        ("openai-chat", {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 9, "total_tokens": 13}}),
        (
            "gemini",
            [
                {
                    "candidates": [{"finishReason": "STOP"}],
                    "usageMetadata": {"promptTokenCount": 9, "thoughtsTokenCount": 4},
                }
            ],
        ),
    ],
)
def test_usage_is_read_from_a_response_that_is_not_streamed(format_name, document):
    reader = ResponseReader(FORMATS[format_name])
    reader.feed_chunk(json.dumps(document, indent=2).encode())
    reader.finish_body()
    assert reader.state.tokens == Tokens(input=9, output=4)
    assert reader.estimate_unreported_tokens(1000) == Tokens()


@pytest.mark.parametrize(
    ("status", "error", "expected_kind"),
    [
        (
            400,
            {"type": "invalid_request_error", "message": "You have reached your specified API usage limits."},
            "limit",
        ),
        (400, {"type": "invalid_request_error", "message": "Your credit balance is too low."}, "limit"),
        (400, {"code": "project_spend_limit_exceeded"}, "limit"),
        (403, {"code": "project_spend_limit_exceeded"}, "limit"),
        (429, {"code": "insufficient_quota"}, "limit"),
        (400, {"code": "model_not_found"}, "unknown-model"),
        (403, {"code": "model_not_found"}, "unknown-model"),
        (400, {"status": "INVALID_ARGUMENT", "details": [{"reason": "API_KEY_INVALID"}]}, "login"),
        (400, {"type": "invalid_request_error", "message": "prompt is too long"}, "crash"),
        (403, {"message": "Your input was flagged for violence."}, "crash"),
        (500, {"message": "Context size has been exceeded."}, "crash"),
        (529, {"type": "overloaded_error"}, "overload"),
        (None, {"type": "overloaded_error"}, "overload"),
        (None, {"code": "rate_limit_exceeded"}, "limit"),
        (None, {"code": "context_length_exceeded"}, "crash"),
    ],
)
def test_api_error_is_classified_by_its_code_before_its_status(status, error, expected_kind):
    assert api_errors.classify_error({"error": error}, status, {}).kind == expected_kind


def test_short_retry_delay_is_waited_for_and_a_long_one_is_not():
    def classify_delay(delay_seconds):
        return api_errors.classify_response(429, {"retry-after": str(delay_seconds)}, b"<html>")

    assert classify_delay(60).retry_deadline > time.monotonic() + 60
    assert classify_delay(3600).retry_deadline <= time.monotonic()


def test_plan_windows_exclude_overage_and_unlimited_quotas():
    headers = {
        "anthropic-ratelimit-unified-7d-utilization": "0.25",
        "anthropic-ratelimit-unified-7d-reset": "1800000000",
        "anthropic-ratelimit-unified-overage-utilization": "0.99",
        "x-quota-snapshot-chat": "ent=-1&rem=0",
        "x-codex-primary-used-percent": "malformed",
    }
    assert plan_limits.parse_plan_windows(headers, "sonnet") == ([PlanUse(75, 1800000000)], [])


@pytest.mark.parametrize(
    ("model_name", "expected_left_percents"),
    [("gpt-6.2-sol", []), ("gpt-5.3-codex-spark", [0]), ("claude-sonnet-5-5", []), ("claude-opus-5-5", [50])],
)
def test_window_of_one_model_limits_no_other(model_name, expected_left_percents):
    headers = {
        "x-codex-primary-used-percent": "5",
        "x-codex-other-primary-used-percent": "100",
        "x-codex-other-limit-name": "GPT-5.3-Codex-Spark",
        "anthropic-ratelimit-unified-7d_opus-utilization": "0.5",
    }
    shared_windows, model_windows = plan_limits.parse_plan_windows(headers, model_name)
    assert [window.left_percent for window in shared_windows] == [95]
    assert [window.left_percent for window in model_windows] == expected_left_percents


def test_one_fallback_model_is_accepted_after_a_refusal(start_gateway):
    gateway = start_gateway()
    answer_normally = gateway.upstream.answer
    refusal = {"type": "message_delta", "delta": {"stop_reason": "refusal"}, "usage": {"output_tokens": 1}}
    gateway.upstream.answer = lambda *_: (200, model_api_formats.format_event(refusal), {})
    assert gateway.get_status() == 200
    gateway.upstream.answer = answer_normally

    assert gateway.get_status(model="fallback-model") == 200
    assert gateway.get_status(model="third-model") == 403


@pytest.mark.parametrize(("path", "fields"), [(MESSAGES, {"speed": "fast"}), (RESPONSES, {"service_tier": "priority"})])
def test_premium_tier_that_the_cli_does_not_use_is_refused(start_gateway, path, fields):
    gateway = start_gateway()
    assert gateway.get_status(path) == 200
    assert gateway.get_status(path, **fields) == 403
