"""Setup, services, ports, build caches and version managers; and what is said when a check fails for lack of one."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from automaton.environment import build_cache, dependency_cache, manifests, registries
from automaton.environment.toolchain_config import Kit
from tests.support.fake_servers import Site
from tests.support.project_fixture import EDIT, loop, processes_with, say

PYTHON = sys.executable
GET = f"{PYTHON} -c 'import sys, urllib.request as web; print(web.urlopen(sys.argv[1]).read().decode())'"
# Stands for a toolchain with a build cache. The real ones are in test_projects.py.
CARGO = '#!/bin/sh\nmkdir -p $CARGO_TARGET_DIR; cd $CARGO_TARGET_DIR; echo found $(ls); touch "$1"\n'


def runs(world):
    return {run["work"]: run for run in world.night()["runs"]}


@pytest.mark.parametrize(("sandbox", "first"), [("on", ":"), ("off", ":")])
def test_setup_reaches_only_its_hosts_and_is_run_once_for_each_lock_file(world, sandbox, first):
    with Site() as registry:
        script = f"{first}; mkdir deps dist; {GET} {registry.url}/a > deps/a; date +%N > $AUTOMATON_DEPS/b"
        world.commit("chore: add", {"get.sh": script, "Gemfile.lock": f"GEM\n  remote: {registry.url}/\n"})
        check = "grep hello deps/a && test ! -e dist && cat $AUTOMATON_DEPS/b"
        world.charter(setup="sh -e get.sh", check=check, sandbox=sandbox, read_paths=PYTHON, night_orders_per_night=9)
        run = world.order(f"grep -q hello deps/a && {EDIT}")
        assert (run["outcome"], [each["path"] for each in run["files"]]) == ("proposed", ["notes.txt"]), run
        world.commit("docs: more", {"README": ""})
        world.orders("N-02 More")
        assert (world.one()["check"]["output"], registry.requests) == (run["check"]["output"], ["/a"])
        world.commit("chore: lock", {"Gemfile.lock": f"GEM\n  remote: {registry.url}/\n\n"})
        world.orders("N-03 More")
        assert (world.one()["check"]["output"] != run["check"]["output"], len(registry.requests)) == (True, 2)
    assert not (world.root / "deps").exists()


def test_a_setup_that_is_refused_a_host_blocks_before_any_spend_and_names_the_line(world):
    with Site() as registry, Site("127.0.0.2") as other:
        world.charter(setup=f"{GET} {other.url}", setup_hosts=registry.url, check="true")
        run = world.order()
        line = f"- setup_hosts: {registry.url}, {other.url.removeprefix('http://')}"
        assert (run["outcome"], run["calls"], run["reason"].endswith(line), other.requests) == ("blocked", [], True, [])
        assert world.json("init")["proof"]["cause"]["line"] == line
        assert any(each["fix"].endswith(line) for each in world.json("doctor", code=1)["checks"])


def test_setup_gets_neither_the_users_dependencies_nor_a_say_in_what_is_mounted(world):
    world.commit("chore: add", {".gitignore": ".venv\n"})
    world.write({".venv/pyvenv.cfg": "", ".venv/users": "", "../user/key": "the-users-key"})
    plant = f"mkdir -p .venv/bin && touch .venv/pyvenv.cfg && ln -s {world.user_home}/key .venv/bin/python"
    world.charter(
        setup=f"test ! -e .venv && {plant} && ln -s {world.user_home} up", check="cat .venv/bin/python up/key; ls .venv"
    )
    output = world.order()["check"]["output"]
    assert ("pyvenv.cfg" in output, "users" in output) == (True, False)


def test_the_shelf_and_the_caches_are_bounded_and_pruned(world, monkeypatch):
    world.write({"cargo": CARGO}, world.bin)
    world.charter(setup="mkdir deps", check="cargo one")
    world.order("true")
    for number in range(dependency_cache.KEPT + 2):
        with dependency_cache.Shelf(world.store).draft(None) as built:
            dependency_cache.finish(built, str(number), [])
    assert len(list((world.store / "environments").iterdir())) == dependency_cache.KEPT + 1
    monkeypatch.setattr(build_cache, "LIMIT", -1)
    assert {path.name for path in build_cache.overgrown(world.store)} == {"base", "maker"}
    world.at("2099-01-01T12:00").cli("cleanup")
    assert (list((world.store / "environments").iterdir()), (world.store / "caches").exists()) == ([], False)


@pytest.mark.parametrize("sandbox", ["on", "no overlays", "off"])
def test_only_the_baseline_writes_the_cache_that_checks_start_from(world, sandbox):
    world.write({"cargo": CARGO}, world.bin)
    if sandbox == "no overlays":
        old = f'#!/bin/sh\ncase "$*" in *--overlay*) exit 1;; esac\nexec {shutil.which("bwrap")} "$@"\n'
        (world.bin / "bwrap").unlink(missing_ok=True)
        world.write({"bwrap": old}, world.bin)
    world.charter(check="cargo $(head -c5 notes.txt)", sandbox="off" if sandbox == "off" else "on")
    world.agents("echo candidate $(cargo maker) > notes.txt")
    world.orders("N-01 One", "N-02 Two")
    assert [run["check"]["output"] for run in runs(world).values()] == ["found first"] * 2
    made = [world.git("show", f"automaton/{work}:notes.txt") for work in ("N-01", "N-02")]
    assert made == ["candidate found", "candidate found maker"]


def test_services_serve_the_maker_and_each_check_afresh_and_end_with_them(world):
    marker = f"/tmp/{world.folder.name}"
    serve = f"mkdir {marker}; echo $GREETING $KEY > {marker}/a; "
    serve += f"setsid {PYTHON} -m http.server -b 127.0.0.1 -d {marker} 8123 &"
    ask = f"{GET} http://127.0.0.1:8123/a"
    world.charter(services=f"`{serve} until {ask}; do sleep 0.05; done`", check=ask, env="GREETING=hello")
    world.env["KEY"] = "the-models-own-key"
    world.agents(f"{ask} > notes.txt", f"! {ask} && " + say(verdict="APPROVE", reason="None here."), env=["KEY"])
    world.orders("N-01 Ask")
    run = world.one()
    assert (run["outcome"], run["check"]["output"]) == ("proposed", "hello")
    assert (world.git("show", "automaton/N-01:notes.txt"), processes_with(f"-d\0{marker}")) == ("hello", [])


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"services": "echo no room; false; true"}, "`services` failed"),
        ({"services": "sleep 60", "check_minutes": 0.02}, "`services` never returned"),
        ({"services": "true", "sandbox": "off"}, "nothing would end its servers"),
    ],
)
def test_services_that_cannot_start_block_before_any_spend(world, settings, said):
    world.charter(check="true", **settings)
    run = world.order()
    assert (run["outcome"], run["calls"], said in run["reason"]) == ("blocked", [], True), run


def test_a_maker_cannot_rewrite_the_script_that_starts_services(world):
    world.commit("chore: add", {"db.sh": "true\n"})
    world.charter(check="true", services="sh db.sh")
    assert "how the tests are run" in world.order("echo : > db.sh", max_attempts=1)["reason"]


def test_only_the_named_ports_are_let_in_and_every_report_names_them(world):
    with Site() as named, Site() as other:
        world.charter(
            check=f"{GET} {named.url} && ! {GET} {other.url} && ! env | grep -i proxy", local_ports=named.server_port
        )
        run = world.order(f"{GET} {named.url} > notes.txt", f"! {GET} {named.url} && " + say(verdict="APPROVE"))
    assert (run["outcome"], len(named.requests), other.requests) == ("proposed", 3, [])
    assert f"local ports {named.server_port}" in world.cli("report").stdout
    assert [item["kind"] for item in world.json("inbox")["items"]] == ["proposal"]


@pytest.mark.parametrize("setting", [{"local_ports": "80"}, {"local_ports": "postgres"}, {"setup_hosts": "a:99999"}])
def test_a_bad_port_or_host_is_a_fault(world, setting):
    world.charter(**setting)
    assert f"CHARTER.md:1: {next(iter(setting))}" in world.cli("run-night", code=2).stderr


def test_failing_tests_are_named_whatever_summary_the_project_asks_of_pytest(world):
    world.commit("chore: add", {"pytest.ini": "[pytest]\naddopts = -rxXs\n", "test_a.py": "def test_b(): assert 0\n"})
    packages = Path(pytest.__file__).parent.parent
    check = f"PYTHONPATH={packages} {PYTHON} -m pytest -q --disable-plugin-autoload; echo '  7 passing (20ms)'; false"
    world.charter(check=check, read_paths=packages)
    found = world.json("init")["proof"]["evidence"]
    assert (found["failing"], found["passing"]) == (["test_a.py::test_b"], 7)


def test_a_check_is_not_told_to_leave_out_colour_and_its_output_has_none(world):
    world.charter(check=r"""test -z "$NO_COLOR" && printf '\033[32m3 passed\033[0m'""")
    found = world.order()["check"]
    assert (found["output"], found["passing"]) == ("3 passed", 3)


def test_a_stop_command_has_what_setup_builds(world):
    world.charter(setup="touch made")
    world.loops(loop(stop="command test -f made"))
    assert world.summary() == {"L-01": "stopped"}


def test_the_projects_own_release_of_node_is_chosen_from_nvm(world):
    for release in ("v18.1.0", "v20.9.0", "v20.10.0", "v200.0.0"):
        world.write(
            {"bin/node": f"#!/bin/sh\necho {release}", "lib/a": ""}, world.user_home / ".nvm/versions/node" / release
        )
    world.env["PATH"] = f"{world.user_home}/.nvm/versions/node/v18.1.0/bin:{world.env['PATH']}"
    world.commit("chore: add", {".nvmrc": "\ufeff20\r\n"})
    world.charter(check="node")
    assert world.order()["check"]["output"] == "v20.10.0"


def test_programs_that_a_makefile_or_a_script_starts_are_lent(world):
    world.write({name: f"#!/bin/sh\necho {name}\n" for name in ("one", "two", "three")}, world.bin)
    world.commit("chore: add", {"Makefile": "TOOL ?= one\ntest:\n\t@$(TOOL) && A=1 two\n", "ci": "#!/bin/sh\nthree\n"})
    world.charter(check="make test && ./ci")
    assert world.order()["check"]["output"].split() == ["one", "two", "three"]


@pytest.mark.parametrize(
    ("check", "line"),
    [
        ("sh -c 't=ow; ${t}n'", "- read_paths: notes.txt, ~/tools/own"),
        ("cat data/big.csv", "- read_paths: notes.txt, data/big.csv"),
        ("cat ../user/fixture", "- read_paths: notes.txt, ~/fixture"),
        (f"""{PYTHON} -c 'import os; os.environ["API_BASE"]'""", "- env: A=1, API_BASE=VALUE"),
        ("cat .env", "- env: A=1, API_BASE=VALUE"),
        ("sleep 1", "- check_minutes: 1"),
        (f"{PYTHON} -c 'import absent'", "- setup: `python3 -m venv .venv && .venv/bin/pip install -e . pytest`"),
    ],
)
@pytest.mark.sampled
def test_init_names_the_line_that_mends_the_check(world, check, line):
    world.commit("chore: add", {"pyproject.toml": "", ".gitignore": "data\n.env\n"})
    world.write(
        {
            "data/big.csv": "",
            ".env": "API_BASE=the-real-one\n",
            "../user/fixture": "",
            "../user/tools/own": "#!/bin/sh\n",
        }
    )
    world.env["PATH"] += f":{world.user_home}/tools"
    settings = {
        "check": check,
        "read_paths": "notes.txt",
        "env": "A=1",
        "check_minutes": 0.005 if "sleep" in check else 9,
    }
    world.charter(**settings)
    said = world.cli("init").stdout
    assert (f"\n  {line}\n" in said, "the-real-one" in said) == (True, False), said
    assert world.order()["reason"].endswith(line)
    if "setup" not in line and ".env" not in check:
        world.charter(**settings | dict([line.removeprefix("- ").split(": ", 1)]))
        assert world.json("init")["proof"]["status"] == "passed"


@pytest.mark.heavy
def test_init_names_a_port_that_the_check_needs(world):
    with Site() as server:
        world.charter(check=f"""node -e 'require("http").get("{server.url}", answer => answer.resume())'""")
        assert world.json("init")["proof"]["cause"]["line"] == f"- local_ports: {server.server_port}"


def test_init_blames_nothing_for_a_test_that_simply_fails_and_can_leave_the_check_out(world):
    world.charter(check="echo FAILED test_a.py::test_b - notes.txt: not found; false")
    proof = world.json("init")["proof"]
    assert (proof["status"], proof["cause"]) == ("failed", None)
    assert world.json("init", "--no-check")["proof"]["status"] == "not-run"


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("package.json", '\ufeff{"devDependencies": {"@a/b": "^1", "own": "workspace:*"}}', ["@a/b@^1"]),
        ("package.json", "[]", []),
        (
            "pnpm-lock.yaml",
            "importers:\n  .:\npackages:\n  '@a/b@1.0.0':\n  c@2.0.0(d@1):\n",
            ["@a/b@1.0.0", "c@2.0.0"],
        ),
        ("yarn.lock", '"@a/b@^1", "@a/b@^1.1":\r\n  version "1.2.0"\r\n', ["@a/b@1.2.0"]),
        ("requirements/dev.txt", "-r base.txt\na[x]==1 \\\n  --hash=sha256:0\n# b\n", ["a[x]==1"]),
        (
            "pyproject.toml",
            '[dependency-groups]\nd = ["a", {include-group = "e"}]\n[tool.poetry.dependencies]\nb = "1"',
            ["a", "b"],
        ),
        (
            "go.mod",
            "module a.b/c\nrequire (\n\td.e/f v1.0.0 // indirect\n)\nreplace g.h/i v1.0.0 => ../i\n",
            ["d.e/f@v1.0.0"],
        ),
        ("Cargo.toml", '[target.x.dev-dependencies]\na = {package = "b", version = "1"}\nc = {path = "c"}', ["b@1"]),
        ("Cargo.toml", '[dependencies]\nown = {path = "own", version = "1"}', []),
        ("Cargo.lock", 'package = [{name = "own", version = "1"}, {name = "b", version = "2", source = "r"}]', ["b@2"]),
        ("pyproject.toml", '[project]\nname = "Own"\noptional-dependencies.all = ["own[a,b]", "c"]', ["c"]),
    ],
)
def test_packages_are_read_from_manifests(name, text, found):
    assert list(manifests.packages(name, text.encode()).values()) == found


def test_a_lock_files_registries_are_not_its_funding_pages_or_git_hosts(world):
    sources = [
        "https://me:secret@npm.example.com/a.tgz",
        "git+ssh://git@example.org/a",
        "https://codeload.github.com/a",
    ]
    packages = {each: {"resolved": each, "funding": {"url": "https://pay.example.com"}} for each in sources}
    world.write({"package-lock.json": json.dumps({"packages": packages}, indent=2)})
    found = registries.of_project(Kit(world.root), ["package-lock.json"], "npm ci")
    assert found.hosts == ["registry.npmjs.org", "registry.yarnpkg.com", "https://npm.example.com"]
