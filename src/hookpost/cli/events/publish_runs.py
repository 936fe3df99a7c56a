"""Runs of `hookpost publish`. An event without a key is a repeat only within one run."""

import hashlib
import secrets
import shlex
import signal
import stat
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec
from msgspec import Raw

from hookpost.resources import NewEvent
from hookpost_core.model.json_text import raw_json


class Run:
    def __init__(self, name: str) -> None:
        self.name = name
        self._seen: Counter[bytes] = Counter()

    def next_key(self, event: NewEvent) -> str:
        """An event's key is its content and how many like it came before. Neither changes when
        other lines are mended, added or moved."""
        compact = Raw(raw_json.respaced(event.data, -1))
        parts = [self.name, event.tenant, event.type, compact, *sorted(set(event.channels or ()))]
        content = hashlib.sha256(msgspec.json.encode(parts)).digest()
        self._seen[content] += 1
        return f"file:{content[:16].hex()}:{self._seen[content]}"

    def say_how_to_go_on(self) -> None:
        # Not through rich, which would turn a tab in the name into spaces.
        sys.stderr.write(
            "To go on and send nothing twice, even after mending the input, "
            f"run the same command with:\n  --run {shlex.quote(self.name)}\n"
        )


def new_name() -> str:
    return secrets.token_hex(8)


def name_for(path: Path) -> str:
    """The same name for as long as a file is untouched, and a new one for each pipe."""
    if str(path) == "-" or not stat.S_ISREG((status := path.stat()).st_mode):
        return new_name()
    # The change time also shows a rewrite that restores the modification time, as `cp -p` does.
    version = (str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.sha256(ascii(version).encode()).hexdigest()[:16]


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP would end the process before it could name its run."""
    with ExitStack() as restore:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:  # `nohup` must keep working
                signal.signal(number, lambda caught, _: sys.exit(128 + caught))
                restore.callback(signal.signal, number, signal.SIG_DFL)
        yield
