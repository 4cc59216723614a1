import pytest
from hypothesis import given
from hypothesis import strategies as st

from automaton.recipes.changelog.document import ORDER, with_entries
from tests.support.project_fixture import loop


def proposed(world):
    (run,) = world.json("run", "changelog")["runs"]
    assert (run["outcome"], run["calls"], run["verdict"]) == ("proposed", [], None)
    return world.git("show", "automaton/changelog:CHANGELOG.md")


def test_conventional_commits_in_keep_a_changelog_form_with_no_model(world):
    (world.root / ".automaton/models.json").unlink()
    subjects = [
        "fix(cli): quote <paths>.",
        "docs: typo",
        "Feat: add `a<b`",
        "tidy up",
        "refactor!: drop 3.10",
        "fix(cli): quote <paths>",
    ]
    fix, _, feat, _, breaking, _ = (world.commit(subject)[:7] for subject in subjects)
    assert proposed(world).partition("## [Unreleased]\n\n")[2].split("\n\n") == [
        *("### Added", f"- add `a<b` ({feat})"),
        *("### Changed", f"- **Breaking:** drop 3.10 ({breaking})"),
        *("### Fixed", f"- **cli:** quote \\<paths> ({fix})"),
    ]


def test_the_first_cursor_is_ten_commits_back_and_stays_where_it_was_first_put(world):
    for number in range(12):
        world.commit(f"{'feat' if number < 2 else 'chore'}: old {number}")
    assert world.json("run", "changelog")["skipped"][0]["reason"] == "no-changes"
    for number in range(12):
        world.commit(f"feat: new {number}")
    text = proposed(world)
    assert (text.count("- new"), text.count("- old")) == (12, 0)


def test_commits_of_a_release_that_the_file_describes_are_left_out(world):
    world.commit("feat: released")
    world.commit("chore: release", {"CHANGELOG.md": "# Changelog\n\n## v1.0.0\n\n- Said in other words.\n"})
    world.git("tag", "v1.0.0")
    sha = world.commit("feat: new")[:7]
    expected = f"# Changelog\n\n## [Unreleased]\n\n### Added\n\n- new ({sha})\n\n## v1.0.0\n\n- Said in other words."
    assert proposed(world) == expected


def test_it_passes_through_the_check_like_any_work(world):
    world.commit("feat: new")
    world.charter(check="test ! -e CHANGELOG.md")
    world.loops(loop(uses="changelog"))
    run = world.one()
    assert (run["outcome"], run["attempts"]) == ("rejected", 1)


def test_a_linked_changelog_is_not_followed(world):
    outside = world.folder / "outside.md"
    (world.root / "CHANGELOG.md").symlink_to(outside)
    world.git("add", "CHANGELOG.md")
    world.commit("feat: new")
    assert world.json("run", "changelog", code=1)["runs"][0]["outcome"] == "error"
    assert not outside.exists()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "## Unreleased\n### Fixed\n- a\n## 1.0\n### Fixed\n- z\n",
            "## Unreleased\n### Fixed\n- a\n- new\n\n## 1.0\n### Fixed\n- z\n",
        ),
        (
            "## [Unreleased]\r\n\r\n### Security\r\n\r\n- s",
            "## [Unreleased]\r\n\r\n### Fixed\r\n\r\n- new\r\n\r\n### Security\r\n\r\n- s",
        ),
        ("## [Unreleased]\n\n[unreleased]: url\n", "## [Unreleased]\n\n### Fixed\n\n- new\n\n[unreleased]: url\n"),
        ("## 1.0\n- z\n", "## [Unreleased]\n\n### Fixed\n\n- new\n\n## 1.0\n- z\n"),
        ("\ufeff## 1.0\n", "\ufeff## [Unreleased]\n\n### Fixed\n\n- new\n\n## 1.0\n"),
        ("# pkg 1.0\n", "## [Unreleased]\n\n### Fixed\n\n- new\n\n# pkg 1.0\n"),
        ("Log\n===\n\n1.0\n---\n", "Log\n===\n\n## [Unreleased]\n\n### Fixed\n\n- new\n\n1.0\n---\n"),
        ("<!--\n## Unreleased\n-->\n", "<!--\n## Unreleased\n-->\n\n## [Unreleased]\n\n### Fixed\n\n- new\n"),
        ("# Log", "# Log\n\n## [Unreleased]\n\n### Fixed\n\n- new\n"),
    ],
)
def test_where_an_entry_goes(before, after):
    assert with_entries(before, [("Fixed", "- new")]) == after


LINES = ["# Log", "## [Unreleased]", "## [1.0] - 2027", "### Added", "### Fixed", "- old", "", "text", "[1.0]: url"]


@given(st.lists(st.sampled_from(LINES), min_size=1), st.lists(st.sampled_from(ORDER), min_size=1))
def test_every_old_line_stays_in_order_and_every_entry_is_added_once(lines, sections):
    entries = [(section, f"- new {number}.") for number, section in enumerate(sections)]
    after = with_entries("\n".join(lines), entries).split("\n")
    rest = iter(after)
    assert all(line in rest for line in lines if line)
    assert [after.count(line) for _, line in entries] == [1] * len(entries)


def test_a_commit_and_its_revert_cancel_out_and_a_changelog_in_docs_is_found(world):
    world.commit("fix: stay", {"docs/CHANGELOG.md": "# Log\n"})
    world.commit("feat: shiny", {"shiny.txt": "x\n"})
    world.git("revert", "--no-edit", "HEAD")
    world.cli("run", "changelog")
    text = world.git("show", "automaton/changelog:docs/CHANGELOG.md")
    assert ("- stay" in text, "shiny" in text) == (True, False)
