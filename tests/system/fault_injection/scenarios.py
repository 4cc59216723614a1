"""What is going on when the crash comes. Each scene prepares a world, and returns the command to interrupt."""

import json
import shutil
import subprocess

from tests.recipes.test_custom import FOUND
from tests.rules.test_rules import CLEAN, DATED, proposing
from tests.rules.test_rules import task as finished_task
from tests.support.fake_schedulers import stand_in
from tests.support.project_fixture import APPROVE, loop, say

SCENES = {}
NIGHT = ("run-night",)
PRICE = 0.01  # no call costs less
REJECT = say(verdict="REJECT", reason="No.", rejections=[{"issue": "It is askew."}], cost_usd=0.05)
DONE = say(status="done", summary="Made.", cost_usd=0.1)
# A goal names its work as job-X. However often a maker is called, it leaves the same files.
MODEL = f"""#!/bin/sh
prompt=$(cat)
job=${{prompt#*job-}}; job=${{job%%[!a-z]*}}
case $prompt in *"this run is step "*) step=${{prompt#*this run is step }}; step=${{step%% *}};; esac
echo "$AUTOMATON_ROLE job-$job" > PIPE
set -e
case $AUTOMATON_ROLE in
rule-scan) {proposing(DATED)};;
rule-review) {CLEAN};;
maker|implement)
    case $job:$prompt in retried:*askew*) echo straight;; retried:*|refused:*) echo bent;; *) cat input.txt;;
    esac > "$job$step.txt"
    if [ "$job" = wide ]; then
        rm -rf old.txt shape; mkdir -p new/deep shape; echo inner > shape/inner; ln -sf notes.txt link
        for n in 1 2 3 4 5 6; do (cat input.txt; seq $n 2000) > part$n.txt; cat input.txt > new/deep/$n; done
    fi
    {DONE};;
*) if grep -qs bent "$job.txt"; then {REJECT}else {APPROVE}; fi;;
esac
"""


def scene(function):
    SCENES[function.__name__.replace("_", "-")] = function
    return function


def furnish(world):
    """Two models, and an operator with staged, edited, untracked and stashed work."""
    world.write({"agents/any": MODEL.replace("PIPE", str(world.pipe))}, world.folder)
    listed = [{"name": name, "provider": "command", "command": [str(world.folder / "agents/any")]} for name in "ab"]
    world.control("models.json", json.dumps({"default": "a", "models": listed}))
    world.charter(read_paths=world.pipe.parent, check="test -s notes.txt", max_attempts=2, night_orders_per_night=5)
    names = ["input.txt", "old.txt", "shape", "mine.txt", *(f"part{n}.txt" for n in range(1, 7))]
    world.commit("chore: more", dict.fromkeys(names, "as it was\n"))
    world.write({"mine.txt": "stashed\n"})
    world.git("stash", "-q")
    world.write({"mine.txt": "staged\n", "untracked.txt": "untracked\n"})
    world.git("add", "mine.txt")
    world.write({"mine.txt": "edited\n"})


def advance(world, text="moved\n"):
    world.write({"input.txt": text})
    world.git("commit", "-qm", "feat: the operator's", "input.txt")


def detecting(world, **fields):
    world.control("loops/docs/loop.json", json.dumps({"detect": "detect.sh"}))
    world.control("loops/docs/detect.sh", FOUND)
    world.loops(loop(uses="docs", iteration="Do job-wide.", **fields))


def proposed(world):
    world.orders("N-01 Do job-wide")
    world.cli(*NIGHT)


def earned(world, **fields):
    fields |= {"level": "L3", "allowlist": "*.txt, new/, shape, link"}
    detecting(world, **fields | {"delivery": "branch"})
    for day in (1, 4, 7, 10, 13):
        advance(world, f"day {day}\n")
        world.at(day).cli(*NIGHT)
        world.cli("accept", "L-01")
    advance(world)
    detecting(world.at(16), **fields)


@scene
def orders(world):
    world.orders("N-01 Do job-retried", "N-02 Do job-refused")
    return NIGHT


@scene
def loop_with_cursor(world):
    detecting(world)
    return NIGHT


@scene
def plan(world):
    world.write({"PLAN.md": "# The shed\n- [ ] Build part 1\n- [ ] Build part 2\n"})
    world.orders("N-01 Do job-plan", plan="PLAN.md")
    return NIGHT


@scene
def unattended_task(world):
    world.cli("task", "new", "fix", "Do job-task", "--track", "quick", "--queue")
    return NIGHT


@scene
def landing(world):
    earned(world)
    return NIGHT


@scene
def push(world):
    earned(world, delivery="push")
    world.git("push", "-q")
    return NIGHT


@scene
def open_pr(world):
    world.git("push", "-q")
    world.orders("N-01 Do job-pull", delivery="open_pr")
    return NIGHT


@scene
def accept(world):
    detecting(world)
    world.cli(*NIGHT)
    return "accept", "L-01"


@scene
def accept_moved(world):
    proposed(world)
    advance(world)
    return "accept", "N-01"


@scene
def undo(world):
    proposed(world)
    world.cli("accept", "N-01")
    return "undo", "N-01", "--why", "No."


@scene
def reject(world):
    proposed(world)
    world.git("pack-refs", "--all")
    return "reject", "N-01", "--why", "No."


@scene
def revise(world):
    proposed(world)
    return "revise", "N-01", "More."


@scene
def task_new(world):
    return "task", "new", "fix", "Do job-task", "--track", "quick", "--queue"


@scene
def transition(world):
    world.cli(*task_new(world))
    for phase, paper in (("implement", "IMPLEMENTATION"), ("code_review", "CODE_REVIEW"), ("referee", "VERDICT")):
        world.cli("task", "transition", phase, "--task", "fix")
        world.control(f"tasks/fix/{paper}.md", "Verdict: FAIL\n")
    return "task", "transition", "implement", "--task", "fix"


@scene
def rule_scan(world):
    finished_task(world, implement="a")
    world.control("tasks/fix/.state.task", '{"track": "quick"}')
    for paper in ("IMPLEMENTATION", "CODE_REVIEW"):
        world.control(f"tasks/fix/{paper}.md", "Done.\n")
    return ("rule-scan",)


@scene
def rules_accept(world):
    world.cli(*rule_scan(world))
    world.control(".rules.md", "## Keep notes short\nOne line each.\n")
    world.git("add", "-f", ".automaton/.rules.md")
    world.cli("trust")
    return "rules", "accept", "R-1"


@scene
def rule_review(world):
    world.control(".rules.md", "## Keep notes short\nOne line each.\n")
    return ("rule-review",)


@scene
def install(world):
    stand_in(world)
    return "install", "night", "--scheduler", "systemd", "--no-doctor"


@scene
def reinstall(world):
    world.cli(*install(world))
    return "install", "night", "--scheduler", "launchd", "--no-doctor"


@scene
def install_cron(world):
    stand_in(world)
    world.write({"table": "0 5 * * * backup\n"}, world.folder)
    (world.outer / "cron").symlink_to(shutil.which("sleep"))  # the audit looks for a process of this name
    world.started.append(subprocess.Popen([world.outer / "cron", "3000"]))
    # As a real crontab does, it replaces the table in one step.
    atomic = (world.bin / "crontab").read_text().replace('cat > "$F/table"', 'cat > "$F/new" && mv "$F/new" "$F/table"')
    world.write({"crontab": atomic}, world.bin)
    return "install", "night", "--scheduler", "cron", "--no-doctor"


@scene
def uninstall(world):
    world.cli(*install(world))
    return ("uninstall",)


@scene
def cleanup(world):
    rule_scan(world)
    world.orders("N-01 Do job-refused")
    world.cli(*NIGHT)
    world.orders("N-02 Do job-wide")
    world.at("2027-04-10T23:00").cli(*NIGHT)
    return ("cleanup",)


@scene
def init(world):
    """After `git clean -x`, when the home has the only copy of the control files."""
    world.cli("order", "Do job-first")
    world.cli("status")
    world.git("clean", "-qfdx", ".automaton")
    return "init", "--no-check"


@scene
def order(world):
    """The first command that this project and this home ever see."""
    world.git("clean", "-qfdx", ".automaton")
    return "order", "Do job-first"


ON_GITHUB = ("push", "open-pr")
# The audit is right to name a half-made installation until the command is given again.
HALF_WAY = ("install", "reinstall", "install-cron", "uninstall")
