"""The rig's fake Hue bridge, and an installation that has no Home Assistant."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import httpx2

from .gate import Gate
from .house import RIG
from .wait import Json


@cache
def _rig_cache() -> Path:
    return Path(subprocess.check_output([RIG / "ha-install.sh"], text=True).strip())


def rig_script(name: str, *arguments: str) -> subprocess.Popen[str]:
    env = {**os.environ, "PYTHONPATH": str(_rig_cache() / "aiohue"), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [str(_rig_cache() / "ha/bin/python"), str(RIG / name), *arguments]
    return subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


class FakeBridge:
    def __init__(self, port: int) -> None:
        self.address = f"127.0.0.1:{port}"
        self.http = httpx2.Client(base_url=f"http://{self.address}", timeout=30, verify=False)

    def do(self, action: str, given: Any = "") -> Any:
        return self.http.post(f"/rig/{action}", json=given).raise_for_status().json()

    def look(self, part: str) -> Any:
        return self.do("look")[part]

    def resource(self, name: str, kind: str = "light") -> Json:
        """The resource of this kind that has this name, or whose owner has."""
        resources = {each["id"]: each for each in self.look("resources")}

        def name_of(each: Json) -> object:
            return resources.get(each.get("owner", {}).get("rid"), each).get("metadata", {}).get("name")

        (found,) = (each for each in resources.values() if each["type"] == kind and name_of(each) == name)
        return dict(found)

    def change(self, name: str, kind: str = "light", /, **fields: Any) -> None:
        self.do("change", {"id": self.resource(name, kind)["id"], **fields})

    def is_on(self, name: str) -> bool:
        return bool(self.resource(name)["on"]["on"])

    def pair(self, gate: Gate) -> Json:
        self.do("press")
        return hue(gate, "pair", self.address)


@contextmanager
def fake_bridge(extra_rooms: int = 0) -> Iterator[FakeBridge]:
    with rig_script("hue_bridge.py", str(extra_rooms)) as process:
        try:
            assert process.stdout
            bridge = FakeBridge(int(process.stdout.readline()))
            with bridge.http:
                yield bridge
        finally:
            process.kill()


def without_home_assistant(folder: Path) -> Gate:
    gate = Gate(folder)
    agents = [{"name": "family", "scopes": ["home"], "calls_per_minute": 0}]
    approvers = [{"name": "parent", "owner": True}, {"name": "sitter"}]
    gate.configure({"state_dir": str(folder / "state"), "agents": agents, "approvers": approvers})
    return gate


def hue(gate: Gate, *arguments: str) -> Json:
    ran = gate.run("hue", *arguments)
    assert ran.returncode == 0, ran
    return dict(json.loads(ran.stdout))
