"""What mail and calendar writes add to the write path: repeats, realms, and records without bodies."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from sqlite3 import connect

import pytest

from harness import Gate, eventually
from harness.agent import HttpAgent
from harness.household import copies, event, files_with, four_accounts, household, inbox, letter, printed, unique
from harness.panel import Visitor
from harness.pim import Pim
from harness.terminal import at_terminal

DAY = {"start": "2031-05-06", "end": "2031-05-07"}
MORNING = {"start": "2031-05-06T11:00", "end": "2031-05-06T11:30"}


@pytest.fixture
def idle(pim: Pim, tmp_path_factory: pytest.TempPathFactory) -> Gate:
    return household(tmp_path_factory.mktemp("gate"), four_accounts(pim))


@pytest.fixture
def gate(idle: Gate) -> Iterator[Gate]:
    with idle.serving():
        yield idle


def age_receipts(gate: Gate, minutes: int) -> None:
    with closing(connect(gate.folder / "state/hearthgate.sqlite3")) as database, database:
        database.execute("UPDATE writes SET changed_at = changed_at - ?", [minutes * 60_000])


def test_a_repeat_gets_the_first_proposal_and_then_its_receipt_even_after_a_crash(pim: Pim, idle: Gate) -> None:
    mail = letter()
    respelt = {**mail, "account": "family-mail"}
    with idle.serving():
        agent = idle.agent()
        with ThreadPoolExecutor(8) as pool:
            proposals = list(pool.map(lambda each: agent.propose("send_email", **each), [mail, respelt] * 4))
        (first,) = {each["confirmation_id"] for each in proposals}
        assert 3590 < datetime.fromisoformat(proposals[0]["expires_at"]).timestamp() - time.time() <= 3600
        token = idle.approve(proposals[0])
        with ThreadPoolExecutor(8) as pool:
            receipts = list(pool.map(lambda _: agent.call("send_email", **mail, confirmation_token=token), range(8)))
        assert {agent.outcome(each)["status"] for each in receipts} == {"done"}
        idle.crash()

    age_receipts(idle, 14)
    with idle.serving():
        for same in (mail, respelt, {**mail, "to": "friend@example.test", "account": "FAMILY-MAIL"}):
            repeat = idle.agent().call("send_email", **same)
            assert (repeat["status"], repeat["confirmation_id"]) == ("done", first)
            assert "Nothing new was done" in repeat["repeated"]
        assert idle.pending() == []
    assert copies(pim, mail) == 1

    age_receipts(idle, 2)
    with idle.serving():
        assert "repeats" not in idle.agent().propose("send_email", **mail)["preview"]


def test_again_warns_and_needs_a_yes_of_its_own(pim: Pim, gate: Gate) -> None:
    mail = letter()
    pim.spoil_next_mail("drop-after")
    first = gate.write("send_email", **mail)
    assert first["status"] == "unknown"
    assert gate.agent().call("send_email", **mail)["confirmation_id"] == first["confirmation_id"]

    again = gate.agent().propose("send_email", **mail, again=True)
    assert "This repeats a request" in gate.asked(again)["preview"]
    assert copies(pim, mail) == 1
    assert gate.write("send_email", **mail, again=True)["status"] == "done"
    assert copies(pim, mail) == 2


def test_what_failed_or_was_denied_can_be_proposed_anew(pim: Pim, gate: Gate) -> None:
    mail = letter()
    gate.decide(gate.agent().propose("send_email", **mail), "deny")
    pim.spoil_next_mail("tempfail")
    assert gate.write("send_email", **mail)["status"] == "failed"
    assert gate.write("send_email", **mail)["status"] == "done"
    assert copies(pim, mail) == 1


def test_a_repeat_gets_its_receipt_when_what_it_named_is_gone(pim: Pim, gate: Gate) -> None:
    agent, title = gate.agent(), unique("Dentist")
    draft = {"draft_id": agent.call("draft_email", **letter())["draft_id"]}
    with event(pim, "family", title, "20310506"):
        (found,) = agent.call("list_events", text=title, **DAY)["events"]
        for tool, arguments in (("send_email", draft), ("delete_event", {"id": found["id"]})):
            done = gate.write(tool, **arguments)
            assert done["status"] == "done"
            assert agent.call(tool, **arguments)["confirmation_id"] == done["confirmation_id"]


def test_the_wait_can_be_set(pim: Pim, tmp_path: Path) -> None:
    gate = household(tmp_path, four_accounts(pim), confirmations={"account_seconds": 1})
    with gate.serving():
        proposal = gate.agent().propose("send_email", **letter())
        eventually(lambda: gate.agent().status(proposal), "expired")
    too_long = household(tmp_path, [], confirmations={"account_seconds": 86_401}).run("serve")
    assert (too_long.returncode, "1 to 86400" in too_long.stderr) == (2, True)


def test_no_record_holds_a_body(gate: Gate) -> None:
    mail = letter()
    gate.agent().call("draft_email", **mail)
    proposal = gate.agent().propose("send_email", **mail)
    assert mail["body"] in proposal["preview"]
    assert mail["body"] in gate.asked(proposal)["preview"]

    receipt = gate.write("send_email", **mail)

    assert mail["subject"] in receipt["preview"]
    events = [row["event"] for row in printed(gate, "audit")["rows"]]
    assert events == ["done", "executing", "approved", "proposed", "drafted"]
    assert files_with(mail["subject"], gate) != []
    assert files_with(mail["body"], gate) == []


def test_a_pause_stops_drafts_too(gate: Gate) -> None:
    with ExitStack() as stack:
        Visitor.of(stack, gate, "parent").send("pause")
    assert gate.agent().refusal("draft_email", **letter())["code"] == "writes_paused"


def test_a_write_that_draws_on_both_realms_is_only_for_those_who_have_both(pim: Pim, gate: Gate) -> None:
    secret, title = unique("Merger"), unique("Dentist")
    with event(pim, "work", secret, "20310506"), ExitStack() as stack:
        proposal = gate.agent("both").propose("create_event", account="family-calendar", title=title, **MORNING)
        assert secret in gate.asked(proposal)["preview"]
        for name in ("adult", "boss"):
            assert inbox(gate, name)["confirmations"] == []
            path = f"/api/confirmations/{proposal['confirmation_id']}/approve"
            assert gate.http.post(path, headers=gate.bearer(name)).status_code == 404
        assert title not in gate.run("pending").stdout
        assert title not in json.dumps(printed(gate, "deny", proposal["confirmation_id"]))

        for name, is_shown in (("parent", True), ("adult", False), ("boss", False)):
            visitor = Visitor.of(stack, gate, name)
            for page in ("./", "audit", "audit.csv"):
                assert (title in visitor.read(page)) == is_shown, (name, page)


def test_an_agent_that_loses_a_realm_loses_its_writes_there(pim: Pim, gate: Gate) -> None:
    token = printed(gate, "agent", "add", "temp", "--scope", "work")["token"]
    agent = HttpAgent(gate.http, {"Authorization": f"Bearer {token}"})
    sent, waiting = letter(), letter()
    done, proposal = gate.write("send_email", agent, **sent), agent.propose("send_email", **waiting)
    unknown = agent.refusal("get_confirmation", confirmation_id="nosuchwrite0")

    with ExitStack() as stack:
        assert Visitor.of(stack, gate, "parent").send("agent", existing="temp", preset="family").status_code == 303

    for write in (done, proposal):
        assert agent.refusal("get_confirmation", confirmation_id=write["confirmation_id"]) == unknown
    assert "office" not in json.dumps(agent.propose("send_email", **sent))
    refused = printed(gate, "approve", proposal["confirmation_id"], stdin=gate.tokens["parent"], code=1)
    assert (refused["status"], copies(pim, waiting)) == ("failed", 0)


def test_a_terminal_shows_work_only_after_the_token_and_then_asks(pim: Pim, gate: Gate) -> None:
    mail = letter(body=f"{'word ' * 30}\nBcc: nobody")
    write = gate.agent("desk").propose("send_email", **mail)
    for answer, sent in (("n", 0), ("y", 1)):
        answers = [("Approver's token", gate.tokens["boss"]), ("[y/N]", answer)]
        before, after = at_terminal(gate, "approve", write["confirmation_id"], answers=answers).split("token", 1)
        assert mail["subject"] not in before
        assert f"\nSubject: {mail['subject']}\n" in after
        assert "\n> Bcc: nobody" in after
        assert copies(pim, mail) == sent

    gate.agent().propose("send_email", **letter(body="One\nTo: other@example.test"))
    assert "\n> One\n> To: other@example.test" in at_terminal(gate, "pending")
