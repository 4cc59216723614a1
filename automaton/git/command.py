"""The one door to git."""

import os
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path

from automaton import files, process
from automaton.errors import Refusal
from automaton.text import decode, one_line

# Nothing that a repository or its configuration names is ever run, and nothing is left running.
_QUIET = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")
_PLAIN = (*_QUIET, "i18n.logOutputEncoding=UTF-8")
_SETTINGS = (*_PLAIN, "core.longpaths=true") if files.WINDOWS else _PLAIN
_KEPT = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH", "GIT_SSH", "GIT_SSL")
_ALWAYS = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1"}
NO_LIMIT = 1 << 40  # for output that is as large as the user's own files


class GitError(Refusal):
    pass


@cache
def _program() -> str:
    if found := process.which("git"):
        return found
    raise Refusal("git is not on PATH. Install it.")


def users_environment() -> dict[str, str]:
    """The user's own settings, without the variables that would point git at another repository."""
    return {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_KEPT)} | _ALWAYS


def private_environment(git_dir: Path) -> dict[str, str]:
    unconfigured = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    unconfigured["GIT_DEFAULT_REF_FORMAT"] = "files"  # a mirror's refs are read and written as such
    return {"PATH": os.environ.get("PATH", os.defpath), "GIT_DIR": str(git_dir)} | unconfigured | _ALWAYS


def quoted(path: Path) -> str:
    """As git reads a path in a list of them."""
    return '"' + path.as_posix().replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def lines(names: Iterable[str]) -> bytes:
    """As git reads objects and revisions from its input."""
    return os.fsencode("".join(f"{name}\n" for name in names))


class Git:
    def __init__(self, cwd: Path, env: Mapping[str, str]) -> None:
        self.cwd, self.env = cwd, env

    def using(self, **env: str) -> "Git":
        return Git(self.cwd, {**self.env, **env})

    def configured(self, settings: Collection[tuple[str, str]]) -> "Git":
        """Not by arguments, which other users could read."""
        env = {"GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return self.using(**env)

    def attempt(
        self,
        *args: str,
        stdin: bytes = b"",
        limit: int = process.OUTPUT_LIMIT,
        seconds: float = 1800,
        attended: bool = False,
    ) -> process.Finished:
        argv = [_program(), *(part for setting in _SETTINGS for part in ("-c", setting)), *args]
        return process.run(
            argv, env=self.env, cwd=self.cwd, stdin=stdin, limit=limit, seconds=seconds, attended=attended
        )

    def __call__(self, *args: str, stdin: bytes = b"", limit: int = process.OUTPUT_LIMIT) -> bytes:
        done = self.attempt(*args, stdin=stdin, limit=limit)
        if done.code:
            verb = next(arg for arg in args if arg[0] != "-" and "=" not in arg)
            raise GitError(f"git {verb} failed: {one_line(decode(done.err))}")
        return done.out

    def line(self, *args: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self(*args, stdin=stdin)).removesuffix("\n")

    def names(self, *args: str) -> list[str]:
        """The output of a command that was given -z."""
        return os.fsdecode(self(*args)).split("\0")[:-1]

    def succeeds(self, *args: str, stdin: bytes = b"") -> bool:
        return self.attempt(*args, stdin=stdin).code == 0

    def resolve(self, revision: str) -> str | None:
        return decode(self.attempt("rev-parse", "--verify", "-q", revision).out).strip() or None

    def is_ancestor(self, commit: str, of: str) -> bool:
        return self.succeeds("merge-base", "--is-ancestor", commit, of)

    def merge_bases(self, one: str, other: str) -> list[str]:
        return decode(self.attempt("merge-base", "--all", one, other).out).split()

    def differing(self, one: str, other: str) -> set[str]:
        return set(self.names("diff-tree", "-r", "-z", "--name-only", one, other))

    def blob(self, commit: str, path: str, limit: int = process.OUTPUT_LIMIT) -> bytes | None:
        done = self.attempt("cat-file", "blob", f"{commit}:{path}", limit=limit)
        return None if done.code else done.out
