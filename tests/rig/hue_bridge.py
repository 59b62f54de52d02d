"""A fake Philips Hue bridge (CLIP v2) on loopback. It prints its port, and runs until its input ends.

    $HA_PYTHON hue_bridge.py [EXTRA_ROOMS]

A real bridge speaks HTTPS on port 443 and plain HTTP on port 80; this one tells them apart on one
port. `POST /rig/<action>` is the test's hand on it: see `Bridge.on_rig`.
"""

import asyncio
import json
import secrets
import socket
import ssl
import sys
import tempfile
import time
import uuid
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hue_house import Json, build
from hue_model import InvalidError, Model, now

BUTTON_SECONDS = 30
EVENT_SECONDS = 1
REQUESTS_AT_ONCE = 3
COMMANDS_A_SECOND = {"light": 10, "group": 1}
TLS_HANDSHAKE = b"\x16"


def new_certificate(bridge_id: str) -> tuple[ssl.SSLContext, str]:
    """Self-signed, and named after the bridge's id alone. Also returns its fingerprint."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, bridge_id)])
    valid = datetime(2017, 1, 1, tzinfo=UTC), datetime(2038, 1, 19, tzinfo=UTC)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), int(bridge_id, 16), *valid)
    signed = certificate.sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as file:
        file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        file.write(signed.public_bytes(pem))
        file.flush()
        context.load_cert_chain(file.name)
    return context, signed.fingerprint(hashes.SHA256()).hex()


def answer(status: int, data: list[Json], *errors: str) -> web.Response:
    return web.json_response({"errors": [{"description": error} for error in errors], "data": data}, status=status)


class Bridge:
    def __init__(self, extra_rooms: int) -> None:
        self.id = f"001788fffe{secrets.token_hex(3)}"
        self.model = Model(build(self.id, extra_rooms))
        self.tls, self.fingerprint = new_certificate(self.id)
        self.keys: list[str] = []
        self.pressed_at = -float("inf")
        self.streams: set[asyncio.Queue[bytes | None]] = set()
        self.busy = 0
        self.commands: defaultdict[str, list[float]] = defaultdict(list)
        self.awake = asyncio.Event()
        self.awake.set()
        # How the next commands go wrong: a status, "hang_up" or "ignore".
        self.faults: list[int | str] = []
        self.puts: list[Json] = []
        self.seen: Counter[str] = Counter()
        # The list of all resources is padded to so many bytes.
        self.list_size = 0

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self.admit], client_max_size=64 << 20)
        app.router.add_post("/rig/{action}", self.on_rig)
        app.router.add_get("/api/config", self.on_config)
        app.router.add_post("/api", self.on_pair)
        app.router.add_get("/eventstream/clip/v2", self.on_events)
        for path in ("", "/{type}", "/{type}/{id}"):
            app.router.add_get(f"/clip/v2/resource{path}", self.on_get)
        app.router.add_put("/clip/v2/resource/{type}/{id}", self.on_put)
        return app

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path.startswith("/rig/"):
            return await handler(request)
        key = request.headers.get("hue-application-key")
        self.seen[f"key to {self.fingerprint}"] += key is not None
        await self.awake.wait()
        if request.path.startswith("/api"):
            return await handler(request)
        if not request.secure:
            return web.Response(status=404)
        if key not in self.keys:
            return web.Response(status=403, text="<html>Oops, there appears to be no lighting here</html>")
        if request.path.startswith("/eventstream"):
            return await handler(request)
        if self.busy >= REQUESTS_AT_ONCE:
            return self.too_many()
        self.busy += 1
        try:
            await asyncio.sleep(0.01)  # long enough for requests to overlap
            return await handler(request)
        finally:
            self.busy -= 1

    def too_many(self) -> web.Response:
        self.seen["too many"] += 1
        return web.Response(status=429, text="<html>Too many requests</html>")

    async def on_config(self, request: web.Request) -> web.Response:
        return web.json_response({"name": "Hue Bridge", "bridgeid": self.id.upper(), "modelid": "BSB002"})

    async def on_pair(self, request: web.Request) -> web.Response:
        def error(number: int, description: str) -> web.Response:
            return web.json_response([{"error": {"type": number, "address": "", "description": description}}])

        try:
            name = (await request.json())["devicetype"]
        except (ValueError, KeyError, TypeError):
            return error(5, "invalid/missing parameters in body")
        if not isinstance(name, str) or not 0 < len(name) <= 40:
            return error(7, "invalid value for parameter, devicetype")
        if time.monotonic() - self.pressed_at > BUTTON_SECONDS:
            self.seen["before the button"] += 1
            return error(101, "link button not pressed")
        self.keys.append(secrets.token_urlsafe(30))
        return web.json_response([{"success": {"username": self.keys[-1]}}])

    def addressed(self, request: web.Request) -> list[Json]:
        wanted = request.match_info.items()
        return [each for each in self.model.resources.values() if all(each[key] == value for key, value in wanted)]

    async def on_get(self, request: web.Request) -> web.Response:
        found = self.addressed(request)
        if self.list_size and not request.match_info:
            text = json.dumps({"errors": [], "data": found})
            return web.Response(body=text.encode().ljust(self.list_size), content_type="application/json")
        return answer(200, found) if found or "id" not in request.match_info else answer(404, [], "Not Found")

    async def on_put(self, request: web.Request) -> web.Response:
        if not (found := self.addressed(request)):
            return answer(404, [], "Not Found")
        resource = found[0]
        key = request.headers["hue-application-key"]
        self.puts.append({"id": resource["id"], "key": key, "body": await request.text()})
        kind = "light" if resource["type"] == "light" else "group"
        self.commands[kind] = [at for at in self.commands[kind] if time.monotonic() - at < 1]
        if len(self.commands[kind]) >= COMMANDS_A_SECOND[kind]:
            return self.too_many()
        self.commands[kind].append(time.monotonic())
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, int):
            return answer(fault, [], "the fake was told to fail")
        try:
            warnings = [] if fault == "ignore" else self.model.put(resource, await request.json())
        except (InvalidError, ValueError) as error:
            return answer(400, [], str(error))
        if fault == "hang_up" and request.transport:
            request.transport.abort()
        return answer(207 if warnings else 200, [{"rid": resource["id"], "rtype": resource["type"]}], *warnings)

    async def on_events(self, request: web.Request) -> web.StreamResponse:
        if "text/event-stream" not in request.headers.get("Accept", ""):
            return web.Response(status=406)
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream; charset=utf-8"})
        queue: asyncio.Queue[bytes | None] = asyncio.Queue()
        queue.put_nowait(b": hi\n\n")
        self.streams.add(queue)
        with suppress(ConnectionError):
            await stream.prepare(request)
            while (chunk := await queue.get()) is not None:
                await stream.write(chunk)
        self.streams.discard(queue)
        return stream

    def broadcast(self, chunk: bytes | None) -> None:
        for queue in self.streams:
            queue.put_nowait(chunk)

    async def tell_news(self) -> None:
        while True:
            await asyncio.sleep(EVENT_SECONDS)
            await self.awake.wait()
            news, self.model.news = self.model.news, []
            events = [{"id": str(uuid.uuid4()), "creationtime": now(), "type": kind, "data": [d]} for kind, d in news]
            if events:
                self.broadcast(f"id: {int(time.time())}:0\ndata: {json.dumps(events)}\n\n".encode())

    async def on_rig(self, request: web.Request) -> web.Response:
        given: Any = await request.json()
        match request.match_info["action"]:
            case "look":
                shown = {name: getattr(self, name) for name in ("id", "fingerprint", "keys", "puts", "seen")}
                return web.json_response({**shown, "resources": list(self.model.resources.values())})
            case "press":
                self.pressed_at = time.monotonic()
            case "change":
                self.model.change(self.model.resources[given["id"]], given)
            case "add":
                self.model.resources[given["id"]] = given
                self.model.news.append(("add", given))
            case "hold":  # with no event
                self.model.resources |= {each["id"]: each for each in given}
            case "pad":
                self.list_size = given
            case "new_id":
                self.id = f"001788fffe{secrets.token_hex(3)}"
            case "delete":
                self.model.news.append(("delete", {"id": given, "type": self.model.resources.pop(given)["type"]}))
            case "doubt":
                self.model.doubted.add(given)
            case "fail":
                self.faults.append(given)
            case "say":
                self.broadcast(given.encode("latin-1"))
            case "mute":  # the open streams stay open, and hear nothing more
                self.streams.clear()
            case "freeze":
                self.awake.clear()
            case "thaw":  # what happened meanwhile is not told
                self.model.news.clear()
                self.awake.set()
            case "hang_up":
                self.broadcast(None)
            case "forget_keys":
                self.keys.clear()
            case "new_certificate":
                self.tls, self.fingerprint = new_certificate(self.id)
            case _:
                raise web.HTTPNotFound
        return web.json_response(None)


async def listen(bridge: Bridge) -> None:
    loop = asyncio.get_running_loop()
    runner = web.AppRunner(bridge.application(), access_log=None)
    await runner.setup()

    async def take(client: socket.socket) -> None:
        assert runner.server
        readable = asyncio.Event()
        loop.add_reader(client, readable.set)
        await readable.wait()
        loop.remove_reader(client)
        with suppress(OSError):
            is_tls = client.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE
            await loop.connect_accepted_socket(runner.server, client, ssl=bridge.tls if is_tls else None)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        print(listener.getsockname()[1], flush=True)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(bridge.tell_news())
            while True:
                tasks.create_task(take((await loop.sock_accept(listener))[0]))


async def main() -> None:
    serving = asyncio.create_task(listen(Bridge(int(sys.argv[1]) if sys.argv[1:] else 0)))
    await asyncio.to_thread(sys.stdin.read)
    serving.cancel()


if __name__ == "__main__":
    asyncio.run(main())
