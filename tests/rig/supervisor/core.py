"""The way to Home Assistant. Every call runs as an administrator, as the Supervisor's do."""

import aiohttp

from ha_client import Json


class Core:
    def __init__(self, url: str, token: str) -> None:
        self.token = token
        self.http = aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {token}"})

    async def is_up(self) -> bool:
        try:
            async with self.http.get("/api/") as reply:
                return reply.ok
        except aiohttp.ClientError:
            return False

    async def socket(self) -> aiohttp.ClientWebSocketResponse:
        socket = await self.http.ws_connect("/api/websocket", max_msg_size=64 << 20)
        await socket.receive_json()
        await socket.send_json({"type": "auth", "access_token": self.token})
        await socket.receive_json()
        return socket

    async def push_discovery(self, method: str, message: Json) -> None:
        """Home Assistant is told only the id, and asks for the rest. While it is down it is told nothing."""
        if await self.is_up():
            brief = {key: value for key, value in message.items() if key != "config"}
            async with self.http.request(method, f"/api/hassio_push/discovery/{message['uuid']}", json=brief):
                pass
