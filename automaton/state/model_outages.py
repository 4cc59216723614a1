"""Remembering that a model cannot answer, so that one failure is not paid for, or reported, by each piece of work."""

from automaton import clock, secrets
from automaton.domain.run import Trouble
from automaton.domain.work_state import Outage, PlanUse
from automaton.harness.base import Harness
from automaton.storage.project_store import Journal
from automaton.text import one_line

FIRST_WAIT, LONGEST_WAIT, LONGEST_LIMIT = 600, 4 * 3600, 32 * 86400
NEEDS_THE_OPERATOR = (Trouble.LOGIN, Trouble.UNKNOWN)


def plan(journal: Journal, agent: Harness) -> PlanUse | None:
    use = journal.plans().get(agent.model.provider) if agent.billing == "login" else None
    return use if use and use.resets_at > clock.now().timestamp() else None


def known(journal: Journal, agent: Harness, floor: float) -> Outage | None:
    """The last that was heard, whether or not it still holds. `floor` is the part of a plan to leave unused."""
    if (use := plan(journal, agent)) and use.left_percent < max(floor, 1e-6):
        left = f"{max(use.left_percent, 0):.0f}% of the {agent.model.provider} plan is left"
        return Outage(Trouble.LIMIT, f"{left}, and plan_floor_percent keeps {floor:g}% for you", use.resets_at)
    every = journal.outages()
    return max((every[key] for key in _keys(agent) if key in every), key=lambda each: each.until, default=None)


def to_mend(journal: Journal, agent: Harness) -> dict[str, Outage]:
    every = journal.outages()
    return {key: every[key] for key in _keys(agent) if key in every and every[key].trouble in NEEDS_THE_OPERATOR}


def holds(outage: Outage | None) -> bool:
    return bool(outage and outage.until > clock.now().timestamp())


def note(journal: Journal, agent: Harness) -> Outage | None:
    """Record what a call showed. The wait doubles each time that the model fails again."""
    reply, (account, own), now = agent.reply, _keys(agent), clock.now().timestamp()
    note_plan(journal, agent)
    every = journal.outages()
    if not reply.trouble or reply.trouble == Trouble.CRASH:
        if reply.tokens or not reply.trouble:
            journal.forget_outages([key for key in (account, own) if key in every])
        return None
    key = account if reply.trouble == Trouble.LOGIN else own
    count = every[key].count + 1 if key in every and every[key].until > now - 4 * LONGEST_WAIT else 1
    resets = reply.retry_at or (reply.plan.resets_at if reply.plan and reply.plan.left_percent <= 0 else 0)
    told = reply.trouble == Trouble.LIMIT and resets > now
    until = min(resets, now + LONGEST_LIMIT) if told else now + min(FIRST_WAIT * 2 ** min(count - 1, 9), LONGEST_WAIT)
    outage = Outage(reply.trouble, explain(agent), until, count, every[key].since if key in every else now)
    journal.set_outage(key, outage)
    return outage


def note_plan(journal: Journal, agent: Harness) -> None:
    if (plan := agent.reply.plan) and agent.billing == "login":
        plan.resets_at = min(plan.resets_at, clock.now().timestamp() + LONGEST_LIMIT)
        journal.set_plan(agent.model.provider, plan)


def try_again(journal: Journal) -> None:
    """An operator who starts work by hand has probably just mended something. A limit is not theirs to mend."""
    now = clock.now().timestamp()
    for key, outage in journal.outages().items():
        if outage.trouble != Trouble.LIMIT and outage.until > now:
            outage.until = now
            journal.set_outage(key, outage)


def _keys(agent: Harness) -> tuple[str, str]:
    return agent.account, f"{agent.account} {agent.model.name}"


def explain(agent: Harness) -> str:
    name, provider = agent.model.name, agent.model.provider
    said = secrets.mask(one_line(agent.reply.failure.removeprefix("failed: "), 300)).rstrip(".")
    if agent.reply.trouble == Trouble.LOGIN:
        return f"the {provider} {agent.billing} does not work ({said}). To fix it, {agent.describe_login_fix()}"
    if agent.reply.trouble == Trouble.UNKNOWN:
        return f"{provider} has no model {name} ({said}). Correct its name in models.json"
    state = "at a usage limit" if agent.reply.trouble == Trouble.LIMIT else "overloaded or out of reach"
    return f"{name} is {state} ({said})"
