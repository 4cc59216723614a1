"""Reads a subscription's usage windows from response headers."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from urllib.parse import parse_qsl

from automaton import clock
from automaton.domain.work_state import PlanUse

UNKNOWN_RESET_SECONDS = 3600  # Assumed for a window that gives no reset time.
_ANTHROPIC_PREFIX = "anthropic-ratelimit-unified"
_ANTHROPIC_WINDOW = re.compile(rf"({_ANTHROPIC_PREFIX}-\d+[hd](?:_(\w+))?)-utilization")
_ANTHROPIC_SPENT_HEADERS = {f"{_ANTHROPIC_PREFIX}-status": "rejected", f"{_ANTHROPIC_PREFIX}-overage-in-use": "true"}
_CODEX_WINDOW = re.compile(r"(x-codex(?:-([\w-]+))?-(?:primary|secondary))-used-percent")
_COPILOT_PREFIXES = ("x-quota-snapshot-", "x-usage-ratelimit-")


def parse_plan_windows(headers: Mapping[str, str], model_name: str) -> tuple[list[PlanUse], list[PlanUse]]:
    """Return the windows that all models share, and those that limit only `model_name`.

    The names in `headers` are in lower case. Other models' windows and malformed ones are left out.
    """
    shared_windows = []
    model_windows = []
    for name, value in headers.items():
        with suppress(ValueError, KeyError):
            if not (window := _parse_window(name, value, headers)):
                continue
            limited_model = _find_limited_model(name, headers)
            if not limited_model:
                shared_windows.append(window)
            elif limited_model.lower() in model_name.lower() or name in _ANTHROPIC_SPENT_HEADERS:
                model_windows.append(window)
    return shared_windows, model_windows


def _find_limited_model(name: str, headers: Mapping[str, str]) -> str | None:
    """Return the model or model family to which the window in the header `name` applies, or None for all."""
    if match := _ANTHROPIC_WINDOW.fullmatch(name):
        return match[2]
    if match := _CODEX_WINDOW.fullmatch(name):
        return headers.get(f"x-codex-{match[2]}-limit-name")
    if name.startswith(_ANTHROPIC_PREFIX):  # The claim names the window that is spent, such as seven_day_opus.
        return headers.get(f"{_ANTHROPIC_PREFIX}-representative-claim", "").partition("seven_day_")[2] or None
    return None


def _parse_window(name: str, value: str, headers: Mapping[str, str]) -> PlanUse | None:
    if match := _ANTHROPIC_WINDOW.fullmatch(name):
        return PlanUse(100 * (1 - float(value)), _parse_reset_time(headers.get(f"{match[1]}-reset")))
    # With extra usage enabled, a spent plan still answers with HTTP 200, on paid credits.
    if _ANTHROPIC_SPENT_HEADERS.get(name) == value:
        return PlanUse(0, _parse_reset_time(headers.get(f"{_ANTHROPIC_PREFIX}-reset")))
    if match := _CODEX_WINDOW.fullmatch(name):
        return PlanUse(100 - float(value), _parse_reset_time(headers.get(f"{match[1]}-reset-at")))
    if name.startswith(_COPILOT_PREFIXES):
        quota = dict(parse_qsl(value))
        # An entitlement of -1 is unlimited, and one of 0 is a quota that the plan does not have.
        if float(quota.get("ent", 1)) > 0:
            return PlanUse(float(quota["rem"]), _parse_reset_time(quota.get("rst")))
    return None


def _parse_reset_time(value: str | None) -> float:
    if not value:
        return clock.now().timestamp() + UNKNOWN_RESET_SECONDS
    if "T" in value:
        return datetime.fromisoformat(value).timestamp()
    return float(value)
