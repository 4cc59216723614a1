"""Mechanical rules on the diff. They run before the check, and no model can talk them round."""

from collections.abc import Iterable

from msgspec import Struct

from automaton import secrets
from automaton.domain.run import Rejection
from automaton.domain.run_spec import Brief
from automaton.gates import base_tests, content, paths, symlinks, test_changes, test_config, test_overfitting
from automaton.gates.file_versions import Versions
from automaton.git import diff
from automaton.git.command import Git
from automaton.git.diff import Change
from automaton.text import one_line, visible

__all__ = ["content", "inspect", "paths"]
NAMED = 20  # files in one rejection
PLACES = 5  # for one flag
FLAGS = ("tests-edited", "test-aware-code", "special-cased", "hidden-changes", "guides-edited", "binary-files")


class Findings(Struct):
    rejections: list[Rejection]
    flagged: dict[str, str]  # flag: where
    undoing: base_tests.Undoing


def inspect(
    brief: Brief, changes: list[Change], git: Git, start: str, snapshot: str, plan_base_commit: str | None = None
) -> Findings:
    versions, touched = Versions(git, start, snapshot, changes), paths.of(changes)
    found = [*paths.inspect(brief, touched), *content.secrets_in(changes), *symlinks.inspect(brief, changes, versions)]
    found += content.too_large(changes)
    commands = "\n".join(filter(None, [brief.charter.services, brief.check]))
    compared, sources = test_changes.Comparison(changes, versions), test_overfitting.sources(changes)
    weakened, settings = compared.weakened(), test_config.changed(changes, commands, versions.old, versions.new)
    locked = _select_base_tests(weakened, git, plan_base_commit, snapshot) if plan_base_commit else weakened
    found += [] if brief.entry.may_change_tests else [*locked, *test_config.rejections(settings, changes, versions)]
    fitted = [*test_overfitting.special_cased(sources, versions), *test_overfitting.bypasses(sources, versions)]
    fitted += test_overfitting.looked_up(changes, versions)
    places: tuple[Iterable[str], ...] = (
        [*compared.rewritten(), *(path for each in weakened for path in each.files), *settings],
        [f"{each.path}: {line}" for each in sources if (line := test_overfitting.test_aware(each, versions))],
        map(": ".join, fitted),
        content.hidden(changes),
        paths.guides(touched),
        [each.path for each in changes if not each.is_deleted and (each.is_opaque or "\0" in "".join(each.added))],
    )
    flagged = {flag: "; ".join(_some(where, PLACES)) for flag, where in zip(FLAGS, places, strict=True)}
    for each in found:
        each.files, each.issue = _some(each.files, NAMED), secrets.mask(visible(each.issue))
    undoing = base_tests.undoing(changes, brief.check or "", versions)
    return Findings(found[: 2 * NAMED], {flag: one_line(at, 600) for flag, at in flagged.items() if at}, undoing)


def _select_base_tests(weakened: list[Rejection], git: Git, base_commit: str, snapshot: str) -> list[Rejection]:
    """Return those of `weakened` that hold against `base_commit` too. A plan may remove tests that it added."""
    if not weakened:
        return []
    # Only these files are compared, so that a test which an earlier step added elsewhere cannot pass for a moved one.
    rejected_paths = {path for rejection in weakened for path in rejection.files}
    changes = [
        change for change in diff.changes(git, base_commit, snapshot) if rejected_paths & {change.path, change.old_path}
    ]
    comparison = test_changes.Comparison(changes, Versions(git, base_commit, snapshot, changes))
    weakened_paths = {path for rejection in comparison.weakened() for path in rejection.files}
    renames = {change.path for change in changes if change.old_path in weakened_paths}
    return [rejection for rejection in weakened if (weakened_paths | renames).intersection(rejection.files)]


def _some(names: Iterable[str], limit: int) -> list[str]:
    listed = list(dict.fromkeys(names))
    more = [f"and {len(listed) - limit} more"] if listed[limit:] else []
    return [secrets.mask(visible(name)) for name in listed[:limit]] + more
