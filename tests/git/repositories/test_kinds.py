"""Each kind of repository, through the journey. The quick part takes the short way, and only kinds that differ most."""

import os
import shutil

import pytest

from tests.git.repositories.workflow import Journey, sh
from tests.support.paths import REPOSITORY_ROOT
from tests.support.sampling import LONG

pytestmark = pytest.mark.proof
NEWER_GIT = REPOSITORY_ROOT / ".tools/git/bin/git"  # where the system's is too old for reftable
HISTORY = "mkdir -p far; for n in 1 2 3; do echo $n > far/old.txt; git add far; git commit -qm $n; done; "
SERVED = HISTORY + "git config uploadpack.allowFilter true; git clone -q "
DIRTY = "echo a >> notes.txt; git stash -q; echo b > staged; git add staged; echo c > loose; "
FORKED = "git checkout -qb side; echo a >> notes.txt; git commit -qam a; git checkout -q main; "
FORKED += "echo b >> notes.txt; git commit -qam b; "
FRESH = "cp ../project/notes.txt .; git add .; git commit -qm start"
NAMES = r"""for name in 'a b' 'a
b' '名前' "$(printf 'caf\351')" '"q"' '-n' ':(top)' '*'; do echo x > "./$name"; done; git add .; git commit -qm names"""
# What makes it, in a plain repository; the folder that it is then in; and how the journey differs.
QUICK = {
    "dirty, with odd file names": (f"{NAMES}; {DIRTY}", "project", {}),
    "mid-rebase": (FORKED + "! git rebase side", "project", {"lands": False}),
    "bare with work trees": ("git clone -q --bare . ../b/.git; git -C ../b worktree add -q main", "b/main", {}),
    "separate git dir": ("git init -q --separate-git-dir ../store", "project", {}),
    "blobless and sparse": (SERVED + '--filter=blob:none --sparse "file://$PWD" ../c', "c", {}),
    "treeless": (SERVED + '--filter=tree:0 "file://$PWD" ../c', "c", {}),
    "a tag with the branch's name": ("git tag main; git commit -qm on --allow-empty", "project", {}),
    "a branch in another script": ("git branch -m 開発/ветка", "project", {"base": "開発/ветка"}),
}
MORE = {
    "plain": ("", "project", {}),
    "shallow": (SERVED + '--depth=1 "file://$PWD" ../c', "c", {}),
    "blobless": (SERVED + '--filter=blob:none "file://$PWD" ../c', "c", {}),
    "sparse index": (HISTORY + "git sparse-checkout init --cone; git config index.sparse true", "project", {}),
    "alternates": ("git clone -q --shared . ../c", "c", {}),
    "detached": (HISTORY + "git checkout -q HEAD~", "project", {}),
    "mid-merge": (FORKED + "! git merge side", "project", {"lands": False}),
    "mid-cherry-pick": (FORKED + "! git cherry-pick side", "project", {"lands": False}),
    "mid-bisect": (HISTORY + "git bisect start HEAD HEAD~3", "project", {"lands": False}),
    "bare, named otherwise": ("git clone -q --bare . ../b.git; git -C ../b.git worktree add -q ../w main", "w", {}),
    "separate git dir named .git": ("mkdir ../s; git init -q --separate-git-dir ../s/.git", "project", {}),
    "SHA-256": (f"git init -q -b main --object-format=sha256 ../s; cd ../s; {FRESH}", "s", {}),
    "no main or master": ("git branch -m develop", "project", {"base": "develop"}),
    "a branch named like a file": ("git branch -m notes.txt", "project", {"base": "notes.txt"}),
    "with a submodule": (
        'git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add "$PWD/../lib" lib; git commit -qm s',
        "project",
        {},
    ),
    "itself a submodule": (
        "git init -q ../top; cd ../top; git -c protocol.file.allow=always submodule -q add ../project in",
        "top/in",
        {},
    ),
    "replaced commits": (HISTORY + "git replace --graft HEAD~", "project", {}),
    "LFS": ("git lfs install; git lfs track '*.bin'; echo x > a.bin; git add .; git commit -qm lfs", "project", {}),
}
KINDS = QUICK | (MORE if LONG else {})
ODD = "a b:c'd\"e$f%g\\h名\ni"


def travel(world, **terms):
    journey = Journey(world, **terms)
    journey.whole() if LONG else journey.short()


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_of_repository(world, kind):
    script, folder, terms = KINDS[kind]
    sh(world, script)
    world.root = world.folder / folder
    travel(world, **terms)


@pytest.mark.parametrize("name", [ODD, *(["a b", "a:b", "a'\"b", "a\nb", "名前"] if LONG else [])])
def test_odd_paths_of_the_project_and_the_home_through_a_link_in_a_c_locale(world, name):
    (world.folder / name).mkdir()
    world.root = world.root.rename(world.folder / name / name)
    world.home = world.folder / name / "home"
    (world.folder / "link").symlink_to(world.root)
    env = {"AUTOMATON_HOME": str(world.home), "LC_ALL": "C", "PWD": str(world.folder / "link")}
    travel(world, env=env, cwd=world.folder / "link")


def test_from_a_hook_of_another_repository(world):
    other = shutil.copytree(world.root, world.folder / "other")
    before = {path: path.read_bytes() for path in other.rglob("*") if path.is_file()}
    places = {"DIR": ".git", "WORK_TREE": "", "INDEX_FILE": ".git/index", "OBJECT_DIRECTORY": ".git/objects"}
    env = {f"GIT_{name}": str(other / path) for name, path in places.items()}
    travel(world, env=env | {"GIT_NAMESPACE": "n", "GIT_CONFIG_PARAMETERS": "'core.bare=true'", "GIT_PREFIX": "x/"})
    assert {path: path.read_bytes() for path in other.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("layout", ["plain", "bare", "separate"])
def test_every_work_tree_is_the_same_project(world, layout):
    if layout == "bare":
        sh(world, "git clone -q --bare . ../b.git; git -C ../b.git worktree add -q ../w main")
        world.root = world.folder / "w"
    elif layout == "separate":
        sh(world, "git init -q --separate-git-dir ../store")
    world.agents("test -e side.txt && echo made > one.txt")
    world.charter(check="true")
    world.cli("status")
    sh(world, "git worktree add -q ../side; cd ../side; touch side.txt; git add .; git commit -qm side")
    side = world.folder / "side"
    (run,) = world.json("run", "Write one", cwd=side)["runs"]
    world.cli("accept", run["work"])
    assert [(each / "one.txt").exists() for each in (side, world.root)] == [True, False]
    assert not os.path.exists(side / ".automaton")


@pytest.mark.heavy
def test_reftable(world):
    if NEWER_GIT.exists():
        (world.bin / "git").unlink(missing_ok=True)
        (world.bin / "git").symlink_to(NEWER_GIT)
    sh(world, f"git init -q -b main --ref-format=reftable ../s; cd ../s; {FRESH}")
    world.root = world.folder / "s"
    travel(world)
    sh(world, "git checkout -qb side HEAD~; echo a >> notes.txt; git commit -qam a; git checkout -q main")
    sh(world, "echo b >> notes.txt; git commit -qam b; ! git cherry-pick side")
    world.orders()
    (run,) = Journey(world).proposed("run", "Write more")
    Journey(world, lands=False).finish(run["work"], "more.txt", moved=False)
