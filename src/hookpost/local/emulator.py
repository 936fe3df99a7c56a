"""Running the AWS emulator ministack as a child process.

The child listens only on loopback, and ends when its parent does.
"""

import fcntl
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

ACCOUNT = "000000000000"
_START_SECONDS = 60
_LOCK_WAIT_SECONDS = 30
_SCRIPT = Path(__file__).with_name("emulator_process.py")


class EmulatorFailed(Exception):
    pass


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def running(
    data: Path,
    extra: Mapping[str, str] | None = None,
    python: str = sys.executable,
    on_exit: Callable[[], None] = lambda: None,
) -> Iterator[str]:
    """Start the emulator with its state in `data`, yield its URL, and stop it afterwards.

    `extra` adds environment variables. `on_exit` is called whenever the emulator ends. If it has
    ended by itself, leaving the context raises `EmulatorFailed`.
    """
    port = free_port()
    environment = {
        "PATH": os.environ.get("PATH", ""),
        "BIND_HOST": "127.0.0.1",
        "MINISTACK_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        "DOCKER_HOST": f"unix://{data / 'no-docker.sock'}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "LOG_LEVEL": "WARNING",
        "PERSIST_STATE": "1",
        "STATE_DIR": str(data / "state"),
        "S3_PERSIST": "1",
        "S3_DATA_DIR": str(data / "objects"),
        "TMPDIR": str(data),
        **(extra or {}),
    }
    log = data / "emulator.log"
    # The emulator gets its own process session so that Ctrl-C does not reach it. It must stay up
    # until the delivery attempts that are running have ended and been recorded.
    with (
        _emulator_lock(data) as lock,
        log.open("wb") as output,
        subprocess.Popen(  # noqa: S603
            [python, "-P", _SCRIPT],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            pass_fds=[lock],
        ) as child,
    ):
        give_up_at = time.monotonic() + _START_SECONDS
        while not _listening(port):
            if child.poll() is not None or time.monotonic() > give_up_at:
                child.kill()
                raise EmulatorFailed(
                    f"The AWS emulator did not start. {_failure_detail(child, log)}"
                )
            time.sleep(0.05)

        def watch() -> None:
            child.wait()
            on_exit()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            if child.returncode is not None:
                raise EmulatorFailed(
                    f"The AWS emulator ended. {_failure_detail(child, log)} "
                    "What was accepted is kept for the next start."
                )
            child.kill()  # safe, because the emulator saves each write before answering it


@contextmanager
def _emulator_lock(data: Path) -> Iterator[int]:
    """Wait until no earlier emulator uses `data`, lock it, and yield the lock's descriptor.

    The child inherits the descriptor. It can outlive a parent that was killed, and the lock must
    last until the child has ended too.
    """
    give_up_at = time.monotonic() + _LOCK_WAIT_SECONDS
    with (data / "emulator.lock").open("w") as lock:
        if not _try_lock(lock.fileno()):
            sys.stderr.write("Waiting for the emulator of the last run to end.\n")
        while not _try_lock(lock.fileno()):
            if time.monotonic() > give_up_at:
                raise EmulatorFailed(
                    f"An earlier emulator still uses {data}. Its id is in ministack-*.pid there."
                )
            time.sleep(0.05)
        for stale in data.glob("ministack-*.pid"):
            stale.unlink()
        yield lock.fileno()


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _failure_detail(child: subprocess.Popen[bytes], log: Path) -> str:
    """Point to the log, and quote its last line if the emulator exited with an error code."""
    last_line = log.read_text(errors="replace").splitlines()[-1:] if child.wait() > 0 else []
    return " ".join([*last_line, f"See {log}."])


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
