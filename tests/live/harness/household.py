"""A household with family and work accounts, in front of a simulated house."""

import json
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from email.message import EmailMessage
from pathlib import Path
from typing import Any

from .gate import Gate
from .pim import PASSWORDS, Pim
from .wait import Json

BOTH = ["family", "work"]


def four_accounts(pim: Pim) -> list[Json]:
    return [
        pim.mail_account("family-mail", "family", "family"),
        pim.calendar_account("family-calendar", "family", "family"),
        pim.mail_account("office-mail", "work", "work"),
        pim.calendar_account("office-calendar", "work", "work"),
    ]


def household(folder: Path, accounts: list[Json], **settings: Any) -> Gate:
    """Not yet serving. The approver "parent" has both realms, and "adult" and "boss" one each."""
    gate = Gate(folder)
    gate.env |= PASSWORDS
    agents = {"family": ["family"], "desk": ["work"], "both": BOTH}
    gate.configure(
        {
            "state_dir": str(folder / "state"),
            "timezone": "Europe/Amsterdam",
            "demo": {},
            "accounts": accounts,
            "agents": [{"name": name, "scopes": scopes, "calls_per_minute": 0} for name, scopes in agents.items()],
            "approvers": [
                {"name": "parent", "realms": BOTH, "owner": True},
                {"name": "adult", "realms": ["family"], "owner": True},
                {"name": "boss", "realms": ["work"]},
            ],
            **settings,
        }
    )
    return gate


def demo_household(folder: Path, entities: Iterable[Json] = (), **settings: Any) -> Gate:
    """With 300 lamps, these further entities, and the made-up account "ours"."""
    lamps = [{"entity_id": f"light.l{n}", "name": f"Lamp {n}", "area": f"Room {n}"} for n in range(300)]
    (folder / "house.json").write_text(json.dumps({"entities": [*lamps, *entities]}))
    account = {"name": "ours", "provider": "demo", "realm": "family", "address": "us@example.test"}
    shelves = ["calendar", "mail", "tasks", "contacts", "docs"]
    return household(folder, [account | {"shelves": shelves}], demo={"home": "house.json"}, **settings)


def dim(number: int) -> Json:
    """Arguments of `toggle_device` in that house, which differ for each number."""
    return {"name": f"light.l{number // 100}", "brightness": number % 100 + 1}


def unique(word: str) -> str:
    """The servers outlive a test, so what it looks for must be its own."""
    return word + "".join(secrets.choice("bcdfghjkmnpqrstvwxz") for _ in range(8))


def letter(**fields: Any) -> Json:
    return {"to": ["friend@example.test"], "subject": unique("Late"), "body": unique("Soon"), **fields}


def copies(pim: Pim, mail: Json) -> int:
    """How often the SMTP server took it."""
    return sum(mail["subject"] in each["data"] for each in pim.sent())


def receive(pim: Pim, user: str, subject: str) -> None:
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = f"{subject.lower()}@example.test", f"{user}@example.test", subject
    mail.set_content(f"About {subject}.")
    with pim.imap(user) as imap:
        assert imap.append("INBOX", "", "", mail.as_bytes())[0] == "OK"


@contextmanager
def event(pim: Pim, user: str, title: str, day: str, calendar: str = "calendar") -> Iterator[None]:
    """From nine to ten, UTC, on a day such as 20310506."""
    lines = [
        *("BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:test", "BEGIN:VEVENT", f"UID:{title}", "DTSTAMP:20200101T000000Z"),
        *(f"DTSTART:{day}T090000Z", f"DTEND:{day}T100000Z", f"SUMMARY:{title}", "END:VEVENT", "END:VCALENDAR", ""),
    ]
    path = f"/{user}/{calendar}/{title}.ics"
    with pim.dav(user) as dav:
        dav.put(path, content="\r\n".join(lines), headers={"Content-Type": "text/calendar"}).raise_for_status()
    try:
        yield
    finally:
        with pim.dav(user) as dav:
            dav.delete(path)


def printed(gate: Gate, *arguments: str, stdin: str = "", code: int = 0) -> Json:
    done = gate.run(*arguments, stdin=stdin)
    assert done.returncode == code, done.stdout + done.stderr
    return dict(json.loads(done.stdout))


def inbox(gate: Gate, approver: str) -> Json:
    return dict(gate.http.get("/api/confirmations", headers=gate.bearer(approver)).raise_for_status().json())


def files_with(secret: str | bytes, gate: Gate) -> list[Path]:
    wanted = secret.encode() if isinstance(secret, str) else secret
    return [path for path in gate.folder.rglob("*") if path.is_file() and wanted in path.read_bytes()]
