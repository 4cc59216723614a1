"""What one call may send through the model gateway, and where it goes. Plans import this, so it stays light."""

from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

FormatName = Literal["anthropic", "openai-responses", "openai-chat", "gemini"]
ALL_FORMATS: tuple[FormatName, ...] = ("anthropic", "openai-responses", "openai-chat", "gemini")


class Route(Struct, frozen=True, kw_only=True):
    base_url: str  # Of the upstream API. The gateway serves the same paths on its own port.
    formats: tuple[FormatName, ...]
    credential: str
    # The CLI holds `credential` itself, and the gateway forwards the CLI's own header.
    passes_credential_through: bool = False
    placeholder_prefix: str = ""  # For a CLI that validates the form of its credential.
    model_name: str = ""  # Empty if the CLI chooses.
    helper_model_pattern: str | None = None  # Matches the models that the CLI uses for background requests.
    headers: dict[str, str] = {}  # Added to each upstream request. They may hold secrets.
    query: dict[str, str] = {}  # Likewise.
    # Requests that cost nothing, such as a model list: a pattern for "METHOD /path", and the origin that serves it.
    metadata_origins: dict[str, str] = {}
    ca_files: tuple[str, ...] = ()  # Trusted in addition to the system's certificate authorities.

    @property
    def base_path(self) -> str:
        return urlsplit(self.base_url).path.rstrip("/")


class GatewayAccess(Struct, frozen=True):
    """What a CLI is given in place of the vendor's address and the real credential."""

    origin: str
    base_url: str
    credential: str


def get_origin(url: str) -> str:
    """Return the scheme and authority of `url`."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"
