"""A spoken yes, through the real pipeline and MCP client. Speech recognition and the model are scripted."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import pytest

from harness import House, Serve, eventually, throughout
from harness.assist import KITCHEN, OFFICE, Assist, assist, tool
from harness.phone import Phone, buttons

MOVIE_NIGHT = tool("set_scene", name="Movie Night")
BED_LIGHT = tool("toggle_device", name="Bed Light", state="on")
QUESTION = "Set the scene Movie Night?"
UNCLEAR = "I did not hear a clear yes, so I did not do it."

Start = Callable[..., Assist]


@pytest.fixture
def start(house: House, serve: Serve, phones: list[Phone]) -> Iterator[Start]:
    def begin(satellites: str | list[str] = "all", **settings: Any) -> Assist:
        agent = {"name": "voice", "token_in_url": True, "satellites": satellites}
        gate = serve(**{"agents": [agent], "approvers": [phones[0].approver("adult")], **settings})
        return connected.enter_context(assist(house, gate))

    house.arrange("light.turn_on", "light.kitchen_lights", "on")
    with ExitStack() as connected:
        yield begin


def assert_not_set(voice: Assist) -> None:
    throughout(lambda: voice.calls("scene.turn_on"), [], 0.3)
    assert voice.house.state("light.kitchen_lights") == "on"


def test_a_yes_sets_the_scene(house: House, start: Start, phones: list[Phone]) -> None:
    voice = start()
    voice.request(MOVIE_NIGHT)
    assert voice.answers()[0]["message"] == "Not done yet. The speaker will ask. Say only: One moment."
    assert voice.question() == QUESTION
    assert_not_set(voice)

    voice.say("Yes, please!")
    assert voice.hear() == "Done."
    assert house.state("light.kitchen_lights") == "off"
    assert voice.statuses() == ["done"]
    assert phones[0].pushed == []
    assert f"someone at {KITCHEN}" in voice.gate.run("audit", "--json").stdout


def test_a_no_denies_it(start: Start) -> None:
    voice = start()
    voice.request(MOVIE_NIGHT)
    voice.question()
    voice.say("No, thanks.")
    assert voice.hear() == "Nothing was done."
    assert voice.statuses() == ["denied"]
    assert_not_set(voice)


def test_a_yes_from_the_model_a_keyboard_or_another_room_is_no_answer(start: Start) -> None:
    voice = start()
    voice.request(MOVIE_NIGHT, reply="Yes.")
    assert voice.question() == QUESTION
    voice.type("yes", satellite_id=KITCHEN)
    voice.say("yes", OFFICE)
    assert voice.hear(OFFICE) == "OK."
    assert_not_set(voice)
    assert voice.statuses() == ["pending"]

    voice.say("yes")
    assert voice.hear() == "Done."


def test_only_a_clear_yes_counts_and_a_repeat_is_asked_again(start: Start) -> None:
    voice = start()
    for answer in ("yes but not now", "", "no yes", "Okay.", "don't go ahead", "Yes?", "Do it?"):
        voice.request(MOVIE_NIGHT)
        assert voice.question() == QUESTION
        voice.say(answer)
        assert voice.hear() == UNCLEAR
    assert_not_set(voice)
    assert set(voice.statuses()) == {"pending"}


def test_a_yes_after_the_question_has_run_out_does_nothing(start: Start, phones: list[Phone]) -> None:
    voice = start()
    voice.request(MOVIE_NIGHT)
    voice.question()
    # The write itself has two minutes. The question has about 20 s, and then the phone is asked.
    eventually(lambda: len(phones[0].pushed), 1, seconds=40)
    voice.say("yes")
    assert voice.hear() == "That question had run out, so your answer did nothing."
    assert voice.statuses() == ["pending"]
    assert_not_set(voice)

    phones[0].tap(phones[0].next(), "Approve")
    assert voice.hear() == "Done: Movie Night."


def test_one_turn_is_one_question_and_runs_in_order(house: House, start: Start) -> None:
    house.arrange("light.turn_off", "light.bed_light", "off")
    voice = start()
    lamp = tool("toggle_device", name="Bed Light", state="on", brightness=30)
    voice.request(MOVIE_NIGHT, lamp, lamp, tool("toggle_device", name="Kitchen Lights", state="on"))
    assert voice.question() == (
        "Set the scene Movie Night, turn on Bed Light in Bedroom at 30 percent, and turn on Kitchen Lights?"
    )
    voice.say("yes")
    assert voice.hear() == "Done."
    assert len(voice.calls("assist_satellite.ask_question")) == 1
    assert (house.state("light.bed_light"), house.state("light.kitchen_lights")) == ("on", "on")


def test_a_yes_does_not_cover_what_was_proposed_after_the_question(start: Start) -> None:
    voice = start()
    voice.request(MOVIE_NIGHT)
    voice.question()
    agent = voice.gate.agent("voice")
    slipped_in = agent.propose("toggle_device", name="Bed Light", state="on")
    voice.say("yes")
    assert voice.hear() == "Done."
    assert agent.status(slipped_in) == "pending"


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (tool("toggle_device", name="Front Door", state="unlock"), "Front Door"),
        (tool("set_scene", name="Welcome Home"), "Welcome Home"),
    ],
)
def test_a_voice_opens_no_door(house: House, start: Start, phones: list[Phone], step: Any, name: str) -> None:
    house.arrange("lock.lock", "lock.front_door", "locked")
    voice = start()
    voice.request(step, MOVIE_NIGHT)
    assert voice.hear() == f"Waiting for approval on the phone: {name}."
    assert voice.question() == QUESTION
    voice.say("yes")
    assert voice.hear() == "Done."
    assert voice.statuses() == ["pending", "done"]
    assert house.state("lock.front_door") == "locked"

    phones[0].tap(phones[0].next(), "Approve")
    assert voice.hear() == f"Done: {name}."
    eventually(lambda: house.state("lock.front_door"), "unlocked")


def test_the_speaker_names_no_phone_that_was_not_reached(start: Start, phones: list[Phone]) -> None:
    voice = start(approvers=[phones[0].approver("adult", phone="notify.mobile_app_lost")])
    voice.request(tool("set_scene", name="Welcome Home"))
    assert voice.hear() == "That needs approval in Hearthgate, not by voice: Welcome Home."


def test_two_channels_that_decide_at_once_run_the_write_once(start: Start, phones: list[Phone]) -> None:
    voice = start()
    voice.gate.agent("voice").propose("set_scene", name="Movie Night")
    notification = phones[0].next()
    voice.request(MOVIE_NIGHT)
    voice.question()
    with ThreadPoolExecutor() as both:
        for decision in [both.submit(voice.say, "yes"), both.submit(phones[0].tap, notification, "Approve")]:
            decision.result()
    assert voice.hear() in ("Done.", "Done: Movie Night.")
    throughout(lambda: len(voice.calls("scene.turn_on")), 1, 0.5)


def approve_elsewhere(voice: Assist) -> None:
    """Runs the first write, from the command line."""
    write = voice.answers()[0]["confirmation_id"]
    assert voice.gate.run("approve", write, stdin=voice.gate.tokens["parent"] + "\n").returncode == 0


def test_silence_is_not_said_to_have_stopped_what_was_approved_elsewhere(start: Start) -> None:
    voice = start()
    voice.request(MOVIE_NIGHT)
    voice.question()
    approve_elsewhere(voice)
    voice.say("")
    assert voice.hear() == "Done: Movie Night."


def test_an_unclear_answer_names_what_is_left_and_that_is_followed(start: Start) -> None:
    voice = start()
    voice.request(MOVIE_NIGHT, BED_LIGHT)
    voice.question()
    approve_elsewhere(voice)
    voice.say("")
    assert [voice.hear(), voice.hear()] == [f"{UNCLEAR} Not done: Bed Light.", "Done: Movie Night."]
    voice.gate.decide(voice.answers()[1], "deny")
    assert voice.hear() == "Not done: Bed Light."


def test_a_write_that_was_asked_twice_is_announced_once(start: Start) -> None:
    voice = start()
    voice.request(MOVIE_NIGHT)
    voice.question()
    voice.say("")
    assert voice.hear() == UNCLEAR
    voice.request(MOVIE_NIGHT)
    voice.question()
    approve_elsewhere(voice)
    voice.say("no")
    assert voice.hear() == "Done: Movie Night."
    throughout(lambda: len(voice.spoken()), voice.heard, 0.5)


def test_an_outcome_from_the_phone_is_not_heard_as_the_reply(house: House, start: Start, phones: list[Phone]) -> None:
    house.arrange("lock.lock", "lock.front_door", "locked")
    voice = start()
    voice.request(tool("toggle_device", name="Front Door", state="unlock"), MOVIE_NIGHT)
    voice.hear()
    voice.question()
    phones[0].tap(phones[0].next(), "Approve")
    eventually(voice.statuses, ["done", "pending"])
    voice.say("no")
    assert {voice.hear(), voice.hear()} == {"Done: Front Door.", "Nothing was done."}


def test_an_approval_that_is_not_redeemed_does_not_silence_the_room(start: Start) -> None:
    voice = start()
    voice.request(MOVIE_NIGHT, BED_LIGHT)
    voice.question()
    token = voice.gate.approve(voice.answers()[0])
    voice.say("yes")
    assert voice.hear() == "Done: Bed Light."
    voice.gate.agent("voice").call("set_scene", name="Movie Night", confirmation_token=token)
    assert voice.hear() == "Done: Movie Night."


def test_a_yes_to_the_models_own_question_approves_nothing(house: House, start: Start) -> None:
    voice = start()
    voice.script(MOVIE_NIGHT, reply="Would you like to hear the weather?")
    house.call("rig.say", KITCHEN, text="a request", then="yes")
    assert voice.question() == "Would you like to hear the weather?"
    assert voice.hear() == "OK."
    assert voice.question() == QUESTION
    assert_not_set(voice)
    assert voice.statuses() == ["pending"]


def test_a_failure_is_not_announced_as_done(house: House, start: Start) -> None:
    voice = start(home_assistant={"devices": "all"})
    voice.request(tool("toggle_device", name="Poorly Installed Door", state="lock"))
    voice.question()
    voice.say("yes")
    assert voice.hear() == "Failed: Poorly Installed Door."


def test_a_name_is_spoken_as_text(house: House, start: Start) -> None:
    with house.lamp("{{ 6 * 7 }} [a|b] {it} <break/>") as lamp:
        voice = start()
        voice.request(tool("toggle_device", name=lamp, state="on"))
        assert voice.question() == "Turn on {{ 6 * 7 }} [a|b] {it} ‹break/›?"  # noqa: RUF001
        voice.say("yes")
        assert voice.hear() == "Done."


def test_a_question_too_long_to_say_goes_to_the_phone(house: House, start: Start, phones: list[Phone]) -> None:
    with house.lamp("a" * 150) as one, house.lamp("b" * 150) as other:
        voice = start()
        voice.request(*(tool("toggle_device", name=lamp, state="on") for lamp in (one, other)))
        assert voice.hear().startswith("Waiting for approval on the phone")
        assert [buttons(phones[0].next()) for _ in range(2)] == [["Approve", "Deny"]] * 2
        assert voice.calls("assist_satellite.ask_question") == []


def test_a_satellite_that_cannot_ask_points_to_the_phone(house: House, start: Start, phones: list[Phone]) -> None:
    house.call("rig.features", OFFICE, features=1)
    try:
        voice = start()
        voice.request(MOVIE_NIGHT, room=OFFICE)
        assert voice.hear(OFFICE) == "Waiting for approval on the phone: Movie Night."
        phones[0].tap(phones[0].next(), "Deny")
        assert voice.hear(OFFICE) == "Not done: Movie Night."
    finally:
        house.call("rig.features", OFFICE, features=3)


@pytest.mark.parametrize("source", ["typed", "a room that is not the agent's", "one of two rooms"])
def test_no_room_is_asked_unless_it_is_known_to_have_spoken(
    house: House, start: Start, phones: list[Phone], source: str
) -> None:
    voice = start([KITCHEN])
    if source == "typed":
        voice.script(MOVIE_NIGHT)
        voice.type("a request")
    elif source == "one of two rooms":
        busy = {"state": "processing", "attributes": house.attributes(OFFICE)}
        house.http.post(f"/api/states/{OFFICE}", json=busy).raise_for_status()
        voice.request(MOVIE_NIGHT)
    else:
        voice.request(MOVIE_NIGHT, room=OFFICE)
    assert phones[0].next()["message"] == "voice asks: Set the scene Movie Night."
    eventually(lambda: len(voice.answers()), 1)
    assert "their phone" in voice.answers()[0]["message"]
    throughout(lambda: len(voice.spoken()), voice.heard, 0.5)


@pytest.mark.parametrize(
    ("language", "question", "not_yes", "yes", "done"),
    [
        ("de", "Die Szene Movie Night aktivieren?", "yes", "Ja, bitte.", "Erledigt."),
        ("nl", "De scène Movie Night activeren?", "ja maar niet nu", "Ja, doe maar!", "Gedaan."),
        ("fr", "Activer la scène Movie Night ?", "si", "Oui, s'il te plaît.", "C'est fait."),
        ("es", "¿Activar la escena Movie Night?", "¿Sí?", "¡Sí!", "Hecho."),
        ("it", "Attivare la scena Movie Night?", "sì ma dopo", "Sì, grazie.", "Fatto."),
        ("pl", QUESTION, "do it", "yes", "Done."),
    ],
)
def test_it_speaks_home_assistants_language(
    house: House, start: Start, language: str, question: str, not_yes: str, yes: str, done: str
) -> None:
    voice = start()
    house.command("config/core/update", language=language)
    try:
        voice.request(MOVIE_NIGHT)
        assert voice.question() == question
        voice.say(not_yes)
        voice.hear()
        assert voice.statuses() == ["pending"]

        voice.request(MOVIE_NIGHT)
        voice.question()
        voice.say(yes)
        assert voice.hear() == done
        assert house.state("light.kitchen_lights") == "off"
    finally:
        house.command("config/core/update", language="en")
