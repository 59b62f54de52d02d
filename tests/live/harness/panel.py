"""The panel as people use it: in a real Chromium, and as bare forms."""

import html
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import httpx2
from playwright.sync_api import Browser, FrameLocator, Locator, Page, expect, sync_playwright

from .gate import Gate
from .wait import Json

expect.set_options(timeout=20_000)


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH; run tests/live/install"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def window(browser: Browser, **settings: Any) -> Iterator[Page]:
    """A phone-sized window with no cookies. A script's error or a breach of the CSP fails the test."""
    faults: list[str] = []
    with browser.new_context(viewport={"width": 360, "height": 740}, **settings) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: faults.append(line.text) if "Content Security Policy" in line.text else None)
        yield page
    assert faults == []


def sign_in(page: Page, gate: Gate, name: str = "parent") -> None:
    page.goto(gate.url)
    page.get_by_label("Your approver's token").fill(gate.tokens[name])
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Waiting for you")).to_be_visible()


def press(place: Page | FrameLocator | Locator, name: str) -> None:
    place.get_by_role("button", name=name, exact=True).click()


def card(page: Page | FrameLocator, proposal: Json) -> Locator:
    """A waiting request, once it takes an answer."""
    return page.locator(f"#request-{proposal['confirmation_id']}:not(.settling)")


def outcome(page: Page | FrameLocator, proposal: Json) -> Locator:
    return page.locator(f"#outcome-{proposal['confirmation_id']}")


class Visitor:
    """Someone who sends the panel's forms, also those that no page offers them."""

    def __init__(self, http: httpx2.Client) -> None:
        self.http = http

    @classmethod
    def of(cls, stack: ExitStack, gate: Gate, name: str | None = None) -> Self:
        visitor = cls(stack.enter_context(httpx2.Client(base_url=gate.url, timeout=60)))
        if name:
            assert visitor.sign_in(gate.tokens[name]).status_code == 303
        return visitor

    def sign_in(self, token: str) -> httpx2.Response:
        return self.http.post("sign-in", data={"csrf": self.csrf("sign-in"), "token": token})

    def csrf(self, page: str = "./") -> str:
        found = re.search(r'name="csrf" value="([^"]+)"', self.http.get(page, follow_redirects=True).text)
        assert found, f"{page} has no form"
        return found[1]

    def read(self, page: str) -> str:
        return html.unescape(self.http.get(page).raise_for_status().text)

    def send(self, action: str, /, **fields: str | list[str]) -> httpx2.Response:
        return self.http.post(action, data={"csrf": self.csrf(), **fields})

    def board(self) -> str:
        """The first event of the live stream."""
        with self.http.stream("GET", "live") as reply:
            return next(reply.raise_for_status().iter_lines())


def token_in(page: str) -> str:
    (token,) = set(re.findall(r"hg_[\w-]{43}", page))
    return str(token)
