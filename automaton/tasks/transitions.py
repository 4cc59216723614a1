"""Making a task, moving it and claiming it. Each is checked in full before anything is written."""

import os
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from automaton import clock, model_assignment
from automaton.config.models import Roster
from automaton.errors import BadInput, Refusal
from automaton.tasks import phases, store
from automaton.tasks.phases import ARTIFACTS, COMPLETE, HUMAN, IMPLEMENT, REFEREE, REVIEWS
from automaton.tasks.store import Settings, Shelf, TaskFolder


class Place(Struct):
    """Where a task stands after a command."""

    task: str
    phase: str
    model: str | None
    artifact: str | None  # what the phase must leave
    claimant: str | None = None


def create(shelf: Shelf, name: str, goal: str, settings: Settings, first: Callable[[], None]) -> TaskFolder:
    """`first` is the journal's part. It comes once nothing is refused, so that a crash leaves a command to repeat."""
    if not store.NAME.fullmatch(name) or name.lower() == store.ARCHIVE:
        raise BadInput(f"{name!r} cannot name a task. Use up to 64 letters, digits, - and _, as in fix-login.")
    task = TaskFolder(shelf, f"{store.FOLDER}/{name}")
    with task.lock():
        if other := shelf.get(name):
            raise Refusal(f"There is already a task {other.name}, in {other.path}. Choose another name.")
        draft = TaskFolder(shelf, f"{store.FOLDER}/.{name}.new")
        draft.write(store.GOAL, f"{goal}\n" if goal else "")
        settings.made = os.urandom(6).hex()
        _enter(draft, settings, phases.NEW)
        first()
        draft.path.rename(task.path)
    return task


def shortage(roster: Roster, track: str) -> str | None:
    """Why this roster cannot give every review of the track to an independent model."""
    needed = f"The {track} track needs {'four' if track == 'full' else 'two'} different models"
    quick = ", or use --track quick, which needs two" if track == "full" else ""
    if model_assignment.mode(roster) == "single":
        return f"{needed}, and there is one, which will review its own work. List more in models.json{quick}."
    try:
        model_assignment.assign(model_assignment.Wish(roster, phases.roles(track, IMPLEMENT)), {}, lambda *_: "")
    except (model_assignment.Conflict, model_assignment.NoneUsable) as error:
        return f"{needed}: {error}{quick}."
    return None


def transition(task: TaskFolder, to: str, roster: Roster, named: str | None, first: Callable[[], None]) -> Place:
    """`first` is as in `create`."""
    with task.lock():
        check(task, to)
        filled, settings = filled_on(task, to), task.settings()
        if named and to not in ARTIFACTS:
            raise Refusal(f"No model works in {to}. Leave out --model.")
        model = _choose(roster, settings, to, filled, named) if to in ARTIFACTS else None
        first()
        move(task, to, model, named=bool(named))
    return _place(task, to, model)


def claim(task: TaskFolder, claimant: str, roster: Roster, named: str | None) -> Place:
    with task.lock():
        phase, settings, implementers = task.phase(), task.settings(), task.implementers()
        if phase not in ARTIFACTS:
            raise Refusal(f"{task.name} is in {phase}, where there is no work to claim. {_ways(task, phase)}")
        has_implemented = claimant.lower() in map(str.lower, implementers)
        if phase in REVIEWS and has_implemented:
            fix = "Have another person or agent claim it, with --as NAME or --model NAME"
            raise Refusal(f"{claimant} implemented {task.name}, and so cannot do its {phase}. {fix}.")
        filled = task.filled()
        if named and settings.unused in filled.get(IMPLEMENT, ()) and not task.has(IMPLEMENT):
            filled[IMPLEMENT].remove(settings.unused)
        with task.together():
            if model := _choose(roster, settings, phase, filled, named):
                record(task, phase, [model], filled)
                settings.named |= {phase: model} if named else {}
            settings.unused = ""
            task.set_settings(settings)
            if phase == IMPLEMENT and not has_implemented:
                task.write(store.IMPLEMENTER, "".join(f"{each}\n" for each in [*implementers, claimant]))
    return _place(task, phase, model, claimant)


def check(task: TaskFolder, to: str) -> None:
    """Raises Refusal, with what would work."""
    phase = task.phase()
    if to not in phases.following(task.settings().track, phase):
        stays = f"is already in {to}" if to == phase else f"cannot go from {phase} to {to}"
        raise Refusal(f"{task.name} {stays}. {_ways(task, phase)}")
    # A stop is always possible, and is no way round a phase.
    lacking = task.missing(to) if phase == HUMAN else [] if to == HUMAN or task.has(phase) else [ARTIFACTS[phase]]
    if lacking:
        raise Refusal(f"{task.name} cannot go to {to} yet. Write {' and '.join(lacking)} in {task.path} first.")
    if to == COMPLETE and not phases.passed(task.text(ARTIFACTS[REFEREE])):
        wanted = f"{task.path / ARTIFACTS[REFEREE]} must have exactly one line that is a verdict, `Verdict: PASS`"
        raise Refusal(f"{task.name} is not complete: {wanted}. If it failed, go back to {IMPLEMENT}.")


def filled_on(task: TaskFolder, to: str) -> dict[str, list[str]]:
    """Reviews are about one implementation, so a return to it or before it frees their models."""
    return {role: names for role, names in task.filled().items() if not (role in REVIEWS and _undoes_reviews(to))}


def move(task: TaskFolder, to: str, model: str | None = None, named: bool = False) -> None:
    """Only the lock's holder may call this."""
    settings = task.settings()
    if task.phase() in (HUMAN, COMPLETE):
        settings.failures = 0
    is_new = to == IMPLEMENT and not named and model not in task.filled().get(IMPLEMENT, ())
    settings.unused = model if model and is_new else ""
    with task.together():
        if _undoes_reviews(to) and not _undoes_reviews(task.phase()):
            _put_away_reviews(task)
            settings.answered = {}
            if (filled := filled_on(task, to)) != task.filled():
                task.set_filled(filled)
            settings.named = {role: name for role, name in settings.named.items() if role not in REVIEWS}
        record(task, to, [model] if model else [])
        if named and model:
            settings.named[to] = model
        _enter(task, settings, to)


def record(task: TaskFolder, role: str, names: list[str], filled: dict[str, list[str]] | None = None) -> None:
    """Every model that ever implemented stays an implementer. Any other role has its latest model."""
    filled = task.filled() if filled is None else filled
    names = list(dict.fromkeys([*(filled.get(role, []) if role == IMPLEMENT else []), *names]))
    if names and names != filled.get(role):
        task.set_filled(filled | {role: names})


def _undoes_reviews(to: str) -> bool:
    return phases.PHASES.index(to) <= phases.PHASES.index(IMPLEMENT)


def _put_away_reviews(task: TaskFolder) -> None:
    """None may vouch for the next implementation."""
    if reviews := [ARTIFACTS[each] for each in REVIEWS if task.has(each)]:
        folder = f"{store.ROUNDS}/{task.rounds() + 1}"
        task.write(f"{folder}/{store.MODELS}", task.text(store.MODELS))
        for name in reviews:
            task.rename(name, f"{folder}/{name}")


def _enter(task: TaskFolder, settings: Settings, phase: str) -> None:
    settings.moved = clock.stamp()
    task.set_settings(settings)
    task.write(store.STATE, f"{phase}\n")


def _choose(
    roster: Roster, settings: Settings, role: str, filled: dict[str, list[str]], named: str | None
) -> str | None:
    """The named model, or else the one that has the role, or else one that leaves models for the later reviews."""
    held = filled.get(role, [])[-1:]
    if model_assignment.mode(roster) == "single":
        return named or next(iter([*held, *(model.name for model in roster.models)]), None)
    others = {each: names for each, names in filled.items() if each != role}
    later = tuple(each for each in phases.roles(settings.track, role) if each != role and each not in others)

    def chosen(name: str | None, roles: tuple[str, ...] = ()) -> str:
        wish = model_assignment.Wish(roster, (role, *roles), {role: name} if name else {})
        return model_assignment.assign(wish, others, lambda *_: "")[role].name

    if not named:
        with suppress(model_assignment.Conflict, model_assignment.NoneUsable):
            return chosen(held[0]) if held else chosen(None, later)
    try:
        return chosen(named)
    except (model_assignment.Conflict, model_assignment.NoneUsable) as error:
        raise Refusal(f"Refused: {error}.") from None


def _ways(task: TaskFolder, phase: str) -> str:
    ways = phases.following(task.settings().track, phase)
    return f"It can go to: {', '.join(ways)}." if ways else "For more work, make a new task."


def _place(task: TaskFolder, phase: str, model: str | None, claimant: str | None = None) -> Place:
    return Place(task.name, phase, model, str(task.path / ARTIFACTS[phase]) if phase in ARTIFACTS else None, claimant)
