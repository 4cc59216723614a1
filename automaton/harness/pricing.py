"""What tokens cost at API prices."""

import re
import threading
from contextlib import suppress

from msgspec import Struct, structs

from automaton.config.models import Model, Price
from automaton.domain.run import Tokens
from automaton.proxy.traffic import Traffic, Usage

# A model with no known price is stopped as if it were among the most expensive.
FALLBACK_PRICE = Price(input=10, output=50, cache_read=1, cache_write=12.5)


class UsageTotal(Struct, kw_only=True):
    tokens_by_model: dict[str, Tokens] = {}
    author_model_names: set[str] = set()  # The models that answered, without the CLI's background helpers.
    billed_token_count: int = 0  # Estimated tokens included.
    cost_usd: float | None = 0  # None if a model has no known price.
    fallback_cost_usd: float = 0  # At FALLBACK_PRICE.
    is_estimate: bool = False


class UsageMeter:
    """Prices the traffic of one call. The gateway's thread and the supervisor's both use it.

    Requests pass one at a time, so only the last one's usage can still change. Each earlier one is priced once.
    """

    def __init__(self, model: Model, vendor: str | None, traffic: Traffic) -> None:
        self._model = model
        self._vendor = vendor
        self._traffic = traffic
        self._lock = threading.Lock()
        self._last_index = -1
        self._last_usage: Usage | None = None
        self._total_before_last = UsageTotal()
        self._total = UsageTotal()

    def calculate_total(self, reported_cost_usd: float, reported_token_count: int) -> UsageTotal:
        """Return the call's usage so far. The arguments are the CLI's own figure and the tokens that it covers."""
        total = self._sum_requests()
        cost_usd = total.cost_usd
        # A CLI reports 0 for a model that it has no price for. The operator's price outranks every other.
        if reported_cost_usd and not self._model.price_per_million_usd:
            if cost_usd is None and reported_token_count:
                # The CLI knows only its own requests, so its price per token is applied to all of them.
                cost_usd = reported_cost_usd * total.billed_token_count / reported_token_count
            cost_usd = max(cost_usd or 0, reported_cost_usd)
        if self._model.cost_per_call_usd is not None:
            cost_usd = max(cost_usd or 0, self._model.cost_per_call_usd)
        return structs.replace(total, cost_usd=cost_usd)

    def _sum_requests(self) -> UsageTotal:
        with self._lock:
            usages = list(self._traffic.usage_by_request.values())
            for index in range(max(self._last_index, 0), len(usages)):
                if index > self._last_index:
                    self._total_before_last = self._total
                elif usages[index] == self._last_usage:
                    continue
                self._total = self._add_usage(self._total_before_last, usages[index])
                self._last_index = index
                self._last_usage = usages[index]
            return self._total

    def _add_usage(self, total: UsageTotal, usage: Usage) -> UsageTotal:
        name = usage.model_name
        tokens_by_model = dict(total.tokens_by_model)
        if usage.tokens.total:
            tokens_by_model[name] = tokens_by_model.get(name, Tokens()) + usage.tokens
        billed_tokens = usage.tokens + usage.estimated_tokens
        cost_usd = calculate_cost(self._model, self._vendor, name, billed_tokens, usage.long_cache_write_tokens)
        return UsageTotal(
            tokens_by_model=tokens_by_model,
            author_model_names=total.author_model_names | (set() if usage.is_helper else {name}),
            billed_token_count=total.billed_token_count + billed_tokens.total,
            cost_usd=None if cost_usd is None or total.cost_usd is None else total.cost_usd + cost_usd,
            fallback_cost_usd=total.fallback_cost_usd + apply_price(FALLBACK_PRICE, billed_tokens),
            is_estimate=total.is_estimate or bool(usage.estimated_tokens.total),
        )


def calculate_cost(
    model: Model, vendor: str | None, answered_name: str, tokens: Tokens, long_cache_write_tokens: int = 0
) -> float | None:
    """Return the cost of one request in USD, or None if the model has no known price, which is not the same as free."""
    if model.price_per_million_usd:
        return apply_price(model.price_per_million_usd, tokens)
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=tokens.input + tokens.cache_read + tokens.cache_write,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cache_write_1h_tokens=min(long_cache_write_tokens, tokens.cache_write),
        output_tokens=tokens.output,
    )
    for name in dict.fromkeys([answered_name, answered_name.rpartition("/")[2], model.name.rpartition("/")[2]]):
        for provider_id in dict.fromkeys([vendor, None]):
            with suppress(LookupError):
                if cost_usd := float(genai_prices.calc_price(usage, name, provider_id=provider_id).total_price):
                    return cost_usd
    return None


def apply_price(price: Price, tokens: Tokens) -> float:
    """Return the cost of `tokens` in USD. A cached token without a price of its own costs as much as input."""
    cost_usd = 0.0
    for kind in Tokens.__struct_fields__:
        rate = getattr(price, kind)
        cost_usd += getattr(tokens, kind) * (price.input if rate is None else rate)
    return cost_usd / 1e6


def is_priced(model: Model, vendor: str | None) -> bool | None:
    """Return whether `model` has a known price; or None if that depends on the name that answers, or on the CLI."""
    if model.cost_per_call_usd is not None or calculate_cost(model, vendor, model.name, Tokens(1000, 1000)) is not None:
        return True
    if model.provider in ("claude", "opencode", "command") or not re.search(r"\d", model.name):
        return None
    return False
