"""accept, and the refresh that it queues."""

import signal

import pytest

from tests.support.project_fixture import loop

ADD = "echo new > added.txt"
RESOLVE = r"if grep -q '<<<<' notes.txt; then sed -i '/^[<=>]\{7\}/d' notes.txt; else echo ours >> notes.txt; fi"


def everything(world):
    """All of the user's that a command could touch."""
    files = {path: path.read_bytes() for path in world.root.rglob("*") if path.is_file() and ".git" not in path.parts}
    files = {path: data for path, data in files.items() if ".automaton" not in path.parts}
    return files, world.git("for-each-ref"), world.git("ls-files", "--stage"), world.git("stash", "list")


def on_branch(world, files, branch="automaton/N-01"):
    world.git("switch", "-q", branch)
    commit = world.commit("fix: by hand", files)
    world.git("switch", "-q", "main")
    return commit


def test_accept_fast_forwards_tidies_up_and_leaves_other_uncommitted_work_alone(world):
    run = world.order(ADD)
    world.write({"notes.txt": "a draft\n", "staged.txt": "staged\n", "loose.txt": "loose\n"})
    world.git("add", "staged.txt")
    world.write({".git/hooks/post-merge": "#!/bin/sh\ntouch hooked\n"})
    before = world.git("status", "--porcelain")
    assert world.json("accept", "n-01")["check"] is None
    assert (world.git("rev-parse", "main"), world.git("status", "--porcelain")) == (run["commit"], before)
    assert (world.branches(), world.json("show", "run-1")["decision"], world.json("inbox")["items"]) == (
        [],
        "accepted",
        [],
    )
    assert "no proposal that waits" in world.cli("accept", "N-01", code=1).stderr


@pytest.mark.parametrize("way", ["uncommitted", "staged", "untracked", "ignored", "hidden", "autostash"])
@pytest.mark.parametrize("verb", ["accept", "undo"])
def test_a_file_of_the_users_is_never_overwritten(world, way, verb):
    world.commit("chore: more", {"old.txt": "old\n"})
    world.order(f"{ADD}; rm old.txt; echo x >> notes.txt")
    if verb == "undo":
        world.cli("accept", "N-01")
    name = {"accept": "added.txt", "undo": "old.txt"}[verb] if way in ("untracked", "ignored") else "notes.txt"
    world.write({name: "mine\n", ".git/info/exclude": name if way == "ignored" else ""})
    setup = {"staged": "add notes.txt", "hidden": "update-index --assume-unchanged notes.txt"}
    world.git(*setup.get(way, f"config merge.autoStash {way == 'autostash'}").split())
    before = everything(world)
    assert name in world.cli(verb, "N-01", code=1).stderr
    assert everything(world) == before


@pytest.mark.parametrize("place", ["elsewhere", "work tree", "rebase"])
def test_the_base_moves_wherever_it_is_checked_out_but_not_under_a_rebase(world, place):
    world.commit("chore: more")
    run = world.order(ADD)
    if place == "rebase":
        world.git("rebase", "--exec", "false", "HEAD~1", "--keep-empty", check=False)
        assert "Finish it first" in world.cli("accept", "N-01", code=1).stderr
        return
    world.git("switch", "-qc", "topic")
    if place == "work tree":
        world.git("worktree", "add", "-q", str(world.folder / "second tree"), "main")
    world.cli("accept", "N-01")
    assert (world.git("rev-parse", "main"), (world.root / "added.txt").exists()) == (run["commit"], False)
    assert (world.folder / "second tree/added.txt").exists() == (place == "work tree")


@pytest.mark.parametrize(("options", "parents"), [([], 2), (["--squash"], 1)])
def test_on_a_base_that_has_moved_the_merged_result_is_checked_privately(world, options, parents):
    world.charter(check="ls; ! test -e draft.txt")
    world.order(ADD)
    world.commit("feat: theirs", {"theirs.txt": "theirs\n"})
    world.write({"draft.txt": ""})
    output = world.json("accept", "N-01", *options)["check"]["output"]
    assert (output.split(), len(world.git("log", "-1", "--format=%p").split())) == (
        ["added.txt", "notes.txt", "theirs.txt"],
        parents,
    )
    assert (world.json("metrics")["orders"]["override_rate"], world.git("log", "-1", "--format=%an")) == (0, "Operator")
    world.cli("undo", "N-01")
    assert world.git("ls-files").split() == ["notes.txt", "theirs.txt"]


@pytest.mark.parametrize("own_commit", [False, True])
def test_a_conflict_changes_nothing_and_the_next_night_refreshes_the_proposal(world, own_commit):
    world.order(RESOLVE)
    mine = on_branch(world, {"mine.txt": "mine\n"}) if own_commit else "main"
    world.commit("feat: theirs", {"notes.txt": "first\ntheirs\n"})
    before = everything(world)
    assert "main has changed notes.txt too" in world.cli("accept", "N-01", code=1).stderr
    assert (everything(world), world.json("inbox")["items"]) == (before, [])
    run = world.at(2).one()
    assert (run["outcome"], "These files conflict" in world.prompt(run, "maker")) == ("proposed", True)
    assert "+ours" in world.json("show", "N-01")["diff"]
    world.cli("accept", "N-01")
    assert ((world.root / "notes.txt").read_text(), (world.root / "mine.txt").exists()) == (
        "first\ntheirs\nours\n",
        own_commit,
    )
    world.git("merge-base", "--is-ancestor", mine, "main")
    assert (world.at(3).summary(), world.json("metrics")["makers"][0]["accepted"]) == ({"N-01": "inactive"}, 1)
    world.cli("undo", "N-01")
    assert (world.root / "notes.txt").read_text() == "first\ntheirs\n"


def test_a_refresh_that_leaves_markers_is_rejected_and_the_proposal_comes_back(world):
    tip = world.order("echo ours >> notes.txt")["commit"]
    world.commit("feat: theirs", {"notes.txt": "first\ntheirs\n"})
    world.cli("accept", "N-01", code=1)
    assert "conflict markers" in world.json("run", "N-01")["runs"][0]["reason"]
    assert [item["commit"] for item in world.json("inbox")["items"]] == [tip]


def test_a_merged_result_that_fails_the_check_is_refreshed_with_the_output(world):
    world.charter(check="! (test -e added.txt && test -e theirs.txt && echo They clash)")
    world.order(ADD)
    head = world.commit("feat: theirs", {"theirs.txt": ""})
    assert ("They clash" in world.cli("accept", "N-01", code=1).stderr, world.git("rev-parse", "main")) == (True, head)
    world.agents("mv added.txt other.txt")
    run = world.one()
    assert (run["outcome"], "They clash" in world.prompt(run, "maker")) == ("proposed", True)


def test_a_base_that_is_red_itself_queues_nothing_and_no_check_merges(world):
    world.charter(check="! test -e broken.txt")
    world.order(ADD)
    world.commit("feat: break it", {"broken.txt": ""})
    assert "--no-check" in world.cli("accept", "N-01", code=1).stderr
    assert world.summary() == {"N-01": "awaiting-review"}
    world.cli("accept", "N-01", "--no-check")


def test_a_model_free_proposal_is_refreshed_by_making_it_again(world):
    world.commit("feat: add a thing", {"CHANGELOG.md": "# Changelog\n\n## [Unreleased]\n"})
    world.loops(loop(uses="changelog"))
    world.one()
    world.commit("docs: by hand", {"CHANGELOG.md": "# Changelog\n\n## [Unreleased]\n\n### Added\n\n- by hand\n"})
    assert "uses no model" in world.cli("revise", "L-01", "Shorter", code=1).stderr
    world.cli("accept", "L-01", code=1)
    assert world.one()["outcome"] == "proposed"
    world.cli("accept", "L-01")
    assert [words in (world.root / "CHANGELOG.md").read_text() for words in ("by hand", "add a thing")] == [True, True]


def test_accept_works_while_a_night_is_running(world):
    world.charter(check="true")
    world.order(ADD)
    world.commit("feat: theirs", {"theirs.txt": ""})
    world.agents("touch begun; sleep 60")
    world.orders("N-02 Take long")
    night = world.start("run-night")
    world.once_in_checkout("begun")
    assert world.json("accept", "N-01")["check"]["exit_code"] == 0
    assert night.poll() is None
    night.send_signal(signal.SIGINT)


def test_only_the_commit_that_was_seen_is_accepted(world):
    seen = world.order()["commit"]
    on_branch(world, {"mine.txt": ""})
    for args in (["N-01", "--commit", seen], ["run-1"]):
        assert "has moved on" in world.cli("accept", *args, code=1).stderr


def cut_short_refresh(world):
    world.commit("feat: theirs", {"notes.txt": "first\ntheirs\n"})
    world.cli("accept", world.branches()[0], code=1)
    world.agents(RESOLVE, "exit 1")
    assert world.one()["outcome"] == "inconclusive"
    world.agents(RESOLVE)


def test_a_refresh_that_goes_on_later_keeps_what_the_operator_has_added_since(world):
    world.order(RESOLVE)
    cut_short_refresh(world)
    on_branch(world, {"mine.txt": "mine\n"})
    world.at(2).one(), world.cli("accept", "N-01")
    assert (world.root / "mine.txt").exists()


def test_a_rejected_change_does_not_come_back_in_a_refreshs_kept_edits(world):
    world.agents(f"touch bad.txt; {RESOLVE}")
    world.loops(loop())
    world.one()
    cut_short_refresh(world)
    world.cli("reject", "L-01", "--why", "No.")
    assert [file["path"] for file in world.at(2).one()["files"]] == ["notes.txt"]


def test_a_conflict_that_the_operator_resolves_needs_no_refresh_and_can_be_undone(world):
    world.order(RESOLVE)
    world.commit("feat: theirs", {"notes.txt": "first\ntheirs\n"})
    world.control("ORDERS.md", "## Tonight\n- [x] N-01 Add a line\n")
    assert "cannot run yet (inactive): it is ticked" in world.cli("accept", "N-01", code=1).stderr
    world.orders("N-01 Add a line")
    world.git("switch", "-q", "automaton/N-01"), world.git("merge", "main", check=False)
    world.commit("Merge", {"notes.txt": "first\ntheirs\n  ours\n"}), world.git("switch", "-q", "main")
    assert [item["flags"] for item in world.json("inbox")["items"]] == [["no-check", "your-commits"]]
    world.cli("accept", "N-01"), world.cli("undo", "N-01")
    assert (world.root / "notes.txt").read_text() == "first\ntheirs\n"


def test_order_is_reported_as_undone_after_undo(world):
    world.order()
    world.cli("accept", "N-01")
    assert "its proposal was merged" in world.at(2).night()["skipped"][0]["detail"]

    world.cli("undo", "N-01")

    assert "its proposal was undone" in world.at(3).night()["skipped"][0]["detail"]
    assert "merged" not in world.cli("status").stdout
