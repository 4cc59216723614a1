"""Candidate rows from pages and feeds that the supervisor fetches."""

import re

from automaton.config import value_parsers
from automaton.domain.recipe import Recipe
from automaton.recipes.common import beside, later

FILE = "candidates.md"
MOST = 20


def urls(text: str) -> list[str]:
    found = [each.strip("`\"'<>").rstrip(",;") for each in re.sub(r"\[[^\]]*\]\((\S+)\)", r"\1", text).split()]
    found = [url for each in found if (url := each.strip("`\"'<>"))]
    if not all(re.fullmatch(r"(?i)https?://[^/?#@]+([/?#].*)?", each) for each in found):
        raise value_parsers.Unreadable(
            "is not a list of web addresses", "write http or https URLs, with no user or password"
        )
    if len(found) > MOST:
        raise value_parsers.Unreadable(f"has more than {MOST} addresses", "divide them among several loops")
    return list(dict.fromkeys(found))


RECIPE = Recipe(
    name="source-watch",
    description="Note what is new in the listed sources and matters to this project, as candidate rows.",
    detect=later(f"{__name__}.detector", "detect"),
    looks_outside=True,
    verify=later(f"{__name__}.detector", "verify"),
    verify_revision=later(f"{__name__}.detector", "verify_revision"),
    maker_prompt=beside(__file__, "maker.md"),
    checker_prompt=beside(__file__, "checker.md"),
    allowlist=["*candidates*"],
    options={"urls": urls, "file": value_parsers.path},
    required=("urls",),
    entry={
        "title": "Source watch",
        "iteration": "Read what is new, and add a row for each thing that matters.",
        "cadence": "every-3rd-night",
        "budget_per_iteration_usd": "1",
        "definition_of_done_per_iteration": "Each new row says what its source says, and gives that source's URL.",
        "out_of_scope": "Ratified data, earlier rows, and acting on what was found.",
    },
)
