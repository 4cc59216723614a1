"""What only needs to be seen with one real CLI."""

import signal

import pytest

from tests.harness.conformance.clis import APPROVE, DONE, GREET, booked, served
from tests.support.fake_registry import Registry
from tests.support.project_fixture import wait_for

pytestmark = pytest.mark.agents


def test_a_model_at_another_address_is_reached_through_the_proxy(world, agents):
    """Only 127.0.0.1 is forwarded port for port."""
    model = agents.serve("claude", [GREET, DONE, APPROVE], "127.0.0.2")
    run = world.one()
    assert (run["outcome"], booked(run)) == ("proposed", served(model))
    assert model.calls[2]["tools"] == {"Read", "Grep", "Glob", "StructuredOutput"}


@pytest.mark.parametrize(("provider", "variable"), [("claude", "ANTHROPIC_BASE_URL"), ("codex", "OPENAI_BASE_URL")])
def test_with_no_configuration_the_installed_cli_serves(world, agents, provider, variable):
    world.env |= {variable: agents.serve(provider, [GREET, DONE, APPROVE]).url, "CLAUDECODE": "1"}
    world.git("clean", "-fdxq")
    done = world.cli("run", "Greet the reader")
    assert "echo hello >> notes.txt" in done.stderr
    assert ("Flag same-model" in done.stdout, "1 file, +1 -0" in done.stdout) == (True, True)


@pytest.mark.parametrize("provider", ["claude", "opencode"])
@pytest.mark.sampled
def test_what_was_streamed_is_booked_when_the_supervisor_is_killed(world, agents, provider):
    world.commit("chore: settings", {"opencode.json": "{}"})  # which is out of the checkout during OpenCode's call
    model = agents.serve(provider, [GREET, GREET | {"delay": 30}])
    night = world.start("run-night")
    wait_for(lambda: len(model.calls) == 2 and world.json("log")["runs"][0]["tokens"]["output"] == 40)
    night.send_signal(signal.SIGKILL)
    world.orders()
    run = world.one()
    assert (run["outcome"], run["cost_estimated"], booked(run)) == ("interrupted", False, served(model))
    assert [file["path"] for file in run["files"]] == ["notes.txt"]


@pytest.mark.parametrize("words", ["Looks fine. APPROVE", "I cannot approve this, and reject it."])
def test_prose_alone_is_no_approval(world, agents, words):
    repair = APPROVE if "reject" in words else {"text": words}
    agents.serve("claude", [GREET, DONE, {"text": words}, {"text": words}, repair])
    run = world.one()
    assert (run["outcome"], len(run["calls"]), world.branches()) == ("inconclusive", 3, [])


def test_a_plan_whose_maker_uses_a_service_and_asks_for_a_package(world, agents):
    with Registry() as registry:
        registry.npm("one", "module.exports = 'hello'")
        world.write({".npmrc": f"registry={registry.url}/\n"}, world.user_home)
        world.commit("chore: add", {"package.json": "{}", "PLAN.md": "- [ ] Greet\n- [ ] Ask the server\n"})
        serve = """node -e 'require("http").createServer((_, to) => to.end("served")).listen(8123)'"""
        ask = """node -e 'require("http").get("http://127.0.0.1:8123", from => from.pipe(process.stdout))'"""
        world.charter(services=f"`{serve} & until {ask}; do sleep 0.1; done`", check=ask)
        world.orders("N-01 Greet the reader", plan="PLAN.md", may_add_dependencies="yes")
        add = {"shell": """echo '{"dependencies": {"one": "1"}}' > package.json"""}
        wait = {"answer": {"status": "progress", "summary": "Asked.", "resolve": True}}
        use = {"shell": """node -p 'require("one")' >> notes.txt"""}
        agents.serve("claude", [add, wait, use, DONE, APPROVE, {"shell": f"{ask} >> notes.txt"}, DONE, *[APPROVE] * 2])
        runs = world.night()["runs"]
    assert [(run["outcome"], run["attempts"]) for run in runs] == [("proposed", 1), ("proposed", 1), ("proposed", 0)]
    assert (runs[0]["packages"], world.git("show", "automaton/N-01:notes.txt")) == (["one@1"], "first\nhello\nserved")
