"""A running process of the product, as Archive.serve(), intake(), work() and spawn() return it.

    api = archive.serve(CACHE_TTL=5)
    api.get("/v1/worlds")                       # a Client of its listener; api.address
    api.logs("listening")                       # parsed log lines, of one event or all
    api.wait_for_log("database_down")
    api.metric("chronicles_requests_total", route="fight")    # summed over the other labels
    intake.post([kill(), kill()])               # with the token; also takes one packet, or bytes
    assert api.stop() == 0                      # SIGTERM; or api.kill(), api.signal(number)

A daemon that the test does not signal must still run at the end, and then exit with status 0.
"""

import json
import re
import signal
import subprocess

from .client import Client
from .waiting import TIMEOUT_SECONDS, wait_until

INTAKE_TOKEN = "token-of-the-test-suite-0123456789"
_SAMPLE = re.compile(r"^(\w+)(\{.*\})? (\S+)$", re.MULTILINE)


class Daemon(Client):
    def __init__(self, command, environment, log_path, **popen):
        super().__init__(None)
        self.log_path = log_path
        self.metrics_address = None
        self.must_stop_cleanly = False
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(
                command, env=environment,
                **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | popen)
        self.pid = self.process.pid

    @property
    def output(self):
        return self.log_path.read_text(errors="replace")

    def logs(self, event=None, **fields):
        complete_lines = self.output.split("\n")[:-1]
        entries = [json.loads(line) for line in complete_lines if line.startswith("{")]
        expected = fields | ({"event": event} if event else {})
        return [entry for entry in entries if expected.items() <= entry.items()]

    def wait_for_log(self, event, **fields):
        wait_until(lambda: self.process.poll() is not None or self.logs(event, **fields),
                   f"the log line {event} {fields}")
        assert self.logs(event, **fields), f"exit status {self.process.poll()}:\n{self.output}"
        return self.logs(event, **fields)[0]

    def metrics_text(self):
        with Client(self.metrics_address) as client:
            return client.get("/metrics").expect(200).text

    def metrics(self):
        """Every sample, under its name and labels as written."""
        return {name + labels: float(value)
                for name, labels, value in _SAMPLE.findall(self.metrics_text())}

    def metric(self, name, /, **labels):
        text = self.metrics_text()
        assert re.search(rf"^(# TYPE )?{name}\b", text, re.MULTILINE), f"no metric {name}"
        return sum(float(value) for sample_name, sample_labels, value in _SAMPLE.findall(text)
                   if sample_name == name and all(f'{label}="{expected}"' in sample_labels
                                                  for label, expected in labels.items()))

    def post(self, packets, headers=None):
        body = packets if isinstance(packets, bytes) else json.dumps(packets).encode()
        return self.request("POST", "/v1/fights", body,
                            {"Authorization": f"Bearer {INTAKE_TOKEN}"} | (headers or {}))

    def signal(self, signal_number):
        self.must_stop_cleanly = False
        self.process.send_signal(signal_number)

    def wait(self):
        """Returns the exit status."""
        self.must_stop_cleanly = False
        try:
            return self.process.wait(TIMEOUT_SECONDS)
        finally:
            self.process.kill()

    def stop(self):
        self.close()
        # In this order: a later SIGCONT could cancel the SIGSTOP that LeakSanitizer's check at
        # exit waits for.
        self.signal(signal.SIGCONT)
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.signal(signal.SIGKILL)
        return self.wait()
