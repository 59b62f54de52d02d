"""Real mail and calendar servers, with clients that check them behind Hearthgate's back."""

import imaplib
import json
import os
import shlex
import shutil
import ssl
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2

from .house import RIG
from .wait import Json

# The environment that the accounts below need.
PASSWORDS = {"FAMILY_PASSWORD": "family-pw", "WORK_PASSWORD": "work-pw"}


class Pim:
    """Dovecot, an SMTP server, Radicale and Xandikos, each with the users "family" and "work"."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.start()

    def start(self) -> None:
        """Start whatever is down. Data is kept."""
        exports = subprocess.run([RIG / "pim-up.sh", self.folder], check=True, stdout=subprocess.PIPE, text=True).stdout
        self.env = dict(word.split("=", 1) for word in shlex.split(exports) if word != "export")
        self.ca_file = self.env["PIM_CA"]
        self.tls = ssl.create_default_context(cafile=self.ca_file)

    def stop(self, *servers: str) -> None:
        """Stop dovecot, smtp, radicale or xandikos; with no name, all."""
        subprocess.run([RIG / "pim-down.sh", self.folder, *servers], check=True)

    @contextmanager
    def stopped(self, *servers: str) -> Iterator[None]:
        self.stop(*servers)
        try:
            yield
        finally:
            self.start()

    def mail_account(self, name: str, user: str, realm: str | None) -> Json:
        """An entry of `accounts` in the settings."""
        return self._account(name, user, realm) | {
            "provider": "imap",
            "address": f"{user}@example.test",
            "imap_url": f"imaps://localhost:{self.env['PIM_IMAP_TLS_PORT']}",
            "smtp_url": f"smtps://localhost:{self.env['PIM_SMTP_TLS_PORT']}",
        }

    def calendar_account(self, name: str, user: str, realm: str | None, server: str = "radicale") -> Json:
        return self._account(name, user, realm) | {"provider": "caldav", "url": self.url(server), "username": user}

    def _account(self, name: str, user: str, realm: str | None) -> Json:
        account = {"name": name, "password_env": f"{user.upper()}_PASSWORD", "ca_file": self.ca_file}
        return account | ({"realm": realm} if realm else {})

    def url(self, server: str) -> str:
        return self.env[f"PIM_{server.upper()}_URL"]

    def imap(self, user: str) -> imaplib.IMAP4_SSL:
        """A signed-in client, for a `with` block."""
        client = imaplib.IMAP4_SSL("localhost", int(self.env["PIM_IMAP_TLS_PORT"]), ssl_context=self.tls)
        client.login(f"{user}@example.test", f"{user}-pw")
        return client

    def dav(self, user: str, server: str = "radicale") -> httpx2.Client:
        """A signed-in client, for a `with` block."""
        return httpx2.Client(base_url=self.url(server), auth=(user, f"{user}-pw"), verify=self.tls, timeout=60)

    def sent(self) -> list[Json]:
        """Every mail that the SMTP server took: its `user`, `from`, `rcpt` and `data`."""
        return [json.loads(line) for line in Path(self.env["PIM_SMTP_LOG"]).read_text().splitlines()]

    def spoil_next_mail(self, fault: str) -> None:
        """With drop-after, drop-before or tempfail."""
        Path(self.env["PIM_SMTP_FAULT"]).write_text(fault)


@contextmanager
def pim_servers() -> Iterator[Pim]:
    os.environ.setdefault("PIM_RIG_PORT", str(int(os.environ.get("HA_RIG_PORT", "18223")) + 1000))
    # Not pytest's folder: Dovecot's own users must be able to reach it, by a path short enough for a socket.
    folder = Path(tempfile.mkdtemp(prefix="pim-"))
    try:
        yield Pim(folder)
    finally:
        subprocess.run([RIG / "pim-down.sh", folder], check=True)
        shutil.rmtree(folder)
