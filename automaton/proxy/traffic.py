"""What the model gateway has seen during one call. The gateway's thread writes it, and the supervisor reads it."""

import time

from msgspec import Struct, field

from automaton.domain.run import Tokens, Trouble
from automaton.domain.work_state import PlanUse


class Usage(Struct, frozen=True, kw_only=True):
    """The usage of one inference request, as far as it is known."""

    model_name: str  # As the response gives it, or else as requested.
    tokens: Tokens  # Only what the API reported.
    long_cache_write_tokens: int = 0  # The part of tokens.cache_write that is cached for an hour, at a higher price.
    estimated_tokens: Tokens = field(default_factory=Tokens)  # In addition, if the response ended without its usage.
    is_helper: bool = False  # A background request of the CLI, such as a summary.


class ApiFailure(Struct, frozen=True):
    kind: Trouble
    message: str
    retry_at: float = 0  # Unix time at which a limit ends; 0 if the API gave none.
    # Monotonic time after which the CLI's retries are not waited for. None leaves the decision to the CLI.
    retry_deadline: float | None = None


class PlanStatus(Struct):
    """How much of a subscription is left."""

    tightest_window: PlanUse | None = None
    highest_left_percent: float = 0  # That the tightest window has had during the call.

    def record_windows(self, windows: list[PlanUse]) -> None:
        if windows:
            self.tightest_window = min(windows, key=lambda window: (window.left_percent, -window.resets_at))
            self.highest_left_percent = max(self.highest_left_percent, self.tightest_window.left_percent)


class Traffic(Struct, kw_only=True):
    usage_by_request: dict[int, Usage] = {}
    failure: ApiFailure | None = None  # Of the latest request. A successful request clears it.
    plan: PlanStatus = field(default_factory=PlanStatus)  # Of the windows that all models share.
    model_plan: PlanStatus = field(default_factory=PlanStatus)  # Of those that limit only this call's model.
    last_refusal: str | None = None  # Why the gateway last refused an inference request.
    has_request_in_flight: bool = False
    last_activity_time: float = field(default_factory=time.monotonic)

    def record_failure(self, failure: ApiFailure) -> None:
        """Store `failure`. Consecutive failures share the earliest retry deadline, so that retries cannot extend it."""
        deadlines = [entry.retry_deadline for entry in (self.failure, failure) if entry and entry.retry_deadline]
        self.failure = ApiFailure(failure.kind, failure.message, failure.retry_at, min(deadlines, default=None))

    def has_exhausted_retries(self) -> bool:
        failure = self.failure
        return bool(failure and failure.retry_deadline and time.monotonic() >= failure.retry_deadline)
