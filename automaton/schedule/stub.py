"""The script that a unit starts. It brings all of its environment, since a scheduler gives next to none."""

import os
import shlex
from pathlib import Path

from automaton.config.home_directory import PROXIES
from automaton.schedule import jobs
from automaton.schedule.base import DOCTOR, Unit, fill
from automaton.secrets import without_login

# Places and preferences only. No key is ever among them.
CARRIED = (
    *("USER", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "PYTHONPATH", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME", "GH_CONFIG_DIR", "GIT_CONFIG_GLOBAL"),
    *("RUSTUP_HOME", "CARGO_HOME", "GOROOT", "GOPATH", "GOMODCACHE", "JAVA_HOME", "NVM_DIR", "PNPM_HOME", "PYENV_ROOT"),
    *("MISE_DATA_DIR", "ASDF_DATA_DIR", "VOLTA_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *("RUSTUP_TOOLCHAIN", "GOTOOLCHAIN", "GOFLAGS", "GOEXPERIMENT", "CGO_ENABLED", "GOPROXY", "GOPRIVATE", "GONOSUMDB"),
    *("GOSUMDB", "GOINSECURE", "COREPACK_HOME", "UV_PYTHON_INSTALL_DIR", "PYTHONUSERBASE", "POETRY_VIRTUALENVS_PATH"),
    *("npm_config_registry", "NPM_CONFIG_REGISTRY", "PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "CODEX_CA_CERTIFICATE", "COPILOT_GH_HOST", "GH_HOST", "OPENCODE_CONFIG"),
    # Without these, a night would fall back to another account than the one that the CLI uses by itself.
    *(f"CLAUDE_CODE_USE_{name}" for name in ("BEDROCK", "MANTLE", "VERTEX", "FOUNDRY")),
    *("CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "GOOGLE_GENAI_USE_VERTEXAI"),
    *PROXIES,
)


def path(home: Path, job: jobs.Job, template: str) -> Path:
    return home / "stubs" / f"automaton-{job.name}{Path(template).suffix}"


def diagnosis(home: Path) -> Path:
    return jobs.folder(home) / f"{DOCTOR}.out"


def text(unit: Unit, template: str) -> bytes:
    variables = carried() | {"HOME": str(Path.home()), "AUTOMATON_HOME": str(unit.home), "PATH": _search_path()}
    places = {"python": unit.python, "log": jobs.log(unit.home, unit.job.name), "diagnosis": diagnosis(unit.home)}
    if template.endswith(".sh"):
        values = {name: shlex.quote(str(place)) for name, place in places.items()}
        values["variables"] = "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items())
        values["poll"] = shlex.join(unit.job.poll)
    else:
        values = {name: ascii(str(place)) for name, place in places.items()}
        values |= {"variables": ascii(variables), "poll": ascii(unit.job.poll)}
    return os.fsencode(fill("stubs", template, log_limit=jobs.LOG_LIMIT, **values))


def carried() -> dict[str, str]:
    return {
        name: without_login(os.environ[name]) for name in CARRIED if os.environ.get(name) and not has_password(name)
    }


def has_password(name: str) -> bool:
    return name in PROXIES and "@" in os.environ.get(name, "")


def _search_path() -> str:
    folders = [each for each in os.environ.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(each)]
    # fnm's folder is a link that goes with its shell.
    folders = [os.path.realpath(each) if "fnm_multishells" in each else each for each in folders]
    # The environment that happens to be active must not supply every project's python.
    active = os.environ.get("VIRTUAL_ENV")
    return os.pathsep.join(sorted(dict.fromkeys(folders), key=lambda each: os.path.dirname(each) == active))
