"""An SMTP server that demands TLS and a password, and delivers only to the rig's own Dovecot.

Usage: pim_smtp.py STATE_DIR/ STARTTLS_PORT TLS_PORT. `pim-up.sh` lists the faults that it can play.
"""

import asyncio
import json
import smtplib
import ssl
import sys
from functools import partial
from pathlib import Path
from typing import Any

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, Session

STATE = Path(sys.argv[1])
PASSWORDS = {"family@example.test": "family-pw", "work@example.test": "work-pw"}


def sign_in(_server: SMTP, _session: Session, _envelope: Envelope, _mechanism: str, given: Any) -> AuthResult:
    user = given.login.decode()
    return AuthResult(success=PASSWORDS.get(user) == given.password.decode(), handled=False, auth_data=user)


def take_fault() -> str:
    path = STATE / "smtp-fault"
    if not path.exists():
        return ""
    fault = path.read_text().strip()
    path.unlink()
    return fault


def deliver(session: Session, envelope: Envelope) -> None:
    with smtplib.LMTP(str(STATE / "run/lmtp"), local_hostname="localhost") as dovecot:
        for recipient in envelope.rcpt_tos:
            if recipient.lower() in PASSWORDS:
                dovecot.sendmail("postmaster@example.test", [recipient], envelope.original_content)
    line = {
        "user": session.auth_data,
        "from": envelope.mail_from,
        "rcpt": envelope.rcpt_tos,
        "data": envelope.original_content.decode(errors="replace"),
    }
    with (STATE / "smtp.jsonl").open("a") as log:
        print(json.dumps(line), file=log)


class Handler:
    async def handle_RCPT(self, _server: SMTP, _session: Session, envelope: Envelope, address: str, _: Any) -> str:
        if address.lower() == "nobody@example.test":
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        fault = take_fault()
        if fault == "tempfail":
            return "451 4.3.0 Try again later"
        if fault != "drop-before":
            deliver(session, envelope)
        if fault.startswith("drop"):
            server.transport.abort()
        return "250 2.0.0 Accepted"


async def main() -> None:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(STATE / "server.pem", STATE / "server.key")
    smtp = partial(
        SMTP, Handler(), hostname="localhost", authenticator=sign_in, auth_required=True, enable_SMTPUTF8=True
    )
    listen = asyncio.get_running_loop().create_server
    await listen(partial(smtp, tls_context=tls, require_starttls=True), "127.0.0.1", int(sys.argv[2]))
    await listen(partial(smtp, auth_require_tls=False), "127.0.0.1", int(sys.argv[3]), ssl=tls)
    await asyncio.Event().wait()


asyncio.run(main())
