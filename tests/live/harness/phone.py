"""A stand-in for the companion app, registered with Home Assistant's real `mobile_app` integration."""

import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .house import House
from .wait import Json, eventually


class Phone:
    def __init__(self, house: House, token: str, push_url: str, pushed: list[Json]) -> None:
        self.house, self.pushed, self.read = house, pushed, 0
        key = secrets.token_hex(4)
        self.user: str = house.command("auth/current_user", token=token)["id"]
        self.person = house.command("person/create", name=key, user_id=self.user)["id"]
        self.registration = {
            **dict.fromkeys(("device_id", "app_id", "app_name", "app_version", "manufacturer", "model"), key),
            "device_name": f"Phone {key}",
            "os_name": "Android",
            "os_version": "16",
            "supports_encryption": False,
            "app_data": {"push_token": key, "push_url": push_url},
        }
        own = {"Authorization": f"Bearer {token}"}
        reply = house.http.post("/api/mobile_app/registrations", json=self.registration, headers=own)
        self.webhook = reply.raise_for_status().json()["webhook_id"]
        self.notifier = f"mobile_app_phone_{key}"
        eventually(lambda: self.notifier in house.command("get_services")["notify"])

    def approver(self, name: str, **settings: Any) -> Json:
        return {"name": name, "ha_user": self.user, "phone": f"notify.{self.notifier}", **settings}

    @contextmanager
    def unreachable(self) -> Iterator[None]:
        """With local push only and no connection, Home Assistant refuses its notifications."""

        def register(app_data: Any) -> None:
            same = {key: self.registration[key] for key in ("app_version", "device_name", "manufacturer", "model")}
            update = {"type": "update_registration", "data": {**same, "app_data": app_data}}
            self.house.http.post(f"/api/webhook/{self.webhook}", json=update).raise_for_status()

        register({"push_websocket_channel": True})
        try:
            yield
        finally:
            register(self.registration["app_data"])

    def next(self) -> Json:
        """The next notification to arrive."""
        eventually(lambda: len(self.pushed) > self.read)
        self.read += 1
        return self.pushed[self.read - 1]

    def tap(self, notification: Json, title: str) -> None:
        self.send(button(notification, title)["action"])

    def send(self, action: str) -> None:
        event = {"event_type": "mobile_app_notification_action", "event_data": {"action": action}}
        reply = self.house.http.post(f"/api/webhook/{self.webhook}", json={"type": "fire_event", "data": event})
        reply.raise_for_status()


def buttons(notification: Json) -> list[str]:
    return [action["title"] for action in notification["data"].get("actions", [])]


def button(notification: Json, title: str) -> Json:
    return dict(notification["data"]["actions"][buttons(notification).index(title)])


@contextmanager
def phone(house: House) -> Iterator[Phone]:
    """The phone of a new user who is no administrator. It is removed with that user."""
    pushed: list[Json] = []

    class PushService(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            pushed.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(201)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(b"{}")

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), PushService) as server, house.user("system-users") as token:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            made = Phone(house, token, f"http://127.0.0.1:{server.server_port}/", pushed)
            yield made
            house.command("person/delete", person_id=made.person)
        finally:
            server.shutdown()
