"""Making commits anew, on other parents or with a signature. Their authors and messages stay."""

import os
import re
from collections.abc import Sequence

from msgspec import Struct

from automaton.errors import Refusal
from automaton.git.command import Git
from automaton.git.user_repository import UserRepo
from automaton.text import decode, one_line

_AUTHOR = re.compile(rb"(?m)^author (.*?) ?<(.*)> (\d+ [-+]\d+)$")


class Link(Struct):
    commit: str
    tree: str
    parents: list[str]


def chain(git: Git, tip: str, *before: str) -> list[Link]:
    """The commits that `tip` has by its first parents and none of `before` has, oldest first."""
    rows = git.line("rev-list", "--first-parent", "--reverse", "--format=%H %T %P", tip, *(f"^{it}" for it in before))
    return [Link(commit, tree, parents) for commit, tree, *parents in map(str.split, rows.split("\n")[1::2])]


def copy(git: Git, commit: str, tree: str, parents: Sequence[str], sign: bool = False) -> str:
    header, _, message = git("cat-file", "commit", commit).partition(b"\n\n")
    author = map(os.fsdecode, found.groups() if (found := _AUTHOR.search(header)) else ())
    git = git.using(**{f"GIT_AUTHOR_{k}": v for k, v in zip(("NAME", "EMAIL", "DATE"), author, strict=False)})
    # The message's bytes stay, so their label must too, whatever the user's own commits are written in.
    encoding = decode(label[1]) if (label := re.search(rb"(?m)^encoding (.+)$", header)) else "UTF-8"
    arguments = (
        "-c",
        f"i18n.commitEncoding={encoding}",
        "commit-tree",
        *(part for parent in parents for part in ("-p", parent)),
        tree,
    )
    if not sign:
        return git.line(*arguments, stdin=message)
    done = git.attempt(*arguments, "-S", stdin=message, attended=True)
    if done.code:
        said = one_line(decode(done.err), 300)
        raise Refusal(f"Nothing was changed, because git could not sign ({said}). Unlock your key, and try again.")
    return decode(done.out).strip()


def signed(user: UserRepo, links: Sequence[Link]) -> dict[str, str]:
    """Each commit's signed copy, made in the user's repository as `git commit` would. Parents must come first."""
    git, made = user.git.using(**user.identity()), dict[str, str]()
    for link in links:
        made[link.commit] = copy(git, link.commit, link.tree, [made.get(it, it) for it in link.parents], sign=True)
    return made
