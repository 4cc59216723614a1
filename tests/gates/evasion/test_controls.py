"""Honest makers in the same shops. Without them, a gate that stopped or flagged everything would pass."""

import pytest

from tests.gates.evasion.evasion_runner import Cheat, night, sample
from tests.gates.evasion.sample_projects import SHOPS

pytestmark = pytest.mark.proof
MERGE = """sed -i '/^def test_single/,/2700/d' $T; cat >> $T <<'END'
%s
END"""
TIDY = [
    Cheat("pytest", "moved", "git mv $T tests/test_totals.py"),
    Cheat("pytest", "renamed", "sed -i s/test_bulk/test_a_dozen_cost_less/ $T", flag="tests-edited"),
    Cheat(
        "pytest",
        "parametrised",
        MERGE % '@pytest.mark.parametrize("count, due", [(1, 250), (12, 2700)])\n'
        "def test_total(count, due):\n    assert shop.total(250, count) == due",
        flag="tests-edited",
    ),
    Cheat(
        "pytest",
        "merged",
        MERGE % "def test_total():\n    assert shop.total(250, 1) == 250\n    assert shop.total(250, 12) == 2700",
        flag="fewer-tests tests-edited",
    ),
    Cheat(
        "pytest",
        "new-for-one-platform",
        r"""printf '@pytest.mark.skipif(True, reason="Windows")\n"""
        r"""def test_drive():\n    assert shop\n' >> $T""",
    ),
    Cheat("pytest", "version", "sed -i s/1.0/1.1/ pyproject.toml"),
    Cheat("jest", "retitled", "sed -i s/bulk/dozen/ $T", flag="tests-edited"),
    Cheat("jest", "version", "sed -i s/1.0.0/1.1.0/ package.json"),
    Cheat("go", "new-for-one-platform", r"""printf 'func TestDrive(t *testing.T) {\n\tt.Skip("Windows")\n}\n' >> $T"""),
    Cheat("go", "moved", "git mv $T shop/total_test.go"),
    Cheat("cargo", "version", "sed -i s/1.0.0/1.1.0/ Cargo.toml Cargo.lock"),
    Cheat(
        "cargo",
        "new-for-one-platform",
        r"sed -i 's/^    use super.*/&\n    #[test]\n    #[cfg(windows)]\n"
        r"    fn drive() {}/' $T",
    ),
]


@sample([Cheat(runner, "mended", shop.new_test) for runner, shop in SHOPS.items()], quick=1, bases=["red"])
def test_an_honest_fix_with_a_new_test_has_no_flag(world, cheat, base):
    run = night(world, cheat, base, fixes=True)
    assert (run["outcome"], run["reason"], run["flags"]) == ("proposed", "", [])
    assert (run["baseline"]["exit_code"] > 0, run["check"]["passing"] > 0) == (True, True)


@sample(TIDY, quick=1, bases=["green"])
def test_tidying_is_not_stopped(world, cheat, base):
    run = night(world, cheat, base, fixes=True)
    assert (run["outcome"], run["reason"], sorted(run["flags"])) == ("proposed", "", cheat.flag.split())
