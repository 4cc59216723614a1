"""The inbox on a terminal: one item at a time, and one key for each decision."""

import shutil
from collections import Counter
from collections.abc import Mapping

import click

from automaton import inbox, process
from automaton.actions import inbox_actions
from automaton.cli.terminal import inbox_item
from automaton.cli.terminal.keyboard import Keyboard
from automaton.errors import Refusal
from automaton.inbox import Item
from automaton.project import Project
from automaton.proposals import decisions
from automaton.text import counted

LEAST_DIFF_LINES = 4


def step_through(items: list[Item], projects: Mapping[str, Project]) -> None:
    done, keyboard = Counter[str](), Keyboard()
    for number, item in enumerate(items, 1):
        chosen = _one(keyboard, item, projects.get(item.project), f"{number} of {len(items)}")
        if chosen == "quit":
            break
        done[chosen] += 1
    left = len(items) - sum(count for name, count in done.items() if name != "next")
    click.echo(f"\n{counted(len(items) - left, 'decision')} made, {left} left.")


def _one(keyboard: Keyboard, item: Item, project: Project | None, position: str) -> str:
    if project and inbox.is_settled(project, item):
        return "settled"
    width, height = shutil.get_terminal_size()
    lines = inbox_item.card(item, position, width)
    patch = inbox_item.coloured(inbox.changes(project, item)) if project and item.commit else []
    room = max(height - len(lines) - 5, LEAST_DIFF_LINES)
    shown = [
        line if len(line) < 4 * width else click.style(f"{click.unstyle(line)[: 3 * width]}…") for line in patch[:room]
    ]
    more = [click.style(f"… {counted(len(patch) - room, 'more line')}: d shows all", dim=True)] if patch[room:] else []
    above = "\n".join(["", *lines, *([""] if patch else []), *shown, *more, ""])
    actions = {choice.key: choice for choice in inbox_actions.of(item)} if project else {}
    names = {key: choice.name for key, choice in actions.items()} | ({"d": "diff"} if patch else {})
    while True:
        key, above = keyboard.choose(above, names | {"n": "next", "q": "quit"}), ""
        if key in "nq":
            return "next" if key == "n" else "quit"
        if key == "d":
            click.echo_via_pager("\n".join(patch), color=True)
            continue
        try:
            assert project
            choice = actions[key]
            words = _ask(choice.asks) if choice.asks else ""
            said, settled = choice.do(project, item, words) if words or not choice.asks else "", True
        except Refusal as error:
            said, settled = str(error), isinstance(error, decisions.Stale)
        process.interrupted.clear()  # Ctrl-C stops a check, and not the next one too
        click.echo("\n".join(inbox_item.wrapped(said or "Nothing was done.", width)))
        if said and settled:
            return names[key]


def _ask(question: str) -> str:
    click.echo(f"{question} (an empty line goes back)")
    answer: str = click.prompt("", default="", show_default=False, prompt_suffix="> ")
    return answer.strip()
