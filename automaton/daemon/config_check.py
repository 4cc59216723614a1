"""`daemon --check`: the home's control files, and every registered project's."""

from pathlib import Path

from msgspec import Struct

from automaton.config import home_directory, rules
from automaton.config import models as model_config
from automaton.config.loader import load, read_fallbacks
from automaton.errors import BadControl, Fault
from automaton.project import every
from automaton.storage.database import Database
from automaton.storage.project_store import Journal
from automaton.supervisor import config_alerts
from automaton.supervisor.config_alerts import Found


class Checked(Struct):
    faults: list[Found]
    unsent: str | None  # why a notification failed


def check(home: Path) -> Checked:
    """Notifies those that are new. The night's poll tells of a project that cannot be opened."""
    journal, own, listed = Journal(Database(home), ""), list[Fault](), False
    try:
        own += load(
            {}, read_fallbacks(home / name for name in (home_directory.CONFIG, model_config.FILE, rules.FILE))
        ).faults
        home_directory.registered(home)
        listed = True
    except BadControl as error:
        own += error.faults
    found = [Found(str(home), str(fault)) for fault in dict.fromkeys(own)]
    found += [each for project in every(home, None)[0] for each in config_alerts.of_project(project)]
    return Checked(found, config_alerts.tell(journal, found, complete=listed))
