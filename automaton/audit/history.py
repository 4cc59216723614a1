"""What the journal shows: spend, proposals, branches and recent runs."""

import shlex
from collections.abc import Iterator
from datetime import date, timedelta

from automaton.audit import model_conflicts
from automaton.audit.finding import BRANCH, SANDBOX, SPEND, STALE, Finding
from automaton.config.charter import CAP_KEYS
from automaton.config.loader import Control
from automaton.domain.work_state import Proposal, WorkState
from automaton.git.user_repository import PREFIX
from automaton.planning.input_loader import tonight
from automaton.project import Project
from automaton.proposals.reconcile import notice
from automaton.text import counted, usd

RECENT, WAITING = timedelta(days=14), timedelta(days=7)


def spend(project: Project, control: Control) -> Iterator[Finding]:
    used, caps = project.spend(tonight(control), [loop.id for loop in control.loops]), control.charter.caps
    limits = [(key, "the project", used.project[period], caps[period], key) for period, key in CAP_KEYS.items()]
    limits.append((CAP_KEYS["night"], "the night before", used.last_night, caps["night"], CAP_KEYS["night"]))
    for period, key in CAP_KEYS.items():
        if used.machine[period] > used.project[period] or period in control.machine_caps:
            limits.append(("config.toml", "the machine", used.machine[period], used.machine_caps[period], key))
    for loop in control.loops:
        if loop.status == "active" and (total := loop.budget_loop_total_usd) is not None:
            limits.append((loop.id, "the loop", used.loops[loop.id].total, total, "budget_loop_total_usd"))
    for subject, spender, spent, cap, key in limits:
        if spent > cap:
            message = f"{spender} spent {usd(spent)}, and {key} is {usd(cap)}"
            yield Finding(
                SPEND, subject, message, f"see what cost it in `automaton log`; lower budgets, or raise {key}"
            )


def proposals(project: Project, control: Control) -> Iterator[Finding]:
    branches = project.repo.branches()
    states = notice(project, branches)
    busy = {run.work for run in project.journal.open_runs()}
    for work, state in states.items():
        if state.proposal:
            yield from _stale(project, work, state.proposal, tonight(control))
    for branch, tip in branches.tips.items():
        work = branch.removeprefix(PREFIX)
        # A run may be delivering just now; and `reject` keeps the operator's own commits on a branch of its naming.
        if work == branch or work in busy or branch.endswith(f"-yours-{tip[:7]}"):
            continue
        state = states.get(work, WorkState())
        undelivered = project.journal.run(state.undelivered or 0)
        if tip in (state.settled_tip, undelivered and undelivered.approved, state.proposal and state.proposal.tip):
            continue
        if state.proposal:
            approved, name = state.proposal.tip[:12], shlex.quote(branch)
            fix = f"read `git diff {approved} {name}` before you accept it, or `git branch -f {name} {approved}`"
            yield Finding(BRANCH, work, f"{branch} is at {tip[:12]}, but {approved} was approved", fix)
            continue
        bases = filter(None, (branches.tips.get(name or "") for name in (state.base, branches.default)))
        if not any(project.repo.git.is_ancestor(tip, base) for base in bases):
            yield Finding(BRANCH, work, f"{branch} holds commits that no proposal has", "merge, rename or delete it")


def _stale(project: Project, work: str, proposal: Proposal, night: date) -> Iterator[Finding]:
    first, name = project.journal.run(proposal.runs[0]), shlex.quote(work)
    first = project.journal.run(proposal.runs[-1]) if first and first.plan else first  # until then it was being made
    if first and night - date.fromisoformat(first.night) > WAITING:
        message = f"{proposal.branch} has waited since {first.night}"
        yield Finding(STALE, work, message, f"`automaton accept {name}`, or `automaton reject {name}`")


def runs(project: Project, control: Control) -> Iterator[Finding]:
    """Those of the last two weeks, and those that still wait for review."""
    journal, night = project.journal, tonight(control)
    numbers = {run.id for run in journal.summaries(str(night - RECENT), str(night))}
    numbers |= {run for state in journal.states().values() if state.proposal for run in state.proposal.runs}
    found = list(filter(None, map(journal.run, sorted(numbers))))
    fates = {work: journal.fates(work) for work in {run.work for run in found if run.approved}}
    kept = [run for run in found if run.approved and fates[run.work].get(run.id) not in ("rejected", "undone")]
    yield from model_conflicts.in_runs(kept, control)
    bare: dict[str, list[str]] = {}
    for run in found:
        if "no-sandbox" in run.flags and (run.attempts or run.triaged):
            bare.setdefault(run.work, []).append(run.name)
    for work, names in bare.items():
        message = f"{counted(len(names), 'run')} had no sandbox, the last being {names[-1]}"
        yield Finding(SANDBOX, work, message, "keep the sandbox on, and replace any key that those agents could read")
