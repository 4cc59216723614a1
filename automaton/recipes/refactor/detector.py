"""Choosing a hint, and measuring that it is gone."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, to_builtins

from automaton.domain.recipe import Attempt, Detection, Revision, Scene
from automaton.domain.run import Rejection
from automaton.project import digest
from automaton.recipes import file_types, function_metrics
from automaton.recipes.refactor import clones
from automaton.recipes.tree import Tree, churn

DUPLICATE_LINES = 12
FILES = 2000  # those that change most
AT = "at"  # in the ledger: the commit of the last iteration


class Hint(Struct):
    key: str
    score: float
    found: function_metrics.Unit | clones.Clone
    facts: dict[str, Any]


class Limits(Struct):
    max_lines: int = function_metrics.MAX_LINES
    max_complexity: int = function_metrics.MAX_COMPLEXITY
    duplicate_lines: int = DUPLICATE_LINES

    def exceeded_by(self, unit: function_metrics.Unit) -> bool:
        return unit.is_oversized(self.max_lines, self.max_complexity)


def detect(scene: Scene) -> Detection:
    if not (scene.commits or scene.first or scene.again):
        return Detection(skip=True)
    if scene.ledger.get(AT) == scene.head and not scene.again:  # the cursor stays where an iteration came to nothing
        return Detection(skip=True, note="the branch has no commit since its last iteration")
    limits = Limits(**scene.settings)
    every = sorted(_hints(scene, limits), key=lambda hint: -hint.score)
    gone = dict.fromkeys(scene.ledger.keys() - {hint.key for hint in every}, "")
    if not (fresh := [hint for hint in every if hint.key not in scene.ledger]):
        note = "each hint has had its iteration" if every else "no block is repeated, and no function is oversized"
        return Detection(skip=True, note=note, settled=gone)
    hint, rest = fresh[0], len(fresh) - 1
    result = {"hint": hint.facts} | ({"hints_left_out": f"{rest} more, for later iterations"} if rest else {})
    tried = gone | {hint.key: "tried", AT: scene.head}
    return Detection(False, result, f"The hint: {hint.facts}", tried=tried, private=(hint, limits))


def _hints(scene: Scene, limits: Limits) -> Iterator[Hint]:
    tree, changes = Tree(scene.git, scene.start), churn(scene.git, scene.head)
    paths = sorted(filter(scene.may_change, tree.paths(file_types.is_product)), key=lambda path: -changes[path])[:FILES]
    texts = [(path, text) for path, text in tree.texts(paths) if not file_types.is_generated(text)]
    for unit in filter(limits.exceeded_by, function_metrics.of(texts)):
        excess = max(unit.lines / limits.max_lines, unit.complexity / limits.max_complexity)
        facts = {"kind": "oversized_unit", **to_builtins(unit), "recent_commits": changes[unit.path]}
        facts["limits"] = {"lines": limits.max_lines, "complexity": limits.max_complexity}
        yield Hint(_key(unit.path, unit.name), excess * (1 + changes[unit.path]), unit, facts)
    for clone in clones.find(texts, limits.duplicate_lines):
        commits = max(changes[place.path] for place in clone.places)
        excess = len(clone.lines) * (len(clone.places) - 1) / limits.duplicate_lines
        facts = {"kind": "duplication_block", "lines": len(clone.lines), "places": to_builtins(clone.places)}
        yield Hint(_key(*clone.lines), excess * (1 + commits), clone, facts | {"recent_commits": commits})


def _key(*parts: str) -> str:
    return digest(repr(parts).encode())[:12]


def verify(attempt: Attempt) -> list[Rejection]:
    hint, limits = attempt.detection.private
    found = hint.found
    named = [found.path] if isinstance(found, function_metrics.Unit) else [place.path for place in found.places]
    paths = sorted({*named, *filter(file_types.is_product, attempt.git.differing(attempt.start, attempt.snapshot))})
    before, after = (list(Tree(attempt.git, commit).texts(paths)) for commit in (attempt.start, attempt.snapshot))
    if isinstance(found, clones.Clone):
        return _still_repeated(found, limits, before, after)
    return _oversized(found, limits, before, after)


def verify_revision(revision: Revision) -> list[Rejection]:
    """It may not bring the hint back."""
    limits, changed = Limits(**revision.settings), revision.git.differing(revision.start, revision.snapshot)
    trees = (Tree(revision.git, commit) for commit in (revision.start, revision.snapshot))
    before, after = (list(tree.texts(tree.paths(file_types.is_product))) for tree in trees)
    old, new = (
        sum(len(each.places) - 1 for each in clones.find(texts, limits.duplicate_lines)) for texts in (before, after)
    )
    if new > old:
        return [Rejection(sorted(changed), "The hint is not gone: a block is repeated again.", "Keep one copy.")]
    return _oversized(None, limits, *([each for each in texts if each[0] in changed] for texts in (before, after)))


def _oversized(
    found: function_metrics.Unit | None, limits: Limits, before: list[tuple[str, str]], after: list[tuple[str, str]]
) -> list[Rejection]:
    # The others that were oversized may stay so. Any more is the hint itself, under whatever name.
    spared = Counter(
        (unit.path, unit.name) for unit in function_metrics.of(before) if limits.exceeded_by(unit) and unit != found
    )
    left = []
    for unit in filter(limits.exceeded_by, function_metrics.of((path, text) for path, text in after)):
        spared[unit.path, unit.name] -= 1
        if spared[unit.path, unit.name] < 0:
            issue = f"The hint is not gone: {unit.name} has {unit.lines} lines and a complexity of {unit.complexity}."
            fix = f"Split it, to {limits.max_lines} lines and a complexity of {limits.max_complexity} at most."
            left.append(Rejection([unit.path], issue, fix))
    return left


def _still_repeated(
    clone: clones.Clone, limits: Limits, before: list[tuple[str, str]], after: list[tuple[str, str]]
) -> list[Rejection]:
    old, new = ([[line for _, line in clones.significant(text)] for _, text in texts] for texts in (before, after))
    own = Counter(clones.windows(clone.lines, limits.duplicate_lines))
    now = Counter(key for lines in new for key in clones.windows(lines, limits.duplicate_lines) if key in own)
    paths = sorted({place.path for place in clone.places})
    if now - own:
        return [Rejection(paths, "The hint is not gone: the block is still repeated.", "Keep one copy, and share it.")]
    if sum(map(len, new)) >= sum(map(len, old)):
        return [
            Rejection(paths, "The hint is not gone: the copies differ now, but there is no less code.", "Share one.")
        ]
    return []
