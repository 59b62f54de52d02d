"""The limits on mail and briefings: what is read and kept, and how long a mail server is waited for."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import pytest

from cloud.graph_mail import GraphMail
from harness import eventually
from harness.cap import now, request
from harness.cap_providers import USER, AtMicrosoft
from harness.caps import MIB, within
from harness.clock import HOUR, MINUTE, SlowClock
from harness.cloud import account_settings, sign_in
from harness.cloud_mail import CloudMailbox, MailCloud
from harness.gate import Gate
from harness.household import household, letter
from harness.mail import Mailbox, mail
from harness.mail_fixtures import ServeMail, on_google, on_microsoft
from harness.pim import Pim
from harness.subjects import Mail, answer


@pytest.fixture
def gate(at_microsoft: AtMicrosoft, tmp_path: Path) -> Iterator[Gate]:
    account = account_settings(at_microsoft.cloud, "microsoft365", "mine", "family")
    gate = household(tmp_path, [account], max_scan_pages=2)
    sign_in(gate, at_microsoft.cloud, "mine", USER)
    with gate.serving(), within(gate, mebibytes=32, seconds=20):
        yield gate


def test_attendees_of_a_meeting_and_mail_of_each(at_microsoft: AtMicrosoft, gate: Gate) -> None:
    guests = [f"guest{number}@example.test" for number in range(400)]
    for hours, count in enumerate((8, 9, 400), 1):
        at_microsoft.plan("Review", now() + timedelta(hours=hours), guests[:count])
    for guest, count in [(guests[0], 60), (guests[7], 10), (guests[8], 1)]:
        for number in range(count):
            at_microsoft.receive(f"{guest} {number}", 1 + number, From=guest)
    newest = {f"{guest} {number}" for guest in (guests[0], guests[7]) for number in range(10)}

    events = gate.agent().call("cap_search", request=request("mine", "calendar"))["items"]
    for event, is_cut in zip(events, (False, True, True), strict=True):
        found = gate.agent().call("cap_meeting_context", account="mine", event_id=event["source"]["external_id"])
        assert [it["participant"] for it in found["coverage"]] == guests[:8]
        assert {it["title"] for it in found["messages"]} == newest
        assert ("first 8" in str(found["warnings"])) == is_cut


def test_items_of_a_briefing(at_microsoft: AtMicrosoft, gate: Gate) -> None:
    noon = (now() + timedelta(days=3)).replace(hour=12)
    for first, last in [(0, 50), (50, 51), (51, 500)]:
        for number in range(first, last):
            at_microsoft.plan(f"Lesson {number}", noon)
        sources = gate.agent().call("cap_today_briefing", day=str(noon.date()))["sources"]
        (source,) = (it for it in sources if it["shelf"] == "calendar")
        assert (len(source["items"]), bool(source["next_cursor"])) == (50, last > 50)


def test_messages_that_are_read_to_find_text(at_microsoft: AtMicrosoft, gate: Gate) -> None:
    for number in range(400):
        at_microsoft.receive(f"Note{number:03}x" + " ★" * (number == 99) + " ☂" * (number == 100), 1 + number / 60)

    for sign, count in {"★": 1, "☂": 0}.items():
        found = gate.agent().call("list_recent_emails", text=sign)
        assert (len(found["emails"]), bool(found["next_cursor"]), bool(found["warnings"])) == (count, True, True)
    # The provider finds no part of a word.
    for part, count in {"099x": 1, "100x": 0, "399x": 0}.items():
        found = gate.agent().call("cap_search", request=request("mine", "comms", text=part))
        assert (len(found["items"]), found["complete"]) == (count, False)


@on_google
def test_messages_that_are_read_to_find_text_on_gmail(serve_mail: ServeMail, home: CloudMailbox) -> None:
    for number in range(400):
        home.add(mail(f"Note{number:03}x"), age=HOUR + number * MINUTE)
    with within(gate := serve_mail(), mebibytes=16, seconds=10):
        for part, count in {"049x": 1, "050x": 0, "399x": 0}.items():
            found = gate.agent().call("cap_search", request=request("home", "comms", text=part))
            assert (len(found["items"]), found["complete"]) == (count, False)


@on_microsoft
def test_messages_that_are_kept_in_memory(serve_mail: ServeMail, home: CloudMailbox, mail_cloud: MailCloud) -> None:
    gate, raw, cursors = serve_mail(), bytes(mail("Note")), [None]

    def downloads(page: int) -> bool:
        mail_cloud.requests.clear()
        cursors.append(gate.agent().call("list_recent_emails", limit=100, cursor=cursors[page])["next_cursor"])
        return any("body" in it.query.get("$select", "") for it in mail_cloud.requests)

    for number in range(1400):
        home.add(raw, age=HOUR + number)
    with within(gate, mebibytes=32, seconds=30):
        assert all(downloads(page) for page in range(9))
        assert not downloads(1)
        del cursors[-1]
        assert all(downloads(page) for page in range(9, 14))
        assert downloads(2)


@on_microsoft
def test_the_index_of_an_inbox(serve_mail: ServeMail, home: CloudMailbox, mail_cloud: MailCloud) -> None:
    gate, raw = serve_mail(), bytes(mail("Note"))
    home.add(raw, age=2 * HOUR)

    def is_indexed(subject: str, age: int = 0) -> bool:
        home.add(mail(subject), age=age)
        mail_cloud.requests.clear()
        assert gate.agent().call("list_recent_emails", limit=1)["emails"][0]["subject"] == subject
        return "delta" in mail_cloud.requests[0].path

    with within(gate, mebibytes=32, seconds=30):
        eventually(lambda: is_indexed("First", MINUTE))
        for number in range(1950):
            home.add(raw, age=HOUR + number / 10)
        assert is_indexed("Second", 40)
        assert is_indexed("Third", 20)
        assert sum("delta" in it.path for it in mail_cloud.requests) == 1
        for number in range(4000):
            home.add(raw, age=HOUR - number / 10)
        is_indexed("Fourth")
        assert sum("delta" in it.path for it in mail_cloud.requests) <= 2000 / mail_cloud.store.page_size + 1


def test_the_text_of_one_mail(serve_mail: ServeMail, home: Mailbox) -> None:
    line, gate = b"word " * 12 + b"ab\r\n", serve_mail()
    for size in (2 * MIB, 2 * MIB + len(line), 20 * MIB):
        home.add(b"From: ann@example.test\r\nSubject: Long\r\n\r\n" + line * (size // len(line)))
        with within(gate, mebibytes=32, seconds=5):
            (newest,) = gate.agent().call("cap_search", request=request("home", "comms", limit=1))["items"]
            read = gate.agent().call("read_email", id=newest["id"])
        assert ("too large" in str(read.get("warnings"))) == (size > 2 * MIB)
        assert 11_900 < len(read["body"]) <= 12_000


def test_a_mail_that_the_server_cannot_describe(serve_mail: ServeMail, home: Mailbox) -> None:
    nest = "".join(f"Content-Type: multipart/mixed; boundary=b{n}x\r\n\r\n--b{n}x\r\n" for n in range(2000))
    home.add(f"Subject: Deep\r\n{nest}\r\n".encode() + (b"word " * 12 + b"ab\r\n") * (20 * MIB // 64))
    with within(gate := serve_mail(), mebibytes=32, seconds=10):
        (listed,) = gate.agent().call("list_recent_emails")["emails"]
        read = gate.agent().call("read_email", id=listed["id"])
    assert (read["subject"], "too large" in str(read["warnings"])) == ("Deep", True)


@on_microsoft
def test_how_long_a_sent_copy_is_looked_for(serve_mail: ServeMail, mail_cloud: MailCloud) -> None:
    """`test_mail_cloud.py` has one that never shows."""
    assert isinstance(mail_cloud.store, GraphMail)
    mail_cloud.store.filing_time = 5
    with within(gate := serve_mail(), mebibytes=16, seconds=5):
        (result,) = gate.write("send_email", **letter())["results"]
    assert result["observed"]["sent_copy"] == "filed_by_provider"


@pytest.fixture
def post(pim: Pim, tmp_path: Path) -> Iterator[Mail]:
    with ExitStack() as running:
        yield Mail(tmp_path, running, pim)


@pytest.fixture
def clock(post: Mail) -> Iterator[SlowClock]:
    clock = SlowClock(post.gate, rate=0.5)
    with post.gate.serving(), within(post.gate, mebibytes=32, seconds=10):
        yield clock


@pytest.mark.parametrize(
    ("needle", "seconds", "status"),
    [(b"AUTH", 10, "pending"), (b"RCPT", 30, "failed"), (b"Subject:", 10 * MINUTE, "unknown")],
    ids=["sign-in", "recipient", "verdict"],
)
def test_the_wait_for_smtp(post: Mail, clock: SlowClock, needle: bytes, seconds: int, status: str) -> None:
    agent, write = post.gate.agent(), post.write()
    proposal = agent.propose(write.tool, **write.arguments)
    token = post.gate.approve(proposal)
    post.smtp.trap(needle, reply=True)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(post.redeem, write, token)
        assert post.smtp.sprung.wait(60)
        clock.lasts(seconds, lambda: not call.done() or agent.status(proposal) == "running", margin=3)
    assert agent.status(proposal) == status


@pytest.mark.parametrize(("needle", "seconds"), [(b"EXAMINE", 10), (b"SEARCH", 40)], ids=["command", "search"])
def test_the_wait_for_imap(post: Mail, clock: SlowClock, needle: bytes, seconds: int) -> None:
    post.gate.agent().call("draft_email", subject="Something to search")
    post.imap.trap(needle, reply=True)
    with ThreadPoolExecutor(1) as pool:
        read = pool.submit(answer, post.gate, "list_recent_emails", folder="drafts", text="something")
        assert post.imap.sprung.wait(60)
        clock.lasts(seconds, lambda: not read.done(), margin=3)
    assert read.result()["error"]["code"] == "source_unavailable"


def test_connections_to_imap_and_the_one_that_watches(post: Mail, clock: SlowClock) -> None:
    def said(word: bytes) -> int:
        return post.imap.passed.count(word)

    def asks_the_server() -> bool:
        before = len(post.imap.passed)
        post.gate.agent().call("list_recent_emails")
        return len(post.imap.passed) > before

    asks_the_server()
    eventually(lambda: said(b" IDLE"), 1)
    post.gate.agent().call_at_once("list_recent_emails", [{"text": f"word{number}"} for number in range(12)])
    assert said(b" AUTHENTICATE") + said(b" LOGIN") == 3
    eventually(asks_the_server, False)
    clock.lasts(45, lambda: not asks_the_server(), margin=5)
    clock.lasts(3 * MINUTE - clock.skipped, lambda: said(b" IDLE") == 1, margin=10)

    # It was last used at 50 s, and looks at that whenever it renews.
    clock.skip(HOUR - 4 * MINUTE)
    eventually(lambda: said(b" IDLE"), 3)
    opened = post.imap.connections()
    clock.skip(3 * MINUTE + 1)
    eventually(post.imap.connections, opened - 1)
    assert said(b" IDLE") == 3
