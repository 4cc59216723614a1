"""One scene's trials, in the namespaces that launch.py makes. It prints what came of them as JSON."""

import copy
import json
import re
import sys
from contextlib import ExitStack
from pathlib import Path
from random import Random

from tests.system.fault_injection import invariants, kill_points
from tests.system.fault_injection.isolated_filesystem import Stage, cut_power, preload, survivors
from tests.system.fault_injection.scenarios import HALF_WAY, NIGHT, ON_GITHUB, SCENES, furnish

# Every run also kills right after these effects, each of which is only half of a change.
PINNED = {
    "orders": [r"'update-ref'"],
    "unattended-task": [r"os.rename.*VERDICT", r"open.*nights/"],
    "undo": [r"'merge'"],
    "task-new": [r"os.rename.*TASK.md"],
    "transition": [r"os.(rename|remove).*CODE_REVIEW"],
    "rule-scan": [r"os.rename.*RULE_PROPOSALS"],
    "rules-accept": [r"os.rename.*project/.automaton/.rules.md"],
    "init": [r"os.rename.*project/.automaton/CHARTER"],
}


class Trials:
    def __init__(self, world, name):
        self.world, self.name = world, name
        self.args, self.now = SCENES[name](world), world.env["AUTOMATON_NOW"]
        world.keep()
        self._issues = copy.deepcopy(world.hub.issues) if world.hub else None
        self.reset()
        self.before = invariants.view(world)
        self.booked = len(invariants.rows(world, "SELECT id FROM calls"))
        self.course = kill_points.Course(world, self.args)
        self.after, self.usual = invariants.view(world), world.heard()
        assert self.course.done.returncode == 0, self.course.done
        assert self.after != self.before or self.usual, "the scene does nothing"
        assert not (found := self.verdict(self.usual, [], 0)), found

    def reset(self):
        cut_power()
        self.world.at(self.now).restore()
        if self.world.hub:
            self.world.hub.issues = copy.deepcopy(self._issues)

    def wanted(self):
        at_l3 = self.name in ("landing", "push")
        return invariants.as_proposal(self.world, self.before, self.after) if at_l3 else self.after

    def killed(self, random, blow=None):
        """None if the command had ended before the kill."""
        world, blow = self.world, blow or self.course.moment(random)
        if not kill_points.kill(world, self.args, **blow):
            return None
        kills = [blow]
        if random.random() < 0.25:
            args = self.args if self.args == NIGHT else ("status",)
            again = {"effect": random.randint(1, 25), "delay": random.choice([0, 0.002]), "everything": True}
            kills += [again] * kill_points.kill(world, args, **again)
        return kills, self.recover(len(kills), looks_first=self.args != NIGHT or random.random() < 0.5)

    def filled(self, random):
        world, disk, spare = self.world, random.choice(["home", "project"]), random.choice([0, 0, 1, 2, 5, 12])
        blow = {"disk": disk, "effect": random.choice([1, *[self.course.effect(random)] * 5]), "spare": spare}
        done = world.attempt(*self.args, act=kill_points.at_effect(blow["effect"], lambda: world.fill(disk, spare)))
        world.free()
        unclear = done.returncode and (
            not re.search("disk.* is full|No space left", done.stdout) or "Traceback" in done.stdout
        )
        found = [f"unclear: {done.stdout[-500:]}"] if unclear else []
        blow["felt"] = bool(done.returncode)
        return [blow], found + self.recover(1, looks_first=True, tomorrow=self.args == NIGHT)

    def recover(self, crashes, looks_first, tomorrow=False):
        """As an operator would: look, and give the command again unless it is seen to have worked."""
        world, found = self.world, []
        if looks_first:
            if (looked := world.attempt("status")).returncode:
                found.append(f"status: {looked.stdout[-300:]}")
            survivors()
            found += invariants.at_rest(world) + invariants.whole_or_nothing(world, self.before, self.after)
            found += [] if self.name in (*HALF_WAY, "init") else invariants.audit(world)
        seen, began = invariants.view(world) if looks_first else None, world.heard()
        was_delivered = seen and self.before["delivered"] != seen["delivered"] == self.after["delivered"]
        is_seen = seen == self.after or (was_delivered and self.args[0] in ("accept", "undo"))
        if self.args[0] in ("run-night", "rule-scan", "rule-review", "install") or not is_seen:
            again = world.attempt(*self.args)
            if again.returncode and "fix is already in implement" not in again.stdout:
                found.append(f"again: {again.stdout[-400:]}")
        if tomorrow and invariants.delivered(world) != self.wanted()["delivered"]:  # a run that failed has had its turn
            world.at(int(self.now[8:10]) + 1).attempt(*NIGHT)
        later = world.heard()
        paid_again = later if was_delivered and self.name not in ("orders", "plan") else []
        return found + self.verdict(began + later, paid_again, crashes)

    def verdict(self, began, since_delivery, crashes):
        world = self.world
        return [
            *invariants.at_rest(world),
            *invariants.differences(invariants.view(world), self.wanted())[:5],
            *invariants.accounts(world, began, self.booked),
            *invariants.repeats(began, self.usual, crashes, since_delivery),
            *invariants.reports(world),
            *invariants.audit(world),
        ]


def staged(stack, folder, name):
    preload()
    world = Stage(folder)
    world.hub = None
    if name in ON_GITHUB:
        from tests.support.fake_github import serving

        world.cli("status")
        world.hub = stack.enter_context(serving(world))
    furnish(world)
    return Trials(world, name)


def run(folder, name, kills, fills, seed):
    result = {"scene": name, "kills": 0, "of_recovery": 0, "fills": 0, "felt": 0, "failures": []}
    with ExitStack() as stack:
        trials = staged(stack, folder, name)
        for pattern in PINNED.get(name, ()):
            trials.reset()
            struck, found = trials.killed(Random(0), {"effect": trials.course.after(pattern), "everything": False})
            result["kills"] += 1
            result["failures"] += [{"blows": struck, "found": found}] if found else []
        for kind, wanted, trial in (("kills", kills, trials.killed), ("fills", fills, trials.filled)):
            for number in range(5 * wanted):
                if result[kind] < wanted:
                    trials.reset()
                    if ended := trial(Random(f"{seed} {name} {kind} {number}")):
                        struck, found = ended
                        result[kind] += 1
                        result["of_recovery"] += len(struck) - 1
                        result["felt"] += struck[0].get("felt", 0)
                        result["failures"] += [{"blows": struck, "found": found}] if found else []
    return result


if __name__ == "__main__":
    print(json.dumps(run(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))))
