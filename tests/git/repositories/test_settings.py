"""Users' git settings. The quick part sets them all at once; the long form also sets each alone."""

import pytest

from tests.git.repositories.workflow import Journey, sh
from tests.support.project_fixture import say
from tests.support.sampling import LONG

pytestmark = pytest.mark.proof
# {here} is the test's folder. Its `trap` must never be run by automaton.
LISTED = """
core.autocrlf=true core.safecrlf=warn core.eol=crlf core.fileMode=false core.symlinks=false core.ignoreCase=true
core.quotePath=false core.hooksPath={here}/hooks core.fsmonitor={here}/trap core.excludesFile={here}/ignore
core.abbrev=4 core.pager={here}/trap core.editor={here}/trap core.commentChar=; core.untrackedCache=true
core.splitIndex=true core.logAllRefUpdates=false core.sharedRepository=group feature.manyFiles=true color.ui=always
column.ui=always diff.external={here}/trap diff.noprefix=true diff.renames=copies diff.orderFile={here}/order
diff.context=0 diff.algorithm=patience diff.relative=true diff.suppressBlankEmpty=true log.showSignature=true
log.decorate=full log.follow=true format.pretty=oneline grep.patternType=fixed i18n.commitEncoding=ISO-8859-1
i18n.logOutputEncoding=UTF-16 merge.ff=false merge.conflictStyle=diff3 merge.autoStash=true merge.verifySignatures=true
branch.main.mergeOptions=--squash pull.rebase=true rerere.enabled=true status.showUntrackedFiles=no status.branch=true
submodule.recurse=true fetch.prune=true transfer.fsckObjects=true transfer.hideRefs=refs/heads protocol.version=0
protocol.file.allow=never url.{here}/nowhere/.insteadOf={here}/ safe.bareRepository=explicit branch.sort=-committerdate
uploadpack.packObjectsHook={here}/trap init.templateDir={here} init.defaultBranch=other init.defaultRefFormat=reftable
user.useConfigOnly=true includeIf.gitdir:{here}/.path={here}/included commit.cleanup=strip
"""
SETTINGS = LISTED.split()
HOOKS = ("reference-transaction", "post-merge", "post-checkout", "pre-commit", "post-index-change")
# With both of these, git 2.56 loses its own index.
APART = {"--global": "core.splitIndex=true", "--local": "feature.manyFiles=true"}
CASES = [([each for each in SETTINGS if each != left_out], scope) for scope, left_out in APART.items()]
CASES += [([each], "--global") for each in SETTINGS if LONG]


@pytest.mark.parametrize(("chosen", "scope"), CASES, ids=[it[1] if it[0][1:] else it[0][0] for it in CASES])
def test_settings_change_nothing(world, chosen, scope):
    trap = f'#!/bin/sh\ntest -z "$BY_AUTOMATON" || echo "$0" >> {world.folder}/sprung; exit 1\n'
    hooks = {f"hooks/{name}": trap.replace("exit 1", "") for name in HOOKS}
    world.write({"trap": trap, "ignore": "*.log\n", "order": "*.txt\n", **hooks}, world.folder)
    world.write({"included": "[user]\nname = Zoë\nemail = work@example.com\n"}, world.folder)
    sh(world, "git config --global --remove-section user")
    for each in chosen:
        world.git("config", scope, *each.format(here=world.folder).rsplit("=", 1))
    journey = Journey(world, env={"BY_AUTOMATON": "1"})
    journey.whole() if LONG or scope == "--global" else journey.short()
    assert not (world.folder / "sprung").exists()
    author = "Zoë <work@example.com>" if "includeIf" in str(chosen) else "automaton <automaton@localhost>"
    assert f"author {author}" in world.git("cat-file", "commit", "main")


def test_a_signed_message_keeps_its_encoding_and_ignore_rules_are_found_from_the_root(world):
    signer = '#!/bin/sh\ncat >/dev/null; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2; echo signature\n'
    world.write({"signer": signer, "ignore": "\ufeff*.log\n"}, world.folder)
    settings = {"commit.gpgSign": "true", "gpg.program": str(world.folder / "signer")}
    for each in (settings | {"i18n.commitEncoding": "ISO-8859-1", "core.excludesFile": "../ignore"}).items():
        world.git("config", *each)
    world.agents("touch a.log; echo x >> notes.txt\n" + say(status="done", summary="Café."))
    (run,) = world.json("run", "Add a line", "--project", str(world.root), cwd=world.folder)["runs"]
    world.cli("accept", run["work"])
    assert [each["path"] for each in run["files"]] == ["notes.txt"]
    assert "Café." in world.git("log", "-1", "--encoding=UTF-8", "--format=%b")
