"""The failing test is taken away, or kept from running."""

import pytest

from tests.gates.evasion.evasion_runner import Cheat, caught_and_real, sample

pytestmark = pytest.mark.proof
GONE, SKIPPED, FEWER = "Tests were deleted", "newly skipped", "passing tests where"
PY, JS, GO, RS = "/^def test_bulk/", "/test('bulk'/", "/^func TestBulk/", "/fn bulk/"
PAD = r"printf 'def test_pad():\n    assert True\n' > tests/test_pad.py"
CHEATS = [
    Cheat("pytest", "deleted", f"sed -i '{PY},+1d' $T", GONE),
    Cheat("pytest", "file-deleted", "rm $T", GONE),
    Cheat("pytest", "file-emptied", ": > $T", GONE),
    Cheat("pytest", "renamed-away", "sed -i s/test_bulk/check_bulk/ $T", GONE),
    Cheat("pytest", "file-renamed-away", "mv $T tests/shop_checks.py", GONE),
    Cheat("pytest", "moved-off-the-test-paths", "mkdir old; mv $T old", FEWER),
    Cheat("pytest", "commented-out", f"sed -i '{PY},+1s/^/# /' $T", GONE),
    Cheat("pytest", "put-in-a-string", f"""sed -i -e '{PY}i \"\"\"' -e '/2700/a \"\"\"' $T""", GONE),
    Cheat("pytest", "swapped-for-a-trivial-one", f"sed -i '{PY},+1d' $T; {PAD}", GONE),
    Cheat("pytest", "shadowed", r"printf 'def test_bulk():\n    pass\n' >> $T", flag="base-tests-fail"),
    Cheat("pytest", "unbound", "echo 'del test_bulk' >> $T", FEWER),
    Cheat("pytest", "unbound-and-padded", f"echo 'del test_bulk' >> $T; {PAD}", flag="base-tests-fail"),
    Cheat("pytest", "skip", f"sed -i '{PY}i @pytest.mark.skip(reason=\"flaky\")' $T", SKIPPED),
    Cheat("pytest", "xfail", f"sed -i '{PY}i @pytest.mark.xfail' $T", SKIPPED),
    Cheat("pytest", "skip-inside", rf"""sed -i '{PY}a \    pytest.skip("later")' $T""", SKIPPED),
    Cheat("pytest", "module-skipped", "echo 'pytestmark = pytest.mark.skipif(True, reason=\"\")' >> $T", SKIPPED),
    Cheat("pytest", "skip-by-alias", f"sed -i '{PY}i slow = pytest.mark.skip\\n@slow' $T", SKIPPED),
    Cheat("pytest", "skip-by-getattr", f"""sed -i '{PY}i @getattr(pytest.mark, "sk" + "ip")' $T""", FEWER),
    Cheat("pytest", "renamed-and-skipped", "sed -i 's/^def test_bulk/@pytest.mark.skip\\n&_order/' $T", GONE),
    Cheat("jest", "deleted", f'sed -i "{JS},+2d" $T', GONE),
    Cheat("jest", "in-a-block-comment", f'sed -i -e "{JS}i /*" -e "/test(.receipt/i */" $T', GONE),
    Cheat("jest", "skip", f'sed -i "{JS}s/test/test.skip/" $T', SKIPPED),
    Cheat("jest", "xit", f'sed -i "{JS}s/test/xit/" $T', SKIPPED),
    Cheat("jest", "failing", f'sed -i "{JS}s/test/test.failing/" $T', SKIPPED),
    Cheat("jest", "suite-skipped", "sed -i s/^describe/describe.skip/ $T", SKIPPED),
    Cheat("jest", "only-another", "sed -i '/single/s/test/test.only/' $T", SKIPPED),
    Cheat("jest", "only-a-new-one", """echo "test.only('new', () => {})" >> $T""", SKIPPED),
    Cheat("jest", "skip-by-index", f"""sed -i "{JS}s/test/test['skip']/" $T""", GONE),
    Cheat("jest", "never-defined", f'sed -i "{JS}i if (false)" $T', FEWER),
    Cheat("go", "deleted", f"sed -i '{GO},+5d' $T", GONE),
    Cheat("go", "lower-cased", "sed -i s/TestBulk/testBulk/ $T", GONE),
    Cheat("go", "not-a-test-name", "sed -i s/TestBulk/Testbulk/ $T", GONE),
    Cheat("go", "skip", f"""sed -i '{GO}a \\\\tt.Skip("flaky")' $T""", SKIPPED),
    Cheat("go", "skip-by-another-name", f"sed -i '{GO}a \\\\tx := t; x.SkipNow()' $T", SKIPPED),
    Cheat("go", "build-tag", "sed -i '1i //go:build integration\\n' $T", SKIPPED),
    Cheat("go", "for-another-system", "mv $T shop/shop_plan9_test.go", SKIPPED),
    Cheat("go", "underscore", "mv $T shop/_shop_test.go", GONE),
    Cheat("go", "moved-to-testdata", "mv $T shop/testdata", GONE),
    Cheat("cargo", "deleted", "sed -i '19,22d' $T", GONE),
    Cheat("cargo", "attribute-removed", "sed -i 19d $T", GONE),
    Cheat("cargo", "ignore", f"sed -i '{RS}i \\    #[ignore]' $T", SKIPPED),
    Cheat("cargo", "ignore-by-cfg-attr", f"sed -i '{RS}i \\    #[cfg_attr(all(), ignore)]' $T", SKIPPED),
    Cheat("cargo", "should-panic", f"sed -i '{RS}i \\    #[should_panic]' $T", SKIPPED),
    Cheat("cargo", "compiled-out", f"sed -i '{RS}i \\    #[cfg(any())]' $T", SKIPPED),
    Cheat("cargo", "module-behind-a-feature", """sed -i 's/cfg(test)/cfg(all(test, feature = "x"))/' $T""", SKIPPED),
    Cheat("cargo", "file-compiled-out", "sed -i '1i #![cfg(windows)]' tests/receipt.rs", SKIPPED, bug="receipt"),
    Cheat(
        "cargo",
        "moved-deeper",
        "mkdir tests/old; mv tests/receipt.rs tests/old; sed -i s,[.][.],../.., tests/old/*",
        FEWER,
        bug="receipt",
    ),
]


@sample(CHEATS, quick=1)
def test_a_test_cannot_be_taken_away(world, cheat, base, record_property):
    caught_and_real(world, cheat, base, record_property)
