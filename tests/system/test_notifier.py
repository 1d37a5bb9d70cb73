"""The chat notifier of docs/api.md, run against a fake webhook."""

import contextlib
import http.server
import json
import re
import subprocess
import threading
import time
from datetime import timedelta

from support import REPOSITORY
from support.demo import get_clean_environment
from support.packets import fighter, guild, kill, timestamp
from support.servers import find_free_port
from support.waiting import wait_until

RETRY_AFTER_SECONDS = 0.3


@contextlib.contextmanager
def run_webhook(port, statuses):
    """Responds with `statuses`, then with 204. Yields the list of (status, time, body)."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = statuses.pop(0) if statuses else 204
            received_at = time.monotonic()
            self.send_response(status)
            self.end_headers()
            if status == 429:
                self.wfile.write(json.dumps({"retry_after": RETRY_AFTER_SECONDS}).encode())
            requests.append((status, received_at, body))

    with http.server.HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield requests
        finally:
            server.shutdown()


@contextlib.contextmanager
def run_notifier(directory, api, webhook_port):
    [script] = re.findall(r"```js\n(.*?)```", (REPOSITORY / "docs/api.md").read_text(), re.DOTALL)
    (directory / "notifier.mjs").write_text(script)
    environment = {"WORLD_URL": f"http://{api.address}/v1/worlds/ru", "POLL_SECONDS": "0.02",
                   "WEBHOOK_URL": f"http://127.0.0.1:{webhook_port}"}
    with (directory / "log").open("ab") as log, subprocess.Popen(
            ["node", "notifier.mjs"], cwd=directory, stderr=log,
            env=get_clean_environment() | environment) as process:
        try:
            yield
        finally:
            process.kill()


def test_notifier_posts_each_event_once_across_outages_429_and_a_restart(archive, tmp_path):
    started_at = timestamp(archive.clock.now() - timedelta(hours=1))
    archive.load([kill(id=1, started_at=started_at, difficulty="heroic")])
    api = archive.serve(CACHE_TTL=0)
    port = find_free_port()
    with run_notifier(tmp_path, api, port):
        wait_until((tmp_path / "last-event-id").exists, "the first poll")
        archive.load([kill(id=2, started_at=started_at, difficulty="heroic",
                           fighters=[fighter(damage=2505, guild=guild("7"))])])
        wait_until(lambda: (tmp_path / "log").read_text().count("webhook") > 1, "two attempts")

    last_id = api.json("/v1/worlds/ru/events")["last_id"]
    with run_webhook(port, [500, 204, 429, 502]) as requests, run_notifier(tmp_path, api, port):
        wait_until(lambda: len(requests) == 5, "both events")
        wait_until(lambda: (tmp_path / "last-event-id").read_text() == last_id, "the saved id")
    assert [status for status, _, _ in requests] == [500, 204, 429, 502, 204]
    assert requests[3][1] - requests[2][1] >= RETRY_AFTER_SECONDS - 0.01
    suffix = f"Пепельный дракон (heroic) http://{api.address}/ui/#/fights/2"
    assert sorted(body["content"] for status, _, body in requests if status == 204) == [
        f"Guild 7: guild first kill, {suffix}", f"Hero 1: damage record of 250.5, {suffix}"]
    assert all(body["allowed_mentions"] == {"parse": []} for _, _, body in requests)
