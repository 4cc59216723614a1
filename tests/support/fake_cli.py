"""A script in place of Claude Code, for behaviour that the real CLI cannot be made to show on demand."""

import json

from tests.support.fake_servers import Model

# A shell line that sends one inference request through the model gateway, with the credential that the CLI was given.
SEND_REQUEST = """python3 -c '
import json, os, urllib.request
descriptor = os.environ.get("CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR")
token = os.read(int(descriptor), 999).decode() if descriptor else os.environ.get("CLAUDE_CODE_OAUTH_TOKEN")
headers = {"x-api-key": token or os.environ["ANTHROPIC_API_KEY"]}
url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
body = json.dumps({"model": "claude-haiku-4-5", "tools": [{"name": "Bash"}]}).encode()
urllib.request.urlopen(urllib.request.Request(url, body, headers)).read()
' 2>/dev/null"""
FAILED_RESULT = {"type": "result", "subtype": "success", "is_error": True, "result": "API Error"}


def print_events(*events):
    """Return a shell command that prints each event as a line."""
    lines = "\n".join(event if isinstance(event, str) else json.dumps(event) for event in events)
    return f"cat <<'END' | grep .\n{lines}\nEND\n"


def build_result(**fields):
    return {"type": "result", "subtype": "success", **fields}


# Passes `doctor`.
WORKING_CLAUDE = f"""#!/bin/sh
[ "$*" = --version ] && echo "9.8.7 (Made Up)" && exit
{SEND_REQUEST}
{print_events(build_result(structured_output={"ready": True}))}"""


def install_fake_claude(world, script, steps=({"text": "A reply."},), **entry):
    """Make `script` the only model's CLI, and return the scripted server that its requests reach."""
    server = Model(list(steps))
    world.servers.append(server)
    world.write({"claude": f"#!/bin/sh\n{script}\nexit 0\n"}, world.bin)
    world.env["ANTHROPIC_API_KEY"] = "made-up-api-key"
    model = {"name": "a", "provider": "claude", "location": server.url, **entry}
    world.control("models.json", json.dumps({"models": [model]}))
    world.orders("N-01 Add a line")
    return server


def install_failing_claude(world, status, **step):
    """Install a CLI whose one request the API answers with the HTTP error `status`."""
    return install_fake_claude(world, f"{SEND_REQUEST}\n{print_events(FAILED_RESULT)}", [{"status": status, **step}])
