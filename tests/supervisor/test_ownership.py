"""One home owns a repository, and only a home's live projects set its caps."""

import shutil
from datetime import date

import pytest

from automaton.config import home_directory
from automaton.ownership import OwnedByOtherHomeError
from automaton.project import Project, take_over
from tests.support.project_fixture import EDIT, World

NIGHT = date(2027, 3, 1)


@pytest.fixture
def other_home(world):
    return world.folder / "other home"


def build_env(project, home):
    return project.env | {"AUTOMATON_HOME": str(home)}


def test_second_home_is_refused_until_it_takes_over(world, other_home):
    world.orders("N-01 Add a line")
    world.cli("status")
    other_env = build_env(world, other_home)

    for command in ("run-night", "kill", "pause", "init", "status"):
        message = world.cli(command, env=other_env, code=1).stderr
        assert str(world.home) in message
        assert "automaton init --take-over" in message
    assert world.branches() == []

    world.cli("init", "--take-over", "--no-check", env=other_env)

    assert str(other_home) in world.cli("run-night", code=1).stderr
    assert world.json("run-night", env=other_env)["runs"][0]["outcome"] == "proposed"


def test_take_over_is_refused_during_a_run(world, other_home):
    with Project(world.root, world.home).lock():
        result = world.cli("init", "--take-over", env=build_env(world, other_home), code=1)

    assert "is running this project" in result.stderr
    assert world.cli("status")


def test_process_of_the_previous_owner_cannot_start_a_run(world, other_home):
    project = Project(world.root, world.home)
    take_over(world.root, other_home)

    with pytest.raises(OwnedByOtherHomeError), project.lock():
        pass


def test_scheduled_poll_of_the_previous_owner_runs_its_other_projects(world, other_home):
    second = World(world.folder, "second")
    for project in (world, second):
        project.orders("N-01 Add a line")
        home_directory.register(world.home, Project(project.root, world.home).root)
    take_over(world.root, other_home)

    result = world.cli("run-night", "--if-due", "--all", cwd=world.folder, code=1)

    assert "take it out of" in result.stdout + result.stderr
    assert world.branches() == []
    assert second.branches() == ["automaton/N-01"]


def test_linked_work_tree_has_the_same_owner(world, other_home):
    Project(world.root, world.home)
    world.git("worktree", "add", "-q", str(world.folder / "linked"))

    with pytest.raises(OwnedByOtherHomeError):
        Project(world.folder / "linked", other_home)


@pytest.mark.parametrize("change", ["moved home", "link to the home", "copied repository", "damaged owner file"])
def test_project_opens_when_no_other_home_can_run_it(world, other_home, change):
    Project(world.root, world.home).journal.db.connection.close()
    root = world.root
    if change == "moved home":
        world.home.rename(other_home)
    elif change == "link to the home":
        other_home.symlink_to(world.home)
    elif change == "copied repository":
        root = shutil.copytree(world.root, world.folder / "copy")
    else:
        world.write({".git/automaton-home": b"\0"})

    Project(root, other_home)

    with pytest.raises(OwnedByOtherHomeError):
        Project(root, world.folder / "third home")


def get_machine_cap_usd(project):
    return Project(project.root, project.home).spend(NIGHT).machine_caps["night"]


@pytest.fixture
def large_project(world):
    world.charter(cost_cap_per_night_usd=7)
    project = World(world.folder, "large")
    project.charter(cost_cap_per_night_usd=500)
    Project(project.root, project.home).control()
    return project


def test_deleted_and_unregistered_project_does_not_set_the_machine_caps(world, large_project):
    large_project.order(EDIT)
    assert get_machine_cap_usd(world) == 500

    shutil.rmtree(large_project.root)

    assert get_machine_cap_usd(world) == 7


def test_project_that_was_only_looked_at_does_not_set_the_machine_caps(world, large_project):
    assert get_machine_cap_usd(world) == 7


@pytest.mark.parametrize("change", ["deleted", "cloned again", "taken over"])
def test_registered_project_sets_the_machine_caps_only_while_it_can_run(world, large_project, other_home, change):
    home_directory.register(world.home, large_project.root)
    assert get_machine_cap_usd(world) == 500

    if change == "taken over":
        take_over(large_project.root, other_home)
    else:
        shutil.rmtree(large_project.root)
    if change == "cloned again":
        World(world.folder, "large")

    assert get_machine_cap_usd(world) == 7
