"""The dashboard over HTTP: who may ask, what it refuses, and its JSON."""

import html
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time

import psutil
import pytest

from tests.dashboard import scenario
from tests.dashboard.server_fixture import PAGES, Served
from tests.support.paths import REPOSITORY_ROOT
from tests.support.project_fixture import World, loop, say, wait_for
from tests.work.test_plans import MAKE, at_step, planned


def form(page, choice):
    """That button's address and fields."""
    action, body = re.search(rf'(?s)action="([^"]*/{choice}\b[^"]*)"(.*?)</form>', page).groups()
    fields = re.findall(r'name="(\w+)" value="([^"]*)"', body)
    return html.unescape(action), {name: html.unescape(value) for name, value in fields}


def press(served, action, fields):
    """The page that says how it ended."""
    where = served.ask(action, fields).headers["Location"]
    return html.unescape(wait_for(lambda: "Under way" not in (page := served.text(where)) and page))


def run_page(world):
    return f"/runs/{world.store.name}/1"


def test_the_link_sets_a_cookie_that_every_read_and_write_needs(world):
    world.order()
    served, key = (served := Served(world)), served.link.partition("key=")[2]
    welcome = served.welcome
    assert (welcome.status, welcome.headers["Location"]) == (303, f"{served.prefix}/")
    assert {"HttpOnly", "SameSite=Strict", f"Path={served.prefix}/"} <= set(welcome.headers["Set-Cookie"].split("; "))
    assert [each.laddr.ip for each in psutil.Process(served.child.pid).net_connections() if not each.raddr] == [
        "127.0.0.1"
    ]
    action, fields = form(served.text("/"), "accept")
    name = served.cookie.partition("=")[0]
    for cookie in (None, f"{name}=", f"{name}=é", f"{name}={key}"):
        for path in (*PAGES, run_page(world), "/api/scheduled", "/api/phase-roles", "/static/app.js", "/?key=x", "/no"):
            refused = served.ask(path, Cookie=cookie)
            assert (refused.status, "N-01" in refused.text, refused.headers["Set-Cookie"]) == (403, False, None)
        assert served.ask(action, fields, Cookie=cookie).status == 403
    for headers in (
        {"Origin": None},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{served.port + 1}"},
        {"Host": f"other.test:{served.port}", "Origin": f"http://other.test:{served.port}"},
    ):
        assert served.ask(action, fields, **headers).status == 403
    assert served.ask("/", Host=f"other.test:{served.port}").status == 403
    assert served.ask("/api/scheduled", Sec_Fetch_Site="same-site", Sec_Fetch_Dest="script").status == 403
    assert served.ask(action).status == 405
    assert served.ask(action, fields | {"then": "//other.test"}).status == 400
    assert world.branches() == ["automaton/N-01"]
    for response in (served.ask("/"), served.ask("/no"), served.ask("/", Cookie=None)):
        policy = response.headers["Content-Security-Policy"]
        assert ("default-src 'none'" in policy, "frame-ancestors 'none'" in policy, "unsafe" in policy) == (1, 1, 0)
        assert key not in response.text + str(response.headers)
    assert (served.stop(), served.child.returncode) == ("", 0)
    assert not [path for path in world.home.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]


def test_cookie_without_the_path_prefix_reads_and_changes_nothing(world):
    world.order()
    served = Served(world)
    other_session = Served(world)
    action, fields = form(served.text("/"), "accept")
    paths = (*PAGES, run_page(world), f"{run_page(world)}/raw?log=1-maker", "/api/scheduled", "/?key=", "/no")

    for prefix in ("", "/session", "/session/", other_session.prefix, served.prefix[:-1], "/api/..", "/static/.."):
        for path in paths:
            response = served.request_exact_path(prefix + path)
            assert response.status == 403
            assert "N-01" not in response.text
            assert served.prefix not in response.text + str(response.headers)
        assert served.request_exact_path(prefix + action.removeprefix(served.prefix), fields).status == 403

    assert "is merged" in press(served, action, fields)


def test_api_cookie_is_only_for_scripts_and_opens_no_page(world):
    world.order()
    served = Served(world)
    api_cookie = served.welcome.headers.get_all("Set-Cookie")[1].partition(";")[0]
    browser_response = served.request_exact_path(served.link.removeprefix(served.origin), Accept="text/html,*/*")

    assert len(browser_response.headers.get_all("Set-Cookie")) == 1
    assert served.request_exact_path("/api/scheduled", Cookie=api_cookie).status == 200
    assert served.request_exact_path("/", Cookie=api_cookie).status == 403
    assert served.ask("/", Cookie=api_cookie).status == 403


@pytest.mark.heavy
def test_documented_curl_commands_read_the_json(world):
    served = Served(world)
    manual = (REPOSITORY_ROOT / "docs/dashboard.md").read_text()
    command = re.search(r"(?m)^curl .*", manual)[0].replace("THE LINK", served.link).replace("PORT", str(served.port))

    output = subprocess.check_output(["sh", "-c", command], cwd=world.folder, env=world.env)

    assert json.loads(output)["jobs"][0]["kind"] == "night"


def test_two_dashboards_keep_apart_and_a_port_in_use_is_refused(world):
    one, two = Served(world), Served(world)
    assert one.ask("/", Cookie=two.cookie).status == 403
    assert [each.ask("/", Cookie=f"{one.cookie}; {two.cookie}").status for each in (one, two)] == [200, 200]
    assert f"Port {one.port} cannot be used" in world.cli("dashboard", "--port", str(one.port), code=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    assert Served(world, "--port", str(port)).port == port


def test_on_a_terminal_it_opens_a_browser_with_a_link_that_works_once(world):
    world.write({"browser": f'#!/bin/sh\necho "$1" > {world.folder}/opened\n'}, world.bin)
    screen, terminal = os.openpty()
    world.start("dashboard", stdout=terminal, env=world.env | {"BROWSER": "browser"})
    printed = re.search(r"http\S+", os.read(screen, 1000).decode())[0]
    opened = wait_for(lambda: (world.folder / "opened").exists() and (world.folder / "opened").read_text().strip())
    served = Served.__new__(Served)
    served.port, served.cookie = int(re.search(r":(\d+)/", printed)[1]), None
    statuses = [served.ask(link[link.index("/?") :]).status for link in (opened, opened, printed, printed)]
    assert statuses == [303, 403, 303, 303]
    os.close(screen), os.close(terminal)


@pytest.mark.parametrize("choice", ["accept", "squash", "reject"])
@pytest.mark.sampled
def test_a_decision_is_refused_if_the_branch_has_moved_and_the_words_are_kept(world, choice):
    world.order()
    served, head = Served(world), world.git("rev-parse", "main")
    action, fields = form(served.text("/"), choice)
    assert fields["commit"] == world.git("rev-parse", "automaton/N-01")
    world.git("switch", "-q", "automaton/N-01")
    world.commit("feat: unseen", {"more.txt": "unseen\n"})
    world.git("switch", "-q", "main")
    page = press(served, action, fields | {"words": "Not like this."})
    assert all(text in page for text in ("has moved on from", "Not like this.", "more.txt"))
    assert "named no commit" in press(served, action, fields | {"commit": "", "words": "No."})
    later_page = served.text(f"{fields['back']}&diff=2&commit={fields['commit']}")
    assert ("has moved since" in later_page, form(later_page, choice)[1]["commit"]) == (True, fields["commit"])
    assert (world.git("rev-parse", "main"), world.branches()) == (head, ["automaton/N-01"])


def test_a_long_accept_holds_up_no_page_and_ctrl_c_stops_it_whole(world):
    world.charter(check="if [ -e slow ]; then touch began; sleep 300; fi")
    world.order()
    head, served = world.commit("feat: slow", {"slow": ""}), Served(world)
    action, fields = form(served.text("/"), "accept")
    assert served.ask(action, fields).status == 303
    wait_for(lambda: list(world.store.glob("desk/**/began")))
    assert all("Under way: accept N-01" in served.text(path) for path in PAGES)
    assert "still under way" in served.ask(action.replace("accept", "squash"), fields).text
    served.child.send_signal(signal.SIGINT)
    assert served.child.wait(30) == 0
    assert (world.git("rev-parse", "main"), world.branches()) == (head, ["automaton/N-01"])
    assert world.json("inbox")["items"][0]["kind"] == "proposal"


def test_a_huge_diff_and_a_huge_transcript_are_paged_and_nothing_is_lost(world):
    edit = "seq -f 'row%g.' 2000 > big.txt; printf '%09000d\\n' 0 | tr 0 Q > long.txt; seq -f 'said%g.' 40000\n"
    world.order(edit + say(status="done", summary="Much."))
    served = Served(world)

    def whole(path, name):
        pages = [served.text(path)]
        while found := re.search(rf'href="([^"#]*)#{name}">Next<', pages[-1]):
            pages.append(served.text(html.unescape(found[1])))
            assert len(pages) < 10, found[1]
        assert len(pages) > 2
        assert max(map(len, pages)) < 400_000
        return "".join(pages)

    diff = whole("/", "diff")
    assert re.findall(r"row(\d+)\.", diff) == [str(number) for number in range(1, 2001)]
    assert sum(map(len, re.findall("Q{100,}", diff))) == 9000
    assert re.findall(r"said(\d+)\.", whole(run_page(world), "transcript")) == [
        str(number) for number in range(1, 40001)
    ]
    assert served.ask(f"{run_page(world)}/raw?log=1-maker").text == (world.store / "runs/1/1-maker.log").read_text()
    assert served.ask(f"{run_page(world)}/raw?log=../../control").status == 404


def test_odd_addresses_get_a_page_and_no_crash(world):
    world.order()
    served = Served(world)
    for path in ("/?item=x&diff=-3&did=x", "/nights?before=x&night=0001-01-01&page=99", "/spend?nights=1e9"):
        assert served.ask(path).status == 200
    assert served.ask(f"{run_page(world)}?part=99&log=%00").status == 200
    for path in ("/tasks?project=none", "/runs/none/1", f"{run_page(world)}9", run_page(world) + "9" * 30):
        assert served.ask(path).status == 404
    assert "There is no work" in press(served, f"/do/{world.store.name}/pause?work=none", {})
    assert "is not running" in press(served, f"/do/{world.store.name}/kill/1", {})
    assert not (world.home / "errors.log").exists()


def test_one_projects_fault_hides_nothing_of_anothers(world):
    gone, faulty, damaged = (World(world.folder, name) for name in ("gone", "faulty", "damaged"))
    scenario.register(gone, faulty, damaged, world)
    world.loops(loop())
    world.night(), damaged.order()
    shutil.rmtree(gone.root)
    faulty.charter(pasued="no")
    shutil.rmtree(damaged.store)
    damaged.store.write_text("")
    served = Served(world, cwd=world.folder)
    for path in PAGES:
        page = served.text(path)
        assert (f"{gone.root} cannot be shown" in page, "L-01" in page or path == "/tasks") == (True, True)
    assert "pasued" in served.text("/")
    faults = json.loads(served.text("/api/scheduled"))["faults"]
    assert {each["project"] for each in faults} == {str(gone.root), str(damaged.root)}


def test_the_six_phase_roles_count_their_tasks(world):
    for name, phase in enumerate(("research", "design", "implement", "doc_review", "complete", "nonsense")):
        scenario.task(world, f"t{name}", phase)
    world.write({"tasks/own/.state": "referee\n"}, world.home)
    served = Served(world)
    roles = json.loads(served.text("/api/phase-roles"))["roles"]
    assert [(role["id"], role["active_tasks"], role["status"]) for role in roles] == [
        *(("researcher", 2, "active"), ("implementer", 1, "active"), ("code-reviewer", 0, "idle")),
        *(("bug-hunter", 0, "idle"), ("referee", 1, "active"), ("orchestrator", 1, "active")),
    ]
    assert roles[1] == {"id": "implementer", "label": "Implementer", "icon": "⚙️", "phases": ["implement"]} | {
        "active_tasks": 1,
        "status": "active",
    }
    assert re.findall(r"<h3>(\w+)", served.text("/tasks")) == ["t5", "t0", "t1", "t2", "t3", "own", "t4"]


def test_scheduled_lists_each_job_and_each_loop(world):
    world.loops(loop(), loop("L-02", cadence="weekly"), loop("L-03", cadence="sometimes"))
    scenario.register(world)
    world.cli("pause", "L-02")
    served = Served(world)

    def jobs():
        return {job["label"]: job for job in json.loads(served.text("/api/scheduled"))["jobs"]}

    assert {job["status"] for job in jobs().values()} == {"Disabled", "Misconfigured"}
    daemon = world.start("daemon")
    found = wait_for(lambda: time.sleep(0.2) or ((now := jobs())["Loop: L-01"]["iterations"] and now))
    daemon.terminate(), daemon.wait(30)
    assert {label: (job["kind"], job["status"], job.get("halted")) for label, job in found.items()} == {
        "Night": ("night", "Enabled", None),
        "Rule Proposer": ("rule-scan", "Enabled", None),
        "Rule Reviewer": ("rule-review", "Enabled", None),
        "Cleanup Archiver": ("cleanup", "Enabled", None),
        "Loop: L-01": ("loop", "Enabled", None),
        "Loop: L-02": ("loop", "Disabled", "paused"),
        "Loop: L-03": ("loop", "Misconfigured", "invalid"),
    }
    assert (found["Loop: L-02"]["interval_seconds"], found["Loop: L-01"]["last_result"]) == (7 * 86400, "proposed")


def test_spend_keeps_estimates_apart_and_counts_a_loops_targets_as_the_loop(world):
    world.git("branch", "release/1.2")
    world.loops(loop(branches="main, release/*"))
    world.agents(checker=say(verdict="APPROVE", reason="Sound."))
    runs, served = world.night()["runs"], Served(world)
    total = sum(run["cost_usd"] for run in runs)
    page = served.text("/spend")
    assert f"In the last 30 nights: ${total:.2f}, of which ${total - 0.2:.2f} is estimated" in page
    assert f"≈${total:.2f}</abbr></b> of $20.00" in page
    assert page.count(f"≈${total:.2f}</abbr> <small>of") == 3
    assert "2 iterations" in served.text("/loops") and f"≈${total:.2f}</abbr></b> of $20.00" in served.text("/loops")
    key = re.findall(r'href="([^"]*/\?item=\w+)"', served.text("/"))[1]
    assert "L-01@release+1.2 is merged" in press(served, *form(served.text(key), "accept"))


def test_an_unfinished_plan_says_so_and_lists_its_steps(world):
    planned(world, 3, at_step(3, say(status="blocked", question="Which roof?"), MAKE))
    world.night()
    served = Served(world)
    assert re.findall(r"Step (\d) of 3:</b> Build part", served.text("/nights")) == ["1", "2", "3"]
    inbox = html.unescape(re.search(r'href="([^"]*)">Decide on it', served.text(run_page(world)))[1])
    page = served.text(inbox)
    assert (">unfinished<" in page, re.findall(r"</a> Build part (\d)", page)) == (True, ["1", "2"])
