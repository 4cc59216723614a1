"""The macOS back end, through whole nights. Here sandbox-runtime applies the same rules with bubblewrap."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from automaton.sandbox import sandbox_runtime
from automaton.sandbox.base import Job, Setting
from automaton.sandbox.seatbelt import Seatbelt
from tests.environment import test_environments
from tests.sandbox import test_bubblewrap
from tests.sandbox.test_bubblewrap import escapes, seen_by_maker
from tests.support.fake_servers import Site
from tests.support.paths import REPOSITORY_ROOT
from tests.support.project_fixture import processes_with, wait_for
from tests.workspace import test_dependency_install, test_dependency_mounts

pytestmark = pytest.mark.heavy
TOOLS = REPOSITORY_ROOT / ".tools"
# On Linux the package starts its relay to the proxy beside the command, not before it.
RELAY_UP = "until grep -q ':0C38 ' /proc/net/tcp; do sleep 0.02; done"


def install_runtime(home):
    assert (TOOLS / "node_modules" / sandbox_runtime.PACKAGE).exists(), "scripts/test --all installs it"
    assert shutil.which("socat") and shutil.which("rg"), "apt install socat ripgrep"
    shutil.copytree(
        TOOLS / "node_modules" / sandbox_runtime.PACKAGE, home / "tools/node_modules" / sandbox_runtime.PACKAGE
    )


@pytest.fixture
def mac(world):
    world.on_platform("darwin")
    install_runtime(world.home)
    return world


@pytest.fixture
def sandbox(mac):
    (checkout := mac.home / "store/checkout").mkdir(parents=True)
    return Seatbelt(Setting(project=mac.root, checkout=checkout, store=checkout.parent, hidden=mac.home))


def run(sandbox, script, *arguments, stop_at=None, **job):
    lines = []
    job = Job(argv=["/bin/sh", "-c", script, "sh", *arguments], **job)
    return sandbox.run(job, lambda line, _: lines.append(line), lambda _: "asked" if stop_at in lines else None), lines


def test_services_are_refused_with_the_reason(mac):
    mac.charter(services="true")
    done = mac.order()
    assert (done["outcome"], done["calls"], "set local_ports" in done["reason"]) == ("blocked", [], True)


def test_init_finds_it_sound_and_a_night_proposes_only_the_makers_edits(mac):
    found = mac.json("init")["sandbox"]
    assert (found["status"], found["back_end"]) == ("sound", "seatbelt")
    mac.charter(check="git status --porcelain && git log -1")
    done = mac.order("mkdir .vscode; echo {} > .vscode/tasks.txt; ls -A > notes.txt")
    assert (done["outcome"], [each["path"] for each in done["files"]]) == (
        "proposed",
        [".vscode/tasks.txt", "notes.txt"],
    )
    assert mac.git("show", "automaton/N-01:notes.txt").split() == [".git", ".vscode", "notes.txt"]


@pytest.mark.parametrize(
    ("test", "arguments"),
    [
        (test_bubblewrap.test_the_environment_holds_only_what_the_entry_lists, ()),
        (test_bubblewrap.test_stashes_and_other_branches_stay_out, ()),
        (test_dependency_mounts.test_an_editable_venv_is_lent_and_tests_the_candidates_code, ("on",)),
        (test_dependency_mounts.test_what_is_lent_cannot_be_changed, ()),
        (test_dependency_install.test_the_logins_in_a_virtual_environment_are_not_lent, ()),
        (test_dependency_mounts.test_node_modules_are_lent_and_a_workspace_link_reaches_the_candidate, ("on",)),
        (test_environments.test_setup_reaches_only_its_hosts_and_is_run_once_for_each_lock_file, ("on", RELAY_UP)),
        (test_environments.test_only_the_baseline_writes_the_cache_that_checks_start_from, ("on",)),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
@pytest.mark.sampled
def test_what_holds_with_bubblewrap_holds_here(mac, test, arguments):
    test(mac, *arguments)


@pytest.mark.parametrize("setting", ["on", "off"])
def test_the_home_the_project_and_automatons_files_are_out_of_reach(mac, setting):
    assert escapes(mac, setting) == [setting == "off"] * 9


def test_read_paths_open_neither_the_project_nor_automatons_files(mac):
    mac.commit("chore: ignore", {".gitignore": "data\n"})
    mac.write({"diary.txt": "my diary"}, mac.user_home)
    mac.write({".env": "my password", "data/rows": "my rows"})
    mac.charter(read_paths=f"{mac.folder}, ~, data")
    seen = seen_by_maker(mac, f"cat {mac.user_home}/diary.txt data/rows {mac.root}/.env; ls {mac.home}")
    assert [word in seen for word in ("my diary", "my rows", "password", "journal")] == [True, True, False, False]


def test_a_call_reaches_its_models_port_and_no_other_and_a_check_reaches_none(mac):
    with Site() as model, Site() as other:
        fetch = f"{sys.executable} {mac.folder}/tools/fetch.py"
        (mac.folder / "tools").mkdir()
        mac.charter(read_paths=mac.folder / "tools", check=f"{fetch} {model.url}")
        script = f"{RELAY_UP}; fetch {model.url}; fetch {other.url}; fetch {other.url} --direct"
        assert seen_by_maker(mac, script, hosts=[model.url]).split("\n") == ["hello", "failed 403", "failed"]
    assert (model.requests, other.requests) == (["/"], [])
    assert mac.json("show", "N-01")["check"]["output"].strip() == "failed"


def test_a_link_put_above_a_lent_folder_does_not_lead_the_supervisor_to_the_users_files(mac):
    mac.commit("chore: add", {".gitignore": "node_modules\n", "web/index.js": ""})
    mac.write({"web/node_modules/dep/index.js": "mine"})
    assert mac.order(f"rm -rf web; ln -s {mac.root}/web web", max_attempts=1)["outcome"] == "rejected"
    assert (mac.root / "web/node_modules/dep/index.js").read_text() == "mine"


def test_git_works_beside_a_submodule(mac):
    mac.git("clone", "-q", ".", str(mac.folder / "inner"))
    mac.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(mac.folder / "inner"), "vendor")
    mac.git("commit", "-qm", "chore: vendor")
    mac.charter(check="git status && grep first vendor/notes.txt")
    done = mac.order("echo changed > vendor/notes.txt; echo x >> notes.txt")
    assert (done["outcome"], [each["path"] for each in done["files"]]) == ("proposed", ["notes.txt"])


def test_arguments_stdin_and_the_exit_code_arrive_whole(sandbox):
    words = ["two words", "it's", '"q"', "a\nb", "!x", "$HOME `id` \\", "", "*", "é", os.fsdecode(b"\xff")]
    ended, _ = run(sandbox, 'printf "%s\\0" "$@" > got; cat >> got; exit 7', *words, stdin=b"the prompt")
    assert ended.code == 7
    assert os.fsdecode((sandbox.setting.checkout / "got").read_bytes()).split("\0") == [*words, "the prompt"]


@pytest.mark.parametrize("writable", [True, False])
def test_a_job_writes_only_where_it_may(sandbox, writable):
    places = f'. "$HOME" "$TMPDIR" {sandbox.state} {sandbox.given} /usr'
    script = f'echo "$TMPDIR"; for d in {places}; do test -w "$d" && echo yes || echo no; done'
    _, (scratch, *lines) = run(sandbox, script, writable=writable, state={})
    assert lines == ["yes" if writable else "no", "yes", "yes", "yes", "no", "no"]
    assert not Path(scratch).parent.exists()


def test_a_stop_interrupts_the_command_and_is_not_taken_for_success(sandbox):
    script = "trap 'echo interrupted; exit 9' INT; echo begun; while :; do sleep 0.05; done"
    ended, lines = run(sandbox, script, stop_at="begun")
    assert (ended.stopped, ended.code, lines) == ("asked", 9, ["begun", "interrupted"])
    assert run(sandbox, "kill -INT $$")[0].code == 128 + signal.SIGINT


def test_no_key_is_on_a_command_line_and_a_job_dies_with_the_supervisor(mac):
    marker, mac.env["HOUSE_KEY"] = uuid.uuid4().hex, uuid.uuid4().hex
    lingering = 'trap "" TERM INT HUP; test -n "$HOUSE_KEY" && echo $TMPDIR > t && mv t begun; sleep 60; :'
    mac.agents(f"sh -c '{lingering}' {marker}", env=["HOUSE_KEY"])
    mac.orders("N-01 Linger")
    night = mac.start("run-night")
    scratch = Path(mac.once_in_checkout("begun").read_text().strip())
    assert (bool(processes_with(marker)), processes_with(mac.env["HOUSE_KEY"])) == (True, [])
    night.kill()
    wait_for(lambda: not processes_with(marker), 5)
    shutil.rmtree(scratch.parent)


def test_a_runtime_that_confines_nothing_is_caught_even_without_init(mac):
    wrapper = "export const wrapCommandWithSandboxLinux = ({ command }) => `env sh -c '${command}'`"
    mac.write(
        {"dist/sandbox/linux-sandbox-utils.js": wrapper}, mac.home / "tools/node_modules" / sandbox_runtime.PACKAGE
    )
    done = mac.order()
    assert (done["outcome"], done["calls"], "leaks" in done["reason"]) == ("blocked", [], True)
    assert set(mac.json("init", code=1)["sandbox"]["probes"].values()) == {"got-through"}


def test_another_version_or_the_projects_own_copy_is_not_used(mac):
    shutil.copytree(mac.home / "tools/node_modules", mac.root / "node_modules")
    mac.write(
        {"package.json": json.dumps({"version": "0.0.1"})}, mac.home / "tools/node_modules" / sandbox_runtime.PACKAGE
    )
    assert mac.json("init")["sandbox"]["status"] == "unavailable"
    done = mac.order()
    assert done["outcome"] == "blocked"
    assert (
        f"npm install --prefix {mac.home}/tools --ignore-scripts -E {sandbox_runtime.PACKAGE}@{sandbox_runtime.VERSION}"
        in done["reason"]
    )


def test_a_path_that_would_be_read_as_a_pattern_blocks_the_run(mac):
    (mac.folder / "a[1]").mkdir()
    mac.charter(read_paths=mac.folder / "a[1]")
    done = mac.order()
    assert (done["outcome"], "a[1]" in done["reason"], "Rename" in done["reason"]) == ("blocked", True, True)


@pytest.mark.parametrize(("answer", "said"), [(b"y\n", "The sandbox holds"), (b"n\n", "run `npm install")])
def test_at_a_terminal_init_offers_to_install_the_runtime(world, answer, said):
    world.on_platform("darwin")
    world.env |= {name: os.environ[name] for name in {"NODE_EXTRA_CA_CERTS"} & set(os.environ)}
    registry = subprocess.run(["npm", "config", "get", "registry"], capture_output=True, text=True, check=True)
    world.env["npm_config_registry"] = registry.stdout.strip()
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", 0) as typing, os.fdopen(terminal) as stdin:
        typing.write(answer)
        assert said in world.cli("init", stdin=stdin).stdout


def test_an_activate_script_with_a_key_is_hidden_and_its_environment_still_serves(mac):
    mac.commit("chore: ignore", {".gitignore": ".venv\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", mac.root / ".venv"], check=True)
    mac.write({".venv/bin/activate": "export API_KEY=T0K\n"})
    mac.charter(check="! grep -s T0K .venv/bin/activate && .venv/bin/python -c 'import sys; print(sys.prefix[-5:])'")
    run = mac.order()
    assert (run["check"] or run["baseline"])["output"] == ".venv"
