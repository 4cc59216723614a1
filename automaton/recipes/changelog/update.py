"""What the changelog lacks, and who writes it: a rule for conventional commits, or a model for the rest."""

import re
from collections import Counter
from pathlib import Path

from automaton import files, secrets
from automaton.domain.recipe import Answer, Attempt, Detection, Failed, Revision, Scene
from automaton.domain.run import Rejection
from automaton.git.history import Commit
from automaton.recipes import append_only
from automaton.recipes.changelog import NAMES, document, entries, missing_commits, releases
from automaton.text import one_line

SAMPLE = 30  # commits, by which a history is judged conventional or plain
AT_ONCE = 80  # commits for a model; the cursor stops at the last


def detect(scene: Scene) -> Detection:
    if not scene.commits:
        return Detection(skip=True)
    listing = (row.partition("\t") for row in scene.git.names("ls-tree", "-z", scene.start, "--", ".", "docs/"))
    present = {path: about for about, _, path in listing if " blob " in about}
    known = sorted((name for name in NAMES if name in present), key=lambda name: present[name].startswith("12"))
    name = next(iter(known), NAMES[0])
    text = append_only.text(scene, scene.start, name)
    unreleased = _unreleased(scene, text)
    commits = [commit for commit in entries.standing(scene.commits) if commit.sha in unreleased]
    new, is_plain = entries.not_in(text, document.unreleased(text), entries.of_all(commits)), _is_plain(scene)
    plain = [each for each in commits if is_plain and not entries.is_conventional(each.message)]
    own_style = not name.endswith(".md") or document.has_own_style(text)
    if plain or (new and own_style):
        wanted = {each.sha for each in plain} | {each.sha for each in new}
        lacking = missing_commits.among(scene, [commit for commit in commits if commit.sha in wanted], name, text)
        weighty = {commit.sha for commit, ships in lacking if ships}
        plain = [each for each in plain if each.sha in weighty]
        if (plain or own_style) and (scene.has_model or not new):
            return _for_a_model(name, [commit for commit, _ in lacking]) if weighty else Detection(skip=True)
    other = None if name.endswith(".md") else name
    if other:
        name, text = NAMES[0], ""
    lines = [{"section": entry.section, "line": document.bullet(text) + entry.line[1:]} for entry in new]
    return Detection(not new, {"file": name, "entries": lines, "other": other, "plain_commits": len(plain)})


def _for_a_model(name: str, commits: list[Commit]) -> Detection:
    shown = [f"{each.sha[:12]} {one_line(secrets.mask(each.message), 300)}" for each in commits[:AT_ONCE]]
    result = {"file": name, "commits": shown}
    found = Detection(False, result, "The commits:\n" + "\n".join(shown), needs_model=True, finding="\n".join(shown))
    if rest := commits[AT_ONCE:]:
        result["commits_left_out"] = f"{len(rest)} later ones, for the next iteration"
        found.until = commits[AT_ONCE - 1].sha
    return found


def make(root: Path, found: Detection) -> Answer:
    path, new = root / found.result["file"], found.result.get("entries")
    if files.through_link(root, found.result["file"]) or path.is_dir():
        raise Failed(f"{path.name} is a link or a folder. The changelog recipe writes only to a plain file.")
    if not new:
        return Answer("nothing")
    before = path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""
    after = document.with_entries(before, [(entry["section"], entry["line"]) for entry in new])
    path.write_bytes(after.encode(errors="surrogateescape"))
    summary = f"Add {len(new)} {'entry' if len(new) == 1 else 'entries'} under Unreleased."
    if other := found.result["other"]:
        summary += f" {path.name} is new; {other} is not Markdown, and only a model could add to it."
    if plain := found.result["plain_commits"]:  # the cursor stays, so that they are not lost
        return Answer("progress", f"{summary} Commits that are not conventional ({plain}) wait for a model.")
    return Answer(summary=summary)


def verify(attempt: Attempt) -> list[Rejection]:
    if not attempt.detection.needs_model:
        return []
    name = attempt.detection.result["file"]
    if strays := append_only.strays(attempt, name):
        return strays
    texts = [append_only.text(attempt, commit, name) for commit in (attempt.start, attempt.snapshot)]
    before, after = (Counter(filter(None, map(entries.key, text.split("\n")))) for text in texts)
    if lost := before - after:
        return [Rejection([name], f"An existing line was changed or removed: {next(iter(lost))}", "Only add lines.")]
    waiting = set(map(entries.key, document.unreleased(texts[0]).split("\n")))
    bullets = {entries.key(line) for line in texts[1].split("\n") if re.match(r"[-*+] ", line)}
    twice = [key for key, count in (after - before).items() if key in bullets and (count > 1 or key in waiting)]
    return [Rejection([name], f"This entry is there twice: {key}", "Keep one.") for key in twice]


def verify_revision(revision: Revision) -> list[Rejection]:
    return append_only.faults(revision, NAMES.__contains__)


def _is_plain(scene: Scene) -> bool:
    rows = scene.git.line("rev-list", "--no-merges", f"--max-count={SAMPLE}", "--format=%x00%s", scene.head)
    subjects = rows.split("\0")[1:]
    return 2 * sum(map(entries.is_conventional, subjects)) < len(subjects)


def _unreleased(scene: Scene, text: str) -> set[str]:
    """The commits that are in no tagged release which the file already describes."""
    tags = scene.git.line("for-each-ref", "--format=%(refname:strip=2)", "refs/tags").split("\n")
    unreleased = set[str]()
    for series in releases.find_release_series(tags, text):
        released = "".join(f"^refs/tags/{tag}\n" for tag in series).encode()
        unreleased.update(scene.git.line("rev-list", "--stdin", scene.head, f"^{scene.since}", stdin=released).split())
    return unreleased
