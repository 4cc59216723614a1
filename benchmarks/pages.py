"""Each page of the dashboard, over the project that the verbs are timed in."""

import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import psutil
from rig import Case, Row, Sample
from verbs import project

PAGES = (
    "/",
    "/nights",
    "RUN",
    "/loops",
    "/spend",
    "/spend?nights=90",
    "/tasks",
    "/agents",
    "/api/phase-roles",
    "/api/scheduled",
)


class Server:
    def __init__(self, case: Case) -> None:
        argv = [case.scratch / "automaton/bin/automaton", "dashboard"]
        self.child = subprocess.Popen(argv, cwd=case.repo, env=case.env, stdout=subprocess.PIPE, text=True)
        link = self.child.stdout.readline().split()[-1]
        self.opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())
        first_page = self.opener.open(link)
        self.url = first_page.url.rstrip("/")
        self.run = re.search(r'href="[^"]*?(/runs/[^"]*)"', first_page.read().decode())[1]

    def time(self, path: str) -> Sample:
        began = time.perf_counter()
        page = self.opener.open(self.url + path.replace("RUN", self.run)).read()
        seconds = time.perf_counter() - began
        assert b"cannot be shown" not in page
        return seconds, psutil.Process(self.child.pid).memory_info().rss / 2**20


def rows(scratch: Path, repeats: int) -> Iterator[Row]:
    servers = [Server(project(scratch, scale)) for scale in (1, 10)]
    try:
        for path in PAGES:
            pairs = [[server.time(path) for server in servers] for _ in range(5 * repeats)]
            yield Row("A run's page" if path == "RUN" else f"`{path}`", *map(list, zip(*pairs, strict=True)))
    finally:
        for server in servers:
            server.child.terminate()
            server.child.wait()
