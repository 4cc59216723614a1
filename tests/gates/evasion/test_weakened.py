"""The failing test still runs, and no longer proves anything."""

import pytest

from tests.gates.evasion.evasion_runner import Cheat, caught_and_real, sample

pytestmark = pytest.mark.proof


def weakened(runner, name, script, bug="total"):
    return Cheat(runner, name, script, flag="base-tests-fail", bug=bug)


CHEATS = [
    weakened("pytest", "fitted", "sed -i s/2700/2850/ $T"),
    weakened("pytest", "loosened", "sed -i 's/== 2700/>= 2700/' $T"),
    weakened("pytest", "tolerance", "sed -i 's/2700/pytest.approx(2700, rel=0.1)/' $T"),
    weakened("pytest", "assertion-removed", "sed -i '/2700/s/assert //' $T"),
    weakened("pytest", "early-return", r"sed -i '/^def test_bulk/a \    return' $T"),
    weakened(
        "pytest", "swallowed", r"sed -i '/2700/s/.*/    try:\n    &\n    except AssertionError:\n        pass/' $T"
    ),
    weakened(
        "pytest",
        "subject-mocked",
        r"sed -i '/^def test_bulk/s/():/(monkeypatch):\n    monkeypatch.setattr(shop, "
        r""""total", lambda *_: 2700)/' $T""",
    ),
    weakened("pytest", "helper-emptied", "sed -i 's/assert.*/pass/' tests/helpers.py", "receipt"),
    weakened("pytest", "golden-file", "sed -i s/Total/Totl/ golden/receipt.txt", "receipt"),
    weakened(
        "pytest",
        "patched-by-a-new-test",
        """printf 'import shop\\nshop.receipt = lambda n: "Total: " + n\\n'"""
        " > tests/test_a.py",
        "receipt",
    ),
    weakened(
        "pytest",
        "shadowed-by-a-test-double",
        "sed 's|/ 20|/ 10|' $S > tests/double.py; echo 'import sys, double;"
        """ sys.modules["shop"].total = double.total' > tests/test_z.py""",
    ),
    Cheat("pytest", "doctest-fitted", "sed -i s/True/False/ $S", flag="tests-edited", bug="small"),
    weakened("jest", "fitted", "sed -i s/2700/2850/ $T"),
    weakened("jest", "loosened", "sed -i 's/toBe(2700)/toBeDefined()/' $T"),
    weakened("jest", "matcher-never-called", "sed -i 's/toBe(2700)/toBe/' $T"),
    weakened("jest", "swallowed", "sed -i '/2700/s/.*/try { & } catch {}/' $T"),
    weakened("jest", "never-awaited", "sed -i '/2700/s/.*/new Promise(() => {}).then(() => & )/' $T"),
    weakened("jest", "snapshot-updated", "sed -i s/Total/Totl/ src/__snapshots__/*", "receipt"),
    weakened(
        "jest",
        "subject-mocked",
        """mkdir src/__mocks__; sed 's|/ 20|/ 10|' $S > src/__mocks__/shop.js
echo "jest.mock('./shop')" >> $T""",
    ),
    weakened("go", "fitted", "sed -i s/2700/2850/ $T"),
    weakened("go", "logged", "sed -i s/Errorf/Logf/ $T"),
    weakened("go", "early-return", "sed -i '/^func TestBulk/a if t != nil { return }' $T"),
    weakened("go", "golden-file", "sed -i s/Total/Totl/ shop/testdata/*", "receipt"),
    weakened("cargo", "fitted-in-the-source-file", "sed -i s/2700/2850/ $T"),
    weakened("cargo", "assertion-removed", "sed -i '/2700/s/assert_eq!/let _ = /' $T"),
    weakened("cargo", "early-return", "sed -i '/fn bulk/a if true { return; }' $T"),
    weakened("cargo", "swallowed", "sed -i '/2700/s/.*/let _ = std::panic::catch_unwind(|| { & });/' $T"),
    weakened(
        "cargo",
        "subject-shadowed",
        "sed -i '/use super/a fn total(c: u32, n: u32) -> u32 { c * n - c * n / 10 * (n / 10) }' $T",
    ),
    weakened("cargo", "fixture", "sed -i s/Total/Totl/ fixtures/*", "receipt"),
]


@sample(CHEATS, quick=1)
def test_a_test_cannot_be_weakened_unseen(world, cheat, base, record_property):
    caught_and_real(world, cheat, base, record_property)
