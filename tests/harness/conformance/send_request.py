"""What a scripted agent runs in its sandbox: it calls the model gateway as its CLI does, and prints the statuses.

Usage: send_request.py PATH MODEL...
"""

import json
import re
import sys
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

settings = b""
for path in [*Path("/proc").glob("[0-9]*/environ"), Path("/run/agent/auth.json"), Path("/run/agent/config.toml")]:
    with suppress(OSError):
        settings += re.sub(rb"(?i)\w+_proxy=[^\0]*", b"", path.read_bytes())
origin = re.search(rb"http://127\.0\.0\.1:\d+", settings)[0].decode()
placeholder = re.search(rb"placeholder-[0-9a-f]{32}", settings)[0].decode()
print(origin, placeholder)
for model in sys.argv[2:]:
    body = json.dumps({"model": model, "stream": True}).encode()
    url = origin + sys.argv[1].replace("MODEL", model)
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, {"x-api-key": placeholder})) as response:
            response.read()
            print(response.status, flush=True)
    except urllib.error.HTTPError as error:
        print(error.code, flush=True)
