"""A pull request that cannot go out yet: limits, refusals, no network, a pause or a crash."""

import pytest

from tests.github.test_delivery import needs, propose
from tests.support.fake_github_server import Failure
from tests.support.project_fixture import loop

pytestmark = pytest.mark.agents
LIMITS = {
    "primary": Failure(403, "API rate limit exceeded", {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 1803933000}),
    "secondary": Failure(403, "You have exceeded a secondary rate limit", {"retry-after": 1800}),
    "too many": Failure(429, "Slow down", {"retry-after": 1800}),
}
REFUSALS = {
    401: (Failure(401, "Bad credentials"), "gh auth login"),
    403: (Failure(403, "Resource not accessible by personal access token"), "not accessible"),
    404: (Failure(404, "Not Found"), "can reach github.com/acme/shop"),
    422: (Failure(422, "Validation Failed", errors=[{"message": "No commits between"}]), "No commits between"),
}


def calls(world):
    return sum(len(run["calls"]) for run in world.json("log")["runs"])


@pytest.mark.parametrize("kind", LIMITS)
@pytest.mark.sampled
def test_a_rate_limit_is_waited_out(world, hub, kind):
    hub.failures["POST pulls"] = LIMITS[kind]
    assert "rate limit holds until 23:30" in propose(world)["reason"]
    hub.failures.clear(), hub.asked()
    world.at("2027-03-01T23:25").night("--if-due")
    assert hub.asked() == []
    world.at("2027-03-01T23:35").night("--if-due")
    assert (len(hub.pulls()), calls(world)) == (1, 2)


@pytest.mark.parametrize("status", REFUSALS)
@pytest.mark.sampled
def test_a_refusal_is_told_with_its_fix_and_retried_for_free(world, hub, status):
    hub.failures["POST pulls"], fix = REFUSALS[status]
    assert fix in propose(world)["reason"]
    assert any(fix in each for each in needs(world)) and sum(fix in each for each in world.notified()) == 1
    hub.asked(), world.at("2027-03-01T23:30").night("--if-due")
    assert hub.asked() == []
    for moment in ("00:05", "01:10"):
        world.at(f"2027-03-02T{moment}").night("--if-due")
    assert world.target("N-01")["consecutive_failures"] == 3
    hub.failures.clear()
    world.at("2027-03-02T02:15").night("--if-due")
    assert (len(hub.pulls()), calls(world), world.target("N-01")["consecutive_failures"]) == (1, 2, 0)
    assert not any(fix in each for each in needs(world))


def test_offline_local_work_still_runs_and_the_pull_request_follows(world, hub):
    world.loops(loop(uses="github-issue-triage", cadence="continuous"))
    with hub.offline():
        run = propose(world)
        assert (run["outcome"], "not on GitHub yet" in run["reason"], world.branches()) == (
            "proposed",
            True,
            ["automaton/N-01"],
        )
    world.night("--if-due")
    assert (len(hub.pulls()), calls(world), world.target("N-01")["consecutive_failures"]) == (1, 2, 0)


def test_with_no_login_or_no_gh_the_fix_is_named(world, hub):
    (world.home / "env").unlink()
    assert "gh auth login" in propose(world)["reason"]
    checks = world.json("doctor", code=1)["checks"]
    assert ["gh auth login" in each["message"] + each["fix"] for each in checks if each["name"] == "github"] == [True]


def test_nothing_goes_out_while_the_project_is_paused(world, hub):
    with hub.offline():
        propose(world)
    world.cli("pause")
    world.night("--if-due")
    assert hub.branches() == ["main"]
    world.cli("resume")
    world.night("--if-due")
    assert len(hub.pulls()) == 1


@pytest.mark.parametrize("crash", ["kill", "lost reply"])
@pytest.mark.sampled
def test_a_crash_after_any_request_makes_no_second_pull_request(world, hub, crash):
    """Each night dies one request later than the last."""
    world.charter(night_orders_per_night=99)
    for step in range(1, 20):
        seen, work = [], f"N-{step:02}"

        def after(request, seen=seen, step=step):
            seen.append(request)
            if len(seen) == step and crash == "kill":
                world.started[-1].kill()
            return len(seen) == step

        hub.after = after
        world.orders(f"{work} Add a line", delivery="open_pr")
        world.start("run-night").communicate()
        hub.after = lambda _: False
        world.night()
        assert [each["labels"] for each in hub.pulls() if each["head"].endswith(work)] == [["loop-automation"]]
        world.cli("reject", work, "--why", "No")
        if len(seen) < step:
            break
    assert 3 < step < 19 and calls(world) == 2 * step
