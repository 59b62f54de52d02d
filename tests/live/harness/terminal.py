"""A person at a terminal."""

import os
import pty
import subprocess
import termios
from collections.abc import Sequence
from contextlib import suppress

from .gate import Gate


def at_terminal(gate: Gate, *arguments: str, answers: Sequence[tuple[str, str]] = ()) -> str:
    """Runs a command, and types each answer, in order, once its question shows."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = ["setsid", "--ctty", "--wait", "timeout", "--foreground", "60", *gate.command, *arguments]
    shown, answered, left = "", 0, list(answers)
    with subprocess.Popen(command, env=gate.env, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk.decode(errors="replace")
                if left and left[0][0] in shown[answered:]:
                    answered = len(shown)
                    os.write(ours, f"{left.pop(0)[1]}\n".encode())
    os.close(ours)
    assert not left, shown
    return shown.replace("\r\n", "\n")
