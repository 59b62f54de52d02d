"""Drafting and sending, read back from the real IMAP and SMTP servers."""

import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import Json, eventually
from harness.mail import SENT, Mailbox, mail, mail_gate, on_disk, parsed, text_of
from harness.mail_fixtures import ServeMail
from harness.mail_relay import mail_relay
from harness.pim import Pim

LETTER: Json = {"to": "bob@example.test", "subject": "Friday", "body": "The zebra comes too."}
BODY = "  Grüße,\n.\n..two dots\nFrom here\n\n\t[1, 2] =3D \n" + "長" * 1200 + "\nnull"

Outbox = Callable[[], list[Json]]


@pytest.fixture
def outbox(pim: Pim) -> Outbox:
    """What the SMTP server has taken during the test."""
    before = len(pim.sent())
    return lambda: pim.sent()[before:]


@pytest.mark.parametrize("starttls", [False, True])
def test_what_is_approved_is_sent_once(
    serve_mail: ServeMail, pim: Pim, home: Mailbox, office: Mailbox, outbox: Outbox, starttls: bool
) -> None:
    home.add(mail("Earlier", To="Work@example.test", Cc="joann@example.test"), SENT)
    urls = {f"{p}_url": f"{p}://localhost:{pim.env[f'PIM_{p.upper()}_STARTTLS_PORT']}" for p in ("imap", "smtp")}
    gate = serve_mail(display_name="Família Silva", **(urls if starttls else {}))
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
    assert not on_disk(gate, "zebra")


def test_a_no_sends_nothing(serve_mail: ServeMail, home: Mailbox, outbox: Outbox) -> None:
    gate = serve_mail()
    proposal = gate.agent().propose("send_email", **LETTER)
    gate.decide(proposal, "deny")
    assert (gate.agent().status(proposal), outbox(), home.subjects(SENT)) == ("denied", [], [])


@pytest.mark.parametrize(
    ("fault", "status", "taken"),
    [("drop-after", "unknown", 1), ("drop-before", "unknown", 0), ("tempfail", "failed", 0)],
)
def test_a_fault_is_reported_and_never_retried(
    serve_mail: ServeMail, pim: Pim, home: Mailbox, outbox: Outbox, fault: str, status: str, taken: int
) -> None:
    gate = serve_mail()
    draft = gate.agent().call("draft_email", **LETTER)["draft_id"]
    pim.spoil_next_mail(fault)

    assert gate.write("send_email", draft_id=draft)["status"] == status

    repeats = {gate.agent().call("send_email", **again)["status"] for again in ({"draft_id": draft}, LETTER)}
    assert repeats == {"unknown" if status == "unknown" else "confirmation_required"}
    assert (len(outbox()), home.subjects(SENT), home.subjects("Drafts")) == (taken, [], ["Friday"])


def test_one_refused_recipient_stops_the_mail(serve_mail: ServeMail, outbox: Outbox) -> None:
    receipt = serve_mail().write("send_email", **LETTER, cc="nobody@example.test")
    assert (receipt["status"], outbox()) == ("failed", [])
    assert "refused nobody@example.test" in receipt["results"][0]["note"]


def test_a_crash_in_mid_send_leaves_one_mail_and_an_unknown(
    pim: Pim, home: Mailbox, outbox: Outbox, tmp_path: Path
) -> None:
    with mail_relay(pim, "smtp", down=lambda data: b"" if b"Accepted" in data else data) as url:
        gate = mail_gate(tmp_path, [pim.mail_account("home", "family", "family") | {"smtp_url": url}])
        with gate.serving(), ThreadPoolExecutor() as pool:
            proposal = gate.agent().propose("send_email", **LETTER)
            token = gate.approve(proposal)
            pool.submit(gate.agent().call, "send_email", **LETTER, confirmation_token=token)
            eventually(lambda: len(outbox()), 1)
            gate.crash()
        with gate.serving():
            agent = gate.agent()
            assert agent.status(proposal) == agent.call("send_email", **LETTER)["status"] == "unknown"
            agent.call_tool("send_email", {**LETTER, "confirmation_token": token})
            assert "repeats" in agent.propose("send_email", **LETTER, again=True)["preview"]
    assert len(outbox()) == 1
    assert not on_disk(gate, "zebra")


def test_a_lost_answer_makes_no_second_copy(serve_mail: ServeMail, pim: Pim, home: Mailbox, outbox: Outbox) -> None:
    def lose(data: bytes) -> bytes:
        if b"APPENDUID" in data:
            raise ConnectionError
        return data

    with mail_relay(pim, "imap", down=lose) as url:
        gate = serve_mail(imap_url=url)
        draft = gate.agent().call("draft_email", **LETTER)["draft_id"]
        assert home.subjects("Drafts") == ["Friday"]
        assert gate.write("send_email", draft_id=draft)["status"] == "done"
    assert (len(outbox()), home.subjects(SENT), home.subjects("Drafts")) == (1, ["Friday"], [])


def test_a_provider_that_files_its_own_copy_gets_no_second(
    serve_mail: ServeMail, pim: Pim, home: Mailbox, outbox: Outbox
) -> None:
    def file(data: bytes) -> bytes:
        if b"Accepted" in data:
            home.add(outbox()[0]["data"].encode(), SENT)
        return data

    with mail_relay(pim, "smtp", down=file) as url:
        receipt = serve_mail(smtp_url=url).write("send_email", **LETTER)
    assert receipt["results"][0]["observed"]["sent_copy"] == "filed_by_provider"
    assert home.subjects(SENT) == ["Friday"]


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


def test_an_agent_revises_only_its_own_drafts(serve_mail: ServeMail, home: Mailbox, outbox: Outbox) -> None:
    home.add(mail("Binned by a person"), "Drafts", r"\Deleted")
    home.add(mail("A person's"), "Drafts", r"\Draft")
    gate = serve_mail()
    tutor = gate.agent("tutor")
    persons = tutor.call("list_recent_emails", folder="drafts")["emails"][0]["id"]
    first = tutor.call("draft_email", **LETTER, bcc="cy@example.test")["draft_id"]

    second = tutor.call("draft_email", draft_id=first, subject="Saturday")["draft_id"]

    assert home.subjects("Drafts") == ["Binned by a person", "A person's", "Saturday"]
    revised = home.messages("Drafts")[-1]
    assert (revised["To"], revised["Bcc"], text_of(revised)) == (LETTER["to"], "cy@example.test", LETTER["body"])
    assert r"\Draft" in home.flags("Drafts")[-1]
    for agent, draft in ((tutor, persons), (tutor, first), (gate.agent(), second)):
        assert agent.refusal("draft_email", draft_id=draft, body="Mine")["code"] == "not_found"
    assert gate.agent().refusal("send_email", draft_id=persons)["code"] == "not_found"

    # A person's program saves an edited draft as a new message with the same headers.
    home.empty("Drafts")
    home.add(revised, "Drafts", r"\Draft")
    assert tutor.refusal("draft_email", draft_id=second, body="Mine")["code"] == "not_found"

    assert tutor.refusal("send_email", **LETTER)["code"] == "forbidden"
    for extra in ({"send": True}, {"attachments": ["a.pdf"]}):
        assert tutor.refusal("draft_email", **LETTER, **extra)["code"] == "invalid_arguments"
    assert gate.agent().refusal("send_email", **LETTER, draft=True)["code"] == "invalid_arguments"
    assert (outbox(), gate.pending()) == ([], [])
    assert "Saturday" in gate.run("audit").stdout
    assert not on_disk(gate, "zebra")


def test_drafts_are_limited_for_each_agent(serve_mail: ServeMail, home: Mailbox) -> None:
    gate = serve_mail()
    for number in range(30):
        gate.agent("tutor").call("draft_email", subject=str(number))
    assert gate.agent("tutor").refusal("draft_email", subject="More")["code"] == "rate_limited"
    gate.agent().call("draft_email", subject="Another agent's")
    assert len(home.subjects("Drafts")) == 31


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


@pytest.mark.parametrize(
    ("protocol", "replies"), [("imap", [b"* OK hi", b"S BAD no"]), ("smtp", [b"220 hi", b"250 hi", b"454 no TLS"])]
)
def test_nothing_is_said_without_tls(pim: Pim, tmp_path: Path, protocol: str, replies: list[bytes]) -> None:
    heard: list[bytes] = []

    def serve() -> None:
        with listener.accept()[0] as client:
            for reply in replies:
                client.sendall(reply + b"\r\n")
                heard.append(client.recv(4096))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=serve, daemon=True)
        server.start()
        url = {f"{protocol}_url": f"{protocol}://127.0.0.1:{listener.getsockname()[1]}"}
        probe = mail_gate(tmp_path, [pim.mail_account("home", "family", "family") | url]).run("doctor", "--probe")
        server.join(10)
    assert "TLS is required" in probe.stdout
    assert heard[-2].endswith(b"STARTTLS\r\n")
    assert heard[-1] == b""


def test_a_certificate_of_an_unknown_authority_is_refused(pim: Pim, tmp_path: Path) -> None:
    account = pim.mail_account("home", "family", "family")
    assert mail_gate(tmp_path, [account]).run("doctor", "--probe").returncode == 0
    del account["ca_file"]
    assert "set ca_file" in mail_gate(tmp_path, [account]).run("doctor", "--probe").stdout


def test_the_made_up_mailbox_takes_a_reply(tmp_path: Path) -> None:
    gate = mail_gate(tmp_path, [{"name": "home", "provider": "demo", "realm": "family", "address": "me@home.example"}])
    with gate.serving():
        agent = gate.agent()
        trip, parcel = agent.call("list_recent_emails", unread=True)["emails"]
        assert agent.call("read_email", id=parcel["id"])["body"] == "It arrives tomorrow."
        draft = agent.call("draft_email", reply_to_id=trip["id"], body="Yes")["draft_id"]
        receipt = gate.write("send_email", draft_id=draft)
        assert receipt["status"] == "done"
        assert "First time" not in receipt["preview"]
        assert agent.call("list_recent_emails", folder="sent")["emails"][0]["subject"] == "Re: Trip on Friday"
        assert agent.call("list_recent_emails", folder="drafts")["emails"] == []
