"""A TCP relay in front of Home Assistant that counts connections.

Home Assistant's own log cannot serve: it misses refused sign-ins whose client leaves quickly.
"""

import select
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass
class Relay:
    url: str = ""
    connections: int = 0


@contextmanager
def relay_to(url: str) -> Iterator[Relay]:
    relay, target = Relay(), urlsplit(url)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            relay.connections += 1
            with suppress(OSError), socket.create_connection((target.hostname, target.port or 80)) as upstream:
                _copy_until_closed(self.request, upstream)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        relay.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield relay
        finally:
            server.shutdown()


def _copy_until_closed(one: socket.socket, other: socket.socket) -> None:
    peers = {one: other, other: one}
    while True:
        for source in select.select(list(peers), [], [])[0]:
            if not (data := source.recv(1 << 16)):
                return
            peers[source].sendall(data)
