"""Tokens and passwords are sealed, with the key in a Secret Service, a file or a systemd credential."""

import secrets
import stat
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pytest

from harness import Gate, House, Json, eventually
from harness.household import files_with, household, printed
from harness.pim import Pim
from harness.terminal import at_terminal


@pytest.fixture
def fresh(tmp_path_factory: pytest.TempPathFactory) -> Gate:
    return Gate(tmp_path_factory.mktemp("gate"))


@contextmanager
def secret_service(gate: Gate) -> Iterator[None]:
    """GNOME Keyring, unlocked, on a bus of its own; both end when the shell's stdin closes."""
    script = """
        printf password | gnome-keyring-daemon --foreground --unlock --components=secrets >&2 &
        echo "$DBUS_SESSION_BUS_ADDRESS"
        cat
        kill $!
    """
    command = ["dbus-run-session", "--", "sh", "-c", script]
    with subprocess.Popen(command, env=gate.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as session:
        assert session.stdout
        gate.env["DBUS_SESSION_BUS_ADDRESS"] = session.stdout.readline().strip()
        # Asking the service itself too early would make the bus start a second, locked one.
        owner = [
            "--dest=org.freedesktop.DBus",
            "/",
            "org.freedesktop.DBus.NameHasOwner",
            "string:org.freedesktop.secrets",
        ]
        eventually(lambda: "true" in output(gate, "dbus-send", "--session", "--print-reply", *owner))
        yield


def output(gate: Gate, *command: str) -> str:
    return subprocess.run(command, env=gate.env, capture_output=True, text=True, errors="replace", timeout=30).stdout


def init(house: House, gate: Gate) -> Json:
    """Run `init`, add what the harness needs, and return the settings that it wrote."""
    done = gate.run("init", stdin=f"{house.url}\n{house.token}\n")
    assert done.returncode == 0, done.stderr
    assert house.token not in done.stdout + done.stderr
    assert files_with(house.token, gate) == []
    settings = tomllib.loads(gate.settings_file.read_text())
    agent = {"name": "family", "scopes": ["home"], "calls_per_minute": 0}
    gate.configure({**settings, "http": {}, "agents": [agent], "approvers": []})
    return settings


def assert_serves_the_house(house: House, gate: Gate) -> None:
    with gate.serving():
        gate.wait_until_live()
        assert gate.agent().device("Bed Light")["state"] == house.state("light.bed_light")
    assert files_with(house.token, gate) == []


def test_the_key_goes_to_the_secret_service(house: House, fresh: Gate) -> None:
    with secret_service(fresh):
        assert init(house, fresh)["vault"] == {"keyring": True}
        assert "hearthgate" in output(fresh, "secret-tool", "search", "--all", "service", "hearthgate")
        assert_serves_the_house(house, fresh)

    # Without the store the token stays sealed: there is no second copy of the key.
    refused = fresh.run("serve")
    assert refused.returncode in (1, 2)
    assert "key" in refused.stderr

    with secret_service(fresh):
        assert_serves_the_house(house, fresh)


def test_without_one_the_key_is_a_private_file(house: House, fresh: Gate) -> None:
    vault = init(house, fresh)["vault"]

    assert not vault.get("keyring")
    assert stat.S_IMODE((fresh.folder / vault["key_file"]).stat().st_mode) == 0o600
    assert_serves_the_house(house, fresh)


def test_a_refused_token_is_not_kept(house: House, fresh: Gate) -> None:
    refused = fresh.run("init", stdin=f"{house.url}\nnot-the-token\n")

    assert refused.returncode != 0
    assert "token" in refused.stderr
    assert not fresh.settings_file.exists()


def test_at_a_terminal_init_asks_again_and_offers_the_likely_address(house: House, fresh: Gate) -> None:
    secure, token = house.url.replace("http", "https"), ("Security): ", house.token)
    answers = [("]: ", f"{secure}/lovelace/0"), token]
    answers += [(f"[{house.url}]: ", ""), ("Security): ", "not-the-token")]
    answers += [(f"[{house.url}]: ", ""), token]

    shown = at_terminal(fresh, "init", answers=answers)

    assert f"does not speak TLS on this port. Try {house.url}" in shown
    assert tomllib.loads(fresh.settings_file.read_text())["home_assistant"] == {"url": f"{house.url}/"}


@pytest.mark.parametrize("place", ["keyring", "key_file", "systemd_credential"])
def test_a_password_opens_only_with_its_key(pim: Pim, tmp_path_factory: pytest.TempPathFactory, place: str) -> None:
    key = tmp_path_factory.mktemp("credentials") / "vault"
    vault = {place: {"keyring": True, "key_file": str(key), "systemd_credential": key.name}[place]}
    gate = household(tmp_path_factory.mktemp("gate"), [], vault=vault)
    # As systemd hands a credential over.
    gate.env["CREDENTIALS_DIRECTORY"] = str(key.parent)
    if place == "systemd_credential":
        key.write_bytes(secrets.token_bytes(32))
    options = ["--provider=caldav", "--realm=family", "--username=family", f"--url={pim.url('radicale')}"]
    day = {"start": "2031-05-06", "end": "2031-05-07"}

    with ExitStack() as stack:
        if place == "keyring":
            stack.enter_context(secret_service(gate))
        printed(gate, "account", "add", "ours", *options, f"--ca-file={pim.ca_file}", stdin="family-pw")
        with gate.serving():
            assert gate.agent().call("list_events", **day)["complete"]
        assert files_with("family-pw", gate) == []
        assert not (gate.folder / "state/vault.key").exists()

        key.write_text(secrets.token_hex(32))
        if place == "keyring":
            output(gate, "secret-tool", "clear", "service", "hearthgate")
        with gate.serving():
            assert "cannot be used" in gate.agent().refusal("list_events", **day)["message"]
            assert "vault's key" in printed(gate, "account", "list")["accounts"][0]["detail"]
            printed(gate, "account", "remove", "ours")
