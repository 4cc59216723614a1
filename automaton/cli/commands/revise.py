import click
from msgspec import structs

from automaton.cli.context import Shell, verb
from automaton.cli.id_arguments import run_or_work
from automaton.domain.run import Reason, Skip
from automaton.planning.input_loader import Gatherer
from automaton.planning.planner import plan
from automaton.project import Project
from automaton.proposals import decisions
from automaton.serialization import get_encoded_fields
from automaton.work.spec_builder import standing


@verb("revise")
@click.argument("name", metavar="ID")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
def command(shell: Shell, name: str, words: tuple[str, ...]) -> None:
    """Send a proposal back, or answer a maker's question."""
    done = decisions.revise(shell.project, run_or_work(shell.project, name)[0], " ".join(words))
    held = why_not(shell.project, done.work)
    shell.emit(get_encoded_fields(done) | {"held": held}, said(done, held))


def why_not(project: Project, work: str) -> Skip | None:
    """What would keep the work from running tonight, whatever else is planned."""
    facts = Gatherer(project, manual=True).facts()
    if not (entries := [entry for entry in facts.entries if entry.id == work]):
        return Skip(work, Reason.INACTIVE, "it is in no control file; put it back, or give `automaton run` its name")
    planned = plan(entries, facts)
    if not planned.runs:
        return planned.skipped[0]
    unattended = standing(entries[0], structs.replace(facts.terms, manual=False))  # it may not be under Tonight
    return unattended if isinstance(unattended, Skip) else None


def said(done: decisions.Done, held: Skip | None) -> str:
    noted = f"{done.work} has your {'answer' if done.decision == 'answered' else 'words'}"
    if held:
        return f"{noted}, but cannot run yet ({held.reason}): {held.detail}"
    return f"{noted}, and runs again tonight. To run it now: automaton run {done.work}"
