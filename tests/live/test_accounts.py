"""The owner's consent: adding, testing and removing accounts, and what a failed one does."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from sqlite3 import connect

import pytest
from playwright.sync_api import expect

from harness import Gate, Json, eventually
from harness.household import (
    event,
    files_with,
    four_accounts,
    household,
    inbox,
    letter,
    printed,
    receive,
    unique,
)
from harness.panel import Visitor, card, chromium, outcome, press, sign_in, window
from harness.pim import Pim

DAY = {"start": "2031-05-06", "end": "2031-05-07"}


@pytest.fixture
def gate(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Gate]:
    """A server with no account."""
    gate = household(tmp_path_factory.mktemp("gate"), [])
    with gate.serving():
        yield gate


def mail_fields(pim: Pim, user: str = "family") -> dict[str, str]:
    account = pim.mail_account("", user, None)
    return {key: account[key] for key in ("address", "imap_url", "smtp_url", "ca_file")}


def add_mail(pim: Pim, gate: Gate, password: str = "family-pw", code: int = 0) -> Json:
    options = [f"--{key.replace('_', '-')}={value}" for key, value in mail_fields(pim).items()]
    command = ["account", "add", "post", "--provider", "imap", "--realm", "family", *options]
    return printed(gate, *command, stdin=password, code=code)


def tools(gate: Gate) -> set[str]:
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    headers = {**gate.bearer("family"), "Accept": "application/json, text/event-stream"}
    return {tool["name"] for tool in gate.http.post("/mcp", json=request, headers=headers).json()["result"]["tools"]}


def states(gate: Gate) -> dict[str, str]:
    return {each["name"]: each["state"] for each in printed(gate, "account", "list")["accounts"]}


def failed_sign_ins(pim: Pim) -> int:
    return (pim.folder / "dovecot.log").read_text().count("auth failed")


def test_an_account_is_read_from_its_adding_to_its_removal(pim: Pim, tmp_path: Path) -> None:
    gate, subject = household(tmp_path, []), unique("Picnic")
    receive(pim, "family", subject)
    with gate.serving():
        assert "list_recent_emails" not in tools(gate)
        assert "refused" in add_mail(pim, gate, "wrong", code=2)["error"]["message"]
        assert states(gate) == {}

        assert add_mail(pim, gate)["accounts"][0]["state"] == "working"
        assert add_mail(pim, gate, code=2)["error"]["code"] == "conflict"
        assert "list_recent_emails" in tools(gate)
        assert "list_events" not in tools(gate)
        assert gate.agent("desk").refusal("list_recent_emails")["code"] == "not_found"

    with closing(connect(tmp_path / "state/hearthgate.sqlite3")) as database:
        ((sealed,),) = database.execute("SELECT sealed FROM secrets")
    with gate.serving():
        (found,) = gate.agent().call("list_recent_emails", text=subject)["emails"]
        proposal = gate.agent().propose("send_email", **letter())
        assert files_with("family-pw", gate) == files_with(subject, gate) == []

        printed(gate, "account", "remove", "post")

        assert gate.agent().status(proposal) == "expired"
        assert gate.agent().refusal("read_email", id=found["id"])["code"] == "not_found"
        assert "list_recent_emails" not in tools(gate)
        assert files_with(sealed, gate) == []
    assert states(gate) == {}


def test_a_feeds_address_is_kept_like_a_password(pim: Pim, gate: Gate) -> None:
    title = unique("Sportsday")
    with event(pim, "family", title, "20310506"):
        options = ["--url", f"{pim.url('radicale')}family/calendar/{title}.ics", "--ca-file", pim.ca_file]
        options += ["--provider", "ical", "--realm", "family", "--username", "family"]
        added = printed(gate, "account", "add", "school", *options, stdin="family-pw")
        assert [each["title"] for each in gate.agent().call("list_events", **DAY)["events"]] == [title]
    assert title not in json.dumps(added)
    assert files_with(title, gate) == []
    assert "create_event" not in tools(gate)


def test_a_refused_password_is_tried_once_and_tells_the_owners(pim: Pim, tmp_path: Path) -> None:
    gate, before = household(tmp_path, four_accounts(pim)), failed_sign_ins(pim)
    gate.env["WORK_PASSWORD"] = "wrong"
    with gate.serving():
        with ThreadPoolExecutor(6) as pool:
            refusals = list(pool.map(lambda _: gate.agent("desk").refusal("list_recent_emails"), range(12)))
        assert all("password" in each["message"] and not each["retryable"] for each in refusals)
        mixed = gate.agent("both").call("list_recent_emails", text=unique("Nothing"))
        assert (mixed["complete"], "office-mail" in str(mixed["warnings"])) == (False, True)

        (told,), (veiled,) = inbox(gate, "parent")["notices"], inbox(gate, "adult")["notices"]
        assert "office-mail" in told
        assert "a work account" in veiled
        assert "office-mail" not in gate.log()
        assert states(gate)["office-mail"] == "password_refused"
    eventually(lambda: failed_sign_ins(pim), before + 1)

    checks = {each["check"]: each["status"] for each in printed(gate, "doctor", "--probe", code=1)["checks"]}
    assert [checks[f"account {each['name']}"] for each in four_accounts(pim)] == ["ok", "ok", "failed", "failed"]


def test_a_server_that_is_down_hides_no_other_and_does_not_look_empty(pim: Pim, tmp_path: Path) -> None:
    title = unique("Dentist")
    accounts = [pim.calendar_account(server, "family", "family", server) for server in ("radicale", "xandikos")]
    gate = household(tmp_path, accounts)
    with gate.serving(), event(pim, "family", title, "20310506"), ExitStack() as stack:
        with pim.stopped("xandikos"):
            listed = gate.agent().call("list_events", text=title, **DAY)
            assert (len(listed["events"]), listed["complete"]) == (1, False)
            assert "xandikos" in str(listed["warnings"])
            assert gate.agent().refusal("list_events", account="xandikos", **DAY)["retryable"]
            assert "Failing" in Visitor.of(stack, gate, "parent").read("connections")
        assert gate.agent().call("list_events", text=title, **DAY)["complete"]
        assert set(states(gate).values()) == {"working"}


def test_an_account_without_its_password_says_so(pim: Pim, tmp_path: Path) -> None:
    gate = household(tmp_path, four_accounts(pim))
    del gate.env["WORK_PASSWORD"]
    assert "WORK_PASSWORD" in gate.run("serve").stderr
    listed = printed(gate, "call", "list_events", json.dumps(DAY), "--agent", "both", code=3)
    assert "office-calendar cannot be used" in str(listed["warnings"])


def test_an_account_with_no_realm_is_read_only_by_the_command_line(pim: Pim, tmp_path: Path) -> None:
    subject = unique("Private")
    receive(pim, "work", subject)
    gate = household(tmp_path, [pim.mail_account("mine", "work", None), pim.mail_account("ours", "family", "family")])
    with gate.serving():
        (found,) = printed(gate, "call", "list_recent_emails", json.dumps({"text": subject}))["emails"]
        assert printed(gate, "call", "read_email", json.dumps({"id": found["id"]}))["subject"] == subject
        for tool in ("draft_email", "send_email"):
            assert printed(gate, "call", tool, json.dumps(letter()), code=2)["error"]["code"] == "forbidden"
        other = printed(gate, "call", "list_recent_emails", '{"account": "ours"}', code=2)
        assert other["error"]["code"] == "not_found"

        assert gate.agent("both").call("list_recent_emails", text=subject)["emails"] == []
        assert gate.agent("both").refusal("read_email", id=found["id"])["code"] == "not_found"


def test_an_owner_gives_only_their_own_realms_and_others_nothing(pim: Pim, gate: Gate) -> None:
    form = {"name": "post", "provider": "imap", "realm": "work", "password": "work-pw", **mail_fields(pim, "work")}
    with ExitStack() as stack:
        parent, adult, boss = (Visitor.of(stack, gate, name) for name in ("parent", "adult", "boss"))
        assert [each.send("add-account", **form).status_code for each in (adult, boss, parent)] == [403, 403, 303]
        assert "work@example.test" in parent.read("account?name=post")
        assert "work@example.test" not in adult.read("account?name=post")
        assert "post (imap)" in parent.read("audit")
        assert "post (imap)" not in adult.read("audit")
        assert "evil.test" not in parent.read("add-account?provider=imap&imap_url=evil.test")
        for action in ("test-account", "account-password"):
            assert adult.send(action, name="post", password="work-pw").status_code == 403
        assert boss.send("remove-account", name="post").status_code == 403

        assert parent.send("account-password", name="post", password="wrong").status_code == 400
        assert states(gate) == {"post": "working"}
        assert parent.send("account-password", name="post", password="work-pw").status_code == 303


def test_in_a_browser_an_account_is_added_and_its_mail_approved(pim: Pim, gate: Gate) -> None:
    fields = mail_fields(pim)
    with chromium() as browser, window(browser) as page:
        sign_in(page, gate)
        page.get_by_role("link", name="Accounts").click()
        page.get_by_role("link", name="Other mail").click()
        page.get_by_text("More", exact=True).click()
        for name, value in {"name": "post", "password": "wrong", **fields}.items():
            page.locator(f"[name={name}]").fill(value)
        page.get_by_role("radio", name="Family").check()
        press(page, "Test and add")
        expect(page.get_by_role("alert")).to_contain_text("refused the user name or password")
        expect(page.get_by_label("App password")).to_be_empty()
        page.get_by_label("App password").fill("family-pw")
        press(page, "Test and add")
        expect(page.get_by_role("status")).to_contain_text("It works")

        page.get_by_role("link", name="Requests").click()
        body = "<b>Hello</b>\nBcc: none\n" + "long" * 200 + "\nThe end."
        proposal = gate.agent().propose("send_email", **letter(body=body, bcc=["hidden@example.test"]))
        shown = card(page, proposal)
        expect(shown.locator("blockquote")).to_have_text(body)
        expect(shown.locator("dt:text-is('Bcc') + dd")).to_contain_text("hidden@example.test")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        press(shown, "Approve")
        expect(outcome(page, proposal)).to_contain_text("Done")

        page.get_by_role("link", name="Accounts").click()
        page.get_by_role("link", name="post").click()
        press(page, "Test the connection")
        expect(page.get_by_role("status")).to_contain_text("It works")
        page.locator("summary", has_text="Remove this account").click()
        press(page, "Remove this account")
        expect(page.get_by_text("There is no account yet.")).to_be_visible()
