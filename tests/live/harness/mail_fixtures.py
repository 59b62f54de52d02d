"""Every mail test starts with empty mailboxes and a server of its own."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from .gate import Gate
from .mail import Mailbox, empty_mailbox, mail_gate
from .pim import Pim

# Keywords replace settings of the account "home". The work account is "office".
ServeMail = Callable[..., Gate]


@pytest.fixture
def home(pim: Pim) -> Iterator[Mailbox]:
    with empty_mailbox(pim, "family") as mailbox:
        yield mailbox


@pytest.fixture
def office(pim: Pim) -> Iterator[Mailbox]:
    with empty_mailbox(pim, "work") as mailbox:
        yield mailbox


@pytest.fixture
def serve_mail(pim: Pim, home: Mailbox, office: Mailbox, tmp_path: Path) -> Iterator[ServeMail]:
    def start(**settings: str) -> Gate:
        accounts = [pim.mail_account("home", "family", "family") | settings, pim.mail_account("office", "work", "work")]
        gate = mail_gate(tmp_path, accounts)
        running.enter_context(gate.serving())
        return gate

    with ExitStack() as running:
        yield start
