"""python -m supervisor STAGED_ADDON BUNDLE NETWORK_NAMESPACE WORK_FOLDER

Reads HA_URL and HA_TOKEN, and CORE_TOKEN, with which Home Assistant and the tests call it.
"""

import os
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web

from . import api, ingress, proxy, store
from .addon import Addon
from .container import SUPERVISOR, Container
from .core import Core

staged, bundle, namespace, work = map(Path, sys.argv[1:])


async def application() -> web.Application:
    core = Core(os.environ["HA_URL"], os.environ["HA_TOKEN"])
    addon = Addon(staged, Container(bundle, namespace, work))
    calls = api.Api(addon, core, os.environ["CORE_TOKEN"])
    app = web.Application(middlewares=[calls.guard], client_max_size=16 << 20)
    for part in (calls, proxy.Proxy(addon, core), ingress.Ingress(addon), store.Store(addon, calls)):
        app.add_routes(part.routes())

    async def lifetime(_: web.Application) -> AsyncIterator[None]:
        yield
        await addon.stop()
        await core.http.close()

    app.cleanup_ctx.append(lifetime)
    return app


web.run_app(application(), host=SUPERVISOR, port=80, print=None, shutdown_timeout=1)
