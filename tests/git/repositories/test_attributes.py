"""Files that `.gitattributes` has git convert: a check sees them, and git stores them, as for the operator."""

import pytest

from tests.git.repositories.workflow import sh

pytestmark = pytest.mark.proof


def test_converted_files_are_seen_and_stored_as_git_would(world):
    world.commit("chore: before the rules", {"old.txt": "committed with\r\n"})
    rules = "*.txt text\n*.bat eol=crlf\n*.ps1 text working-tree-encoding=UTF-16LE eol=lf\n"
    world.commit("chore: add", {".gitattributes": rules, "a.bat": "a\r\n", "a.ps1": "a\n".encode("utf-16-le")})
    world.charter(check="! grep -v \"$(printf '\\r')\" a.bat && test $(tr -cd '\\0' < a.ps1 | wc -c) -ge 2")
    run = world.order("echo b >> a.bat; printf 'b\\0\\n\\0' >> a.ps1")
    assert (run["outcome"], [each["path"] for each in run["files"]]) == ("proposed", ["a.bat", "a.ps1"]), run
    assert [sh(world, f"git show automaton/N-01:{name} | od -An -tx1") for name in ("a.bat", "a.ps1")] == [
        "61 0a 62 0a"
    ] * 2


def test_a_makers_line_ends_are_normalised_where_the_repository_asks(world):
    world.commit("chore: add", {".gitattributes": "*.txt text=auto\n"})
    world.order("printf 'b\\r\\n' | tee raw.dat >> notes.txt")
    assert [world.git("cat-file", "-s", f"automaton/N-01:{name}") for name in ("notes.txt", "raw.dat")] == ["8", "3"]


def test_a_file_that_a_filter_would_encrypt_is_never_committed_in_the_clear(world):
    for way in ("clean", "smudge"):
        world.git("config", f"filter.crypt.{way}", "tr a-z n-za-m")
    world.commit("chore: add", {".gitattributes": "vault/** filter=crypt\n", "vault/a": "plain\n"})
    world.agents('case "$prompt" in *Hide*) echo plain > vault/b;; *) cp vault/a seen;; esac')
    world.orders("N-01 Hide", "N-02 Look", max_attempts=1)
    hide, look = world.night()["runs"]
    assert (hide["outcome"], "the filter crypt" in hide["reason"]) == ("rejected", True)
    assert (look["outcome"], world.git("show", "automaton/N-02:seen")) == ("proposed", "cynva")


@pytest.mark.parametrize(
    "maker", ["mkdir away; mv vault/.gitattributes away", "echo 'b -hidden' >> vault/.gitattributes"]
)
def test_nor_can_that_filter_be_taken_off_by_moving_its_rule_or_through_a_macro(world, maker):
    rules = {".gitattributes": "[attr]hidden filter=crypt\n", "vault/.gitattributes": "b hidden\n"}
    world.commit("chore: add", rules)
    run = world.order(f"{maker}; echo plain > vault/b", max_attempts=1)
    assert (run["outcome"], "cannot be changed here" in run["reason"]) == ("rejected", True), run["reason"]


def test_a_submodule_is_lent_in_its_stored_form_but_for_lfs(world):
    for way in ("clean", "smudge"):
        world.git("config", "--global", f"filter.crypt.{way}", "tr a-z n-za-m")
    sh(world, "git lfs install; git init -q ../inner; cd ../inner; echo plain > key; echo data > d.bin")
    sh(
        world,
        "cd ../inner; git lfs track '*.bin'; echo 'key filter=crypt' >> .gitattributes; git add .; git commit -qm a",
    )
    sh(world, "git -c protocol.file.allow=always submodule add -q ../inner lib; git commit -qm lib")
    world.order("cat lib/key lib/d.bin > seen")
    assert world.git("show", "automaton/N-01:seen") == "cynva\ndata"
