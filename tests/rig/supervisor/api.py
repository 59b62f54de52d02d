"""Who may call what, and the calls that are open to every add-on."""

import asyncio
import re
import uuid
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from ha_client import Json

from .addon import TIME_ZONE, Addon
from .core import Core
from .options import Invalid

MACHINE = "rig-pi"
OPEN_TO_ADDONS = re.compile(r"/addons/self/(?!security|update)[^/]+|/info|/services.*|/discovery.*")
CHECKED_ELSEWHERE = re.compile(r"/core/(api/.*|websocket)|/ingress/[^/]+/.*")
BLOCKED = re.compile(r"/core/api/hassio[/_].*")
SUSPECT = re.compile(r"\.\./|(<|%3C).*script.*(>|%3E)|concat.*\(|union.*select.*\(", re.IGNORECASE)


def ok(data: Any = None) -> web.Response:
    return web.json_response({"result": "ok", "data": data or {}})


def error(message: str, status: int = 400) -> web.Response:
    return web.json_response({"result": "error", "message": message}, status=status)


def bearer(request: web.Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


class Api:
    def __init__(self, addon: Addon, core: Core, core_token: str) -> None:
        self.addon, self.core, self.core_token = addon, core, core_token
        self.discoveries: dict[str, Json] = {}
        self.services: dict[str, Json] = {}
        self.pushes: set[asyncio.Task[None]] = set()
        self.ready = True
        self.refused: list[str] = []

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/info", self.system),
            web.get("/addons/{slug}/info", self.info),
            web.post("/addons/{slug}/options", self.configure),
            web.get("/services/{name}", self.service),
            web.post("/discovery", self.announce),
            web.get("/discovery", self.discovery),
            web.get("/discovery/{uuid}", self.discovery),
            web.delete("/discovery/{uuid}", self.withdraw),
        ]

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if SUSPECT.search(request.path_qs):
            raise web.HTTPBadRequest
        if BLOCKED.fullmatch(request.path):
            raise web.HTTPForbidden
        if bearer(request) != self.core_token and not CHECKED_ELSEWHERE.fullmatch(request.path):
            if not self.ready:
                return error("System is not ready with state: setup")
            if not bearer(request):
                raise web.HTTPUnauthorized
            if not (self.addon.accepts(bearer(request)) and OPEN_TO_ADDONS.fullmatch(request.path)):
                self.refused.append(request.path)
                raise web.HTTPForbidden
        try:
            return await handler(request)
        except Invalid as invalid:
            return error(str(invalid))

    async def system(self, _: web.Request) -> web.Response:
        return ok({"hostname": MACHINE, "timezone": TIME_ZONE, "arch": self.addon.container.arch})

    async def info(self, _: web.Request) -> web.Response:
        return ok(self.addon.info())

    async def configure(self, request: web.Request) -> web.Response:
        self.addon.configure(await request.json())
        return ok()

    async def service(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]
        if not any(wish.startswith(f"{name}:") for wish in self.addon.manifest.get("services", [])):
            return error(f"No access to {name} service!", 403)
        return ok(self.services[name]) if self.services.get(name) else error("Service not enabled")

    async def announce(self, request: web.Request) -> web.Response:
        sent = await request.json()
        if sent.keys() != {"service", "config"} or not isinstance(sent["config"], dict):
            return error(f"expected service and config. Got {sent}")
        if sent["service"] not in self.addon.manifest.get("discovery", []):
            return error("Apps must list services they provide via discovery in their config!", 403)
        # An add-on has one message for each service. Another config keeps its id; the same one is not passed on.
        old = next((each for each in self.discoveries.values() if each["service"] == sent["service"]), None)
        message = {**sent, "addon": self.addon.slug, "uuid": old["uuid"] if old else uuid.uuid4().hex}
        if message != old:
            self.discoveries[message["uuid"]] = message
            self.push("POST", message)
        return ok({"uuid": message["uuid"]})

    async def discovery(self, request: web.Request) -> web.Response:
        if bearer(request) != self.core_token:
            raise web.HTTPUnauthorized
        if "uuid" not in request.match_info:
            return ok({"discovery": list(self.discoveries.values())})
        message = self.discoveries.get(request.match_info["uuid"])
        return ok(message) if message else error("Discovery message not found", 404)

    async def withdraw(self, request: web.Request) -> web.Response:
        if not (message := self.discoveries.pop(request.match_info["uuid"], None)):
            return error("Discovery message not found", 404)
        self.push("DELETE", message)
        return ok()

    def push(self, method: str, message: Json) -> None:
        task = asyncio.create_task(self.core.push_discovery(method, message))
        self.pushes.add(task)
        task.add_done_callback(self.pushes.discard)
