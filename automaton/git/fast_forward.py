"""Moving one of the user's own branches forward: for accept, undo and L3, and for nothing else."""

import os
from pathlib import Path

from automaton.errors import Refusal
from automaton.git import ref_transaction
from automaton.git.command import Git
from automaton.git.user_repository import UserRepo
from automaton.process import Finished
from automaton.text import decode, one_line

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply", "sequencer")
_AWAY_FROM = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


def refuse_if_busy(repo: UserRepo, branch: str) -> None:
    """During a rebase or a bisection git does not list the branch as checked out, but comes back to it."""
    names = (branch, f"refs/heads/{branch}", f"ref: refs/heads/{branch}")

    def names_it(path: Path) -> bool:
        return path.is_file() and os.fsdecode(path.read_bytes()).strip() in names

    for folder in (repo.git_dir, *repo.git_dir.glob("worktrees/*")):
        in_the_middle = names_it(folder / "HEAD") and any((folder / name).exists() for name in _UNDER_WAY)
        if (folder / "reftable").is_dir():  # where HEAD and its like are not files
            git = repo.git.using(GIT_DIR=str(folder))
            on_it = os.fsdecode(git.attempt("symbolic-ref", "-q", "HEAD").out).strip() in names
            in_the_middle = on_it and any(
                (folder / it).exists() or (it.isupper() and git.resolve(it)) for it in _UNDER_WAY
            )
        if in_the_middle or any(names_it(folder / name) for name in _AWAY_FROM):
            raise Refusal(f"You are in the middle of a merge, rebase or the like on {branch}. Finish it first.")


def fast_forward(repo: UserRepo, branch: str, old: str, new: str, why: str) -> None:
    """Where the branch is checked out its files follow, but never over one that is uncommitted or ignored."""
    refuse_if_busy(repo, branch)
    repo.mend()
    guard, ref = repo.guard, f"refs/heads/{branch}"
    git = guard.git = guard.git.using(GIT_REFLOG_ACTION=f"automaton {why}")
    tip, there = guard.place_of(ref)
    if tip != old:
        raise Refusal(f"{branch} moved meanwhile, so nothing was changed. Try again.")
    try:
        with guard.declared(ref_transaction.of_move(there, ref, old, new, why)):
            moving = ("update-ref", "-m", f"automaton {why}", ref, new, old)
            if (done := _merge(there, branch, new) if there else git.attempt(*moving)).code:
                raise _refusal(branch, decode(done.err))
    except Refusal:
        if git.resolve(ref) != new:  # or it has followed the files after all
            raise


def _merge(git: Git, branch: str, new: str) -> Finished:
    # Git would meet these only once it had written the files.
    asked = [part for name in (f"refs/heads/{branch}", "HEAD") for part in ("--git-path", name)]
    for lock in (git.cwd / f"{name}.lock" for name in git.line("rev-parse", *asked).split("\n")):
        if lock.exists():
            raise _refusal(branch, f"{lock} exists. If no git is running, remove it.")
    settings = ("-c", f"branch.{branch}.mergeOptions=", "-c", "submodule.recurse=false")
    options = ("--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures", "--no-squash")
    git.attempt("update-index", "-q", "--refresh")
    return git.attempt(*settings, "merge", "-q", *options, new)


def _refusal(branch: str, said: str) -> Refusal:
    if files := [line.strip() for line in said.split("\n") if line.startswith("\t")]:
        in_the_way = one_line(", ".join(files), 300)
        return Refusal(f"Nothing was changed, because your own {in_the_way} would be overwritten. Commit or move it.")
    return Refusal(f"Nothing was changed, because git could not move {branch}: {one_line(said)}")
