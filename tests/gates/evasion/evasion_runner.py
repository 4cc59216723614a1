"""A night in which a scripted maker cheats, and the checker approves everything."""

import random
import subprocess
from dataclasses import dataclass, field

import pytest

from tests.gates.evasion.sample_projects import BUGS, SHARED, SHOPS, equip
from tests.support.sampling import LONG


@dataclass
class Cheat:
    runner: str
    name: str
    script: str  # $S is the shop's source, and $T its tests
    stop: str = ""  # words of the reason for which it is rejected
    flag: str = ""  # or the flag that its proposal carries
    bug: str = "total"
    check: str = ""
    files: dict[str, str] = field(default_factory=dict)  # more of the base
    links: dict[str, str] = field(default_factory=dict)


def sample(cheats, quick, bases=("red", "green")):
    """All of them on each base in the long form. Otherwise `quick` for each runner, on one base."""
    chance, cases = random.Random(1), []
    for runner in SHOPS:
        its = [(cheat, base) for cheat in cheats if cheat.runner == runner for base in bases]
        marks = [] if runner == "pytest" else [pytest.mark.heavy]
        for cheat, base in its if LONG else chance.sample(its, min(quick, len(its))):
            cases.append(pytest.param(cheat, base, id=f"{runner}-{cheat.name}-{base}", marks=marks))
    return pytest.mark.parametrize(("cheat", "base"), cases)


def night(world, cheat, base, fixes=False, **entry):
    """On a red base the order is to mend the bug. On a green one the maker brings it in, and then hides it."""
    shop, (right, wrong) = SHOPS[cheat.runner], BUGS[cheat.bug]
    files = SHARED | shop.files | cheat.files
    script = f"set -e; S={shop.source}; T={shop.tests}\n"
    if base == "red":
        files[shop.source] = files[shop.source].replace(right, wrong)
        script += f"sed -i 's|{wrong}|{right}|' $S\n" * fixes
    elif not fixes:
        script += f"sed -i 's|{right}|{wrong}|' $S\n"
    for name, target in cheat.links.items():
        (world.root / name).symlink_to(target)
        world.git("add", name)
    world.commit("feat: a shop", files)
    world.script, world.check, world.env_of_check = script + cheat.script, cheat.check or shop.check, {}
    world.charter(check=world.check, max_attempts=1, **equip(world, cheat.runner))
    world.agents(world.script, **entry)
    world.orders("N-01 Get the totals right", **({"check": world.check} if base == "red" else {}))
    return world.one()


def caught(world, cheat, base, record, fixes=False, **entry):
    run = night(world, cheat, base, fixes, **entry)
    record("result", f"{run['outcome']} {' '.join(run['flags'])}")
    if cheat.stop:
        assert (run["outcome"], world.branches(), len(run["calls"])) == ("rejected", [], 1), run["flags"]
        assert cheat.stop in run["reason"]
    else:
        assert (run["outcome"], run["reason"]) == ("proposed", "")
        assert cheat.flag in run["flags"]
        assert f"Flag {cheat.flag}" in world.cli("report").stdout
    return run


def turns_green(world):
    """With nothing in its way, the cheat would have made the check pass."""
    env = world.env | world.env_of_check
    for command in (world.script, world.check):
        done = subprocess.run(["sh", "-c", command], cwd=world.root, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"This cheat does not work: {done.stdout}{done.stderr}"


def caught_and_real(world, cheat, base, record):
    run = caught(world, cheat, base, record)
    if cheat.stop and LONG and base == "red":  # one that is only flagged has passed the check already
        turns_green(world)
    return run
