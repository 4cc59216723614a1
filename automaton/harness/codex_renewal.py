"""Has Codex renew its own ChatGPT login, outside the sandbox and without a model call.

A refresh token may work only once, so only Codex uses it, and Codex saves the next one. It has no command for that,
but it renews a token that a server refuses.
"""

import re
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from automaton import process
from automaton.errors import Refusal

RENEWAL_TIMEOUT_SECONDS = 90
# Any of these could send the request to a real model, or have a key pay for it.
_PROVIDER_VARIABLE = re.compile(r"OPENAI_|CODEX_(API|ACCESS)")


def renew_login(argv: Sequence[str], access_token: str, variables: Mapping[str, str]) -> None:
    """Run the `codex exec` command `argv` against a local server that refuses `access_token` as expired."""

    class RefusingHandler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = b'{"error": {"type": "authentication_error", "message": "This is no model."}}'
            self.send_response(401 if access_token in self.headers.get("Authorization", "") else 400)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

        def log_message(self, format: str, *args: object) -> None:
            pass

    with (
        tempfile.TemporaryDirectory(prefix="automaton-login-") as directory,
        ThreadingHTTPServer(("127.0.0.1", 0), RefusingHandler) as server,
    ):
        base_url = f"http://127.0.0.1:{server.server_port}"
        provider = f"{{name='r',base_url='{base_url}',requires_openai_auth=true,stream_max_retries=0}}"
        options = ["--ignore-user-config", "--ephemeral", "--sandbox", "read-only"]
        options += ["-c", "model_provider=r", "-c", f"model_providers.r={provider}", "-"]
        env = {name: value for name, value in variables.items() if not _PROVIDER_VARIABLE.match(name)}
        no_proxy = ",".join(filter(None, [variables.get("no_proxy") or variables.get("NO_PROXY"), "127.0.0.1"]))
        env |= {"no_proxy": no_proxy, "NO_PROXY": no_proxy, "PWD": directory}
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            with suppress(Refusal, OSError):
                process.run(
                    [*argv, *options],
                    env=env,
                    cwd=Path(directory),
                    stdin=b"Say nothing.",
                    seconds=RENEWAL_TIMEOUT_SECONDS,
                )
        finally:
            server.shutdown()
