"""Every page and every action, in Chromium, on what real nights left."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.dashboard import scenario
from tests.dashboard.server_fixture import PAGES, Served, chromium
from tests.rules.test_rules import agents, task
from tests.support.project_fixture import APPROVE, EDIT, World, loop, say, wait_for

pytestmark = pytest.mark.heavy
expect.set_options(timeout=30_000)
MARKUP = "<img src=x onerror=alert(1)><b>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens a world's dashboard. The test fails on any console error, alert or request to another address."""
    context, troubles, worlds = browser.new_context(), [], []

    def opened(world, **options):
        worlds.append(world)
        page = context.new_page()
        page.served = served = Served(world, **options)
        page.on("console", lambda said: said.type in ("error", "warning") and troubles.append(said.text))
        page.on("pageerror", troubles.append)
        page.on("dialog", lambda alert: troubles.append(alert.dismiss()))
        page.on("request", lambda asked: asked.url.startswith(served.origin) or troubles.append(asked.url))
        page.on("request", lambda asked: "key=" in asked.headers.get("referer", "") and troubles.append(asked.url))
        page.goto(served.link)
        assert page.url == f"{served.url}/"
        return page

    yield opened
    context.close()
    for world in worlds:
        world.stop_started()
    assert troubles == []


def go(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).first.click()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def key(page, letter):
    with page.expect_navigation():
        page.keyboard.press(letter)


def decide(page, name, says, words=None, letter=None):
    expect(button(page, name)).to_be_enabled()
    with page.expect_navigation():
        page.keyboard.press(letter) if letter else button(page, name).click()
        if words:
            page.keyboard.type(words)
            page.keyboard.press("Control+Enter") if letter else button(page, "Send").click()
    expect(page.locator("#notices")).to_contain_text(says)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_every_page_of_a_full_home(tmp_path, visit):
    world = scenario.build(tmp_path.resolve())
    page = visit(world)
    main = page.locator("main")
    expect(main).to_contain_text("3 proposals and 3 other things wait for you")
    key(page, "j")
    for text in ("1h30m is 5400 seconds", "passed in", "APPROVE by opus", "$1.34", "test_parts.py"):
        expect(main).to_contain_text(text)
    expect(page.locator(".add .keyword").first).to_have_text("if")
    page.get_by_text("passed in").click()
    expect(page.get_by_text("It printed nothing.")).to_be_visible()
    key(page, "k")
    expect(page.locator("article h2").first).to_contain_text("Should 1.5s round")

    key(page, "2")
    expect(page.locator("#plan")).to_contain_text(re.compile(r"planned\s*L-01.*awaiting-review\s*N-01", re.S))
    expect(page.locator(".night")).to_have_count(3)
    expect(page.locator("#night-2027-03-02")).to_contain_text(re.compile("Accepted by you.*not-due", re.S))
    go(page, "accept 1h30m")
    run = page.url
    expect(page.locator(".attempts")).to_contain_text(re.compile("Attempt 1.*There is no test for it.*Attempt 2", re.S))
    expect(page.locator(".steps .tool").first).to_have_text("Bash cat durations.py")
    go(page, "Checker")
    expect(page.locator(".steps .answer")).to_contain_text("REJECT")
    go(page, "Prompt")
    expect(page.locator(".steps")).to_contain_text("+    parts = re.findall")
    go(page, "Decide on it")
    expect(page.locator("article h2").first).to_contain_text("accept 1h30m")

    key(page, "3")
    for text in ("runs as L2", "Nightly", "In 43 days", "of $20.00", "3 more reviewed proposals"):
        expect(page.locator(".loop").first).to_contain_text(text)
    expect(page.locator(".loop").first.locator(".recent a")).to_have_text(["✓", "✓", "•"])

    key(page, "4")
    go(page, "7 nights")
    expect(page.locator(".plot a")).to_have_count(3)
    expect(page.locator(".plot a").first).to_have_attribute("aria-label", re.compile("1 March.*is estimated"))
    expect(page.locator(".halves")).to_contain_text(re.compile("L-01.*L-02.*sonnet.*opus", re.S))

    key(page, "5")
    expect(page.locator(".task", has_text="formatting").locator(".badge")).to_have_count(3)
    expect(page.locator(".clash")).to_contain_text("opus is both implement and code_review")

    key(page, "6")
    expect(page.locator(".role")).to_have_count(6)
    expect(page.locator("[data-kind=loop] h3")).to_contain_text(["Loop: L-01", "Loop: L-02"])
    expect(page.locator("[data-kind=rule-scan]").first).to_contain_text(re.compile(r"Last scan\s*4 Mar 2027"))
    go(page, "Bug Hunter")
    expect(page.locator(".task h3")).to_have_text(["formatting"])

    page.get_by_text("All projects").first.click()
    go(page, "handbook")
    expect(page.locator(".task h3")).to_have_text(["search"])
    key(page, "1")
    expect(page.locator("#queue a")).to_have_count(1)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("The next and the previous item")

    def background():
        return page.evaluate("getComputedStyle(document.documentElement).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.set_viewport_size({"width": 360, "height": 700})
    for address in (run, *(page.served.url + path for path in PAGES)):
        page.goto(address)
        assert fits(page), address
    page.goto(run)
    heights = {each.bounding_box()["height"] for each in page.locator(".answer dt").all()}
    assert len(heights) == 1, "no label is broken over two lines"


def test_an_empty_page_says_what_to_do_next(world, visit):
    page, outside = visit(world), visit(world, cwd=world.folder)
    hints = (
        "automaton order",
        "automaton install",
        "automaton loop add",
        "automaton run",
        "automaton task new",
        "automaton install",
    )
    for path, hint in zip(PAGES, hints, strict=True):
        page.goto(page.served.url + path)
        expect(page.locator("main")).to_contain_text(hint)
        outside.goto(outside.served.url + path)
        expect(outside.locator("main")).to_contain_text(hint if path == "/agents" else "automaton init")


def test_accept_squash_reject_and_revise(world, visit):
    world.charter(night_orders_per_night=4, order_budget_usd=1, check="if [ -e moved ]; then sleep 3; fi")
    world.agents(EDIT.replace("notes.txt", "$(date +%N).txt"))
    world.orders(*(f"N-0{number} Add file {number}" for number in range(1, 5)))
    world.night()
    first, page = world.git("rev-parse", "automaton/N-01"), visit(world)
    decide(page, "Accept", "N-01 is merged", letter="a")
    page.evaluate("document.body.dispatchEvent(new KeyboardEvent('keydown', {key: 'a', repeat: true, bubbles: true}))")
    assert world.git("rev-parse", "main") == first
    moved = world.commit("feat: move on", {"moved": ""})
    decide(page, "Squash", "Under way: squash N-02")
    expect(page.locator("#notices")).to_contain_text("N-02 is merged")
    expect(page.locator("#queue a")).to_have_count(2)
    assert world.git("log", "-1", "--format=%P", "main") == moved
    decide(page, "Reject", "N-03 is rejected", "A rash change.", letter="r")
    decide(page, "Revise", "N-04 has your words", "Say it twice.")
    expect(page.locator("main")).to_contain_text("Nothing waits for you")
    assert world.branches() == ["automaton/N-04"]
    assert "Say it twice." in world.prompt(world.at(2).one(), "maker")


def test_a_link_clicked_on_another_page_lets_every_tab_decide(world, browser):
    world.order()
    served = Served(world)
    with browser.new_context() as context:
        page = context.new_page()
        page.set_content(f'<a href="{served.link}">Open</a>')
        page.get_by_role("link").click()
        expect(button(page, "Accept")).to_be_enabled()
        assert page.url == f"{served.url}/"
        page = context.new_page()
        page.goto(served.origin)
        decide(page, "Accept", "N-01 is merged")


def test_another_server_on_loopback_receives_no_cookie_and_no_secret_path(world, browser):
    world.order()
    served = Served(world)
    received = []

    class RecordingHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            received.append(str(self.headers))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), RecordingHandler) as server, browser.new_context() as context:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        page = context.new_page()
        for path in ("/", "/api/scheduled", "/session/guess/"):
            page.goto(served.link)
            with page.expect_navigation():
                page.evaluate("url => { location = url }", f"http://127.0.0.1:{server.server_port}{path}")
            assert page.evaluate("localStorage.length") == 0
        server.shutdown()

    assert len(received) >= 3
    assert [headers for headers in received if "automaton" in headers or served.prefix in headers] == []


def test_questions_rules_and_suggestions(world, visit):
    world.order(say(status="blocked", question="Which line?", observations=["Sort the notes", "Burn the notes"]))
    agents(world), task(world)
    world.cli("rule-scan")
    second = World(world.folder, "second")
    agents(second), task(second), scenario.register(world, second)
    second.cli("rule-scan")
    page = visit(world)
    decide(page, "Answer", "N-01 has your answer", "The last.", letter="v")
    decide(page, "Accept", 'Added "Date each note"')
    decide(page, "Reject", 'Rejected "Date each note"')
    decide(page, "Order it", "sort-the-notes is ordered", letter="o")
    decide(page, "Dismiss", "Dismissed", letter="x")
    assert world.json("inbox")["items"] == []
    assert [(each.root / ".automaton/.rules.md").exists() for each in (world, second)] == [True, False]
    assert "The last." in world.prompt(world.at(2).night()["runs"][0], "maker")


def test_a_live_run_updates_and_is_killed_and_work_is_paused_and_resumed(world, visit):
    world.loops(loop())
    world.agents("echo First words; touch began; until [ -e go ]; do sleep 0.1; done; echo Later words; sleep 300")
    night = world.start("run-night")
    began, page = world.once_in_checkout("began"), visit(world)
    key(page, "2")
    page.locator("a.live").click()
    expect(page.locator(".steps")).to_have_text("First words")
    began.with_name("go").touch()
    expect(page.locator(".steps")).to_contain_text("Later words")
    button(page, "Kill").click()
    button(page, "Kill it").click()
    expect(page.locator("#notices")).to_contain_text("run-1 is stopped")
    expect(page.locator("#run .pill").first).to_have_text("interrupted")
    wait_for(lambda: night.poll() is not None)
    key(page, "1")
    decide(page, "Resume", "cleared the kill", letter="u")
    key(page, "3")
    decide(page, "Pause L-01", "L-01 is paused")
    assert world.json("status")["loops"][0]["hold"]["reason"] == "paused"
    decide(page, "Resume L-01", "cleared the pause")
    key(page, "2")
    decide(page, "Pause project project", "The project is paused")
    assert world.json("status")["paused"]
    decide(page, "Resume project project", "cleared the pause")
    assert ((found := world.json("status"))["paused"], found["loops"][0]["hold"]) == (False, None)


def test_markup_is_text_wherever_it_stands(tmp_path, visit):
    world = World(tmp_path.resolve(), f"{MARKUP} ?#%&é")
    scenario.register(world, World(world.folder, "plain"))
    world.charter(check=f"echo '{MARKUP}' # </pre>")
    world.loops(loop().replace("Keep notes", f"`{MARKUP}`"))
    answer = say(status="done", summary=f"{MARKUP} `{MARKUP}` \u202e", observations=[MARKUP], cost_usd=0.1)
    edit = f"echo '{MARKUP}'; printf '%s\\n' '</td>{MARKUP}\u202e' '{'wide' * 80}' | tee '{MARKUP}.html' > '{MARKUP}'\n"
    world.agents(edit + answer, APPROVE.replace("Sound.", MARKUP))
    assert world.one()["outcome"] == "proposed"
    scenario.task(world, "t", "implement", MARKUP, implement=MARKUP)
    page = visit(world)
    expect(page.locator(".lead")).to_have_text(f"{MARKUP} {MARKUP} \\u202e")
    expect(page.locator(".file h3")).to_have_text([MARKUP, f"{MARKUP}.html"])
    expect(page.locator(".add td:last-child")).to_have_text([f"</td>{MARKUP}\\u202e", "wide" * 80] * 2)
    page.set_viewport_size({"width": 360, "height": 700})
    for path in (*PAGES, f"/runs/{world.store.name}/1"):
        page.goto(page.served.url + path)
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert (page.locator("img[src=x]").count(), fits(page)) == (0, True), path
    page.goto(f"{page.served.url}/")
    decide(page, "Reject", "L-01 is rejected", MARKUP)
