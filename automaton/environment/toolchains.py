"""Which toolchains a project uses, going by its files and by the programs that its commands start."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from automaton import process
from automaton.config import default_check
from automaton.environment import go, rust
from automaton.environment.toolchain_config import Downloads, Kit, ask, folder
from automaton.sandbox import program_mounts

# Programs that a maker or a script will want, by the file that shows it.
_IMPLIED = {
    "package.json": "npm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "uv.lock": "uv",
    "go.mod": "go",
    "go.work": "go",
    "Cargo.toml": "cargo",
}
_FIRST_WORD = re.compile(r"(?m)(?:^|[;&|(`])[ \t@+-]*(?:(?:\w+=\S*|exec|then|do|if|time|env) +)*([a-z][\w.+-]*)(?= |$)")


def kit(root: Path, commands: Sequence[str], downloads: Downloads | None = None, store: Path | None = None) -> Kit:
    """Without a store to write in, it can only be asked about."""
    found = Kit(root)
    _mise(found)
    _nvm(found)
    names = [program for name, program in _IMPLIED.items() if found.has(name)] + _called_by(commands, root)
    found.programs += [*program_mounts.named_in(commands, root), *filter(None, map(found.find, dict.fromkeys(names)))]
    used = {*names, *(program.stem for program in found.programs)}
    if used & {"go", "gofmt"}:
        go.add(found, downloads)
    if used & {"cargo", "rustc"}:
        rust.add(found, downloads, store / "cargo" if store else None)
    _corepack(found)
    _python(found, used)
    if downloads:
        found.env["AUTOMATON_DEPS"] = str(downloads.folder)
        found.path.insert(0, downloads.folder / "bin")
        found.readable += [] if downloads.filling else [downloads.folder]
    return found


def _called_by(commands: Sequence[str], root: Path) -> list[str]:
    """The programs that are started by the npm scripts, make rules and shell scripts behind these commands."""
    words = set(re.findall(r"[\w./-]+", " ".join(commands)))
    texts = list(default_check.scripts(root).values()) if words & {"npm", "pnpm", "yarn", "bun"} else []
    if "make" in words:
        texts += re.findall(r"(?m)^(?:\t|[A-Z_]+ *[:?]?= *)(.+)", default_check.text_of(root, "Makefile"))
    named = [word for word in sorted(words) if word[0] != "/" and len(word) < 200]
    texts += [default_check.text_of(root, word) for word in named if _is_shell_script(root / word)]
    return _FIRST_WORD.findall("\n".join(texts))


def _is_shell_script(path: Path) -> bool:
    return os.path.isfile(path) and (path.suffix == ".sh" or (program_mounts.interpreter(path) or "").endswith("sh"))


def _mise(kit: Kit) -> None:
    """Its shell hook changes PATH from folder to folder, and a scheduler runs no hook."""
    if not kit.has("mise.toml", ".mise.toml", "mise.local.toml", ".config/mise.toml", ".tool-versions"):
        return
    listed = ask([mise, "bin-paths"], kit.root, MISE_OFFLINE="1") if (mise := process.which("mise")) else ""
    for path in (path for path in map(Path, listed.splitlines()) if "installs" in path.parts and path.is_dir()):
        installed = Path(*path.parts[: path.parts.index("installs") + 3])  # installs/TOOL/VERSION
        kit.path.append(path)
        for place in dict.fromkeys([installed, installed.resolve()]):
            has_logins = (place / "etc/npmrc").exists()
            kit.lend(*([part for part in place.iterdir() if part.name != "etc"] if has_logins else [place]))


def _nvm(kit: Kit) -> None:
    """The newest installed release that the project's file allows. nvm itself is a function of the user's shell."""
    wanted = default_check.text_of(kit.root, ".nvmrc") or default_check.text_of(kit.root, ".node-version")
    if not (number := re.match(r"\s*v?(\d+(\.\d+)*)", wanted)):
        return
    releases = (folder("NVM_DIR", ".nvm") / "versions/node").glob("v*/bin/node")
    fitting = [node for node in releases if f"{node.parts[-3]}.".startswith(f"v{number[1]}.")]
    if node := max(fitting, key=lambda node: [int(n) for n in re.findall(r"\d+", node.parts[-3])], default=None):
        kit.path.append(node.parent)
        kit.programs.append(node)


def _corepack(kit: Kit) -> None:
    """Its pnpm and yarn only start the release that it has downloaded."""
    managers = [program for program in kit.programs if program.name in ("pnpm", "yarn")]
    if any("corepack" in program.resolve().parts for program in managers):
        home = Path(os.environ.get("COREPACK_HOME") or folder("XDG_CACHE_HOME", ".cache") / "node/corepack")
        kit.lend(home)
        kit.env |= {"COREPACK_HOME": str(home), "COREPACK_ENABLE_NETWORK": "0", "COREPACK_ENABLE_AUTO_PIN": "0"}


def _python(kit: Kit, used: set[str]) -> None:
    if "uv" in used:
        pythons = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or folder("XDG_DATA_HOME", ".local/share") / "uv/python")
        kit.lend(pythons)
        kit.env |= {"UV_PYTHON_INSTALL_DIR": str(pythons), "UV_PYTHON_DOWNLOADS": "never"}
    if any((kit.root / name / "pyvenv.cfg").exists() for name in default_check.VENVS):
        return
    # Poetry keeps its environments outside the project.
    poetry = kit.find("poetry") if kit.has("poetry.lock") else None
    if poetry and (python := Path(ask([poetry, "env", "info", "--executable"], kit.root))).is_file():
        kit.programs.append(python)
        kit.path.insert(0, python.parent)
        kit.env["VIRTUAL_ENV"] = str(python.parent.parent)
    elif sys.platform == "linux" and kit.has("pyproject.toml", "setup.py", "requirements.txt", "manage.py"):
        base = folder("PYTHONUSERBASE", ".local")  # of `pip install --user`
        if packages := list(base.glob(default_check.VENV_PACKAGES)):
            kit.lend(*packages)
            kit.env["PYTHONUSERBASE"] = str(base)
