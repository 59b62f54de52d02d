"""Holds the fake bridge against aiohue, the client that Home Assistant uses on real ones.

$HA_PYTHON hue_check.py ADDRESS
"""

import asyncio
import logging
import sys
from collections.abc import Awaitable, Callable

import aiohttp
from aiohue import HueBridgeV2, LinkButtonNotPressed, Unauthorized, create_app_key
from aiohue.discovery import discover_bridge
from aiohue.errors import AiohueException


class Complaints(logging.Handler):
    """aiohue only logs a resource or event that it cannot read."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(self.format(record))


async def refused(attempt: Awaitable[object], expected: type[Exception], saying: str = "") -> None:
    (outcome,) = await asyncio.gather(attempt, return_exceptions=True)
    assert isinstance(outcome, expected), outcome
    assert saying in str(outcome), outcome


async def until(holds: Callable[[], object]) -> None:
    async with asyncio.timeout(20):
        while not holds():
            await asyncio.sleep(0.05)


async def check(address: str, rig: aiohttp.ClientSession) -> None:
    assert (await discover_bridge(address)).supports_v2
    await refused(create_app_key(address, "check#rig"), LinkButtonNotPressed)
    await rig.post("/rig/press", json={})
    stranger = HueBridgeV2(address, "wrong")
    await refused(stranger.fetch_full_state(), Unauthorized)
    await stranger.close()

    async with HueBridgeV2(address, await create_app_key(address, "check#rig")) as hue:
        controllers = (hue.config, hue.devices, hue.lights, hue.groups, hue.scenes, hue.sensors)
        understood = {item.id for controller in controllers for item in controller}
        served = (await (await rig.post("/rig/look", json={})).json())["resources"]
        assert not [resource for resource in served if resource["id"] not in understood]
        await until(lambda: hue.events.connected)

        globe, sconce, plug = hue.lights.items
        await hue.lights.set_state(globe.id, on=True, brightness=50, color_xy=(0.5, 0.4))
        await until(lambda: globe.is_on and globe.brightness == 50 and globe.color and globe.color.xy.x == 0.5)
        await hue.scenes.scene.recall(hue.scenes.scene.items[0].id)
        await until(lambda: sconce.is_on and sconce.color_temperature and sconce.color_temperature.mirek == 447)
        # The second command within a second gets a 429, which aiohue waits out.
        for is_on in (True, False):
            await hue.groups.grouped_light.set_state(hue.groups.grouped_light.items[0].id, on=is_on)
        await until(lambda: not globe.is_on and not sconce.is_on)
        assert (await (await rig.post("/rig/look", json={})).json())["seen"]["too many"] > 0

        await refused(hue.lights.set_brightness(globe.id, 101), AiohueException, "invalid value")
        await refused(hue.lights.set_brightness(plug.id, 50), AiohueException, "not supported")
        await rig.post("/rig/doubt", json=plug.id)
        await refused(hue.lights.turn_on(plug.id), AiohueException, "may not have effect")


async def main() -> None:
    logging.getLogger().addHandler(complaints := Complaints())
    async with aiohttp.ClientSession(f"http://{sys.argv[1]}") as rig:
        await check(sys.argv[1], rig)
    assert not complaints.messages, complaints.messages


asyncio.run(main())
