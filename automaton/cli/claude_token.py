"""The step of `init` and `doctor` that gets a token for a Claude subscription."""

import os
from pathlib import Path

import click

from automaton import process
from automaton.cli.context import Shell
from automaton.config import home_directory
from automaton.config.models import Model
from automaton.errors import Refusal
from automaton.harness import claude
from automaton.harness.base import Unusable
from automaton.sandbox import program_mounts

_TOKEN_PREFIX = "sk-ant-oat"
_QUESTION = "Claude Code needs a token to use your subscription unattended. Run `claude setup-token` now?"


def offer_setup_token(shell: Shell, home: Path, root: Path | None) -> None:
    """If a night would need a token, run `claude setup-token` and save the result. Asks only on a terminal."""
    if not shell.can_ask() or not _is_token_required(shell, home, root):
        return
    program = program_mounts.find(claude.Claude.program_name, root or home)
    if not click.confirm(_QUESTION, True, err=True):
        return
    if exit_code := process.run_on_terminal([str(program), "setup-token"], os.environ):
        shell.note(f"`claude setup-token` exited with {exit_code}. No token was saved.")
        return
    token = click.prompt("Paste the token (it is not shown)", hide_input=True, value_proc=_parse_token, err=True)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    home_directory.save_keys(home, {claude.TOKEN_VARIABLE: token})
    shell.note(f"Saved {claude.TOKEN_VARIABLE} to {home / home_directory.KEYS}, which only you can read.")


def _is_token_required(shell: Shell, home: Path, root: Path | None) -> bool:
    def lacks_token(model: Model, billing: str) -> bool:
        try:
            claude.Claude(model, home_directory.keys(home), billing, root or home)
        except Unusable as error:
            return isinstance(error, claude.SetupTokenRequiredError)
        return False

    try:
        if not lacks_token(Model("claude", "claude"), "login"):
            return False
        if not root:
            return True
        control = shell.project.control()
        models = [model for model in control.roster.possible if model.provider == "claude"]
        return any(lacks_token(model, control.charter.billing) for model in models)
    except Refusal:  # The command itself reports it.
        return False


def _parse_token(text: str) -> str:
    token = "".join(text.split()).removeprefix("export").removeprefix(f"{claude.TOKEN_VARIABLE}=").strip("\"'")
    if not token.startswith(_TOKEN_PREFIX):
        raise click.BadParameter(f"A token from `claude setup-token` starts with {_TOKEN_PREFIX}.")
    return token
