"""The panel as a browser uses it: it opens a page, and sends one of that page's own forms."""

import html
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import Self

import httpx2

from harness import House, Json, eventually
from supervised import PATIENCE, Addon


@dataclass
class Form:
    actions: set[str]
    fields: dict[str, list[str]] = field(default_factory=dict)


class Forms(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.found: list[Form] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if tag == "form":
            self.found.append(Form({given.get("action", "")}))
        elif "formaction" in given:
            self.found[-1].actions.add(given["formaction"])
        elif tag == "input" and (given.get("type") not in ("checkbox", "radio") or "checked" in given):
            self.found[-1].fields.setdefault(given.get("name", ""), []).append(given.get("value", "on"))


class Panel:
    def __init__(self, url: str, cookies: dict[str, str] | None = None, user: str = "") -> None:
        self.user = user
        self.origin = "/".join(url.split("/")[:3])
        self.http = httpx2.Client(base_url=url, cookies=cookies, follow_redirects=True, timeout=60)

    @classmethod
    def through_ingress(cls, addon: Addon, house: House, token: str) -> Self:
        """By Home Assistant's own ingress view, as the user with this token."""
        user = house.command("auth/current_user", token=token)
        session = addon.ask("POST", "/ingress/session", {"user_id": user["id"], "name": user["name"]})["session"]
        panel = cls(house.url + addon.info()["ingress_url"], {"ingress_session": session}, user["id"])
        eventually(lambda: "could not be checked" in panel.open(""), False, seconds=PATIENCE)
        return panel

    def open(self, page: str) -> str:
        return self.http.get(page).raise_for_status().text

    def form(self, page: str, action: str, **having: str) -> dict[str, list[str]]:
        forms = [form.fields for form in Forms(self.open(page)).found if action in form.actions]
        return next(form for form in forms if all(form.get(name) == [value] for name, value in having.items()))

    def send(self, action: str, fields: Json, **headers: str) -> httpx2.Response:
        return self.http.post(action, data=fields, headers={"Origin": self.origin, **headers})

    def submit(self, page: str, action: str, **typed: str) -> str:
        return self.send(action, self.form(page, action) | typed).raise_for_status().text

    def make_approver(self, user: str, **chosen: str) -> None:
        self.send("set-up", self.form("set-up", "set-up", ha_user=user) | chosen).raise_for_status()

    def approve(self, proposal: Json) -> None:
        self.send("approve", self.form("", "approve", id=proposal["confirmation_id"])).raise_for_status()

    def add_agent(self, name: str) -> str:
        """The page with its client settings."""
        return html.unescape(self.submit("agent", "agent", name=name, preset="home"))

    def approver_token(self, name: str) -> str:
        return token_on(self.submit(f"approver?name={name}", "approver-token"))


def token_on(page: str) -> str:
    (token,) = set(re.findall(r"hg_[\w-]{43}", page))
    return str(token)
