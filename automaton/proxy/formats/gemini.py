"""Google's Gemini API. It accepts each key in camelCase and in snake_case."""

from automaton.proxy.formats.base import (
    Json,
    ResponseState,
    count_characters,
    list_objects,
    parse_token_count,
    split_cached_tokens,
    walk_objects,
)

_CLIENT_TOOL_KEYS = ("functionDeclarations", "function_declarations")
_CONTENT_KEYS = (
    *("contents", "systemInstruction", "system_instruction", "parts", "functionResponse", "function_response"),
    *("generateContentRequest", "generate_content_request"),
)


class Gemini:
    path_pattern = (
        r"(/v1|/v1beta|/v1alpha)?/models/(?P<model>\w[\w.-]*)"
        r":(generateContent|streamGenerateContent|(?P<free>countTokens))"
    )

    def find_forbidden_feature(self, body: Json) -> str | None:
        for tool in list_objects(body.get("tools")):
            for key in tool.keys() - _CLIENT_TOOL_KEYS:
                return f"the server-side tool {key}"
        for part in walk_objects(body, *_CONTENT_KEYS):
            if "fileData" in part or "file_data" in part:
                return "content given by URL"
        return None

    def has_tools(self, body: Json) -> bool:
        return bool(body.get("tools"))

    def enable_usage_reporting(self, body: Json, host: str) -> bool:
        return False

    def read_event(self, event: Json, state: ResponseState) -> None:
        state.model_name = event.get("modelVersion") or state.model_name
        for candidate in list_objects(event.get("candidates")):
            state.output_character_count += count_characters((candidate.get("content") or {}).get("parts"))
            state.has_stopped |= bool(candidate.get("finishReason"))
        if usage := event.get("usageMetadata"):
            output_keys = ("candidatesTokenCount", "thoughtsTokenCount")
            # Replaced and not merged: the cached part of the prompt is reported only in the last event.
            state.tokens = split_cached_tokens(
                input_with_cache=usage.get("promptTokenCount") or state.tokens.input + state.tokens.cache_read,
                output=max(sum(parse_token_count(usage.get(key)) for key in output_keys), state.tokens.output),
                cache_read=usage.get("cachedContentTokenCount") or state.tokens.cache_read,
            )
