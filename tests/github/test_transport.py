"""git over HTTPS, to the stand-in's repository, and what becomes of git's errors."""

import base64
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.github.test_delivery import needs, propose
from tests.support.fake_github import URL

pytestmark = pytest.mark.agents
RULES = "error: GH013: Repository rule violations found for refs/heads/x.\n" + "- A rule that it breaks.\n" * 20


class Handler(BaseHTTPRequestHandler):
    """A proxy that answers every tunnel itself, with `git http-backend`."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with self.server.tls.wrap_socket(self.connection, server_side=True) as tunnel:
            Handler(tunnel, self.client_address, self.server)
        self.close_connection = True

    def do_GET(self):
        hub, body = self.server.hub, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, head, data = "401 Unauthorized", b"WWW-Authenticate: Basic", b""
        if base64.b64decode(self.headers.get("Authorization", "")[6:]).endswith(hub.token.encode()):
            path, _, query = self.path.removeprefix("/acme/shop.git").partition("?")
            env = {"GIT_PROJECT_ROOT": str(hub.bare), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "operator"}
            env |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
            env |= hub.world.env | {"CONTENT_TYPE": self.headers.get("Content-Type", "")}
            out = subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True).stdout
            status, (head, _, data) = "200 OK" if hub.bare.exists() else "404 Not Found", out.partition(b"\r\n\r\n")
        self.wfile.write(
            b"HTTP/1.1 %s\r\n%s\r\nContent-Length: %d\r\n\r\n%s" % (status.encode(), head, len(data), data)
        )

    do_POST = do_GET


@pytest.fixture
def https(world, hub):
    key, certificate = world.folder / "key.pem", world.folder / "certificate.pem"
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=github.com"
    subprocess.run([*making.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.hub, server.tls = hub, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(certificate, key)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        world.git("config", "--global", "--remove-section", f"url.{hub.bare}")
        world.git("config", "http.proxy", f"http://127.0.0.1:{server.server_port}")
        world.git("config", "http.sslCAInfo", str(certificate))
        yield
        server.shutdown()


def test_ghs_token_serves_and_is_not_handed_to_the_operators_credential_helper(world, hub, https):
    world.git("config", "--global", "credential.helper", "store")
    assert propose(world)["commit"] == hub.pulls()[0]["sha"]
    assert not (world.user_home / ".git-credentials").exists()


def test_with_only_ghs_login_work_builds_on_the_base_as_it_is_on_github(world, hub, https):
    world.commit("wip: not for anyone", {"private": "1"})
    theirs = hub.push("main", {"theirs": "1"})
    run = propose(world)
    assert run["pull_request"] and hub.git("rev-parse", f"{run['commit']}^") == theirs


@pytest.mark.parametrize("said", ["git@github.com: Permission denied (publickey).", "Host key verification failed."])
def test_where_ssh_is_not_let_in_https_serves(world, hub, https, said):
    world.write({"ssh": f"#!/bin/sh\necho '{said}' >&2; exit 255\n"}, world.bin)
    world.git("config", "--global", "url.git@github.com:.insteadOf", URL.partition("acme")[0])
    assert propose(world)["pull_request"]


@pytest.mark.parametrize("said", ["GH013", "not found"])
def test_a_refusal_by_git_reaches_the_inbox(world, hub, https, said):
    if said == "GH013":
        world.write({"hooks/pre-receive": f"#!/bin/sh\ncat >&2 <<E\n{RULES}E\nexit 1\n"}, hub.bare)
    else:
        hub.bare.rename(world.folder / "away")
    propose(world)
    assert any(said in each and each.startswith("git ") for each in needs(world))
