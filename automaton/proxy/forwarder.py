"""The HTTP server of the model gateway: it validates each request, forwards it, and meters the response."""

import asyncio
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count

import aiohttp
from aiohttp import web
from msgspec import structs

from automaton import secrets
from automaton.domain.run import Tokens, Trouble
from automaton.proxy import api_errors, plan_limits, upstream
from automaton.proxy.request_policy import (
    TRANSPORT_HEADERS,
    Endpoint,
    InferenceRequest,
    RequestPolicy,
    RequestRefusedError,
)
from automaton.proxy.response_reader import ResponseReader
from automaton.proxy.route import Route, get_origin
from automaton.proxy.traffic import ApiFailure, Traffic, Usage

MAX_REQUEST_BYTES = 64 << 20
READ_BUFFER_BYTES = 1 << 20  # Holds a typical request, so that reading it is not paused.
MAX_ERROR_BODY_BYTES = 1 << 20
# Usage comes last in a stream, so a response is still read after its client has disconnected or the call has ended.
DISCONNECT_DRAIN_SECONDS = 30
SHUTDOWN_DRAIN_SECONDS = 2
_CONNECTION_ERRORS = (aiohttp.ClientError, OSError, ValueError)  # ValueError: a header or proxy URL that is invalid.


class Forwarder:
    def __init__(
        self, route: Route, sandbox_credential: str, traffic: Traffic, get_stop_reason: Callable[[], str | None]
    ) -> None:
        self._route = route
        self._traffic = traffic
        self._get_stop_reason = get_stop_reason
        self._policy = RequestPolicy(route, sandbox_credential)
        self._request_ids = count()
        self._tasks: set[asyncio.Task[web.StreamResponse]] = set()
        # One inference request at a time, so that parallel requests cannot pass the budget by more than one reply.
        self._inference_lock = asyncio.Lock()
        self._is_closing = False

    async def serve_until(self, listener: socket.socket, stop_socket: socket.socket) -> None:
        """Serve connections on `listener` until `stop_socket` is readable."""
        loop = asyncio.get_running_loop()
        async with upstream.create_session() as self._session:
            http_server = web.Server(
                self._handle_request, handler_cancellation=True, access_log=None, read_bufsize=READ_BUFFER_BYTES
            )
            tcp_server = await loop.create_server(http_server, sock=listener)
            await loop.sock_recv(stop_socket, 1)
            self._is_closing = True
            tcp_server.close()
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=SHUTDOWN_DRAIN_SECONDS)
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            http_server.pre_shutdown()
            await http_server.shutdown(timeout=SHUTDOWN_DRAIN_SECONDS)

    async def _handle_request(self, request: web.BaseRequest) -> web.StreamResponse:
        task = asyncio.create_task(self._answer_request(request))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:  # The client has disconnected.
            asyncio.get_running_loop().call_later(DISCONNECT_DRAIN_SECONDS, task.cancel)
            raise

    async def _answer_request(self, request: web.BaseRequest) -> web.StreamResponse:
        path = request.rel_url.raw_path
        try:
            headers = self._policy.build_upstream_headers(request.headers.items())
            if metadata_origin := self._policy.find_metadata_origin(request.method, path):
                return await self._forward_unmetered(request, metadata_origin, headers, await _read_body(request))
            endpoint = self._policy.match_endpoint(request.method, path)
        except RequestRefusedError as error:
            return _build_error_response(error.status, f"automaton's model gateway refused this request: {error}")
        try:
            async with self._inference_lock:
                return await self._answer_inference(request, endpoint, headers)
        except RequestRefusedError as error:
            self._traffic.last_refusal = str(error)
            return _build_error_response(error.status, f"automaton's model gateway refused this request: {error}")

    async def _answer_inference(
        self, request: web.BaseRequest, endpoint: Endpoint, headers: list[tuple[str, str]]
    ) -> web.StreamResponse:
        inference = self._policy.validate_body(endpoint, await _read_body(request))
        if self._is_closing:
            raise RequestRefusedError("the call has ended")
        if endpoint.is_free:
            return await self._forward_unmetered(request, get_origin(self._route.base_url), headers, inference.body)
        if stop_reason := self._get_stop_reason():
            raise RequestRefusedError(stop_reason)
        self._traffic.last_activity_time = time.monotonic()
        self._traffic.has_request_in_flight = True
        try:
            return await self._forward_inference(request, endpoint, headers, inference)
        finally:
            self._traffic.last_activity_time = time.monotonic()
            self._traffic.has_request_in_flight = False

    async def _forward_inference(
        self, request: web.BaseRequest, endpoint: Endpoint, headers: list[tuple[str, str]], inference: InferenceRequest
    ) -> web.StreamResponse:
        origin = get_origin(self._route.base_url)
        reader = ResponseReader(endpoint.api_format)
        request_id = next(self._request_ids)
        usage = Usage(model_name=inference.model_name, tokens=Tokens(), is_helper=inference.is_helper)

        def record_usage(estimated_tokens: Tokens) -> None:
            state = reader.state
            if state.tokens.total or estimated_tokens.total:
                self._traffic.usage_by_request[request_id] = structs.replace(
                    usage,
                    model_name=str(state.model_name or inference.model_name),
                    tokens=state.tokens,
                    long_cache_write_tokens=state.long_cache_write_tokens,
                    estimated_tokens=estimated_tokens,
                )

        def record_failure(failure: ApiFailure) -> None:
            if not inference.is_helper:
                self._traffic.record_failure(failure)

        try:
            upstream_response = await self._send_upstream(request, origin, headers, inference.body)
        except asyncio.CancelledError:  # The vendor may have begun the work.
            record_usage(reader.estimate_unreported_tokens(len(inference.body)))
            raise
        except _CONNECTION_ERRORS as error:
            record_failure(
                failure := api_errors.build_connection_failure(upstream.describe_connection_error(error, origin))
            )
            return _build_error_response(502, failure.message)

        async with upstream_response:
            response_headers = _get_lower_case_headers(upstream_response)
            shared_windows, model_windows = plan_limits.parse_plan_windows(response_headers, inference.model_name)
            self._traffic.plan.record_windows(shared_windows)
            if not inference.is_helper:
                self._traffic.model_plan.record_windows(model_windows)
            if upstream_response.status >= 300:
                body = await self._read_error_body(upstream_response)
                record_failure(api_errors.classify_response(upstream_response.status, response_headers, body))
                return web.Response(status=upstream_response.status, body=body, headers=response_headers)

            def read_chunk(chunk: bytes) -> None:
                self._traffic.last_activity_time = time.monotonic()
                reader.feed_chunk(chunk)
                record_usage(Tokens())

            response = web.StreamResponse(status=upstream_response.status, headers=response_headers)
            try:
                stream_error = await _relay_body(request, upstream_response, response, read_chunk)
            finally:
                reader.finish_body()
                # OpenAI names the model in this header if it has rerouted the request.
                reader.state.model_name = response_headers.get("openai-model") or reader.state.model_name
                record_usage(reader.estimate_unreported_tokens(len(inference.body)))

        if reader.state.is_refusal:
            self._policy.allow_fallback_model()
        if reader.state.error:
            record_failure(api_errors.classify_error(reader.state.error, None, response_headers))
        elif stream_error and not reader.state.has_stopped:
            record_failure(
                api_errors.build_connection_failure(upstream.describe_connection_error(stream_error, origin))
            )
        elif not inference.is_helper:
            self._traffic.failure = None
        return response

    async def _forward_unmetered(
        self, request: web.BaseRequest, origin: str, headers: list[tuple[str, str]], body: bytes
    ) -> web.StreamResponse:
        try:
            upstream_response = await self._send_upstream(request, origin, headers, body)
        except _CONNECTION_ERRORS as error:
            self._record_startup_failure(ApiFailure(Trouble.BUSY, upstream.describe_connection_error(error, origin)))
            return _build_error_response(502, upstream.describe_connection_error(error, origin))
        async with upstream_response:
            response_headers = _get_lower_case_headers(upstream_response)
            if upstream_response.status >= 300:
                error_body = await self._read_error_body(upstream_response)
                self._record_startup_failure(
                    api_errors.classify_response(upstream_response.status, response_headers, error_body)
                )
                return web.Response(status=upstream_response.status, body=error_body, headers=response_headers)
            response = web.StreamResponse(status=upstream_response.status, headers=response_headers)
            await _relay_body(request, upstream_response, response, lambda chunk: None)
            return response

    def _record_startup_failure(self, failure: ApiFailure) -> None:
        """Keep a metadata request's failure, which explains a CLI that exits before its first inference request."""
        has_started = self._traffic.usage_by_request or self._traffic.has_request_in_flight or self._traffic.failure
        if not has_started and failure.kind in (Trouble.LOGIN, Trouble.BUSY):
            self._traffic.failure = structs.replace(failure, retry_deadline=None)

    async def _send_upstream(
        self, request: web.BaseRequest, origin: str, headers: list[tuple[str, str]], body: bytes
    ) -> aiohttp.ClientResponse:
        return await self._session.request(
            request.method,
            origin + request.rel_url.raw_path,
            params=self._policy.build_upstream_query(request.query),
            headers=headers,
            data=body or None,
            allow_redirects=False,  # A redirect could take the credential to another host.
            proxy=upstream.find_proxy_url(origin),
            ssl=upstream.create_tls_context(self._route.ca_files) if origin.startswith("https:") else True,
        )

    async def _read_error_body(self, upstream_response: aiohttp.ClientResponse) -> bytes:
        """Return the body of an error response, without the secrets that a vendor may quote in it."""
        body = bytearray()
        with suppress(*_CONNECTION_ERRORS):
            while len(body) < MAX_ERROR_BODY_BYTES and (chunk := await upstream_response.content.readany()):
                body += chunk
        secret_values = [self._route.credential, *self._route.headers.values(), *self._route.query.values()]
        for secret_value in secret_values:
            if len(secret_value) >= secrets.SHORTEST:
                body = body.replace(secret_value.encode(), secrets.MASK.encode())
        return bytes(body)


async def _read_body(request: web.BaseRequest) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.content.iter_any():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                raise RequestRefusedError(f"the request body is larger than {MAX_REQUEST_BYTES >> 20} MiB", status=413)
    except (ConnectionError, web.RequestPayloadError):
        raise RequestRefusedError("the request body is incomplete", status=400) from None
    return bytes(body)


async def _relay_body(
    request: web.BaseRequest,
    upstream_response: aiohttp.ClientResponse,
    response: web.StreamResponse,
    read_chunk: Callable[[bytes], None],
) -> Exception | None:
    """Stream the upstream body to the client, and to its end even if the client disconnects.

    Return the error that cut the upstream body short, or None.
    """
    with suppress(ConnectionError):
        await response.prepare(request)
    try:
        async for chunk in upstream_response.content.iter_any():
            read_chunk(chunk)
            if request.transport:
                with suppress(ConnectionError):
                    await response.write(chunk)
    except _CONNECTION_ERRORS as error:
        if request.transport:  # Without a final chunk, so that the client sees that the stream was cut.
            request.transport.close()
        return error
    return None


def _get_lower_case_headers(upstream_response: aiohttp.ClientResponse) -> Mapping[str, str]:
    headers = {name.lower(): value for name, value in upstream_response.headers.items()}
    return {name: value for name, value in headers.items() if name not in TRANSPORT_HEADERS and name != "set-cookie"}


def _build_error_response(status: int, message: str) -> web.Response:
    """Return an error in a shape that the clients of all four API formats can read."""
    error = {"type": "gateway_error", "code": status, "message": message}
    headers = {"x-should-retry": "true" if status >= 500 else "false"}
    return web.json_response({"type": "error", "error": error}, status=status, headers=headers)
