"""Go: its installation and module cache are lent, and it is told to fetch nothing."""

import json
from functools import cache
from pathlib import Path

from automaton.environment.toolchain_config import Downloads, Kit, ask
from automaton.secrets import without_login

_KEPT = ("GOFLAGS", "GOEXPERIMENT", "CGO_ENABLED", "GOPRIVATE", "GONOSUMDB", "GOSUMDB", "GOINSECURE")


def add(kit: Kit, downloads: Downloads | None) -> None:
    if not (found := kit.find("go")) or not (settings := _settings(found, kit.root)):
        return
    root, modules = Path(settings["GOROOT"]), Path(settings["GOMODCACHE"])
    kit.programs.append(own if (own := root / "bin" / found.name).exists() else found)
    kit.path.insert(0, kit.programs[-1].parent)
    # cache/vcs holds clones, whose remote addresses may have a password.
    kit.lend(root, modules / "cache/download", *(path for path in modules.glob("*") if path.name != "cache"))
    kit.env |= {name: settings[name] for name in _KEPT if settings.get(name)}
    # Go would reuse a test's result even if a script or a server that the test uses has changed.
    kit.env["GOFLAGS"] = f"-count=1 {settings['GOFLAGS']}".strip()
    place = downloads.place("go") if downloads else None
    kit.env |= {"GOROOT": str(root), "GOMODCACHE": str(place or modules), "GOTOOLCHAIN": "local", "GOPROXY": "off"}
    kit.caches.append("GOCACHE")
    if downloads and downloads.filling:
        sources = [(modules / "cache/download").as_uri(), *proxies(kit)]
        kit.env |= {"GOPROXY": ",".join(sources), "GOBIN": str(downloads.folder / "bin")}
        kit.lend(*(Path(each.removeprefix("file://")) for each in sources[1:] if each.startswith("file://")))


def proxies(kit: Kit) -> list[str]:
    """Without `direct`: a module's own host is no registry."""
    listed = ask([found, "env", "GOPROXY"], Path(kit.root.anchor)) if (found := kit.find("go")) else ""
    return [without_login(each) for each in listed.replace("|", ",").split(",") if "://" in each]


@cache
def _settings(program: Path, root: Path) -> dict[str, str]:
    """In the project, Go answers for the release that go.mod names, if the user has that."""
    argv = (program, "env", "-json", "GOROOT", "GOMODCACHE", *_KEPT)
    return dict(json.loads(ask(argv, root, GOPROXY="off") or ask(argv, root, GOTOOLCHAIN="local") or "{}"))
