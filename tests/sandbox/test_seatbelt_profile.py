"""The profile that a Mac would get, written by sandbox-runtime's own macOS code. No kernel here can apply it."""

import json
import re
import shutil
import socket

import pytest

from automaton import process
from automaton.sandbox import sandbox_runtime
from automaton.sandbox.base import Job, Loan, Setting
from automaton.sandbox.seatbelt import Seatbelt
from tests.sandbox.test_seatbelt import install_runtime

pytestmark = pytest.mark.heavy
DARWIN = "data:text/javascript,Object.defineProperty(process,'platform',{value:'darwin'})"


class Profile:
    def __init__(self, launch):
        self.launch, at = launch, launch.argv.index(sandbox_runtime.SANDBOX_EXEC)
        self.text, stack = launch.argv[at + 2], [[]]
        self.env = launch.env | dict(each.split("=", 1) for each in launch.argv[1:at])
        for token in re.findall(r'"(?:\\.|[^"\\])*"|;.*|[()]|[^\s()]+', self.text):
            if token == "(":
                stack.append([])
            elif token == ")":
                stack[-2].append(stack.pop())
            elif token[0] != ";":
                stack[-1].append(json.loads(token) if token[0] == '"' else token)
        (self.rules,) = stack

    def allows(self, operation, target):
        """By the last rule that matches, where one that names the operation goes before one with a `*`."""
        for named in (operation.__eq__, lambda name: name[-1] == "*" and operation.startswith(name[:-1])):
            for action, *parts in reversed(self.rules):
                filters = [part for part in parts if isinstance(part, list) and part[0] != "with"]
                if any(named(part) for part in parts if isinstance(part, str)) and (
                    not filters or any(matches(each, str(target)) for each in filters)
                ):
                    return action == "allow"
        return False

    def outbound(self):
        return {rule[2][2] for rule in self.rules if rule[:2] == ["allow", "network-outbound"] and rule[2][1] == "ip"}


def matches(condition, target):
    kind, *values = condition
    if kind in ("require-all", "require-not"):
        return all(matches(value, target) for value in values) == (kind == "require-all")
    if kind == "subpath":
        return f"{target}/".startswith(f"{values[0]}/")
    return bool(re.search(values[0], target)) if kind == "regex" else values[-1] == target


@pytest.fixture
def profile_of(world, monkeypatch):
    install_runtime(world.home)
    world.write({".venv/pyvenv.cfg": "", ".env": ""})
    world.write({"tool/bin/agent": "#!/bin/sh\n", "tool/lib/code": "", "tool/.env": ""}, world.user_home)
    (checkout := world.home / 'the "störe"/checkout').mkdir(parents=True)
    (objects := checkout.parent / "mirror/objects").mkdir(parents=True)
    (world.folder / "node").write_text(f'#!/bin/sh\nexec {shutil.which("node")} --import "{DARWIN}" "$@"\n')
    (world.folder / "node").chmod(0o755)

    def profile_of(readable=(), while_running=lambda _: None, **job):
        setting = Setting(
            project=world.root,
            checkout=checkout,
            store=checkout.parent,
            hidden=world.home,
            loans={".venv": Loan(world.root / ".venv")},
            readable=[objects, *readable],
        )
        sandbox, seen = Seatbelt(setting), []
        sandbox.runtime.node = world.folder / "node"

        def sandbox_exec(launch, *_, **__):
            seen.append(Profile(launch))
            while_running(seen[0])
            return 0, None

        with monkeypatch.context() as patch:
            patch.setattr(process, "watch", sandbox_exec)
            sandbox.run(Job(argv=["agent"], programs=[world.user_home / "tool/bin/agent"], **job), print, print)
        seen[0].store = checkout.parent
        return seen[0]

    return profile_of


@pytest.mark.parametrize("wide", [False, True])
def test_only_what_is_lent_can_be_read_in_private_places(world, profile_of, wide):
    profile = profile_of(readable=[world.folder, world.user_home] * wide)
    store, tool = profile.store, world.user_home / "tool"
    lent = [store / "checkout/a", store / "given/a", store / "home/a", store / "mirror/objects/a", tool / "lib/code"]
    lent += [world.root / ".venv/bin/python", "/usr/bin/git", "/opt/homebrew/bin/node", "/Library/Developer/a"]
    private = [world.root / ".env", world.home / "env", store / "mirror/config", store / "state/a", "/tmp/claude/a"]
    private += ["/Users/other/a", "/Volumes/Backup/a", "/var/folders/a", "/Library/Keychains/System.keychain"]
    assert [path for path in (*lent, *private) if profile.allows("file-read-data", path)] == lent
    assert profile.allows("file-read-data", tool / ".env") == wide


@pytest.mark.parametrize("writable", [True, False])
@pytest.mark.parametrize("operation", ["file-write-data", "file-write-create", "file-write-unlink"])
def test_only_the_jobs_own_folders_can_be_written(world, profile_of, writable, operation):
    profile = profile_of(writable=writable, state={})
    store = profile.store
    own = [store / "home/a", store / "state/a", f"{profile.env['CLAUDE_CODE_TMPDIR']}/a"]
    checkout = [store / "checkout" / name for name in ("a", ".vscode/a", ".gitmodules", ".git/config")]
    others = [store / "given/a", store / "index", store / "mirror/objects/a", world.root / ".venv/a", "/tmp/claude/a"]
    others += ["/private/tmp/claude/a", world.user_home / ".npm/_logs/a", "/opt/homebrew/bin/a", "/dev/ttys001"]
    assert [path for path in (*own, *checkout, *others) if profile.allows(operation, path)] == own + checkout * writable


def test_the_checkout_itself_cannot_be_swapped_for_a_link(profile_of):
    profile = profile_of()
    assert [profile.allows("file-write-unlink", profile.store / name) for name in ("checkout", "checkout/a")] == [
        False,
        True,
    ]


def test_the_keychain_other_processes_and_other_applications_are_out_of_reach(profile_of):
    profile = profile_of()
    services = ["logd", "SecurityServer", "securityd.xpc", "coreservices.appleevents", "pasteboard.1"]
    assert [name for name in services if profile.allows("mach-lookup", f"com.apple.{name}")] == ["logd"]
    assert [profile.allows("process-info-pidinfo", whose) for whose in ("same-sandbox", "others")] == [True, False]
    assert ["deny", "process-info*"] in profile.rules


def test_a_check_has_no_port_and_only_its_own_sockets(profile_of):
    profile = profile_of()
    network = [rule for rule in profile.rules if rule[0] == "allow" and rule[1].startswith("network")]
    assert {rule[2][1] for rule in network} == {"unix-socket"}
    assert all(profile.allows("file-write-data", f"{rule[2][2][1]}/a") for rule in network)


def test_a_call_has_the_proxy_and_its_models_port_and_its_key_is_on_no_command_line(profile_of):
    def ask_for_another_port(profile):
        with socket.create_connection(("127.0.0.1", int(profile.env["HTTPS_PROXY"].rpartition(":")[2]))) as proxy:
            proxy.sendall(f"CONNECT 127.0.0.1:{other.getsockname()[1]} HTTP/1.1\r\n\r\n".encode())
            assert b" 403 " in proxy.recv(100)

    with socket.create_server(("127.0.0.1", 0)) as model, socket.create_server(("127.0.0.1", 0)) as other:
        port = model.getsockname()[1]
        hosts = [f"http://127.0.0.1:{port}", "model.invalid"]
        profile = profile_of(hosts=hosts, env={"KEY": "made-up-key"}, while_running=ask_for_another_port)
    assert profile.outbound() == {profile.env["HTTPS_PROXY"].removeprefix("http://"), f"localhost:{port}"}
    assert (profile.launch.argv[0], profile.launch.env["KEY"]) == ("/usr/bin/env", "made-up-key")
    assert "made-up-key" not in " ".join(profile.launch.argv)
