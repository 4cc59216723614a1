"""The issues and pull requests that are loops' targets, as the last poll of GitHub left them."""

from msgspec import structs

from automaton.git.mirror import upstream_ref
from automaton.git.user_repository import Branches
from automaton.project import Project
from automaton.storage.github import Case, ForgeLog


def current(project: Project) -> dict[str, Case]:
    """Those that ask for a run, or whose last run is not settled."""
    found = {}
    for work, case in ForgeLog(project.journal).all(Case).items():
        if not case.kind or (case.head and not (case.fork_point and has_head(project, case))):
            continue
        state = project.journal.state(work)
        if case.is_open(state.ledger) or state.proposal or state.undelivered or state.unposted or state.rework:
            found[work] = case
    return found


def has_head(project: Project, case: Case) -> bool:
    return (project.mirror_path / upstream_ref(case.base_name)).exists()


def with_heads(branches: Branches, cases: dict[str, Case]) -> Branches:
    """A pull request's head is a base like any branch. The operator's repository is taken to lack its commits."""
    if not branches.default or not (heads := {case.base_name: case.head for case in cases.values() if case.head}):
        return branches
    local = branches.behind.get(branches.default) or branches.tips[branches.default]
    return structs.replace(branches, tips=branches.tips | heads, behind=branches.behind | dict.fromkeys(heads, local))
