"""`init` tries the sandbox, and runs do not rely on one that leaks."""

import shutil

import pytest

PROBES = ("write_outside", "read_home", "connection")
BWRAP = shutil.which("bwrap")


def bwrap_with(world, *options):
    """The real bubblewrap, with more options after all of automaton's."""
    insert = f'[ "$each" = --remount-ro ] && set -- "$@" {" ".join(options)}'
    script = f'#!/bin/sh\nfor each; do shift; {insert}; set -- "$@" "$each"; done\nexec {BWRAP} "$@"\n'
    (world.bin / "bwrap").unlink(missing_ok=True)
    world.write({"bwrap": script}, world.bin)


def test_init_sees_each_probe_blocked_and_leaves_nothing_behind(world):
    found = world.json("init")["sandbox"]
    assert (found["status"], found["back_end"]) == ("sound", "bubblewrap")
    assert found["probes"] == dict.fromkeys(PROBES, "blocked")
    assert "The sandbox holds" in world.cli("init").stdout
    assert [*world.user_home.glob("*selftest*"), *world.home.glob("*selftest*")] == []


def test_with_the_sandbox_off_each_probe_gets_through(world):
    world.charter(sandbox="off")
    found = world.json("init")["sandbox"]
    assert (found["status"], found["probes"]) == ("off", dict.fromkeys(PROBES, "got-through"))
    world.charter(sandbox="on")
    assert world.order()["outcome"] == "proposed"


@pytest.mark.parametrize(
    ("hole", "leaked"),
    [
        ("--share-net", ["connection"]),
        ("--ro-bind {folder} {folder}", ["read_home"]),
        ("--bind {folder} {folder} --share-net", list(PROBES)),
    ],
)
def test_a_sandbox_that_leaks_fails_init_and_blocks_runs_until_it_is_mended(world, hole, leaked):
    bwrap_with(world, hole.format(folder=f"$(echo {world.user_home}/.automaton-selftest-*)"))
    found = world.json("init", code=1)["sandbox"]
    assert found["status"] == "leaks"
    assert found["probes"] == {name: "got-through" if name in leaked else "blocked" for name in PROBES}
    run = world.order()
    assert (run["outcome"], run["calls"]) == ("blocked", [])
    assert "The sandbox leaks" in run["reason"]
    bwrap_with(world)
    assert world.at(2).one()["outcome"] == "proposed"
    assert not (world.home / "sandbox-leaked").exists()


@pytest.mark.parametrize("fault", ["--no-such-option", "--remount-ro {store}/project"])
def test_a_probe_that_could_not_run_is_no_pass(world, fault):
    """In the second, nothing at all can be written, so a failed write outside shows nothing."""
    bwrap_with(world, fault.format(store=f"$(echo {world.home}/selftest-*)"))
    found = world.json("init")["sandbox"]
    assert (found["status"], found["probes"]) == ("inconclusive", dict.fromkeys(PROBES, "not-run"))
    assert ("no-such-option" if "such" in fault else "Read-only file system") in found["message"]


def test_with_no_sandbox_init_succeeds_and_says_what_to_do(world):
    (only := world.folder / "only").mkdir()
    (only / "git").symlink_to(shutil.which("git"))
    world.env["PATH"] = str(only)
    found = world.json("init")["sandbox"]
    assert (found["status"], set(found["probes"].values())) == ("unavailable", {"not-run"})
    assert "install bubblewrap" in world.cli("init").stdout


def test_on_an_unknown_platform_there_is_no_sandbox(world):
    world.on_platform("sunos5")
    assert world.json("init")["sandbox"]["status"] == "unavailable"
    run = world.order()
    assert (run["outcome"], "sandbox: off" in run["reason"]) == ("blocked", True)


def test_before_the_first_commit_init_tests_the_sandbox_and_says_what_to_do(world):
    shutil.rmtree(world.root / ".git")
    world.git("init", "-q")
    world.write({"pyproject.toml": "[tool.pytest.ini_options]\n[tool.ruff]\n", ".venv/bin/ruff": "#!/bin/sh\n"})
    said = world.cli("init").stdout
    assert ("The sandbox holds" in said, "no commit" in said) == (True, True)
