"""OpenAI's Chat Completions API, which many other vendors and local servers also serve."""

from automaton.proxy.formats.base import (
    Json,
    ResponseState,
    count_characters,
    find_set_key,
    is_remote_url,
    list_objects,
    parse_token_count,
    split_cached_tokens,
    walk_objects,
)

_CLIENT_TOOL_TYPES = ("function", "custom")
# Web search at OpenAI, xAI and OpenRouter; and OpenRouter's list of other models to try.
_FORBIDDEN_KEYS = ("web_search_options", "search_parameters", "plugins", "models")
_HOSTS_WITHOUT_STREAM_OPTIONS = ("api.mistral.ai",)  # Usage is always reported there.


class OpenAiChat:
    path_pattern = r"(/openai(/deployments/(?P<model>\w[\w.-]*))?)?(/v1)?/chat/completions"

    def find_forbidden_feature(self, body: Json) -> str | None:
        for tool in list_objects(body.get("tools")):
            if tool.get("type", "function") not in _CLIENT_TOOL_TYPES:
                return f"the server-side tool {tool.get('type')}"
        for part in walk_objects(body.get("messages"), "content", "file"):
            if any(is_remote_url(part.get(key)) for key in ("image_url", "video_url", "document_url", "file_data")):
                return "content given by URL"
        return find_set_key(body, _FORBIDDEN_KEYS)

    def has_tools(self, body: Json) -> bool:
        return bool(body.get("tools"))

    def enable_usage_reporting(self, body: Json, host: str) -> bool:
        options = next(iter(list_objects(body.get("stream_options"))), {})
        if not body.get("stream") or options.get("include_usage") is True or host in _HOSTS_WITHOUT_STREAM_OPTIONS:
            return False
        body["stream_options"] = options | {"include_usage": True}
        return True

    def read_event(self, event: Json, state: ResponseState) -> None:
        state.model_name = event.get("model") or state.model_name
        for choice in list_objects(event.get("choices")):
            state.output_character_count += count_characters(choice.get("delta") or choice.get("message"))
            state.has_stopped |= bool(choice.get("finish_reason"))
        if usage := event.get("usage"):
            details = usage.get("prompt_tokens_details") or {}
            input_count = parse_token_count(usage.get("prompt_tokens"))
            # Some vendors count reasoning in total_tokens alone.
            unlisted_output_count = parse_token_count(usage.get("total_tokens")) - input_count
            tokens = split_cached_tokens(
                input_with_cache=input_count,
                output=max(parse_token_count(usage.get("completion_tokens")), unlisted_output_count),
                cache_read=details.get("cached_tokens"),
                cache_write=details.get("cache_write_tokens"),
            )
            state.update_tokens(tokens)
