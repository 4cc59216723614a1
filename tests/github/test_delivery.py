"""Proposals as pull requests and pushes."""

import pytest

from tests.support.fake_github import MATE
from tests.support.project_fixture import APPROVE, EDIT, loop, say

pytestmark = pytest.mark.agents
BRANCH = "automaton/operator/N-01"
KEY = "sk-ant-" + "a1" * 20


def propose(world, maker=EDIT, **settings):
    return world.order(maker, APPROVE, **{"delivery": "open_pr"} | settings)


def needs(world):
    return [need["message"] for need in world.json("status")["needs_you"]]


def decisions(world):
    return [run["decision"] for run in reversed(world.json("log")["runs"])]


def test_a_pull_request_has_the_goal_evidence_verdict_models_and_cost(world, hub):
    world.charter(check="echo 3 passed in $PWD")
    run = propose(world)
    (pull,) = hub.pulls()
    assert (run["outcome"], run["pull_request"]) == ("proposed", "https://github.com/acme/shop/pull/1")
    assert (pull["head"], pull["base"], pull["labels"]) == (BRANCH, "main", ["loop-automation"])
    assert (pull["title"], pull["sha"]) == ("Add a line", run["commit"])
    for part in ("Add a line", "3 passed", "APPROVE: Sound.", "maker-model", "checker-model", "$0.15", "notes.txt"):
        assert part in pull["body"]
    assert str(world.folder) not in pull["body"]
    assert run["pull_request"] in world.cli("report").stdout and run["pull_request"] in needs(world)[0]
    assert world.git("for-each-ref", "refs/remotes/origin/automaton") == ""


def test_lfs_content_is_uploaded_with_its_pull_request(world, hub):
    world.git("lfs", "install"), world.git("config", "lfs.url", hub.bare.as_uri())
    world.commit("chore: track", {".gitattributes": "*.bin filter=lfs -text\n"})
    world.git("push", "-q", "origin", "main")
    assert propose(world, "echo content > new.bin")["pull_request"]
    assert [path.read_text() for path in hub.bare.glob("lfs/objects/*/*/*")] == ["content\n"]


def test_what_is_posted_has_no_secret_mentions_nobody_closes_nothing_and_fits(world, hub):
    hub.open_issue()
    words = f"Fixes #1, closes: acme/shop#1. Ask @teammate or &#64;acme/all. {KEY} {hub.token} ![x](http://x/y)"
    world.charter(check="yes 'é long line' | head -n 90000")
    world.agents(f"echo more >> notes.txt; {say(status='done', summary=words + ' é' * 9000)}")
    world.orders("N-01 " + "Write é more. " * 6000, delivery="open_pr")
    assert world.one()["pull_request"]
    body = hub.issues[2]["body"]
    assert not any(part in body for part in ("@teammate", "&#64", KEY, hub.token, "![x"))
    hub.merge(2)
    assert hub.issues[1]["state"] == "open"


@pytest.mark.parametrize("method", ["merge", "squash"])
@pytest.mark.sampled
def test_iterations_update_one_pull_request_and_a_merge_promotes_the_cursor(world, hub, method):
    world.loops(loop(uses="changelog", delivery="open_pr"))
    first = hub.push("main", {"a": "1"}, "feat: add a")
    assert world.summary() == {"L-01": "proposed"}
    assert (world.target()["last_sha"], world.target()["pending"]["sha"]) == (None, first)
    hub.merge(1, method)
    assert world.json("inbox")["items"] == []
    assert (world.target()["last_sha"], world.branches(), hub.branches()) == (first, [], ["main"])

    for day, name in ((2, "b"), (3, "c")):
        last = hub.push("main", {name: "1"}, f"feat: add {name}")
        assert world.at(day).summary() == {"L-01": "proposed"}
        hub.issues[2]["body"] += f"\nA note of day {day}."
    assert [each["state"] for each in hub.pulls()] == ["closed", "open"]
    assert hub.issues[2]["body"].count("the night of") == 2 and "A note of day 2." in hub.issues[2]["body"]
    assert hub.git("show", f"{hub.issues[2]['sha']}:CHANGELOG.md").count("- add") == 3
    hub.close(2)
    world.at("2027-03-04T12:00").night("--if-due")
    assert (world.target()["last_sha"], world.target()["pending"], world.branches()) == (first, None, [])
    assert decisions(world) == ["accepted", "rejected", "rejected"] and last != first
    assert world.json("metrics")["loops"][0]["merge_rate"] == 0.5


@pytest.mark.parametrize(("flags", "parents"), [([], 2), (["--squash"], 1)])
def test_accept_merges_it_there_after_checking_the_merged_result(world, hub, flags, parents):
    world.charter(check="test ! -e poison")
    propose(world)
    hub.push("main", {"other": "1"})
    done = world.json("accept", "N-01", *flags)
    assert (done["commit"], done["check"]["exit_code"]) == (hub.tip("main"), 0)
    assert len(hub.git("log", "-1", "--format=%P", "main").split()) == parents
    assert (decisions(world), world.branches(), hub.branches()) == (["accepted"], [], ["main"])
    world.git("pull", "-q")
    world.cli("undo", "N-01")
    assert (world.root / "notes.txt").read_text() == "first\n"


def test_accept_refuses_a_result_that_fails_and_a_protected_base(world, hub):
    world.charter(check="test ! -e poison || ! grep line notes.txt")
    propose(world)
    hub.protect("main")
    assert "approving review is required" in world.json("accept", "N-01", code=1)["error"]
    before = hub.push("main", {"poison": "1"})
    assert "fails on the merged result" in world.json("accept", "N-01", code=1)["error"]
    assert (hub.tip("main"), decisions(world)) == (before, [None])


def test_a_refresh_replaces_its_own_commits_in_the_same_pull_request(world, hub):
    propose(world)
    hub.push("main", {"notes.txt": "first\ntheirs\n"})
    world.cli("accept", "N-01", code=1)
    world.agents("printf 'first\\ntheirs\\nours\\n' > notes.txt")
    assert world.at(2).one()["commit"] == hub.pulls()[0]["sha"]
    assert len(hub.pulls()) == 1
    world.cli("accept", "N-01")


def test_reject_closes_it_even_if_that_must_wait(world, hub):
    propose(world)
    with hub.offline():
        assert "a poll will close it" in world.cli("reject", "N-01", "--why", "Private words").stdout
    world.at("2027-03-02T12:00").night("--if-due")
    assert (hub.issues[1]["state"], hub.branches(), hub.said(1), decisions(world)) == (
        "closed",
        ["main"],
        [],
        ["rejected"],
    )


def test_accept_pr_sends_a_local_proposal_and_revisions_follow_it(world, hub):
    world.order()
    assert hub.asked() == []
    with hub.offline():
        assert "Nothing was sent" in world.json("accept", "N-01", "--pr", code=1)["error"]
    assert world.night("--if-due")["runs"] == hub.asked() == []
    assert world.json("accept", "N-01", "--pr")["pull_request"].endswith("/pull/1")
    assert world.git("rev-parse", "main") == hub.tip("main")
    world.cli("revise", "N-01", "More")
    assert world.at(2).one()["commit"] == hub.pulls()[0]["sha"]


def test_the_operators_unpushed_commits_are_never_published(world, hub):
    private = world.commit("wip: not for anyone", {"private": "1"})
    run = propose(world)
    assert run["pull_request"] and not hub.git("cat-file", "-t", private)
    world.orders("N-02 Another")
    world.night()
    assert "Push main" in world.json("accept", "N-02", "--pr", code=1)["error"]
    assert not hub.git("cat-file", "-t", private)


def test_a_teammates_commits_are_built_on_and_never_overwritten(world, hub):
    propose(world)
    theirs = hub.push(BRANCH, {"theirs": "1"})
    assert "Someone has pushed" in world.json("accept", "N-01", code=1)["error"]
    world.cli("revise", "N-01", "More")
    assert world.at(2).one()["commit"] == hub.tip(BRANCH) and hub.git("rev-parse", f"{BRANCH}^") == theirs

    world.cli("revise", "N-01", "More still")
    with hub.offline():
        world.at(3).one()
    again = hub.push(BRANCH, {"theirs": "2"})
    world.night()
    assert hub.tip(BRANCH) == again and any("never overwritten" in each for each in needs(world))
    world.git("fetch", "-q", "origin", BRANCH)
    for command in (["switch", "-q", "automaton/N-01"], ["merge", "-q", "--no-edit", "FETCH_HEAD"], ["switch", "main"]):
        world.git(*command)
    world.night()
    assert hub.tip(BRANCH) == world.git("rev-parse", "automaton/N-01")


def test_another_clones_branch_of_the_same_name_is_left_alone(world, hub):
    other = hub.push(BRANCH, {"other": "1"})
    run = propose(world)
    assert (hub.tip(BRANCH), hub.pulls()[0]["head"]) == (other, f"{BRANCH}-{run['commit'][:7]}")


def test_a_run_that_missed_the_merge_gets_a_pull_request_of_its_own(world, hub):
    propose(world)
    world.cli("revise", "N-01", "More")
    with hub.offline():
        later = world.at(2).one()
    hub.merge(1)
    world.night(), world.night()
    assert [(each["state"], each["sha"]) for each in hub.pulls()][1:] == [("open", later["commit"])]
    assert decisions(world) == ["accepted", None]


def earned(world, delivery):
    """A loop with the record that L3 needs, whose base is on GitHub."""
    world.charter(check="true")
    world.loops(loop(level="L3", allowlist="notes.txt"))
    for day in (1, 4, 7, 10, 13):
        world.at(day).night()
        world.cli("accept", "L-01")
    world.git("push", "-q")
    world.loops(loop(level="L3", allowlist="notes.txt", delivery=delivery))
    return world.at(16)


def test_push_is_a_pull_request_until_l3_is_earned(world, hub):
    world.loops(loop(level="L3", allowlist="notes.txt", check="true", delivery="push"))
    before = hub.tip("main")
    assert world.one()["pull_request"] and hub.tip("main") == before and not hub.pulls()[0]["auto_merge"]


def test_at_l3_push_lands_there_and_a_protected_branch_gets_a_pull_request(world, hub):
    local = earned(world, "push").git("rev-parse", "main")
    run = world.one()
    assert (run["outcome"], hub.tip("main"), hub.pulls(), world.branches()) == ("landed", run["commit"], [], [])
    assert world.git("rev-parse", "main") == local
    hub.protect("main")
    hub.settings["allow_auto_merge"] = True
    later = world.at(17).one()
    assert (later["outcome"], "main is protected" in later["reason"]) == ("proposed", True)
    assert (hub.tip("main"), hub.pulls()[0]["auto_merge"]) == (run["commit"], None)


def test_at_l3_a_pull_request_merges_itself_only_behind_protection(world, hub):
    earned(world, "open_pr")
    hub.settings["allow_auto_merge"] = True
    assert "needs main to be protected" in world.one()["reason"] and not hub.pulls()[0]["auto_merge"]
    world.cli("accept", "L-01")
    hub.protect("main")
    world.at(17).one()
    assert hub.pulls()[1]["auto_merge"] == {"merge_method": "merge"}
    world.at(18).one()  # it stacks, and so has not been checked on the base
    assert (len(hub.pulls()), hub.pulls()[1]["auto_merge"]) == (2, None)


def test_pull_request_heads_are_targets_but_for_forks_bots_and_the_excluded(world, hub):
    wanted = hub.open_pull("feature", {"f": "1"})
    hub.open_pull("forked", {"f": "1"}, fork=True)
    hub.open_pull("draft", {"f": "1"}, draft=True)
    hub.open_pull("other-bot", {"f": "1"}, by="other[bot]")
    hub.open_pull("skipped", {"f": "1"}, labels=["No-Loop"])
    bot = hub.open_pull("update", {"f": "1"}, by="renovate[bot]")
    shared = hub.open_pull("develop", {"f": "1"}, by=MATE)
    hub.protect("develop")
    before = hub.tip("develop")
    world.loops(loop(pr_enabled="yes", pr_include_bots="renovate", delivery="push_head", budget_loop_total_usd=50))
    found = world.summary()
    assert found == {"L-01": "proposed", f"L-01@pull_request={shared}": "proposed"} | {
        f"L-01@pull_request={number}": "landed" for number in (wanted, bot)
    }
    assert hub.git("log", "-1", "--format=%B", "feature").count("L-01@pull_request=1") == 1
    assert hub.tip("develop") == before and {each["base"] for each in hub.pulls()[7:]} == {"main", "develop"}
    assert f"pull_request:{wanted}" in world.json("status")["loops"][0]["targets"]


def test_a_plan_goes_out_whole_and_work_after_it_once_that_is_merged(world, hub):
    world.write({"plan.md": "- [ ] One\n- [ ] Two\n"})
    world.charter(delivery="open_pr")
    world.control("ORDERS.md", "## Tonight\n- [ ] N-01 Go\n  - plan: plan.md\n- [ ] N-02 More\n  - after: N-01\n")
    assert world.summary() == {"N-01": "proposed", "N-02": "proposed"}
    assert [each["sha"] for each in hub.pulls()] == [world.git("rev-parse", "automaton/N-01")]
    assert not [each for each in hub.asked() if each.startswith("PATCH")]
    assert "N-01" in world.json("accept", "N-02", "--pr", code=1)["error"]
    world.cli("accept", "N-01")
    world.night("--if-due")
    assert [each["state"] for each in hub.pulls()] == ["closed", "open"]
