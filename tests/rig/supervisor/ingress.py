"""Passes a signed-in user's requests to the add-on's ingress port, and says who they are."""

import contextlib
import secrets
from collections.abc import Mapping

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from .addon import Addon
from .api import ok
from .container import ADDON, SUPERVISOR

NOT_PASSED_ON = {
    *("content-length", "content-encoding", "transfer-encoding"),
    *("x-remote-user-id", "x-remote-user-name", "x-remote-user-display-name"),
}


def passed_on(headers: Mapping[str, str]) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in NOT_PASSED_ON)


class Ingress:
    def __init__(self, addon: Addon) -> None:
        self.addon = addon
        self.sessions: dict[str, dict[str, str]] = {}

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/ingress/session", self.sign_in), web.route("*", "/ingress/{token}/{path:.*}", self.relay)]

    async def sign_in(self, request: web.Request) -> web.Response:
        """With no `user_id` it is a session whose user could not be looked up."""
        given, session = await request.json(), secrets.token_hex(64)
        headers = {"X-Remote-User-Id": given.get("user_id"), "X-Remote-User-Display-Name": given.get("name")}
        self.sessions[session] = {name: value for name, value in headers.items() if value}
        return ok({"session": session})

    async def relay(self, request: web.Request) -> web.StreamResponse:
        if (user := self.sessions.get(request.cookies.get("ingress_session", ""))) is None:
            raise web.HTTPUnauthorized
        if request.match_info["token"] != self.addon.ingress_token:
            raise web.HTTPServiceUnavailable
        headers = passed_on(request.headers)
        headers.update(user)
        url = f"http://{ADDON}:{self.addon.manifest['ingress_port']}/{request.match_info['path']}"
        way = aiohttp.TCPConnector(local_addr=(SUPERVISOR, 0))
        try:
            async with (
                aiohttp.ClientSession(connector=way) as http,
                http.request(
                    request.method,
                    url,
                    params=request.query,
                    headers=headers,
                    data=await request.read() or None,
                    allow_redirects=False,
                ) as reply,
            ):
                response = web.StreamResponse(status=reply.status, headers=passed_on(reply.headers))
                response.content_length = reply.content_length
                await response.prepare(request)
                with contextlib.suppress(aiohttp.ClientError, ConnectionError):
                    async for chunk in reply.content.iter_any():
                        await response.write(chunk)
                return response
        except aiohttp.ClientError:
            raise web.HTTPBadGateway from None
