"""What only IMAP and SMTP have, on the real servers."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harness import eventually
from harness.mail import SENT, Mailbox, mail, mail_gate, on_disk
from harness.mail_fixtures import Outbox, ServeMail
from harness.mail_relay import mail_relay
from harness.mail_tools import DAY, LETTER, listed, newest, pages, subjects, window
from harness.pim import Pim


def test_the_order_is_that_of_arrival_and_not_of_uids(serve_mail: ServeMail, home: Mailbox, office: Mailbox) -> None:
    # The newest has the lowest UID, beyond the last few that are looked at first.
    ages = {"home": [0, *range(560, 0, -2)], "office": [7, 3, 301]}
    for name, mailbox in (("home", home), ("office", office)):
        for age in ages[name]:
            mailbox.add(mail(str(age)), age=age * 3600)
    agent = serve_mail().agent("both")

    assert listed(agent, limit=3) == ["0", "2", "3"]
    everything = subjects(pages(agent, "list_recent_emails", limit=70))
    assert everything == [str(age) for age in sorted(ages["home"] + ages["office"])]
    assert listed(agent, since=(datetime.now(UTC) - timedelta(hours=3.5)).isoformat()) == ["0", "2", "3"]


def test_a_server_that_searches_only_ascii_has_its_mail_read(serve_mail: ServeMail, pim: Pim, home: Mailbox) -> None:
    home.add(mail("会议通知", From="Jörg <j@example.test>"), age=DAY)
    for number in range(105):
        home.add(mail(f"Note {number}", "Grüße aus Köln" if number == 1 else "Hello"))

    def charset(data: bytes) -> bytes:
        return data.replace(b"CHARSET UTF-8", b"CHARSET X-NONE")

    with mail_relay(pim, "imap", up=charset) as url:
        agent = serve_mail(imap_url=url).agent()
        found = pages(agent, "list_recent_emails", text="会议")
        assert subjects(found) == ["会议通知"]
        assert found[0]["warnings"]
        assert subjects(pages(agent, "list_recent_emails", text="KÖLN note")) == ["Note 1"]
        assert listed(agent, **{"from": "Jörg j@example"}) == ["会议通知"]


def test_words_that_the_server_misses_are_found_by_reading(serve_mail: ServeMail, home: Mailbox) -> None:
    for subject, kind, body in [
        ("Entity", "html", b"<p>Die Schulk&uuml;che</p><p hidden>Gem&uuml;se</p>"),
        ("Korean", "plain; charset=ks_c_5601-1987", "안내".encode("cp949")),
        ("Quote", "plain; charset=iso-8859-1", "Café\u2019s open".encode("cp1252")),
    ]:
        home.add(f"Subject: {subject}\nMIME-Version: 1.0\nContent-Type: text/{kind}\n\n".encode() + body, age=DAY)
    agent = serve_mail().agent()

    for text, subject in [("Schulküche", "Entity"), ("안내", "Korean"), ("café\u2019s", "Quote")]:
        assert listed(agent, text=text) == [subject]
    hidden = agent.call("list_recent_emails", text="Gemüse")
    assert (hidden["emails"], hidden["complete"]) == ([], True)

    for number in range(100):
        home.add(mail(f"Note {number}"))
    eventually(lambda: listed(agent, limit=1), ["Note 99"])
    first, second = pages(agent, "list_recent_emails", text="Schulküche")
    assert ("only part" in first["warnings"][0], subjects([first, second])) == (True, ["Entity"])
    assert agent.call("list_recent_emails", text="canteen")["complete"]


def test_an_invitation_is_no_empty_mail(serve_mail: ServeMail, home: Mailbox) -> None:
    invitation = mail("Parents' evening", "\n")
    invitation.add_alternative("BEGIN:VCALENDAR\nEND:VCALENDAR\n", subtype="calendar")
    home.add(invitation)

    read = newest(serve_mail().agent())

    assert (read["body"], read["complete"], "an invitation" in read["warnings"][0]) == ("", False, True)


def test_a_rebuilt_folder_voids_its_ids(serve_mail: ServeMail, home: Mailbox) -> None:
    folder = '"Schule/Eltern &- Sch&APw-ler"'
    for subject in ("Old", "Older"):
        home.add(mail(subject), folder)
    agent = serve_mail().agent()

    assert "Schule/Eltern & Schüler" in agent.refusal("list_recent_emails", folder="School")["message"]
    page = agent.call("list_recent_emails", folder="eltern & schüler", limit=1)
    assert agent.call("read_email", id=page["emails"][0]["id"])["subject"] == "Older"

    assert home.imap.delete(folder)[0] == home.imap.create(folder)[0] == "OK"
    for subject in ("New", "Newer"):
        home.add(mail(subject), folder)
    assert agent.refusal("read_email", id=page["emails"][0]["id"])["code"] == "not_found"
    stale = agent.refusal("list_recent_emails", folder="eltern & schüler", cursor=page["next_cursor"])
    assert stale["code"] == "expired"
    assert listed(agent, folder="Schule/Eltern & Schüler") == ["Newer", "New"]


def test_mail_that_a_person_marked_as_deleted_is_neither_listed_nor_purged(
    serve_mail: ServeMail, home: Mailbox
) -> None:
    for folder in ("INBOX", "Drafts"):
        home.add(mail("Binned"), folder, r"\Deleted")
    agent = serve_mail().agent()
    agent.call("draft_email", draft_id=agent.call("draft_email", **LETTER)["draft_id"], subject="Saturday")
    assert (listed(agent), home.subjects("Drafts")) == ([], ["Binned", "Saturday"])


def test_attachments_are_not_downloaded(serve_mail: ServeMail, pim: Pim, home: Mailbox) -> None:
    message = mail("Invoice")
    message.add_attachment(bytes(5_000_000), maintype="application", subtype="pdf", filename="a.pdf")
    home.add(message)
    sizes: list[int] = []

    def count(data: bytes) -> bytes:
        sizes.append(len(data))
        return data

    with mail_relay(pim, "imap", down=count) as url:
        assert newest(serve_mail(imap_url=url).agent())["body"] == "Hello."
    assert sum(sizes) < 50_000


def test_a_mail_is_sent_and_filed_after_starttls(
    serve_mail: ServeMail, pim: Pim, home: Mailbox, outbox: Outbox
) -> None:
    urls = {f"{p}_url": f"{p}://localhost:{pim.env[f'PIM_{p.upper()}_STARTTLS_PORT']}" for p in ("imap", "smtp")}
    assert serve_mail(**urls).write("send_email", **LETTER)["status"] == "done"
    assert (len(outbox()), home.subjects(SENT)) == (1, ["Friday"])


@pytest.mark.parametrize("has_idle", [True, False])
def test_a_change_made_elsewhere_shows(serve_mail: ServeMail, pim: Pim, home: Mailbox, has_idle: bool) -> None:
    commands: list[bytes] = []

    def record(data: bytes) -> bytes:
        commands.append(data)
        return data

    def asks_the_server() -> bool:
        before = len(commands)
        listed(agent, unread=True)
        return len(commands) > before

    with mail_relay(pim, "imap", up=record, down=lambda data: data if has_idle else data.replace(b" IDLE", b"")) as url:
        agent = serve_mail(imap_url=url).agent()
        eventually(asks_the_server, not has_idle)
        home.add(mail("New"))
        # Far less than the time for which a list is kept.
        eventually(lambda: listed(agent, unread=True), ["New"])
        eventually(asks_the_server, not has_idle)
        home.mark("INBOX", r"\Seen")
        eventually(lambda: listed(agent, unread=True), [])
        assert any(b" IDLE" in command for command in commands) == has_idle


def test_a_malformed_mail_spoils_nothing(serve_mail: ServeMail, home: Mailbox) -> None:
    nest = "".join(f"Content-Type: multipart/mixed; boundary=b{n}x\r\n\r\n--b{n}x\r\n" for n in range(2000))
    for age, raw in enumerate(
        [
            f"Subject: Deep\r\n{nest}\r\ntext\r\n".encode(),
            b"Subject: No boundary\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\nStill here\r\n",
            b'Subject: Bytes\r\nDate: 99 Foo\r\nContent-Type: text/plain; name="\xe9\\"("\r\n\r\nna\xefve text\r\n',
            b"\r\nNo headers\r\n",
            b"Content-Transfer-Encoding: base64\r\n\r\nTm8gTUlNRS1WZXJzaW9u",
        ]
    ):
        home.add(raw, age=age * 60)
    agent = serve_mail().agent()

    emails = agent.call("list_recent_emails")["emails"]

    assert [each["subject"] for each in emails] == ["Deep", "No boundary", "Bytes", "", ""]
    bodies = [agent.call("read_email", id=each["id"])["body"] for each in emails]
    assert bodies[1:] == ["Still here", "naïve text", "No headers", "No MIME-Version"]


def test_a_server_that_is_down_is_not_an_empty_mailbox(serve_mail: ServeMail, pim: Pim, office: Mailbox) -> None:
    office.add(mail("Agenda"))
    is_down = True

    def cut(data: bytes) -> bytes:
        if is_down:
            raise ConnectionError
        return data

    with mail_relay(pim, "imap", down=cut) as url:
        gate = serve_mail(imap_url=url)
        assert gate.agent().refusal("list_recent_emails")["code"] == "source_unavailable"
        partial = gate.agent("both").call("list_recent_emails")
        assert (subjects([partial]), partial["complete"]) == (["Agenda"], False)
        assert "home" in partial["warnings"][0]

        is_down = False
        assert gate.agent("both").call("list_recent_emails")["complete"]


def test_a_refused_password_is_tried_once(serve_mail: ServeMail, pim: Pim) -> None:
    attempts: list[bytes] = []

    def record(data: bytes) -> bytes:
        attempts.extend([data] if b"AUTHENTICATE" in data else [])
        return data

    with mail_relay(pim, "imap", up=record) as url:
        agent = serve_mail(imap_url=url, password_env="WORK_PASSWORD").agent()
        for _ in range(3):
            assert "password" in agent.refusal("list_recent_emails")["message"]
    assert len(attempts) == 1


def test_a_server_without_plain_sign_in_gets_login(serve_mail: ServeMail, pim: Pim, home: Mailbox) -> None:
    home.add(mail("Hi"))
    with mail_relay(pim, "imap", down=lambda data: data.replace(b" AUTH=PLAIN", b"")) as url:
        assert listed(serve_mail(imap_url=url).agent()) == ["Hi"]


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


def test_a_folder_that_cannot_be_opened_is_told_of(serve_mail: ServeMail, pim: Pim, home: Mailbox) -> None:
    home.add(mail("Trip"))
    with mail_relay(pim, "imap", up=lambda data: data.replace(b'EXAMINE "Archive"', b'EXAMINE "Closed"')) as url:
        page = serve_mail(imap_url=url).agent().call("cap_search", request=window())
    assert ([item["title"] for item in page["items"]], page["complete"]) == (["Trip"], False)
    assert "could not be opened" in page["warnings"][0]
