"""The Hearthgate binary, as an owner runs it and as an approver uses it."""

import os
import re
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import httpx2
import tomli_w

from .agent import Agent, HttpAgent
from .wait import Json, eventually

BINARY = Path(os.environ.get("HEARTHGATE") or Path(__file__).resolve().parents[3] / "target/debug/hearthgate")
# Of writable memory, thread stacks included. Past it an allocation fails, and that ends the server.
MEMORY_CAP = 768 << 20


class Gate:
    """One installation in a folder of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.settings_file = folder / "hearthgate.toml"
        self.log_file = folder / "serve.log"
        self.command = [str(BINARY.resolve()), "--config", str(self.settings_file)]
        self.tokens: dict[str, str] = {}
        self.url = ""
        self.headers: dict[str, str] = {}
        self.crashed: subprocess.Popen[bytes] | None = None
        # Nothing leads to the files or the credential store of whoever runs the tests.
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "XDG_RUNTIME_DIR": str(folder),
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/bus",
        }

    def configure(self, settings: Json) -> None:
        """Write the settings, with a free port and a new token for each agent and approver."""
        settings = {**settings, "http": {"listen": "127.0.0.1:0", **settings.get("http", {})}}
        for table in ("agents", "approvers"):
            settings[table] = [{**holder, "token_env": self._new_token(holder["name"])} for holder in settings[table]]
        self.settings_file.write_text(tomli_w.dumps(settings))

    def _new_token(self, name: str) -> str:
        variable = f"{name.upper()}_TOKEN"
        self.tokens[name] = self.env[variable] = secrets.token_hex(24)
        return variable

    def run(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self.command, *arguments],
            input=stdin,
            env=self.env,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=60,
        )

    @contextmanager
    def serving(self) -> Iterator[None]:
        with self.log_file.open("w") as log:
            capped = ["prlimit", f"--data={MEMORY_CAP}", *self.command, "serve"]
            process = subprocess.Popen(capped, env=self.env, cwd=self.folder, stdin=subprocess.DEVNULL, stderr=log)
        self.process = process
        try:
            eventually(lambda: "listening on http" in self.log() or process.poll() is not None)
            listening = re.search(r"listening on (https?://[\d.]+:\d+)", self.log())
            assert listening, "the server did not start"
            self.url = listening[1]
            with httpx2.Client(base_url=self.url, headers=self.headers, timeout=60) as self.http:
                yield
        finally:
            process.terminate()
            try:
                process.wait(20)
            finally:
                process.kill()
                print(self.log())  # pytest shows it if the test fails
        assert process.returncode == 0 or process is self.crashed
        assert "panicked" not in self.log()

    def crash(self) -> None:
        """End the server without warning. `serving` starts it again."""
        self.crashed = self.process
        self.process.kill()
        self.process.wait()

    def log(self) -> str:
        return self.log_file.read_text()

    def bearer(self, name: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.tokens[name]}"}

    def agent(self, name: str = "family") -> Agent:
        return HttpAgent(self.http, self.bearer(name))

    def wait_until_live(self) -> None:
        eventually(self.agent().stale, False, seconds=90)

    def pending(self) -> list[Json]:
        reply = self.http.get("/api/confirmations", headers=self.bearer("parent"))
        return list(reply.raise_for_status().json()["confirmations"])

    def asked(self, proposal: Json) -> Json:
        """A proposal as the approver sees it."""
        (shown,) = (each for each in self.pending() if each["confirmation_id"] == proposal["confirmation_id"])
        return shown

    def decide(self, proposal: Json, decision: str) -> Json:
        path = f"/api/confirmations/{proposal['confirmation_id']}/{decision}"
        return dict(self.http.post(path, headers=self.bearer("parent")).raise_for_status().json())

    def approve(self, proposal: Json) -> str:
        return str(self.decide(proposal, "approve")["confirmation_token"])

    def write(self, tool: str, /, agent: Agent | None = None, **arguments: Any) -> Json:
        """Propose, approve and redeem a write; returns its final receipt."""
        agent = agent or self.agent()
        token = self.approve(agent.propose(tool, **arguments))
        return agent.outcome(agent.call(tool, **arguments, confirmation_token=token))


class Serve(Protocol):
    """Starts Hearthgate in front of the house, until the test ends.

    Keywords are tables of the settings file. The agent "family" and the approver "parent" always
    exist, and `parent` adds to that one's settings. With `live`, it returns once the house is loaded.
    """

    def __call__(self, *, live: bool = True, env: dict[str, str] | None = None, **settings: Any) -> Gate: ...
