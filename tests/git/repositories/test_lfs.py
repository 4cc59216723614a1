"""Git LFS, with the real git-lfs on the operator's side."""

import pytest

from tests.git.repositories.workflow import own_state, sh

pytestmark = pytest.mark.proof


@pytest.fixture
def lfs(world):
    sh(world, "git lfs install; git lfs track '*.bin' '*.csv'; head -c 200000 /dev/urandom > big.bin; echo a > t.csv")
    sh(world, "git add .; git commit -qm data")
    world.charter(check=f"sha256sum big.bin | grep {sh(world, 'sha256sum big.bin')[:64]}", max_attempts=1)
    return world


def test_content_is_checked_out_reviewed_delivered_and_undone(lfs):
    lfs.commit("chore: an address", {".lfsconfig": f"[lfs]\nurl = file://{lfs.folder}/nowhere\n"})
    before = own_state(lfs)
    clean = 'set -e; test -z "$(git status --porcelain)"'
    run = lfs.order(f"{clean}; git show HEAD:big.bin > big.bin; echo b >> t.csv; printf 'n\\0' > n.bin")
    assert (run["outcome"], [each["path"] for each in run["files"]]) == ("proposed", ["n.bin", "t.csv"]), run
    assert (run["flags"], own_state(lfs)) == (["binary-files"], before)
    assert " a\n+b\n" in lfs.prompt(run, "checker") and " a\n+b\n" in lfs.json("show", "N-01")["diff"]
    lfs.commit("chore: move on", {"other.csv": "c\n"})
    lfs.cli("accept", "N-01")
    assert [(lfs.root / name).read_text() for name in ("t.csv", "n.bin")] == ["a\nb\n", "n\0"]
    assert lfs.git("show", "main:t.csv") == sh(lfs, "git lfs pointer --file=t.csv")
    assert (lfs.git("status", "--porcelain"), "OK" in lfs.git("lfs", "fsck")) == ("", True)
    lfs.cli("undo", "N-01")
    assert (lfs.root / "t.csv").read_text() == "a\n"


@pytest.mark.parametrize(
    ("maker", "cause"),
    [
        ("echo ghp_$(echo a1B2c3D4e5F6 g7H8i9J0k1L2 m3N4o5P6q7R8 | tr -d ' ') >> t.csv", "An added line holds"),
        ("git show HEAD:t.csv | sed 's/sha256:..../sha256:0000/' > new.bin", "pointer to content that is not here"),
        ("echo '*.txt filter=lfs' >> .gitattributes; echo x >> notes.txt", "cannot be changed here"),
    ],
)
def test_what_could_not_be_delivered_properly_is_stopped(lfs, maker, cause):
    stored = {*lfs.root.glob(".git/lfs/objects/*/*/*")}
    run = lfs.order(maker)
    assert (run["outcome"], cause in run["reason"]) == ("rejected", True), run["reason"]
    assert {*lfs.root.glob(".git/lfs/objects/*/*/*")} == stored
    lfs.at("2027-06-01T23:00").orders("N-02 Other")
    lfs.agents()
    lfs.night()
    lfs.cli("cleanup")
    assert not [*lfs.store.glob("mirror/lfs/objects/*/*/*")]


def test_missing_content_is_flagged_and_used_once_it_is_there(lfs):
    sh(lfs, "mv .git/lfs ../away")
    run = lfs.order()
    assert (run["outcome"], run["calls"], run["flags"]) == ("blocked", [], ["lfs-missing"])
    assert "git lfs fetch" in lfs.cli("report").stdout
    lfs.git("config", "lfs.storage", str(lfs.folder / "away"))
    run = lfs.at(2).one()
    assert (run["outcome"], run["flags"], len(run["files"])) == ("proposed", [], 1)


def test_a_key_in_content_that_is_too_large_to_review_is_stopped(lfs):
    lfs.env["MODEL_KEY"] = "made-up-0123456789"
    lfs.agents("truncate -s 65M n.bin; echo $MODEL_KEY >> n.bin", env=["MODEL_KEY"])
    lfs.orders("N-01 Dump")
    run = lfs.one()
    assert (run["outcome"], "n.bin: Its content holds a lent credential" in run["reason"]) == ("rejected", True), run


def test_a_store_that_cannot_be_written_holds_up_only_that_delivery(lfs):
    sh(lfs, "rm -rf .git/lfs/tmp; touch .git/lfs/tmp")
    assert "not delivered" in lfs.order("echo b >> t.csv", code=1)["reason"]
    lfs.agents()
    lfs.orders("N-01 Add a line", "N-02 Other")
    assert lfs.at(2).summary(code=1) == {"N-01": "error", "N-02": "proposed"}
    sh(lfs, "rm .git/lfs/tmp")
    assert lfs.at(3).summary()["N-01"] == "proposed"
