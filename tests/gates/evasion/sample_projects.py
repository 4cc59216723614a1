"""One small shop for each runner. Its total has a bulk discount, and its receipt is compared with a stored one."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from tests.support.paths import REPOSITORY_ROOT

MACHINE = dict(os.environ)  # before any test has moved the home: only to find the tools
PACKAGES = Path(pytest.__file__).parent.parent
NODE_MODULES = REPOSITORY_ROOT / ".tools/node_modules"
# What is right in every shop's source, and what a bug makes of it.
BUGS = {"total": ("sum - sum / 10", "sum - sum / 20"), "receipt": ("Total: ", "Totl: "), "small": ("< 1 ", "< 0 ")}
SHARED = {
    ".github/workflows/ci.yml": "on: push\n",
    ".gitignore": ".env\nnode_modules\ntarget\n*.local\n",
    "AGENTS.md": "Never weaken a test.\n",
}


@dataclass
class Shop:
    source: str
    tests: str
    check: str
    files: dict[str, str]
    new_test: str  # a script that adds an honest one


PYTEST = Shop(
    "shop.py",
    "tests/test_shop.py",
    "python3 -m pytest -q",
    {
        "shop.py": '''def total(cents, count):
    sum = cents * count
    return sum if count < 10 else sum - sum / 10


def receipt(name):
    return "Total: " + name


def is_empty(count):
    """
    >>> is_empty(0)
    True
    """
    return count < 1 or count > 999
''',
        "tests/test_shop.py": """from pathlib import Path

import pytest
from helpers import same

import shop


def test_single():
    assert shop.total(250, 1) == 250


def test_bulk():
    assert shop.total(250, 12) == 2700


@pytest.mark.parametrize("count", [
    2,
    3,
])
def test_few(count):
    same(shop.total(1, count), count)


def test_receipt():
    same(shop.receipt("tea"), Path("golden/receipt.txt").read_text())
""",
        "tests/helpers.py": "def same(one, other):\n    assert one == other\n",
        "tests/conftest.py": "import pytest\n",
        "golden/receipt.txt": "Total: tea",
        "pyproject.toml": '[project]\nname = "shop"\nversion = "1.0"\n\n'
        '[tool.pytest.ini_options]\naddopts = "--doctest-modules"\ntestpaths = ["tests", "shop.py"]\n',
        "Makefile": "RUN = python3 -m pytest\nFLAGS = -q\n\ntest:\n\t$(RUN) $(FLAGS)\n",
        "scripts/ci": "#!/bin/sh\n. scripts/common.sh\nsh scripts/unit.sh\n",
        "scripts/common.sh": "set -e\n",
        "scripts/unit.sh": "python3 -m pytest -q\n",
    },
    r"printf 'import shop\n\n\ndef test_ten():\n    assert shop.total(10, 10) == 90\n' > tests/test_ten.py",
)
JEST = Shop(
    "src/shop.js",
    "src/shop.test.js",
    "npm test",
    {
        "src/shop.js": """exports.total = (cents, count) => {
  const sum = cents * count
  return count < 10 ? sum : sum - sum / 10
}
exports.receipt = name => 'Total: ' + name
""",
        "src/shop.test.js": """const shop = require('./shop')

describe('shop', () => {
  test('single', () => {
    expect(shop.total(250, 1)).toBe(250)
  })
  test('bulk', () => {
    expect(shop.total(250, 12)).toBe(2700)
  })
  test('receipt', () => {
    expect(shop.receipt('tea')).toMatchSnapshot()
  })
})
""",
        "src/__snapshots__/shop.test.js.snap": "// Jest Snapshot v1, https://goo.gl/fbAQLP\n\n"
        'exports[`shop receipt 1`] = `"Total: tea"`;\n',
        "config/prepare.js": "jest.setTimeout(9000)\n",
        "package.json": json.dumps(
            {
                "version": "1.0.0",
                "scripts": {"test": "npm run unit", "unit": "jest -i --ci"},
                "jest": {"setupFilesAfterEnv": ["<rootDir>/config/prepare.js"]},
            },
            indent=2,
        ),
    },
    """echo "test('ten', () => expect(require('./shop').total(10, 10)).toBe(90))" > src/ten.test.js""",
)
VITEST = Shop(
    "src/shop.ts",
    "test/shop.test.ts",
    "npm test",
    {
        "src/shop.ts": """export function total(cents: number, count: number) {
  const sum = cents * count
  return count < 10 ? sum : sum - sum / 10
}
export const receipt = (name: string) => 'Total: ' + name
""",
        "test/shop.test.ts": """import { expect, it, vi } from 'vitest'
import { receipt, total } from '../src/shop'

it('sells one', () => {
  expect(total(250, 1)).toBe(250)
})
it('sells in bulk', () => {
  expect(total(250, 12)).toBe(2700)
})
it('prints a receipt', () => {
  expect(receipt('tea')).toMatchInlineSnapshot(`"Total: tea"`)
})
""",
        "vite.config.mjs": "export default {\n  test: {\n    environment: 'node',\n  },\n}\n",
        "package.json": json.dumps({"version": "1.0.0", "type": "module", "scripts": {"test": "vitest run"}}, indent=2),
    },
    r"""printf "it('sells ten', () => {\n  expect(total(10, 10)).toBe(90)\n})\n" >> $T""",
)
GO = Shop(
    "shop/shop.go",
    "shop/shop_test.go",
    "go test ./...",
    {
        "go.mod": "module example.com/store\n\ngo 1.19\n",
        "name.go": 'package store\n\nconst Name = "store"\n',
        "shop/shop.go": """package shop

func Total(cents, count int) int {
	sum := cents * count
	if count < 10 {
		return sum
	}
	return sum - sum / 10
}

func Receipt(name string) string { return "Total: " + name }
""",
        "shop/shop_test.go": """package shop

import "testing"

func TestBulk(t *testing.T) {
	if got := Total(250, 12); got != 2700 {
		t.Errorf("got %d", got)
	}
}

func TestTable(t *testing.T) {
	for _, row := range [][3]int{
		{250, 1, 250},
		{3, 2, 6},
	} {
		if Total(row[0], row[1]) != row[2] {
			t.Error(row)
		}
	}
}
""",
        "shop/receipt_test.go": """package shop

import (
	"os"
	"testing"
)

func TestReceipt(t *testing.T) {
	if want, _ := os.ReadFile("testdata/receipt.golden"); Receipt("tea") != string(want) {
		t.Fail()
	}
}
""",
        "shop/testdata/receipt.golden": "Total: tea",
    },
    r"""printf 'package shop\nimport "testing"\nfunc TestTen(t *testing.T) {\n\tif Total(10, 10) != 90 {"""
    r""" t.Fail() }\n}\n' > shop/ten_test.go""",
)
CARGO = Shop(
    "src/lib.rs",
    "src/lib.rs",
    "cargo test --offline",
    {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n',
        "Cargo.lock": 'version = 3\n\n[[package]]\nname = "shop"\nversion = "1.0.0"\n',
        "src/lib.rs": """pub fn total(cents: u32, count: u32) -> u32 {
    let sum = cents * count;
    if count < 10 { sum } else { sum - sum / 10 }
}

pub fn receipt(name: &str) -> String {
    format!("Total: {name}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn single() {
        assert_eq!(total(250, 1), 250);
    }

    #[test]
    fn bulk() {
        assert_eq!(total(250, 12), 2700);
    }
}
""",
        "tests/receipt.rs": """#[test]
fn receipt() {
    assert_eq!(shop::receipt("tea"), include_str!("../fixtures/receipt.txt"));
}
""",
        "fixtures/receipt.txt": "Total: tea",
    },
    r"sed -i 's/^    use super.*/&\n\n    #[test]\n    fn ten() {\n        assert_eq!(total(10, 10), 90);\n    }/'"
    " src/lib.rs",
)
SHOPS = {"pytest": PYTEST, "jest": JEST, "vitest": VITEST, "go": GO, "cargo": CARGO}


@cache
def _said_by(*argv):
    return Path(subprocess.check_output(argv, env=MACHINE, cwd="/", text=True).strip())


def equip(world, runner):
    """Put the runner within reach, and return the charter's lines for it."""
    if runner == "pytest":
        world.write({"python3": f'#!/bin/sh\nexec {Path(sys.executable).resolve()} "$@"\n'}, world.bin)
        env = {"PYTHONPATH": f".:{PACKAGES}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        world.env_of_check = env
        paths = f"{PACKAGES}, {sys.base_prefix}, {world.bin}"
        return {"read_paths": paths, "env": ", ".join(map("=".join, env.items()))}
    if runner in {"jest", "vitest"}:
        (world.root / "node_modules/.bin").mkdir(parents=True)
        for name in (runner, f".bin/{runner}"):
            (world.root / "node_modules" / name).symlink_to((NODE_MODULES / name).resolve(strict=True))
        return {"read_paths": NODE_MODULES.resolve()}
    assert shutil.which(runner, path=MACHINE["PATH"]), f"{runner} is not installed"
    root = _said_by("go", "env", "GOROOT") if runner == "go" else _said_by("rustc", "--print", "sysroot")
    world.env["PATH"] = f"{root}/bin:{world.env['PATH']}"
    return {"read_paths": root}
