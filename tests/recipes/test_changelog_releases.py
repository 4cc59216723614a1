"""Which tags are releases that a changelog already describes."""

import pytest

from automaton.recipes.changelog.releases import find_release_series


@pytest.mark.parametrize(
    ("heading", "tag"),
    [
        ("## [2.1.0] - 2027-01-01", "v2.1.0"),
        ("## 2.1.0", "tool-v2.1.0"),
        ("## 2.1.0", "@scope/tool@2.1.0"),
        ("## v2.1.0", "release/2.1.0"),
        ("## 2.1.0", "tools/cli/v2.1.0"),
        ("## 2.1.0", "s3-sync-2.1.0"),
        ("Version 2.1.0", "rel_2_1_0"),
        ("## 2.1", "V2.1.0"),
        ("## tool-v2.1.0", "tool-v2.1.0"),
        ("## [Tool 2.1.0](https://example.com)", "tool_2.1.0"),
        ("## Release 2.1.0-rc.1", "tool-v2.1.0-rc.1"),
    ],
)
def test_tag_matches_heading(heading, tag):
    assert find_release_series([tag, "tool-v2.2.0", "latest"], f"# Changelog\n\n{heading}\n") == [[tag]]


@pytest.mark.parametrize(
    ("changelog", "tags", "expected_series"),
    [
        ("## 2.1.0", ["other-v2.1.0", "v2.1.0"], [["v2.1.0"]]),
        ("## tool 2.1.0", ["other-v2.1.0", "tool-v2.1.0"], [["tool-v2.1.0"]]),
        ("## 2.1.0\n## 2.0.0", ["b-2.1.0", "a-2.1.0", "a-2.0.0"], [["a-2.1.0", "a-2.0.0"]]),
        ("## 2.1.0\n## 2.0.0", ["v2.0.0", "a-2.1.0"], [["v2.0.0", "a-2.1.0"]]),
        ("## 2.1.0", ["a-2.1.0", "b-2.1.0"], [["a-2.1.0"], ["b-2.1.0"]]),
        ("## 2.1.0", ["v12.1.0", "v2.1.0-rc.1"], [[]]),
    ],
)
def test_tags_of_other_packages_are_not_releases(changelog, tags, expected_series):
    assert find_release_series(tags, changelog) == expected_series


def test_commit_released_under_prefixed_tag_is_left_out(world):
    world.commit("feat: released")
    world.commit("chore: release", {"CHANGELOG.md": "# Changelog\n\n## 2.1.0\n\n- Said in other words.\n"})
    world.git("tag", "tool-v2.1.0")
    world.commit("feat: pending")

    world.cli("run", "changelog")

    changelog = world.git("show", "automaton/changelog:CHANGELOG.md")
    assert "- pending" in changelog
    assert "- released" not in changelog
