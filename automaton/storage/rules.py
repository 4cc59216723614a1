"""What the journal holds about rules: the failures they come from, proposals, citations, and who did which job."""

from collections.abc import Iterable
from typing import Literal, TypeVar

from msgspec import Struct, json

from automaton import clock
from automaton.config.rules import Rule, gist
from automaton.domain.work_state import Decision
from automaton.storage.project_store import Journal

# The ids of the rule jobs' runs. No order or loop can have an underscore in its own.
WORK = {"rule-scan": "rule_scan", "rule-review": "rule_review"}
LIVE_CALL = "doctor_live"
ERRANDS = (*WORK.values(), LIVE_CALL)
T = TypeVar("T")


class Failure(Struct):
    """A checker's rejection. A run keeps only its last attempt's."""

    source: str
    text: str
    authors: list[str]


class RuleProposal(Struct, kw_only=True):
    number: int = 0
    title: str
    source: str
    pattern: str
    example: str
    text: str
    paths: list[str] = []
    model: str = ""
    at: str = ""
    fate: Literal["waiting", "accepted", "rejected"] = "waiting"
    settled_at: str = ""
    why: str = ""

    @property
    def id(self) -> str:
        return f"R-{self.number}"


class RuleJob(Struct):
    """One answer of a rule agent."""

    role: str
    at: str
    run: int
    models: list[str]
    opposed: dict[str, list[str]]  # role: the models whose work it judged
    proposed: int = 0


class Cited(Struct):
    count: int = 0
    last: str | None = None


class RuleLog:
    def __init__(self, journal: Journal) -> None:
        self.db, self.project = journal.db, journal.project

    def add(self, record: Failure | RuleJob) -> None:
        self._put(type(record), self._next(type(record)), record)

    def save(self, proposal: RuleProposal) -> None:
        proposal.number = proposal.number or self._next(RuleProposal)
        self._put(RuleProposal, proposal.number, proposal)

    def proposals(self) -> list[RuleProposal]:
        return list(self._all(RuleProposal).values())

    def waiting(self, in_force: Iterable[Rule]) -> list[RuleProposal]:
        """One that the operator has copied into the rules by hand is settled."""
        known = {rule.key for rule in in_force}
        return [each for each in self.proposals() if each.fate == "waiting" and gist(each.title) not in known]

    def jobs(self) -> list[RuleJob]:
        return list(self._all(RuleJob).values())

    def failures(self) -> dict[int, Failure]:
        return self._all(Failure)

    def reasons(self) -> list[tuple[int, str, Decision]]:
        """Each time that the operator said what was wrong with a change, with its number and its work."""
        query = """SELECT id, work, data FROM decisions
                   WHERE project = ? AND json_extract(CAST(data AS TEXT), '$.why') != '' ORDER BY id"""
        rows = self.db.rows(query, self.project)
        found = ((number, work, json.decode(data, type=Decision)) for number, work, data in rows)
        return [each for each in found if each[2].kind in ("explained", "revised", "undone")]

    def scanned(self) -> set[str]:
        return {key for (key,) in self.db.rows("SELECT key FROM scanned WHERE project = ?", self.project)}

    def mark_scanned(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.db.rows("INSERT OR IGNORE INTO scanned VALUES (?, ?)", self.project, key)

    def cite(self, rule: str) -> None:
        query = "INSERT INTO citations VALUES (?1, ?2, 1, ?3) ON CONFLICT (project, rule) DO UPDATE"
        self.db.rows(f"{query} SET count = count + 1, last = ?3", self.project, rule, clock.stamp())

    def citations(self) -> dict[str, Cited]:
        rows = self.db.rows("SELECT rule, count, last FROM citations WHERE project = ?", self.project)
        return {rule: Cited(count, last) for rule, count, last in rows}

    def _all(self, kind: type[T]) -> dict[int, T]:
        query = "SELECT number, data FROM rule_records WHERE project = ? AND kind = ? ORDER BY number"
        return {
            number: json.decode(data, type=kind) for number, data in self.db.rows(query, self.project, _KINDS[kind])
        }

    def _next(self, kind: type) -> int:
        query = "SELECT max(number) FROM rule_records WHERE project = ? AND kind = ?"
        return int(self.db.rows(query, self.project, _KINDS[kind])[0][0] or 0) + 1

    def _put(self, kind: type, number: int, record: Struct) -> None:
        query = "REPLACE INTO rule_records VALUES (?, ?, ?, ?)"
        self.db.rows(query, self.project, _KINDS[kind], number, json.encode(record))


_KINDS: dict[type, str] = {Failure: "failure", RuleProposal: "proposal", RuleJob: "job"}
