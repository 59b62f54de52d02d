"""The ready client settings, as `agent add` prints them and as the panel shows them."""

import html
import json
import shlex
from contextlib import ExitStack

import yaml

from harness import Gate, House, Json
from harness.panel import Visitor, token_in
from harness.sdks import TYPESCRIPT, PythonAgent, Route


def added(gate: Gate) -> tuple[Json, dict[str, str]]:
    # With the real port in the settings, the command can tell the address.
    listen = gate.url.removeprefix("http://")
    gate.settings_file.write_text(gate.settings_file.read_text().replace("127.0.0.1:0", listen))
    ready = json.loads(gate.run("agent", "add", "desk", "--scope", "home", "--token-in-url").stdout)
    return ready, {client["client"]: client["text"] for client in ready["clients"]}


def test_claude_desktops_settings_work_through_mcp_remote(house: House, gate: Gate) -> None:
    house.arrange("light.turn_off", "light.bed_light", "off")
    server = json.loads(added(gate)[1]["Claude Desktop"])["mcpServers"]["hearthgate"]
    # From this folder, npx finds the pinned mcp-remote and downloads nothing.
    env = gate.env | server["env"] | {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
    command = ["env", "-C", str(TYPESCRIPT), server["command"], *server["args"]]

    with PythonAgent.connect(Route("stdio", "2025-11-25", "", {}, command, env)) as desktop:
        assert desktop.device("Bed Light")["state"] == "off"
        assert gate.write("toggle_device", agent=desktop, name="Bed Light", state="on")["status"] == "done"
    assert house.state("light.bed_light") == "on"


def test_each_client_gets_the_address_and_the_token_in_its_own_form(gate: Gate) -> None:
    ready, texts = added(gate)
    url, bearer = f"{gate.url}/mcp", f"Bearer {ready['token']}"

    assert texts["Home Assistant Assist"] == f"{url}/{ready['token']}"
    assert shlex.split(texts["Claude Code"])[-3:] == [url, "--header", f"Authorization: {bearer}"]
    claw = json.loads(shlex.split(texts["OpenClaw"])[-1])
    assert claw == {"url": url, "transport": "streamable-http", "headers": {"Authorization": bearer}}
    hermes = {"hearthgate": {"url": url, "headers": {"Authorization": bearer}}}
    assert yaml.safe_load(texts["Hermes"]) == {"mcp_servers": hermes}

    with ExitStack() as stack:
        page = html.unescape(Visitor.of(stack, gate, "parent").send("rotate-agent", name="desk").text)
    for text in texts.values():
        assert text.replace(ready["token"], token_in(page)) in page
