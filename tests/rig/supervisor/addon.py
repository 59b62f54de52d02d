"""The one installed add-on: what its manifest says, what the owner has set, and its life."""

import asyncio
import json
import secrets
import shlex
import shutil
from pathlib import Path

import yaml  # type: ignore[import-untyped]

from ha_client import Json

from . import options
from .container import Container, publish

TIME_ZONE = "Asia/Kolkata"  # not the rig's, so that a test can tell which of the two is in use


class Addon:
    def __init__(self, staged: Path, container: Container) -> None:
        self.manifest: Json = yaml.safe_load((staged / "config.yaml").read_text())
        self.container = container
        self.slug = f"local_{self.manifest['slug']}"
        self.hostname = self.slug.replace("_", "-")
        self.archive = container.data.with_name("backup")
        self.token = ""
        self.ports: list[asyncio.Server] = []
        self.install()

    def install(self) -> None:
        shutil.rmtree(self.container.data, ignore_errors=True)
        self.container.data.mkdir()
        self.ingress_token = secrets.token_urlsafe()
        self.settings: Json = {
            "options": self.manifest["options"],
            "network": self.manifest["ports"],
            "ingress_panel": False,
            "watchdog": False,
        }

    def configure(self, changes: Json) -> None:
        if unknown := changes.keys() - self.settings.keys():
            raise options.Invalid(f"extra keys not allowed: {unknown}")
        if "options" in changes:
            merged = self.manifest["options"] | changes["options"]
            changes = changes | {"options": options.validate(self.manifest["schema"], merged)}
        self.settings |= changes

    def info(self) -> Json:
        return self.settings | {
            "name": self.manifest["name"],
            "slug": self.slug,
            "hostname": self.hostname,
            "state": "started" if self.container.is_running() else "stopped",
            "ingress_url": f"/api/hassio_ingress/{self.ingress_token}/",
        }

    def accepts(self, token: object) -> bool:
        return bool(self.token) and token == self.token

    async def start(self) -> None:
        await self.stop()
        self.token = secrets.token_hex(56)
        file = self.container.data / "options.json"
        file.write_text(json.dumps(self.settings["options"], indent=2))
        file.chmod(0o600)
        for port, host_port in self.settings["network"].items():
            if host_port:
                self.ports.append(await publish(host_port, int(port.removesuffix("/tcp"))))
        await self.container.start({"SUPERVISOR_TOKEN": self.token, "HASSIO_TOKEN": self.token, "TZ": TIME_ZONE})

    async def stop(self, crash: bool = False) -> None:
        await self.container.stop(0 if crash else self.manifest.get("timeout", 10))
        while self.ports:
            self.ports.pop().close()

    async def begin_backup(self) -> None:
        """The first half of a hot backup. What changes before the second half is in some files and not in others."""
        await self._hook("backup_pre")
        shutil.rmtree(self.archive, ignore_errors=True)
        self.archive.mkdir()
        self._archive(logs=False)

    async def end_backup(self) -> None:
        self._archive(logs=True)
        await self._hook("backup_post")

    async def restore(self) -> None:
        await self.stop()
        shutil.rmtree(self.container.data)
        shutil.copytree(self.archive, self.container.data)
        await self.start()

    async def _hook(self, name: str) -> None:
        if self.container.is_running():  # a stopped add-on is archived as it lies
            code, output = await self.container.run(shlex.split(self.manifest[name]))
            if code:
                raise options.Invalid(f"{name} ended with {code}: {output}")

    def _archive(self, logs: bool) -> None:
        for path in sorted(self.container.data.rglob("*")):
            copy = self.archive / path.relative_to(self.container.data)
            if any(map(path.match, self.manifest["backup_exclude"])) or not copy.parent.exists():
                continue
            if path.is_dir():
                copy.mkdir(path.stat().st_mode, exist_ok=True)
            elif path.name.endswith("-wal") == logs:
                shutil.copy2(path, copy)
