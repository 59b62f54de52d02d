"""What an owner does on the add-on's page, and what a test needs besides. The real Supervisor has no /rig paths."""

import asyncio

from aiohttp import web

from .addon import Addon
from .api import Api, ok


class Store:
    def __init__(self, addon: Addon, api: Api) -> None:
        self.addon, self.api = addon, api

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/rig/{action}", self.act), web.get("/rig/status", self.status)]

    async def act(self, request: web.Request) -> web.Response:
        addon, given = self.addon, await request.json()
        match request.match_info["action"]:
            case "start":
                await addon.start()
            case "stop":
                await addon.stop(**given)
            case "reinstall":
                await addon.stop()
                while self.api.discoveries:
                    self.api.push("DELETE", self.api.discoveries.popitem()[1])
                await asyncio.gather(*self.api.pushes)
                addon.install()
            case "begin_backup":
                await addon.begin_backup()
            case "end_backup":
                await addon.end_backup()
            case "restore":
                await addon.restore()
            case "ready":
                self.api.ready = given["ready"]
            case "provide":
                self.api.services = given
            case "exec":
                code, output = await addon.container.run(given["arguments"])
                return ok({"exit_code": code, "output": output})
            case _:
                raise web.HTTPNotFound
        return ok()

    async def status(self, _: web.Request) -> web.Response:
        container = self.addon.container
        return ok({"exit_code": container.exit_code(), "token": self.addon.token, "refused": self.api.refused})
