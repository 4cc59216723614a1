"""Each detector alone, on a branch whose commits all lie after the cursor."""

import json
import os
import threading
import time
from collections.abc import Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from replay import detect
from rig import Row, Sample

from automaton.config import backlog
from automaton.domain.run import Evidence
from automaton.git.command import Git, users_environment

FILES, COMMITS, REPEATS = 150, 40, 7
RECIPES = ("changelog", "docs-updater", "refactor", "tech-debt", "api-docs", "ci-sweeper")


def module(number: int, version: int) -> str:
    body = "".join(f"    if x == {number + n}:\n        x += {n}\n" for n in range(22 if number % 10 == 0 else 6))
    return f"# TODO: part {number}\ndef step_{number}_v{version}(x):\n{body}    return x\n"


def spec(routes: int, field: str) -> str:
    schema = {"properties": {"id": {"type": "string"}, field: {"type": "string"}}}
    paths = {f"/things{n}": {"get": {"responses": {"200": {"schema": schema}}}} for n in range(routes)}
    return json.dumps({"openapi": "3.0.0", "paths": paths})


def repository(root: Path, files: int, commits: int) -> Git:
    """Each commit renames a function that a doc mentions, and the last changes every operation of the API."""
    first = {f"src/p{n // 50}/m{n}.py": module(n, 0) for n in range(files)}
    first |= {f"docs/d{n}.md": f"Call `step_{n}_v0`.\n\n## GET /things{n}\n\n- `old`: a string\n" for n in range(files)}
    trees = [first | {"openapi.json": spec(files, "old")}]
    trees += [{f"src/p{n % files // 50}/m{n % files}.py": module(n % files, n + 1)} for n in range(commits)]
    trees[-1]["openapi.json"] = spec(files, "new")
    stream = ""
    for number, tree in enumerate(trees):
        stream += f"commit refs/heads/main\ncommitter A <a@example.com> {1_700_000_000 + number} +0000\n"
        stream += f"data <<END\nRename step {number}\nEND\n"
        stream += "".join(f"M 644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in tree.items())
    root.mkdir()
    git = Git(root, users_environment())
    git("init", "-q", "--initial-branch=main")
    git("fast-import", "--quiet", stdin=stream.encode())
    return git


def timed(call) -> list[Sample]:
    samples = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        call()
        samples.append((time.perf_counter() - began, 0.0))
    return samples


def of_recipe(git: Git, name: str) -> list[Sample]:
    """The check is a stand-in that takes no time, and fails on the newer half of the commits."""
    commits = git.line("rev-list", "main").split()
    red = set(commits[: len(commits) // 2])

    def check(commit: str) -> Evidence:
        return Evidence("check", int(commit in red), 0, "")

    call = partial(detect, git, name, commits[-1], commits[0], check=check)
    assert not call().skip, name
    return timed(call)


def of_source(git: Git, items: int) -> list[Sample]:
    class Feed(BaseHTTPRequestHandler):
        def do_GET(self):
            entries = "".join(f"<item><title>News {n}</title></item>" for n in range(items))
            self.wfile.write(f"HTTP/1.0 200 OK\r\n\r\n<rss><channel>{entries}</channel></rss>".encode())

    os.environ["no_proxy"] = "*"
    with HTTPServer(("127.0.0.1", 0), Feed) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {"urls": [f"http://127.0.0.1:{server.server_port}/"]}
        samples = timed(partial(detect, git, "source-watch", "main", "main", settings=settings))
        server.shutdown()
    return samples


def of_backlog(items: int) -> list[Sample]:
    text = "".join(f"- [ ] Do thing {n}\n" for n in range(items))
    return timed(lambda: list(backlog.open_items(text)))


def rows(scratch: Path, repeats: int) -> Iterator[Row]:
    repos = [repository(scratch / f"detected-{scale}", FILES * scale, COMMITS * scale) for scale in (1, 10)]
    for name in RECIPES:
        yield Row(f"`{name}`; {2 * FILES} files and {COMMITS} commits", *(of_recipe(git, name) for git in repos))
    yield Row("`source-watch`; 400 entries", of_source(repos[0], 400), of_source(repos[0], 4000))
    yield Row("`build`; 1,000 items", of_backlog(1000), of_backlog(10_000))
