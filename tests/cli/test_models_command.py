"""models.json as the operator meets it: `models`, `init`, `check-gate`, the advisory and the roles of a recipe."""

import json

import pytest

from tests.support.project_fixture import APPROVE, EDIT, loop, say

LOGIN = {".automaton/env": "CLAUDE_CODE_OAUTH_TOKEN=made-up-access-token\n"}


def installed(world, *programs):
    """Nothing here runs them."""
    world.write(dict.fromkeys(programs, "#!/bin/sh\nexit 99\n"), world.bin)


def listing(world, *names, **more):
    """One script serves each name, and notes which role it had."""
    script = (
        f'#!/bin/sh\nprompt=$(cat)\ncase $AUTOMATON_ROLE in maker) {EDIT};; checker) {APPROVE};; *) . "$2";; esac\n'
    )
    world.write({"agent": script, "triage": more.pop("triage", "")}, world.folder)
    command = [str(world.folder / "agent"), "{model}", str(world.folder / "triage")]
    listed = [{"name": name, "provider": "command", "command": command} for name in names]
    world.control("models.json", json.dumps({"default": names[0], "models": listed, **more}))


def recipe(world, **roles):
    world.control("loops/L-01/loop.json", json.dumps({"roles": roles}))
    world.loops(loop())


@pytest.mark.parametrize(
    ("programs", "keys", "providers"),
    [
        (["claude"], {}, ["claude", "claude"]),
        (["codex"], {"OPENAI_API_KEY": "k"}, ["codex", "codex"]),
        (["claude", "codex"], {"OPENAI_API_KEY": "k"}, ["claude", "codex"]),
        (["claude", "gemini"], {}, ["claude", "gemini", "claude"]),  # until Gemini has a login, Claude checks too
        (["claude", "copilot"], {"COPILOT_GITHUB_TOKEN": "github_pat_k"}, ["claude", "copilot"]),
        (["opencode"], {"OPENAI_API_KEY": "k"}, ["opencode", "opencode"]),
    ],
)
@pytest.mark.sampled
def test_init_writes_a_roster_in_which_two_models_work(world, programs, keys, providers):
    world.git("clean", "-fdxq")
    installed(world, *programs)
    world.write(LOGIN, world.user_home)
    world.env |= keys | {"HTTPS_PROXY": "http://127.0.0.1:9"}
    assert "models.json" in world.json("init")["created"]
    found = world.json("models")
    assert ([model["provider"] for model in found["models"]], found["mode"]) == (providers, "multi")
    ready = {model["name"] for model in found["models"] if model["logged_in"] and model["priced"] is not False}
    assert len({found["roles"]["maker"], found["roles"]["checker"]} & ready) == 2


def test_init_writes_no_roster_with_no_cli_or_over_the_homes(world):
    world.git("clean", "-fdxq")
    assert "No agent CLI is installed" in world.cli("init").stdout
    installed(world, "claude")
    world.write({"models.json": '{"models": [{"name": "opus", "provider": "claude"}]}'}, world.home)
    assert (world.json("init")["created"], world.json("models")["roles"]["maker"]) == ([], None)


def test_models_says_what_each_lacks_and_shows_no_credential(world):
    installed(world, "claude", "codex", "copilot", "opencode")
    world.write(LOGIN, world.user_home)
    world.env |= {"ANTHROPIC_API_KEY": "made-up-api-key", "GH_TOKEN": "gho_user", "COPILOT_GITHUB_TOKEN": "ghp_user"}
    entries = [("sonnet", "claude"), ("gpt-9", "codex"), ("gpt-4.1", "copilot"), ("pro", "gemini"), ("q", "localhost")]
    listed = [{"name": name, "provider": provider} for name, provider in entries]
    listed.append({"name": "llama", "provider": "localhost", "location": "http://127.0.0.1:9"})
    listed.append({"name": "gpt-99", "provider": "codex", "location": "http://127.0.0.1:9"})
    world.control("models.json", json.dumps({"models": listed}))
    lines = world.cli("models").stdout.split("\n")
    expected = ["logged in", "run `codex login`", "classic token", "not installed", "no address"]
    for line, words in zip(lines[3:10], [*expected, "start the server", "no known price"], strict=True):
        assert words in line
    assert not [secret for secret in ("made-up", "gho_user", "ghp_user") if secret in "".join(lines)]


def test_models_shows_who_would_fill_each_role_and_why_nobody_can(world):
    listing(world, *"abc", roles={"rule_scan": "c"})
    found = world.json("models")
    assert [found["roles"][role] for role in ("maker", "checker", "rule-scan", "rule-review")] == list("abca")
    assert (found["roles"]["referee"], "referee" in found["unfilled"]["tasks"]) == (None, True)
    listing(world, *"abcd")
    assert [world.json("models")["roles"][role] for role in ("implement", "code_review", "referee")] == list("abd")


@pytest.mark.parametrize(("names", "advised", "times"), [("a", True, 1), ("a", False, 0), ("ab", True, 0)])
@pytest.mark.sampled
def test_the_advisory_is_given_once(world, names, advised, times):
    listing(world, *names, advised=advised)
    said = [
        world.cli(*command).stderr
        for command in (["run-night", "--if-due"], ["run-night"], ["models"], ["run", "Add it"])
    ]
    assert ["second model" in text for text in said] == [False, bool(times), False, False]


def test_check_gate_finds_each_conflict_and_changes_nothing(world):
    listing(world, *"abc")
    assert world.json("--check-gate") == {"mode": "multi", "ok": True, "findings": []}
    recipe(world, implement={"model": "b"}, verify={"model": "B"})
    world.orders("N-01 Add a line", checker="a")
    world.control(
        "tasks/t/.state.models", '{"implement": ["a", "b"], "bug_find": "c", "referee": "c", "doc_review": "a"}'
    )
    world.control("tasks/fine/.state.models", '{"implement": "a", "code_review": "b", "bug_find": "b"}')
    found = world.json("check-gate", code=1)["findings"]
    assert [each["subject"] for each in found] == ["loops/L-01/loop.json", "N-01", "t"]
    assert ("free models: a, c" in found[0]["message"], found[2]["message"]) == (True, "c is both bug_find and referee")
    assert world.summary() == {"L-01": "invalid", "N-01": "invalid"}
    assert [world.json("--check-gate", "--task", name, code=code)["ok"] for name, code in (("fine", 0), ("t", 1))] == [
        1,
        0,
    ]
    assert "There is no task ../t" in world.cli("check-gate", "--task", "../t", code=2).stderr


def test_check_gate_passes_in_single_mode_and_fails_for_one_model_under_two_names(world):
    listing(world, "a")
    recipe(world, implement={"model": "a"}, verify={"model": "a"})
    world.cli("check-gate")
    listing(world, "sonnet", "claude-sonnet-4-5")
    assert world.json("check-gate", code=1)["findings"][0]["subject"] == "models.json"


def test_a_recipes_models_fill_its_roles_and_the_maker_hears_from_triage(world):
    listing(world, *"abc", triage="touch trespass; " + say(status="progress", summary="See the notes.", cost_usd=0.01))
    recipe(
        world,
        implement={"model": "c"},
        verify={"model": "a"},
        orchestrate={"model": "b", "prompt": "Look at it all now, please."},
    )
    run = world.one()
    assert [(call["role"], call["model"]) for call in run["calls"]] == [
        ("triage", "b"),
        ("maker", "c"),
        ("checker", "a"),
    ]
    assert ("See the notes." in world.prompt(run, "maker"), "See the notes." in world.prompt(run, "checker")) == (1, 0)
    assert ("Look at it all" in world.prompt(run, "triage", 0), len(run["files"]), run["cost_usd"]) == (True, 1, 0.16)


@pytest.mark.parametrize(("status", "outcome"), [("nothing", "no-op"), ("watch", "watch"), ("blocked", "blocked")])
def test_triage_can_end_a_run_before_the_maker_and_that_counts_as_its_iteration(world, status, outcome):
    listing(world, *"ab", triage=say(status=status, summary="All is well.", cost_usd=0.01))
    recipe(world, orchestrate={"model": "b"})
    run = world.one()
    assert (run["outcome"], [call["role"] for call in run["calls"]], run["cost_usd"]) == (outcome, ["triage"], 0.01)
    assert world.json("status")["loops"][0]["iterations"] == 1


def test_a_triage_that_fails_does_not_stop_the_work(world):
    listing(world, *"ab", triage="exit 3")
    recipe(world, orchestrate={"model": "b"})
    run = world.one()
    assert (run["outcome"], "triage-failed" in run["flags"]) == ("proposed", True)


def test_no_model_checks_the_edits_that_it_left_in_an_earlier_run(world):
    world.order(checker="exit 1")
    listed = json.loads((world.root / ".automaton/models.json").read_text())["models"]
    listing(world, "other", *(model["name"] for model in listed))
    run = world.at(2).one()
    assert (run["models"], "resumed" in run["flags"]) == ({"maker": "maker-model", "checker": "checker-model"}, True)


def test_kept_edits_are_dropped_if_their_maker_is_named_to_check(world):
    world.order(checker="exit 1")
    listing(world, "checker-model", "maker-model")
    world.orders("N-01 Add a line", checker="maker-model")
    run = world.at(2).one()
    assert (run["outcome"], "kept-edits-dropped" in run["flags"], run["files"][0]["added"]) == ("proposed", True, 1)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"roles": {"referree": "a"}}, "write referee"),
        ({"models": [{"name": "a", "provider": "codex", "price_per_million_usd": {"input": 1}}]}, "output"),
        ({"models": [{"name": "a", "provider": "codex", "price_per_million_usd": {"input": -1, "output": 1}}]}, ">= 0"),
        (
            {"models": [{"name": "a", "provider": "codex", "price_per_million_usd": {"input": "nan", "output": 1}}]},
            "price",
        ),
    ],
)
def test_a_bad_role_or_price_is_refused_with_its_line(world, entry, words):
    world.control("models.json", json.dumps({"models": [{"name": "a", "provider": "codex"}]} | entry, indent=1))
    fault = world.json("models", code=2)["faults"][0]
    assert (fault["line"] > 1, words in fault["message"] + fault["fix"]) == (True, True)


def test_a_continuous_loop_pays_for_triage_once_for_each_commit(world):
    listing(world, *"ab", triage=say(status="nothing", cost_usd=0.01))
    settings = {"detect": """sh -c 'echo {\\"skip\\": false}'""", "roles": {"orchestrate": {"model": "b"}}}
    world.control("loops/L-01/loop.json", json.dumps(settings))
    world.loops(loop(cadence="continuous"))
    runs = [len(world.night("--if-due")["runs"]) for _ in range(2)]
    world.commit("feat: more")
    assert [*runs, len(world.night("--if-due")["runs"])] == [1, 0, 1]


@pytest.mark.parametrize("told", [True, False])
def test_a_recipes_command_that_is_not_told_the_model_is_flagged(world, told):
    listing(world, *"ab")
    command = [str(world.folder / "agent"), *["{model}"] * told]
    world.control("loops/L-01/loop.json", json.dumps({"harness": {"command": command}}))
    world.loops(loop())
    assert ("same-model" in world.one()["flags"]) != told


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("tasks/t/.state.models", '{"implement": "a", "Code-Review": "a"}', 1),
        ("tasks/t/.state.models", '{"implement": ', 2),
        ("loops/x/loop.json", '{"roles": {"implement": {"model": "b"}, "verify": {"model": "b"},}}', 2),
        ("models.json", None, 1),
    ],
)
def test_check_gate_does_not_pass_what_it_cannot_read_or_a_rule_agent_that_implements(world, name, text, code):
    listing(world, *"ab", roles={} if text else {"implement": "a", "rule-scan": "a"})
    if text:
        world.control(name, text)
    world.cli("check-gate", code=code)
