"""Real processes for the tests: the built hub and the examples, on loopback."""

import json
import os
import random
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import zenoh

from connect import connect

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = os.environ.get("SLIMHUB_TEST_BIN", ROOT / "bin" / "slimhub")
HUB_ID = "hub-a"
PATIENCE_S = 60
CLAIMS = ExitStack()


def wait_for(what, condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


def free_endpoint():
    """Claim a port until the tests end, in the way of the Go tests' hubproc.FreeAddress.

    It is below Linux's ephemeral range, so that nothing is given it while its listener is away.
    """
    for port in random.sample(range(10000, 30000), 1000):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            claim = CLAIMS.enter_context(socket.socket(socket.AF_UNIX))
            claim.bind(f"\0slimhub-test-127.0.0.1:{port}")
            return f"tcp/127.0.0.1:{port}"
    raise AssertionError("found no free loopback port")


class Hub:
    """One data folder and one port, and every process that a test starts against them."""

    def __init__(self, folder):
        self.endpoint = free_endpoint()
        self.folder = folder
        self.process = None
        self.session = None
        self.examples = []

    def start(self, *flags):
        small = ["--capacity=8MiB", "--max-chunk=128KiB", "--ack-slots=4096", "--min-free=0"]
        place = [f"--hub-id={HUB_ID}", f"--data-dir={self.folder}", f"--listen={self.endpoint}"]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("SLIMHUB_")}
        self.process = subprocess.Popen([PROGRAM, "serve", *place, *small, *flags], env=environment)
        self.session = wait_for("the hub to listen", self.try_connect)
        wait_for("the hub to answer", self.status)

    def try_connect(self):
        assert self.process.poll() is None, "the hub exited"
        try:
            return connect(self.endpoint)
        except zenoh.ZError:
            return None

    def status(self):
        for reply in self.session.get("slim/*/status"):
            return json.loads(reply.ok.payload.to_bytes())
        return None

    def kill(self):
        if self.session:
            self.session.close()
        if self.process:
            self.process.kill()
            self.process.wait()

    def spawn(self, example, *arguments):
        script = ROOT / "examples" / "python" / example
        command = [sys.executable, script, "--connect", self.endpoint, *arguments]
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.examples.append(process)
        return process

    def run(self, example, *arguments, status=0):
        return finish(self.spawn(example, *arguments), status)

    def close(self):
        for process in self.examples:
            process.kill()
            process.wait()
        self.kill()


def finish(process, status=0):
    """Wait for an example to exit with the given status, and return all that it printed."""
    output = "".join(process.communicate(timeout=PATIENCE_S))
    assert process.returncode == status, output
    assert "Traceback" not in output
    return output
