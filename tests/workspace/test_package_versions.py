"""A new version of an existing package is resolved, locked and checked, or else not shown as passed."""

import json
import subprocess

import pytest

from automaton.environment import manifests
from tests.support.fake_registry import Registry
from tests.support.project_fixture import APPROVE, say

CHECK = """node -e 'const value = require("dep"); console.log(value); process.exit(value < 3 ? 0 : 1)'"""


def publish_versions(registry):
    """Publish dep 1, 2 and 3, each of which exports its number. Version 2 needs another package."""
    registry.npm("helper", "")
    versions = {}
    for number in (1, 2, 3):
        version = f"{number}.0.0"
        dependencies = {"helper": "1"} if number == 2 else {}
        registry.npm("dep", f"module.exports = {number}", version=version, dependencies=dependencies)
        registry.files[f"/dep/-/dep-{version}.tgz"] = registry.files["/dep.tgz"]
        versions[version] = json.loads(registry.files["/dep"])["versions"]["1.0.0"]
        versions[version]["dist"]["tarball"] = f"{registry.url}/dep/-/dep-{version}.tgz"
    registry.files["/dep"] = json.dumps({"name": "dep", "dist-tags": {"latest": "3.0.0"}, "versions": versions})


def run_npm(project, *arguments):
    command = ["npm", *arguments, "--no-audit", "--no-update-notifier"]
    subprocess.run(command, cwd=project.root, env=project.env, check=True, capture_output=True)


def format_upgrade(version):
    return f"""sed -i 's/"dep": "[0-9.]*"/"dep": "{version}"/' package.json"""


@pytest.fixture
def project(world):
    with Registry() as registry:
        publish_versions(registry)
        world.write({".npmrc": f"registry={registry.url}/\n"}, world.user_home)
        world.commit("chore: add", {"package.json": '{"dependencies": {"dep": "1.0.0"}}', ".gitignore": "node_modules"})
        run_npm(world, "install")
        world.git("add", "package-lock.json", "package.json")
        world.commit("chore: lock")
        world.charter(check=CHECK, max_attempts=1)
        yield world


@pytest.mark.heavy
def test_raised_version_is_locked_and_checked(project):
    checker = f"""case "$prompt" in *"last attempt"*) {APPROVE};; *)\n{say(verdict="REJECT", reason="No.")};; esac"""

    run = project.order(f"{format_upgrade('2.0.0')}; date +%N >> notes.txt", checker, max_attempts=2)

    assert run["outcome"] == "proposed"
    assert run["check"]["output"] == "2"
    assert sorted(run["flags"]) == ["new-dependencies", "resolved-dependencies"]
    assert run["packages"] == ["helper@1.0.0"]
    assert (project.root / "node_modules/dep/index.js").read_text() == "module.exports = 1"
    project.cli("accept", "N-01")
    run_npm(project, "ci")


@pytest.mark.heavy
@pytest.mark.parametrize(("version", "expected_reason"), [("3.0.0", "exited with 1"), ("9.0.0", "cannot install")])
def test_breaking_or_missing_version_is_rejected(project, version, expected_reason):
    run = project.order(format_upgrade(version))

    assert run["outcome"] == "rejected"
    assert expected_reason in run["reason"]


@pytest.mark.heavy
def test_lock_file_outside_allowlist_leaves_check_inconclusive(project):
    run = project.order(format_upgrade("2.0.0"), allowlist="package.json")

    assert run["flags"] == ["unchecked-versions"]
    assert run["check"]["is_inconclusive"]


def test_unresolvable_version_is_not_shown_as_passed_in_any_step(world):
    world.commit("chore: add", {"package.json": '{"dependencies": {"dep": "1.0.0"}}', "bun.lock": ""})
    world.write({"PLAN.md": "- [ ] Upgrade\n- [ ] Use it\n"})
    world.charter(check="echo 1 passed")
    world.agents(f"{format_upgrade('2.0.0')}; date +%N >> notes.txt")
    world.orders("N-01 Upgrade", plan="PLAN.md")

    runs = world.night()["runs"]

    assert [run["outcome"] for run in runs] == ["proposed"] * 3
    assert [run["check"]["is_inconclusive"] for run in runs] == [True] * 3
    assert "passed` is inconclusive" in world.cli("report").stdout
    assert "unchecked-versions" in world.json("inbox")["items"][0]["flags"]


def test_version_in_setup_py_leaves_check_inconclusive(world):
    world.commit("chore: add", {"setup.py": 'setup(install_requires=["dep>=1"])', ".gitignore": ".venv"})
    world.write({".venv/pyvenv.cfg": ""})
    world.charter(check="true")

    run = world.order("sed -i s/=1/=2/ setup.py")

    assert run["flags"] == ["unchecked-versions"]
    assert run["check"]["is_inconclusive"]


class FakeGit:
    """A commit is the text of its only file."""

    def blob(self, commit, _path):
        return commit.encode()


@pytest.mark.parametrize(
    ("path", "template", "is_requirement"),
    [
        ("package.json", '{"devDependencies": {"a": "^N.0"}, "peerDependencies": {"a": "*"}}', True),
        ("package.json", '{"overrides": {"a": {"b": "N.0.0"}}}', True),
        ("package.json", '{"version": "N.0.0", "scripts": {"a": "echo N"}}', False),
        ("pnpm-workspace.yaml", "catalog:\n  a: ^N.0.0\n", True),
        ("requirements-dev.txt", "a==N.0  # why\n", True),
        ("requirements.txt", "a==1.0  # note N\n", False),
        ("pyproject.toml", '[project]\ndependencies = ["a>=N"]', True),
        ("pyproject.toml", '[tool.poetry.dependencies]\na = "^N.0"', True),
        ("pyproject.toml", '[project]\nversion = "N.0"', False),
        ("setup.py", 'setup(install_requires=["a[b]>=N.0"])', True),
        ("setup.py", 'setup(version="N.0", python_requires=">=3.N")', False),
        ("Pipfile", '[packages]\na = "==N.0"', True),
        ("composer.json", '{"require": {"a/b": "^N.0"}}', True),
        ("go.mod", "require example.com/a v1.N.0\n", True),
        ("Cargo.toml", '[dependencies]\na = { version = "N" }', True),
    ],
)
def test_changed_requirement_is_detected(path, template, is_requirement):
    old_text = template.replace("N", "1")
    new_text = template.replace("N", "2")

    assert bool(manifests.list_changed_requirements(FakeGit(), old_text, new_text, [path])) == is_requirement
