"""The manual is held against the product: its links, its command reference and its examples."""

import json
import re
import subprocess
import sys

import click
import pytest

from automaton import recipes
from automaton.cli.context import Shell
from automaton.cli.main import automaton
from automaton.config import charter
from automaton.config.loader import load
from automaton.domain.run import Outcome, Reason
from automaton.reports.run_view import FLAGS
from tests.support.docs_parser import PAGES, ROOT, blocks, typed
from tests.support.project_fixture import loop


def anchors(page):
    headings = [
        token.content
        for before, token in zip(PAGES[page], PAGES[page][1:], strict=False)
        if before.type == "heading_open"
    ]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and anchor of each link or picture that stays in the repository."""
    for child in (child for token in PAGES[page] for child in token.children or ()):
        if (address := child.attrs.get("href") or child.attrs.get("src")) and "://" not in address:
            path, _, anchor = address.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    assert [
        (to.name, anchor)
        for to, anchor in links(page)
        if not to.exists() or (anchor and to in PAGES and anchor not in anchors(to))
    ] == []


@pytest.mark.parametrize("page", [page for page in PAGES if page.name != "commands.md"], ids=lambda page: page.name)
def test_prose_is_at_most_120_columns_wide(page):
    prose = re.sub(r"(?ms)^```.*?^```|^\|[^\n]*", "", page.read_text())
    assert [line for line in prose.split("\n") if len(line) > 120] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {to for to, _ in links(ROOT / "README.md")} == {ROOT / "README.md"}


def test_each_page_that_a_message_names_exists():
    named = {
        name
        for path in ROOT.glob("automaton/**/*.py")
        for name in re.findall(r"see (docs/[\w-]+\.md)", path.read_text())
    }
    assert named and [name for name in named if ROOT / name not in PAGES] == []


def test_the_command_reference_is_what_help_says():
    written = subprocess.check_output([sys.executable, ROOT / "scripts/reference.py"], text=True)
    assert (ROOT / "docs/commands.md").read_text() == written, "run scripts/reference.py > docs/commands.md"


def examples(*languages):
    """Each names what it is after its language, as in `json models.json`."""
    found = [(page, block) for page in PAGES for block in blocks(page, *languages)]
    return [
        pytest.param(block.info.partition(" ")[2], block.content, id=f"{page.name}:{block.map[0] + 1}")
        for page, block in found
    ]


@pytest.mark.parametrize(("kind", "text"), examples("markdown", "json", "toml"))
def test_each_example_of_a_file_loads(world, kind, text):
    if kind == "night":
        world.loops(loop(status="parked"))
        world.orders("N-01 Add a line")
        shown, real = json.loads(text), world.night()
        assert all(shown[part][0].keys() <= real[part][0].keys() for part in ("runs", "skipped"))
        assert shown.keys() <= real.keys()
    elif kind == "detector":
        world.control("loops/mine/loop.json", json.dumps({"detect": ["sh", "-c", 'echo "$0"', text]}))
        assert json.loads(text)["result"]["stale"][0] in world.cli("run", "mine", "--dry-run").stdout
    else:
        whole = {
            "loop": ("LOOPS.md", loop().rstrip() + "\n" + text),
            "model": ("models.json", f'{{"models": [{text}]}}'),
        }
        name, text = (whole | {"loop.json": ("loops/mine/loop.json", text)}).get(kind, (kind, text))
        beside = {"loops/mine/detect.py": b"", "loops/mine/implement.md": b"Do it."}
        control = load({name: text.encode(), **beside}, {})
        assert (control.faults, control != load({}, {}) or "[notifications]" in text) == ([], True)
        assert all(recipes.find(each, control) for each in control.recipes)


@pytest.mark.parametrize("page", [page for page in PAGES if typed(page)], ids=lambda page: page.name)
def test_each_command_in_an_example_is_one_that_automaton_takes(page, monkeypatch):
    ran = []
    monkeypatch.setattr(click.Command, "invoke", lambda command, context: ran.append(command.name))
    for words in typed(page):
        automaton.main(words, obj=Shell(), standalone_mode=False)
        assert ran.pop() != "automaton", words


def test_each_key_outcome_reason_flag_and_recipe_is_in_the_manual():
    said = "".join(page.read_text() for page in PAGES)
    names = [*charter.PARSERS, *Outcome, *Reason, *FLAGS, *recipes.built_in()]
    assert [name for name in names if f"`{name}`" not in said] == []


def test_the_charters_defaults_are_as_the_manual_says():
    rows = re.findall(
        r"(?m)^\| (`.*?`) \| ([\d:]+(?:, [\w:]+)*|no|auto) \|", (ROOT / "docs/control-files.md").read_text()
    )
    stated = [
        pair
        for keys, values in rows
        for pair in zip(keys.replace("`", "").split(", "), values.split(", "), strict=True)
    ]
    assert len(stated) > 15
    assert charter.parse("".join(f"- {key}: {value}\n" for key, value in stated)) == (charter.Charter(), [])


def test_the_safety_page_names_tests_that_exist():
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/safety.md").read_text())
    assert named and [name for name in named if not (ROOT / "tests" / name).exists()] == []
