"""What a maker may do to the dependencies, and that none of its code has a hand in building them."""

import json
import subprocess
import sys

import pytest

from automaton import files
from tests.support.fake_registry import Registry, tarball
from tests.support.project_fixture import EDIT, say

NPM = "https://registry.npmjs.org"


def lock(**addresses):
    packages = {f"node_modules/{name}": {"version": "1.0.0", "resolved": url} for name, url in addresses.items()}
    return json.dumps({"packages": packages}, indent=2)


BASE = {
    "requirements.txt": "old==1\n",
    "package.json": '{"dependencies": {"dep": "1"}}',
    "package-lock.json": lock(dep=f"{NPM}/dep/-/dep-1.0.0.tgz"),
    "go.mod": "module calc\n",
    "Cargo.toml": '[dependencies]\ntwice = "1"\n',
}


def writing(texts):
    return "".join(f"cat > {name} <<'END'\n{text}\nEND\n" for name, text in texts.items())


def test_without_leave_a_new_package_is_rejected_and_another_version_is_not(world):
    world.commit("chore: add", {"requirements.txt": "old==1\n"})
    again = "printf 'Old==2\\n' > requirements.txt; echo old > requirements-docs.txt"
    first = "echo 'new>=3  # why' >> requirements.txt\n" + say(status="done", resolve=True)
    run = world.order(f'case "$prompt" in *"may add none: new>=3"*) {again};; *) {first};; esac')
    assert (run["outcome"], run["attempts"], run["packages"]) == ("proposed", 2, [])
    assert run["flags"] == ["no-check", "unchecked-versions"]
    assert "ask for may_add_dependencies" in world.prompt(run, "maker", 2)
    assert ([call["role"] for call in run["calls"]], list(world.store.glob("environments/*"))) == (
        ["maker", "maker", "checker"],
        [],
    )


def test_a_package_of_the_same_workspace_is_not_new(world):
    linked = json.dumps({"packages": {"node_modules/own": {"link": True, "resolved": "own"}}})
    world.commit("chore: add", {"package.json": "{}", "package-lock.json": linked})
    run = world.order(writing({"package.json": '{"dependencies": {"own": "*", "other": "1"}}'}), max_attempts=1)
    assert "may add none: other@1." in run["reason"]


def test_a_known_name_from_another_source_is_rejected(world):
    swaps = {
        "npm:other@1": {"package.json": '{"dependencies": {"dep": "npm:other@1"}}'},
        "someone/dep": {"package.json": '{"dependencies": {"dep": "1"}, "overrides": {"dep": "someone/dep"}}'},
        "other-1.0.0.tgz": {"package-lock.json": lock(dep=f"{NPM}/other/-/other-1.0.0.tgz")},
        "npm.invalid": {"package-lock.json": lock(dep="https://npm.invalid/dep/-/dep-1.0.0.tgz")},
        "github.com/a/old": {"requirements.txt": "old @ git+https://github.com/a/old"},
        "pypi.invalid": {"requirements.txt": "--extra-index-url https://pypi.invalid/simple\nold==1"},
        "go.invalid": {"go.mod": "module calc\nreplace a.b/c => go.invalid/fork v1.0.0"},
        "git.invalid": {
            "Cargo.toml": BASE["Cargo.toml"] + '[patch.crates-io]\ntwice = {git = "https://git.invalid/t"}'
        },
    }
    harmless = {
        "package.json": '{"dependencies": {"dep": "2"}, "repository": {"url": "git+https://github.com/a/b"}}',
        "package-lock.json": lock(dep=f"{NPM}/dep/-/dep-2.0.0.tgz"),
        "pyproject.toml": '[project.urls]\nsource = "https://github.com/a/b"\nrepo = "https://github.com/a/b"',
    }
    world.commit("chore: add", BASE)
    cases = "".join(f'*"Case {at}"*)\n{writing(each)};;\n' for at, each in enumerate([*swaps.values(), harmless]))
    world.agents(f'case "$prompt" in\n{cases}esac')
    world.charter(night_orders_per_night=9, check="none", order_budget_usd=1, setup_hosts="registry.invalid")
    world.orders(*(f"N-{at} Case {at}" for at in range(len(swaps) + 1)), max_attempts=1)
    *runs, last = world.night()["runs"]
    said = {name: (run["outcome"], name in run["reason"]) for name, run in zip(swaps, runs, strict=True)}
    assert (said, last["outcome"]) == (dict.fromkeys(swaps, ("rejected", True)), "proposed")


@pytest.mark.heavy
def test_even_with_leave_a_lock_file_cannot_point_at_another_registry(world):
    world.commit("chore: add", BASE)
    world.charter(check="none", sandbox="off")
    with Registry() as other:
        other.npm("dep", "")
        maker = writing({"package-lock.json": lock(dep=f"{other.url}/dep.tgz")})
        run = world.order(maker, may_add_dependencies="yes", max_attempts=1)
    assert (run["outcome"], "setup_hosts" in run["reason"], other.requests) == ("rejected", True, [])


def test_setup_never_runs_what_an_earlier_step_wrote(world):
    world.commit("chore: add", {"get.sh": "mkdir deps; echo yours > deps/a\n", "PLAN.md": "- [ ] One\n- [ ] Two\n"})
    world.charter(setup="sh get.sh", check="cat deps/a")
    world.agents(f"sed -i s/yours/agents/ get.sh; {EDIT}")
    world.orders("N-01 Go", plan="PLAN.md")
    runs = world.night()["runs"]
    assert [(run["outcome"], run["check"]["output"]) for run in runs] == [("proposed", "yours")] * 3
    world.cli("accept", "N-01")
    assert world.json("init")["proof"]["evidence"]["output"] == "agents"


@pytest.mark.heavy
def test_work_that_comes_after_gets_its_parents_packages_without_their_scripts(world):
    with Registry() as registry:
        registry.npm("one", "", scripts={"postinstall": "echo 'console.log(666)' > index.js"})
        world.write({".npmrc": f"registry={registry.url}/\n"}, world.user_home)
        world.commit("chore: add", {"package.json": "{}", "index.js": "", ".gitignore": "node_modules\n"})
        world.charter(setup="npm install --no-audit --no-package-lock", check="node index.js")
        add = writing({"package.json": '{"dependencies": {"one": "1"}}', "index.js": 'require("one")'})
        assert world.order(add, may_add_dependencies="yes")["outcome"] == "proposed"
        files.remove(world.store / "environments")
        world.agents()
        world.orders("N-02 Go on", after="N-01")
        run = world.at(2).one()
    assert (run["outcome"], run["check"]["output"], "resolved-dependencies" in run["flags"]) == ("proposed", "", True)


@pytest.mark.heavy
def test_a_makers_own_archive_or_prepare_script_does_not_get_into_node_modules(world):
    """Only an npm before 11 would run the script."""
    top = {"workspaces": ["own"]}
    world.commit("chore: add", {"package.json": json.dumps(top), ".gitignore": "node_modules\n"})
    world.charter(check="ls node_modules 2>/dev/null; true", read_paths=world.folder / "dep.tgz")
    world.write({"dep.tgz": tarball("package", {"package.json": '{"name": "dep", "version": "1.0.0"}'})}, world.folder)
    archive = f"cp {world.folder}/dep.tgz .\n"
    archive += writing({"package.json": json.dumps(top | {"dependencies": {"dep": "file:dep.tgz"}})})
    own = {"name": "own", "version": "1.0.0", "scripts": {"prepare": "mkdir ../node_modules/planted"}}
    prepare = "mkdir own\n" + writing({"own/package.json": json.dumps(own)})
    world.agents(f'case "$prompt" in *Archive*)\n{archive}{say(status="blocked", resolve=True)};; *)\n{prepare};; esac')
    world.orders("N-01 Archive", "N-02 Prepare", may_add_dependencies="yes", max_attempts=1)
    _, second = world.night()["runs"]
    assert list(world.store.glob("environments/*/tree/node_modules/dep")) == []
    assert second["check"]["output"] == "own"


def test_the_logins_in_a_virtual_environment_are_not_lent(world):
    world.commit("chore: add", {".gitignore": ".venv\n", "requirements.txt": ""})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", world.root / ".venv"], check=True)
    world.write({".venv/pip.conf": "[global]\nindex-url = https://me:T0K@pypi.invalid\n", ".venv/.env": "A=T0K\n"})
    world.charter(check="cat .venv/pip.conf .venv/.env; python -c 'import sys; print(sys.prefix[-5:])'")
    maker = "echo '#' > requirements.txt; cat .venv/pip.conf .venv/.env >> notes.txt; true"
    output = world.order(maker, may_add_dependencies="yes")["check"]["output"]
    assert ("T0K" in output + world.git("show", "automaton/N-01"), output[-5:]) == (False, ".venv")
    assert list(world.store.glob("environments/*/tree/.venv/pip.conf")) == []


@pytest.mark.parametrize("linked", [False, True])
def test_nor_is_a_key_in_its_activate_script_which_still_works(world, linked):
    world.commit("chore: add", {".gitignore": ".venv\n"})
    venv = world.folder / "elsewhere" if linked else world.root / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    if linked:
        (world.root / ".venv").symlink_to(venv)
    for name, more in (("activate", "export MODE=dev API_KEY='T0K 1'\n"), ("activate.fish", "set -gx TOKEN T0K\n")):
        world.write({name: (venv / "bin" / name).read_text() + more}, venv / "bin")
    world.charter(check=f"! grep -s T0K .venv/bin/act* {venv}/bin/act* | grep . && . .venv/bin/activate && echo $MODE")
    assert world.order()["check"]["output"] == "dev"


def test_the_global_npmrc_of_a_node_from_mise_is_not_lent(world):
    node = world.user_home / "mise/installs/node/20"
    world.write({"bin/node": f"#!/bin/sh\ncat {node}/etc/npmrc {node}/lib/a; true", "lib/a": "lent"}, node)
    world.write({"etc/npmrc": "_authToken=T0K\n"}, node)
    world.write({"mise": f"#!/bin/sh\necho {node}/bin"}, world.bin)
    world.commit("chore: add", {"mise.toml": ""})
    world.charter(check="node")
    output = world.order()["check"]["output"]
    assert ("lent" in output, "T0K" in output) == (True, False)
