"""Which vendor an OpenCode model name stands for, and so which API address and which key a call gets."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from automaton.config.models import Model
from automaton.harness.base import Unusable

CUSTOM_VENDOR_ID = "automaton"  # Any OpenAI-style server, at the model's location.


class Vendor(Struct, frozen=True):
    id: str
    base_url: str = ""
    key_names: tuple[str, ...] = ()
    price_table_id: str | None = None  # As genai-prices names the vendor.
    default_models: tuple[str, ...] = ()  # For a first models.json.
    url_name: str = ""  # The variable in which its SDK takes another address.


class _CatalogueEntry(Struct):
    api: str | None = None
    env: tuple[str, ...] = ()
    models: dict[str, msgspec.Raw] = {}


# OpenCode's catalogue has the rest. It has no address for a vendor whose client is built in.
_BUILT_IN_VENDORS = {
    vendor.id: vendor
    for vendor in (
        Vendor(
            "anthropic",
            "https://api.anthropic.com/v1",
            ("ANTHROPIC_API_KEY",),
            "anthropic",
            ("claude-sonnet-5-5", "claude-opus-5-5"),
            "ANTHROPIC_BASE_URL",
        ),
        Vendor(
            "openai",
            "https://api.openai.com/v1",
            ("OPENAI_API_KEY",),
            "openai",
            ("gpt-6.1-sol", "gpt-6-astra"),
            "OPENAI_BASE_URL",
        ),
        Vendor(
            "google",
            "https://generativelanguage.googleapis.com/v1beta",
            ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"),
            "google",
            ("gemini-3.1-pro-preview", "gemini-3.8-flash"),
        ),
        Vendor(
            "openrouter",
            "https://openrouter.ai/api/v1",
            ("OPENROUTER_API_KEY",),
            "openrouter",
            ("anthropic/claude-sonnet-5.5", "openai/gpt-6.1-sol"),
        ),
        Vendor(
            "opencode",
            "https://opencode.ai/zen/v1",
            ("OPENCODE_API_KEY",),
            "opencode",
            ("claude-sonnet-5-5", "gpt-6.1-sol"),
        ),
        Vendor("deepseek", "https://api.deepseek.com", ("DEEPSEEK_API_KEY",), "deepseek"),
        Vendor("groq", "https://api.groq.com/openai/v1", ("GROQ_API_KEY",), "groq"),
        Vendor("mistral", "https://api.mistral.ai/v1", ("MISTRAL_API_KEY",), "mistral"),
        Vendor("cerebras", "https://api.cerebras.ai/v1", ("CEREBRAS_API_KEY",), "cerebras"),
        Vendor("xai", "https://api.x.ai/v1", ("XAI_API_KEY",), "x-ai"),
        Vendor("togetherai", "https://api.together.xyz/v1", ("TOGETHER_API_KEY",), "together"),
    )
}


def find_vendor(
    model: Model, keys: Mapping[str, str], logged_in_ids: Collection[str], cache_directory: Path
) -> tuple[Vendor, str]:
    """Return the vendor of `model`, and the model's name at that vendor, which is empty if OpenCode chooses."""
    vendor_id, _, name = model.name.partition("/")
    if model.provider == "localhost" or (model.url and (not name or vendor_id not in _BUILT_IN_VENDORS)):
        return Vendor(CUSTOM_VENDOR_ID), model.name
    if not name:
        name = "" if model.name == model.provider else model.name
        vendor_id = _find_only_vendor(name, keys, logged_in_ids, _load_catalogue(cache_directory))
    if vendor_id in _BUILT_IN_VENDORS:
        return _BUILT_IN_VENDORS[vendor_id], name
    entry = _load_catalogue(cache_directory).get(vendor_id, _CatalogueEntry())
    if not entry.api or "${" in entry.api or vendor_id.startswith("github-copilot"):
        fix = 'give the model a "location" in models.json'
        raise Unusable(f"the API address of OpenCode's vendor {vendor_id} is not known; {fix}")
    return Vendor(vendor_id, entry.api, entry.env, vendor_id.removesuffix("-coding-plan")), name


def _find_only_vendor(
    name: str, keys: Mapping[str, str], logged_in_ids: Collection[str], catalogue: Mapping[str, _CatalogueEntry]
) -> str:
    """Return the id of the one vendor that offers the model `name`, and for which the operator has a credential."""
    ids_with_key = [vendor.id for vendor in _BUILT_IN_VENDORS.values() if set(vendor.key_names) & set(keys)]
    candidate_ids = list(dict.fromkeys([*logged_in_ids, *ids_with_key]))
    if not candidate_ids:
        raise Unusable("OpenCode has no credentials; run `opencode auth login`")
    if not name:
        return candidate_ids[0]
    if set(candidate_ids) <= set(catalogue):
        candidate_ids = [vendor_id for vendor_id in candidate_ids if name in catalogue[vendor_id].models]
    if len(candidate_ids) != 1:
        raise Unusable(
            f"OpenCode has no single vendor for {name}; write it as vendor/{name}, as `opencode models` lists it"
        )
    return candidate_ids[0]


@cache
def _load_catalogue(cache_directory: Path) -> dict[str, _CatalogueEntry]:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((cache_directory / "models.json").read_bytes(), type=dict[str, _CatalogueEntry])
    return {}
