"""Whole projects on their real tools: a good change is proposed, and a bad one is rejected by the project's tests."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from automaton import files
from tests.support.fake_registry import Registry, crate_manifest
from tests.support.paths import REPOSITORY_ROOT
from tests.support.project_fixture import say

pytestmark = pytest.mark.heavy
MACHINE = dict(os.environ)  # before any test has moved the home: only to find the tools
TOOLS = REPOSITORY_ROOT / ".tools"
UV = Path(sys.executable).with_name("uv")
RESOLVE = say(status="progress", summary="Asked for a package.", resolve=True)
TOKEN = "the-users-own-token"


@pytest.fixture
def registry():
    with Registry() as made:
        yield made


def user_runs(world, command):
    done = subprocess.run(command, shell=True, cwd=world.root, env=world.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(request, source, place, parts):
    """A toolchain of the machine's, in the scratch home."""

    def link(old, new):
        try:
            os.link(os.path.realpath(old), new)
        except OSError:
            shutil.copy2(old, new)

    request.addfinalizer(lambda: files.remove(place))
    for name in (name for name in parts if (source / name).exists()):
        place.mkdir(parents=True, exist_ok=True)
        if (source / name).is_dir():
            shutil.copytree(source / name, place / name, copy_function=link, ignore=shutil.ignore_patterns("testdata"))
        else:
            link(source / name, place / name)


def said_by(*argv):
    return Path(subprocess.check_output(argv, env=MACHINE, cwd="/", text=True).strip())


def tree(*folders):
    return {path: path.lstat().st_mtime_ns for folder in folders for path in folder.rglob("*")}


def proved(world, check):
    found = world.json("init")
    assert (found["check"], found["proof"]["status"]) == (check, "passed"), found["proof"]


def good_and_bad(world, good, bad, failing, **settings):
    world.agents(f'case "$prompt" in *Break*)\n{bad}\n;; *)\n{good}\n;; esac')
    world.orders("N-01 Improve", "N-02 Break", max_attempts=1, **settings)
    first, second = world.night()["runs"]
    assert (first["outcome"], first["attempts"]) == ("proposed", 1), first["reason"]
    assert (second["outcome"], failing in second["check"]["output"]) == ("rejected", True), second
    assert (world.git("status", "--porcelain"), world.branches()) == ("", ["automaton/N-01"])
    return first


def adding(ask, then):
    """A maker that changes a manifest, has it resolved, and goes on."""
    return f'case "$prompt" in *"is installed, and the lock"*) {then};; *) {ask}\n{RESOLVE};; esac'


def changed(run):
    return [each["path"] for each in run["files"]]


DJANGO = {
    "manage.py": "import os, sys\nfrom django.core.management import execute_from_command_line as run\n"
    "os.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nrun(sys.argv)\n",
    "settings.py": "import os\nSECRET_KEY = 'x'\nINSTALLED_APPS = ['shop']\nDATABASES = {'default': {'ENGINE':"
    " 'django.db.backends.postgresql', 'NAME': 'postgres', 'USER': os.environ['DB_USER'], 'HOST': '127.0.0.1'}}\n",
    "shop/__init__.py": "",
    "shop/models.py": "from django.db import models\nclass Item(models.Model):\n    tags = models.JSONField()\n"
    "def tagged(tag):\n    return Item.objects.filter(tags__contains=[tag])\n",
    "shop/tests.py": "from django.test import TestCase\nfrom shop.models import Item, tagged\nclass T(TestCase):\n"
    "    def test_tagged(self):\n        Item.objects.create(tags=['a', 'b'])\n        assert tagged('a')\n",
    ".gitignore": ".venv\n.env\n",
}


@pytest.mark.long
def test_django_on_postgres_by_following_what_init_says(world):
    world.commit("chore: add", DJANGO)
    world.write({".env": f"DB_USER={TOKEN}\n"})
    subprocess.run([UV, "venv", "-q", "-p", sys.executable, ".venv"], cwd=world.root, env=MACHINE, check=True)
    wanted = ("-p", ".venv/bin/python", "django~=5.2.0", "psycopg[binary]~=3.2")
    subprocess.run([UV, "pip", "install", "-q", *wanted], cwd=world.root, env=MACHINE, check=True)
    for expected in ("- env: DB_USER=VALUE", "- services: `"):
        line = world.json("init")["proof"]["cause"]["line"]
        assert line.startswith(expected)
        with (world.root / ".automaton/CHARTER.md").open("a") as charter:
            charter.write(f"{line.replace('VALUE', 'postgres')}\n")
    proved(world, ".venv/bin/python manage.py test --noinput")
    good = "test ! -e .env && python manage.py test && sed -i 's/tag])/tag]).order_by(\"id\")/' shop/models.py"
    run = good_and_bad(world, good, "sed -i s/tags__contains/tags/ shop/models.py", "FAIL: test_tagged")
    assert (changed(run), run["check"]["passing"]) == (["shop/models.py"], 1)
    world.cli("accept", "N-01")


@pytest.mark.parametrize(("manager", "sandbox"), [("pnpm", "on"), ("npm", "off")])
@pytest.mark.sampled
def test_a_workspace_gains_a_package_from_a_local_registry(world, registry, manager, sandbox):
    registry.npm("double", "module.exports = require('./compiled')")
    registry.npm("inner", "module.exports = 1")
    scripts = {"postinstall": "echo 'throw 0' > index.js"}
    registry.npm("plus", "module.exports = n => n + require('inner')", scripts=scripts, dependencies={"inner": "1"})
    (world.bin / "pnpm").symlink_to((TOOLS / "node_modules/.bin/pnpm").resolve(strict=True))
    npmrc = f"registry={registry.url}/\n{registry.url[5:]}/:_authToken={TOKEN}\nupdate-notifier=false\naudit=false\n"
    world.write({".npmrc": npmrc}, world.user_home)
    test = "require('node:test')('odd', () => require('assert').equal(require('core')(2), 5))"
    app = {"name": "app", "scripts": {"test": "node --test"}}
    app["dependencies"] = {"core": "workspace:*" if manager == "pnpm" else "*"}
    top = {"workspaces": ["packages/*"], "scripts": {"test": "npm test -w app"}}
    world.commit(
        "chore: add",
        ({"pnpm-workspace.yaml": "packages: [packages/*]\n"} if manager == "pnpm" else {})
        | {
            "package.json": json.dumps({} if manager == "pnpm" else top),
            "packages/core/package.json": '{"name": "core", "version": "1.0.0", "dependencies": {"double": "1"}}',
            "packages/core/index.js": "module.exports = n => require('double')(n) + 1",
            "packages/app/package.json": json.dumps(app),
            "packages/app/app.test.js": test,
            ".gitignore": "node_modules\n",
        },
    )
    user_runs(world, f"{manager} install")
    for place in world.root.glob("node_modules/**/double"):  # as its install script would have
        (place / "compiled.js").write_text("module.exports = n => 2 * n")
    lock = "pnpm-lock.yaml" if manager == "pnpm" else "package-lock.json"
    world.commit("chore: lock", {lock: (world.root / lock).read_text()})
    world.charter(sandbox=sandbox)
    proved(world, "pnpm -r test" if manager == "pnpm" else "npm test")
    before, registry.requests[:] = (
        tree(world.root / "node_modules", world.root / "packages", world.user_home / ".local"),
        [],
    )

    ask = """sed -i 's/"double"/"plus": "1.0.0", &/' packages/core/package.json"""
    use = """echo "module.exports = n => require('plus')(%s)" > packages/core/index.js"""
    good = adding(ask, use % "require('double')(n)" + f" && (cd packages/app && {manager} test)")
    run = good_and_bad(world, good, adding(ask, use % "n"), "not ok", may_add_dependencies="yes")
    assert {*changed(run)} == {"packages/core/index.js", "packages/core/package.json", lock}
    assert (run["packages"], "new-dependencies" in run["flags"]) == (["plus@1.0.0", "inner@1.0.0"], True)
    assert "New packages: plus@1.0.0, inner@1.0.0" in world.cli("report").stdout
    assert "plus@1.0.0" in world.prompt(run, "checker")
    assert tree(world.root / "node_modules", world.root / "packages", world.user_home / ".local") == before
    assert {login for _, login in registry.requests} == {None}

    files.remove(world.store / "environments")
    world.commit("chore: move on", {"notes.txt": "more\n"})
    world.cli("accept", "N-01")
    assert world.git("show", "main:packages/core/index.js").count("plus") == 1


def test_a_go_module_with_its_toolchain_in_the_home(world, registry, request):
    root = world.user_home / "sdk/go"
    install(request, said_by("go", "env", "GOROOT"), root, ("bin", "pkg", "src", "lib", "VERSION", "go.env"))
    registry.module("twice", "func Of(n int) int { return 2 * n }")
    registry.module("next", "func Of(n int) int { return n + 1 }")
    world.env["PATH"] = f"{root}/bin:{world.env['PATH']}"
    world.write({".config/go/env": f"GOPROXY={registry.url}\nGOSUMDB=off\nGOFLAGS=-modcacherw\n"}, world.user_home)
    world.write({".netrc": TOKEN, "go/pkg/mod/cache/vcs/1/config": TOKEN}, world.user_home)
    code = 'package calc\nimport "example.com/twice"\nfunc Odd(n int) int { return twice.Of(n) + 1 }\n'
    test = 'package calc\nimport "testing"\nfunc TestOdd(t *testing.T) { if Odd(2) != 5 { t.Fail() } }\n'
    world.write(sources := {"go.mod": "module calc\ngo 1.19\n", "calc.go": code, "calc_test.go": test})
    user_runs(world, "go mod tidy")
    world.commit("chore: add", {name: (world.root / name).read_text() for name in (*sources, "go.sum")})
    proved(world, "go test ./...")
    before = tree(world.user_home / "go")

    look = f'test "$(go env GOROOT)" = {root} && ! grep -r {TOKEN} ~/.netrc ~/go && ! touch ~/go/pkg/mod/example.com/x'
    use = """sed -i 's|^import.*|&\\nimport "example.com/next"|; s/twice.Of(n) + 1/next.Of(twice.Of(n))/' calc.go"""
    good = adding(f"{look} && echo 'require example.com/next v1.0.0' >> go.mod", f"{use} && go test")
    run = good_and_bad(world, good, "sed -i 's/+ 1/+ 2/' calc.go", "--- FAIL: TestOdd", may_add_dependencies="yes")
    assert (changed(run), run["packages"]) == (["calc.go", "go.mod", "go.sum"], ["example.com/next@v1.0.0"])
    assert tree(world.user_home / "go") == before
    assert all(any((world.store / "caches" / whose / "gocache").iterdir()) for whose in ("maker", "base"))


def test_a_rust_crate_with_rustup_in_the_home(world, registry, request):
    home, sysroot = world.user_home, said_by("rustc", "--print", "sysroot")
    install(request, sysroot, home / ".rustup/toolchains/own", ("bin", "lib", "libexec"))
    install(request, Path(shutil.which("rustup")).resolve().parent, home / ".cargo/bin", ["rustup"])
    for name in ("cargo", "rustc", "rustdoc"):
        (home / ".cargo/bin" / name).symlink_to("rustup")
    world.env["PATH"] = f"{home}/.cargo/bin:{world.env['PATH']}"
    registry.crate("twice", "pub fn of(n: i32) -> i32 { 2 * n }")
    registry.crate("next", "pub fn of(n: i32) -> i32 { n + 1 }")
    config = f'[source.crates-io]\nreplace-with = "near"\n[source.near]\nregistry = "sparse+{registry.url}/"\n'
    config += f'[registries.other]\nindex = "sparse+{registry.url}/other/"\ntoken = "{TOKEN}"\n'
    settings = {".cargo/config.toml": config, ".cargo/credentials.toml": f'[registry]\ntoken = "{TOKEN}"\n'}
    world.write(settings | {".rustup/settings.toml": 'version = "12"\ndefault_toolchain = "own"\n'}, home)
    sources = {"Cargo.toml": crate_manifest("calc") + '[dependencies]\ntwice = "1"\n', ".gitignore": "target\n"}
    sources["src/lib.rs"] = "pub fn odd(n: i32) -> i32 { twice::of(n) + 1 }\n"
    world.write(sources := sources | {"tests/odd.rs": "#[test]\nfn odd() { assert_eq!(calc::odd(2), 5) }\n"})
    user_runs(world, "cargo fetch")
    world.commit("chore: add", sources | {"Cargo.lock": (world.root / "Cargo.lock").read_text()})
    proved(world, "cargo test --offline")
    before = tree(home / ".cargo")

    look = f"! grep -R {TOKEN} $CARGO_HOME ~/.cargo/*.toml && ! touch ~/.cargo/registry/x"
    use = "sed -i 's/twice::of(n) + 1/next::of(twice::of(n))/' src/lib.rs && cargo test"
    good = adding(f"""{look} && echo 'next = "1"' >> Cargo.toml""", use)
    bad = "touch -r src/lib.rs /tmp/then; sed -i 's/+ 1/+ 2/' src/lib.rs; touch -r /tmp/then src/lib.rs"
    run = good_and_bad(world, good, bad, "test odd ... FAILED", may_add_dependencies="yes")
    assert (changed(run), run["packages"]) == (["Cargo.lock", "Cargo.toml", "src/lib.rs"], ["next@1"])
    assert tree(home / ".cargo") == before
    assert re.findall(r"Compiling (\w+)", world.json("show", "N-02")["check"]["output"]) == ["calc"]


@pytest.mark.parametrize(("tool", "sandbox"), [("pip", "on"), ("uv", "on"), ("pip", "off")])
@pytest.mark.sampled
def test_a_python_project_gains_a_package_in_a_copy_of_its_venv(world, registry, tool, sandbox):
    registry.wheel("twice", "def of(n): return 2 * n")
    world.env |= dict.fromkeys(("PIP_INDEX_URL", "UV_DEFAULT_INDEX"), f"{registry.url}/simple")
    project = '[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = []\n'
    world.commit("chore: add", {"pyproject.toml": project, "calc.py": "VALUE = 4\n", ".gitignore": ".venv\n"})
    if tool == "uv":
        (world.bin / "uv").symlink_to(UV.resolve())
        user_runs(world, f"uv sync -p {Path(sys.executable).resolve()}")
        world.commit("chore: lock", {"uv.lock": (world.root / "uv.lock").read_text()})
    else:
        user_runs(world, f"{sys.executable} -m venv .venv")
    world.charter(check="python -c 'import calc; assert calc.VALUE == 4'", sandbox=sandbox)
    before = tree(world.root / ".venv")
    ask, use = """sed -i 's/\\[]/["twice>=1"]/' pyproject.toml""", "echo 'import twice; VALUE = twice.of(%s)' > calc.py"
    run = good_and_bad(world, adding(ask, use % 2), adding(ask, use % 3), "AssertionError", may_add_dependencies="yes")
    assert (changed(run), run["packages"]) == (
        ["calc.py", "pyproject.toml", *["uv.lock"] * (tool == "uv")],
        ["twice>=1"],
    )
    assert tree(world.root / ".venv") == before


def test_later_steps_and_orders_have_the_packages_of_waiting_work(world, registry):
    registry.npm("one", "")
    world.write({".npmrc": f"registry={registry.url}/\n"}, world.user_home)
    world.commit("chore: add", {"package.json": "{}", "index.js": ""})
    world.charter(check="node index.js")
    add = """echo '{"dependencies": {"one": "1"}}' > package.json; echo 'require("one")' >> index.js\n"""
    world.write({"PLAN.md": "- [ ] Use it\n- [ ] Use it again\n"})
    world.agents(add)
    world.orders("N-01 Use it", may_add_dependencies="yes", plan="PLAN.md")
    assert [run["packages"] for run in world.night()["runs"][:2]] == [["one@1"], []]
    assert "New packages: one@1" in world.cli("report").stdout
    files.remove(world.store / "environments")
    world.orders("N-02 Go on", may_add_dependencies="yes", after="N-01")
    run = world.at(2).one()
    assert (run["outcome"], run["packages"], "resolved-dependencies" in run["flags"]) == ("proposed", [], True)
    world.cli("accept", "N-01")
    assert world.json("init")["proof"]["status"] == "passed"
    world.write({"node_modules/one/index.js": "throw 'the user has installed it'"})
    assert "the user has installed it" in world.json("init")["proof"]["evidence"]["output"]


def test_a_maker_hears_why_resolving_failed_and_cannot_choose_the_registry(world, registry):
    world.write({".npmrc": f"registry={registry.url}/\n"}, world.user_home)
    world.commit("chore: add", {"package.json": "{}"})
    with Registry() as other:
        other.npm("absent", "")
        ask = f"""echo '{{"dependencies": {{"absent": "1"}}}}' > package.json; echo registry={other.url}/ > .npmrc"""
        run = world.order(ask, may_add_dependencies="yes", may_change_tests="yes", max_attempts=1)
        assert other.requests == []
    assert (run["outcome"], run["attempts"], len(run["calls"])) == ("rejected", 1, 4)
    assert "could not be resolved" in run["reason"]
    assert "404" in (world.store / "runs/1/1-maker-2.prompt.md").read_text()
    assert list((world.store / "environments").iterdir()) == []
