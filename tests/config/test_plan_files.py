"""Plans as people write them."""

import pytest

from automaton.config import plan_file
from automaton.domain.plan_progress import Course
from automaton.planning.step_budget import remaining


def to_do(text, done=(), pending=()):
    return [
        step.title
        for _, step in remaining(plan_file.parse("PLAN.md", text), Course(dict.fromkeys(done, 1), list(pending)))
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# Title\r\n\r\n- [x] Old\r\n- [ ] One\r\n  - [ ] part\r\n  - [x] part\r\n* [ ] Two\r\n",
        "## Phase 1\n1. [ ] One\n```\n- [ ] code\n## Task 9: no\n```\n<!-- - [ ] no -->\n## Phase 2\n2. [ ] **Two**\n",
        "# Plan\n### Task 1: One\n- [ ] **Step 1: Write the test**\n#### Step 2\n### Task 2: Two\n## Notes\n- [ ] x\n",
        "## Step 1 — Old ✅\n## Step 2. One\n## Step 3: Older\n- [x] a\n- [x] b\n## STEP 4 Two\n## Step 5: x (done)\n",
        "# 2. The second plan\n## Context\n1. A reason\n## 1. One\n### 1.1 Detail\n## 2) Two\n## 2027 goals\n",
        "**Task 1: One**\nWords.\n\n**Task 2: Two**\n",
        "Plan\n====\n\nTask 1: One\n---\n\nTask 2: Two\n---\n",
        "Do this:\n\n1. One\n   1. part\n\n   More.\n2. ~~Old~~\n3. Two\n",
        "- [ ] T001 One\n- [X] T002 Old\n- [ ] T003 Two\n",
        "## 1. Overview\nWords.\n## 2. Work\n- Backend\n  - [ ] One\n- Frontend\n  - [ ] Two\n",
    ],
)
def test_the_steps_are_found(text):
    assert to_do(text) == ["One", "Two"]


def test_a_step_has_all_that_is_under_it():
    text = "# Plan\n## Task 1: One\n```sh\n# a comment\n```\n### Files\n- [ ] a\n## Risks\nNone.\n"
    assert plan_file.parse("", text).steps[0].text == text.partition("\n")[2].partition("\n## Risks")[0]


def test_a_finished_step_stays_so_when_it_is_moved_numbered_anew_or_corrected():
    before = plan_file.parse("", "## Task 1: Add the parsr module\n## Task 2: Move table 1\n## Task 3: Test\n")
    after = "## Task 1: Test\n## Task 2: Move table 2\n## Task 3: Add the `parser` module\n## Task 4: Test\n"
    assert to_do(after, [step.key for step in before.steps[:2]]) == ["Test", "Move table 2", "Test"]


def test_a_finished_step_stays_so_when_a_twin_is_added():
    (done,) = plan_file.parse("", "## The parser\n- [ ] Add tests\n").steps
    assert to_do("## The parser\n- [ ] Add tests\n## The printer\n- [ ] Add tests\n", [done.key]) == ["Add tests"]


def test_deleting_a_finished_step_does_not_finish_one_like_it():
    done, other = plan_file.parse("", "- [ ] Add tests for the reader\n- [ ] Add tests for the header\n").steps
    assert to_do("- [ ] Add tests for the header\n", [done.key], [other.key]) == ["Add tests for the header"]
