"""Every command, in a project that has a year behind it."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import history
from detectors import repository
from rig import Case, Row, Sample

from automaton.cli.context import VERBS
from automaton.tasks import phases

MODULES, COMMITS, RUNS, TASKS, RULES, ORDERS, EDITED = 500, 200, 1500, 100, 10, 10, 10
FILLED = {"implement": "one", "code_review": "two", "bug_find": "two", "adversarial_bug_find": "three"}
AGENT = """#!/bin/sh
prompt=$(cat)
case $AUTOMATON_ROLE in
    checker) echo '{"verdict":"APPROVE","reason":"ok","cost_usd":0.001}' ;;
    rule-scan) echo '{"proposals":PROPOSALS,"cost_usd":0.001}' ;;
    rule-review) echo '{"contradictions":[],"merges":[],"cost_usd":0.001}' ;;
    *) read -r unique </proc/sys/kernel/random/uuid
       case $prompt in *"Keep notes"*) first=$1 ;; *) first=0 ;; esac
       for n in $(seq $first $((first + $1 - 1))); do echo "x = '$unique'" >> src/p$((n / 50))/m$n.py; done
       echo '{"status":"done","summary":"ok","cost_usd":0.001}' ;;
esac
"""
PROPOSALS = [
    {"title": title, "source": "tasks/task-1/VERDICT.md", "pattern": "p", "example": "It was late", "rule": f"{title}."}
    for title in ("Be early", "Say when")
]
CRONTAB = """#!/bin/sh
case $1 in -l) cat "$HOME/table" 2>/dev/null || { echo no crontab for you >&2; exit 1; } ;;
    -r) rm "$HOME/table" ;; *) cat > "$HOME/table" ;; esac
"""
# In the order of a day, so that each finds what it needs. A title is what precedes the bar.
DAY = (
    *("init |", "trust |", "models |", "doctor |", "order | N-01_Edit", "run-night --dry-run |", "run-night |"),
    *("status |", "inbox |", "report |", "log |", "show | N-01", "metrics |", "digest |", "audit |", "check-gate |"),
    *(
        "revise | N-01 More",
        "run ID |",
        "accept | N-01",
        "undo | N-01",
        "run | Edit_again",
        "reject | edit-again --why No",
    ),
    *("pause |", "kill |", "resume |", "loop list |", "loop add | changelog", "task new | fix Mend", "task list |"),
    *("task queue | fix", "task transition | research --task fix", "task claim | --task fix", "rule-scan |"),
    *("rules list |", "rules accept | R-1", "rules reject | R-2", "rule-review |", "cleanup |", "daemon --check |"),
    *("install | --scheduler cron --no-doctor", "uninstall | --scheduler cron", "try |"),
)


def tasks(root: Path, count: int) -> None:
    """Nine in ten are complete, and the rest in review. All are sound, so the audit reads every file."""
    for number in range(count):
        phase = phases.COMPLETE if number % 10 else "code_review"
        files = {phases.ARTIFACTS[each]: "It was late.\nVerdict: PASS\n" for each in phases.before("full", phase)}
        files |= {".state": f"{phase}\n", ".state.task": '{"moved": "2027-03-01T12:00:00+00:00"}', "TASK.md": "Edit.\n"}
        files[".state.models"] = json.dumps(FILLED | {"referee": "four"} if number % 10 else {"implement": "one"})
        (folder := root / f".automaton/tasks/task-{number}").mkdir(parents=True)
        for name, text in files.items():
            (folder / name).write_text(text)


@cache
def _made(scratch: Path, scale: int) -> Case:
    for name, script in (("edit", AGENT.replace("PROPOSALS", json.dumps(PROPOSALS))), ("crontab", CRONTAB)):
        (scratch / "bin" / name).write_text(script)
        (scratch / "bin" / name).chmod(0o755)
    git = repository(scratch / f"aged-{scale}", MODULES * scale, COMMITS * scale)
    git("reset", "-q", "--hard")
    case = Case(scratch, git.cwd)
    case.time("automaton", "init")
    control, names = case.repo / ".automaton", ("one", "two", "three", "four")
    listed = [{"name": name, "provider": "command", "command": ["edit", str(EDITED * scale)]} for name in names]
    (control / "models.json").write_text(json.dumps({"models": listed}))
    (control / "CHARTER.md").write_text("- check: seq 2000\n")
    (control / ".rules.md").write_text("".join(f"## Rule {n}\n\nKeep part {n} tidy.\n\n" for n in range(RULES * scale)))
    later = "".join(f"- [ ] N-9{n} Tidy part {n}\n" for n in range(ORDERS * scale))
    (control / "ORDERS.md").write_text(f"## Later\n{later}\n## Tonight\n")
    history.age(case, case.repo, RUNS * scale)
    tasks(case.repo, TASKS * scale)
    subprocess.run(["cp", "-a", case.folder, f"{case.folder}.made"], check=True)
    return case


def project(scratch: Path, scale: int) -> Case:
    """As it was made, and at the same path."""
    shutil.rmtree((case := _made(scratch, scale)).folder)
    subprocess.run(["cp", "-a", f"{case.folder}.made", case.folder], check=True)
    subprocess.run(["git", "update-index", "-q", "--refresh"], cwd=case.repo, env=case.env, check=True)
    case.time("automaton", "run", "L-01", "--dry-run", codes=(0, 1))
    return case


def day(case: Case) -> dict[str, Sample]:
    found = {}
    for title, _, more in (line.replace(" |", "|").partition("|") for line in DAY):
        words = [word.replace("_", " ") for word in f"{title.replace('ID', 'N-01')} {more}".split()]
        found[title] = case.time("automaton", *words, codes=(0, 1) if title == "audit" else (0,))
    return found


def rows(scratch: Path, repeats: int) -> Iterator[Row]:
    assert {line.split()[0] for line in DAY} | {"dashboard"} == set(VERBS)
    rounds = [[day(project(scratch, scale)) for scale in (1, 10)] for _ in range(repeats)]
    for title in rounds[0][0]:
        yield Row(f"`{title}`", *([each[size][title] for each in rounds] for size in (0, 1)))
