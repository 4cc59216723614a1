"""The recipes that keep text true: docs-updater, and the changelog where it needs a model."""

import pytest

from tests.support.project_fixture import loop, say

DONE = say(status="done", summary="Edited.")


def facts(world, name):
    [found] = world.json("run", name, "--dry-run")["previews"]
    return found["facts"]


def settle(world, files):
    """These are older than the first cursor."""
    world.commit("chore: seed", files)
    world.git("update-ref", "refs/heads/main", world.git("commit-tree", "-m", "chore: root", "HEAD^{tree}"))


def test_docs_updater_corrects_a_renamed_flag_and_edits_docs_only(world):
    settle(world, {"cli.py": 'add_argument("--fast")\n', "README.md": "\ufeff# Use\r\n\r\nRun it with `--fast`.\r\n"})
    world.commit("Rename the flag", {"cli.py": 'add_argument("--quick")\n'})
    world.cli("loop", "add", "docs-updater")
    stray = 'case "$prompt" in *"attempt 1 of"*) echo "#" >> cli.py;; *) sed -i 2d cli.py;; esac'
    world.agents(f"sed -i s/--fast/--quick/ README.md; {stray}; {DONE}")
    run = world.one()
    assert (run["outcome"], [each["path"] for each in run["files"]]) == ("proposed", ["README.md"])
    assert "outside the allowlist" in run["earlier_attempts"][0]
    assert all("README.md:3: Run it with `--fast`" in world.prompt(run, role, 2) for role in ("maker", "checker"))
    world.cli("accept", "L-01")
    world.commit("Tidy", {"cli.py": 'add_argument("--quick")  # tidy\n'})
    assert world.at(2).summary() == {"L-01": "no-changes"}


@pytest.mark.parametrize(
    ("path", "before", "after", "doc", "named"),
    [
        ("a.py", "def load_all(): ...", "def read_all(): ...", "Call `load_all()`.", "load_all"),
        ("a.js", "export function loadAll () {}", "", "Call loadAll first.", "loadAll"),
        ("a.go", 'c.Flags().BoolVar(&x, "dry-run", false, "")', "", "Pass --dry-run.", "--dry-run"),
        ("a.py", 'os.environ.get("APP_MODE")', "", "Set APP_MODE.", "APP_MODE"),
        ("a.py", "def get(url, tries=1): ...", "def get(url): ...", "get(u, tries=2)", "tries"),
        ("a.py", "MAX_SIZE = 10", "MAX_SIZE = 20", "`MAX_SIZE` defaults to 10.", "MAX_SIZE"),
        ("tools/x.sh", "true", None, "See [it](../tools/x.sh).", "tools/x.sh"),
        # What is no drift: a plain word, history, a name that lives on, another program's flag, an example's path.
        ("a.py", "def load(): ...", "", "We load it.", None),
        ("a.py", "def load_all(): ...", "", "`load_all` was removed in 2.0.", None),
        ("a.py", "def still_here(): ...", "", "Call `still_here`.", None),
        ("a.py", 'run(["git", "--no-pager"])', "", "git --no-pager log", None),
        ("a.go", 'os.Getenv("APP_DIR")', 'env("DIR")', "Set APP_DIR.", None),
        ("a.py", "def get(url, tries=1): ...", "def get(url, **more): ...", "get(u, tries=2)", None),
        ("tools/x.sh", "true", None, "```\ninclude: tools/x.sh\n```", None),
    ],
)
@pytest.mark.sampled
def test_what_docs_updater_takes_for_drift(world, path, before, after, doc, named):
    settle(world, {path: before + "\n", "b.py": "still_here = 1\n", "docs/use.md": doc, "CHANGELOG.md": doc})
    if after is None:
        world.git("rm", "-q", path)
    world.commit("Change", {} if after is None else {path: after + "\n"})
    found = facts(world, "docs-updater")
    assert (found and ([each["name"] for each in found["stale"]], found["affected_docs"])) == (
        named and ([named], ["docs/use.md"])
    )


def test_facts_are_capped_and_the_prompt_says_so(world):
    names = [f"old_name_{number}" for number in range(30)]
    settle(
        world,
        {"a.py": "".join(f"def {name}(): ...\n" for name in names), "README.md": "\n".join(names + names[-1:])},
    )
    world.commit("Drop", {"a.py": ""})
    [found] = world.json("run", "docs-updater", "--dry-run")["previews"]
    assert (len(found["facts"]["stale"]), found["facts"]["stale"][0]["name"]) == (25, "old_name_29")
    assert "5 more, ranked lower" in found["prompt"]


RST = "Changes\n=======\n\nVersion 1.0\n-----------\n\n-   First.\n"


def plain_history(world):
    world.commit("Start the log", {"CHANGES.rst": RST})
    world.commit("Accept hours in durations", {"parse.py": "HOURS = 1\n"})
    world.commit("Test them", {"tests/test_parse.py": ""})
    world.loops(loop(uses="changelog", max_attempts=1, check="true"))


def test_a_plain_history_goes_through_a_model_in_the_files_own_form(world):
    plain_history(world)
    world.agents(f"sed -i '3a Unreleased\\n----------\\n\\n-   Durations take hours.\\n' CHANGES.rst; {DONE}")
    run = world.one()
    assert (run["outcome"], run["verdict"], run["files"][0]["path"]) == ("proposed", "APPROVE", "CHANGES.rst")
    prompt = world.prompt(run, "maker").partition('"commits"')[2].partition("]")[0]
    assert "Accept hours" in prompt and "Test them" not in prompt and "Start the log" not in prompt
    world.cli("accept", "L-01")
    world.commit("Test more", {"tests/test_more.py": ""})
    assert world.at(2).summary() == {"L-01": "no-changes"}


@pytest.mark.parametrize(
    ("edit", "why"),
    [("sed -i s/First/Hours/", "changed or removed"), ("printf -- '- Hours.\\n- hours\\n' >>", "there twice")],
)
def test_a_model_neither_rewrites_nor_repeats_entries(world, edit, why):
    plain_history(world)
    world.agents(f"{edit} CHANGES.rst; {DONE}")
    run = world.one()
    assert run["outcome"] == "rejected" and why in run["reason"]


def test_plain_commits_wait_for_a_model_and_conventional_ones_do_not(world):
    for name in "abc":
        world.commit(f"Add {name}", {f"{name}.py": ""})
    world.commit("fix: close the file", {"CHANGELOG.md": "# Log\n\n## 1.0\n\n* Old\n"})
    (world.root / ".automaton/models.json").unlink()
    world.loops(loop(uses="changelog"))
    assert world.one()["cost_usd"] == 0
    world.cli("accept", "L-01")
    assert "* close the file" in (world.root / "CHANGELOG.md").read_text()
    assert world.at(2).summary() == {"L-01": "no-model"}
    world.agents()
    assert [each[13:] for each in facts(world, "L-01")["commits"]] == ["Add a", "Add b", "Add c"]


def test_commits_that_do_not_fit_in_one_prompt_come_in_the_next(world):
    world.loops(loop(uses="changelog"))
    world.night()  # which pins the first cursor
    for number in range(83):
        world.git("commit", "-q", "--allow-empty", "-m", f"Add thing {number}")
    world.agents(f"echo '- Many things.' > CHANGELOG.md; {DONE}")
    assert "3 later ones" in world.prompt(world.one(), "maker")
    world.cli("accept", "L-01")
    assert [each[13:] for each in facts(world, "L-01")["commits"]] == [f"Add thing {n}" for n in (80, 81, 82)]


def drifted(world):
    settle(world, {"a.py": "def load_all(): ...\n", "README.md": "Call `load_all`.\n"})
    world.commit("Drop it", {"a.py": ""})
    world.loops(loop(uses="docs-updater"))


@pytest.mark.parametrize(("status", "outcome"), [("done", "no-op"), ("watch", "watch")])
def test_a_finding_that_a_maker_left_alone_is_not_paid_for_again(world, status, outcome):
    drifted(world)
    world.agents(say(status=status, summary="Hm."))
    assert world.summary() == {"L-01": outcome}
    world.commit("Other work", {"b.py": ""})
    assert world.at(2).summary() == {"L-01": "no-changes"}
    assert facts(world, "L-01")["stale"][0]["name"] == "load_all"  # unless the operator asks
    world.commit("Say more", {"docs/more.md": "Or `load_all()`.\n"})
    assert world.at(3).summary() == {"L-01": outcome}


def test_a_name_that_is_younger_than_the_cursor_is_found_when_it_goes(world):
    world.loops(loop(uses="docs-updater"))
    world.commit("Add", {"a.py": "def load_all(): ...\n", "README.md": "Call `load_all`.\n"})
    assert world.summary() == {"L-01": "no-changes"}
    world.commit("Drop it", {"a.py": ""})
    world.agents(f"echo Gone. > README.md; {DONE}")
    assert world.at(2).summary() == {"L-01": "proposed"}


def test_docs_that_were_right_only_in_a_rejected_proposal_are_found_again(world):
    drifted(world)
    world.agents(f"echo Gone. > README.md; {DONE}")
    world.one()
    world.cli("accept", "L-01")
    world.commit("Add", {"a.py": "def save_all(): ...\n", "README.md": "Call `save_all`.\n"})
    world.at(2).night()
    world.commit("Drop it", {"a.py": ""})
    assert world.at(3).summary() == {"L-01": "proposed"}
    world.commit("Other work", {"b.py": ""})
    assert world.at(4).summary() == {"L-01": "no-changes"}
    world.cli("reject", "L-01", "--why", "Say what replaces it.")
    assert world.at(5).summary() == {"L-01": "proposed"}


def test_a_revision_may_reword_its_own_entries_and_no_released_one(world):
    plain_history(world)
    world.agents(f"echo '-   Hours.' >> CHANGES.rst; {DONE}")
    world.one()
    world.cli("revise", "L-01", "Reword it.")
    world.agents(f"sed -i s/First/Second/ CHANGES.rst; {DONE}")
    assert "existing line was changed" in world.at(2).one()["reason"]
    world.agents(f"sed -i s/Hours/Durations/ CHANGES.rst; {DONE}")
    assert world.at(3).one()["outcome"] == "proposed"
