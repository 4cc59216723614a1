"""A gitlink blocks a run only if `git submodule update` can check it out."""

import shlex

import pytest

from automaton.errors import Refusal
from automaton.git import objects, submodules
from automaton.git.diff import SUBMODULE
from automaton.git.user_repository import UserRepo
from tests.support.project_fixture import World

MISSING_COMMIT = "1" * 40


def add_gitlink(project, path, commit=MISSING_COMMIT, gitmodules=None):
    (project.root / path).mkdir(parents=True, exist_ok=True)
    project.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    return project.commit("chore: add a gitlink", {".gitmodules": gitmodules} if gitmodules else {})


def export_submodules(project):
    git = UserRepo(project.root).git
    head = project.git("rev-parse", "HEAD")
    return submodules.export_all(git, git, head, objects.entries(git, head, SUBMODULE), project.folder / "exports")


def test_gitlink_without_gitmodules_runs_and_stays_in_the_proposal(world):
    add_gitlink(world, "vendor/tool")
    world.charter(check="test -d vendor/tool")

    run = world.order()

    assert run["outcome"] == "proposed"
    assert world.git("diff", "--name-only", "main", "automaton/N-01") == "notes.txt"


@pytest.mark.parametrize(
    "gitmodules",
    [
        '[submodule "other"]\npath = other\nurl = ../other\n',
        '[submodule "tool"]\npath = vendor/tool\n',
        '[submodule "my.tool"]\npath = vendor/tool\nurl = ../tool\nupdate = none\n',
        "<<<<<<< not a config file\n",
    ],
)
def test_gitlink_that_git_would_not_check_out_is_empty(world, gitmodules):
    add_gitlink(world, "vendor/tool", gitmodules=gitmodules)

    assert export_submodules(world) == {}


def test_nested_repository_is_exported_without_its_own_stray_gitlink(world):
    nested = World(world.folder, "project/nested")
    add_gitlink(world, "nested", add_gitlink(nested, "stray"))

    assert (export_submodules(world)["nested"] / "notes.txt").read_text() == "first\n"


def test_fix_for_a_real_submodule_works_beside_a_stray_gitlink(world):
    library = World(world.folder, "library")
    gitmodules = f'[submodule "library"]\npath = my library\nurl = {library.root}\n'
    add_gitlink(world, "a stray")
    add_gitlink(world, "my library", library.git("rev-parse", "HEAD"), gitmodules)
    with pytest.raises(Refusal) as refusal:
        export_submodules(world)

    fix = shlex.split(str(refusal.value).split("`")[1])
    world.git("-c", "protocol.file.allow=always", *fix[1:])

    assert list(export_submodules(world)) == ["my library"]
