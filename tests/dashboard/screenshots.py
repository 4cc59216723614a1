"""What scripts/screenshot runs."""

import sys
import tempfile
from itertools import product
from pathlib import Path

from tests.dashboard import scenario
from tests.dashboard.server_fixture import PAGES, Served, chromium
from tests.support.paths import REPOSITORY_ROOT
from tests.support.project_fixture import World

README = REPOSITORY_ROOT / "docs/dashboard.png"


def for_readme(browser, served):
    page = browser.new_page(viewport={"width": 1180, "height": 800})
    page.goto(served.link)
    page.get_by_role("link", name="accept 1h30m").click()
    page.wait_for_selector(".diff")
    page.mouse.move(0, 0)
    page.screenshot(path=README)


def of_all(browser, served, folder, state):
    for width, scheme in product((1280, 390), ("light", "dark")):
        page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
        page.goto(served.link)
        paths = {path[1:] or "morning": path for path in PAGES}
        for at, item in enumerate(page.locator("#queue a").all()):
            paths[f"item{at}"] = item.get_attribute("href")
        page.goto(f"{served.url}/nights")
        for run in page.locator("a.line").all()[:1]:
            paths["run"] = run.get_attribute("href")
        for name, path in paths.items():
            page.goto(served.url + path)
            page.screenshot(path=folder / f"{state}-{name}-{width}-{scheme}.png", full_page=True)


def main(folder=None):
    with tempfile.TemporaryDirectory() as full, tempfile.TemporaryDirectory() as empty, chromium() as browser:
        worlds = {"full": scenario.build(Path(full).resolve(), "python3 -m unittest", nights=12)}
        worlds |= {"empty": World(Path(empty).resolve())} if folder else {}
        for state, world in worlds.items():
            try:
                of_all(browser, Served(world), Path(folder), state) if folder else for_readme(browser, Served(world))
            finally:
                world.stop_started()


if __name__ == "__main__":
    main(*sys.argv[1:])
