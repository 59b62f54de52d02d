"""The limits on what a phone shows and a speaker asks, and on how long each waits."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import Gate, House, Json, eventually, throughout
from harness.assist import Assist, assist, tool
from harness.caps import within
from harness.clock import MINUTE, SlowClock
from harness.phone import Phone, buttons

MAILBOX = {"name": "ours", "provider": "demo", "realm": "family", "address": "us@example.test"}


@pytest.fixture
def clock(house: House, phones: list[Phone], tmp_path: Path) -> SlowClock:
    gate = Gate(tmp_path)
    gate.env["HA_TOKEN"] = house.token
    voice = {"name": "voice", "token_in_url": True, "satellites": "all", "voice_approves": ["mail"]}
    gate.configure(
        {
            "state_dir": "state",
            "home_assistant": {"url": house.url, "token_env": "HA_TOKEN"},
            "http": {"public_url": "https://gate.example"},
            "accounts": [MAILBOX],
            "agents": [agent | {"scopes": ["family"]} for agent in ({"name": "family"}, voice)],
            "approvers": [phones[0].approver("parent")],
        }
    )
    return SlowClock(gate, rate=1)


@pytest.fixture
def gate(clock: SlowClock) -> Iterator[Gate]:
    with clock.gate.serving():
        clock.gate.wait_until_live()
        with within(clock.gate, mebibytes=32, seconds=10):
            yield clock.gate


@pytest.fixture
def voice(house: House, gate: Gate) -> Iterator[Assist]:
    with assist(house, gate) as voice:
        yield voice


def lamp_named(house: House, gate: Gate, lamps: ExitStack, letters: int) -> str:
    lamp = lamps.enter_context(house.lamp("x" * letters))
    eventually(lambda: gate.agent().states().get(lamp), "off")
    return lamp


def test_what_fits_on_a_phone(house: House, gate: Gate, phones: list[Phone]) -> None:
    def fits(name: str, /, **arguments: str) -> bool:
        proposal = gate.agent().propose(name, **arguments)
        asked = phones[0].next()
        gate.decide(proposal, "deny")
        phones[0].next()
        assert len(asked["message"]) <= 10 * 46
        return buttons(asked) == ["Approve", "Deny"]

    room = 180 - len("family asks: Turn on .")
    with ExitStack() as lamps:
        for letters in (room, room + 1):
            assert fits("toggle_device", name=lamp_named(house, gate, lamps, letters), state="on") == (letters == room)
    # The rest of the preview takes five rows, and the body's mark two characters.
    room = 5 * 45 - 2
    for letters in (room, room + 1, 50_000):
        assert fits("send_email", to="a@b.test", subject="Hello", body="x" * letters) == (letters == room)


def test_how_long_a_question_holds_its_place_on_a_phone(gate: Gate, clock: SlowClock, phones: list[Phone]) -> None:
    gate.agent().call_many("toggle_device", [{"name": "Bed Light", "brightness": it} for it in range(1, 33)])
    eventually(lambda: len(phones[0].pushed), 5)
    clock.lasts(MINUTE, lambda: len(phones[0].pushed) == 5, margin=8)
    eventually(lambda: len(phones[0].pushed), 10)
    throughout(lambda: len(phones[0].pushed), 10, seconds=0.3)


def test_the_length_of_a_spoken_question(house: House, gate: Gate, voice: Assist) -> None:
    def asked(*steps: Json) -> int:
        voice.request(*steps)
        question = voice.question()
        voice.say("no")
        voice.hear()
        return len(question)

    def is_not_asked(*steps: Json) -> bool:
        voice.request(*steps)
        return voice.hear().startswith("Waiting for approval on the phone")

    def mail(letters: int) -> Json:
        return tool("send_email", to="a@b.test", subject="Hello", body="x" * letters)

    room = 450 - asked(mail(1)) + 1
    assert asked(mail(room)) == 450
    assert is_not_asked(mail(room + 1))
    assert is_not_asked(mail(50_000))

    with ExitStack() as lamps:

        def turn_on(letters: int) -> Json:
            return tool("toggle_device", name=lamp_named(house, gate, lamps, letters), state="on")

        first, room = turn_on(150), 300 - 150 - len("Turn on  and ?")
        assert asked(first, turn_on(room)) == 300
        assert is_not_asked(first, turn_on(room + 1))


def test_the_time_for_a_spoken_answer(voice: Assist, clock: SlowClock, phones: list[Phone]) -> None:
    voice.request(tool("send_email", to="a@b.test", subject="Hello", body="x" * 300))
    clock.lasts(18 + 0.08 * len(voice.question()), lambda: not phones[0].pushed, margin=5)


@pytest.mark.parametrize("minutes", [14, 16])
def test_how_long_an_outcome_is_announced(voice: Assist, clock: SlowClock, phones: list[Phone], minutes: int) -> None:
    voice.request(tool("send_email", to="a@b.test", subject="Hello", body="x" * 500))
    voice.hear()
    asked = phones[0].next()
    clock.skip(minutes * MINUTE)
    phones[0].tap(asked, "Deny")
    phones[0].next()
    if minutes < 15:
        assert voice.hear().startswith("Not ")
    else:
        throughout(lambda: len(voice.spoken()), voice.heard, seconds=1)


def test_the_wait_for_a_pause_in_the_talk(house: House, voice: Assist, clock: SlowClock, phones: list[Phone]) -> None:
    voice.script(tool("set_scene", name="Movie Night"), reply="Would you like to hear the weather?")
    voice.say("a request")
    voice.question()
    clock.lasts(45, lambda: not phones[0].pushed, margin=8)
