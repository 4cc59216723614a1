"""The model gateway's delay before a reply's first byte, and its memory for a long stream.

.venv/bin/python benchmarks/gateway.py

The client, the gateway and the API are three processes. The client is where an agent CLI is: in a bubblewrap sandbox,
whose connections the supervisor forwards. Its baseline is the same request, forwarded straight to the API.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

REQUEST_COUNT = 100
REQUEST_SIZES = (30_000, 300_000)  # In bytes: a first turn, and a conversation of about 75,000 tokens.
STREAM_SIZES = (10_000_000, 100_000_000)
CLIENT = """
import http.client, json, sys, time
direct_address, gateway_address, credential, request_size, stream_size, request_count = sys.argv[1:]
turns = [{"role": "user", "content": [{"type": "text", "text": "word " * 200}]}] * (int(request_size) // 1050)
body = json.dumps({"model": "claude-sonnet-4-5", "messages": turns}, separators=(",", ":")).encode()
connections = [http.client.HTTPConnection(address) for address in (direct_address, gateway_address)]
for _ in range(int(request_count)):
    delays = []
    for connection in connections:
        start = time.perf_counter()
        connection.request("POST", "/v1/messages", body, {"x-api-key": credential, "x-stream-size": stream_size})
        response = connection.getresponse()
        response.read(1)
        delays.append(time.perf_counter() - start)
        while response.read(1 << 16):
            pass
    print(json.dumps(delays))
"""


def format_event(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


class ApiHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        usage = {"input_tokens": 1000, "output_tokens": 1}
        first = format_event({"type": "message_start", "message": {"model": "claude-sonnet-4-5", "usage": usage}})
        deltas = format_event({"type": "content_block_delta", "delta": {"type": "text_delta", "text": "word"}}) * 100
        last = format_event({"type": "message_delta", "usage": usage | {"output_tokens": 100}})
        repeat_count = int(self.headers["x-stream-size"]) // len(deltas)
        self.send_response(200)
        self.send_header("Content-Length", str(len(first) + repeat_count * len(deltas) + len(last)))
        self.end_headers()
        for chunk in (first, *[deltas] * repeat_count, last):
            self.wfile.write(chunk)

    def log_message(self, *args):
        pass


def serve_api():
    with ThreadingHTTPServer(("127.0.0.1", 0), ApiHandler) as server:
        print(server.server_port, flush=True)
        server.serve_forever()


def run_supervisor(api_port, request_size, stream_size, request_count):
    """Print the median delays without and with the gateway, and this process's peak memory."""
    from automaton.config.models import Model
    from automaton.harness.pricing import UsageMeter
    from automaton.proxy.model_gateway import open_gateway
    from automaton.proxy.route import Route
    from automaton.proxy.traffic import Traffic
    from automaton.sandbox.base import Job, Setting
    from automaton.sandbox.bubblewrap import Bubblewrap

    api_address = f"127.0.0.1:{api_port}"
    traffic = Traffic()
    meter = UsageMeter(Model("claude-sonnet-4-5", "claude"), "anthropic", traffic)
    route = Route(base_url=f"http://{api_address}", formats=("anthropic",), credential="made-up-key")

    def get_stop_reason():
        return "over budget" if meter.calculate_total(0, 0).cost_usd > 100 else None

    lines = []
    with tempfile.TemporaryDirectory() as directory, open_gateway(route, traffic, get_stop_reason) as gateway:
        store = Path(directory)
        (store / "checkout").mkdir()
        sandbox = Bubblewrap(Setting(project=store / "p", checkout=store / "checkout", store=store, hidden=store))
        python = Path(sys.executable).resolve()
        addresses = [api_address, gateway.origin.removeprefix("http://")]
        argv = [str(python), "-c", CLIENT, *addresses, gateway.credential, request_size, stream_size, request_count]
        job = Job(argv=argv, programs=[python], hosts=addresses)
        ended = sandbox.run(job, lambda line, is_error: lines.append(line), lambda silent_seconds: None)
    assert ended.code == 0, lines
    assert meter.calculate_total(0, 0).tokens_by_model["claude-sonnet-4-5"].output == 100 * int(request_count)
    direct_delays, gateway_delays = zip(*map(json.loads, lines), strict=True)
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([median(direct_delays) * 1000, median(gateway_delays) * 1000, peak_mib]))


def main():
    with subprocess.Popen([sys.executable, __file__, "api"], stdout=subprocess.PIPE, text=True) as api:
        api_port = api.stdout.readline().strip()

        def measure(*sizes):
            argv = [sys.executable, __file__, "supervisor", api_port, *map(str, sizes)]
            return json.loads(subprocess.check_output(argv, env={"PATH": os.environ["PATH"], "HOME": "/nonexistent"}))

        try:
            for request_size in REQUEST_SIZES:
                direct_ms, gateway_ms, _ = measure(request_size, 0, REQUEST_COUNT)
                added = f"{direct_ms:.1f} ms direct, {gateway_ms:.1f} ms through the gateway"
                print(f"First byte after a request of {request_size // 1000} kB: {added}")
            for stream_size in STREAM_SIZES:
                peak_mib = measure(REQUEST_SIZES[0], stream_size, 1)[2]
                print(f"Peak memory with a stream of {stream_size // 1_000_000} MB: {peak_mib:.1f} MiB")
        finally:
            api.terminate()


if __name__ == "__main__":
    if sys.argv[1:] == ["api"]:
        serve_api()
    elif sys.argv[1:2] == ["supervisor"]:
        run_supervisor(*sys.argv[2:])
    else:
        main()
