"""Whether a branch's work has reached another branch, by any of git's ways."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import takewhile

from automaton.git.command import Git, GitError
from automaton.git.user_repository import SQUASHED, TRAILER
from automaton.text import decode

_PATCH = ("-p", "--full-index", "--no-renames")


def fork_of(git: Git, tip: str, *grounds: str) -> str | None:
    """Where a branch's own commits begin: its latest commit that any of these has."""
    return decode(git.attempt("merge-base", tip, *grounds).out).strip() or None


def landed_as(git: Git, start: str, tip: str, base: str, work: str) -> list[str] | None:
    """None if `start..tip` is not in `base`. Otherwise the commits that a squash, rebase or cherry-pick made of it."""
    if git.is_ancestor(tip, base):
        return []
    if not (forks := git.merge_bases(tip, base)):
        return None
    own = git("rev-list", "--no-merges", "--reverse", tip, f"^{start}", f"^{base}")

    def naming(words: str) -> list[str]:
        return git.line("rev-list", "-1", "-E", f"--grep=^{words}", base, f"^{forks[0]}").split()

    # git's own message for a squash names the commit, and so does `cherry-pick -x`, even if the change was edited.
    if squashed := naming(f"(commit|{SQUASHED}:) {tip}"):
        return squashed
    commits = decode(own).split()
    picked = list(takewhile(bool, (naming(f"\\(cherry picked from commit {commit}") for commit in commits)))
    if picked and len(picked) == len(commits):
        return [commit for (commit,) in picked]
    # What it was built on may have been squashed along with it, or not.
    ground = forks[0] if forks[0] == start else fork_of(git, tip, base, start) or forks[0]
    wholes = [f"{tip} {each}\n".encode() for each in dict.fromkeys((ground, forks[0]))]
    paths = sorted(git.differing(ground, tip))[:200]
    near = ("--literal-pathspecs", "rev-list", "--no-merges", "--max-count=500", base, f"^{tip}")
    # A clean merge leaves a change between the same lines. Without them, only our own message vouches for it.
    for context, only in (("-U1", ()), ("-U0", _of_work(work))):
        if theirs := _patch_ids(git, git(*near, *only, "--", *paths), context):
            for ours in (_patch_ids(git, each, context) for each in (*wholes, own)):
                if ours and ours.keys() <= theirs.keys():
                    return [theirs[patch] for patch in ours]
    return None


def touched_since(git: Git, tips: Sequence[str], before: Sequence[str]) -> set[str] | None:
    """The files of each commit that those have and these lack. None if git no longer has them all."""
    with suppress(GitError):
        commits = git("rev-list", *tips, *(f"^{each}" for each in before), "--")
        options = ("--stdin", "--no-commit-id", "--name-only", "--no-renames", "--root", "-r", "-m", "-z")
        return set(os.fsdecode(git("diff-tree", *options, stdin=commits)).split("\0")[:-1])
    return None


def made_by(git: Git, work: str, tip: str, before: list[str]) -> list[str]:
    """The commits of this work's runs that `tip` has and none of `before` has, oldest first. An undo is none."""
    line = ("rev-list", "--first-parent", "--reverse", "--ignore-missing", tip, *(f"^{each}" for each in before))
    undoing = git.line(*line, "--grep=^This reverts commit ").split()
    return [commit for commit in git.line(*line, *_of_work(work)).split() if commit not in undoing]


def fingerprint(git: Git, start: str, tip: str) -> str:
    """The same for the same lines, wherever they are applied. Empty if git no longer has those commits."""
    with suppress(GitError):
        patch = git("diff-tree", "-r", "-p", "-U0", "--no-renames", "--text", start, tip)
        return sha256(re.sub(rb"(?m)^(@@|index ).*\n", b"", patch)).hexdigest()[:20]
    return ""


def overlap(git: Git, one: str, other: str) -> list[str]:
    """The files that both have changed since they parted."""
    fork = next(iter(git.merge_bases(one, other)), None)
    return sorted(git.differing(fork, one) & git.differing(fork, other)) if fork and fork != one else []


def _of_work(work: str) -> tuple[str, ...]:
    return "-E", f"--grep=^ *{TRAILER}: " + re.sub(r"([.^$*+?()\[{|\\])", r"\\\1", work) + "$"


def _patch_ids(git: Git, commits: bytes, context: str) -> dict[str, str]:
    patches = git("diff-tree", "--stdin", *_PATCH, context, stdin=commits) if commits else b""
    rows = decode(git("patch-id", "--stable", stdin=patches)).splitlines() if patches else []
    return dict(row.partition(" ")[::2] for row in rows)
