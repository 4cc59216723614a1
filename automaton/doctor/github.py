"""Whether the work that needs GitHub can reach it."""

from collections.abc import Iterator

from automaton.config import home_directory
from automaton.doctor.result import Check
from automaton.github.api import Refused, Unreachable
from automaton.github.client import Hub
from automaton.planning.input_loader import Gatherer
from automaton.project import Project
from automaton.supervisor.github_sync import watching


def of(project: Project) -> Iterator[Check]:
    control, subject = project.control(), str(project.root)
    deliveries = {control.charter.delivery, *(entry.delivery or "branch" for entry in control.entries)}
    if deliveries == {"branch"} and not watching(Gatherer(project)):
        return
    hub = Hub(project)
    try:
        said = f"gh is logged in as {hub.login}, who {{}} write to {hub.repository.full_name}"
        if hub.repository.permissions.get("push", True):
            yield Check("github", subject, "ok", said.format("may"))
        else:
            yield Check("github", subject, "failed", said.format("may not"), "get write access, or log in as another")
    except Unreachable as error:
        yield Check("github", subject, "warning", str(error).rstrip("."), "run doctor again later")
    except Refused as error:
        message, _, fix = str(error).rstrip(".").rpartition(". ")
        message, fix = (message, fix) if message else (fix, "mend that")
        if error.status == 401:
            fix += (
                f"; where a scheduler cannot reach gh's login, put GH_TOKEN=... in {project.home / home_directory.KEYS}"
            )
        yield Check("github", subject, "failed", message, fix)
