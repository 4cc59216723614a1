"""The package, installed outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.dashboard.server_fixture import PAGES, Served
from tests.support.paths import REPOSITORY_ROOT
from tests.support.project_fixture import say

UV = Path(sys.executable).with_name("uv")
IMPORT_ALL_MODULES = "import importlib, sys\nfor name in sys.argv[1:]: importlib.import_module(name)"
# `__main__` runs the CLI when it is imported, and the other needs pywin32.
UNIMPORTABLE_MODULES = {"automaton.__main__", "automaton.process.windows"}


def list_module_names():
    """Return the modules of the source tree, so that one which the wheel omits fails to import."""
    paths = (
        path.relative_to(REPOSITORY_ROOT).with_suffix("") for path in (REPOSITORY_ROOT / "automaton").rglob("*.py")
    )
    return sorted({".".join(path.parts).removesuffix(".__init__") for path in paths} - UNIMPORTABLE_MODULES)


def copy_of_the_source(world):
    source = world.folder / "source"
    for name in ("automaton", "schedules", "stubs", "scripts"):
        shutil.copytree(REPOSITORY_ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "requirements.lock", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(REPOSITORY_ROOT / name, source)
    return source


@pytest.mark.heavy
@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_product_works_with_the_newest_dependency_versions(world, origin):
    """Users install without the lock file, so this is the only test of the versions that they get."""
    source = copy_of_the_source(world)
    env = os.environ | {"UV_TOOL_DIR": str(world.folder / "tools"), "UV_TOOL_BIN_DIR": str(world.bin)}
    if origin == "wheel":
        subprocess.run([UV, "build", "-q", "--wheel", "--python", sys.executable], cwd=source, env=env, check=True)
        requirement = next(source.glob("dist/*.whl"))
    else:
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
            world.git("-C", str(source), *command)
        requirement = f"git+file://{source}"
    install_options = ["-q", "--upgrade", "--resolution=highest", "--with=apprise", "--python", sys.executable]
    subprocess.run([UV, "tool", "install", *install_options, requirement], env=env, check=True)
    shutil.rmtree(source)
    world.commit("feat: add a thing")
    world.agents(maker="echo 'def added(): pass' > added.py\n" + say(status="done", summary="Added a function."))
    interpreter = world.folder / "tools/automaton-night/bin/python"
    subprocess.run([interpreter, "-I", "-c", IMPORT_ALL_MODULES, *list_module_names()], env=world.env, check=True)

    def run_installed(*args):
        return subprocess.check_output([world.bin / "automaton", *args], cwd=world.root, env=world.env, text=True)

    assert "+- add a thing" in run_installed("try")
    assert "Created .automaton/CHARTER.md" in run_installed("init")
    assert "proposed" in run_installed("run", "Add a line")
    assert "com.automaton.night" in run_installed("install", "--scheduler", "launchd", "--dry-run")
    options = {"cwd": world.root, "env": world.env, "text": True, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    world.started.append(subprocess.Popen([world.bin / "automaton", "dashboard", "--json"], **options))
    served = Served(world, child=world.started[-1])
    static_paths = [f"/static/{path.name}" for path in (REPOSITORY_ROOT / "automaton/dashboard/static").iterdir()]
    for path in (*PAGES, *static_paths, "/api/scheduled", "/api/phase-roles"):
        assert served.text(path)
    assert 'class="keyword">def<' in served.text(f"/runs/{world.store.name}/1")
    assert not (world.home / "errors.log").exists()


@pytest.mark.heavy
@pytest.mark.parametrize(
    "lines",
    [("pipx install .", "automaton try"), pytest.param(("scripts/run",), marks=pytest.mark.long)],
    ids=["pipx", "script"],
)
def test_the_readmes_ways_to_install(world, lines):
    assert all(f"\n{line} " in (REPOSITORY_ROOT / "README.md").read_text() for line in lines)
    world.git("init", "-q", str(source := copy_of_the_source(world)))
    for command in (
        ["add", "."],
        ["commit", "-qm", "chore: start"],
        ["commit", "--allow-empty", "-qm", "feat: add a thing"],
    ):
        world.git("-C", str(source), *command)
    env = os.environ | {"PATH": f"{world.user_home}/.local/bin:{os.environ['PATH']}"}
    env = {name: value for name, value in env.items() if not name.startswith(("PIPX_", "XDG_"))}
    assert "+- add a thing" in subprocess.check_output(["sh", "-ec", "\n".join(lines)], cwd=source, env=env, text=True)
