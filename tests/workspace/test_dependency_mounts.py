"""A checkout that can build: lent dependencies and submodules."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

NODE_TEST = """
require('fs').mkdirSync('node_modules/.vite-temp', {recursive: true})
require('fs').writeFileSync('node_modules/.vite-temp/x', require('os').userInfo().username)
require('assert').equal(require('dep') + require('own'), 3)
"""


def good_and_bad(world, path, good, bad):
    world.agents(f"case \"$prompt\" in *Break*) echo '{bad}' > {path};; *) echo '{good}' > {path};; esac")
    world.orders("N-01 Improve", "N-02 Break", max_attempts=1)
    assert world.summary() == {"N-01": "proposed", "N-02": "rejected"}
    assert world.git("status", "--porcelain") == ""
    assert world.git("diff", "--name-only", "main", "automaton/N-01") == path


@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_an_editable_venv_is_lent_and_tests_the_candidates_code(world, sandbox):
    test = "import lent, pkg, pkg._version\nassert pkg.VALUE == lent.VALUE\n"
    world.commit(
        "chore: add", {"src/pkg/__init__.py": "VALUE = 1\n", "t.py": test, ".gitignore": ".venv\n_version.py\n"}
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", world.root / ".venv"], check=True)
    packages = next(world.root.glob(".venv/lib/*/site-packages"))
    world.write({"lent.py": "VALUE = 1\n", "editable.pth": f"{world.root}/src\n"}, packages)
    world.write({"src/pkg/_version.py": ""})
    world.charter(check="python t.py", sandbox=sandbox)
    good_and_bad(world, "src/pkg/__init__.py", "VALUE = 2 - 1", "VALUE = 2")


def test_what_is_lent_cannot_be_changed(world):
    world.commit("chore: ignore", {".gitignore": ".venv\nnode_modules\n"})
    world.write({".venv/pyvenv.cfg": "", "node_modules/dep/index.js": "old"})
    world.charter(check="grep -q old node_modules/dep/index.js")
    run = world.order("echo new > .venv/pyvenv.cfg; echo new > node_modules/dep/index.js; echo x >> notes.txt")
    assert (run["outcome"], [each["path"] for each in run["files"]]) == ("proposed", ["notes.txt"])
    assert [(world.root / name).read_text() for name in (".venv/pyvenv.cfg", "node_modules/dep/index.js")] == [
        "",
        "old",
    ]


@pytest.mark.heavy
@pytest.mark.parametrize("sandbox", ["on", "no overlays", "off"])
@pytest.mark.sampled
def test_node_modules_are_lent_and_a_workspace_link_reaches_the_candidate(world, sandbox):
    files = {"package.json": '{"scripts": {"test": "node t.js"}}', "t.js": NODE_TEST, ".gitignore": "node_modules/\n"}
    world.commit("chore: add", files | {"packages/own/index.js": "module.exports = require('inner')"})
    world.write({"node_modules/dep/index.js": "module.exports = 1"})
    world.write({"packages/own/node_modules/inner/index.js": "module.exports = 2"})
    (world.root / "node_modules/own").symlink_to("../packages/own")
    if sandbox == "no overlays":  # the real bubblewrap, less the option that releases before 0.11 lack
        old = f'#!/bin/sh\ncase "$*" in *--tmp-overlay*) exit 1;; esac\nexec {shutil.which("bwrap")} "$@"\n'
        (world.bin / "bwrap").unlink(missing_ok=True)
        world.write({"bwrap": old}, world.bin)
    world.charter(sandbox="off" if sandbox == "off" else "on")
    good_and_bad(world, "packages/own/index.js", 'module.exports = 0 + require("inner")', "module.exports = 5")
    assert not (world.root / "node_modules/.vite-temp").exists()


def test_a_tool_under_the_home_is_mounted_without_the_home(world):
    tool = (
        "#!/bin/sh\ncat $(dirname $(readlink -f $0))/../lib/data; cat ~/.local/share/token ~/token ~/kit/.env; exit 0"
    )
    world.write(
        {"kit/bin/runner": tool, "kit/lib/data": "data", ".local/share/token": "T0K", "token": "T0K"}, world.user_home
    )
    world.write({"kit/.env": "T0K"}, world.user_home)
    world.write({".local/bin/plain": "#!/bin/sh\n", ".local/lib/x": ""}, world.user_home)
    (world.user_home / ".local/bin/runner").symlink_to("../../kit/bin/runner")
    world.env["PATH"] += f":{world.user_home}/.local/bin"
    world.charter(check="plain && runner")
    output = world.order()["check"]["output"]
    assert ("data" in output, "T0K" in output) == (True, False)


def test_a_version_managers_shim_is_asked_for_the_real_program(world):
    real = world.user_home / ".toolenv/versions/1/bin/runner"
    manager = {".toolenv/bin/toolenv": f"#!/bin/sh\necho {real}", ".toolenv/shims/runner": "#!/bin/sh\nexit 9"}
    world.write(manager | {real: "#!/bin/sh\necho real"}, world.user_home)
    world.env["PATH"] += f":{world.user_home}/.toolenv/shims"
    world.charter(check="runner")
    assert world.order()["check"]["output"] == "real"


def test_a_submodule_is_populated_or_the_run_is_blocked_before_any_spend(world):
    source = Path(shutil.copytree(world.root, world.folder / "library"))
    world.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(source), "vendor/lib")
    world.commit("chore: add a library")
    world.write({"vendor/lib/notes.txt": "the user's uncommitted edit"})
    world.charter(check="grep -x first vendor/lib/notes.txt")
    run = world.order()
    assert (run["outcome"], [each["path"] for each in run["files"]]) == ("proposed", ["notes.txt"])
    world.git("submodule", "deinit", "-f", "--all")
    shutil.rmtree(world.store / "submodules")
    world.orders("N-02 Another")
    run = world.one()
    assert (run["outcome"], run["calls"], "git submodule update" in run["reason"]) == ("blocked", [], True)


def test_a_copy_of_the_project_in_the_venv_does_not_stand_in_for_the_candidate(world):
    world.commit("chore: add", {"src/calc.py": "VALUE = 1\n", ".gitignore": ".venv\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", world.root / ".venv"], check=True)
    world.write({"calc.py": "VALUE = 1\n"}, next(world.root.glob(".venv/lib/*/site-packages")))
    world.charter(check="python -c 'import calc; assert calc.VALUE == 1'")
    good_and_bad(world, "src/calc.py", "VALUE = 2 - 1", "VALUE = 2")


def test_lent_files_can_be_rebuilt_and_never_reach_the_proposal(world):
    world.commit("chore: add", {"pkg/a.py": "", ".gitignore": "/pkg/_version.py\n*.so\n"})
    world.write({"pkg/_version.py": "V = 1\n", "lib.so": "old"})
    world.charter(check="grep -q old lib.so && echo new > lib.so")
    run = world.order("mv pkg renamed")
    assert (run["outcome"], [each["path"] for each in run["files"]]) == ("proposed", ["renamed/a.py"])
    assert (world.root / "lib.so").read_text() == "old"


def test_what_a_maker_puts_in_a_submodules_folder_does_not_reach_the_check(world):
    source = Path(shutil.copytree(world.root, world.folder / "library"))
    world.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(source), "vendor/lib")
    world.commit("chore: add a library")
    world.charter(check="cat vendor/lib/notes.txt")
    run = world.order("mv vendor old; mkdir -p vendor/lib; echo patched > vendor/lib/notes.txt; echo x >> notes.txt")
    assert run["check"]["output"] == "first"


@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_a_src_folder_that_is_imported_from_above_stays_off_the_path(world, sandbox):
    world.commit("chore: add", {"pyproject.toml": "", "src/types.py": "raise SystemExit(__name__ == 'types')\n"})
    world.charter(check=f"{sys.executable} -c 'import enum, src.types'", sandbox=sandbox)
    assert world.order()["outcome"] == "proposed"
