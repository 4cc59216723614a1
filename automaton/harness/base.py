"""What the engine asks of a harness."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from automaton.config.models import Model
from automaton.domain.run import Tokens, Trouble
from automaton.domain.work_state import PlanUse
from automaton.proxy.route import GatewayAccess, Route
from automaton.sandbox.base import Job

Json = dict[str, Any]


class Unusable(ValueError):
    """The model cannot be called. The message has the fix."""


class BadLogin(Unusable):
    """The CLI has an account that cannot be used, and no key may pay in its place."""


class NotInstalled(Unusable):
    pass


class Request(Struct):
    role: str
    prompt: str
    schema: Json  # of the answer
    writable: bool
    sandboxed: bool
    given: Path  # where the files that come with the prompt are
    state: Path  # where the job's writable folder is
    effort: str | None = None  # One of EFFORT_LEVELS, or None for the CLI's own default.
    gateway: GatewayAccess | None = None  # Set for a harness that has a route.


class Reply(Struct):
    """What a call has shown so far."""

    answers: list[Json] = []  # the last one counts
    asides: list[Json] = []  # objects that were not given as answers
    text: str = ""  # an agent's last message, from which a malformed answer can be repaired
    cost: float | None = None  # None until it is known
    guess: float = 0  # at a high price, while the cost is not known
    is_estimate: bool = False  # Part of `cost` is for a response that ended without its usage.
    reported_cost: float = 0  # The CLI's own figure, in USD.
    reported_token_count: int = 0  # The tokens that `reported_cost` covers.
    tokens: dict[str, Tokens] = {}
    models: set[str] = set()  # the names that answered
    action: str = ""
    said: list[str] = []  # its last lines that were not answers
    tools_running: int = 0
    may_run_tool: bool = False  # For a CLI that reports a tool only when it has ended.
    finished: bool = False
    failure: str = ""
    trouble: Trouble | None = None  # set when the failure is not the work's
    died: bool = False  # with no word of why, so it may have been in the middle of a paid request
    retry_at: float = 0  # when a limit lifts, if the API says
    refusals: list[str] = []
    plan: PlanUse | None = None


class Harness(Protocol):
    """One object serves one call."""

    model: Model
    billing: str  # login, key, local, or empty
    account: str  # differs between credentials, and gives none away
    price: float | None  # of a call, where that is known beforehand
    vendor: str | None  # as genai-prices names it
    default_model_names: tuple[str, ...]  # models for a first roster
    route: Route | None  # How its requests pass through the model gateway; None if they cannot.
    expires: float  # its credential, by time.time
    reply: Reply

    def __init__(self, model: Model, keys: Mapping[str, str], billing: str, project: Path) -> None:
        """Raises Unusable. Quick, and without effects: every plan makes one."""

    def prepare_call(self, call_seconds: float) -> None:
        """Get ready for a call that may last this long. If it cannot be made, the reply has the trouble."""

    def build_job(self, request: Request) -> Job: ...

    def read_line(self, line: str, is_error: bool) -> bool:
        """Take in one line of output. Returns whether it belongs in the transcript."""

    def finish_reply(self, exit_code: int) -> None: ...

    def describe_login_fix(self) -> str:
        """What to do when its credential is refused."""


def json_object(line: str) -> Json | None:
    """The object on this line. A key given twice with different values keeps both, as a list, so neither wins."""
    if not line.lstrip().startswith("{"):
        return None
    try:
        found: Json = DECODER.decode(line)
    except (ValueError, RecursionError):
        return None
    return found


def _without_winners(pairs: list[tuple[str, Any]]) -> Json:
    found: Json = {}
    for key, value in pairs:
        found[key] = [found[key], value] if key in found and found[key] != value else value
    return found


DECODER = json.JSONDecoder(object_pairs_hook=_without_winners)


def parse_cost_usd(value: object) -> float | None:
    """A cost that can be believed."""
    return float(value) if type(value) in (int, float) and isinstance(value, int | float) and 0 <= value < 1e9 else None
