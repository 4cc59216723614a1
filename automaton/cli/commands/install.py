import os
import sys
from typing import Any

import click
from msgspec import json

from automaton import clock
from automaton.cli import credential_setup
from automaton.cli.context import F, Shell, verb
from automaton.config import home_directory
from automaton.config.charter import Charter
from automaton.planning.night_window import CATCH_UP_MARGIN
from automaton.project import Project, every
from automaton.schedule import diagnostic_run, jobs, stub
from automaton.schedule.backends import SCHEDULERS
from automaton.schedule.install import Wanted, install, wanted
from automaton.schedule.jobs import JOBS, NIGHT
from automaton.text import period

POLLS = [str(minutes) for minutes in range(1, 61) if not 60 % minutes]


def choosing(function: F) -> F:
    which = click.Choice(list(SCHEDULERS), case_sensitive=False)
    function = click.option("--scheduler", type=which, help="By default, the one this machine uses.")(function)
    return click.argument("job", type=click.Choice(list(JOBS), case_sensitive=False), required=False)(function)


@verb("install")
@choosing
@click.option("--interval", type=click.IntRange(60, 366 * jobs.DAY), metavar="SECONDS", help="The job's period.")
@click.option("--poll", type=click.Choice(POLLS), metavar="MINUTES", help="How often to ask whether it is due.")
@click.option("--dry-run", is_flag=True, help="Print the files, and change nothing.")
@click.option("--no-doctor", is_flag=True, help="Do not run doctor as the scheduler would.")
def command(
    shell: Shell,
    job: str | None,
    scheduler: str | None,
    interval: int | None,
    poll: str | None,
    dry_run: bool,
    no_doctor: bool,
) -> None:
    """Have the system run every night by itself.

    It schedules the night, the rule agents and the cleanup, or only the job that you name.
    """
    if interval and not job:
        raise click.UsageError("--interval is one job's period. Name the job: automaton install rule-scan --interval S")
    home, chosen = home_directory.locate(), [JOBS[job]] if job else JOBS.values()
    planned = [wanted(home, each, scheduler, interval, int(poll or 0)) for each in chosen]
    if dry_run:
        _show(shell, planned)
        return
    project, had_night = shell.current(), any(jobs.installed(home, name) for name in (NIGHT.name, jobs.DAEMON))
    done = [_entry(each, install(each)) for each in planned]
    if project:
        home_directory.register(home, project.root)
    if (home / home_directory.KEYS).exists():
        (home / home_directory.KEYS).chmod(0o600)
    projects = every(home, project)[0]
    credential_setup.offer_to_save(shell, projects)
    notes = _notes(planned, project, projects)
    for each in projects if NIGHT in chosen else ():
        with each.journal.changing_own() as own:  # from now on nights are owed, and none before
            own.first_poll = (had_night and own.first_poll) or f"{clock.now():%Y-%m-%dT%H:%M:%S}"
    text = "\n".join([*map(_line, done), "", *notes])
    if no_doctor:
        shell.emit({"jobs": done, "notes": notes, "doctor": None}, text)
    else:
        _diagnose(shell, planned[0], projects, {"jobs": done, "notes": notes}, text)


def _diagnose(shell: Shell, first: Wanted, projects: list[Project], data: dict[str, Any], text: str) -> None:
    from automaton.cli.commands.doctor import render
    from automaton.doctor.result import Check, Diagnosis

    scheduler = first.record.scheduler
    if not shell.as_json:
        shell.emit(None, f"{text}\n\nRunning doctor as {scheduler} would. It runs each project's check.")
    printed, by_itself = diagnostic_run.diagnose(first.unit, scheduler)
    found = json.decode(printed, type=Diagnosis)
    found.checks = [check for check in found.checks if check.name != "schedule"]  # nothing has polled yet
    found.checks += credential_setup.checks(projects)
    if obstacle := SCHEDULERS[scheduler].obstacle():
        found.checks.append(Check("schedule", scheduler, "failed", *obstacle))
    if not by_itself and scheduler != "cron":
        said = "it did not start doctor, which ran in a bare environment instead"
        found.checks.append(Check("schedule", scheduler, "warning", said, "see in `automaton status` that it polls"))
    found.ok = all(check.status != "failed" for check in found.checks)
    last = "" if found.ok else "\n\nIt is installed, but what failed above would stop work tonight."
    shell.emit(data | {"doctor": found}, render(found) + last)
    if not found.ok:
        sys.exit(1)


def _show(shell: Shell, planned: list[Wanted]) -> None:
    texts = {
        str(path): data.decode("utf-16" if path.suffix == ".xml" else "utf-8", "replace")
        for each in planned
        for path, data in each.contents.items()
    }
    data = {"dry_run": True, "jobs": [_entry(each, False) for each in planned], "files": texts}
    shell.emit(data, "\n".join(f"==> {path} <==\n{text}" for path, text in texts.items()))


def _entry(each: Wanted, changed: bool) -> dict[str, Any]:
    return {
        "job": each.unit.job.name,
        "unit": each.unit.job.label,
        "scheduler": each.record.scheduler,
        "changed": changed,
        "interval_seconds": each.record.period,
        "poll_minutes": each.unit.poll_minutes,
        "files": list(each.record.files),
        "log": str(jobs.log(each.unit.home, each.unit.job.name)),
    }


def _line(entry: dict[str, Any]) -> str:
    how = "Installed" if entry["changed"] else "Already installed"
    when = f"every {period(entry['interval_seconds'])}, polled every {period(entry['poll_minutes'] * 60)}"
    return f"{how}: {entry['job']}, with {entry['scheduler']}; {when}."


def _notes(planned: list[Wanted], project: Project | None, projects: list[Project]) -> list[str]:
    home, names = planned[0].unit.home, ", ".join(each.root.name for each in projects)
    notes = [f"It covers {names}." if projects else "No project is registered yet. Run `automaton init` in one."]
    if any(each.unit.job == NIGHT for each in planned):
        notes += _sleep(project.control().charter if project else Charter())
    notes += filter(None, [SCHEDULERS[planned[0].record.scheduler].caveat()])
    if any(map(stub.has_password, os.environ)):
        notes.append(
            "Your proxy's address has a password, so it is in no stub. "
            f"Put HTTPS_PROXY in {home / home_directory.KEYS}."
        )
    return [*notes, f"Logs are in {jobs.log(home, '').parent}."]


def _sleep(charter: Charter) -> list[str]:
    hours = f"Nights run from {charter.night_starts:%H:%M} to {charter.night_ends:%H:%M}"
    last_start = clock.now().replace(hour=charter.night_starts.hour, minute=charter.night_starts.minute)
    later = (
        f"If it wakes later, the night is caught up until {last_start - CATCH_UP_MARGIN:%H:%M}, provided that over "
        "half of a subscription is left, if one pays. After that it is missed, and status says so."
    )
    return [
        f"{hours}, and keep the machine awake. On battery they wait below {charter.battery_floor_percent:g}%.",
        "A closed lid stops a night, and nothing here wakes a sleeping machine. Leave it open, awake and plugged in.",
        later if charter.catch_up else "catch_up is off, so a night that is slept through is missed.",
    ]
