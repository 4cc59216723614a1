"""OpenAI's Responses API."""

from automaton.proxy.formats.base import (
    Json,
    ResponseState,
    count_characters,
    find_set_key,
    is_remote_url,
    list_objects,
    split_cached_tokens,
    walk_objects,
)

# Every other tool type runs on the vendor's servers.
_CLIENT_TOOL_TYPES = ("function", "custom", "namespace", "local_shell", "apply_patch", "tool_search")
# A background response is billed after its request has ended. A stored prompt can name tools.
_FORBIDDEN_KEYS = ("background", "prompt", "plugins", "models")
_FINAL_STATUSES = ("response.completed", "response.incomplete", "response.failed")


class OpenAiResponses:
    path_pattern = r"(/openai)?(/v1)?/responses(/compact)?"

    def find_forbidden_feature(self, body: Json) -> str | None:
        for tool in _list_tools(body):
            if tool.get("type") not in _CLIENT_TOOL_TYPES:
                return f"the server-side tool {tool.get('type')}"
        for part in walk_objects(body.get("input"), "content", "output"):
            if is_remote_url(part.get("image_url")) or is_remote_url(part.get("file_url")):
                return "content given by URL"
        return find_set_key(body, _FORBIDDEN_KEYS)

    def has_tools(self, body: Json) -> bool:
        return bool(_list_tools(body))

    def enable_usage_reporting(self, body: Json, host: str) -> bool:
        return False

    def read_event(self, event: Json, state: ResponseState) -> None:
        if "delta" in event:
            state.output_character_count += count_characters(event["delta"])
            return
        response = event.get("response") or event
        state.model_name = response.get("model") or state.model_name
        state.error = response.get("error") or state.error
        state.has_stopped |= event.get("type") in _FINAL_STATUSES or "usage" in event
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details") or {}
            tokens = split_cached_tokens(
                input_with_cache=usage.get("input_tokens"),
                output=usage.get("output_tokens"),
                cache_read=details.get("cached_tokens"),
                cache_write=details.get("cache_write_tokens"),
            )
            state.update_tokens(tokens)


def _list_tools(body: Json) -> list[Json]:
    """Return the tools of a request. They can be nested in a namespace, and Codex sends some as input items."""
    containers = [body, *list_objects(body.get("input"))]
    return [tool for container in containers for tool in walk_objects(container.get("tools"), "tools")]
