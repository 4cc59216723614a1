"""The interface of an API format, and helpers for reading untrusted JSON."""

from collections.abc import Iterator
from typing import Any, Protocol

from msgspec import Struct, field

from automaton.domain.run import Tokens

Json = dict[str, Any]
MAX_TOKEN_COUNT = 10**12


class ResponseState(Struct):
    """What the events of one response have shown so far."""

    model_name: str | None = None
    tokens: Tokens = field(default_factory=Tokens)
    long_cache_write_tokens: int = 0
    output_character_count: int = 0
    has_stopped: bool = False  # The model has finished generating.
    is_refusal: bool = False  # The model declined the request, after which a CLI may switch to another.
    error: Json | None = None

    def update_tokens(self, tokens: Tokens) -> None:
        """Merge cumulative counts. An event may omit a count, or repeat an older one."""
        self.tokens = Tokens(
            *(max(getattr(self.tokens, name), getattr(tokens, name)) for name in Tokens.__struct_fields__)
        )


class ApiFormat(Protocol):
    # Matches the path after the base URL. The group `model` overrides the body's; the group `free` marks a request
    # that generates nothing, such as a token count.
    path_pattern: str

    def find_forbidden_feature(self, body: Json) -> str | None:
        """Return the name of a feature in `body` that reaches the web or evades metering, or None."""

    def has_tools(self, body: Json) -> bool: ...

    def enable_usage_reporting(self, body: Json, host: str) -> bool:
        """Edit `body` so that the response reports its usage. Return whether it was changed."""

    def read_event(self, event: Json, state: ResponseState) -> None:
        """Update `state` from one stream event, or from a whole response that was not streamed."""


def list_objects(value: object) -> list[Json]:
    """Return the JSON objects in a list, or `value` itself if it is one."""
    entries = value if isinstance(value, list) else [value]
    return [entry for entry in entries if isinstance(entry, dict)]


def walk_objects(value: object, *child_keys: str) -> Iterator[Json]:
    """Yield the JSON objects in `value`, and those nested in them under `child_keys`."""
    pending = [value]
    while pending:
        entry = pending.pop()
        if isinstance(entry, list):
            pending += entry
        elif isinstance(entry, dict):
            yield entry
            for key in child_keys:
                if key in entry:
                    pending.append(entry[key])


def find_set_key(body: Json, keys: tuple[str, ...]) -> str | None:
    return next((key for key in keys if body.get(key) not in (None, False, [])), None)


def is_remote_url(value: object) -> bool:
    """Return whether `value` is a URL that the vendor would fetch, and not inline data."""
    url = value.get("url") if isinstance(value, dict) else value
    return bool(url) and not str(url).startswith("data:")


def count_characters(value: object) -> int:
    """Return the total length of the strings in the JSON `value`."""
    if isinstance(value, str):
        return len(value)
    if isinstance(value, dict):
        return sum(map(count_characters, value.values()))
    if isinstance(value, list):
        return sum(map(count_characters, value))
    return 0


def parse_token_count(value: object) -> int:
    if isinstance(value, int | float) and 0 <= value < MAX_TOKEN_COUNT:
        return int(value)
    return 0


def split_cached_tokens(
    *, input_with_cache: object, output: object, cache_read: object, cache_write: object = 0
) -> Tokens:
    """Return the tokens of an API whose input count includes the cached tokens."""
    tokens = Tokens(*map(parse_token_count, (input_with_cache, output, cache_read, cache_write)))
    tokens.input = max(tokens.input - tokens.cache_read - tokens.cache_write, 0)
    return tokens
