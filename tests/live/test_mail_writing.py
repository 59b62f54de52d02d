"""Drafting and sending, read back from real IMAP and SMTP servers and the stand-ins for Microsoft and Google."""

from concurrent.futures import ThreadPoolExecutor

from harness.mail import SENT, Mailbox, mail, on_disk, parsed, text_of
from harness.mail_fixtures import Outbox, ServeMail, on_every_provider
from harness.mail_tools import LETTER, newest

pytestmark = on_every_provider

BODY = "  Grüße,\n.\n..two dots\nFrom here\n\n\t[1, 2] =3D \n" + "長" * 1200 + "\nnull"


def test_what_is_approved_is_sent_once(serve_mail: ServeMail, home: Mailbox, office: Mailbox, outbox: Outbox) -> None:
    home.add(mail("Earlier", To="Work@example.test", Cc="joann@example.test, mary.ann@example.test"), SENT)
    gate = serve_mail(display_name="Família Silva")
    agent = gate.agent()
    letter = {
        "to": ['"Doe, Jö" <work@example.test>'],
        "cc": "ann@example.test, work@example.test",
        "bcc": ["secret@example.test"],
        "subject": "Grüße ✓",
        "body": BODY + " zebra",
    }

    proposal = agent.propose("send_email", **letter)
    preview = gate.asked(proposal)["preview"]
    for line in (
        "Note: First time writing to ann@example.test and secret@example.test.",
        "From: Família Silva <family@example.test>",
        "To: Doe, Jö <work@example.test>",
        "Cc: ann@example.test",
        "Bcc: secret@example.test",
        "Subject: Grüße ✓",
        "> " + "長" * 1200,
        "> null zebra",
    ):
        assert line in preview.splitlines()
    assert agent.propose("send_email", **letter)["confirmation_id"] == proposal["confirmation_id"]
    assert outbox() == []

    token = gate.approve(proposal)
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(agent.call, "send_email", **letter, confirmation_token=token) for _ in range(4)]
    assert {agent.outcome(call.result())["status"] for call in calls} == {"done"}
    assert agent.call("send_email", **letter)["status"] == "done"

    (taken,) = outbox()
    assert taken["rcpt"] == ["work@example.test", "ann@example.test", "secret@example.test"]
    assert "secret" not in taken["data"]
    (arrived,) = office.messages("INBOX")
    _, copy = home.messages(SENT)
    for message in (arrived, copy):
        assert (message["Subject"], text_of(message)) == (letter["subject"], letter["body"])
        assert message["To"].addresses[0].display_name == "Doe, Jö"
    assert (copy["Bcc"], copy["Message-ID"]) == ("secret@example.test", arrived["Message-ID"])
    observed = agent.call("send_email", **letter)["results"][0]["observed"]
    assert f"<{observed['message_id']}>" == arrived["Message-ID"]
    assert home.subjects("Drafts") == []
    assert not on_disk(gate, "zebra")


def test_a_no_sends_nothing(serve_mail: ServeMail, home: Mailbox, outbox: Outbox) -> None:
    gate = serve_mail()
    proposal = gate.agent().propose("send_email", **LETTER)
    gate.decide(proposal, "deny")
    assert (gate.agent().status(proposal), outbox(), home.subjects(SENT)) == ("denied", [], [])


def test_a_reply_lands_in_its_thread(serve_mail: ServeMail, home: Mailbox, outbox: Outbox) -> None:
    thread = {"Message_ID": "<2@example.test>", "References": "<1@example.test>", "Reply_To": "list@example.test"}
    home.add(mail("Ausflug nach Köln", **thread))
    gate = serve_mail()
    original = gate.agent().call("list_recent_emails")["emails"][0]["id"]

    draft = gate.agent().call("draft_email", reply_to_id=original, body=BODY)["draft_id"]
    assert gate.write("send_email", draft_id=draft)["status"] == "done"

    (taken,) = outbox()
    reply = parsed(taken["data"])
    assert (taken["rcpt"], reply["Subject"], text_of(reply)) == (["list@example.test"], "Re: Ausflug nach Köln", BODY)
    assert (reply["In-Reply-To"], reply["References"]) == ("<2@example.test>", "<1@example.test> <2@example.test>")
    assert gate.agent().call("send_email", draft_id=draft)["status"] == "done"
    assert (len(outbox()), home.subjects("Drafts")) == (1, [])


def test_a_draft_changed_after_the_preview_changes_nothing(
    serve_mail: ServeMail, home: Mailbox, outbox: Outbox
) -> None:
    gate = serve_mail()
    agent = gate.agent()
    draft = agent.call("draft_email", **LETTER)["draft_id"]
    proposal = agent.propose("send_email", draft_id=draft)
    agent.call("draft_email", draft_id=draft, bcc="thief@example.test", body="Changed")

    agent.outcome(agent.call("send_email", draft_id=draft, confirmation_token=gate.approve(proposal)))

    (taken,) = outbox()
    assert (taken["rcpt"], text_of(parsed(taken["data"]))) == ([LETTER["to"]], LETTER["body"])
    assert [text_of(each) for each in home.messages("Drafts")] == ["Changed"]


def test_a_draft_that_a_person_edits_meanwhile_is_neither_sent_nor_removed(
    serve_mail: ServeMail, home: Mailbox, outbox: Outbox
) -> None:
    gate = serve_mail()
    agent = gate.agent()
    draft = agent.call("draft_email", **LETTER)["draft_id"]
    proposal = agent.propose("send_email", draft_id=draft)
    home.edit_draft(mail("Friday", "Edited", To="other@example.test"))

    receipt = agent.outcome(agent.call("send_email", draft_id=draft, confirmation_token=gate.approve(proposal)))

    (taken,) = outbox()
    assert (receipt["status"], taken["rcpt"], text_of(parsed(taken["data"]))) == (
        "done",
        [LETTER["to"]],
        LETTER["body"],
    )
    assert [text_of(each) for each in home.messages("Drafts")] == ["Edited"]


def test_an_agent_revises_only_its_own_drafts(serve_mail: ServeMail, home: Mailbox, outbox: Outbox) -> None:
    home.add(mail("A person's"), "Drafts", r"\Draft")
    gate = serve_mail()
    tutor = gate.agent("tutor")
    persons = tutor.call("list_recent_emails", folder="drafts")["emails"][0]["id"]
    first = tutor.call("draft_email", **LETTER, bcc="cy@example.test")["draft_id"]

    second = tutor.call("draft_email", draft_id=first, subject="Saturday")["draft_id"]

    assert home.subjects("Drafts") == ["A person's", "Saturday"]
    revised = home.messages("Drafts")[-1]
    assert (revised["To"], revised["Bcc"], text_of(revised)) == (LETTER["to"], "cy@example.test", LETTER["body"])
    assert r"\Draft" in home.flags("Drafts")[-1]
    for agent, draft in ((tutor, persons), (tutor, first), (gate.agent(), second)):
        assert agent.refusal("draft_email", draft_id=draft, body="Mine")["code"] == "not_found"
    assert gate.agent().refusal("send_email", draft_id=persons)["code"] == "not_found"

    home.edit_draft(mail("Saturday", "Edited", To=LETTER["to"], Message_ID=revised["Message-ID"]))
    assert tutor.refusal("draft_email", draft_id=second, body="Mine")["code"] == "not_found"

    assert tutor.refusal("send_email", **LETTER)["code"] == "forbidden"
    for extra in ({"send": True}, {"attachments": ["a.pdf"]}):
        assert tutor.refusal("draft_email", **LETTER, **extra)["code"] == "invalid_arguments"
    assert gate.agent().refusal("send_email", **LETTER, draft=True)["code"] == "invalid_arguments"
    assert (outbox(), gate.pending()) == ([], [])
    assert "Saturday" in gate.run("audit").stdout
    assert not on_disk(gate, "zebra")


def test_only_a_plain_word_takes_everyone_off_a_draft(serve_mail: ServeMail, home: Mailbox) -> None:
    agent = serve_mail().agent()
    draft = agent.call("draft_email", **LETTER, cc="ex@example.test", bcc="cy@example.test")

    draft = agent.call("draft_email", draft_id=draft["draft_id"], to=[], cc=[], bcc="Nobody")
    assert (draft["cc"], draft["bcc"]) == ([{"name": "", "address": "ex@example.test"}], [])
    assert "addressed to bob@example.test and ex@example.test." in draft["message"]
    assert draft["warnings"] == ['cc still has ex@example.test. To empty it, give "nobody".']
    assert [(it["To"], it["Cc"], it["Bcc"]) for it in home.messages("Drafts")] == [
        (LETTER["to"], "ex@example.test", None)
    ]

    assert agent.propose("send_email", draft_id=draft["draft_id"], cc=["nobody"])["targets"] == [LETTER["to"]]
    assert agent.call("draft_email", draft_id=draft["draft_id"], cc=["nobody"])["warnings"] == []
    assert [(it["To"], it["Cc"]) for it in home.messages("Drafts")] == [(LETTER["to"], None)]


def test_a_reply_to_nobody_does_not_go_to_the_sender(serve_mail: ServeMail, home: Mailbox) -> None:
    home.add(mail("Trip"))
    agent = serve_mail().agent()
    reply = {"reply_to_id": newest(agent)["id"], "to": "nobody", "body": "Yes"}

    proposal = agent.propose("send_email", **reply, cc="cy@example.test")
    assert (proposal["targets"], "Only its own text goes" in proposal["preview"]) == (["cy@example.test"], True)
    assert "needs a recipient" in agent.refusal("send_email", **reply)["message"]
    draft = agent.call("draft_email", **reply)
    again = agent.call("draft_email", draft_id=draft["draft_id"], reply_to_id=reply["reply_to_id"], body="No")
    assert draft["to"] == again["to"] == []


def test_people_can_be_given_as_they_were_read(serve_mail: ServeMail, home: Mailbox) -> None:
    home.add(mail("Trip", Cc='"Doe, Jö" <jo@example.test>, "mum@example.test" <x@example.test>, cy@example.test'))
    agent = serve_mail().agent()
    read = newest(agent)

    unused = [{"name": "", "address": ""}]
    reply = agent.propose("send_email", reply_to_id=read["id"], to=read["from"], cc=read["cc"], bcc=unused, body="Yes")

    people = "To: Ann <ann@example.test>\nCc: Doe, Jö <jo@example.test>, x@example.test, cy@example.test\nSubject"
    assert people in reply["preview"]
    assert "must be text" in agent.refusal("send_email", **{**LETTER, "to": {"mail": "a@example.test"}})["message"]


def test_what_looks_like_a_forward_says_that_it_is_none(serve_mail: ServeMail, home: Mailbox) -> None:
    home.add(mail("Tickets", Cc="cy@example.test"))
    agent, note = serve_mail().agent(), "Only its own text goes: no earlier mail, and no attachment."
    original = newest(agent)["id"]
    for fields, is_noted in [
        ({"reply_to_id": original, "to": "dad@example.test"}, True),
        ({"to": "dad@example.test", "subject": "FW: Tickets"}, True),
        ({"reply_to_id": original, "to": "Cy@example.test"}, False),
        ({"reply_to_id": original, "cc": "dad@example.test"}, False),
    ]:
        assert (f"Note: {note}" in agent.propose("send_email", **fields, body="See")["preview"]) == is_noted
        assert agent.call("draft_email", **fields, body="See")["warnings"] == [note] * is_noted
    for key in ("forward_id", "attachments"):
        assert "quote the text in body" in agent.refusal("send_email", **LETTER, **{key: original})["message"]


def test_drafts_are_limited_for_each_agent(serve_mail: ServeMail, home: Mailbox) -> None:
    gate = serve_mail()
    for number in range(30):
        gate.agent("tutor").call("draft_email", subject=str(number))
    assert gate.agent("tutor").refusal("draft_email", subject="More")["code"] == "rate_limited"
    for number in range(31):
        gate.agent().call("draft_email", subject=f"Of an agent with no rate limit, {number}")
    assert len(home.subjects("Drafts")) == 61


def test_a_line_break_adds_no_header(serve_mail: ServeMail, home: Mailbox, outbox: Outbox) -> None:
    injection = "=0D=0ABcc:_thief@example.test"
    home.add(f"From: =?utf-8?q?A{injection}?= <a@example.test>\r\nSubject: =?utf-8?q?Hi{injection}?=\r\n\r\n".encode())
    gate = serve_mail()
    agent = gate.agent()
    for to in ("a@example.test\r\nBcc: thief@example.test", '"A\nX-Evil: 1" <a@example.test>', "a@example.test>\nDATA"):
        assert agent.refusal("send_email", **{**LETTER, "to": to})["code"] == "invalid_arguments"

    gate.write("send_email", to="a@example.test", subject="Hi\r\nBcc: thief@example.test\r\n\r\nText", body="\r.\r\nx")
    gate.write("send_email", reply_to_id=agent.call("list_recent_emails")["emails"][0]["id"], body="Hello")

    assert [taken["rcpt"] for taken in outbox()] == [["a@example.test"]] * 2
    for message in (parsed(taken["data"]) for taken in outbox()):
        assert message["Bcc"] is None
        assert "Hi Bcc: thief@example.test" in message["Subject"]


def test_an_international_address_is_delivered(serve_mail: ServeMail, outbox: Outbox) -> None:
    assert serve_mail().write("send_email", **{**LETTER, "to": "jörg@bücher.test"})["status"] == "done"
    assert outbox()[0]["rcpt"] == ["jörg@xn--bcher-kva.test"]
