"""The verbs, as an operator uses them."""

import json
import os
import pty
import re
import subprocess
import sys

import pytest

from automaton.cli.context import VERBS
from tests.support.project_fixture import EDIT, loop, say


def everything_under(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("verb", [each for each in VERBS if each != "dashboard"])  # which does not end
@pytest.mark.sampled
def test_every_verb_takes_json_and_project(world, verb):
    world.order()
    words = {"order": ["A goal"], "run": ["Another goal"], "revise": ["N-01", "More"]}
    words |= {"reject": ["N-01", "--why", "No"], **{name: ["N-01"] for name in ("show", "accept", "undo")}}
    words |= {"install": ["--dry-run"], "daemon": ["--check"]}
    if verb == "undo":
        world.cli("accept", "N-01")
    assert isinstance(world.json(verb, *words.get(verb, []), "--project", str(world.root), cwd=world.folder), dict)


def test_no_verb_means_status_and_the_flags_work_on_both_programs(world):
    world.orders("N-01 Add a line")
    assert world.json() == world.json("status") == json.loads(world.cli("--json", "status").stdout)
    argv = [sys.executable, "-m", "automaton.status", "--project", str(world.root), "--run-night", "--json"]
    done = subprocess.run(argv, env=world.env, capture_output=True, text=True, cwd=world.folder)
    assert (json.loads(done.stdout)["runs"][0]["outcome"], "Warning" in done.stderr) == ("proposed", False)


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        (["stauts"], 2, "Did you mean status?"),
        (["run", "N-09"], 2, "There is no order, task, loop or recipe N-09"),
        (["order", " "], 2, "The goal is empty"),
        (["order", "One", "--budget", "lots"], 2, "Nothing was added"),
        (["run", "chnagelog"], 2, "There is no order, task, loop or recipe"),
        (["show", "N-09"], 1, "There is no work N-09"),
        (["report"], 1, "Nothing ran here yet"),
        (["report", "soon"], 2, "is not a date"),
        (["status", "--project", "/"], 2, "not in a git repository"),
        (["try", "nowhere"], 2, "cannot be cloned"),
    ],
)
@pytest.mark.sampled
def test_bad_input_gets_a_clear_error(world, args, code, message):
    assert message in world.cli(*args, code=code).stderr
    assert message in world.json(*args, code=code)["error"]
    assert not (world.root / ".automaton/ORDERS.md").exists()


def test_init_detects_the_check_registers_the_project_and_changes_nothing_twice(world):
    world.commit("chore: add", {"tests/test_a.py": "", "ruff.toml": "", ".gitignore": ".venv\n"})
    world.write({".venv/bin/pytest": "", ".venv/bin/ruff": "#!/bin/sh\n", ".venv/pyvenv.cfg": ""})
    assert world.json("init")["check"] == ".venv/bin/python -m pytest -q && .venv/bin/ruff check ."
    assert world.git("status", "--porcelain") == ""
    before = everything_under(world.root / ".automaton"), (world.home / "config.toml").read_text()
    assert world.json("init")["created"] == []
    assert (everything_under(world.root / ".automaton"), (world.home / "config.toml").read_text()) == before
    assert (str(world.root) in before[1], world.home.stat().st_mode & 0o777) == (True, 0o700)
    assert world.night()["skipped"] == world.json("status")["faults"] == []


@pytest.mark.heavy
@pytest.mark.parametrize(("lint", "added"), [("true", " && npm run lint"), ("false", "")])
def test_init_adds_a_linter_only_if_it_passes(world, lint, added):
    scripts = {"lint": lint, "test": "pnpm lint && node --version"}
    world.commit("chore: add", {"package.json": json.dumps({"scripts": scripts})})
    assert world.json("init")["check"] == f"npm exec -c 'node --version'{added}"
    assert world.order()["check"]["exit_code"] == 0


@pytest.mark.parametrize(
    ("files", "check"),
    [
        ({"package.json": '{"scripts": {"test": "jest"}}'}, "npm test"),
        ({"package.json": '{"scripts": {"test": "pnpm -r test"}}'}, "pnpm test"),
        ({"Cargo.toml": ""}, "cargo test --offline"),
        ({"manage.py": "import django", "tests/test_a.py": ""}, "python3 manage.py test --noinput"),
        ({"manage.py": "import django", "conftest.py": ""}, "python3 -m pytest -q"),
        ({"manage.py": "import flask", "tests/test_a.py": ""}, "python3 -m pytest -q"),
        ({"go.mod": ""}, "go test ./..."),
        ({"Makefile": "all:\ncheck: all\n"}, "make check"),
        ({"package.json": "{"}, None),
    ],
)
def test_the_check_is_detected_with_no_charter(world, files, check):
    world.write(files)
    assert world.json("status")["check"] == check


def test_order_builds_on_the_current_branch_and_keeps_every_byte_of_the_file(world):
    before = b"\xef\xbb\xbf# Mine\r\n\r\n## tonight\r\n\r\n* [x] Old\r\n\r\n## Later\r\n\r\n- [ ] Not yet\r\n"
    world.control("orders.md", before)
    world.git("checkout", "-qb", "feature")
    tip = world.commit("wip")
    world.write({"notes.txt": "uncommitted\n"})
    assert "uncommitted changes are left out" in world.cli("order", "Add", "a line").stderr
    after = (world.root / ".automaton/orders.md").read_bytes()
    assert after.replace(b"- [ ] Add a line\r\n  - base: feature\r\n", b"") == before
    assert "already" in world.cli("order", "Add a line", code=2).stderr
    assert world.one()["branch"] == "automaton/add-a-line"
    assert world.git("rev-parse", "automaton/add-a-line^") == tip


def test_run_ignores_capacity_cadence_and_hours_and_uses_none_of_them(world):
    world.charter(night_orders_per_night=1)
    world.loops(loop(level="L1", cadence="weekly"))
    world.at("2027-03-01T12:00")
    assert [world.json("run", "l-01")["runs"][0]["outcome"] for _ in range(2)] == ["reported"] * 2
    world.orders("N-01 One")
    assert world.summary()["N-01"] == "proposed"


def test_run_shows_phase_time_spend_and_the_last_action_on_a_terminal(world):
    world.agents(f"printf 'reading \\033[2Jnotes.txt\\n'; sleep 0.5; {EDIT}")
    ours, theirs = pty.openpty()
    world.cli("run", "Add a line", stderr=theirs)
    shown = os.read(ours, 1 << 16).decode()
    assert "s  $0.00 of $5.00  reading notes.txt" in shown
    assert "add-a-line  checker" in shown
    assert "\x1b[2J" not in shown


def test_the_report_has_needs_then_runs_then_skips(world):
    world.charter(check="echo 3 passed")
    world.agents(f'case "$prompt" in *Unclear*) {say(status="blocked", question="Which line?")} ;; *) {EDIT};; esac')
    world.orders("N-01 Add a line", "N-02 Unclear", "N-03 Third")
    world.night()
    for text in (
        world.cli("report", "1 March 2027").stdout,
        (world.root / ".automaton/nights/2027-03-01.md").read_text(),
    ):
        expected = [
            *("## Needs you", "Which line?", "automaton/N-01 waits for review", "## Runs", "### N-01 proposed"),
            *("1 file, +1 -0", "`echo 3 passed` passed", "APPROVE by checker-model: Sound.", "Cost: $0.15"),
            *(
                "`automaton accept N-01`",
                "### N-02 blocked",
                "`automaton revise N-02",
                "## Skipped",
                "N-03 (capacity)",
            ),
        ]
        assert re.search(".*".join(map(re.escape, expected)), text, re.DOTALL), text


def test_tracked_control_files_take_effect_only_once_trusted(world):
    world.commit("chore: orders", {".automaton/ORDERS.md": "## Tonight\n- [ ] N-01 One\n"})
    world.loops(loop())
    world.cli("order", "N-02 Two")
    assert world.summary() == {"N-01": "untrusted", "N-02": "untrusted", "L-01": "proposed"}
    assert world.json("trust")["trusted"] == ["ORDERS.md"]
    assert world.summary()["N-01"] == "proposed"
    world.commit("chore: charter", {".automaton/CHARTER.md": "- sandbox: off\n"})
    assert set(world.at(2).summary().values()) == {"untrusted"}
    assert "untrusted" in world.cli("run", "Anything at all", code=1).stdout


def test_a_vanished_charter_stops_all_runs_until_it_is_restored(world):
    world.charter(cost_cap_per_night_usd=6)
    world.order()
    world.git("clean", "-fdxq")
    assert "vanished" in world.cli("run", "Anything at all", code=1).stdout
    assert world.night()["needs_you"][0]["kind"] == "untrusted"
    assert set(world.json("init")["restored"]) == {"CHARTER.md", "ORDERS.md", "models.json"}
    assert world.json("status")["caps_usd"]["night"] == 6
    (world.root / ".automaton/CHARTER.md").unlink()
    world.cli("trust")
    assert world.json("run", "Anything at all")["runs"][0]["outcome"] == "proposed"


def test_a_tracked_link_cannot_aim_the_report_at_another_file(world):
    target = world.folder / "precious"
    target.mkdir()
    (world.root / ".automaton/nights").symlink_to(target)
    world.orders("N-01 One")
    assert "symbolic link" in world.cli("run-night", code=1).stderr
    assert list(target.iterdir()) == []


def test_with_no_agent_installed_work_is_skipped_with_the_fix(world):
    (world.root / ".automaton/models.json").write_text(
        '{"models": [{"name": "a", "provider": "command", "command": ["nope"]}]}'
    )
    assert (
        "(no-model): no model can be the maker. a: nope is not installed" in world.cli("run", "A goal", code=1).stdout
    )


def test_the_homes_models_json_is_the_fallback(world):
    world.home.mkdir()
    (world.root / ".automaton/models.json").rename(world.home / "models.json")
    assert world.json("run", "Add a line")["runs"][0]["models"]["checker"] == "checker-model"


def test_try_runs_a_real_night_and_leaves_no_trace(world):
    world.commit("feat: add a thing", {".automaton/CHARTER.md": "- paused: yes\n"})
    world.env["TMPDIR"] = str(world.bin)
    before = everything_under(world.folder)
    text = world.cli("try").stdout
    assert ("### changelog proposed" in text, "+- add a thing" in text, "$0.00" in text) == (True, True, True)
    assert world.json("try", f"file://{world.root}", cwd=world.folder)["runs"][0]["outcome"] == "proposed"
    assert "+- accept 1h30m" in world.cli("try", cwd=world.folder).stdout
    assert everything_under(world.folder) == before


def test_finished_work_runs_again_when_it_is_ordered_again_and_not_for_a_note(world):
    world.cli("order", "Update the notes")
    world.night()
    world.git("merge", "automaton/update-the-notes")
    world.control("ORDERS.md", "## Tonight\n- [ ] Update the notes\n  - merged on Tuesday\n")
    assert world.at(2).summary() == {"update-the-notes": "inactive"}
    world.control("ORDERS.md", "## Tonight\n- [x] Update the notes\n")
    world.cli("order", "Update the notes")
    assert world.one()["outcome"] == "proposed"


def test_order_says_when_the_order_cannot_run(world):
    assert "cannot run yet (invalid)" in world.cli("order", "Add a line", "--budget", "50").stdout


def test_a_goal_that_was_run_can_be_run_again_by_its_id_and_its_question_is_shown(world):
    world.agents(say(status="blocked", question="Which line?"))
    world.cli("run", "Add a line")
    assert "Which line?" in world.cli("status").stdout
    world.cli("resume", "add-a-line")
    world.agents()
    assert world.json("run", "add-a-line")["runs"][0]["outcome"] == "proposed"


def test_what_is_restored_is_what_any_command_last_saw(world):
    world.cli("init")
    world.cli("order", "First goal")
    world.charter(paused="yes")
    (world.root / ".automaton/LOOPS.md").unlink()
    world.cli("status")
    world.git("clean", "-fdxq")
    assert "automaton init" in world.cli("order", "Second goal", code=1).stderr
    assert "LOOPS.md" not in world.json("init")["restored"]
    status = world.json("status")
    assert (status["paused"], [order["id"] for order in status["orders"]]) == (True, ["first-goal"])


def test_a_newcomer_outside_a_project_is_shown_the_way(world):
    done = world.cli(cwd=world.folder, code=2)
    assert "Begin with `automaton try`" in done.stdout and "not in a git repository" in done.stderr
    assert not re.search(r"(?m)\w\.\.\.$", done.stdout)


def test_init_and_order_say_once_that_no_model_can_work(world):
    world.write({"claude": "#!/bin/sh\n"}, world.bin)
    (world.root / ".automaton/models.json").unlink()
    assert world.cli("init").stdout.count("Claude Code has no credentials") == 1
    said = world.cli("order", "A goal").stdout
    assert "cannot run yet (no-model): no model can be the maker. sonnet and opus: Claude Code has no cred" in said
