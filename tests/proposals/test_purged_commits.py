"""A commit that the operator removes from the base reaches no later agent, and holds up no work."""

import shutil
import subprocess

import pytest

from automaton.git.mirror import Mirror
from automaton.git.user_repository import UserRepo
from tests.support.project_fixture import EDIT, loop, say
from tests.tasks.test_pipeline import team

SECRET = "hunter2-correct-horse"
# Through git, and in the files, for any object store that the checkout names.
SEARCH_FOR_SECRET = "{ git cat-file --batch-all-objects --batch; cat ./*; } 2>&1 | grep -a hunter2 >> found.txt"
SEARCHING_MAKER = f"{SEARCH_FOR_SECRET}; git log --format=%s > history.txt\n{EDIT}"
ADD_FILE = "date +%N > file-$(date +%N)"


def purge_last_commit(project, prune=True):
    project.git("reset", "-q", "--hard", "HEAD^")
    if prune:
        project.git("reflog", "expire", "--expire=now", "--all")
        project.git("gc", "-q", "--prune=now")


def commit_secret(project):
    return project.commit("chore: add settings", {"settings.txt": f"{SECRET}\n"})


def fail_delivery(project, maker=EDIT):
    """Leave an approved run that waits to be delivered."""
    project.write({".git/refs/heads/automaton/N-01.lock": ""})
    assert "Approved, but not delivered" in project.order(maker, code=1)["reason"]
    shutil.rmtree(project.root / ".git/refs/heads/automaton")


def run_night_with_change_during_maker(project, change, *args):
    """Call `change` while the first maker waits, and return the night's runs."""
    wait_for_change = "touch waiting; until [ -e go ]; do sleep 0.02; done; rm waiting go"
    project.agents(f"{wait_for_change}\n{EDIT}")
    child = project.start(*(args or ["run-night"]), "--json")
    checkout = project.once_in_checkout("waiting").parent
    change()
    (checkout / "go").touch()
    output, errors = child.communicate(timeout=120)
    assert child.returncode == 0, errors + output
    return project.json("log")["runs"][::-1]


def read_exported_objects(mirror):
    env = mirror.git.env | {"GIT_OBJECT_DIRECTORY": str(mirror.exported.path)}
    return subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], env=env)


@pytest.mark.parametrize("runs_cleanup", [True, False])
def test_next_maker_cannot_read_a_purged_commit(world, runs_cleanup):
    commit_secret(world)
    first_run = world.order(checker=say(verdict="REJECT", reason="No."), max_attempts=1)
    purge_last_commit(world)
    if runs_cleanup:
        world.cli("cleanup")
    world.agents(f"ls {world.store}/mirror > mirror.txt\n{SEARCHING_MAKER}")
    world.orders("N-02 Search")

    assert world.at(2).one()["outcome"] == "proposed"
    assert world.git("show", "automaton/N-02:found.txt") == ""
    assert world.git("show", "automaton/N-02:history.txt") == "chore: start"
    assert world.git("show", "automaton/N-02:mirror.txt") == "exported"
    assert "notes.txt" in world.cli("show", first_run["id"], "--patch").stdout


def test_store_has_only_the_history_of_the_latest_base_and_candidate(world, tmp_path):
    commits = [world.commit(f"feat: add {index}", {f"{index}.txt": f"content-{index}\n"}) for index in range(5)]
    mirror = Mirror(tmp_path / "mirror", UserRepo(world.root))
    for commit in commits:
        mirror.fetch("main", commit)
        assert mirror.exported.update(commit, []) == []
    assert b"content-4" in read_exported_objects(mirror)

    assert mirror.exported.update(commits[1], [commits[2]]) == commits[2:]
    assert b"content-2" in read_exported_objects(mirror)
    assert b"content-3" not in read_exported_objects(mirror)

    reopened = Mirror(mirror.path, mirror.user)
    reopened.exported.update(commits[1], [])
    assert b"content-0" in read_exported_objects(reopened)
    assert b"content-2" not in read_exported_objects(reopened)


def test_first_history_shares_its_pack_with_the_mirror(world, tmp_path):
    mirror = Mirror(tmp_path / "mirror", UserRepo(world.root))
    mirror.fetch("main", head := world.git("rev-parse", "main"))
    mirror.exported.update(head, [])

    assert [path.stat().st_nlink for path in mirror.exported.path.glob("pack/*.pack")] == [2]


def test_revision_does_not_continue_on_a_purged_commit(world):
    commit_secret(world)
    world.order()
    purge_last_commit(world)
    world.cli("revise", "N-01", "Add another.")
    world.agents(SEARCHING_MAKER)

    assert world.at(2).one()["outcome"] == "proposed"
    assert world.git("show", "automaton/N-01:found.txt") == ""
    assert world.git("rev-parse", "automaton/N-01^") == world.git("rev-parse", "main")
    assert len(world.git("show", "automaton/N-01:notes.txt").splitlines()) == 3


def test_loop_does_not_stack_on_a_purged_commit(world):
    world.loops(loop())
    world.one()
    world.cli("accept", "L-01")
    commit_secret(world)
    world.at(2).one()
    purge_last_commit(world)
    world.agents(SEARCHING_MAKER)

    assert world.at(3).one()["outcome"] == "proposed"
    assert world.at(4).one()["outcome"] == "proposed"
    assert world.git("show", "automaton/L-01:found.txt") == ""
    assert world.git("rev-list", "--count", "main..automaton/L-01") == "2"


def test_order_after_another_does_not_build_on_a_purged_commit(world):
    commit_secret(world)
    world.order()
    purge_last_commit(world)
    world.control("ORDERS.md", "## Tonight\n- [ ] N-01 Add a line\n- [ ] N-02 Search\n  - after: N-01\n")
    world.agents(SEARCHING_MAKER)

    assert world.at(2).summary() == {"N-01": "proposed", "N-02": "proposed"}
    assert world.git("show", "automaton/N-02:found.txt") == ""


def propose_order_chain(project):
    project.agents(ADD_FILE)
    project.control("ORDERS.md", "## Tonight\n- [ ] N-01 Add a line\n- [ ] N-02 Add another\n  - after: N-01\n")
    assert project.summary() == {"N-01": "proposed", "N-02": "proposed"}


@pytest.mark.parametrize("is_parent_accepted", [False, True])
def test_revision_of_a_dependent_order_does_not_continue_on_a_purged_commit(world, is_parent_accepted):
    secret_commit = commit_secret(world)
    propose_order_chain(world)
    proposed_files = world.git("diff", "--name-only", "main", "automaton/N-02").split()
    if is_parent_accepted:
        world.cli("accept", "N-01")
    world.git("rebase", "-q", "--onto", f"{secret_commit}^", secret_commit)
    world.cli("revise", "N-02", "Add a third.")
    world.agents(f"{SEARCH_FOR_SECRET}; {ADD_FILE}")

    assert world.at(2).summary()["N-02"] == "proposed"
    assert world.git("show", "automaton/N-02:found.txt") == ""
    assert secret_commit not in world.git("rev-list", "automaton/N-02")
    assert set(proposed_files) <= set(world.git("ls-tree", "--name-only", "automaton/N-02").split())


def test_squash_of_the_earlier_order_is_no_purge(world):
    propose_order_chain(world)
    proposed_commit = world.git("rev-parse", "automaton/N-02")
    world.cli("accept", "N-01", "--squash")
    world.cli("revise", "N-02", "Add a third.")

    assert world.at(2).one()["outcome"] == "proposed"
    assert world.git("rev-parse", "automaton/N-02^") == proposed_commit


def test_build_cache_is_dropped_with_a_purged_commit_and_only_then(world):
    commit_secret(world)
    world.order()
    world.write({"caches/maker/compiled": SECRET}, world.store)
    world.cli("revise", "N-01", "Add another.")
    world.at(2).one()
    world.cli("reject", "N-01", "--why", "No.")
    world.orders("N-02 Add a line")
    world.at(3).one()
    assert (world.store / "caches/maker/compiled").exists()

    purge_last_commit(world)
    world.orders("N-03 Add a line")
    world.at(4).one()

    assert not (world.store / "caches/maker/compiled").exists()


@pytest.mark.parametrize("prune", [True, False])
def test_edits_are_rebuilt_when_the_base_commit_is_purged_during_the_run(world, prune):
    commit_secret(world)
    world.orders("N-01 Add a line")

    runs = run_night_with_change_during_maker(world, lambda: purge_last_commit(world, prune))

    assert [run["outcome"] for run in runs] == ["deferred", "proposed"]
    assert [call["role"] for call in runs[1]["calls"]] == ["checker"]
    assert world.git("rev-parse", "automaton/N-01^") == world.git("rev-parse", "main")
    assert world.git("ls-tree", "--name-only", "automaton/N-01") == "notes.txt"


def test_run_by_hand_is_rebuilt_after_an_amend(world):
    commit_secret(world)

    def amend():
        world.git("commit", "-q", "--amend", "-m", "chore: reworded")

    runs = run_night_with_change_during_maker(world, amend, "run", "Add a line")

    assert runs[-1]["outcome"] == "proposed"
    assert world.git("rev-parse", f"{runs[-1]['branch']}^") == world.git("rev-parse", "main")


def test_base_that_only_advances_during_the_run_costs_no_second_run(world):
    world.orders("N-01 Add a line")

    runs = run_night_with_change_during_maker(world, lambda: world.commit("feat: more", {"more.txt": ""}))

    assert [run["outcome"] for run in runs] == ["proposed"]


def test_waiting_delivery_is_rebuilt_when_its_base_commit_is_purged(world):
    commit_secret(world)
    fail_delivery(world)
    purge_last_commit(world)

    runs = world.at(2).night()["runs"]

    assert [run["outcome"] for run in runs] == ["deferred", "proposed"]
    assert world.git("rev-parse", "automaton/N-01^") == world.git("rev-parse", "main")


def test_edits_to_a_purged_file_are_redone_without_its_content(world):
    commit_secret(world)
    fail_delivery(world, f"echo more >> settings.txt\n{EDIT}")
    purge_last_commit(world)
    world.agents(SEARCHING_MAKER)

    run = world.at(2).night()["runs"][-1]

    assert run["outcome"] == "proposed"
    assert world.git("show", "automaton/N-01:found.txt") == ""
    assert SECRET not in world.prompt(run, "maker")


def test_completed_task_is_redone_when_its_base_commit_is_purged(world):
    commit_secret(world)
    world.write({".git/refs/heads/automaton/login.lock": ""})
    team(world)
    world.cli("task", "new", "login", "Add a line")
    assert "Approved, but not delivered" in world.json("run", "login", code=1)["runs"][0]["reason"]
    shutil.rmtree(world.root / ".git/refs/heads/automaton")
    purge_last_commit(world)

    assert world.at(2).night()["runs"][-1]["outcome"] == "proposed"
    assert world.git("rev-parse", "automaton/login^") == world.git("rev-parse", "main")


def test_waiting_delivery_is_redone_when_the_mirror_has_lost_its_commit(world):
    fail_delivery(world)
    shutil.rmtree(world.store / "mirror")

    assert [run["outcome"] for run in world.at(2).night()["runs"]] == ["deferred", "proposed"]


def test_saved_edits_that_the_mirror_has_lost_do_not_block_the_next_run(world):
    assert world.order(checker="echo unreadable")["outcome"] == "inconclusive"
    shutil.rmtree(world.store / "mirror")
    world.commit("feat: more", {"more.txt": ""})
    world.agents()

    assert world.at(2).one()["outcome"] == "proposed"


def test_run_is_delivered_when_its_base_is_renamed_meanwhile(world):
    world.orders("N-01 Add a line")

    runs = run_night_with_change_during_maker(world, lambda: world.git("branch", "-m", "main", "develop"))

    assert [run["outcome"] for run in runs] == ["proposed"]
