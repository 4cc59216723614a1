"""The parts of Windows support that only read files. The shims are written by npm's own cmd-shim."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from automaton import files
from automaton.errors import Refusal
from automaton.git import directory_listing
from automaton.process import windows_commands
from automaton.sandbox import windows
from automaton.sandbox.base import Loan, Setting

AWKWARD = ['{"a": "b \\" c"}', "%PATH%", "a&b^c|d", "two\nlines", "", "é日本", "C:\\a b\\"]
SHOW = "console.log(JSON.stringify([process.execArgv, process.argv.slice(2), process.env.MODE]))"
# As pnpm writes it.
PNPM = r"""@SETLOCAL
@IF NOT DEFINED NODE_PATH (
  @SET "NODE_PATH=C:\store\node_modules"
) ELSE (
  @SET "NODE_PATH=C:\store\node_modules;%NODE_PATH%"
)
@IF EXIST "%~dp0\node.exe" (
  "%~dp0\node.exe"  "%~dp0\..\tool\cli.js" %*
) ELSE (
  @SET PATHEXT=%PATHEXT:;.JS;=;%
  node  "%~dp0\..\tool\cli.js" %*
)
"""


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def npm_shim(target, name):
    npm = Path(shutil.which("npm")).resolve().parent
    code = "require(require.resolve('cmd-shim', {paths: [process.argv[1]]}))(...process.argv.slice(2))"
    subprocess.run(["node", "-e", code, npm, target, name], check=True)
    return name.with_suffix(".cmd")


@pytest.fixture
def env(tmp_path):
    (tmp_path / "nodejs").mkdir()
    (tmp_path / "nodejs/node.exe").symlink_to(shutil.which("node"))
    return {"PATH": f"{tmp_path / 'npm (global)'}:{tmp_path / 'nodejs'}"}


@pytest.mark.parametrize(
    ("line", "options", "mode"),
    [("node", [], None), ("-S MODE=quiet node --no-warnings", ["--no-warnings"], "quiet")],
)
@pytest.mark.heavy
def test_a_shim_is_found_and_its_script_gets_the_arguments_whole(tmp_path, env, line, options, mode):
    script = put(tmp_path / "npm (global)/node_modules/@a/tool/cli.js", f"#!/usr/bin/env {line}\n{SHOW}")
    npm_shim(script, tmp_path / "npm (global)/tool")
    argv, env = windows_commands.resolve(["tool", *AWKWARD], env, None)
    assert json.loads(subprocess.check_output(argv, env=env)) == [options, AWKWARD, mode]


@pytest.mark.heavy
def test_a_shim_prefers_the_node_beside_it(tmp_path, env):
    script = put(tmp_path / "tool/cli.js", "#!/usr/bin/env node\n")
    shim, node = npm_shim(script, tmp_path / "bin/tool"), put(tmp_path / "bin/node.exe")
    assert windows_commands.resolve([str(shim)], env, None)[0] == [str(node), str(script)]


@pytest.mark.heavy
def test_a_shim_for_a_native_program(tmp_path):
    program = put(tmp_path / "node_modules/tool/bin/tool.exe", "MZ")
    shim = npm_shim(program, tmp_path / "tool")
    assert windows_commands.resolve([str(shim), *AWKWARD], {}, None)[0] == [str(program), *AWKWARD]


@pytest.mark.parametrize(("before", "added"), [({}, ""), ({"NODE_PATH": "D:\\mine"}, ";D:\\mine")])
@pytest.mark.heavy
def test_pnpms_shim_keeps_its_module_path(tmp_path, env, before, added):
    script, shim = put(tmp_path / "tool/cli.js"), put(tmp_path / "bin/tool.CMD", PNPM.replace("\n", "\r\n"))
    argv, env = windows_commands.resolve([str(shim), *AWKWARD], env | before, None)
    assert argv == [str(tmp_path / "nodejs/node.exe"), str(script), *AWKWARD]
    assert env["NODE_PATH"] == f"C:\\store\\node_modules{added}"


@pytest.mark.parametrize("argument", ['{"a": 1}', "%PATH%", "a&b", "a^b", "two\nlines", "x" * 9000])
@pytest.mark.heavy
def test_another_batch_file_is_refused_what_cmd_would_change(tmp_path, env, argument):
    shim = npm_shim(put(tmp_path / "cli.js", "#!/usr/bin/env node\n"), tmp_path / "Program Files (x86)/tool")
    shim.write_text(f"CALL setup.cmd\n{shim.read_text()}")
    assert windows_commands.resolve([str(shim), "--plain", "a b"], env, None)[0] == [str(shim), "--plain", "a b"]
    with pytest.raises(Refusal, match=r"tool\.cmd is a batch file that is not one of npm's shims"):
        windows_commands.resolve([str(shim), argument], env, None)


def test_the_search_follows_pathext_and_leaves_out_the_current_folder(tmp_path, monkeypatch):
    for name in ("tool.exe", "bin/tool", "bin/tool.js", "bin/tool.cmd", "bin/tool.exe"):
        put(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATHEXT", ".JS;.CMD;.EXE")
    assert windows_commands.which("tool", f".::{tmp_path / 'bin'}") == str(tmp_path / "bin/tool.cmd")
    assert windows_commands.which(str(tmp_path / "bin/tool")) == str(tmp_path / "bin/tool.cmd")
    assert windows_commands.which("tool", ".") is None


@pytest.mark.parametrize("folder", ["cmd", "mingw64/bin"])
def test_the_shell_is_gits_and_its_tools_come_before_the_systems(tmp_path, monkeypatch, folder):
    monkeypatch.setenv("PATH", str(put(tmp_path / "Git" / folder / "git.exe").parent))
    with pytest.raises(Refusal, match="Install Git for Windows"):
        windows_commands.resolve(["/bin/sh"], {}, None)
    shell = put(tmp_path / "Git/usr/bin/sh.exe")
    put(shell.with_name("msys-2.0.dll"))
    given = {"PATH": "/venv:/WINDOWS/system32", "SYSTEMROOT": "/Windows"}
    argv, env = windows_commands.resolve(["/bin/sh", "-c", "make"], given, None)
    assert (argv, env["PATH"]) == ([str(shell), "-c", "make"], f"/venv:{shell.parent}:/WINDOWS/system32")


def test_a_script_is_started_by_its_first_line(tmp_path):
    python, script = put(tmp_path / "python.exe"), put(tmp_path / "agent", "#!/usr/bin/env python3 -u\r\n")
    env = {"PATH": str(tmp_path)}
    assert windows_commands.resolve(["./agent", "x"], env, tmp_path)[0] == [str(python), "-u", str(script), "x"]
    with pytest.raises(Refusal, match="Name its interpreter"):
        windows_commands.resolve([str(put(script, "print()"))], env, None)


def test_the_listing_sees_edits_and_new_and_lost_names(tmp_path):
    root, record = tmp_path / "checkout", tmp_path / "listing"
    for name in ("same/a", "edited/a", "lost/a", "lost/b"):
        put(root / name, "1")
    directory_listing.record(root, record)
    assert directory_listing.changed(root, record) == []
    put(root / "edited/a", "22")
    put(root / "new/.git/HEAD")
    (root / "lost/b").unlink()
    assert sorted(directory_listing.changed(root, record)) == ["edited/a", "lost", "new", "new/.git"]


def test_a_workspaces_links_lead_into_the_checkout(tmp_path):
    project, checkout = tmp_path / "project", tmp_path / "checkout"
    put(project / "packages/a/index.js", "the user's")
    put(checkout / "packages/a/index.js", "the candidate's")
    put(tmp_path / "elsewhere/index.js", "linked")
    (source := project / "node_modules/@x").mkdir(parents=True)
    files.link_folder(source / "a", project / "packages/a")
    files.link_folder(source / "b", tmp_path / "elsewhere")
    shutil.copytree(source.parent, checkout / "node_modules", ignore=windows.links_among)
    assert os.listdir(checkout / "node_modules/@x") == []
    loans = {"node_modules": Loan(source.parent, scratch=True)}
    windows.relink(Setting(project=project, checkout=checkout, store=tmp_path, hidden=tmp_path, loans=loans))
    found = [(checkout / "node_modules/@x" / name / "index.js").read_text() for name in "ab"]
    assert found == ["the candidate's", "linked"]
