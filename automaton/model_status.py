"""The models as the operator sees them: what is installed, who would fill each role, and a first roster."""

import json
from contextlib import suppress
from functools import cache
from math import inf

from msgspec import Struct

from automaton import harness, model_assignment
from automaton.config import models as model_config
from automaton.config.models import CHECKER, CLIS, DEFAULT_CLIS, MAKER, Model
from automaton.domain.work_state import Outage
from automaton.harness.base import Harness, NotInstalled, Unusable
from automaton.harness.pricing import is_priced
from automaton.project import Project
from automaton.state import model_outages


class Standing(Struct, kw_only=True):
    name: str
    provider: str
    location: str = "remote"
    installed: bool = True
    logged_in: bool = False
    billing: str | None = None
    ready: bool = False
    problem: str | None = None
    priced: bool | None = None  # None where only a call can tell
    plan_left_percent: float | None = None


class Lineup(Struct):
    mode: str
    default: str | None
    models: list[Standing]
    roles: dict[str, str | None]
    unfilled: dict[str, str]  # why, by group of roles
    clis: list[Standing]


UNGATED_CLI_PROBLEM = (
    "It is not used by default, because its agent can read its credential and spend with it unmetered. "
    "Use claude, codex, copilot, gemini or opencode, or list it in models.json to accept that"
)
GROUPS = {
    "orders and loops": (MAKER, CHECKER),
    "tasks": model_config.TASK_ROLES,
    "rule agents": model_config.RULE_ROLES,
}


def lineup(project: Project) -> Lineup:
    listed, readiness = project.control().sound().roster, cache(project.readiness)
    roles: dict[str, str | None] = {}
    unfilled, filled = {}, dict[str, list[str]]()
    for group, wanted in GROUPS.items():
        try:
            cast = model_assignment.cast(model_assignment.Wish(listed, wanted), filled, readiness).models
        except (model_assignment.Conflict, model_assignment.NoneUsable) as error:
            cast, unfilled[group] = {}, str(error)
        roles |= {model_assignment.TITLES.get(role, role): cast[role].name if cast else None for role in wanted}
        filled |= {role: [model.name] for role, model in cast.items()}
    shown = [_standing(project, model, probe=True) for model in listed.models]
    clis = [_standing(project, Model(name, name), probe=not listed.models) for name in CLIS]
    for cli in clis:
        is_listed = any(model.provider == cli.provider for model in listed.models)
        if cli.installed and cli.provider not in DEFAULT_CLIS and not is_listed:
            cli.ready = False
            cli.problem = UNGATED_CLI_PROBLEM
    return Lineup(model_assignment.mode(listed), listed.default, shown, roles, unfilled, clis)


def first_roster(project: Project) -> bytes | None:
    """One model from each CLI that is installed, those on a subscription first; and a second where only one works."""
    found = [each for name in DEFAULT_CLIS if (each := _standing(project, Model(name, name), probe=False)).installed]
    found.sort(key=lambda each: (not each.logged_in, each.billing != "login"))
    offers = {each.provider: _usual(project, each.provider) for each in found}
    chosen: dict[str, str] = {}

    def take(provider: str) -> None:
        fresh = [name for name in offers[provider] if not any(model_assignment.same(name, other) for other in chosen)]
        vendors = {model_assignment.vendor(name) for name in chosen}
        for name in sorted(fresh, key=lambda name: model_assignment.vendor(name) in vendors)[:1]:
            chosen[name] = provider

    for each in found:
        take(each.provider)
    working = [each.provider for each in found if each.logged_in] or list(offers)
    if working and sum(provider in working for provider in chosen.values()) < 2:
        take(working[0])
    if not chosen:
        return None
    entries = ",\n".join(f"    {json.dumps({'name': name, 'provider': its})}" for name, its in chosen.items())
    return f'{{\n  "default": "{next(iter(chosen))}",\n  "advised": true,\n  "models": [\n{entries}\n  ]\n}}\n'.encode()


def _usual(project: Project, provider: str) -> tuple[str, ...]:
    with suppress(Unusable):
        return project.agent(Model(provider, provider)).default_model_names
    return harness.get_harness_class(provider).default_model_names


def hindrance(project: Project, agent: Harness) -> Outage | None:
    """What `prepare_call` has just found, or else what is remembered and still matters."""
    if agent.reply.trouble:
        return Outage(agent.reply.trouble, model_outages.explain(agent), inf)
    outage = project.outage(agent)
    return (
        outage
        if outage and (model_outages.holds(outage) or outage.trouble in model_outages.NEEDS_THE_OPERATOR)
        else None
    )


def _standing(project: Project, model: Model, probe: bool) -> Standing:
    """To `probe` is to do what precedes a call: renew an expired login, or knock at a local server."""
    found = Standing(name=model.name, provider=model.provider, location=model.location)
    try:
        agent = project.agent(model)
    except Unusable as error:
        found.installed, found.problem = not isinstance(error, NotInstalled), str(error)
        return found
    if probe:
        agent.prepare_call(0)
    outage = hindrance(project, agent)
    trouble, found.problem = (outage.trouble, outage.message) if outage else (None, None)
    plan = model_outages.plan(project.journal, agent)
    found.logged_in, found.billing, found.ready = trouble != "login", agent.billing or None, not found.problem
    found.priced = is_priced(agent.model, agent.vendor)
    found.plan_left_percent = round(plan.left_percent, 1) if plan else None
    return found
