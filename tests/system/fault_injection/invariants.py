"""What must hold after a crash. The measure is the same command left alone, as files, git and the models saw it."""

import json
import os
import re
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from itertools import groupby

from tests.system.fault_injection.isolated_filesystem import survivors
from tests.system.fault_injection.scenarios import PRICE

DYING_SECONDS = 10


def contents(root, skip=()):
    found = {}
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if name not in skip]
        for path in (os.path.join(folder, name) for name in names if name not in skip):
            with open(path, "rb") as file:
                data = os.readlink(path) if os.path.islink(path) else file.read()
            found[os.path.relpath(path, root)] = (data, os.lstat(path).st_mode)
    return found


def rows(world, query):
    if (path := world.home / "journal.sqlite").exists():
        with closing(sqlite3.connect(path)) as journal, suppress(sqlite3.OperationalError):  # it has no tables yet
            return journal.execute(query).fetchall()
    return []


def checkout(world):
    """Every byte of the operator's files, what is staged, and the trees of their branch and their stash."""
    found = contents(world.root, (".git", ".automaton"))
    return found | {
        "index": world.git("ls-files", "-s"),
        "heads": world.git("rev-parse", "HEAD^{tree}", "stash^{tree}", "--symbolic-full-name", "HEAD"),
    }


def branches(git):
    """Each as the trees of its commits, which are the same whenever they were made."""
    names = git("for-each-ref", "--format=%(refname)", "refs/heads").split()
    return {name: git("log", "--topo-order", "--format=%T", name) for name in names}


def delivered(world):
    found = branches(world.git)
    merged = world.git("for-each-ref", "--merged=main", "--format=%(refname)", "refs/heads/automaton").split()
    if world.hub:
        merged += [
            name for name in found if "automaton" in name and world.git("rev-parse", name) == world.hub.tip("main")
        ]
    found = {name: trees for name, trees in found.items() if name not in merged}  # as plain git would leave them
    # Git logs a move before it makes it, so one that was killed in between and then finished is logged twice.
    found["moves"] = len(list(groupby(world.git("reflog", "--format=%H", "main").split())))
    if world.hub:
        found |= {f"remote {name}": trees for name, trees in branches(world.hub.git).items()}
        found["pulls"] = [(each["head"], each["labels"]) for each in world.hub.pulls()]
    return found


def cursors(world):
    found = {work: json.loads(data).get("cursor") for work, data in rows(world, "SELECT work, data FROM work")}
    return {work: cursor for work, cursor in found.items() if cursor}


def records(world):
    """The control files, the tasks, the rules, the schedulers' state and the decisions."""
    own = contents(world.root / ".automaton", ("nights", "digests", ".state.task", ".state.rule-scan"))
    # A review names its run, and a kill may leave the draft of a file that is not written again.
    found = {
        name: re.sub(rb"run-\d+", b"run", data) for name, (data, _) in own.items() if not re.search(r"\d+-\d+$", name)
    }
    found["units"] = sorted(
        [path.name for path in world.folder.glob("loaded-*")]
        + [path.name for each in (".config", "Library") for path in world.user_home.glob(f"{each}/**/[!.]*automaton*")]
        + [path.name for path in world.user_home.glob(".config/**/automaton*")]
    )
    made = Counter((work, json.loads(data)["kind"]) for work, data in rows(world, "SELECT work, data FROM decisions"))
    found["decisions"] = {key: count for key, count in made.items() if key[1] != "explained"}
    found["table"] = [path.read_text() for path in world.folder.glob("table")]
    found["queue"] = [
        name for (data,) in rows(world, "SELECT data FROM projects") for name in json.loads(data)["queue"]
    ]
    found["rules"] = [
        json.loads(data)["fate"] for (data,) in rows(world, "SELECT data FROM rule_records") if b'"fate"' in data
    ]
    return found


def view(world):
    return {each.__name__: each(world) for each in (checkout, delivered, cursors, records)}


def as_proposal(world, before, after):
    """At L3 a run that went on from a crashed one's edits is flagged, so it waits for the operator."""
    runs = [json.loads(data) for (data,) in rows(world, "SELECT data FROM runs")]
    if not any(run["approved"] and "resumed" in run["flags"] for run in runs):
        return after
    trees = after["delivered"]["remote refs/heads/main" if world.hub else "refs/heads/main"]
    waiting = {"refs/heads/automaton/L-01": trees}
    if world.hub:
        head = "automaton/operator/L-01"
        waiting |= {f"remote refs/heads/{head}": trees, "pulls": [(head, ["loop-automation"])]}
    return before | {"delivered": before["delivered"] | waiting}


def differences(found, wanted):
    return [
        f"{part}: {name} is {str(found[part].get(name))[-150:]}, not {str(wanted[part].get(name))[-150:]}"
        for part in found
        for name in sorted({*found[part], *wanted[part]})
        if found[part].get(name) != wanted[part].get(name)
    ]


def audit(world):
    done = world.attempt("audit", "--json")
    return [f"audit: {' '.join(done.stdout.split())[:400]}"] if done.returncode else []


def at_rest(world):
    left = [f"process: {pid} is left" for pid in survivors(DYING_SECONDS)]
    return left + [f"lock: {path.relative_to(world.root)} is left" for path in world.root.glob(".git/**/*.lock")]


def whole_or_nothing(world, before, after):
    """After any next command, however little it is meant to do."""
    now, found = checkout(world), []
    if now not in (before["checkout"], after["checkout"]):
        found += differences({"checkout": now}, before)[:3]
    if cursors(world) != before["cursors"]:
        base = "remote refs/heads/main" if world.hub else "refs/heads/main"
        if delivered(world)[base] == before["delivered"][base]:
            found.append("cursor: it moved, and the base did not")
    return found


def accounts(world, began, booked_before):
    """`began` is what the models themselves said."""
    calls = rows(world, f"SELECT cost FROM calls WHERE id > {booked_before}")
    found = []
    if sum(cost >= PRICE for (cost,) in calls) < len(began):
        found.append(f"spend: {len(began)} calls began, and {calls} are booked")
    if rows(world, "SELECT id FROM runs WHERE held IS NOT NULL"):
        found.append("spend: a run still holds its budget")
    return found


def repeats(began, usual, crashes, since_delivery):
    """A crash may cost the calls of the one run that it cut short, and none once that was delivered."""
    extra = Counter(began) - Counter(usual)
    found = [f"twice: {since_delivery} began after all was delivered"] if since_delivery else []
    if len({work for _, work in extra}) > crashes or any(n > crashes * usual.count(call) for call, n in extra.items()):
        found.append(f"twice: {dict(extra)} more than without a crash")
    return found


def reports(world):
    """Each run is in the night files once, and whole. The steps of a plan share a section."""
    texts = [path.read_text() for path in world.root.glob(".automaton/nights/*.md")]
    told = Counter(work for text in texts for work in re.findall(r"(?m)^### ([NL]-\d+|fix) ", text))
    runs = [json.loads(data) for (data,) in rows(world, "SELECT data FROM runs")]
    found = [
        f"report: it ends in {text[-40:]!r}" for text in texts if text.count("\n# ") + 1 != text.count("\nWritten")
    ]
    for work in {run["work"] for run in runs if not run["plan"] and re.fullmatch(r"[NL]-\d+|fix", run["work"])}:
        own = [run for run in runs if run["work"] == work]
        # One whose delivery had to wait is told again when that is settled, with its new ending.
        endings = Counter(ending for text in texts for ending in re.findall(rf"(?m)^### {work} ([\w-]+)", text))
        kept = Counter(run["outcome"] for run in own)
        if told[work] < len(own) or any(
            endings[ending] != count for ending, count in kept.items() if ending != "error"
        ):
            found.append(f"report: {work} is told as {dict(endings)}, and ran as {dict(kept)}")
    return found
