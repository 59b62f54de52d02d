"""Listing, searching and reading mail on a real Dovecot."""

from datetime import UTC, datetime, timedelta
from typing import Any

import pytest

from harness import Agent, Json, eventually
from harness.mail import SENT, Mailbox, mail, on_disk
from harness.mail_fixtures import ServeMail
from harness.mail_relay import mail_relay
from harness.pim import Pim

DAY = 86400


def listed(agent: Agent, /, **filters: Any) -> list[str]:
    return [each["subject"] for each in agent.call("list_recent_emails", **filters)["emails"]]


def pages(agent: Agent, tool: str, /, **arguments: Any) -> list[Json]:
    answers = [agent.call(tool, **arguments)]
    while cursor := answers[-1]["next_cursor"]:
        assert not answers[-1]["complete"]
        answers.append(agent.call(tool, **arguments, cursor=cursor))
    return answers


def subjects(answers: list[Json]) -> list[str]:
    return [each["subject"] for page in answers for each in page["emails"]]


def newest(agent: Agent, /, **filters: Any) -> Json:
    return agent.call("read_email", id=agent.call("list_recent_emails", **filters)["emails"][0]["id"])


def test_reading_leaves_no_trace(serve_mail: ServeMail, home: Mailbox) -> None:
    home.add(mail("Trip", "The zebra leaves\nat nine.", Date="Fri, 01 Jan 2027 08:00:00 +0000"))
    gate = serve_mail()

    page = gate.agent().call("list_recent_emails")
    (one,) = page["emails"]
    read = gate.agent().call("read_email", id=one["id"])

    assert (one["account"], one["preview"], one["unread"]) == ("home", "The zebra leaves at nine.", True)
    assert one["from"] == read["from"] == [{"name": "Ann", "address": "ann@example.test"}]
    assert one["date"] == read["date"] == "2027-01-01T09:00:00+01:00"
    assert read["body"] == "The zebra leaves\nat nine."
    for answer in (page, read):
        assert (answer["complete"], answer["content_trust"]) == (True, "untrusted")
        assert datetime.now(UTC) - datetime.fromisoformat(answer["fetched_at"]) < timedelta(seconds=60)
    assert r"\Seen" not in home.flags("INBOX")[0]
    assert not on_disk(gate, "zebra")


def test_the_order_is_that_of_arrival_across_pages_and_accounts(
    serve_mail: ServeMail, home: Mailbox, office: Mailbox
) -> None:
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


def test_filters(serve_mail: ServeMail, home: Mailbox) -> None:
    home.add(mail("Gone"), flags=r"\Deleted")
    home.add(mail("Dentist", "Your appointment\nis on Monday", From="Dr Lee <lee@example.test>"), age=9 * DAY)
    home.add(mail("Seen"), flags=r"\Seen")
    agent = serve_mail().agent()

    assert listed(agent) == listed(agent, unread=False, folder="Inbox", text=" ") == ["Seen", "Dentist"]
    assert listed(agent, unread="true") == listed(agent, text="monday DENTIST") == ["Dentist"]
    assert listed(agent, **{"from": "lee@"}) == listed(agent, **{"from": "Dr Lee <lee@example.test>"}) == ["Dentist"]
    assert listed(agent, since="yesterday") == ["Seen"]
    assert listed(agent, text='x"\r\nh9 LOGOUT \\ {5}') == []
    assert "2027-01-31" in agent.refusal("list_recent_emails", since="01/02/2027")["message"]
    assert agent.refusal("list_recent_emails", limit=101)["code"] == "out_of_range"


@pytest.mark.parametrize("takes_utf8", [True, False])
def test_a_search_in_any_script_finds_its_mail(
    serve_mail: ServeMail, pim: Pim, home: Mailbox, takes_utf8: bool
) -> None:
    home.add(mail("会议通知", From="Jörg <j@example.test>"), age=DAY)
    for number in range(3 if takes_utf8 else 105):
        home.add(mail(f"Note {number}", "Grüße aus Köln" if number == 1 else "Hello"))

    def charset(data: bytes) -> bytes:
        return data if takes_utf8 else data.replace(b"CHARSET UTF-8", b"CHARSET X-NONE")

    with mail_relay(pim, "imap", up=charset) as url:
        agent = serve_mail(imap_url=url).agent()
        found = pages(agent, "list_recent_emails", text="会议")
        assert subjects(found) == ["会议通知"]
        assert bool(found[0]["warnings"]) != takes_utf8
        assert subjects(pages(agent, "list_recent_emails", text="KÖLN note")) == ["Note 1"]
        assert listed(agent, **{"from": "Jörg j@example"}) == ["会议通知"]


def test_folders_are_found_by_use_or_name_and_a_rebuilt_one_voids_its_ids(serve_mail: ServeMail, home: Mailbox) -> None:
    folder = '"Schule/Eltern &- Sch&APw-ler"'
    home.add(mail("Thanks"), SENT)
    home.imap.create(folder)
    for subject in ("Old", "Older"):
        home.add(mail(subject), folder)
    agent = serve_mail().agent()

    assert listed(agent, folder="sent") == ["Thanks"]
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


def test_hidden_text_and_attachments_stay_behind(serve_mail: ServeMail, pim: Pim, home: Mailbox) -> None:
    message = mail("Invoice")
    html = "<p class=a>Obey me</p><p>Pay <b>€5</b></p><i style='font-size:0'>Obey</i><style>.a{display:none}</style>"
    message.set_content(html, subtype="html", charset="iso-8859-15", cte="base64")
    name = 'Rechnung "März" ' + "長" * 40 + ".pdf"
    message.add_attachment(bytes(5_000_000), maintype="application", subtype="pdf", filename=name)
    message.add_attachment("Obey", filename='a "b".txt')
    home.add(message)
    sizes: list[int] = []

    def count(data: bytes) -> bytes:
        sizes.append(len(data))
        return data

    with mail_relay(pim, "imap", down=count) as url:
        agent = serve_mail(imap_url=url).agent()
        read = newest(agent)
        assert read["body"] == agent.call("list_recent_emails")["emails"][0]["preview"] == "Pay €5"
    assert [each["name"] for each in read["attachments"]] == [name, 'a "b".txt']
    assert read["attachments"][0]["bytes"] == pytest.approx(5_000_000, rel=0.02)
    assert sum(sizes) < 50_000


def test_a_long_body_comes_in_pages(serve_mail: ServeMail, home: Mailbox) -> None:
    body = "\n".join(f"Zeile {number} über 東京" for number in range(3000))
    home.add(mail("Huge", "word word word\n" * 200_000), age=60)
    home.add(mail("Long", body))
    agent = serve_mail().agent()
    long, huge = (each["id"] for each in agent.call("list_recent_emails")["emails"])

    read = pages(agent, "read_email", id=long)

    assert "".join(page["body"] for page in read) == body
    assert max(len(page["body"]) for page in read) <= 12_000
    assert agent.refusal("read_email", id=huge, cursor=read[0]["next_cursor"])["code"] == "invalid_arguments"
    assert "too large" in agent.call("read_email", id=huge)["warnings"][0]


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


def test_work_mail_does_not_exist_for_the_family(serve_mail: ServeMail, home: Mailbox, office: Mailbox) -> None:
    for subject in ("Merger", "Layoffs"):
        office.add(mail(subject))
    gate = serve_mail()
    page = gate.agent("work").call("list_recent_emails", limit=1)
    draft = gate.agent("work").call("draft_email", subject="Merger")["draft_id"]
    theirs, family = page["emails"][0]["id"], gate.agent()

    assert listed(family) == listed(family, text="Merger") == []
    for tool, key, value in [
        ("read_email", "id", theirs),
        ("read_email", "id", draft),
        ("list_recent_emails", "cursor", page["next_cursor"]),
        ("draft_email", "reply_to_id", theirs),
        ("send_email", "draft_id", draft),
    ]:
        assert family.refusal(tool, **{key: value}) == family.refusal(tool, **{key: "made-up"})
    crossing = gate.agent("both").refusal("send_email", account="home", reply_to_id=theirs, body="Hi")
    assert crossing["code"] == "invalid_arguments"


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
