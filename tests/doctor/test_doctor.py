"""`doctor`, through the real command. Vendors' CLIs are scripts here; tests/agents has the real ones."""

import base64
import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from automaton.schedule import jobs
from tests.cli.test_cli import everything_under
from tests.support.fake_cli import WORKING_CLAUDE
from tests.support.project_fixture import EDIT, World, loop, say

KEY = "made-up-api-key"


def doctor(world, *args, code=0, **options):
    found = world.json("doctor", *args, code=code, **options)
    assert found["ok"] == (code == 0)
    assert all(bool(check["fix"]) == (check["status"] != "ok") for check in found["checks"]), found
    return found


def named(found, name):
    return [check for check in found["checks"] if check["name"] == name]


def only(found, name, status):
    (check,) = [each for each in named(found, name) if each["status"] == status]
    return f"{check['subject']}: {check['message']}. Fix: {check['fix']}"


def failed(found):
    return [check["name"] for check in found["checks"] if check["status"] == "failed"]


def with_cli(world, provider="claude", program=None, script=WORKING_CLAUDE, **entry):
    world.write({program or provider: script}, world.bin)
    world.control("models.json", json.dumps({"models": [{"name": "some-model", "provider": provider, **entry}]}))


def log_in_to_claude(world):
    world.env["CLAUDE_CODE_OAUTH_TOKEN"] = "made-up-token"


def log_in_to_codex(world, expires):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": expires}).encode()).decode()
    world.write({".codex/auth.json": json.dumps({"tokens": {"access_token": f"e30.{claims}.x"}})}, world.user_home)


def saved(world, text, mode=0o600):
    world.write({"env": text}, world.home)
    (world.home / "env").chmod(mode)


def installed(world, **more):
    now = datetime.fromisoformat(world.env["AUTOMATON_NOW"]).replace(tzinfo=UTC).timestamp()
    alive = jobs.Installed(scheduler="daemon", since=jobs.Beat(now, 0), pid=os.getpid(), **more)
    jobs.record(world.home, "night", alive)


def test_a_sound_project_passes_with_no_call_and_nothing_written_to_it(world):
    world.charter(check="test -f notes.txt", sandbox="off")
    world.agents(*[f"touch {world.folder}/called"] * 2)
    before = everything_under(world.root)
    found = doctor(world)
    assert {check["name"] for check in found["checks"]} == {"git", "disk", "schedule", "cli", "control", "check"}
    assert "sandbox: off" in only(found, "control", "warning")
    assert (everything_under(world.root), (world.folder / "called").exists()) == (before, False)
    assert list(world.home.iterdir()) == []


def test_outside_a_project_it_checks_the_machine_and_the_cli_that_would_serve(world):
    assert "no agent CLI" in only(doctor(world, cwd="/", code=1), "cli", "failed")
    world.write({"claude": WORKING_CLAUDE, "codex": "#!/bin/sh\n"}, world.bin)
    assert failed(doctor(world, cwd="/", code=1)) == ["login", "cli", "login"]
    saved(world, f"ANTHROPIC_API_KEY={KEY}\n")
    found = doctor(world, cwd="/")
    assert "claude: version 9.8.7 starts in the sandbox" in only(found, "cli", "ok")
    assert ("holds" in only(found, "sandbox", "ok"), named(found, "check")) == (True, [])


def test_one_projects_fault_hides_nothing_of_anothers(world):
    others = [World(world.folder, name) for name in ("faulty", "gone", "unreadable")]
    for each in (*others, world):
        each.charter(check="true")
        each.cli("init")
    others[0].charter(cost_cap_per_night_usd="lots", pasued="no")
    shutil.rmtree(others[1].root)
    (others[2].root / ".automaton/ORDERS.md").unlink()
    (others[2].root / ".automaton/ORDERS.md").mkdir()
    found = doctor(world, "--all", "--until", "3d", cwd="/", code=1)
    faults = [check["subject"].rpartition("/")[2] for check in named(found, "control") if check["status"] == "failed"]
    assert sorted(faults) == ["faulty", "faulty", "gone", "unreadable"]
    assert str(world.root) in only(found, "check", "ok")
    assert [each["project"] for each in found["forecasts"]] == [str(others[0].root), str(world.root)]
    assert failed(doctor(world)) == []


@pytest.mark.parametrize("inside", [True, False])
@pytest.mark.parametrize(
    ("file", "text", "name"),
    [("config.toml", "[[projects", "control"), ("journal.sqlite", "no database" * 99, "journal")],
)
def test_damage_in_the_home_is_a_failed_check(world, file, text, name, inside):
    world.write({file: text}, world.home)
    found = doctor(world, "--all", "--until", "3d", cwd=world.root if inside else "/", code=1)
    assert (name in failed(found), named(found, "sandbox")[0]["status"]) == (True, "ok")


def test_untrusted_and_vanished_control_files_fail_and_nothing_of_theirs_runs(world):
    world.commit("chore: charter", {".automaton/CHARTER.md": "- check: true\n"})
    found = doctor(world, "--live", code=1)
    assert "automaton trust" in only(found, "control", "failed")
    assert named(found, "check") == named(found, "cli") == named(found, "live") == []
    world.cli("trust"), world.cli("status")
    assert failed(doctor(world)) == []
    (world.root / ".automaton/CHARTER.md").unlink()
    assert "vanished" in only(doctor(world, code=1), "control", "failed")


@pytest.mark.parametrize(("version", "status"), [("2.30.9", "failed"), ("2.31.0 (Apple Git-1)", "ok"), ("3.0", "ok")])
def test_the_version_of_git(world, version, status):
    (world.bin / "git").unlink(missing_ok=True)
    script = (
        f'#!/bin/sh\ncase "$*" in *\\ version) echo "git version {version}";; *) exec {shutil.which("git")} "$@";; esac'
    )
    world.write({"git": script}, world.bin)
    assert version in only(doctor(world, code=int(status != "ok")), "git", status)


def test_no_git_and_no_sandbox(world):
    (world.bin / "bwrap").unlink(missing_ok=True)
    world.write({"bwrap": "#!/bin/sh\necho 'No permission. Sorry' >&2; exit 1\n"}, world.bin)
    found = doctor(world, code=1)
    assert (failed(found), "Fix: Allow user namespaces" in only(found, "sandbox", "failed")) == (["sandbox"], True)
    world.env["PATH"] = str(world.folder / "nowhere")
    assert "Fix: Install it" in only(doctor(world, code=1), "git", "failed")


@pytest.mark.parametrize(("size", "status"), [(100 << 20, "failed"), (1 << 30, "warning")])
def test_a_small_disk(world, size, status):
    world.home.mkdir()
    small = ["bwrap", "--dev-bind", "/", "/", "--size", str(size), "--tmpfs", str(world.home)]
    argv = [*small, sys.executable, "-P", "-m", "automaton", "doctor", "--json"]
    done = subprocess.run(argv, cwd=world.root, env=world.env, capture_output=True)
    assert named(json.loads(done.stdout), "disk")[0]["status"] == status


def test_a_cli_that_is_missing_or_starts_only_outside_the_sandbox(world):
    log_in_to_claude(world)
    with_cli(world, program="other")
    assert "Fix: install it with `npm" in only(doctor(world, code=1), "cli", "failed")
    with_cli(world, script="#!/usr/bin/env no-such-node\n")
    assert "Fix: install no-such-node" in only(doctor(world, code=1), "cli", "failed")
    world.write({"real/claude": WORKING_CLAUDE}, world.folder)
    with_cli(world, script=f'#!/bin/sh\nexec {world.folder}/real/claude "$@"\n')
    assert "read_paths" in only(doctor(world, code=1), "cli", "failed")
    world.charter(read_paths=world.folder / "real")
    assert "9.8.7" in only(doctor(world), "cli", "ok")


def test_cli_whose_options_have_changed_fails_the_test_call(world):
    log_in_to_claude(world)
    rejection = "[ \"$*\" = --version ] || { echo 'unknown option --tools' >&2; exit 1; }"
    with_cli(world, script=WORKING_CLAUDE.replace("\n", f"\n{rejection}\n", 1))
    message = only(doctor(world, code=1), "cli", "failed")
    assert "version 9.8.7 starts, but fails a test call" in message
    assert "unknown option --tools" in message


def test_a_command_whose_interpreter_is_missing(world):
    world.write({"agents/maker": "#!/usr/bin/env no-such-python\n"}, world.folder)
    assert "no-such-python: not found" in only(doctor(world, code=1), "cli", "failed")


def test_a_login_that_is_missing_expired_or_unreadable(world):
    with_cli(world, "codex", script="#!/bin/sh\n")
    assert "no credentials. Fix: run `codex login`" in only(doctor(world, code=1), "login", "failed")
    world.env["OPENAI_API_KEY"] = KEY  # which must not stand in
    log_in_to_codex(world, expires=1)
    assert "could not renew it). Fix: run `codex login`" in only(doctor(world, code=1), "login", "failed")
    world.write({".codex/auth.json": "{"}, world.user_home)
    assert "damaged. Fix: log in again" in only(doctor(world, code=1), "login", "failed")


def test_which_billing_applies_and_why(world):
    with_cli(world)
    saved(world, f"ANTHROPIC_API_KEY={KEY}\n")
    assert "charged to ANTHROPIC_API_KEY, because there is no login" in only(doctor(world), "billing", "ok")
    log_in_to_claude(world)
    said = only(doctor(world), "billing", "ok")
    assert "subscription pays" in said and "ANTHROPIC_API_KEY is set, but no agent gets it" in said
    world.charter(billing="key")
    assert "charged to ANTHROPIC_API_KEY, because CHARTER.md says" in only(doctor(world), "billing", "ok")
    assert KEY not in world.cli("doctor").stdout


def test_what_only_this_shell_has_is_named(world):
    with_cli(world)
    world.env["ANTHROPIC_API_KEY"] = KEY
    assert f"Fix: put ANTHROPIC_API_KEY=... in {world.home}/env" in only(doctor(world), "keys", "warning")
    saved(world, "ANTHROPIC_API_KEY=an-older-key\n")
    assert "another account" in only(doctor(world), "keys", "warning")
    saved(world, f"\ufeffexport ANTHROPIC_API_KEY='{KEY}'\r\n", mode=0o644)
    found = doctor(world, code=1)
    assert ("chmod 600" in only(found, "keys", "failed"), len(named(found, "keys"))) == (True, 1)
    saved(world, f"ANTHROPIC_API_KEY={KEY}\n")
    world.write({"work/settings.json": '{"env": {"ANTHROPIC_API_KEY": "a-key-for-work"}}'}, world.user_home)
    world.env["CLAUDE_CONFIG_DIR"] = str(world.user_home / "work")
    assert only(doctor(world), "keys", "ok")  # a stub carries that variable


def test_a_key_that_an_installed_night_will_lack_fails(world):
    world.agents(env=["MY_API_KEY"])
    assert "MY_API_KEY, which is not set" in named(doctor(world), "login")[0]["message"]
    world.env["MY_API_KEY"] = KEY
    world.cli("init")
    jobs.record(world.home, "night", jobs.Installed(scheduler="cron", since=jobs.Beat(0, 0), python="/moved"))
    assert failed(doctor(world, code=1)) == ["schedule", "keys", "keys"]


def test_the_schedule(world):
    assert "Fix: automaton install night" in only(doctor(world), "schedule", "warning")
    installed(world)
    assert "not registered" in only(doctor(world, code=1), "schedule", "failed")
    world.cli("init")
    assert "Enabled" in only(doctor(world), "schedule", "ok")
    installed(world, python="/moved")
    assert "has moved" in only(doctor(world, code=1), "schedule", "failed")


def test_the_check_runs_on_the_commit_in_the_sandbox_even_when_paused(world):
    world.write({"uncommitted": ""})
    world.charter(check="cat uncommitted", paused="yes")
    found = doctor(world, code=1)
    assert "exits with 1 on main: cat: uncommitted" in only(found, "check", "failed")
    assert "paused" in only(found, "control", "warning")
    world.charter(check="sleep 9", check_minutes=0.002)
    assert "check_minutes" in only(doctor(world, code=1), "check", "failed")
    world.charter(check="true")
    world.orders("N-01 Make it pass", check="false")
    world.loops(loop(check="no-such-tool"))
    assert "Fix: install what it names" in only(doctor(world, code=1), "check", "failed")


def test_a_pass_is_remembered_for_one_path_and_a_nights_for_all(world):
    def ran():
        return "Running" in world.cli("doctor").stderr

    world.charter(check="true")
    world.cli("init")
    assert [ran(), ran()] == [True, False]
    world.env["PATH"] += ":/another"
    assert ran()
    world.order()
    world.env["PATH"] += ":/a-third"
    assert not ran()


def test_a_running_night_is_not_disturbed(world):
    world.charter(check="test -f notes.txt")
    world.agents(f"touch began; until [ -f go ]; do sleep 0.05; done; rm began go; {EDIT}")
    world.orders("N-01 Add a line")
    night = world.start("run-night", "--json")
    checkout = world.once_in_checkout("began").parent
    world.commit("chore: more", {"other.txt": ""})
    found = doctor(world, "--live", "--until", "1w", code=1)
    assert (failed(found), "under way" in only(found, "live", "failed")) == (["live"], True)
    (checkout / "go").touch()
    assert [run["outcome"] for run in json.loads(night.communicate()[0])["runs"]] == ["proposed"]


def test_live_calls_are_booked_and_capped_and_use_no_capacity(world):
    world.agents(say(ready=True, cost_usd=0.3), "echo 'No such model' >&2; exit 3", cost_per_call_usd=0.3)
    world.charter(cost_cap_per_night_usd=0.8, order_budget_usd=0.2, night_orders_per_night=1)
    found = doctor(world, "--live", code=1)
    assert "for $0.30" in only(found, "live", "ok") and "No such model" in only(found, "live", "failed")
    assert all("leaves $0.20" in each["message"] for each in named(doctor(world, "--live", code=1), "live"))
    assert world.order()["outcome"] == "proposed"


def test_the_text_has_fixes_and_dates_and_no_control_codes(world):
    world.charter(check=r"printf '\033[2Jred\n'; false")
    world.loops(loop())
    text = world.cli("doctor", "--until", "1w", code=1).stdout
    assert all(part in text for part in ("FAILED  check", "Fix: repair it", "Tue 2027-03-02  L-01", "1 check failed"))
    assert "\x1b" not in text


def test_live_outside_a_project_calls_the_homes_models_and_with_all_each_model_once(world):
    world.write({"models.json": (world.root / ".automaton/models.json").read_text()}, world.home)
    assert [each["status"] for each in named(doctor(world, "--live", cwd="/"), "live")] == ["ok", "ok"]
    World(world.folder, "other").cli("init"), world.cli("init")
    assert len(named(doctor(world, "--live", "--all", cwd="/"), "live")) == 2
