"""Where a project is: in a monorepo, moved, copied, or nowhere that work could start from."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.git.repositories.workflow import Journey, sh

pytestmark = pytest.mark.proof


def test_work_asked_for_in_a_package_is_held_to_it(world):
    for name in ("api", "web"):
        files = {"setup.py": "", "Makefile": f"test:\n\t@echo {name} is tested\n", "src/a.txt": ""}
        world.commit("chore: add", {f"packages/{name}/{path}": text for path, text in files.items()})
    api, web = (world.root / "packages" / name for name in ("api", "web"))
    assert world.json("init", "--no-check", cwd=api / "src")["check"] == "cd packages/api && make test"
    world.agents("echo x >> packages/web/src/a.txt")
    world.cli("order", "Add a line", "--project", str(web))
    run = world.one()
    assert (run["outcome"], run["check"]["output"]) == ("proposed", "web is tested")
    assert "Add a line (in `packages/web`)" in world.prompt(run, "maker")
    world.charter(max_attempts=1)
    for words in ("Add a line", "add-a-line-in-packages-api"):  # it keeps its terms when it is run again
        (stray,) = world.json("run", words, cwd=api)["runs"]
        assert "outside the allowlist (/packages/api/)" in stray["reason"]
    world.cli("accept", run["work"], cwd=api)
    assert (web / "src/a.txt").read_text() == "x\n"


def test_an_installed_dependency_is_no_package_to_work_on(world):
    world.commit("chore: add", {".gitignore": "node_modules\n", "web/package.json": "{}"})
    world.write({"web/node_modules/dep/package.json": "{}"})
    ordered = world.json("order", "Work round it", cwd=world.root / "web/node_modules/dep")
    assert ordered["goal"] == "Work round it (in `web`)"


def test_a_moved_project_keeps_its_history_and_a_copy_starts_its_own(world):
    world.commit("chore: add", {".gitignore": ".venv\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", world.root / ".venv"], check=True)
    world.write({"lent.py": ""}, next(world.root.glob(".venv/lib/*/site-packages")))
    world.charter(check=".venv/bin/python -c 'import lent'")
    world.cli("init", "--no-check")
    world.order()
    copy = shutil.copytree(world.root, world.folder / "copy", symlinks=True)
    assert "N-01" not in world.cli("log", cwd=copy).stdout
    world.root = world.root.rename(world.folder / "moved")
    world.cli("accept", "N-01")
    world.at(2).orders("N-02 Go on")
    night = world.json("run-night", "--all", cwd=world.folder)  # as a schedule would
    assert ("proposed" in str(night), world.branches()) == (True, ["automaton/N-02"])


def test_another_owners_repository_is_refused_until_git_is_told_to_trust_it(world):
    real = shutil.which("git", path=world.env["PATH"])
    as_stranger = f'#!/bin/sh\nGIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec {real} "$@"\n'
    world.write({"git": as_stranger}, world.folder / "stranger")
    env = {"PATH": f"{world.folder}/stranger:{world.env['PATH']}"}
    said = world.json("task", "list", code=1, env=world.env | env)["error"]
    sh(world, said.rpartition(": ")[2])
    world.agents()
    assert world.json("run", "Add a line", env=world.env | env)["runs"][0]["outcome"] == "proposed"


@pytest.mark.parametrize(
    ("script", "folder", "code", "fix"),
    [
        ("git init -q ../new; cp -r .automaton ../new", "new", 2, "commit"),
        ("git clone -q --bare . ../b.git", "b.git", 2, "git worktree add"),
        ("git worktree add -q ../side; mv ../project ../moved", "side", 1, "git worktree repair"),
        ("git init -q ~; mkdir ~/code", "user/code", 2, "git init"),
        (r"d=$PWD/../$(printf 'caf\351'); cp -r . $d; ln -s $d ../link", "link", 1, "Rename"),
        (r"git checkout -qb $(printf 'caf\351')", "project", 1, "git branch -m"),
    ],
)
def test_where_no_work_can_start_it_says_what_to_do(world, script, folder, code, fix):
    sh(world, script)
    said = world.cli("run", "Add a line", code=code, cwd=world.folder / folder)
    assert fix in said.stdout + said.stderr
    assert not [*world.home.glob("projects/*/runs/*/*.prompt.md"), *world.home.glob("errors.log")]


def test_a_branch_whose_name_is_not_utf8_harms_no_other(world):
    sh(world, r"git branch $(printf 'caf\351')")
    Journey(world).short()


def test_an_order_builds_on_the_very_branch_or_is_refused(world):
    for number, name in enumerate(("_wip_", "fix/#12,a=b", "'q'")):
        world.git("checkout", "-qb", name)
        if "'" in name:
            assert "git branch -m" in world.json("order", f"Add {number}", code=2)["error"]
        else:
            assert world.json("order", f"Add {number}")["base"] == name


def test_a_partial_clone_whose_remote_is_gone_is_blocked_before_any_spend(world):
    world.commit("chore: add", {"far/away.txt": "far\n"})
    sh(world, 'git config uploadpack.allowFilter 1; git clone -q --filter=blob:none --sparse "file://$PWD" ../c')
    world.root.rename(world.folder / "gone")
    world.root = world.folder / "c"
    run = world.order()
    assert (run["outcome"], run["calls"], "partial clone" in run["reason"]) == ("blocked", [], True)
    (world.folder / "gone").rename(world.folder / "project")
    sh(world, "cd ../project; echo new >> far/away.txt; git commit -qam pushed")
    world.charter(check="grep new far/away.txt")
    assert world.at(2).one()["outcome"] == "proposed"
    world.cli("accept", "N-01")


def test_with_no_sandbox_a_package_that_is_installed_editable_is_checked_as_changed(world):
    package = world.root / "packages/api"
    world.commit("chore: add", {".gitignore": ".venv\n", "packages/api/src/api/__init__.py": "print('old')\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", world.root / ".venv"], check=True)
    origin = json.dumps({"url": package.as_uri(), "dir_info": {"editable": True}})
    installed = {"api.pth": f"{package}/src\n", "api-1.dist-info/direct_url.json": origin}
    world.write(installed, next(world.root.glob(".venv/lib/*/site-packages")))
    world.charter(sandbox="off", check="cd packages/api && python -c 'import api'")
    assert world.order("sed -i s/old/new/ packages/api/src/api/__init__.py")["check"]["output"] == "new"


@pytest.mark.parametrize(
    ("check", "maker"),
    [("npm test", "echo true > api/ci.sh"), ("make test", "echo true > api/ci.sh"), ("pytest", "touch api/pytest.py")],
)
def test_how_a_packages_tests_are_run_is_guarded_as_at_the_root(world, check, maker):
    runners = {"api/package.json": '{"scripts": {"test": "sh ci.sh"}}', "api/Makefile": "test:\n\tsh ci.sh\n"}
    world.commit("chore: add", runners | {"api/ci.sh": "test -e Makefile\n"})
    run = world.order(maker, check=f"cd api && {check}", max_attempts=1)
    assert "This changes how the tests are run" in run["reason"], run
