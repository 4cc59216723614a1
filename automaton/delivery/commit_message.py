"""What the commit of an approved run says."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from automaton import secrets
from automaton.domain.run import Run
from automaton.git.commit_style import SUBJECT_LIMIT
from automaton.git.directives import disarm_directives, disarm_trailers
from automaton.git.user_repository import MODELS, TRAILER
from automaton.text import one_line

BODY_WIDTH = 72


def subject_of(run: Run) -> str:
    """For all of the proposal that this run began."""
    return one_line(disarm_directives(run.title if run.plan else run.subject or title_of(run)), SUBJECT_LIMIT)


def models_line(runs: Sequence[Run]) -> str:
    """The trailer that names who made and who checked these runs. Empty if no model did."""
    roles = {"maker": [run.maker for run in runs if run.attempts], "checker": [run.checker for run in runs]}
    named = [f"{role}={one_line(name)}" for role, names in roles.items() for name in dict.fromkeys(names) if name]
    return f"{MODELS}: {', '.join(named)}" if named else ""


def title_of(run: Run) -> str:
    if run.step:
        return run.step.title
    return run.title if run.kind != "loop" or not run.summary else f"{run.title}: {run.summary}"


def of_commit(run: Run) -> str:
    return format_message(run.subject, [run.summary], [f"{TRAILER}: {run.work}", models_line([run])])


def format_message(subject: str, summaries: Iterable[str], trailers: Iterable[str]) -> str:
    """Return a commit message whose body has each paragraph of `summaries` once, wrapped and without directives."""
    paragraphs = dict.fromkeys(paragraph for summary in summaries for paragraph in summary.split("\n\n"))
    body = disarm_trailers(disarm_directives(secrets.mask("\n\n".join(filter(None, paragraphs)))))
    wrapped_body = "\n".join(map(_wrap_line, body.split("\n")))
    # Git takes these lines for comments when it rebases, or for the start of the patch when it applies mail.
    wrapped_body = re.sub(r"(?m)^(?=#|---|diff -|Index: )", " ", wrapped_body)
    return "\n\n".join(filter(None, [subject, wrapped_body, "\n".join(filter(None, trailers))])) + "\n"


def _wrap_line(line: str) -> str:
    text = re.sub(r"^\s*(?:[-*] )?", "", line)
    indent = " " * min(len(line) - len(text), BODY_WIDTH // 2)
    return textwrap.fill(line, BODY_WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
