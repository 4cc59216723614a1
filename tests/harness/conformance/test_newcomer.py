"""The README and the first page of the manual, typed line by line in a clean home, with the real Claude Code."""

import json
import shutil
import stat
import subprocess

import pytest

from tests.dashboard.server_fixture import Served
from tests.harness.conformance.clis import APPROVE, DONE, KEY
from tests.support import model_api_formats
from tests.support.docs_parser import ROOT, typed
from tests.support.fake_schedulers import stand_in
from tests.support.fake_servers import Model
from tests.support.pty import Terminal

pytestmark = pytest.mark.agents


class Obliging(Model):
    """As a maker it adds a page; as a checker it approves."""

    def answer(self, path, headers, body):
        making = (
            DONE if "tool_result" in json.dumps(body.get("messages")) else {"shell": "date +%N > docs/$(date +%N).md"}
        )
        self.steps = [making if "Bash" in model_api_formats.tools_in(body) else APPROVE]
        return super().answer(path, headers, body)


@pytest.fixture
def newcomer(world, agents):
    """Their key is in their shell, and nowhere else."""
    world.git("clean", "-fdxq")
    world.commit("feat: add the docs", {"docs/install.md": "Instal it.\n", "Makefile": "test:\n\ttest -s notes.txt\n"})
    agents.install("claude")
    world.env["ANTHROPIC_BASE_URL"] = agents.server(Obliging([])).url
    stand_in(world, "crontab")
    (world.bin / "cron").symlink_to(shutil.which("sleep"))  # `install` looks for a process of that name
    world.started.append(subprocess.Popen([world.bin / "cron", "600"]))
    return world


def follow(world, page):
    """What each command printed."""
    said = {}
    for words in typed(ROOT / page):
        if words == ["install"]:
            terminal = Terminal(world, verb="install")
            assert "ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL" in terminal.until("[Y/n]")
            said["install"] = terminal.press("\n", then="check ")
            assert terminal.ends(), terminal.all
            assert "com.automaton.night" in (world.folder / "table").read_text()
        elif words == ["dashboard"]:
            said["dashboard"] = Served(world).text("/")
        else:
            said[words[0]] = world.cli(*words).stdout
    return said


def test_the_readme(newcomer):
    said = follow(newcomer, "README.md")
    assert "N-01 proposed" in said["run-night"] and "Verdict: APPROVE by opus" in said["run-night"]
    assert "+- add the docs" in said["try"]
    assert all("Fix the typos in docs/install.md" in said[verb] for verb in ("inbox", "dashboard"))
    assert len(newcomer.branches()) == 2 and "L-01 (docs-updater) is added" in said["loop"]


def test_getting_started(newcomer):
    said = follow(newcomer, "docs/getting-started.md")
    assert "N-02 proposed" in said["report"] and "L-01 proposed" in said["report"]
    assert (newcomer.branches(), len(list(newcomer.root.glob("docs/*")))) == (["automaton/L-01"], 2)
    assert not (newcomer.folder / "table").exists()
    saved = newcomer.home / "env"
    assert (KEY in saved.read_text(), stat.S_IMODE(saved.stat().st_mode)) == (True, 0o600)


def test_with_nobody_to_ask_install_saves_no_key_and_says_where_it_must_go(newcomer):
    newcomer.cli("init")
    assert (
        f"put ANTHROPIC_API_KEY=... and ANTHROPIC_BASE_URL=... in {newcomer.home}/env"
        in newcomer.cli("install", code=1).stdout
    )
    assert not (newcomer.home / "env").exists()
