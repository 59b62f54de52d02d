"""A state folder that is full, read-only or damaged. Needs root, to mount a small disk of its own."""

import os
import resource
import shutil
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harness import eventually
from harness.household import inbox, printed
from harness.panel import Visitor
from harness.pim import Pim
from harness.subjects import Event, Mail, Subject, answer, story

DATABASE, LOG = "hearthgate.sqlite3", "hearthgate.sqlite3-wal"
LAMP = {"name": "Floor Lamp", "state": "on"}
NOBODY = 65534


@pytest.fixture
def running() -> Iterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


def on_small_disk(subject: Subject, running: ExitStack) -> None:
    subject.state.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs", subject.state], check=True)
    running.callback(lambda: subprocess.run(["umount", subject.state], check=True))


@pytest.fixture
def event(pim: Pim, tmp_path: Path, running: ExitStack) -> Event:
    on_small_disk(subject := Event(tmp_path, running, pim), running)
    return subject


@contextmanager
def full(subject: Subject) -> Iterator[None]:
    with suppress(OSError), (filler := subject.state / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    yield
    filler.unlink()


@contextmanager
def size_limit(subject: Subject) -> Iterator[None]:
    """Its log file must still grow, so the limit is above that and below the database's."""
    pid = subject.gate.process.pid
    usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (8192, usual[1]))
    yield
    resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)


@contextmanager
def read_only(subject: Subject) -> Iterator[None]:
    subprocess.run(["mount", "-o", "remount,ro", subject.state], check=True)
    yield
    subprocess.run(["mount", "-o", "remount,rw", subject.state], check=True)


@contextmanager
def moved_away(subject: Subject) -> Iterator[None]:
    (subject.state / DATABASE).rename(subject.state / "elsewhere")
    yield
    (subject.state / "elsewhere").rename(subject.state / DATABASE)


def assert_only_reads(subject: Event, cause: str) -> None:
    gate, write = subject.gate, subject.write()
    for _ in range(3):
        for tool, arguments in ((write.tool, write.arguments), ("toggle_device", LAMP)):
            refusal = gate.agent().refusal(tool, **arguments)
            assert (refusal["code"], cause in refusal["message"]) == ("storage_failed", True), refusal
    assert gate.agent().device(LAMP["name"])["state"] == "off"
    assert subject.read()["complete"]
    eventually(lambda: sum(cause in notice for notice in inbox(gate, "parent")["notices"]), 1)


Fault = Callable[[Subject], AbstractContextManager[None]]


@pytest.mark.parametrize(
    ("fault", "cause"), [(full, "disk is full"), (size_limit, "file size limit"), (moved_away, "Put it back")]
)
def test_a_disk_that_fails_in_mid_write_gets_every_record_later(event: Event, fault: Fault, cause: str) -> None:
    gate, (under_way, approved, waiting) = event.gate, (event.write() for _ in range(3))
    with gate.serving(), ThreadPoolExecutor() as pool:
        token, proposal = event.approved(approved), gate.agent().propose(waiting.tool, **waiting.arguments)
        event.line.trap(under_way.mark, reply=True)
        call = pool.submit(event.redeem, under_way, event.approved(under_way))
        assert event.line.sprung.wait(60)

        with fault(event):
            event.line.mend()
            receipt = gate.agent().outcome(call.result())
            assert receipt["status"] == "done"
            assert (event.redeem(approved, token)["error"]["code"], event.sent(approved)) == ("storage_failed", 0)
            assert gate.decide(proposal, "deny")["status"] == "denied"
            assert_only_reads(event, cause)

        eventually(lambda: story(gate, receipt), ["proposed", "approved", "executing", "done"])
        eventually(lambda: story(gate, proposal), ["proposed", "denied"])
        assert event.redeem(approved, token)["status"] == "done"
        refused = [row["count"] for row in printed(gate, "audit")["rows"] if row["detail"].endswith("storage_failed")]
        assert sum(refused) == 7
        gate.crash()
    assert printed(gate, "audit", "verify")["ok"]
    assert story(gate, receipt)[-1] == "done"


def test_no_draft_is_saved_without_its_record(pim: Pim, tmp_path: Path, running: ExitStack) -> None:
    on_small_disk(mail := Mail(tmp_path, running, pim), running)
    write = mail.write()
    with mail.gate.serving(), full(mail):
        assert mail.gate.agent().refusal("draft_email", **write.arguments)["code"] == "storage_failed"
    assert mail.filed("Drafts", write) == 0


@pytest.mark.parametrize("crashed", [False, True])
@pytest.mark.parametrize(("fault", "cause"), [(full, "disk is full"), (read_only, "is read-only")])
def test_it_starts_on_a_disk_that_takes_no_writes(event: Event, fault: Fault, cause: str, crashed: bool) -> None:
    gate = event.gate
    with gate.serving():
        gate.tokens["added"] = printed(gate, "agent", "add", "added", "--scope=home")["token"]
        proposal = gate.agent().propose("toggle_device", **LAMP)
        if crashed:
            gate.crash()

    with ExitStack() as trouble:
        trouble.enter_context(fault(event))
        with gate.serving():
            assert gate.agent("added").device(LAMP["name"])["state"] == "off"
            assert gate.agent().status(proposal) == "expired"
            assert_only_reads(event, cause)
            assert printed(gate, "audit", "verify")["ok"]
            examined = gate.run("doctor")
            assert (examined.returncode, cause in examined.stdout) == (1, True), examined.stdout

            trouble.close()
            event.assert_works()
            eventually(lambda: story(gate, proposal), ["proposed", "expired"])
            eventually(lambda: gate.run("pending").returncode, 0)
            assert gate.run("doctor").returncode == 0
            assert gate.log().count("takes writes again") == 1


def test_a_start_needs_no_write_for_what_changed_while_it_was_stopped(event: Event, running: ExitStack) -> None:
    gate = event.gate
    with gate.serving():
        until = datetime.now(UTC) + timedelta(seconds=3)
        terms = {"agent": "family", "sorts": "lights", "areas": "Living Room", "uses": "30", "until": until.isoformat()}
        assert Visitor.of(running, gate, "parent").send("give-standing", **terms).status_code == 303
        printed(gate, "agent", "rotate", "family")
        gate.crash()
    eventually(lambda: datetime.now(UTC) > until)
    (variable,) = (name for name, token in gate.env.items() if token == gate.tokens["family"])
    gate.env[variable] = gate.tokens["family"] = "a-new-token-from-the-owner-0123456789"
    with read_only(event), gate.serving():
        assert gate.agent().device(LAMP["name"])["state"] == "off"


def emptied(path: Path) -> None:
    os.truncate(path, 0)


def halved(path: Path) -> None:
    os.truncate(path, path.stat().st_size // 2)


def overwritten(path: Path) -> None:
    with path.open("r+b") as file:
        file.write(b"\xa5" * path.stat().st_size)


def deleted(path: Path) -> None:
    path.unlink()


Damage = Callable[[Path], None]
DAMAGES = [emptied, halved, overwritten, deleted]


@pytest.mark.parametrize("name", [DATABASE, "vault.key"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_is_never_replaced_unasked(event: Event, damage: Damage, name: str) -> None:
    gate, path = event.gate, event.state / name
    with gate.serving():
        event.assert_works()
    whole = path.read_bytes()
    damage(path)
    left = path.exists() and path.read_bytes()

    if (name, damage) == ("vault.key", overwritten):
        # Any bytes make a key, so only the chain can tell.
        assert "key has changed" in printed(gate, "audit", "verify", code=1)["fault"]
    else:
        for done in (gate.run("serve"), gate.run("doctor")):
            said = done.stdout + done.stderr
            assert (done.returncode in (1, 2), str(path) in said, "backup" in said) == (True, True, True), said
    assert (path.exists() and path.read_bytes()) == left

    path.touch(0o600)
    path.write_bytes(whole)
    with gate.serving():
        event.assert_works()
        assert printed(gate, "audit", "verify")["rows"] == 8


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_log_is_owned_up_to_and_revives_no_token(event: Event, damage: Damage) -> None:
    gate = event.gate
    with gate.serving():
        gate.tokens["added"] = printed(gate, "agent", "add", "added", "--scope=home")["token"]
        printed(gate, "agent", "revoke", "added")
        event.assert_works()
        gate.crash()
    damage(event.state / LOG)

    with gate.serving():
        assert gate.http.post("/mcp", headers=gate.bearer("added")).status_code == 401
        assert any("lost its last" in notice for notice in inbox(gate, "parent")["notices"])
        event.assert_works()
    assert "lost its last" in printed(gate, "audit", "verify", code=1)["fault"]


@pytest.mark.parametrize("name", [DATABASE, LOG])
@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_while_it_runs_lets_nothing_run_unrecorded(event: Event, damage: Damage, name: str) -> None:
    gate, write = event.gate, event.write()
    with gate.serving():
        printed(gate, "agent", "add", "added", "--scope=home")
        token = event.approved(write)
        damage(event.state / name)
        receipt = event.redeem(write, token)
        assert gate.agent().device(LAMP["name"])["state"] == "off"
        gate.crash()

    # An open file that was deleted can still be read, so nothing is lost with it.
    if (name, damage) == (LOG, deleted):
        assert story(gate, receipt) == ["proposed", "approved", "executing", "done"]
    else:
        assert (receipt["error"]["code"], event.sent(write)) == ("storage_failed", 0)
        assert "backup" in receipt["error"]["message"]


def test_a_folder_of_another_user(event: Event) -> None:
    gate = event.gate
    # Without its capabilities, root is a user like any other.
    gate.command = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", *gate.command]
    with gate.serving():
        event.assert_works()

    for path in (event.state, event.state / DATABASE, event.state / "vault.key", event.state / "run"):
        shutil.chown(path, NOBODY)
        assert "chown -R" in gate.run("serve").stderr
        shutil.chown(path, os.getuid())

    (event.state / DATABASE).chmod(0o400)
    with gate.serving():
        assert_only_reads(event, "chmod -R")
        (event.state / DATABASE).chmod(0o600)
        assert answer(gate, "toggle_device", **LAMP)["status"] == "confirmation_required"
        event.assert_works()
