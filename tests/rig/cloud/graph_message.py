"""A mail as Graph shows it."""

import base64
import email.utils
import hashlib
import html
import re
from collections.abc import Callable
from datetime import UTC, datetime
from urllib.parse import quote

from .mail_store import Letter
from .messages import Json, Request, graph_error
from .schema import check_select, graph_type

WELL_KNOWN = {
    "inbox": "inbox",
    "sentitems": "sent",
    "drafts": "drafts",
    "archive": "archive",
    "junkemail": "junk",
    "deleteditems": "trash",
}
SENSITIVITY = {"personal": "1", "private": "2", "company-confidential": "3"}


def _id(prefix: str, *parts: str) -> str:
    return prefix + base64.urlsafe_b64encode(hashlib.sha512(" ".join(parts).encode()).digest()[:47]).decode()


def folder_id(path: str) -> str:
    return _id("AQMk", path)


def immutable_id(letter: Letter) -> str:
    return _id("AAkALg", letter.id)


def mutable_id(letter: Letter) -> str:
    return _id("AAMkAD", letter.id, letter.folder)


def message_id(letter: Letter) -> str:
    return letter.header("Message-ID") or f"<{letter.id}@outlook.example>"


def sent_at(letter: Letter) -> float:
    date = letter.header("Date")
    return email.utils.parsedate_to_datetime(date).timestamp() if date else letter.arrived


def _time(seconds: float) -> str:
    """Exchange keeps the fraction, and filters by it."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _body(letter: Letter, as_text: bool) -> Json:
    """Its plain version of HTML keeps what styles hide."""
    kind, content = letter.body
    if as_text:
        plain = content if kind == "plain" else html.unescape(re.sub("<[^>]*>", " ", content))
        return {"contentType": "text", "content": plain}
    if kind == "plain":
        lines = "<br>\r\n".join(html.escape(content).splitlines())
        content = f'<html><!-- converted from text --><body><div class="PlainText">{lines}</div></body></html>'
    return {"contentType": "html", "content": content}


def message(request: Request, letter: Letter) -> Json:
    def people(header: str) -> list[Json]:
        return [{"emailAddress": {"name": name or mail, "address": mail}} for name, mail in letter.people(header)]

    # A search ignores the wish for immutable ids, though it is not documented to.
    is_immutable = request.prefers("IdType") == "ImmutableId" and "$search" not in request.query
    as_text = request.prefers("outlook.body-content-type") == "text"
    values: dict[str, Callable[[], object]] = {
        "id": lambda: (immutable_id if is_immutable else mutable_id)(letter),
        "subject": lambda: letter.header("Subject"),
        "from": lambda: next(iter(people("From")), None),
        "toRecipients": lambda: people("To"),
        "ccRecipients": lambda: people("Cc"),
        "bccRecipients": lambda: people("Bcc"),
        "replyTo": lambda: people("Reply-To"),
        "receivedDateTime": lambda: _time(letter.arrived),
        "sentDateTime": lambda: _time(sent_at(letter)),
        "lastModifiedDateTime": lambda: _time(letter.modified),
        "isRead": lambda: not letter.unread,
        "isDraft": lambda: letter.is_draft,
        "parentFolderId": lambda: folder_id(letter.folder),
        "internetMessageId": lambda: message_id(letter),
        "hasAttachments": lambda: any(letter.parsed.iter_attachments()),
        "webLink": lambda: f"https://outlook.example/owa/?ItemID={quote(immutable_id(letter))}",
        "body": lambda: _body(letter, as_text),
        "bodyPreview": lambda: _body(letter, True)["content"][:255],
    }
    wanted = check_select("Message", request) or values
    shown: Json = {name: value() for name, value in values.items() if name in ("id", *wanted)}
    return shown | _expanded(request.query.get("$expand", ""), letter)


def _expanded(option: str, letter: Letter) -> Json:
    shown: Json = {}
    for part in re.findall(r"[^,(]+(?:\([^)]*\))?", option):
        if found := re.fullmatch(r"attachments(?:\(\$select=([\w,]+)\))?", part):
            shown["attachments"] = _attachments(letter, found[1].split(",") if found[1] else [])
        elif found := re.fullmatch(r"singleValueExtendedProperties\(\$filter=(.+)\)", part):
            if properties := [each for term in found[1].split(" or ") for each in _extended(term, letter)]:
                shown["singleValueExtendedProperties"] = properties
        else:
            raise graph_error(400, "RequestBroker--ParseUri", f"{part} cannot be expanded.")
    return shown


def _attachments(letter: Letter, wanted: list[str]) -> list[Json]:
    if unknown := set(wanted) - set(graph_type("Attachment")):
        raise graph_error(400, "RequestBroker--ParseUri", f"Could not find {unknown}.")
    files = []
    for part in letter.parsed.iter_attachments():
        contents = part.get_payload(decode=True) or part.as_bytes()  # an attached message has no payload
        assert isinstance(contents, bytes)
        file = {"name": part.get_filename(), "contentType": part.get_content_type(), "size": len(contents)}
        file["contentBytes"] = base64.b64encode(contents).decode()
        files.append({name: value for name, value in file.items() if name in (wanted or file)})
    return files


def _extended(term: str, letter: Letter) -> list[Json]:
    found = re.fullmatch(r"id eq '(String|Integer) 0x([0-9A-Fa-f]{1,4})'", term)
    if not found:
        raise graph_error(400, "ErrorInvalidUrlQueryFilter")
    values = {
        "Integer 0x36": SENSITIVITY.get(letter.header("Sensitivity").lower(), "0"),
        "String 0x1042": letter.header("In-Reply-To"),
        "String 0x1039": letter.header("References"),
    }
    name = f"{found[1]} {int(found[2], 16):#x}"
    return [{"id": name, "value": values[name]}] if values.get(name) else []
