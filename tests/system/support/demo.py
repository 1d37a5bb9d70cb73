"""`chronicles demo`, on free ports.

    with Demo("--fights", 20) as demo:
        demo.wait_until_ready().api.get("/v1/worlds")
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

import psutil

from .archive import ANY_PORT, BINARY, SANITIZER_REPORT
from .client import Client
from .daemon import Daemon
from .waiting import wait_until


def get_clean_environment():
    """This process's environment, with no settings and no proxy."""
    return {name: value for name, value in os.environ.items()
            if not name.startswith(("CHRONICLES_", "PG")) and not name.lower().endswith("_proxy")}


class Demo(Daemon):
    def __init__(self, *arguments, binary=BINARY, env=None, **popen):
        super().__init__(
            [binary, "demo", "--listen", ANY_PORT, "--intake-listen", ANY_PORT,
             *map(str, arguments)],
            get_clean_environment() | (env or {}),
            Path(tempfile.mkdtemp(prefix="chronicles-test-")) / "output", **popen)

    def wait_until_ready(self):
        wait_until(lambda: "Ctrl-C" in self.output or self.process.poll() is not None, "the demo")
        assert self.process.poll() is None, self.output
        self.address = re.search(r"running at (.+)\.$", self.output, re.MULTILINE)[1]
        self.api = Client(self.address)
        self.intake_address = re.search(r"//(\S+)/v1/fights' ", self.output)[1]
        self.token = re.search(r"Bearer (\w+)", self.output)[1]
        self.directory = Path(re.search(r"Logs are in (\S+)\. ", self.output)[1])
        return self

    def get_process_tree(self):
        return psutil.Process(self.pid).children(recursive=True)

    def __exit__(self, *_):
        self.stop()
        output = self.output
        shutil.rmtree(self.log_path.parent)
        assert not SANITIZER_REPORT.search(output), output
