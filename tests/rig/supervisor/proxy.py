"""Home Assistant's API as an add-on reaches it."""

import asyncio
import json

import aiohttp
from aiohttp import web

from .addon import Addon
from .api import bearer, ok
from .core import Core

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


class Proxy:
    def __init__(self, addon: Addon, core: Core) -> None:
        self.addon, self.core = addon, core
        self.broken = False  # Home Assistant answers, but its WebSocket cannot be opened
        self.sign_ins = 0

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/core/websocket", self.socket),
            web.get("/core/api/websocket", self.socket),
            *(route("/core/api/{path:.*}", self.rest) for route in (web.get, web.post, web.delete)),
            web.put("/rig/proxy", self.sabotage),
        ]

    def admits(self, token: object) -> bool:
        return self.addon.accepts(token) and bool(self.addon.manifest.get("homeassistant_api"))

    async def sabotage(self, request: web.Request) -> web.Response:
        self.broken = (await request.json())["broken"]
        return ok({"sign_ins": self.sign_ins})

    async def rest(self, request: web.Request) -> web.Response:
        if not self.admits(bearer(request)):
            raise web.HTTPUnauthorized
        if not await self.core.is_up():
            raise web.HTTPBadGateway
        path, kind = request.path_qs.removeprefix("/core"), {"Content-Type": request.content_type}
        async with self.core.http.request(request.method, path, data=await request.read(), headers=kind) as reply:
            return web.Response(body=await reply.read(), status=reply.status, content_type=reply.content_type)

    async def socket(self, request: web.Request) -> web.WebSocketResponse:
        if not await self.core.is_up():
            raise web.HTTPBadGateway
        addon = web.WebSocketResponse(heartbeat=30)  # aiohttp's limit of 4 MiB a message stays
        await addon.prepare(request)
        await addon.send_json({"type": "auth_required"})
        if not self.admits((await addon.receive_json(timeout=10)).get("access_token")):
            await addon.send_json({"type": "auth_invalid", "message": "Invalid access"})
            return addon
        # Before Home Assistant has been reached.
        await addon.send_json({"type": "auth_ok"})
        self.sign_ins += 1
        if not self.broken:
            async with await self.core.socket() as core:
                await asyncio.gather(forward(core, addon), forward(addon, core, screen=True), return_exceptions=True)
        return addon


async def forward(source: Socket, target: Socket, screen: bool = False) -> None:
    try:
        async for frame in source:
            if frame.type != aiohttp.WSMsgType.TEXT:
                break
            command = json.loads(frame.data) if screen else {}
            if str(command.get("type")).startswith(("supervisor/", "hassio/")):
                refusal = {"code": "unauthorized", "message": "Unauthorized"}
                await source.send_json({"id": command.get("id"), "type": "result", "success": False, "error": refusal})
            else:
                await target.send_str(frame.data)
    finally:
        await target.close()
