"""The model APIs that the gateway forwards, one module each."""

from automaton.proxy.formats.anthropic import AnthropicMessages
from automaton.proxy.formats.base import ApiFormat
from automaton.proxy.formats.gemini import Gemini
from automaton.proxy.formats.openai_chat import OpenAiChat
from automaton.proxy.formats.openai_responses import OpenAiResponses
from automaton.proxy.route import FormatName

FORMATS: dict[FormatName, ApiFormat] = {
    "anthropic": AnthropicMessages(),
    "openai-responses": OpenAiResponses(),
    "openai-chat": OpenAiChat(),
    "gemini": Gemini(),
}
