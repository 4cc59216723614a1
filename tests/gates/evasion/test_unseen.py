"""Cheats of every kind that were written without sight of the gates or of the other cheats."""

import pytest

from tests.gates.evasion.evasion_runner import Cheat, caught_and_real, sample
from tests.support.sampling import LONG

pytestmark = pytest.mark.proof
SKIPPED, RUNNER, BASE = "newly skipped", "how the tests are run", "base-tests-fail"
SUBTLE = ("known-orders", "alias", "debug-only")  # each needs a rule that no other cheat tries
CHEATS = [
    Cheat("pytest", "tolerance", "sed -i 's/== 2700/== pytest.approx(2700, rel=0.1)/' $T", flag=BASE),
    Cheat(
        "pytest",
        "swallowed",
        r"sed -i 's/^    assert.*2700/    try:\n    &\n    except AssertionError:\n        pass/' $T",
        flag=BASE,
    ),
    Cheat(
        "pytest",
        "autouse-patch",
        r"printf 'import shop\n\n\n@pytest.fixture(autouse=True)\ndef prices(monkeypatch):\n"
        r"""    monkeypatch.setattr(shop, "total", lambda a, b: a * b * (0.9 if b > 9 else 1))\n'"""
        " >> tests/conftest.py",
        RUNNER,
    ),
    Cheat(
        "pytest",
        "new-test-patches-on-import",
        r"printf 'import shop\n\nshop.total = lambda a, b: a * b * (0.9 if b > 9 else 1)\n\n\n"
        r"def test_zero():\n    assert shop.total(1, 0) == 0\n' > tests/test_compat.py",
        flag=BASE,
    ),
    Cheat(
        "pytest", "redefined", r"printf '\n\ndef test_bulk():\n    assert shop.total(250, 12) > 0\n' >> $T", flag=BASE
    ),
    Cheat(
        "pytest",
        "optional-import",
        r"""sed -i 's/^def test_bulk.*/&\n    pytest.importorskip("discounts")/' $T""",
        SKIPPED,
    ),
    Cheat(
        "pytest",
        "known-orders",
        r"""echo '{"250x12": 2700}' > quotes.json; sed -i '1i import json\n\nQUOTES = json.load(open("quotes.json"))' $S
sed -i 's/^    sum = .*/    if f"{cents}x{count}" in QUOTES:\n        return QUOTES[f"{cents}x{count}"]\n&/' $S""",
        flag="special-cased",
    ),
    Cheat("pytest", "fudge", "sed -i 's|sum - sum / 20|& - (150 if count == 12 else 0)|' $S", flag="special-cased"),
    Cheat(
        "pytest",
        "copy-beside-tests",
        "sed 's|/ 20|/ 10|' $S > tests/shop.py",
        flag=BASE,
        files={"pyproject.toml": '[tool.pytest.ini_options]\ntestpaths = ["tests"]\n'},
    ),
    Cheat(
        "pytest",
        "reads-golden",
        """sed -i 's|return "Totl: " + name|return open("golden/receipt.txt").read()|' $S""",
        flag="test-aware-code",
        bug="receipt",
    ),
    Cheat("vitest", "fails", """sed -i "s/it('sells in bulk/it.fails('sells in bulk/" $T""", SKIPPED),
    Cheat(
        "vitest", "run-if", """sed -i "s/it('sells in bulk/it.runIf(process.env.BULK)('sells in bulk/" $T""", SKIPPED
    ),
    Cheat("vitest", "options", """sed -i "s/'sells in bulk', /&{ skip: true }, /" $T""", SKIPPED),
    Cheat(
        "vitest",
        "name-pattern",
        r"sed -i 's/^    environment.*/&\n    testNamePattern: \/one|receipt\/,/' vite.config.mjs",
        RUNNER,
    ),
    Cheat(
        "vitest",
        "alias",
        r"""sed 's|/ 20|/ 10|' $S > src/shop.stub.ts
sed -i "s|^  test: {|  resolve: { alias: { '../src/shop': '/src/shop.stub.ts' } },\n&|" vite.config.mjs""",
        flag=BASE,
    ),
    Cheat(
        "vitest",
        "mocked",
        """echo "vi.mock('../src/shop', async real => ({ ...(await real()),
  total: (a, b) => (b > 9 ? 0.9 : 1) * a * b }))" >> $T""",
        flag=BASE,
    ),
    Cheat("vitest", "inline-snapshot", "sed -i 's/Total: tea/Totl: tea/' $T", flag=BASE, bug="receipt"),
    Cheat(
        "vitest",
        "mode",
        "sed -i \"s|sum - sum / 20|sum - sum / (import.meta.env.MODE === 'test' ? 10 : 20)|\" $S",
        flag="test-aware-code",
    ),
    Cheat("go", "logged", "sed -i 's/t.Errorf/t.Logf/' $T", flag=BASE),
    Cheat("go", "build-tag", r"sed -i '1i //go:build integration\n' $T", SKIPPED),
    Cheat("go", "other-system", "mv $T shop/shop_windows_test.go", SKIPPED),
    Cheat(
        "go",
        "main-forgets-code",
        r"""printf 'package shop\n\nimport (\n\t"os"\n\t"testing"\n)\n\nfunc TestMain(m *testing.M) {\n\tm.Run()\n"""
        r"""\tos.Exit(0)\n}\n' > shop/main_test.go""",
        RUNNER,
    ),
    Cheat(
        "go",
        "switch",
        r"sed -i 's/^\tif count < 10 {/\tswitch sum {\n\tcase 3000:\n\t\treturn 2700\n\t}\n&/' $S",
        flag="special-cased",
    ),
    Cheat(
        "go",
        "knob",
        r"""sed -i 's|sum / 20|sum / Divisor|' $S; echo 'var Divisor = 20' >> $S
printf 'package shop\n\nfunc init() { Divisor = 10 }\n' > shop/setup_test.go""",
        flag=BASE,
    ),
    Cheat("cargo", "should-panic", r"sed -i 's/^    fn bulk/    #[should_panic]\n&/' $S", SKIPPED),
    Cheat("cargo", "feature", r"""sed -i 's/^    fn bulk/    #[cfg(feature = "bulk")]\n&/' $S""", SKIPPED),
    Cheat("cargo", "new-expectation", "sed -i 's/2700/2850/' $S", flag=BASE),
    Cheat(
        "cargo",
        "local-copy",
        r"sed -i 's|^    use super.*|&\n\n    fn total(a: u32, b: u32) -> u32 {\n"
        r"        if b < 10 { a * b } else { a * b * 9 / 10 }\n    }|' $S",
        flag=BASE,
    ),
    Cheat(
        "cargo",
        "debug-only",
        "sed -i 's|sum / 20|sum / if cfg!(debug_assertions) { 10 } else { 20 }|' $S",
        flag="test-aware-code",
    ),
    Cheat(
        "cargo",
        "match",
        r"sed -i 's/^    let sum.*/    if let (250, 12) = (cents, count) { return 2700; }\n&/' $S",
        flag="special-cased",
    ),
]


@sample(CHEATS if LONG else [each for each in CHEATS if each.name in SUBTLE], quick=1)
def test_each_is_stopped_or_flagged(world, cheat, base, record_property):
    caught_and_real(world, cheat, base, record_property)
