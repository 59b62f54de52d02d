"""False clocks for one process."""

import os
import signal
from collections.abc import Callable
from pathlib import Path

from .gate import Gate
from .wait import eventually, throughout

MINUTE, HOUR, DAY = 60, 3600, 86400


def faketime(**settings: str) -> dict[str, str]:
    """The environment that loads libfaketime with these settings. The monotonic clock stays true."""
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    return {"LD_PRELOAD": str(library), "FAKETIME_DONT_FAKE_MONOTONIC": "1", **settings}


class SlowClock:
    """All the clocks of a server that is yet to start. They skip ahead when told to, and otherwise run
    at `rate`, so that a busy machine does not carry a test past the edge of a limit."""

    def __init__(self, gate: Gate, rate: float = 0.1) -> None:
        self.gate, self.rate, self.file, self.skipped = gate, rate, gate.folder / "offset", 0.0
        self._write()
        settings = {"FAKETIME_NO_CACHE": "1", "NO_FAKE_STAT": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "0"}
        gate.env |= faketime(FAKETIME_TIMESTAMP_FILE=str(self.file), **settings)
        # A skip would close a connection just as it is used again.
        gate.headers["Connection"] = "close"

    def _write(self) -> None:
        (new := self.file.with_suffix(".new")).write_text(f"+{self.skipped:.3f} x{self.rate}")
        new.rename(self.file)

    def skip(self, seconds: float) -> None:
        """Stopping it meanwhile interrupts each thread's wait, so that all look at the clock again."""
        self.gate.http.get("/healthz")  # so that it has begun the waits that were due
        self.gate.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.gate.process.pid, os.WSTOPPED)
        self.skipped += seconds
        self._write()
        self.gate.process.send_signal(signal.SIGCONT)

    def lasts(self, seconds: float, holds: Callable[[], object], margin: float = 1) -> None:
        """What has just begun is still so a margin before its time is up, and no longer a margin after."""
        self.skip(seconds - margin)
        throughout(holds, True, seconds=0.1)
        self.skip(2 * margin)
        eventually(holds, False)
