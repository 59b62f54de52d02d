"""The add-on as its owner meets it: on its page in the store, and in Home Assistant."""

import json
import os
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import httpx2

from harness import House, Json, eventually
from harness.agent import Agent, HttpAgent
from harness.assist import MODEL, events, tool
from harness.house import RIG

ROOT = Path(__file__).resolve().parents[2]
CORE, SUPERVISOR, ADDON, NEIGHBOUR = "172.30.32.1", "172.30.32.2", "172.30.33.1", "172.30.33.9"
LAN = "http://rig-pi.local:8765"
SLUG = "local_hearthgate"
PATIENCE = 90  # under qemu, on a busy machine


def client(source: str, **settings: Any) -> httpx2.Client:
    return httpx2.Client(transport=httpx2.HTTPTransport(local_address=source), timeout=30, **settings)


class Addon:
    def __init__(self, work: Path, token: str) -> None:
        self.work, self.data = work, work / "data"
        self.api = client(CORE, base_url=f"http://{SUPERVISOR}", headers={"Authorization": f"Bearer {token}"})
        self.lan = httpx2.Client(base_url=LAN, timeout=60, limits=httpx2.Limits(max_keepalive_connections=0))

    @classmethod
    @contextmanager
    def supervised(cls, house: House) -> Iterator[Self]:
        work, token = Path(os.environ["ADDON_WORK"]), secrets.token_hex(56)
        cache = subprocess.check_output([RIG / "ha-install.sh"], text=True).strip()
        places = [work / "hearthgate", work / "bundle", work / "network", work]
        env = os.environ | {"HA_URL": house.url, "HA_TOKEN": house.token, "CORE_TOKEN": token}
        with subprocess.Popen([f"{cache}/ha/bin/python", "-B", "-m", "supervisor", *places], cwd=RIG, env=env) as run:
            try:
                addon = cls(work, token)
                eventually(lambda: answers(addon.api, "/info"), seconds=PATIENCE)
                flows = "/api/config/config_entries/flow"
                flow = house.http.post(flows, json={"handler": "supervised"}, timeout=PATIENCE).json()["flow_id"]
                linked = house.http.post(f"{flows}/{flow}", json={"host": SUPERVISOR, "token": token}).json()
                assert linked["result"]["state"] == "loaded", linked
                yield addon
            finally:
                run.terminate()

    def ask(self, method: str, path: str, body: Json | None = None) -> Json:
        reply = self.api.request(method, path, json=body, timeout=PATIENCE)
        assert reply.is_success, reply.text
        return dict(reply.json()["data"])

    def act(self, action: str, **given: Any) -> Json:
        return self.ask("POST", f"/rig/{action}", given)

    def status(self) -> Json:
        return self.ask("GET", "/rig/status")

    def info(self) -> Json:
        return self.ask("GET", f"/addons/{SLUG}/info")

    def configure(self, **settings: Any) -> None:
        self.ask("POST", f"/addons/{SLUG}/options", settings)

    def start(self, action: str = "start") -> None:
        """Starts it, or starts it again."""
        self.act(action)
        self.wait_until_started()

    def wait_until_started(self) -> None:
        eventually(lambda: "listening on" in self.log() or self.status()["exit_code"] is not None, seconds=PATIENCE)
        assert self.status()["exit_code"] is None, self.log()

    def log(self) -> str:
        return (self.work / "log").read_text()

    def run(self, *arguments: str) -> Json:
        """A command inside the container."""
        ended = self.act("exec", arguments=["/hearthgate", *arguments])
        assert ended["exit_code"] == 0, ended
        return dict(json.loads(ended["output"]))

    def offered_urls(self) -> list[str]:
        return [message["config"]["url"] for message in self.ask("GET", "/discovery")["discovery"]]

    def offered_url(self) -> str:
        eventually(lambda: len(self.offered_urls()), 1, seconds=PATIENCE)
        return self.offered_urls()[0]

    def new_token(self, name: str = "laptop") -> str:
        return str(self.run("agent", "add", name, "--scope", "home")["token"])

    def agent(self, token: str) -> Agent:
        """An agent on the LAN, once it reads the house live."""
        agent = HttpAgent(self.lan, {"Authorization": f"Bearer {token}"})
        eventually(agent.stale, False, seconds=PATIENCE)
        return agent

    def revoked(self) -> dict[str, bool]:
        return {agent["name"]: agent["revoked"] for agent in self.run("agent", "list")["agents"]}


def answers(http: httpx2.Client, path: str) -> bool:
    try:
        return http.get(path).is_success
    except httpx2.TransportError:
        return False


def ping(url: str, source: str = CORE, token: str | None = None) -> int:
    """The HTTP status of an MCP request from this address."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with client("127.0.0.1" if url.startswith(LAN) else source) as http:
        return http.post(url, json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, headers=headers).status_code


class Assist:
    """Home Assistant's own MCP client, with the rig's scripted model behind it."""

    def __init__(self, house: House) -> None:
        self.house = house

    def offers(self) -> list[str]:
        flows = self.house.command("config_entries/flow/progress")
        return [flow["flow_id"] for flow in flows if flow["handler"] == "mcp"]

    def dismiss_offers(self) -> None:
        for flow in self.offers():
            self.house.http.delete(f"/api/config/config_entries/flow/{flow}")

    def entries(self) -> list[str]:
        return [entry["state"] for entry in self.house.command("config_entries/get", domain="mcp")]

    def connect(self) -> None:
        """The one click."""
        eventually(lambda: len(self.offers()), 1, seconds=PATIENCE)
        path = f"/api/config/config_entries/flow/{self.offers()[0]}"
        added = self.house.http.post(path, json={}, timeout=PATIENCE).json()
        assert added["type"] == "create_entry", added
        eventually(self.entries, ["loaded"])

    def script(self, step: Json) -> None:
        """The model's next turn."""
        self.house.call("rig.script", MODEL, steps=[step, {"say": "One moment."}])

    def call(self, tool_name: str, /, **arguments: Any) -> Json:
        """What the model gets back from a tool in a typed turn; nothing if the call could not be made."""
        self.script(tool(tool_name, **arguments))
        with events(self.house, "rig_llm", "rig_turn_ended") as seen:
            self.house.http.post("/api/conversation/process", json={"text": "go", "agent_id": MODEL})
            self.house.command("fire_event", event_type="rig_turn_ended")
            eventually(lambda: "rig_turn_ended" in [event["event_type"] for event in seen])
        blocks = [block for event in seen for block in event["data"].get("result", {}).get("content", [])]
        return dict(json.loads(blocks[0]["text"])) if blocks else {}

    def reads_the_house(self) -> bool:
        return self.call("list_devices", name="Ceiling Lights").get("total") == 1
