"""Reads usage and errors from a response body while it streams past, in bounded memory."""

import json
from contextlib import suppress

from automaton.domain.run import Tokens
from automaton.proxy.formats.base import ApiFormat, ResponseState, list_objects

MAX_EVENT_BYTES = 16 << 20  # A larger event is forwarded without being read.
CHARACTERS_PER_TOKEN = 3  # For estimates. Code and prose average more, so an estimate errs high.


class ResponseReader:
    """Accepts server-sent events or one JSON document. Some vendors send no Content-Type, so the first byte decides."""

    def __init__(self, api_format: ApiFormat) -> None:
        self.state = ResponseState()
        self._api_format = api_format
        self._buffer = bytearray()
        self._is_document: bool | None = None
        self._unread_byte_count = 0

    def feed_chunk(self, chunk: bytes) -> None:
        if self._is_document is None and chunk.strip():
            self._is_document = chunk.lstrip().startswith((b"{", b"["))
        self._buffer += chunk
        if not self._is_document and b"\n" in chunk:
            *lines, self._buffer = self._buffer.split(b"\n")
            for line in lines:
                self._read_line(line)
        if len(self._buffer) > MAX_EVENT_BYTES:
            self._unread_byte_count += len(self._buffer)
            self._buffer.clear()

    def finish_body(self) -> None:
        if not self._is_document:
            self._read_line(self._buffer)
        elif not self._read_json(self._buffer):
            self._unread_byte_count += len(self._buffer)
        self._buffer.clear()

    def estimate_unreported_tokens(self, request_byte_count: int) -> Tokens:
        """Return the tokens that the vendor probably bills in addition to those that the response reported."""
        state = self.state
        has_generated = bool(state.output_character_count or state.tokens.total)
        if (state.has_stopped and state.tokens.total) or (state.error and not has_generated):
            return Tokens()
        estimate = Tokens()
        if state.tokens.total == state.tokens.output:
            estimate.input = request_byte_count // CHARACTERS_PER_TOKEN + 1
        output_count = (state.output_character_count + self._unread_byte_count) // CHARACTERS_PER_TOKEN
        estimate.output = max(output_count - state.tokens.output, 1)
        return estimate

    def _read_line(self, line: bytearray) -> None:
        if line.startswith(b"data:"):
            self._read_json(line[len(b"data:") :])

    def _read_json(self, data: bytearray) -> bool:
        """Read the events in `data`, and return whether it was valid JSON."""
        try:
            document = json.loads(data)
        except (ValueError, RecursionError):
            return False
        for event in list_objects(document):
            if event.get("error") or event.get("type") == "error":
                self.state.error = event
            # An event of an unknown shape is skipped, so that a vendor's new event type breaks nothing.
            with suppress(AttributeError, LookupError, TypeError, RecursionError):
                self._api_format.read_event(event, self.state)
        return True
