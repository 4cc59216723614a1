"""The real dashboard on a world, and a real browser to look at it."""

import http.client
import json
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

PAGES = ("/", "/nights", "/loops", "/spend", "/tasks", "/agents")


class Served:
    prefix = ""

    def __init__(self, world, *args, child=None, **options):
        self.child = child or world.start("dashboard", "--json", *args, **options)
        said = "".join(iter(lambda: self.child.stdout.readline() or "}\n", "}\n"))
        assert said, self.child.stderr.read()
        self.link = json.loads(f"{said}}}")["url"]
        parts = urlsplit(self.link)
        self.port, self.origin, self.cookie = parts.port, f"http://{parts.netloc}", ""
        self.welcome = self.ask(f"/?{parts.query}")
        self.cookie = self.welcome.headers["Set-Cookie"].partition(";")[0]
        self.prefix = self.welcome.headers["Location"].rstrip("/")
        self.url = self.origin + self.prefix

    def ask(self, path, form=None, **headers):
        """Request `path` under the session's prefix, which it may already have."""
        return self.request_exact_path(self.prefix + path.removeprefix(self.prefix), form, **headers)

    def request_exact_path(self, path, form=None, **headers):
        """A header that is None is left out."""
        usual = {"Cookie": self.cookie}
        usual |= {} if form is None else {"Origin": self.origin, "Content-Type": "application/x-www-form-urlencoded"}
        given = usual | {name.replace("_", "-"): value for name, value in headers.items()}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        body = None if form is None else urlencode(form)
        connection.request("GET" if form is None else "POST", path, body, {k: v for k, v in given.items() if v})
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def text(self, path):
        response = self.ask(path)
        assert response.status == 200, response.text
        return response.text

    def stop(self):
        """Returns what it wrote to stderr."""
        self.child.terminate()
        return self.child.communicate(timeout=30)[1]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "scripts/test --all installs Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
