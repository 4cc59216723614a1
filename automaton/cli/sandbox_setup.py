"""The part of `init` that gets a sandbox ready."""

import shlex

import click

from automaton.cli.context import Shell
from automaton.errors import Refusal
from automaton.sandbox import backends, sandbox_runtime


def offer_install(shell: Shell) -> None:
    """Only a person at a terminal is asked. Anyone else gets the command from the self-test."""
    home = shell.project.home
    needed = backends.chosen(shell.project.control().charter.sandbox) is backends.SEATBELT
    if not needed or sandbox_runtime.is_installed(home) or not shell.can_ask():
        return
    if click.confirm(
        f"The sandbox needs one package. Run `{shlex.join(sandbox_runtime.install_command(home))}`?", True, err=True
    ):
        try:
            sandbox_runtime.install(home)
        except Refusal as error:
            shell.note(str(error))
