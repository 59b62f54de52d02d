"""Runs an unpacked image: its files alone, in a network of its own, as process 1 and with no capability."""

import asyncio
import contextlib
import json
import os
import platform
import shutil
import signal
from pathlib import Path

GATEWAY, SUPERVISOR, ADDON = "172.30.32.1", "172.30.32.2", "172.30.33.1"
EMULATORS = {"aarch64": ["qemu-aarch64-static", "-cpu", "cortex-a53"], "amd64": ["qemu-x86_64-static"]}
NATIVE = {"x86_64": "amd64"}.get(platform.machine(), platform.machine())


def program(name: str) -> str:
    path = shutil.which(name)
    assert path, f"{name} is not installed"
    return path


class Container:
    def __init__(self, bundle: Path, namespace: Path, work: Path) -> None:
        spec = json.loads((bundle / "config.json").read_text())
        self.root, self.namespace, self.process_spec = bundle / "rootfs", namespace, spec["process"]
        self.arch = spec["annotations"]["io.hass.arch"]
        self.data, self.log, self.hosts = work / "data", work / "log", work / "hosts"
        self.hosts.write_text(f"{SUPERVISOR} supervisor hassio\n")
        self.env: dict[str, str] = {}
        self.running: tuple[asyncio.subprocess.Process, int] | None = None

    def _command(self, arguments: list[str], *options: str) -> list[str]:
        files = {f"/{path.name}": path for path in self.root.iterdir() if path.name != "data"}
        files["/etc/hosts"] = self.hosts
        if self.arch != NATIVE:
            emulator, *settings = EMULATORS[self.arch]
            files["/qemu"] = Path(program(emulator))
            arguments = ["/qemu", *settings, *arguments]
        elif os.environ.get("HOST_LIBRARIES"):  # a development build is not static
            files |= {name: Path(name) for name in ("/lib", "/lib64", "/usr/lib") if Path(name).exists()}
        return [
            *(program("nsenter"), f"--net={self.namespace}", program("bwrap"), *options),
            *("--die-with-parent", "--unshare-pid", "--as-pid-1", "--cap-drop", "ALL"),
            *(word for inside, outside in files.items() for word in ("--ro-bind", str(outside), inside)),
            *("--bind", str(self.data), "/data", "--proc", "/proc", "--dev", "/dev", "--remount-ro", "/"),
            *("--chdir", self.process_spec["cwd"], *arguments),
        ]

    async def start(self, env: dict[str, str]) -> None:
        self.env = dict(entry.split("=", 1) for entry in self.process_spec["env"]) | env
        reading, writing = os.pipe()
        command = self._command(self.process_spec["args"], "--info-fd", str(writing))
        with self.log.open("w") as log:
            process = await asyncio.create_subprocess_exec(
                *command, env=self.env, stdin=asyncio.subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[writing]
            )
        os.close(writing)
        with os.fdopen(reading) as info:
            self.running = process, json.loads(await asyncio.to_thread(info.read))["child-pid"]

    def exit_code(self) -> int | None:
        return self.running[0].returncode if self.running else None

    def is_running(self) -> bool:
        return self.running is not None and self.exit_code() is None

    async def stop(self, seconds: float) -> None:
        """As `docker stop`. With no seconds it is a crash."""
        if self.running and self.is_running():
            process, pid = self.running
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM if seconds else signal.SIGKILL)
                try:
                    await asyncio.wait_for(process.wait(), seconds or None)
                except TimeoutError:
                    os.kill(pid, signal.SIGKILL)
            await process.wait()

    async def run(self, arguments: list[str]) -> tuple[int | None, str]:
        """As `docker exec`."""
        process = await asyncio.create_subprocess_exec(
            *self._command(arguments),
            env=self.env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output, _ = await process.communicate()
        return process.returncode, output.decode()


async def publish(host_port: int, port: int) -> asyncio.Server:
    """A published port, as Docker's own proxy serves it: the container sees the gateway, not the client."""

    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while chunk := await reader.read(1 << 16):
                writer.write(chunk)
                await writer.drain()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError), contextlib.closing(writer):
            answers, requests = await asyncio.open_connection(ADDON, port, local_addr=(GATEWAY, 0))
            await asyncio.gather(copy(reader, requests), copy(answers, writer))

    return await asyncio.start_server(relay, "127.0.0.1", host_port)
