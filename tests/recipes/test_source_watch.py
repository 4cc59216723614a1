"""source-watch, against servers that these tests start on loopback."""

import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from automaton.recipes.source_watch import fetch
from tests.support.project_fixture import loop, say

PAGE = "<html><script>var t = {0}</script><p>Plan A costs $5.</p><p>Updated {0} hours ago</p>{1}</html>"
FEED = "<rss version='2.0'><channel>{}</channel></rss>"
ITEM = "<item><title>Release {0}</title><link>https://example.com/{0}</link></item>"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path)
        with suppress(OSError):
            if callable(page):
                page(self)
                return
            self.send_response(200 if page else 404)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write((page or "").encode())

    def log_message(self, *_):
        pass


def redirect(to):
    return lambda handler: handler.wfile.write(f"HTTP/1.0 302 Found\r\nLocation: {to}\r\n\r\n".encode())


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    started = []

    def start(pages, certificate=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.pages, server.asked, server.url = pages, [], f"http://127.0.0.1:{server.server_port}"
        if certificate:
            certificate.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
            server.socket, server.url = context.wrap_socket(server.socket, True), server.url.replace("http", "https")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        started.append(server)
        return server

    yield start
    for server in started:
        server.shutdown()
        server.server_close()


def adds(line, file="candidates.md"):
    return f"echo '{line}' >> {file}; {say(status='done', summary='Noted.')}"


def test_what_is_new_becomes_rows_and_a_quiet_source_costs_nothing(world, serve):
    site = serve({"/prices": PAGE.format(1, ""), "/feed": FEED.format(ITEM.format(1))})
    listed = f"\n  - urls:\n    - {site.url}/prices\n    - <{site.url}/feed>\n    - {site.url}/gone"
    world.loops(loop(uses="source-watch", settings=listed))
    world.agents(adds(f"| Plan A is $5 | {site.url}/prices |"))
    run = world.one()
    prompt = world.prompt(run, "maker")
    assert run["outcome"] == "proposed" and "Plan A costs $5." in prompt and "var t" not in prompt
    assert "/gone was not read: it answers with status 404" in prompt
    world.cli("accept", "L-01")
    site.pages["/prices"] = PAGE.format(2, "")
    assert world.at(2).summary() == {"L-01": "no-changes"}
    site.pages["/feed"] = FEED.format(ITEM.format(2) + ITEM.format(1))
    world.cli("run", "L-01", "--dry-run")  # which must not use the news up
    world.agents(adds("| Release 2 | https://example.com/2 |"))
    run = world.at(3).one()
    checked = world.prompt(run, "checker")
    assert run["outcome"] == "proposed" and "Release 2" in checked and "Release 1" not in checked


@pytest.mark.parametrize(
    ("maker", "why"),
    [
        (adds("| A rumour | nowhere |"), "does not give the URL"),
        ("sed -i s/Old/New/ candidates.md", "Existing lines"),
        (adds("9", "prices.csv"), "Only candidates.md"),
    ],
)
@pytest.mark.sampled
def test_rows_have_sources_and_ratified_data_stays(world, serve, maker, why):
    site = serve({"/": PAGE})
    world.commit("Ratify", {"candidates.md": "| Old | row |\n", "prices.csv": "5\n"})
    world.loops(loop(uses="source-watch", settings=f"urls: {site.url}/", allowlist="everything", max_attempts=1))
    world.agents(maker)
    assert why in world.one()["reason"]
    world.agents(adds(f"| Plan A | {site.url}/ |"))
    assert world.at(2).one()["outcome"] == "proposed"  # a rejection does not use the news up


def test_a_redirect_reaches_nothing_private_that_is_not_listed(serve, tmp_path):
    inner = serve({"/": "private"})
    (tmp_path / "own.txt").write_text("private")
    pages = {"/in": redirect(inner.url), "/file": redirect((tmp_path / "own.txt").as_uri()), "/on": redirect("/page")}
    site = serve(pages | {"/page": "public", "/round": redirect("/round")})
    for path, why in (("/in", "private address"), ("/file", "not followed"), ("/round", "more than 5")):
        with pytest.raises(fetch.Unfetched, match=why):
            fetch.get(site.url + path, [site.url])
    assert inner.asked == []
    assert fetch.get(f"{site.url}/on", [site.url]).body == b"public"
    assert fetch.get(f"{site.url}/in", [site.url, inner.url]).body == b"private"


def test_size_and_time_are_limited(serve):
    def trickle(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n")
        for _ in range(2000):
            handler.wfile.write(b"x")
            time.sleep(0.02)

    short = b"HTTP/1.0 200 OK\r\nContent-Length: 99\r\n\r\nhalf"
    site = serve({"/big": "x" * (fetch.SIZE_LIMIT + 1), "/slow": trickle, "/cut": lambda it: it.wfile.write(short)})
    for path, why, seconds in (("/big", "larger than", 30), ("/slow", "took over", 0.3), ("/cut", "broke off", 30)):
        with pytest.raises(fetch.Unfetched, match=why):
            fetch.get(site.url + path, [site.url], seconds)


def test_only_web_addresses_can_be_listed(world):
    world.loops(loop(uses="source-watch", settings=f"urls: {(world.root / 'notes.txt').as_uri()}"))
    [skip] = world.night()["skipped"]
    assert skip["reason"] == "invalid" and "http or https" in skip["detail"]


def test_https_is_verified_limited_and_never_left(serve, tmp_path, monkeypatch):
    def trickle(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        for _ in range(2000):
            handler.wfile.write(b"x")
            time.sleep(0.02)

    authority, plain = trustme.CA(), serve({"/": "plain"})
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    site = serve({"/": "safe", "/down": redirect(plain.url), "/slow": trickle}, authority.issue_cert("127.0.0.1"))
    plain.pages["/up"] = redirect(site.url)
    listed = [site.url, plain.url]
    assert [fetch.get(url, listed).body for url in (site.url, f"{plain.url}/up")] == [b"safe", b"safe"]
    for url, why, seconds in (
        (f"{site.url}/down", "not followed", 30),
        (f"{site.url}/slow", "took over", 0.3),
        (serve({"/": "x"}, trustme.CA().issue_cert("127.0.0.1")).url, "certificate verify failed", 30),
        (serve({"/": "x"}, authority.issue_cert("other.test")).url, "mismatch", 30),
    ):
        with pytest.raises(fetch.Unfetched, match=why):
            fetch.get(url, [url, *listed], seconds)


def proposed_rows(world, serve):
    site = serve({"/": FEED.format(ITEM.format(1))})
    world.commit("Ratify", {"candidates.md": "| Old | row |\n"})
    world.loops(loop(uses="source-watch", settings=f"urls: {site.url}/", max_attempts=1))
    world.agents(adds("| Release | https://example.com/1 |"))
    assert world.one()["outcome"] == "proposed"


def test_the_news_behind_a_rejected_proposal_is_new_again_once(world, serve):
    proposed_rows(world, serve)
    world.cli("reject", "L-01", "--why", "Give the version.")
    assert "Release 1" in world.prompt(world.at(2).one(), "maker")
    world.cli("accept", "L-01")
    assert world.at(3).summary() == {"L-01": "no-changes"}


def test_a_revision_keeps_to_the_same_rules(world, serve):
    proposed_rows(world, serve)
    world.cli("revise", "L-01", "Give the version.")
    for day, (maker, why) in enumerate([("sed -i s/Old/New/ candidates.md", "existing"), (adds("| Rumour |"), "URL")]):
        world.agents(maker)
        assert why in world.at(2 + day).one()["reason"]
    world.agents("sed -i 's/Release/Release 1/' candidates.md")
    assert world.at(4).one()["outcome"] == "proposed"
