"""The scheduled jobs, with one more for each loop. Loops have no unit of their own: the night's runs them."""

from typing import Any

from msgspec import structs

from automaton.domain.run import Reason
from automaton.queries.loops import standing
from automaton.schedule.job_status import DISABLED, MISCONFIGURED, JobStatus
from automaton.schedule.jobs import DAY, NIGHT, POLL_MINUTES
from automaton.serialization import get_encoded_fields
from automaton.status import Status

LOOP = "loop"
ICONS = {NIGHT.name: "🌙", "rule-scan": "📝", "rule-review": "📋", "cleanup": "🧹", LOOP: "🔄"}


def of(status: Status) -> list[dict[str, Any]]:
    night = next(job for job in status.jobs if job.kind == NIGHT.name)
    loops = [_loop(loop, night, status) for loop in status.loops if loop["file"]]
    return [job | {"project": status.project} for job in (*map(view, status.jobs), *loops)]


def view(job: JobStatus) -> dict[str, Any]:
    return get_encoded_fields(job) | {"icon": ICONS[job.kind]}


def _loop(loop: dict[str, Any], night: JobStatus, status: Status) -> dict[str, Any]:
    its = standing(loop, status)
    halt = its["halted"]
    job = structs.replace(night, kind=LOOP, label=f"Loop: {loop['id']}", last_run=None, last_result="")
    job.interval_seconds = loop["cadence_nights"] * DAY or POLL_MINUTES * 60
    job.next_run = night.next_run if its["planned"] else None
    if halt or loop["status"] != "active":
        job.status = MISCONFIGURED if halt and halt.reason == Reason.INVALID else DISABLED
        job.problem, job.fix = halt.detail if halt else f"its status is {loop['status']}", ""
    found = view(job) | {"name": loop["id"], "iterations": loop["iterations"], "halted": halt and halt.reason}
    if ran := [target for target in loop["targets"].values() if target["last_run"]]:
        last = max(ran, key=lambda target: target["last_run"])
        found |= {"last_run": last["last_run"], "last_result": last["outcome"] or ""}
    return found
