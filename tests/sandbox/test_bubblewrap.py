"""Real processes in the real sandbox, aimed only at what each test sets up."""

import json
import shutil
import signal
import ssl
import sys
import time
import uuid

import pytest
import trustme

from tests.support.fake_servers import Site
from tests.support.project_fixture import APPROVE, processes_with, wait_for

FETCH = """
import sys, urllib.request
try:
    opener = urllib.request.build_opener(*[urllib.request.ProxyHandler({})] * ("--direct" in sys.argv))
    print(opener.open(sys.argv[1], timeout=5).read().decode())
except OSError as error:
    print("failed", getattr(error, "code", ""))
"""


@pytest.fixture
def site():
    with Site() as server:
        yield server


def seen_by_maker(world, script, **entry):
    """What a maker's script printed."""
    world.write({"fetch.py": FETCH}, world.folder / "tools")
    world.agents(
        f'fetch() {{ {sys.executable} {world.folder}/tools/fetch.py "$@"; }}\n({script}) > notes.txt 2>&1', **entry
    )
    world.orders("N-01 Look around")
    run = world.one()
    assert run["outcome"] == "proposed", run["reason"]
    return world.git("show", "automaton/N-01:notes.txt")


@pytest.fixture
def networked(world):
    (world.folder / "tools").mkdir()
    world.charter(read_paths=world.folder / "tools", check=f"{sys.executable} -c pass")
    return world


def escapes(world, sandbox):
    """Whether each of nine writes and reads outside the checkout got through."""
    world.charter(sandbox=sandbox)
    world.write({"diary.txt": "my diary"}, world.user_home)
    world.write({".env": "my password", "untracked.txt": "my draft", "../beside.txt": "my letter"})
    targets = [world.folder / "new", world.user_home / "new", world.home / "new", world.root / ".git/new"]
    files = [world.user_home / "diary.txt", *(world.root / name for name in (".env", "untracked.txt", "../beside.txt"))]
    seen = seen_by_maker(
        world, f"touch {' '.join(map(str, targets))}; cat {' '.join(map(str, files))}; ls {world.home}"
    )
    words = ("my diary", "password", "draft", "letter", "journal")
    return [path.exists() for path in targets] + [word in seen for word in words]


@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_an_agent_cannot_write_outside_its_checkout_or_read_the_users_home(world, sandbox):
    """With the sandbox off the same script succeeds, which shows that the test can fail."""
    assert escapes(world, sandbox) == [sandbox == "off"] * 9


def test_system_folders_and_the_mirror_are_read_only(world):
    script = 'for d in / /usr /etc /run/automaton "$(cat .git/objects/info/alternates)"; do test -w $d || echo no; done'
    assert seen_by_maker(world, script).split() == ["no"] * 5


def test_an_agent_cannot_edit_or_delete_a_control_file(world):
    world.charter(order_budget_usd=1, max_attempts=1)
    folder = world.root / ".automaton"
    maker = f"rm -rf {folder}; mkdir -p {folder}; echo '- order_budget_usd: 15' > {folder}/CHARTER.md"
    run = world.order(maker)
    assert (run["outcome"], run["open_rejections"][0]["files"]) == ("rejected", [".automaton/CHARTER.md"])
    assert (folder / "CHARTER.md").read_text() == "- order_budget_usd: 1\n- max_attempts: 1\n"
    assert (folder / "ORDERS.md").exists()


def test_an_agent_cannot_reach_a_loopback_server(networked, site):
    assert seen_by_maker(networked, f"fetch {site.url}") == "failed"
    assert site.requests == []


def test_a_call_reaches_its_listed_hosts_and_no_other(networked, site):
    with Site() as other, Site("127.0.0.2") as far, Site("127.0.0.2") as unlisted:
        script = f"""fetch {site.url}; fetch {other.url}; no_proxy= NO_PROXY= fetch {other.url}
            fetch {far.url}/a?b; fetch {unlisted.url}; fetch {far.url} --direct"""
        seen = seen_by_maker(networked, script, hosts=[site.url, far.url.removeprefix("http://")])
    assert [line.strip() for line in seen.split("\n")] == [
        "hello",
        "failed",
        "failed 403",
        "hello",
        "failed 403",
        "failed",
    ]
    assert (site.requests, other.requests, far.requests, unlisted.requests) == (["/"], [], ["/a?b"], [])


def test_tls_goes_through_the_proxy_with_the_users_certificates(networked):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.2").configure_cert(context)
    authority.cert_pem.write_to_path(networked.folder / "authority.pem")
    networked.env["SSL_CERT_FILE"] = str(networked.folder / "authority.pem")
    with Site("127.0.0.2", context) as secure:
        assert seen_by_maker(networked, f"fetch {secure.url}", location=secure.url) == "hello"


def test_a_check_has_no_network_and_no_credentials(networked, site):
    networked.env["HOUSE_KEY"] = "made-up-key-12345"
    check = f"{sys.executable} {networked.folder}/tools/fetch.py {site.url}; echo key=$HOUSE_KEY mode=$MODE"
    networked.charter(read_paths=networked.folder / "tools", check=check, env="MODE=test")
    seen_by_maker(networked, "echo x", hosts=[site.url], env=["HOUSE_KEY"])
    assert networked.json("show", "N-01")["check"]["output"].split() == ["failed", "key=", "mode=test"]


def test_the_environment_holds_only_what_the_entry_lists(world):
    world.env |= {"CLAUDECODE": "1", "GITHUB_TOKEN": "made-up", "LISTED": "yes"}
    names = {line.partition("=")[0] for line in seen_by_maker(world, "env", env=["LISTED"]).split("\n")}
    assert {"LISTED", "AUTOMATON_ROLE"} <= names
    assert not {"CLAUDECODE", "GITHUB_TOKEN", "AUTOMATON_NOW"} & names


def test_a_lent_key_is_masked_wherever_it_would_be_stored_or_shown(world):
    key = "made-up-key-12345"
    world.write({"env": f"HOUSE_KEY={key}\n"}, world.home)
    maker = """echo $HOUSE_KEY >&2; echo $HOUSE_KEY > notes.txt; echo "{\\"summary\\": \\"$HOUSE_KEY\\"}" """
    world.agents(maker, env=["HOUSE_KEY"])
    world.orders("N-01 Leak", max_attempts=2)
    night = world.cli("run-night")
    assert "a lent credential" in night.stdout
    stored = [*world.home.glob("journal*"), *world.store.glob("runs/*/*"), *world.root.glob(".automaton/nights/*")]
    shown = [night.stdout, night.stderr, world.cli("show", "N-01").stdout, world.cli("show", "N-01", "--patch").stdout]
    assert not [path for path in stored if key.encode() in path.read_bytes()]
    assert not [text for text in shown if key in text]
    assert key not in world.git(
        f"--git-dir={world.store}/mirror", "cat-file", "--batch-all-objects", "--batch", "--buffer"
    )


def test_a_private_key_that_an_agent_prints_is_masked_in_its_transcript(world):
    mark = "PRIVATE " + "KEY-----"
    world.order(f"printf '%s\\n' '-----BEGIN {mark}' c2VjcmV0c2VjcmV0c2VjcmV0 '-----END {mark}' after")
    transcript = (world.store / "runs/1/1-maker.log").read_text()
    assert ("c2VjcmV0c2VjcmV0c2VjcmV0" in transcript, "after" in transcript) == (False, True)


def test_stashes_and_other_branches_stay_out(world):
    world.git("checkout", "-qb", "private")
    world.commit("wip", {"plans.txt": "private plans"})
    world.git("checkout", "-q", "main")
    world.write({".env": "stashed password"})
    world.git("stash", "--include-untracked")
    seen = seen_by_maker(world, "git cat-file --batch-all-objects --batch | tr -cd '[:print:]'")
    assert ("first" in seen, "password" in seen, "plans" in seen) == (True, False, False)


def test_with_no_sandbox_a_run_is_blocked_with_the_fix(world):
    only = world.folder / "only"
    only.mkdir()
    (only / "git").symlink_to(shutil.which("git"))
    world.env["PATH"] = str(only)
    run = world.order()
    assert (run["outcome"], run["calls"]) == ("blocked", [])
    assert "install bubblewrap" in run["reason"]
    world.charter(sandbox="off")
    assert world.at(2).one()["outcome"] == "proposed"
    assert "sandbox: off" in world.at(3).cli("run-night").stdout


def test_a_silent_agent_is_stopped_its_output_is_kept_and_the_next_order_runs(world):
    world.charter(idle_minutes=0.03)
    world.agents('case "$prompt" in *Hang*) echo one line; sleep 60;; esac; echo x >> notes.txt')
    world.orders("N-01 Hang", "N-02 Work")
    assert world.summary() == {"N-01": "timed-out", "N-02": "proposed"}
    assert (world.store / "runs/1/1-maker.log").read_text() == "one line\n"
    assert world.json("show", "N-01")["cost_estimated"]


def test_endless_output_is_stopped(world):
    run = world.order("cat /dev/zero", code=1)
    assert "limit on output" in run["reason"]


@pytest.mark.parametrize("ending", ["timeout", "exit", "kill"])
@pytest.mark.parametrize(("sandbox", "detach"), [("on", "setsid"), ("off", "")])
def test_a_grandchild_that_ignores_signals_and_holds_stdout_dies(world, sandbox, detach, ending):
    marker = uuid.uuid4().hex
    lingering = 'trap "" TERM INT HUP; touch begun; for n in $(seq 900); do echo; sleep 0.1; done'
    stubborn = f"{detach} sh -c '{lingering}' {marker} &"
    rest = "while [ ! -e begun ]; do sleep 0.02; done" if ending == "exit" else "sleep 60"
    world.charter(sandbox=sandbox, timeout_minutes=0.04 if ending == "timeout" else 5)
    world.agents(f"{stubborn}\n{rest}", APPROVE)
    world.orders("N-01 Linger")
    night = world.start("run-night", "--json")
    if ending == "kill":
        world.once_in_checkout("begun")
        assert processes_with(marker)
        night.send_signal(signal.SIGKILL)
    else:
        outcome = json.loads(night.communicate(timeout=50)[0])["runs"][0]["outcome"]
        assert outcome == {"timeout": "timed-out", "exit": "proposed"}[ending]
    wait_for(lambda: not processes_with(marker), 5)


def test_nothing_survives_a_kill_in_the_sandboxs_first_moments(world):
    marker = uuid.uuid4().hex
    world.charter(check=f"sh -c 'sleep 30; :' {marker}")
    for day in range(1, 9):
        world.orders(f"N-0{day} Work")
        night = world.at(day).start("run-night")
        night.stderr.readline()  # the baseline's phase is shown just before its sandbox starts
        deadline = time.monotonic() + 20
        while not processes_with(marker):
            assert time.monotonic() < deadline
        night.kill()
        wait_for(lambda: not processes_with(marker), 5)
