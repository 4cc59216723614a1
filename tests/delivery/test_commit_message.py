"""Commit messages, signatures and the formatter."""

import os
import pty
import select
import subprocess
import sys

import pytest

from automaton.config import default_format
from tests.support.project_fixture import loop, say


def signing(world, passphrase=""):
    key = world.user_home / "key"
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", passphrase, "-f", key], env=world.env, check=True)
    world.write({"signers": f"operator@example.com {key.with_suffix('.pub').read_text()}"}, world.user_home)
    settings = {"gpg.format": "ssh", "user.signingKey": key, "gpg.ssh.allowedSignersFile": world.user_home / "signers"}
    for name, value in (settings | {"commit.gpgSign": "true"}).items():
        world.git("config", name, str(value))


def signatures(world, span):
    return "".join(world.git("log", "--format=%G?", span).split())


@pytest.mark.parametrize(
    ("history", "offered", "subject"),
    [
        (["feat(ui): add a", "fix: mend b", "docs: c"], "", "feat: add a line"),
        (["feat: Add a.", "fix: Mend b.", "docs: C."], "fix(notes): lengthen", "fix(notes): Lengthen."),
        (["net: add a", "fs: mend b", "mm: c"], "notes: add a line", "notes: add a line"),
        (["[ui] Add a", "[db] Mend b", "[ui] C"], "", "Add a line"),
        (["Add a", "Mend b", "C"], "one\nAutomaton-Work: X", "One Automaton-Work: X"),
    ],
)
def test_a_commit_follows_the_repositorys_style(world, history, offered, subject):
    for each in history:
        world.commit(each)
    run = world.order("echo a >> notes.txt\n" + say(status="done", summary="Did it.", subject=offered))
    assert history[0] in world.prompt(run, "maker")
    shown = world.git("log", "-1", "--format=%s|%ae|%(trailers:key=Automaton-Models,valueonly)", "automaton/N-01")
    assert shown == f"{subject}|operator@example.com|maker=maker-model, checker=checker-model"


@pytest.mark.parametrize(("how", "gained"), [("plain", "GG"), ("--squash", "G"), ("moved", "GGG")])
@pytest.mark.sampled
def test_accept_signs_and_is_recognised_and_can_be_undone(world, how, gained):
    world.loops(loop())
    world.one()
    world.cli("accept", "L-01")
    signing(world)
    world.at(2).one(), world.at(3).one()
    assert signatures(world, "main..automaton/L-01") == "NN"
    before = world.commit("Mine", {"mine.txt": "m\n"}) if how == "moved" else world.git("rev-parse", "main")
    world.cli("accept", "L-01", *[how] * how.startswith("-"))
    assert (signatures(world, f"{before}..main"), world.branches(), world.git("status", "-s")) == (gained, [], "")
    assert [run["decision"] for run in world.json("log")["runs"]] == ["accepted"] * 3
    world.cli("undo", "L-01")
    assert (signatures(world, "-1"), world.git("diff", before, "main")) == ("G", "")


def test_a_signer_is_never_called_at_night_and_one_that_fails_changes_nothing(world):
    signing(world)
    world.write({"signer": f"#!/bin/sh\ntouch {world.folder}/asked; echo locked >&2; exit 1\n"}, world.bin)
    world.git("config", "gpg.ssh.program", "signer")
    before = world.git("rev-parse", "main")
    assert (world.order()["outcome"], (world.folder / "asked").exists()) == ("proposed", False)
    assert "could not sign" in world.cli("accept", "N-01", code=1).stderr
    assert (world.git("rev-parse", "main"), world.branches()) == (before, ["automaton/N-01"])


def test_a_signer_can_ask_for_its_passphrase(world):
    signing(world, "made-up words")
    world.order()
    ours, theirs = pty.openpty()
    argv = ["setsid", "--ctty", "--wait", sys.executable, "-P", "-m", "automaton", "accept", "N-01"]
    child = subprocess.Popen(argv, cwd=world.root, env=world.env, stdin=theirs, stdout=theirs, stderr=theirs)
    world.started.append(child)
    assert select.select([ours], [], [], 60)[0] and b"passphrase" in os.read(ours, 1000)
    os.write(ours, b"made-up words\n")
    assert (child.wait(60), signatures(world, "-1")) == (0, "G")
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({"pyproject.toml": "[tool.ruff]\n", ".venv/bin/ruff": ""}, None),
        ({".pre-commit-config.yaml": "- id: ruff-format\n", ".venv/bin/ruff": ""}, ".venv/bin/ruff format ."),
        ({"pyproject.toml": "[tool.black]\n", "venv/bin/black": ""}, "venv/bin/black -q ."),
        ({"scripts/lint": "${PREFIX}ruff format src\n", "venv/bin/ruff": ""}, "venv/bin/ruff format ."),
        ({".prettierrc": ""}, None),
        ({".prettierrc": "", "node_modules/.bin/prettier": ""}, "node_modules/.bin/prettier --write ."),
    ],
)
def test_only_a_formatter_that_is_set_up_and_installed_is_named(world, files, found):
    world.write(files)
    assert default_format.command(world.root) == found


def test_init_writes_the_formatter_and_a_night_uses_it(world):
    world.commit("Format", {".prettierrc": "{}", ".gitignore": "node_modules\n"})
    world.write({"node_modules/.bin/prettier": "#!/bin/sh\nsed -i 's/  */ /g' *.txt\n"})
    world.cli("init")
    world.order("echo 'a    b' > notes.txt")
    assert world.git("show", "automaton/N-01:notes.txt") == "a b"
