"""Mail and events approved by voice and by phone, through Home Assistant's real pipeline."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from harness import House, Serve, throughout
from harness.assist import KITCHEN, OFFICE, Assist, assist, tool
from harness.household import BOTH, copies, four_accounts, letter, unique
from harness.phone import Phone, buttons
from harness.pim import PASSWORDS, Pim

ON_PHONE = "Waiting for approval on the phone: {}."
EVENING = {"start": "2031-06-06T19:00", "end": "2031-06-06T20:00"}

Start = Callable[..., Assist]


@pytest.fixture
def start(house: House, pim: Pim, serve: Serve, phones: list[Phone]) -> Iterator[Start]:
    def begin(**agent: Any) -> Assist:
        gate = serve(
            env=PASSWORDS,
            accounts=four_accounts(pim),
            agents=[{"name": "voice", "scopes": ["family"], "token_in_url": True, "satellites": "all", **agent}],
            approvers=[phones[0].approver("adult", realms=BOTH), phones[1].approver("child")],
            http={"public_url": "http://gate.local"},
        )
        return connected.enter_context(assist(house, gate))

    with ExitStack() as connected:
        yield begin


def test_yes_send_it_sends_one(pim: Pim, start: Start, phones: list[Phone]) -> None:
    voice, to = start(voice_approves=["mail"]), f"{unique('aunt')}@example.test"
    mail = letter(to=[to], body="Back at six.")
    voice.request(tool("send_email", **mail))
    assert voice.question() == (
        f"The subject is: {mail['subject']}. The text is: Back at six. End of the mail. "
        f"You have not written to {to} before. Send this mail to {to}?"
    )
    assert copies(pim, mail) == 0

    voice.say("Yes, send it.")
    assert voice.hear() == "Done."
    voice.request(tool("send_email", **mail))
    assert voice.answers()[-1]["status"] == "done"
    assert (copies(pim, mail), phones[0].pushed) == (1, [])


def test_a_mail_too_long_to_read_aloud_goes_to_the_phone(pim: Pim, start: Start, phones: list[Phone]) -> None:
    voice, mail = start(voice_approves=["mail"]), letter(body="We will be a little late. " * 30)
    voice.request(tool("send_email", **mail))
    assert voice.hear() == ON_PHONE.format("the mail")

    shown = phones[0].next()
    assert "friend@example.test" in shown["message"].splitlines()[0]
    assert buttons(shown) == ["Review", "Deny"]
    assert (voice.statuses(), copies(pim, mail)) == (["pending"], 0)


def test_unless_the_owner_allows_it_no_voice_sends_mail(pim: Pim, start: Start, phones: list[Phone]) -> None:
    voice, mail = start(), letter()
    voice.request(tool("send_email", **mail))
    assert voice.hear() == ON_PHONE.format("the mail")
    shown = phones[0].next()
    assert mail["body"] in shown["message"]

    phones[0].tap(shown, "Approve")
    assert voice.hear() == "Done: the mail."
    assert copies(pim, mail) == 1
    assert mail["body"] not in phones[0].next()["message"]


def test_anyone_in_the_room_may_add_an_event_but_not_change_it(start: Start) -> None:
    voice, title = start(), unique("Choir")
    voice.request(tool("create_event", title=title, **EVENING))
    assert voice.question() == f"Add to the calendar: {title}, on Friday 6 June 2031 from 7:00 PM to 8:00 PM?"
    voice.say("yes")
    assert voice.hear() == "Done."

    (made,) = voice.gate.agent("voice").call("list_events", text=title, **EVENING)["events"]
    voice.request(tool("create_event", title=title, start="2021-06-04"))
    assert voice.question() == f"That starts in the past. Add to the calendar: {title}, all day on Friday 4 June 2021?"
    voice.say("yes")
    assert voice.hear() == "Done."

    invitation = tool("create_event", title="Party", attendees=["friend@example.test"], **EVENING)
    for step in (tool("delete_event", id=made["id"]), invitation):
        voice.request(step)
        assert voice.hear() == ON_PHONE.format("the calendar change")
    assert voice.statuses() == ["done", "done", "pending", "pending"]


def test_work_is_spoken_of_only_in_a_room_named_for_it(pim: Pim, start: Start, phones: list[Phone]) -> None:
    voice = start(scopes=["work"], satellites=["all", OFFICE], voice_approves=["mail"])
    mail = letter(bcc=["boss@example.test"])
    voice.request(tool("send_email", **mail), room=KITCHEN)
    shown = phones[0].next()
    assert (shown["message"], buttons(shown)) == ("A work request is waiting.", ["Review", "Deny"])
    throughout(lambda: len(voice.spoken()), 1, 1)

    voice.request(tool("send_email", **mail), room=OFFICE)
    question = voice.question(OFFICE)
    assert mail["body"] in question
    assert question.endswith(
        "Send this mail from the work address to friend@example.test, with a blind copy to boss@example.test?"
    )
    voice.say("send it", OFFICE)
    assert voice.hear(OFFICE) == "Done."
    assert phones[0].next()["message"] == "Approved and done: a work request."
    assert "example.test" not in json.dumps(phones[0].pushed)
    assert (copies(pim, mail), phones[1].pushed) == (1, [])
