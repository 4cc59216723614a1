"""How a call's end, cost and failure are recorded. A script takes the place of the agent CLI."""

import json

import pytest

from tests.support.fake_cli import (
    FAILED_RESULT,
    SEND_REQUEST,
    build_result,
    install_failing_claude,
    install_fake_claude,
    print_events,
)
from tests.support.fake_servers import Internet
from tests.support.project_fixture import loop, say

FIRST_REPLY_TOKENS = {"input": 900, "output": 40, "cache_read": 300, "cache_write": 70}
UNPRICED_REPLY = {"text": "A reply.", "model": "unheard-of"}


def test_exit_0_with_no_output_is_a_failure_of_the_harness(world):
    install_fake_claude(world, "")
    run = world.one(code=1)
    assert (run["outcome"], len(run["calls"])) == ("error", 1)
    assert "no result" in run["reason"]


def test_refused_tool_calls_and_no_diff_are_blocked_and_the_order_stays_open(world):
    denial = {"tool_name": "Write", "tool_input": {"file_path": "notes.txt"}}
    install_fake_claude(world, print_events(build_result(result="Done!", permission_denials=[denial])))
    run = world.one()
    assert run["outcome"] == "blocked"
    assert run["reason"].endswith("Write notes.txt")
    assert world.at(2).order()["outcome"] == "proposed"


def test_usage_comes_from_the_wire_and_unknown_events_are_skipped(world):
    forged_usage = {"type": "assistant", "message": {"model": "x", "usage": {"input_tokens": 1}, "content": []}}
    unknown_events = ["Warning: old", {"type": "new-kind"}, {"type": "assistant", "message": 3}, "[1]"]
    install_fake_claude(world, f"{SEND_REQUEST}\n{print_events(*unknown_events, forged_usage, build_result())}")
    run = world.one()
    assert run["tokens"] == FIRST_REPLY_TOKENS
    assert run["calls"][0]["cost"] == pytest.approx(0.0012175)


def test_model_with_no_price_is_never_free(world):
    install_fake_claude(world, f"{SEND_REQUEST}\n{print_events(build_result(total_cost_usd=0))}", [UNPRICED_REPLY])
    run = world.one()
    assert (run["cost_usd"], run["cost_estimated"]) == (4, True)


def test_model_with_no_price_is_stopped_at_the_fallback_price(world):
    server = install_fake_claude(world, f"{SEND_REQUEST}\n{SEND_REQUEST}\nsleep 60", [UNPRICED_REPLY])
    world.orders("N-01 Add a line", budget_usd=0.01)
    run = world.one()
    assert (run["outcome"], run["cost_estimated"], len(server.calls)) == ("over-budget", True, 1)
    assert run["calls"][0]["cost"] == pytest.approx(0.012175)


def test_clis_price_for_an_unknown_model_also_covers_requests_that_it_did_not_make(world):
    result = build_result(total_cost_usd=0.1, modelUsage={"unheard-of": {"inputTokens": 1310}})
    install_fake_claude(world, f"{SEND_REQUEST}\n{SEND_REQUEST}\n{print_events(result)}", [UNPRICED_REPLY])
    assert world.one()["cost_usd"] == pytest.approx(0.3)  # The second reply has twice the tokens of the first.


def test_operators_price_outranks_the_table_and_the_cli(world):
    script = f"{SEND_REQUEST}\n{print_events(build_result(total_cost_usd=3))}"
    install_fake_claude(world, script, price_per_million_usd={"input": 2, "output": 100})
    assert world.one()["calls"][0]["cost"] == pytest.approx(0.00654)


def test_crash_that_reached_no_model_is_free_and_never_opens_the_breaker(world):
    install_fake_claude(world, "echo 'unknown option --tools' >&2; exit 2")
    runs = [world.at(day).one(code=1) for day in range(1, 5)]
    assert {(run["outcome"], run["trouble"], run["cost_usd"]) for run in runs} == {("error", "crash", 0)}
    assert "unknown option --tools" in world.json("status")["needs_you"][0]["message"]


def test_paid_failure_that_repeats_opens_the_breaker_and_the_next_order_starts(world):
    script = f"{SEND_REQUEST}\necho edit >> notes.txt\n{SEND_REQUEST}\n{print_events(FAILED_RESULT)}"
    too_long = {"status": 400, "error": {"type": "invalid_request_error", "message": "prompt is too long"}}
    install_fake_claude(world, script, [{"text": "An edit."}, too_long] * 4)
    world.charter(night_orders_per_night=1)
    world.orders("N-01 One", "N-02 Two")

    nights = [world.at(day).summary(code=1) for day in range(1, 5)]

    assert nights[:3] == [{"N-01": "error", "N-02": "capacity"}] * 3
    assert nights[3] == {"N-01": "circuit-breaker", "N-02": "error"}


def test_free_bad_request_is_not_counted_and_a_paid_crash_uses_the_loops_turn(world):
    install_failing_claude(world, 400)
    assert world.one(code=1)["cost_usd"] == 0
    assert world.target("N-01")["consecutive_failures"] == 0
    install_fake_claude(world, f"{SEND_REQUEST}\n{print_events(FAILED_RESULT)}")
    world.orders()
    world.loops(loop(cadence="weekly"))
    assert [world.at(2).summary(code=1), world.at(3).summary()] == [{"L-01": "error"}, {"L-01": "not-due"}]


def test_error_text_from_the_model_is_no_failure(world):
    text = "API Error: 429 rate limit. Usage limit reached. 401 Please run /login."
    result = build_result(result=text + '\n{"status": "watch", "summary": "Soon."}')
    install_fake_claude(world, f"{SEND_REQUEST}\n{print_events(result)}", [{"text": text}])
    assert world.one()["outcome"] == "watch"
    assert world.json("models")["models"][0]["ready"]


def test_api_error_that_the_cli_recovers_from_is_no_failure(world):
    script = f"{SEND_REQUEST}\n" + print_events(build_result(structured_output={"status": "watch"}))
    install_fake_claude(world, script, [{"status": 404}])
    run = world.one()
    assert (run["outcome"], run["trouble"]) == ("watch", None)


def test_what_a_cli_says_on_being_stopped_does_not_replace_the_apis_error(world):
    last_output = print_events(FAILED_RESULT | {"result": "Cancelled."})
    script = f"on_interrupt() {{\n{last_output}exit 130\n}}\ntrap on_interrupt INT\n{SEND_REQUEST}\nsleep 30"
    install_fake_claude(world, script, [{"status": 500}])
    world.charter(idle_minutes=0.05)
    run = world.one()
    assert (run["outcome"], run["trouble"]) == ("deferred", "overload")


def test_cli_that_does_not_exit_after_its_result_is_stopped_and_its_result_counts(world):
    install_fake_claude(world, print_events(build_result(structured_output={"status": "watch"})) + "sleep 600")
    assert world.one()["outcome"] == "watch"


def test_wait_after_an_overload_doubles_and_a_typed_command_does_not_wait(world):
    install_failing_claude(world, 529)
    run_counts = [len(world.at(f"2027-03-01T23:{minute:02}").night("--if-due")["runs"]) for minute in range(0, 60, 10)]
    assert run_counts == [1, 1, 0, 1, 0, 0]
    assert world.one()["outcome"] == "deferred"
    assert world.json("status")["needs_you"] == []


def test_new_credential_is_tried_at_once_and_ends_the_alert(world):
    install_failing_claude(world, 401)
    assert world.night("--if-due")["needs_you"][0]["kind"] == "login"
    world.env["ANTHROPIC_API_KEY"] = "another-made-up-key"
    assert world.json("status")["needs_you"] == []
    assert len(world.night("--if-due")["runs"]) == 1


def add_spent_subscription(world, role, others_pay_by_key=False):
    """Give `role` to a Claude that edits and then meets its plan's limit, beside the two scripted models."""
    scripted_models = json.loads((world.root / ".automaton/models.json").read_text())["models"]
    headers = {"anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-reset": 1804000000}
    script = f"echo half >> notes.txt\n{SEND_REQUEST}\n{print_events(FAILED_RESULT)}"
    vendor = Internet(world.folder, lambda request: (429, {"error": {"type": "rate_limit_error"}}, headers))
    world.servers.append(vendor)
    install_fake_claude(world, script)
    world.env |= vendor.env | {"CLAUDE_CODE_OAUTH_TOKEN": "made-up-access-token", "HOUSE_KEY": "made-up-house-key"}
    models = [model | {"env": ["HOUSE_KEY"] if others_pay_by_key else []} for model in scripted_models]
    models.insert(1 if role == "checker" else 0, {"name": "haiku", "provider": "claude"})
    world.control("models.json", json.dumps({"models": models}))


@pytest.mark.parametrize("role", ["maker", "checker"])
def test_at_a_plans_limit_another_model_that_keeps_the_matrix_continues(world, role):
    add_spent_subscription(world, role)
    world.orders("N-01 One", "N-02 Two")
    first, second = world.night()["runs"]
    assert [call["model"] for call in first["calls"]].index("haiku") == (role == "checker")
    for run in (first, second):
        assert run["outcome"] == "proposed"
        assert "stand-in" in run["flags"]
        assert run["models"] == {"maker": "maker-model", "checker": "checker-model"}
    assert len(second["calls"]) == 2
    assert ("half" in world.git("show", "automaton/N-01:notes.txt")) == (role == "maker")


def test_no_key_replaces_a_plan_until_the_operator_resets_the_limit(world):
    add_spent_subscription(world, "maker", others_pay_by_key=True)
    run = world.one()
    assert (run["outcome"], len(run["calls"])) == ("deferred", 1)
    assert "2027-03-02 15:06" in run["reason"]
    assert world.json("run", "N-01")["runs"][0]["calls"] == []
    world.cli("resume")
    assert len(world.json("run", "N-01")["runs"][0]["calls"]) == 1


def test_saved_login_without_a_token_is_one_message_and_no_key_pays_instead(world):
    add_spent_subscription(world, "maker", others_pay_by_key=True)
    del world.env["CLAUDE_CODE_OAUTH_TOKEN"]
    world.write({".claude/.credentials.json": "{}"}, world.user_home)
    night = world.night()
    assert night["runs"] == []
    assert [(need["kind"], "claude setup-token" in need["message"]) for need in night["needs_you"]] == [("login", True)]


def test_token_that_was_replaced_during_the_call_is_used_at_once(world):
    world.write({"env": "ANTHROPIC_API_KEY=the-first-key\n"}, world.home)
    world.charter(sandbox="off")  # So that the script can replace it, as the operator might.
    replace_key = f"grep -q first {world.home}/env || exit 3; sed -i s/first/second/ {world.home}/env"
    install_fake_claude(world, f"{replace_key}\n{SEND_REQUEST}\n{print_events(FAILED_RESULT)}", [{"status": 401}])
    del world.env["ANTHROPIC_API_KEY"]
    assert [call["trouble"] for call in world.one(code=1)["calls"]] == ["login", "crash"]


def test_cli_that_comes_as_a_bundle_is_mounted_whole(world):
    result = {"type": "result", "result": '{"status": "watch"}', "usage": {"inputTokens": 1}}
    bundle = {
        "cursor-agent": '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/index.js"\n',
        "node": "",
        "index.js": json.dumps(result),
    }
    world.write(bundle, world.user_home / ".local/share/cursor-agent/versions/1")
    (world.bin / "cursor-agent").symlink_to(world.user_home / ".local/share/cursor-agent/versions/1/cursor-agent")
    world.control("models.json", '{"models": [{"name": "a", "provider": "cursor", "location": "http://127.0.0.2:9"}]}')
    world.orders("N-01 Add a line")
    assert world.one()["outcome"] == "watch"


def install_claude_checker(world, first_result, repair_script, steps=({"text": "A reply."},)):
    """Have Claude check the scripted maker's work, and run `repair_script` for its repair call."""
    maker = json.loads((world.root / ".automaton/models.json").read_text())["models"][0]
    script = f"if grep -q 'Give that object now'; then {repair_script}exit; fi\n{print_events(first_result)}"
    server = install_fake_claude(world, script, steps)
    checker = {"name": "haiku", "provider": "claude", "location": server.url}
    world.control("models.json", json.dumps({"models": [maker, checker]}))


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ('{"verdict": "approved"}', "proposed"),
        ('{"verdict": "REQUEST_CHANGES"}', "inconclusive"),
        ('{"verdict": "ok", "rejections": ["It deletes data."]}', "inconclusive"),
        ("APPROVE / REJECT", "inconclusive"),
    ],
)
def test_repair_makes_no_approval_of_an_answer_that_found_fault(world, text, outcome):
    repair_script = say(**build_result(structured_output={"verdict": "APPROVE"}))
    install_claude_checker(world, build_result(result=text), repair_script)
    assert world.one()["outcome"] == outcome


def test_limit_during_a_checkers_repair_is_not_counted_as_a_failure(world):
    repair_script = f"{SEND_REQUEST}\n{print_events(FAILED_RESULT)}"
    install_claude_checker(world, build_result(result="Fine."), repair_script, [{"status": 429}])
    assert world.one()["outcome"] == "deferred"
    assert world.target("N-01")["consecutive_failures"] == 0
