"""Each part of a plan is in a step, is context for the steps, or is the subject of a fault."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from automaton.config import backlog, plan_file
from tests.config.test_order_text import SAVED_FORMS

PHASES = "# Export\n## Phase 1: Model\nAdd it.\n## Phase 2: API\nServe it.\n## Phase 3: Page\nShow it.\n"
FORMATS = {
    "started items": (
        "- [x] 1. Old\n- [-] 2. One\n  - [x] 2.1 Part\n  - [ ]* 2.2 Test\n  - _Requirements: 1.1_\n- [~] 3. Two\n"
    ),
    "iterations": (
        "# Plan\n## Overview\nText.\n### Iteration 1: One\n- [ ] a\n- [ ] b\n### Iteration 2: Two\n- [ ] c\n"
        "## Success criteria\n- [ ] Manual: try it on a phone\n"
    ),
    "tasks in iterations": "## Iteration 1\n### Task 1: One\n## Iteration 2\n### Task 2: Two\n",
    "phases with criteria": (
        "## Phase 1: One\n### Changes\nText.\n### Success Criteria:\n#### Automated Verification:\n- [ ] Tests pass\n"
        "## Phase 2: Two\nText.\n\n**Acceptance criteria:**\n- [ ] It is fast\n"
    ),
    "numbered tasks in phases": (
        "# Tasks\n## Format\n- **[P]**: parallel\n## Phase 1: Setup\n- [ ] T001 One\n## Phase 2: Core\n- [ ] T002 Two\n"
        "## Dependencies & Execution Order\n### Phase 1\nFirst.\n## Implementation Strategy\n1. Set up\n"
        "2. Build\n3. Ship\n"
    ),
    "tasks with an index": (
        "## Order\n- [ ] Task 1\n- [ ] Two\n## Task 1: One\n## Task 2: Two\n## Self-review\n- [ ] Read\n"
    ),
    "criteria after boxes": "- [ ] One\n- [ ] Two\n\n## Out of scope\n- [ ] A mobile app\n",
    "criteria after a numbered list": "1. One\n2. Two\n\nDone when:\n- [ ] Tests pass\n",
    "numbered context": "## Background\n1. A reason\n## Steps\n1. One\n2. Two\n",
    "numbered overview": "## 1. Overview\nText.\n## 2. One\n## 3. Two\n## 4. Risks\n",
    "spelled numbers": "## Phase One: One\n## Phase II: Two\n",
    "bold phases": "**Phase 1: One**\nText.\n\n**Phase 2: Two**\nText.\n",
    "ballot boxes": "☑ Old\n☐ One\n☐ Two\n",
    "boxes without bullets": "To do\n[ ] One\n-[ ] Two\n",
    "indented list": "To do:\n    - [ ] One\n\n    - [ ] Two\n",
    "list that continues a paragraph": "Then:\n2. One\n3. Two\n",
    "short indentation": "1. [ ] One\n  - [ ] part\n2. [ ] Two\n",
    "details": "<details>\n<summary>Work</summary>\n- [ ] One\n</details>\n\n- [ ] Two\n",
    "nested fences": "## Task 1: One\n```md\n```sh\nmake\n```\n## Usage\n```\n**Step 2: Commit**\n## Task 2: Two\n",
    "struck box": "- [ ] ~~Old~~\n- [ ] One\n- [ ] Two\n",
    "started box in a task": "## Task 1: One\n- [x] a\n- [-] b\n## Task 2: Two\n",
}


def list_open_titles(text):
    plan = plan_file.parse("PLAN.md", text)
    assert plan.faults == []
    return [step.title for step in plan.steps if not step.ticked]


@pytest.mark.parametrize("text", FORMATS.values(), ids=FORMATS)
def test_steps_are_found_in_each_format(text):
    assert list_open_titles(text) == ["One", "Two"]


@pytest.mark.parametrize("save", SAVED_FORMS.values(), ids=SAVED_FORMS)
def test_steps_are_the_same_in_each_saved_form(save):
    for text in FORMATS.values():
        expected = [(step.key, step.ticked) for step in plan_file.parse("PLAN.md", text).steps]
        plan = plan_file.parse("PLAN.md", save(text))

        assert [(step.key, step.ticked) for step in plan.steps] == expected
        assert plan.faults == []


def test_started_backlog_items_are_open():
    assert [text for _, text in backlog.open_items("- [-] One\n- [~] Two\n- [x] Old\n")] == ["- [-] One", "- [~] Two"]


def test_phases_are_the_steps_if_the_only_box_is_a_criterion():
    assert list_open_titles(f"{PHASES}## Verification\n- [ ] All tests pass\n") == ["Model", "API", "Page"]


@pytest.mark.parametrize(
    ("text", "chosen", "left_out"),
    [
        (f"{PHASES}\n- [ ] All tests pass\n", "1 checklist item ('All tests pass' on line 9)", "'Phase 1: Model'"),
        ("## Phase 1\n### Task 1: One\n## Phase 2: Docs\nWrite them.\n", "1 task heading", "'Phase 2: Docs'"),
        ("## Task 1: One\n## Cleanup\n- [ ] Drop the table\n", "1 task heading", "'Drop the table'"),
        ("## Task 1: One\n## Task B: Two\n", "1 task heading", "'Task B: Two'"),
        ("## 1. Parser\n## 2. Printer\n## Finally\n- [ ] Release\n", "1 checklist item", "2 numbered headings"),
        ("1. Parser\n2. Printer\n\n- [ ] Release\n", "1 checklist item", "2 numbered items"),
        ("## Steps\n1. [ ] One\n2. Two\n3. [ ] Three\n", "2 checklist items", "'Two'"),
        ("## 1. Goal\nText.\n## 2. Layout\n## Then\n1. One\n2. Two\n", "1 phase heading", "2 numbered items"),
    ],
)
def test_an_ambiguous_plan_has_a_fault_with_both_readings(text, chosen, left_out):
    (fault,) = plan_file.parse("PLAN.md", text).faults

    first_reading, second_reading = fault.message.split("which would leave out")
    assert chosen in first_reading
    assert left_out in second_reading


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("## Task 1: One\n```sh\nmake\n## Task 2: Two\n", "fence is never closed"),
        ("- [ ] One\n<!-- later\n- [ ] Two\n", "comment is never closed"),
        ("## Task 1: One\n```\n```sh\nmake\n```\n```\n## Task 2: Two\n```sh\nmake\n```\n", "hides 'Task 2: Two'"),
    ],
)
def test_steps_hidden_by_accident_are_a_fault(text, message):
    (fault,) = plan_file.parse("PLAN.md", text).faults

    assert message in fault.message


@pytest.mark.parametrize("template", ["## Task 1: {}", "1. {}"])
@pytest.mark.parametrize(
    ("title", "is_done"),
    [
        ("Show a ✓ beside saved rows", False),
        ("Replace the dot with ✅", False),
        ("Parse [x] boxes", False),
        ("Add a (done) label", False),
        ("`✓` marks saved rows", False),
        ("~~Use Redis~~ Use SQLite", False),
        ("✅ Parser", True),
        ("Parser ✔️", True),
        ("Parser ✅ DONE (in May)", True),
        ("Parser ✅ 2027-01-02", True),
        ("Parser — complete", True),
        ("**Parser (done)**", True),
        ("~~Parser~~", True),
    ],
)
def test_only_a_mark_at_the_edge_of_a_title_means_done(template, title, is_done):
    (step,) = plan_file.parse("PLAN.md", template.format(title)).steps

    assert step.ticked == is_done


@pytest.mark.parametrize("box_count", [28, 20_000])
def test_a_heading_with_many_boxes_does_not_backtrack(box_count):
    assert list_open_titles(f"## {'[ ] ' * box_count}x\n- [ ] One\n") == ["One"]


@pytest.mark.parametrize(
    ("text", "message"),
    [(f"{PHASES}\n- [ ] All tests pass\n", "leave out 2 phase headings"), ("- [x] One\n", "every step")],
)
def test_order_refuses_a_plan_that_is_ambiguous_or_finished(world, text, message):
    world.write({"PLAN.md": text})

    assert message in world.cli("order", "--plan", "PLAN.md", code=2).stderr
    assert world.json("status")["orders"] == []

    world.orders("N-01 Export", plan="PLAN.md")
    night = world.night()
    assert night["runs"] == []
    assert message in night["skipped"][0]["detail"]


def test_order_refuses_a_plan_that_the_same_goal_has_finished(world):
    world.write({"PLAN.md": "- [ ] One\n"})
    world.cli("order", "N-01 Export", "--plan", "PLAN.md")
    world.night()
    world.cli("accept", "N-01")
    world.orders()

    assert "already done every step" in world.cli("order", "N-01 Export", "--plan", "PLAN.md", code=2).stderr


def test_order_names_context_boxes_and_status_reads_the_plan_without_a_parser(world):
    world.write({"PLAN.md": FORMATS["iterations"]})

    output = world.cli("order", "--plan", "PLAN.md").stdout
    imports = world.cli("status", env=world.env | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr

    assert "2 steps to do" in output
    assert "are context, not steps: 10." in output
    assert "automaton.work.plan_loader" in imports
    assert "markdown_it" not in imports


WORK_TEMPLATES = [
    *("## Task {n}: {word}", "### Step {n}: {word}", "**Task {n}: {word}**", "## Phase {n}: {word}"),
    *("### Iteration {n}: {word}", "- [ ] {word}", "  - [ ] {word}", "- [-] {word}", "{n}. [~] {word}", "☐ {word}"),
]
OTHER_TEMPLATES = [
    "## Export",
    "## Notes",
    "Text.",
    "- [x] Old",
    "- plain",
    "{n}. Numbered",
    "```\ncode\n```",
    "> Quote",
]


@given(st.lists(st.tuples(st.sampled_from(WORK_TEMPLATES + OTHER_TEMPLATES), st.booleans()), min_size=1, max_size=8))
def test_no_part_of_a_plan_disappears_without_a_fault(blocks):
    text = "# Plan\n"
    for number, (template, has_gap) in enumerate(blocks, 1):
        text += "\n" * has_gap + template.format(n=number, word=f"word{number}") + "\n"

    plan = plan_file.parse("PLAN.md", text)

    assert plan.text == text
    if plan.faults:
        return
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if word := re.search(r"word\d", line):
            is_in_step = any(word[0] in step.text for step in plan.steps)
            is_reported = any(
                number == index + 1 or (number <= index and line.startswith(" ")) for number in plan.context_box_lines
            )
            later_text = "\n".join(lines[index + 1 :]).split("\n## ")[0]
            groups_steps = re.search("Phase|Iteration", line) and any(step.title in later_text for step in plan.steps)
            assert is_in_step or is_reported or groups_steps, text


@pytest.mark.parametrize(
    "text",
    [
        "## Task 1: Parse\n## Task 2: Print\n## Acceptance\n- [ ] It works\n",
        "## How it works\n1. Read\n2. Write\n## Changes\n- [ ] Parse\n- [ ] Print\n",
        "## Files to modify\n1. a.py\n2. b.py\n## Steps\n1. Parse\n2. Print\n",
        "## Files to modify\n1. Parse\n2. Print\n",
    ],
)
def test_descriptive_lists_are_neither_steps_nor_faults(text):
    plan = plan_file.parse("plan.md", text)

    assert plan.faults == []
    assert [step.title for step in plan.steps] == ["Parse", "Print"]
