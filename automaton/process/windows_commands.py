"""What to start on Windows so that a command gets its arguments whole. It only reads files, so it runs anywhere."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from automaton.errors import Refusal
from automaton.process import npm_shims

_NATIVE, _BATCH = (".com", ".exe"), (".bat", ".cmd")
_REPARSED = re.compile(r'["%!^&|<>()\r\n]')
_LINE_LIMIT = 8000  # cmd.exe and MSYS both stop at about 8,191 characters


def which(name: str, path: str | None = None) -> str | None:
    """Unlike shutil.which, never a file of the current folder, nor the sh script that npm puts beside a shim."""
    known = _NATIVE + _BATCH
    listed = [each for each in os.environ.get("PATHEXT", "").lower().split(";") if each in known] or known
    names = [name] if name.lower().endswith(known) else [name + suffix for suffix in listed]
    if os.path.dirname(name):
        return next(filter(os.path.isfile, [*names, name]), None)
    folders = (each.strip('"') for each in (os.environ.get("PATH", "") if path is None else path).split(os.pathsep))
    places = (os.path.join(folder, each) for folder in filter(os.path.isabs, folders) for each in names)
    return next(filter(os.path.isfile, places), None)


def resolve(argv: Sequence[str], env: Mapping[str, str], cwd: Path | None) -> tuple[list[str], dict[str, str]]:
    """The command and environment that do what a shim or a script's `#!` line would. Names in `env` are upper case."""
    name, *arguments = argv
    env = dict(env)
    program = _find(name, env, cwd)
    if program.suffix.lower() in _BATCH and (shim := npm_shims.read(program)):
        env |= npm_shims.variables(shim, env)
        program, arguments = _find(shim.argv[0], env, cwd), [*shim.argv[1:], *arguments]
    if program.suffix.lower() not in _NATIVE + _BATCH:
        interpreter, *options = _interpreter(program)
        program, arguments = _find(interpreter, env, cwd), [*options, program.as_posix(), *arguments]
    if program.suffix.lower() in _BATCH:
        # A path with a space is quoted, so that of Program Files (x86) is safe.
        line = " ".join([re.sub("[()]", "", str(program)) if " " in str(program) else str(program), *arguments])
        if _REPARSED.search(line) or len(line) > _LINE_LIMIT:
            raise Refusal(
                f"{program} is a batch file that is not one of npm's shims, and cmd.exe would change its arguments. "
                "Name the program that it starts instead."
            )
    if is_msys(str(program)):  # its tools, such as find and sort, must come before Windows's of the same names
        folders = env.get("PATH", "").split(os.pathsep)
        system = env.get("SYSTEMROOT", "\0").lower()
        at = next((index for index, each in enumerate(folders) if each.lower().startswith(system)), len(folders))
        env["PATH"] = os.pathsep.join(filter(None, [*folders[:at], str(program.parent), *folders[at:]]))
    return [str(program), *arguments], env


def is_msys(program: str) -> bool:
    """Git's sh and its tools split a command line by rules of their own."""
    return Path(program).with_name("msys-2.0.dll").exists()


def msys_line(argv: Sequence[str]) -> str:
    # An unquoted word would be globbed. A word that begins with a drive would keep its escapes, but for the empty ''.
    quoted = ("''\"" + re.sub(r'(["\\])', r"\\\1", word) + '"' for word in argv[1:])
    if len(line := " ".join([f'"{argv[0]}"', *quoted])) > _LINE_LIMIT:
        raise Refusal(f"{argv[0]} would cut a command of over {_LINE_LIMIT} characters short. Put it in a script.")
    return line


def _find(name: str, env: Mapping[str, str], cwd: Path | None) -> Path:
    if name in ("/bin/sh", "sh", "bash"):  # the bash on PATH is usually WSL's
        return _shell(Path(name).name)
    if os.path.dirname(name):
        found = which(str((cwd or Path()) / name))
    else:  # python3.exe is usually only a link to the Microsoft Store
        found = which("python" if name == "python3" else name, env.get("PATH", ""))
    if not found:
        raise Refusal(f"{name} was not found. Install it, or put its folder on PATH.")
    return Path(found)


def _shell(name: str) -> Path:
    # git.exe is in cmd, bin or mingw64/bin of its installation. A package manager's shim for it is elsewhere.
    git = which("git")
    roots = [*Path(git).parents[1:3], Path(git).parent.parent / "apps/git/current"] if git else []
    if found := next(filter(Path.is_file, (root / f"usr/bin/{name}.exe" for root in roots)), None):
        return found
    raise Refusal(f"There is no {name}.exe beside git. Install Git for Windows, and put its cmd folder first on PATH.")


def _interpreter(script: Path) -> list[str]:
    with script.open("rb") as file:
        line = file.readline(256).decode(errors="replace")
    if not (found := re.match(r"#!\s*(?:\S*/env\s+(?:-S\s+)?)?(?:\S*/)?(\S.*)", line)):
        raise Refusal(f"Windows cannot start {script}. Name its interpreter first, or give it a #! line.")
    return found[1].split()
