"""Keeping a detector's facts to what a prompt has room for. Lists are taken to be ranked, so their ends go first."""

import json
from typing import Any

LIMIT = 40_000


def as_json(facts: Any) -> str:
    text = _shown(facts)
    for most in (200, 100, 50, 20, 10, 5, 2):
        if len(text) <= LIMIT:
            break
        text = _shown(_trimmed(facts, most))
    return cut(text)


def cut(text: str, limit: int = LIMIT) -> str:
    return text if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit} more characters are left out]"


def _shown(facts: Any) -> str:
    return json.dumps(facts, indent=1, ensure_ascii=False)


def _trimmed(value: Any, most: int) -> Any:
    if isinstance(value, dict):
        return {key: _trimmed(inner, most) for key, inner in value.items()}
    if isinstance(value, list):
        rest = [f"[{len(value) - most} more items are left out]"] if value[most:] else []
        return [*(_trimmed(inner, most) for inner in value[:most]), *rest]
    return cut(value, max(100 * most, 8000)) if isinstance(value, str) else value
