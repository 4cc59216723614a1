"""What must be mounted for a program to run, and no more."""

import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from automaton import files, process

SYSTEM = tuple(map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")))
_HOMEBREW = ("/opt/homebrew/bin",) if sys.platform == "darwin" else ()
SYSTEM_PATH = (*_HOMEBREW, "/usr/local/bin", "/usr/bin", "/bin")
# Of an installation, only these: beside them a tool's own checkout may have its .env.
_INSTALLED = ("bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg", "node_modules", "package.json")
_BUNDLES = (("codex-package.json",), ("cursor-agent", "node"))


def is_system(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in (*SYSTEM, Path("/etc/alternatives")))


@cache
def find(name: str, project: Path) -> Path | None:
    """The program that this name starts for the user. A version manager's shim is asked for the real one."""
    found = process.which(str(project / os.path.expanduser(name)) if os.path.dirname(name) else name)
    path = Path(os.path.abspath(found)) if found else None
    if not path or path.parent.name != "shims" or files.WINDOWS:
        return path
    home = path.parent.parent
    manager = shutil.which(home.name.lstrip("."), path=f"{home / 'bin'}:{os.environ.get('PATH', '')}")
    done = process.run([manager, "which", name], env=os.environ, cwd=project, seconds=30) if manager else None
    return Path(os.fsdecode(done.out).strip()) if done and not done.code else None


def named_in(commands: Iterable[str], project: Path) -> list[Path]:
    """The programs outside the project that these shell commands name, and the runtimes that scripts call."""
    words = [word for command in commands for word in re.findall(r"(?<![^\s;&|(])[\w/~][\w/.+@-]*", command)]
    outside = [word for word in words if "/" not in word or word[0] in "/~"]
    return [path for word in dict.fromkeys([*outside, "python3", "node"]) if (path := find(word, project))]


def search_path(programs: Iterable[Path]) -> list[str]:
    """The programs' folders in the user's own order, then the system's."""
    users = os.environ.get("PATH", "").split(":")
    folders = {str(each.parent): None for program in programs for each in _started_by(program)}
    own = [folder for folder in folders if folder not in SYSTEM_PATH]
    return [*sorted(own, key=lambda folder: users.index(folder) if folder in users else -1), *SYSTEM_PATH]


def mounts(programs: Iterable[Path], private: Iterable[Path]) -> dict[Path, Path | None]:
    """Each path to mount, or to link to the path beside it. No folder that holds a `private` one is among them."""
    found: dict[Path, Path | None] = {}
    private = [form for path in private for form in (path, path.resolve())]
    for started in {each for program in programs for each in _started_by(program)}:
        for step in _chain(started):
            if is_system(step):
                continue
            prefix = _prefix(step)
            if prefix and not any(path.is_relative_to(form) for path in private for form in (prefix, prefix.resolve())):
                whole = prefix.name == "node_modules" or _is_bundle(prefix)
                parts = [prefix] if whole else [prefix / name for name in _INSTALLED]
                found |= {part: None for part in parts if part.exists()}
            else:
                found[step] = step.resolve() if step.is_symlink() else None
    return {path: to for path, to in found.items() if not any(parent in found for parent in path.parents)}


def outside(programs: Iterable[Path], folders: Collection[Path]) -> list[Path]:
    """These programs; but of one in these folders, only what it starts elsewhere, such as a venv's base interpreter."""

    def is_in(path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in folders)

    found = []
    for program in programs:
        behind = [step for each in _started_by(program) for step in _chain(each)] if is_in(program) else [program]
        found += [path for path in behind if not is_in(path)]
    return found


def find_executable(program: Path) -> Path:
    """Return the binary that the kernel loads to run `program`: its innermost interpreter, or the program itself."""
    return next((path for path in _started_by(program) if not interpreter(path)), program)


def interpreter(program: Path) -> str | None:
    """What a script's first line starts: a path, or a name that `env` looks up."""
    with program.open("rb") as file:
        line = os.fsdecode(file.readline(256))
    words = [word for word in line[2:].split() if word[0] != "-"] if line.startswith("#!") else []
    return next(iter(words[1:] if words and words[0].endswith("/env") else words), None)


@cache
def _started_by(program: Path) -> tuple[Path, ...]:
    """The program, and the interpreters behind it."""
    if not program.is_file() or not os.access(program, os.R_OK):
        return ()
    name = interpreter(program)
    behind = (Path(name) if "/" in name else find(name, Path("/"))) if name else None
    settings = program.resolve().parent.parent / "pyvenv.cfg"
    if settings.is_file() and (home := re.search(r"(?m)^home *= *(.+)", settings.read_text())):
        # A copied interpreter, or a launcher that starts it through sh, still needs the one that made its venv.
        python = settings.parent / "bin/python"
        behind = Path(home[1], "python3") if program.name.startswith("python") else python
    return (program, *(_started_by(behind) if behind and behind != program else ()))


def _chain(path: Path) -> list[Path]:
    steps = [path]
    while steps[-1].is_symlink() and len(steps) < 40:
        steps.append(Path(os.path.normpath(steps[-1].parent.resolve() / steps[-1].readlink())))
    return [*steps, path.resolve()]


def _prefix(program: Path) -> Path | None:
    """The installation that a program belongs to, where the layout shows one."""
    if "node_modules" in program.parts:
        return Path(*program.parts[: program.parts.index("node_modules") + 1])
    above = program.parent.parent
    if bundle := next(filter(_is_bundle, (program.parent, above)), None):
        return bundle
    return above if program.parent.name == "bin" and (above / "lib").is_dir() and above.name != ".local" else None


def _is_bundle(folder: Path) -> bool:
    """Whether it is one CLI's own download, which needs all that came with it."""
    return any(all((folder / name).is_file() for name in names) for names in _BUNDLES)
