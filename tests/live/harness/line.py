"""A line to a real server that can be hung or cut, at once or when given bytes pass."""

import asyncio
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import cycle

from .pim import Pim


class Line:
    """With `pim` it speaks TLS on both sides. `readable` decodes what goes to the server."""

    def __init__(self, target: int, pim: Pim | None, readable: Callable[[bytes], bytes]) -> None:
        self.target, self.pim, self.readable = target, pim, readable
        self.port = 0
        self.passed = bytearray()  # all that reached the server
        self.sprung = threading.Event()
        self._needles: list[bytes] = []
        self._at_reply = self._is_cut = False
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._ends: set[asyncio.StreamWriter] = set()

    def trap(self, *needles: bytes, reply: bool) -> None:
        """Hang once these have come in order: before the last reaches the server, or before its reply is back."""
        self.sprung.clear()
        self._needles, self._at_reply = list(needles), reply

    def connections(self) -> int:
        return len(self._ends) // 2

    def cut(self) -> None:
        """End every connection, drop what is held, and take no new one."""
        self._change(is_cut=True)

    def mend(self) -> None:
        """What a hang held goes on, as it does when a stopped server wakes."""
        self._change(is_cut=False)

    def _change(self, *, is_cut: bool) -> None:
        async def change() -> None:
            self._is_cut, self._needles = is_cut, []
            for end in self._ends if is_cut else ():
                end.transport.abort()
            self._flowing.set()

        asyncio.run_coroutine_threadsafe(change(), self._loop).result()

    def _spring(self) -> None:
        self._flowing.clear()
        self.sprung.set()

    async def _connection(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        awaits_reply = False

        async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
            nonlocal awaits_reply
            with suppress(OSError):
                while data := await source.read(1 << 16):
                    said = self.readable(data) if source is from_client else b""
                    if said and self._needles and self._needles[0] in said:
                        del self._needles[0]
                        awaits_reply = self._at_reply and not self._needles
                        if not self._needles and not self._at_reply:
                            self._spring()
                    elif awaits_reply and source is not from_client:
                        awaits_reply = False
                        self._spring()
                    await self._flowing.wait()
                    if sink.is_closing():
                        break
                    self.passed += said
                    sink.write(data)
            await self._flowing.wait()
            sink.close()

        self._ends.add(to_client)
        with suppress(OSError):
            if not self._is_cut:
                tls, name = (self.pim.tls, "localhost") if self.pim else (None, None)
                server = await asyncio.open_connection("127.0.0.1", self.target, ssl=tls, server_hostname=name)
                self._ends.add(server[1])
                await asyncio.gather(carry(from_client, server[1]), carry(server[0], to_client))
                self._ends.discard(server[1])
        self._ends.discard(to_client)
        to_client.transport.abort()

    async def serve(self, listening: threading.Event, stop: threading.Event) -> None:
        self._loop, tls = asyncio.get_running_loop(), None
        if self.pim:
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            tls.load_cert_chain(self.pim.folder / "server.pem", self.pim.folder / "server.key")
        server = await asyncio.start_server(self._connection, "127.0.0.1", 0, ssl=tls)
        self.port = server.sockets[0].getsockname()[1]
        listening.set()
        await asyncio.to_thread(stop.wait)
        server.close()


@contextmanager
def line_to(port: int | str, pim: Pim | None = None, readable: Callable[[bytes], bytes] = bytes) -> Iterator[Line]:
    line, listening, stop = Line(int(port), pim, readable), threading.Event(), threading.Event()
    threading.Thread(target=asyncio.run, args=(line.serve(listening, stop),), daemon=True).start()
    assert listening.wait(30)
    try:
        yield line
    finally:
        line.cut()
        stop.set()


def unmasked(data: bytes) -> bytes:
    """The text of a WebSocket client's short frames."""
    text = b""
    while len(data) > 6 and data[0] == 0x81:
        length, start = (data[1] & 0x7F, 2) if data[1] & 0x7F < 126 else (int.from_bytes(data[2:4]), 4)
        mask, payload, data = data[start : start + 4], data[start + 4 :][:length], data[start + 4 + length :]
        text += bytes(byte ^ key for byte, key in zip(payload, cycle(mask)))
    return text
