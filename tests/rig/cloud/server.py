"""One HTTP server for both providers: sign-in, permissions, limits, and faults on demand."""

import hashlib
import json
import socket
import threading
import time
import traceback
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qs, urlsplit

from .messages import Json, Refused, Request, Response, Route, Service, google_error, graph_error
from .schema import check_google, check_select
from .sign_in import SignIn

__all__ = ["Cloud", "Json", "Refused", "Request", "Response", "Route", "google_error", "graph_error"]

GRAPH_IN_FLIGHT = 4


@dataclass
class Trouble:
    """What meets the next requests that fit."""

    method: str
    path_part: str
    times: int
    acts: bool
    # With none, the connection is cut.
    status: int | None = None
    retry_after: str | None = None


class Cloud:
    """A context manager. Services run one at a time, so they need no locks; `lock` keeps them out."""

    def __init__(self, services: Iterable[Service] = ()) -> None:
        self.sign_in = SignIn()
        self.routes = [Route("GET", "/v1.0/me", _graph_user, ("User.Read",)), Route("GET", "/v1/userinfo", _userinfo)]
        self.routes += [route for service in services for route in service.routes()]
        # Those to the APIs, and those to the sign-in services.
        self.requests: list[Request] = []
        self.token_requests: list[Request] = []
        # Seconds added to every reply.
        self.delay = 0.0
        self.most_at_once = 0
        self.lock = threading.RLock()
        self._troubles: list[Trouble] = []
        self._in_flight: Counter[tuple[str, str]] = Counter()
        self._crashes: list[str] = []
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        assert not self._crashes, self._crashes[0]

    def throttle(self, times: int, retry_after: float | str | None = None) -> None:
        self._troubles.append(Trouble("", "", times, False, 429, None if retry_after is None else str(retry_after)))

    def fail(self, method: str, path_part: str, status: int | None, times: int = 1, acts: bool = False) -> None:
        """Answer with this status, or with None cut the connection. With `acts`, do the work first."""
        self._troubles.append(Trouble(method, path_part, times, acts, status))

    def lose_reply(self, method: str, path_part: str) -> None:
        self.fail(method, path_part, None, acts=True)

    def mend(self) -> None:
        self._troubles.clear()

    def expire_tokens(self) -> None:
        self.sign_in.access.clear()

    def revoke_grants(self, user: str = "") -> None:
        for grant in self.sign_in.refresh.values():
            grant.is_revoked |= user in ("", grant.user)

    def answer(self, request: Request) -> Response | None:
        with self.lock:
            own = next(
                ((route, params) for route in self.sign_in.routes() if (params := route.match(request)) is not None),
                None,
            )
            (self.token_requests if own else self.requests).append(request)
            trouble = self._trouble_for(request, is_sign_in=bool(own))
            grant = self.sign_in.access.get(request.headers.get("Authorization", "").removeprefix("Bearer "))
            lane = (grant.client, grant.user) if grant and request.is_graph else ("", str(id(request)))
            self._in_flight[lane] += 1
            self.most_at_once = max(self.most_at_once, self._in_flight.total())
            is_crowded = self._in_flight[lane] > GRAPH_IN_FLIGHT
        time.sleep(self.delay)
        with self.lock:
            self._in_flight[lane] -= 1
            if is_crowded:
                trouble = Trouble("", "", 1, False, 429, "1")
            response = None if trouble and not trouble.acts else self._act(request, own)
            if trouble:
                response = _spoilt(request, trouble)
            request.status = response.status if response else 0
            return response and _encoded(response)

    def _trouble_for(self, request: Request, is_sign_in: bool) -> Trouble | None:
        for trouble in self._troubles:
            fits = trouble.method in ("", request.method) and trouble.path_part in request.path
            if fits and trouble.times and is_sign_in == ("token" in trouble.path_part):
                trouble.times -= 1
                return trouble
        return None

    def _act(self, request: Request, own: tuple[Route, dict[str, str]] | None) -> Response:
        try:
            if request.method in ("POST", "PUT", "PATCH") and "Content-Length" not in request.headers:
                return Response(411)
            route, request.params = own or self._admit(request)
            answer = route.handler(request)
            return answer if isinstance(answer, Response) else Response(200, answer)
        except Refused as refused:
            return refused.response
        except Exception:
            self._crashes.append(traceback.format_exc())
            return Response(500)

    def _admit(self, request: Request) -> tuple[Route, dict[str, str]]:
        error = graph_error if request.is_graph else google_error
        grant = self.sign_in.access.get(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if not grant or grant.is_revoked or grant.is_microsoft != request.is_graph:
            raise error(401, "InvalidAuthenticationToken" if request.is_graph else "authError")
        if not request.is_graph and request.path != "/v1/userinfo":
            check_google(request, grant.scopes)
        for route in self.routes:
            if (params := route.match(request)) is not None:
                request.caller = grant.user
                request.granted = frozenset(scope.rsplit("/", 1)[-1] for scope in grant.scopes)
                whose = params.get("user", "me")
                request.user = grant.user if whose == "me" else whose.removeprefix("users/")
                if request.is_graph and not _permits(grant.scopes, route.scopes, request.user != grant.user):
                    raise graph_error(403, "ErrorAccessDenied")
                return route, params
        raise error(400, "BadRequest") if request.is_graph else error(404, "notFound")


def _permits(granted: list[str], wanted: tuple[str, ...], is_someone_elses: bool) -> bool:
    """A `.Shared` permission covers one's own mailbox too."""
    names = {scope.rsplit("/", 1)[-1] for scope in granted}
    usable = {name.removesuffix(".Shared") for name in names if name.endswith(".Shared") or not is_someone_elses}
    return any(scope.removesuffix(".Shared") in usable for scope in wanted)


def _spoilt(request: Request, trouble: Trouble) -> Response | None:
    if trouble.status is None:
        return None
    if request.is_graph:
        refused = graph_error(trouble.status, "ApplicationThrottled" if trouble.status == 429 else "UnknownError")
    elif trouble.status == 429:
        # With no time to name, Google throttles with a 403.
        refused = google_error(429 if trouble.retry_after else 403, "rateLimitExceeded")
    else:
        refused = google_error(trouble.status, "backendError")
    refused.response.headers |= {"Retry-After": trouble.retry_after} if trouble.retry_after else {}
    return refused.response


def _encoded(response: Response) -> Response:
    if isinstance(response.body, bytes):
        return response
    headers = {"Content-Type": "application/json; charset=utf-8", **response.headers}
    return Response(response.status, json.dumps(response.body).encode(), headers)


def _id_of(address: str) -> str:
    return hashlib.sha256(address.encode()).hexdigest()[:16]


def _graph_user(request: Request) -> Json:
    check_select("User", request)
    return {"id": _id_of(request.user), "mail": request.user, "userPrincipalName": request.user}


def _userinfo(request: Request) -> Json:
    return {"sub": _id_of(request.user), "email": request.user, "email_verified": True}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, cloud: Cloud) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.cloud = cloud

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client may hang up at any moment."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def do_GET(self) -> None:
        target, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        queries = parse_qs(target.query, keep_blank_values=True)
        response = self.server.cloud.answer(Request(self.command, target.path, queries, self.headers, body))
        if response is None:
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        self.send_response(response.status)
        for name, value in {**response.headers, "Content-Length": str(len(response.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass
