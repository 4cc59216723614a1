"""Anthropic's Messages API."""

from automaton.domain.run import Tokens
from automaton.proxy.formats.base import (
    Json,
    ResponseState,
    count_characters,
    find_set_key,
    list_objects,
    parse_token_count,
    walk_objects,
)

# Every other tool type runs on Anthropic's servers.
_CLIENT_TOOL_PREFIXES = ("custom", "bash_", "text_editor_", "computer_", "memory_", "tool_search_tool_")
_FORBIDDEN_KEYS = ("mcp_servers", "container", "plugins", "models")  # The last two are OpenRouter's.
_USAGE_KEYS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class AnthropicMessages:
    path_pattern = r"(/v1)?/messages(?P<free>/count_tokens)?"

    def find_forbidden_feature(self, body: Json) -> str | None:
        for tool in list_objects(body.get("tools")):
            tool_type = str(tool.get("type") or "custom")
            if not tool_type.startswith(_CLIENT_TOOL_PREFIXES):
                return f"the server-side tool {tool_type}"
        for block in walk_objects(body.get("messages"), "content", "source"):
            if block.get("type") == "url":
                return "content given by URL"
        return find_set_key(body, _FORBIDDEN_KEYS)

    def has_tools(self, body: Json) -> bool:
        return bool(body.get("tools"))

    def enable_usage_reporting(self, body: Json, host: str) -> bool:
        return False

    def read_event(self, event: Json, state: ResponseState) -> None:
        event_type = event.get("type")
        if event_type == "content_block_delta":
            delta = event["delta"]
            state.output_character_count += count_characters(delta) - count_characters(delta.get("type"))
            return
        message = event.get("message") or event
        state.model_name = message.get("model") or state.model_name
        state.has_stopped |= event_type in ("message_delta", "message")
        state.is_refusal |= (event.get("delta") or message).get("stop_reason") == "refusal"
        if usage := message.get("usage"):
            state.update_tokens(_parse_tokens(usage))
            # Server-side compaction and fallbacks are billed, but are listed only here.
            state.update_tokens(sum(map(_parse_tokens, list_objects(usage.get("iterations"))), Tokens()))
            long_write_count = parse_token_count((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens"))
            state.long_cache_write_tokens = max(state.long_cache_write_tokens, long_write_count)


def _parse_tokens(usage: Json) -> Tokens:
    return Tokens(*(parse_token_count(usage.get(key)) for key in _USAGE_KEYS))
