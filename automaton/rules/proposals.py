"""The rules in force, the proposals that wait, and the operator's decisions on them."""

from msgspec import Struct

from automaton import clock
from automaton.config import rules
from automaton.config.project_directory import SIZE_LIMIT, as_text, read_file
from automaton.errors import BadInput, Refusal
from automaton.project import Project
from automaton.rules import paths as place
from automaton.storage.rules import Cited, RuleLog, RuleProposal
from automaton.text import extended, fenced, inert
from automaton.work.spec_builder import untrusted

UNTRUSTED = untrusted(rules.FILE)


class Listed(Struct):
    title: str
    paths: list[str]
    cited: int
    last_cited: str | None


class Settled(Struct):
    id: str
    fate: str
    title: str
    said: str


def listed(project: Project) -> list[Listed]:
    citations = RuleLog(project.journal).citations()
    found = ((rule, citations.get(rule.key, Cited())) for rule in project.control().rules)
    return [Listed(rule.title, rule.paths, cited.count, cited.last) for rule, cited in found]


def waiting(project: Project) -> list[RuleProposal]:
    return RuleLog(project.journal).waiting(project.control().rules)


def paragraph(text: str) -> str:
    """An agent's words as one line, which cannot be a heading, a fence or a rule's scope."""
    line = inert(text, 2 * len(text))
    return f"\\{line}" if line.startswith(("#", "~~~", "---", "===")) else line


def section(proposal: RuleProposal) -> str:
    """As it goes into the rules."""
    scope = f"paths: {', '.join(f'`{each}`' for each in proposal.paths)}\n\n" if proposal.paths else ""
    body = f"{paragraph(proposal.text)}\n\nExample:\n\n{fenced(proposal.example)}"
    return f"## {inert(proposal.title)}\n\n{scope}{body}\n"


def reads_back(proposal: RuleProposal, text: str) -> bool:
    """Whether a file that ends in its section has that rule, as it was proposed."""
    found = rules.parse(rules.FILE, text)[0][-1:]
    wanted = (rules.gist(proposal.title), proposal.paths)
    return any((rule.key, rule.paths) == wanted and paragraph(proposal.text) in rule.text for rule in found)


def accept(project: Project, name: str) -> Settled:
    control, path = project.control(), place.of(project) / rules.FILE
    if rules.FILE in control.untrusted:
        raise Refusal(f"Nothing was changed: {UNTRUSTED}.")
    with project.owed.together():
        proposal, control = _find(project, name), project.control()
        if rules.named(control.rules, proposal.title):
            return _settle(project, proposal, True, f"{control.rules_file} has that rule already.")
        before, said = place.read(project, rules.FILE), f'Added "{proposal.title}" to {path}.'
        if control.rules and control.rules_file not in (rules.FILE, str(path)):  # a new file must not hide them
            before = read_file(project.home / rules.FILE)
            said += f" It begins with a copy of {control.rules_file}, which no longer applies to this project."
        after = extended(before, section(proposal))
        if len(after) > SIZE_LIMIT or not reads_back(proposal, as_text(str(path), after)):
            raise Refusal(f"{path} is too large, or ends in an open comment or code fence. Mend it, and try again.")
        place.write(project, rules.FILE, after)
        project.trust({rules.FILE: after})
        return _settle(project, proposal, True, said)


def reject(project: Project, name: str, why: str) -> Settled:
    with project.journal.db.transaction():
        proposal = _find(project, name)
        if proposal.fate == "accepted" and rules.named(project.control().rules, proposal.title):
            raise Refusal(f"{proposal.id} is in force. Take it out of {place.of(project) / rules.FILE} first.")
        proposal.why = why or proposal.why
        return _settle(project, proposal, False, f'Rejected "{proposal.title}". It will not be proposed again.')


def _find(project: Project, name: str) -> RuleProposal:
    wanted, proposals = rules.gist(name), RuleLog(project.journal).proposals()
    for each in reversed(proposals):
        if wanted in (str(each.number), f"r {each.number}", f"r{each.number}", rules.gist(each.title)):
            return each
    known = ", ".join(each.id for each in waiting(project)) or "none; `automaton rule-scan` makes them"
    raise BadInput(f"There is no proposed rule {name}. Those that wait: {known}.")


def _settle(project: Project, proposal: RuleProposal, accepted: bool, said: str) -> Settled:
    proposal.fate, proposal.settled_at = "accepted" if accepted else "rejected", clock.stamp()
    RuleLog(project.journal).save(proposal)
    return Settled(proposal.id, proposal.fate, proposal.title, said)
