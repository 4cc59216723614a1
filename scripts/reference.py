"""Print docs/commands.md from each command's --help. A test fails while that page is stale.

.venv/bin/python scripts/reference.py > docs/commands.md
"""

from collections.abc import Iterator

import click

from automaton.cli.main import automaton

OPENING = """# Commands

This page is each command's `--help`, less `--json` and `--project DIR`, which they all take.
[Scripting](scripting.md) has the exit codes and the JSON. `scripts/reference.py` writes it.
"""


def sections(command: click.Command, name: str, parent: click.Context | None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100)
    if parent:
        command.params = [each for each in command.params if each.name not in ("as_json", "folder")]
        command.add_help_option = False
    heading = f"## {context.command_path.removeprefix('automaton ')}\n\n" if parent else ""
    yield f"{heading}```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for verb in command.list_commands(context):
            yield from sections(command.get_command(context, verb), verb, context)


print(OPENING, *sections(automaton, "automaton", None), sep="\n", end="")
