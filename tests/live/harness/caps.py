"""Bounds on the most memory that a server used, and on the work that it did."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .gate import Gate

KIB, MIB = 1 << 10, 1 << 20


def _peak(gate: Gate) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{gate.process.pid}/status").read_text())[0]) << 10


def _work(gate: Gate) -> float:
    ticks = Path(f"/proc/{gate.process.pid}/stat").read_text().rsplit(")")[-1].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def within(gate: Gate, *, mebibytes: int, seconds: float) -> Iterator[None]:
    """How far its memory may grow, and its processor time, which a busy machine does not stretch."""
    Path(f"/proc/{gate.process.pid}/clear_refs").write_text("5")
    peak, work = _peak(gate), _work(gate)
    yield
    grown, took = (_peak(gate) - peak) // MIB, _work(gate) - work
    print(f"grew by {grown} MiB in {took:.2f} s")
    assert grown <= mebibytes
    assert took <= seconds


def padded(size: int, /, **fields: Any) -> str:
    """A JSON object of exactly this many bytes."""
    text = json.dumps(fields)
    return text[:-1] + " " * (size - len(text)) + "}"
