"""Public sample mail, through Dovecot and the tools. $HEARTHGATE_CORPUS names the folder that holds pim/eml."""

import json
import os
import re
from datetime import datetime
from pathlib import Path

from harness import Json
from harness.mail import Mailbox
from harness.mail_fixtures import ServeMail


def collapsed(text: str) -> str:
    return " ".join(text.split())


def differences(read: Json, expected: Json) -> Json:
    found = {
        **read,
        "attachments": sorted(each["name"] for each in read["attachments"]),
        "date": read["date"] and datetime.fromisoformat(read["date"]),
        "body_contains": [phrase for phrase in expected["body_contains"] if phrase in collapsed(read["body"])],
    }
    if expected.get("date"):
        expected = {**expected, "date": datetime.fromisoformat(expected["date"])}
    return {key: (found[key], wanted) for key, wanted in expected.items() if found[key] != wanted}


def test_every_sample_reads_as_expected(serve_mail: ServeMail, home: Mailbox) -> None:
    samples = sorted(Path(os.environ["HEARTHGATE_CORPUS"], "pim/eml").glob("*.eml"))
    for age, sample in enumerate(samples):
        # An mbox separator is no header. imaplib mends the line ends.
        home.add(re.sub(rb"\AFrom (?! *:).*\n", b"", sample.read_bytes()), age=age * 60)
    agent = serve_mail().agent()

    emails: list[Json] = []
    cursor = None
    while not emails or cursor:
        page = agent.call("list_recent_emails", cursor=cursor)
        assert page["emails"]
        emails += page["emails"]
        cursor = page["next_cursor"]

    wrong = {}
    for sample, listed in zip(samples, emails, strict=True):
        read = agent.call("read_email", id=listed["id"])
        assert listed["subject"] == read["subject"]
        while cursor := read["next_cursor"]:
            more = agent.call("read_email", id=listed["id"], cursor=cursor)
            read = {**more, "body": read["body"] + more["body"]}
        if difference := differences(read, json.loads(sample.with_suffix(".json").read_text())):
            wrong[sample.name] = difference
    assert not wrong, json.dumps(wrong, indent=1, default=str, ensure_ascii=False)
