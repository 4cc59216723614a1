"""Upstreams, with real bare repositories on disk."""

import json

import pytest

from automaton.git import remote
from automaton.git.mirror import Mirror
from automaton.git.user_repository import UserRepo
from tests.support.project_fixture import EDIT, World, loop, say


@pytest.fixture
def mate(world):
    """A colleague's clone of the project's remote."""
    world.git("clone", "-q", "--bare", ".", "../hub.git")
    world.git("remote", "add", "origin", "../hub.git")
    world.git("push", "-qu", "origin", "main")
    other = World(world.folder, "mate")
    other.git("remote", "add", "origin", "../hub.git")
    other.git("fetch", "-q")
    other.git("reset", "-q", "--hard", "origin/main")
    return other


def push(mate, name="theirs.txt", text="theirs\n"):
    made = mate.commit(f"Add {name}", {name: text})
    mate.git("push", "-qf", "origin", "main")
    return made


def files(world):
    return world.git("ls-tree", "--name-only", "main").split()


def refs(world):
    return [row for row in world.git("for-each-ref").split("\n") if "automaton/" not in row]


@pytest.mark.parametrize("how", [(), ("--squash",)])
def test_work_builds_on_the_upstream_and_undo_leaves_the_teams_commits(world, mate, how):
    theirs, before = push(mate), refs(world)
    world.write({"hooks/reference-transaction": f"#!/bin/sh\ntouch {world.folder}/hooked\n"}, world.folder)
    world.git("config", "--global", "core.hooksPath", str(world.folder / "hooks"))
    run = world.order(check="test -f theirs.txt")
    assert run["base_note"] == "origin/main, which is 1 commit ahead of your main."
    assert (world.git("rev-parse", "automaton/N-01^"), refs(world), world.git("fsck")) == (theirs, before, "")
    assert not (world.root / ".git/FETCH_HEAD").exists() and not (world.folder / "hooked").exists()
    assert "theirs" not in world.json("show", "N-01")["diff"]
    assert "gains the 1 commit" in world.cli("accept", "N-01", *how).stdout
    assert world.git("rev-parse", "main^") == theirs
    world.cli("undo", "N-01")
    assert (files(world), world.git("show", "main:notes.txt")) == (["notes.txt", "theirs.txt"], "first")


def test_rejected_work_leaves_none_of_the_upstream_behind(world, mate):
    theirs = push(mate)
    assert world.order(checker=say(verdict="REJECT", reason="No."), max_attempts=1)["outcome"] == "rejected"
    assert world.git("cat-file", "-t", theirs, check=False) == ""


def test_offline_it_goes_on_from_the_last_fetch_and_says_how_old_that_is(world, mate):
    mate.env["GIT_COMMITTER_DATE"] = "2027-02-24T12:00:00Z"
    theirs = push(mate)
    world.order()
    (world.folder / "hub.git").rename(world.folder / "away.git")
    world.at(4).orders("N-02 Add another line")
    assert (world.one()["outcome"], world.git("rev-parse", "automaton/N-02^")) == ("proposed", theirs)
    assert "The base is 8 days old, and it was last fetched 3 days ago." in world.cli("report").stdout
    world.cli("accept", "N-02")
    assert world.git("rev-parse", "main^") == theirs


def test_a_diverged_base_is_built_on_as_it_is(world, mate):
    push(mate)
    mine = world.commit("Mine", {"mine.txt": "mine\n"})
    assert "has diverged from origin/main" in world.order()["base_note"]
    assert world.git("rev-parse", "automaton/N-01^") == mine


@pytest.mark.parametrize("event", ["force-push", "own commit"])
def test_accept_brings_in_no_commit_that_the_base_could_not_simply_pull(world, mate, event):
    push(mate, "leak.txt")
    world.order(check="true")
    if event == "force-push":
        mate.git("reset", "-q", "--hard", "HEAD^")
        push(mate)
    else:
        world.commit("Mine", {"mine.txt": "mine\n"})
    done = world.json("accept", "N-01")
    assert (done["check"]["exit_code"], "leak.txt" in files(world), world.branches()) == (0, False, [])
    assert world.json("log")["runs"][0]["decision"] == "accepted"
    world.cli("undo", "N-01")
    assert world.git("show", "main:notes.txt") == "first"


def test_revision_across_a_force_push_is_rebuilt_without_the_removed_commit(world, mate):
    push(mate, "leak.txt")
    world.order()
    world.cli("revise", "N-01", "More.")
    mate.git("reset", "-q", "--hard", "HEAD^")
    push(mate)
    assert world.at(2).one()["base_note"] == "origin/main, which is 1 commit ahead of your main."
    assert "leak.txt" not in world.git("ls-tree", "--name-only", "automaton/N-01")
    world.cli("accept", "N-01")
    assert files(world) == ["notes.txt", "theirs.txt"]


def test_a_refresh_holds_only_the_proposals_own_change(world, mate):
    push(mate)
    world.order()
    world.commit("Mine", {"notes.txt": "first\nmine\n"})
    world.cli("accept", "N-01", code=1)
    world.agents("echo both > notes.txt")
    assert [each["path"] for each in world.at(2).one()["files"]] == ["notes.txt"]


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_a_merge_on_the_remote_counts_before_and_after_it_is_pulled(world, mate, how):
    push(mate)
    world.loops(loop())
    world.one()
    mate.git("fetch", "-q", str(world.root), "automaton/L-01")
    mate.git("merge", "--no-commit", how, "FETCH_HEAD")
    merged = push(mate, "more.txt") if how == "--no-ff" else mate.commit("Notes (#7)") and push(mate, "more.txt")
    assert (world.at(2).one()["outcome"], world.git("rev-parse", "automaton/L-01^")) == ("proposed", merged)
    assert "Pull, then undo it" in world.cli("undo", "L-01", code=1).stderr
    world.git("pull", "-q", "--ff-only")
    assert [run["decision"] for run in world.json("log")["runs"]] == [None, "accepted"]
    world.cli("undo", "L-01")
    assert files(world) == ["more.txt", "notes.txt", "theirs.txt"]


def test_a_detector_and_its_cursor_follow_the_upstream(world, mate):
    world.control("loops/L-01/loop.json", json.dumps({"detect": """test -f theirs.txt && echo '{"skip": false}'; :"""}))
    world.loops(loop())
    theirs = push(mate)
    world.agents(say(status="nothing"))
    assert (world.one()["outcome"], world.target()["last_sha"]) == ("no-op", theirs)
    assert world.git("cat-file", "-t", theirs, check=False) == ""
    assert world.at(2).night("--dry-run")["runs"][0]["reason"] == ""


def test_polls_and_status_leave_the_network_alone_and_the_repositorys_own_settings_are_used(world, mate):
    calls = world.folder / "calls"
    world.write({"tunnel": f'#!/bin/sh\necho "$GIT_TERMINAL_PROMPT" >> {calls}\nexec sh -c "$2"\n'}, world.bin)
    world.git("config", "core.sshCommand", "tunnel")
    world.git("config", "ssh.variant", "simple")
    world.git("config", f"url.hub.invalid:{world.folder}/.insteadOf", "team:")
    world.git("remote", "set-url", "origin", "team:hub.git")
    theirs = push(mate)
    world.control("loops/L-01/loop.json", json.dumps({"detect": """echo '{"skip": true}'; :"""}))
    world.loops(loop(cadence="continuous"))
    world.orders("N-01 Add a line")
    for minute in (0, 10, 20):
        world.at(f"2027-03-01T23:{minute:02}").night("--if-due")
        world.cli("status")
    assert (calls.read_text(), world.git("rev-parse", "automaton/N-01^")) == ("0\n", theirs)


def test_a_remote_that_never_answers_is_given_up_on(world, mate):
    world.git("config", "remote.origin.uploadpack", "sleep 600 #")
    mirror = Mirror(world.folder / "mirror", UserRepo(world.root))
    with pytest.raises(remote.Silent, match=r"no answer within 0\.3 seconds"):
        remote.fetch(mirror.user, mirror.path, "origin", "refs/heads/main", "refs/fetched/x", seconds=0.3)


def test_l3_lands_on_top_of_the_upstream_unless_the_operator_signs(world, mate):
    world.charter(check="true")
    world.agents(EDIT)
    world.loops(loop(level="L3", allowlist="notes.txt"))
    for day in (1, 4, 8, 12, 15):
        world.at(day).one()
        world.cli("accept", "L-01")
    world.git("push", "-q")
    mate.git("pull", "-q", "origin", "main")
    theirs = push(mate)
    assert (world.at(16).one()["outcome"], world.git("rev-parse", "main^")) == ("landed", theirs)
    world.git("config", "commit.gpgSign", "yes")
    assert "You sign your commits" in world.at(17).one()["reason"]
