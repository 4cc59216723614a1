"""Monitors one agent process: its output, its spend, and the limits at which it is stopped."""

import time
from enum import StrEnum
from typing import TextIO

from automaton import process, secrets
from automaton.domain.run import Call, Outcome, Trouble
from automaton.domain.work_state import PlanUse
from automaton.execution.context import Context, Ending, interruption
from automaton.harness.base import Harness
from automaton.harness.pricing import UsageMeter, UsageTotal
from automaton.proxy.traffic import Traffic
from automaton.sandbox.base import Ended, LimitKey, Violation
from automaton.text import one_line, usd

SLEEP_SECONDS = 30  # By which the wall clock may outrun awake time before the machine counts as having slept.
PLAN_MARGIN_PERCENT = 1  # Of a plan, which a call may use below the floor, since it may be about to finish.
EXIT_TIMEOUT_SECONDS = 5  # For a CLI that has given its result. It may be waiting for a server that it started.


class StopReason(StrEnum):
    SIGNAL = "signal"
    BUDGET = "budget"
    PLAN = "plan"
    API_FAILURE = "api-failure"
    TIMEOUT = "timeout"
    IDLE = "idle"
    FINISHED = "finished"
    OUTPUT = "output"  # As process.watch reports it.


def build_timeout_ending(ctx: Context) -> Ending:
    return Ending(Outcome.TIMED_OUT, f"Its calls used up timeout_minutes ({ctx.brief.charter.timeout_minutes:g}).")


class CallMonitor:
    def __init__(self, ctx: Context, agent: Harness, call: Call, limit_usd: float, transcript: TextIO) -> None:
        self.traffic = Traffic()
        self._ctx = ctx
        self._agent = agent
        self._reply = agent.reply
        self._call = call
        self._limit_usd = limit_usd
        self._transcript = transcript
        self._meter = UsageMeter(agent.model, agent.vendor, self.traffic)
        self._start_time = time.monotonic()
        self._start_wall_time = time.time()
        self._mask_line = secrets.LineMask()
        self._last_stderr_line = ""
        self._refusal_reason: StopReason | None = None  # Set on the gateway's thread.
        self._stop_reason: str | None = None
        self._violation: Violation | None = None

    def read_line(self, line: str, is_error: bool) -> None:
        line = self._mask_line(line)
        if self._agent.read_line(line, is_error):
            self._transcript.write(f"{line}\n")
        if is_error and line.strip():
            self._last_stderr_line = one_line(line[:2000])

    def refuse_request_past_limit(self) -> str | None:
        """Return why the gateway must refuse the next inference request, or None. A refusal ends the call."""
        total = self._calculate_total()
        if self._exceeds_limit(total.fallback_cost_usd if total.cost_usd is None else total.cost_usd):
            self._refusal_reason = StopReason.BUDGET
            return f"the call has reached its limit of {usd(self._limit_usd)}"
        if self._find_window_past_floor():
            self._refusal_reason = StopReason.PLAN
            return "the subscription has reached plan_floor_percent"
        return None

    def get_stop_reason(self, silent_seconds: float) -> StopReason | None:
        """Book the usage so far, and return why the process must be stopped, or None."""
        reply = self._reply
        charter = self._ctx.brief.charter
        self._update_usage()
        self._book_cost()
        self._ctx.show(reply.cost or 0, reply.action)
        if process.interrupted.is_set():
            return StopReason.SIGNAL
        if self._refusal_reason:
            return self._refusal_reason
        if self._agent.route:
            silent_seconds = min(silent_seconds, time.monotonic() - self.traffic.last_activity_time)
        elif self._has_overspent_without_gateway(silent_seconds):
            return StopReason.BUDGET

        has_complete_reply = not self.traffic.has_request_in_flight and not self.traffic.failure
        is_tool_running = reply.tools_running or (reply.may_run_tool and has_complete_reply)
        is_waiting = not self.traffic.has_request_in_flight and not is_tool_running
        has_finished = self._agent.route and reply.finished and has_complete_reply
        if has_finished and silent_seconds > EXIT_TIMEOUT_SECONDS:
            return StopReason.FINISHED
        is_idle = silent_seconds > charter.idle_minutes * 60 and not is_tool_running
        is_late = self._ctx.call_seconds + time.monotonic() - self._start_time > charter.timeout_minutes * 60
        is_retrying = is_waiting and self.traffic.failure and self.traffic.failure.retry_deadline
        if is_retrying and (is_idle or is_late or self.traffic.has_exhausted_retries()):
            return StopReason.API_FAILURE
        if is_late:
            return StopReason.TIMEOUT
        return StopReason.IDLE if is_idle else None

    def finish_call(self, ended: Ended) -> None:
        """Complete the reply, once the process has exited and the gateway has closed."""
        reply = self._reply
        self._stop_reason = ended.stopped
        self._violation = ended.violation
        self._agent.finish_reply(0 if ended.stopped == StopReason.FINISHED else ended.code)
        if reply.failure and not ended.stopped:  # It may exit on a refusal before it can be stopped.
            self._stop_reason = self._refusal_reason
        if self._stop_reason == StopReason.PLAN:
            reply.trouble = Trouble.LIMIT
            reply.failure = "was stopped at plan_floor_percent"
            window = self._find_window_past_floor()
            reply.retry_at = window.resets_at if window else 0
        elif self._stop_reason not in (None, StopReason.FINISHED, StopReason.API_FAILURE):
            reply.trouble = None  # How it reacted to being stopped says nothing.
        elif reply.failure or self._stop_reason == StopReason.API_FAILURE:
            self._explain_failure(ended)
        self._update_usage(is_final=True)
        # Without the gateway: a request that was refused is not billed, and nor is a CLI that never connected.
        may_have_spent = reply.tokens or reply.action or (reply.died and ended.connected)
        if not self._agent.route and reply.trouble and not may_have_spent:
            reply.cost = reply.cost or 0

    def record_call(self) -> None:
        self._update_usage(is_final=True)
        self._call.seconds = round(time.monotonic() - self._start_time, 2)
        self._call.answered_as = sorted(self._reply.models)
        self._call.trouble = self._reply.trouble
        self._book_cost(force=True)
        self._ctx.spent += self._call.cost
        self._ctx.call_seconds += self._call.seconds

    def get_run_ending(self) -> Ending | None:
        """Return how the run ends, if this call was cut short."""
        role = self._call.role
        has_slept = time.time() - self._start_wall_time - self._call.seconds > SLEEP_SECONDS
        if self._stop_reason == StopReason.SIGNAL:
            return interruption()
        if self._violation:
            reason = f"The {role} went past {self._violation}, and was stopped."
            if self._violation.key == LimitKey.DISK:
                reason += " All that this call wrote was discarded."
            return Ending(Outcome.ERROR, f"{reason} If the work needs more, raise {self._violation.key} in CHARTER.md.")
        if self._stop_reason == StopReason.BUDGET:
            return Ending(Outcome.OVER_BUDGET, f"The {role} was stopped at its limit of {usd(self._limit_usd)}.")
        if has_slept and (self._reply.failure or self._stop_reason == StopReason.IDLE):
            return Ending(Outcome.DEFERRED, f"The machine slept during the {role}'s call, which broke it.")
        if self._stop_reason == StopReason.TIMEOUT:
            return build_timeout_ending(self._ctx)
        if self._stop_reason == StopReason.IDLE:
            minutes = self._ctx.brief.charter.idle_minutes
            return Ending(Outcome.TIMED_OUT, f"The {role} was silent for idle_minutes ({minutes:g}) and was stopped.")
        if self._stop_reason == StopReason.OUTPUT:
            return Ending(
                Outcome.ERROR, f"The {role} printed more than the limit on output ({process.LIMITS}), and was stopped."
            )
        return None

    def _explain_failure(self, ended: Ended) -> None:
        """Replace the CLI's account of its failure with the API's, or else add what else is known."""
        reply = self._reply
        if failure := self.traffic.failure:
            reply.trouble = failure.kind
            reply.failure = f"failed: {failure.message}"
            reply.retry_at = failure.retry_at
            return
        if self._last_stderr_line and reply.trouble in (None, Trouble.CRASH):
            reply.failure += f" ({self._last_stderr_line})"
        if self.traffic.last_refusal:
            reply.failure += f"; the model gateway refused a request: {one_line(self.traffic.last_refusal)}"
        if ended.refused_hosts and reply.trouble in (None, Trouble.CRASH, Trouble.BUSY):
            reply.failure += f"; the sandbox refused {', '.join(ended.refused_hosts)}"

    def _calculate_total(self) -> UsageTotal:
        return self._meter.calculate_total(self._reply.reported_cost, self._reply.reported_token_count)

    def _update_usage(self, is_final: bool = False) -> None:
        """Copy the gateway's figures to the reply. Until the first arrives, the call is booked at its reservation."""
        self._reply.plan = self.traffic.plan.tightest_window
        if self._agent.route and (is_final or self.traffic.usage_by_request):
            total = self._calculate_total()
            self._reply.tokens = total.tokens_by_model
            self._reply.models = set(total.author_model_names)
            self._reply.cost = total.cost_usd
            self._reply.guess = total.fallback_cost_usd
            self._reply.is_estimate = total.is_estimate

    def _exceeds_limit(self, cost_usd: float) -> bool:
        return cost_usd > self._limit_usd and cost_usd != self._agent.price  # Stopping would not save a fixed price.

    def _has_overspent_without_gateway(self, silent_seconds: float) -> bool:
        reply = self._reply
        # A program that reports its cost as its last act is given a moment to exit.
        is_still_working = not reply.finished and (len(reply.answers) > 1 or silent_seconds > 1)
        return is_still_working and self._exceeds_limit(reply.guess if reply.cost is None else reply.cost)

    def _find_window_past_floor(self) -> PlanUse | None:
        if self._agent.billing != "login":
            return None
        for status in (self.traffic.plan, self.traffic.model_plan):
            window = status.tightest_window
            floor_percent = min(self._ctx.brief.charter.plan_floor_percent, status.highest_left_percent)
            # At 0 a vendor may go on answering, on paid credits.
            if window and (window.left_percent <= 0 or window.left_percent < floor_percent - PLAN_MARGIN_PERCENT):
                return window
        return None

    def _book_cost(self, force: bool = False) -> None:
        call = self._call
        reply = self._reply
        cost_usd = max(call.reserved, reply.guess) if reply.cost is None else reply.cost
        is_estimate = reply.cost is None or reply.is_estimate
        if force or (cost_usd, is_estimate, reply.tokens) != (call.cost, call.estimated, call.tokens):
            call.cost = cost_usd
            call.estimated = is_estimate
            call.tokens = dict(reply.tokens)
            self._ctx.journal.book(self._ctx.run, call)
