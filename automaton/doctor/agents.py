"""Each model that a project would call: its program, its login and who pays."""

from collections.abc import Iterator
from contextlib import suppress

from automaton import clock, model_assignment, model_status
from automaton.config import home_directory
from automaton.config.models import DEFAULT_CLIS, MAKER, Model
from automaton.doctor import credentials, programs
from automaton.doctor.errors import guarded, told
from automaton.doctor.result import Check
from automaton.domain.run import Trouble
from automaton.harness.base import Harness, NotInstalled, Unusable
from automaton.harness.base_cli import NO_KEY, Cli
from automaton.harness.claude import Claude
from automaton.harness.command import Command
from automaton.project import Project
from automaton.state import model_outages

_RETRY = "`automaton doctor --live` then tries it"


def serving(project: Project) -> list[Model]:
    """The roster. Without one, the CLI that would serve; or if none can, each that is installed."""
    roster = project.control().roster
    if roster.models:
        return roster.models
    with suppress(model_assignment.NoneUsable):
        return [model_assignment.cast(model_assignment.Wish(roster, (MAKER,)), {}, project.readiness).maker]
    return [model for model in (Model(name, name) for name in DEFAULT_CLIS) if programs.find_program(project, model)]


def subject_of(model: Model) -> str:
    """A CLI's models share its login."""
    return model.name if model.provider in ("command", "localhost") else model.provider


class Agents:
    def __init__(self, scheduled: bool) -> None:
        self.scheduled = scheduled  # by something that has none of this shell's variables
        self._started: dict[object, Check] = {}

    def of(self, project: Project) -> Iterator[Check]:
        if not (listed := serving(project)):
            fix = f"install one, such as `{Claude.how_to_install}`, and put its folder on PATH"
            yield Check("cli", "PATH", "failed", "no agent CLI is installed", fix)
        for model in listed:
            yield from guarded("cli", model.name, self._program(project, model))
            yield from guarded("login", model.provider, self._account(project, model))

    def _program(self, project: Project, model: Model) -> Iterator[Check]:
        if program := programs.find_program(project, model):
            charter = project.control().charter
            key = repr((program, charter.sandbox, charter.read_paths, charter.env))
            if key not in self._started:
                self._started[key] = programs.check_program(project, model, program)
            yield self._started[key]

    def _account(self, project: Project, model: Model) -> Iterator[Check]:
        subject = subject_of(model)
        try:
            agent = project.agent(model)
        except Unusable as error:
            yield told("cli" if isinstance(error, NotInstalled) else "login", subject, str(error))
            return
        if unsaved := credentials.unsaved(project, model):
            yield unsaved.check(project, subject, self.scheduled)
        agent.prepare_call(0)
        yield from _login(project, agent, subject)
        if isinstance(agent, Cli) and not agent.route:
            message = "it bypasses the model gateway, so its agent can read its credential and spend with it unmetered"
            yield Check("gateway", subject, "warning", message, "list another provider's model in models.json")
        if isinstance(agent, Cli):
            yield Check("billing", subject, "ok", _billing(agent, project.control().charter.billing))


def _login(project: Project, agent: Harness, subject: str) -> Iterator[Check]:
    if outage := model_status.hindrance(project, agent):
        if agent.reply.trouble:
            own = outage.message if outage.trouble == Trouble.LOGIN else agent.reply.failure.removeprefix("failed: ")
            yield told("login", subject, own)
        elif outage.trouble in model_outages.NEEDS_THE_OPERATOR:
            yield told("login", subject, f"at its last call, {outage.message}; {_RETRY}")
        else:
            wait = f"wait: it is tried again from {clock.at(outage.until):%Y-%m-%d %H:%M}"
            yield Check("login", subject, "warning", outage.message, wait)
    elif isinstance(agent, Command):
        for name in (name for name in agent.model.env if name not in agent.env):
            fix = f"put {name}=... in {project.home / home_directory.KEYS}, or take it out of models.json"
            yield Check("login", subject, "warning", f"its env lists {name}, which is not set", fix)
    elif isinstance(agent, Cli) and agent.credential is not NO_KEY:
        plan = model_outages.plan(project.journal, agent)
        left = f"; {plan.left_percent:.0f}% of the plan is left" if plan else ""
        yield Check("login", subject, "ok", f"{_credential(agent)} is there{left}")


def _credential(agent: Cli) -> str:
    return agent.credential.variable or f"{agent.title}'s stored {agent.credential.billing}"


def _billing(agent: Cli, setting: str) -> str:
    if agent.billing == "local":
        return "it is free: the server is local"
    if agent.credential is NO_KEY:
        return f"no key is sent to {agent.url}"
    if setting != "auto":
        why = f"CHARTER.md says billing: {setting}"
    elif agent.billing == "login":
        why = "a login goes before a key"
    else:
        why = "models.json gives it its own key or address" if agent.has_other_endpoint else "there is no login"
    pays = "your subscription pays" if agent.billing == "login" else f"each token is charged to {_credential(agent)}"
    unused = [name for name in agent.key_names if agent.keys.get(name) and name != agent.credential.variable]
    return "; ".join([f"{pays}, because {why}", *(f"{name} is set, but no agent gets it" for name in unused)])
