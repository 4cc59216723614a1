"""A recipe from the operator's loop.json."""

import re
import shlex
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import msgspec

from automaton.config.recipe import OwnRecipe
from automaton.config.value_parsers import Unreadable
from automaton.domain.recipe import Detection, Failed, Recipe, Scene
from automaton.text import one_line

_INTERPRETERS = {"py": "python3", "js": "node", "mjs": "node", "sh": "sh"}
_SOURCES = {
    "backlog": "This iteration is for the `work_item` below, from {path}, and for no other item. When it is finished, "
    "tick its box if that file is in the checkout and you may change it.",
    "audit": "This iteration is for the `work_item` below, a finding of automaton's audit, and for no other. Its fix "
    "is addressed to the owner, and automaton's own files are out of your reach. Examine the code that it concerns; "
    "repair what is wrong there if you may edit, and tell the owner what is left for them.",
}
_ONE_ITEM = "This iteration is for the work item below. Judge the change against it, and reject work on other items."


class _Envelope(msgspec.Struct):
    skip: bool
    result: Any = None
    verifier_context: str | None = None


def adjust(base: Recipe, name: str, mine: OwnRecipe) -> Recipe:
    settings, roles = mine.settings, mine.settings.roles
    if mine.faults:
        raise Unreadable(f"its recipe has a fault ({str(mine.faults[0]).partition('. Fix')[0]})", mine.faults[0].fix)
    source = None if settings.work_source.kind == "single" else settings.work_source
    told, checked = (_SOURCES[source.kind].format(path=source.path), _ONE_ITEM) if source else ("", "")
    if settings.detect or (source and base.make):  # these two rest on what its own detector finds
        base = msgspec.structs.replace(base, make=None, verify=None, verify_revision=None, may_use_model=False)
    elif base.make and base.detect and (roles.implement.prompt or roles.implement.model or roles.verify.prompt):
        base = msgspec.structs.replace(base, detect=partial(_for_a_model, base.detect), may_use_model=True)
    return msgspec.structs.replace(
        base,
        name=name,
        description=settings.description or base.description,
        detect=partial(_detect, name, settings.detect, mine.files) if settings.detect else base.detect,
        maker_prompt=_joined(told, base.maker_prompt, roles.implement.prompt),
        checker_prompt=_joined(checked, base.checker_prompt, roles.verify.prompt),
        triage_prompt=_joined(base.triage_prompt, roles.orchestrate.prompt),
        has_triage=bool(roles.orchestrate.prompt or roles.orchestrate.model) or base.has_triage,
        models=roles.models,
        command=tuple(settings.harness.command),
        allowlist=mine.allowlist or base.allowlist,
        source=source or base.source,
        looks_outside=settings.looks_outside or base.looks_outside,
        settings={key: _as_typed(value) for key, value in settings.settings.items()},
    )


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, map(str.strip, parts)))


def _for_a_model(detect: Callable[[Scene], Detection], scene: Scene) -> Detection:
    """Instructions need a model to follow them."""
    return msgspec.structs.replace(detect(scene), needs_model=True)


def _as_typed(value: str | int | list[str]) -> str:
    return "\n".join(f"`{each}`" for each in value) if isinstance(value, list) else str(value)


def _detect(name: str, command: str | list[str], files: Mapping[str, bytes], scene: Scene) -> Detection:
    env = {"AUTOMATON_SINCE": scene.since, "AUTOMATON_HEAD": scene.head}
    out = scene.execute([*_argv(name, command, files), "--scope", "range", "--since", scene.since], files, env)
    cause = ""
    for text in (out, out.strip().rpartition("\n")[2]):
        try:
            said = msgspec.json.decode(text, type=_Envelope)
            return Detection(said.skip, said.result, said.verifier_context)
        except msgspec.DecodeError as error:
            cause = str(error) if isinstance(error, msgspec.ValidationError) else cause
    wanted = 'a JSON object such as {"skip": true}'
    raise Failed(f"The detector printed {one_line(out, 200)!r}, which is not {wanted}. {cause}".strip())


def _argv(name: str, command: str | list[str], files: Mapping[str, bytes]) -> list[str]:
    """A word that names a file beside loop.json stands for the copy of it that was read and trusted."""

    def beside(word: str) -> str | None:
        short = re.sub(rf"(?i)^(.*/)?\.automaton/loops/{re.escape(name)}/|^\./", "", word)
        return short if short in files else None

    def placed(text: str, folder: str) -> str:
        return re.sub(r"[\w./-]+", lambda word: f"{folder}/{s}" if (s := beside(word[0])) else word[0], text)

    if isinstance(command, str) and re.search(r"[|&;<>$`(*\n=]", command):
        # The folder's path may hold a space, so it is quoted wherever the word is not.
        parts = re.split(r"""(\\.|'[^']*'|"(?:[^"\\]|\\.)*")""", command)
        line = "".join(placed(part, "{given}" if index % 2 else '"{given}"') for index, part in enumerate(parts))
        return ["/bin/sh", "-c", line, "detect"]
    words = shlex.split(command) if isinstance(command, str) else command
    argv = [f"{{given}}/{short}" if (short := beside(word)) else word for word in words]
    if (script := beside(words[0])) and not files[script].startswith(b"#!"):
        argv.insert(0, _INTERPRETERS.get(script.rpartition(".")[2], "sh"))
    return argv
