"""Runs `hookpost` and other commands as real processes, and waits for them in real time."""

import os
import re
import signal
import subprocess
import sys
import threading
import time

from hookpost import Client

HOOKPOST = [sys.executable, "-m", "hookpost"]


def eventually(probe, seconds=60):
    """Call `probe` until it returns a true value, and return that value.

    The time limit is generous, because it is only there to keep a failing test from hanging.
    """
    give_up_at = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < give_up_at, "it did not happen"
        time.sleep(0.05)
    return value


class Process:
    """A child process, whose stdout and stderr are collected together in `output`.

    Further keyword arguments are environment variables. Leaving the `with` block ends the process.
    """

    def __init__(self, command, cwd=None, **environment):
        self.output = ""
        self.child = subprocess.Popen(
            list(map(str, command)),
            cwd=cwd,
            env=os.environ | {name: str(value) for name, value in environment.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.child.stdout as lines:
            for line in lines:
                self.output += line

    def wait_for(self, pattern):
        """Wait until the output matches a regex, and return the match. Fail if the process ends."""

        def seen():
            ended = not self._reader.is_alive()
            match = re.search(pattern, self.output)
            assert match or not ended, self.output
            return match

        return eventually(seen)

    def stop(self, how=signal.SIGINT):
        """Send a signal, wait for the process to end, and return its exit code."""
        self.child.send_signal(how)
        code = self.child.wait(60)
        self._reader.join(10)
        return code

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # A test may have suspended the process, which could then not handle SIGTERM.
        self.child.send_signal(signal.SIGCONT)
        try:
            self.stop(signal.SIGTERM)
        finally:
            self.child.kill()


class Dev(Process):
    """A `hookpost dev` process that listens on a free port and keeps its data in `folder`.

    Once it is ready, `url`, `key` and `client` reach it. With `key=""`, the admin key is the one
    that the process prints.
    """

    def __init__(
        self, folder, *options, key="admin-key", command=HOOKPOST, wait=True, **environment
    ):
        super().__init__(
            [*command, "dev", "--port", 0, *options], folder, HOOKPOST_API_KEY=key, **environment
        )
        self.data, self.key = folder / ".hookpost", key
        if wait:
            self.wait_until_ready()

    def wait_until_ready(self):
        self.url = self.wait_for(r"HOOKPOST_URL=(\S+)\n")[1]
        self.key = self.key or self.wait_for(r"HOOKPOST_API_KEY=(\S+)\n")[1]
        self.client = Client(self.url, self.key)

    @property
    def emulator_pid(self):
        (file,) = self.data.glob("ministack-*.pid")
        return int(file.read_text())

    def monitored_mail(self):
        """Run the monitor once, and return all the emails that the stack has sent."""
        self.client.transport.send("POST", "/_dev/monitor")
        return self.client.transport.send("GET", "/_dev/mail").json()["items"]

    def delivery(self, endpoint, done=lambda delivery: delivery.status != "pending"):
        """Wait until `done` is true of the endpoint's newest delivery, and return it in full."""

        def probe():
            newest = next(self.client.deliveries(endpoint.tenant, endpoint.id), None)
            full = newest and self.client.delivery(endpoint.tenant, endpoint.id, newest.id)
            return full if full and done(full) else None

        return eventually(probe)
