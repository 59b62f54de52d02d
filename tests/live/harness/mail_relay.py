"""Stands between Hearthgate and a real mail server, to give that server another's habits or a fault."""

import select
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from .pim import Pim

# Gets the bytes on their way and returns what goes on. It may raise ConnectionError to cut the line.
Filter = Callable[[bytes], bytes]


def unchanged(data: bytes) -> bytes:
    return data


@contextmanager
def mail_relay(pim: Pim, protocol: str, *, up: Filter = unchanged, down: Filter = unchanged) -> Iterator[str]:
    """Yields the URL to use. The protocol is "imap" or "smtp"; `up` is towards the server."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pim.folder / "server.pem", pim.folder / "server.key")
    port = int(pim.env[f"PIM_{protocol.upper()}_TLS_PORT"])

    def carry(plain: socket.socket) -> None:
        with (
            suppress(OSError),
            tls.wrap_socket(plain, server_side=True) as client,
            pim.tls.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="localhost") as server,
        ):
            routes = {client: (server, up), server: (client, down)}
            for end in routes:
                end.setblocking(False)
            while True:
                for end in select.select(list(routes), [], [])[0]:
                    with suppress(ssl.SSLWantReadError):
                        if not (data := end.recv(65536)):
                            return
                        other, change = routes[end]
                        other.setblocking(True)
                        other.sendall(change(data))
                        other.setblocking(False)

    def accept() -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=carry, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"{protocol}s://localhost:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)
