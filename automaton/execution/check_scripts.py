"""Find the package scripts and make recipes that a command of a check runs."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable

from msgspec import Struct

ReadFile = Callable[[str], str | None]
_WORKSPACE_OPTIONS = re.compile(r"-r|-ws?|-F|-C|--(recursive|workspaces?|filter|prefix|dir|cwd)(=.*)?|workspaces?")
_MAKE_RULE = re.compile(r"(?m)^([^\s:=#][^:=\n]*):(?!=)([^\n#]*).*((?:\n+(?:#.*\n)*\t(?:.*\\\n)*.*)*)")
_MAKE_VARIABLE = re.compile(r"(?m)^(?:export )?(\w+)[ \t]*[:?]*=[ \t]*([^#\n]*)")
_MAX_EXPANSION_DEPTH = 4
_MAX_RECIPE_LENGTH = 10_000


class Script(Struct):
    source: str  # Exactly as the package manager or make passes it to `sh -c`.
    directory: str
    is_main: bool  # False for a `pre` or `post` script, and for a recipe line other than the goal's last.
    ignores_errors: bool = False


def list_package_scripts(
    arguments: list[str], directory: str, read_file: ReadFile, list_manifests: Callable[[], Iterable[str]]
) -> list[Script]:
    """Return the scripts that npm, pnpm or Yarn runs for `arguments` in `directory`."""
    if "script-shell" in (read_file(posixpath.join(directory, ".npmrc")) or ""):
        return []
    separator_index = arguments.index("--") if "--" in arguments else len(arguments)
    options = arguments[1:separator_index]
    forwarded = arguments[separator_index + 1 :]
    names = {"test" if option == "t" else option for option in options}
    directories = [directory]
    if any(_WORKSPACE_OPTIONS.fullmatch(option) for option in options):
        directories = [posixpath.dirname(path) for path in list_manifests() if path.endswith("package.json")]
    scripts = []
    for package_directory in directories:
        for name, source in _load_scripts(read_file(posixpath.join(package_directory, "package.json"))).items():
            if name in names:
                scripts.append(Script(" ".join([source, *forwarded]), package_directory, is_main=True))
            elif re.sub("^(pre|post)", "", name) in names:
                scripts.append(Script(source, package_directory, is_main=False))
    return scripts


def _load_scripts(manifest: str | None) -> dict[str, str]:
    try:
        scripts = json.loads((manifest or "{}").lstrip("\ufeff"))["scripts"]
        return {name: source for name, source in scripts.items() if isinstance(source, str)}
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return {}


def list_make_recipes(arguments: list[str], directory: str, read_file: ReadFile) -> list[Script]:
    """Return the recipe lines of the goals in `arguments` and of their prerequisites.

    Only plain variables are expanded. A line that make expands differently does not match, and runs unchanged.
    """
    if "-C" in arguments[:-1]:
        directory = posixpath.join(directory, arguments[arguments.index("-C") + 1])
    texts = (read_file(posixpath.join(directory, name)) for name in ("GNUmakefile", "makefile", "Makefile"))
    makefile = next(filter(None, texts), "")
    if re.search(r"\.ONESHELL|\.SHELLFLAGS|^[-s]?include\b|^\W*(export )?SHELL\b", makefile, re.MULTILINE):
        return []  # The recipes may need another shell than /bin/sh.
    variables = {"MAKE": "make"} | dict(_MAKE_VARIABLE.findall(makefile))
    rules = [(targets.split(), needed.split(), recipe) for targets, needed, recipe in _MAKE_RULE.findall(makefile)]
    all_targets = [target for targets, _, _ in rules for target in targets if not target.startswith(".")]
    goals = [argument for argument in arguments[1:] if argument in all_targets] or all_targets[:1]
    pending = list(goals)
    visited = set()
    scripts = []
    while pending:
        if (target := pending.pop()) in visited:
            continue
        visited.add(target)
        for _, prerequisites, recipe in (rule for rule in rules if target in rule[0]):
            pending += prerequisites
            lines = re.findall(r"(?m)^\t([ \t@+-]*)((?:.*\\\n)*.*)", recipe)
            for number, (prefix, line) in enumerate(lines, 1):
                source = _expand_variables(line.replace("\\\n\t", "\\\n"), variables)
                is_main = target in goals and number == len(lines)
                scripts.append(Script(source, directory, is_main, ignores_errors="-" in prefix))
    return scripts


def _expand_variables(line: str, variables: dict[str, str]) -> str:
    for _ in range(_MAX_EXPANSION_DEPTH):
        line = re.sub(r"\$\$|\$[({](\w+)[)}]", lambda match: variables.get(match[1], match[0]), line)
        line = line[:_MAX_RECIPE_LENGTH]
    return line.replace("$$", "$").lstrip()
