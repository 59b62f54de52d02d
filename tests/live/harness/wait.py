"""Waiting on conditions instead of on the clock."""

import time
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

POLL_SECONDS = 0.05


def eventually(read: Callable[[], object], expected: object = True, seconds: float = 15) -> None:
    """Fail unless `read` returns `expected` in time."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while (actual := read()) != expected and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    assert actual == expected, f"still so after {seconds} s"


def throughout(read: Callable[[], object], expected: object, seconds: float) -> None:
    """Fail if `read` returns anything else meanwhile. For what must not happen and leaves no sign of that."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert read() == expected
        time.sleep(POLL_SECONDS)
