"""The part of `install` that hands this shell's keys over to the scheduler."""

import os
from contextlib import suppress

import click

from automaton.cli.context import Shell
from automaton.config import home_directory
from automaton.doctor import credentials
from automaton.doctor.agents import serving, subject_of
from automaton.doctor.result import Check
from automaton.errors import Refusal
from automaton.project import Project


def offer_to_save(shell: Shell, projects: list[Project]) -> None:
    names = sorted({name for _, _, found in _unsaved(projects) for name in found.names})
    if not names or not shell.can_ask():
        return
    home, listed = projects[0].home, " and ".join(names)
    question = (
        f"A scheduler cannot see this shell's {listed}. Save to {home / home_directory.KEYS}, which only you can read?"
    )
    if click.confirm(question, True, err=True):
        home_directory.save_keys(home, {name: os.environ[name] for name in names})


def checks(projects: list[Project]) -> list[Check]:
    """What a doctor that the scheduler starts cannot know: that the missing key is right here."""
    found = {subject: each.check(project, subject, True) for project, subject, each in _unsaved(projects)}
    return list(found.values())


def _unsaved(projects: list[Project]) -> list[tuple[Project, str, credentials.Unsaved]]:
    found = []
    for project in projects:
        with suppress(Refusal):  # which the doctor reports
            for model in serving(project):
                found += [(project, subject_of(model), each)] if (each := credentials.unsaved(project, model)) else []
    return found
