"""Runs Home Assistant on loopback, in its own Python, with a clock that the tests move.

Only MQTT, the recorder and the Energy dashboard are loaded. It prints an access token when ready.

    python run_home_assistant.py FOLDER HTTP_PORT BROKER_PORT START_TIME
"""

import asyncio
import logging
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import MappingProxyType

import time_machine
from homeassistant.components import mqtt, recorder, websocket_api
from homeassistant.components.config import device_registry, entity_registry
from homeassistant.components.network import util as network
from homeassistant.components.recorder.tasks import StatisticsTask
from homeassistant.helpers.recorder import async_initialize_recorder
from homeassistant.setup import async_setup_component

from homeassistant import auth, bootstrap, config_entries, core, loader

HOST = "127.0.0.1"
PERIOD = 300  # seconds in each of the recorder's short statistics


async def start(folder, http_port, broker_port):
    network.async_get_source_ip = lambda target: HOST  # it would probe a route to the internet
    Path(folder, "configuration.yaml").touch()
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    async_initialize_recorder(hass)
    settings = {
        "http": {"server_host": HOST, "server_port": http_port},
        "recorder": {"commit_interval": 0},
    }
    for domain in ("homeassistant", "http", "websocket_api", "recorder", "sensor", "energy"):
        assert await async_setup_component(hass, domain, settings), domain
    device_registry.async_setup(hass)
    entity_registry.async_setup(hass)
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="broker",
        data={"broker": HOST, "port": broker_port, "protocol": "5"},
        options={},
        source="user",
        version=mqtt.const.CONFIG_ENTRY_VERSION,
        minor_version=mqtt.const.CONFIG_ENTRY_MINOR_VERSION,
        unique_id=None,
        discovery_keys=MappingProxyType({}),
        subentries_data=None,
    )
    await hass.config_entries.async_add(entry)
    assert entry.state is config_entries.ConfigEntryState.LOADED, entry.reason
    await hass.async_start()
    return hass


def add_commands(hass, clock):
    async def settle():
        await hass.async_block_till_done()
        await recorder.get_instance(hass).async_block_till_done()

    @websocket_api.websocket_command({"type": "rig/travel", "to": float})
    @websocket_api.async_response
    async def travel(hass, connection, message):
        """Take in what the broker has been sent, move the clock, and sum up the time between."""
        echo = asyncio.Event()
        topic = f"rig/{message['id']}"
        forget = await mqtt.async_subscribe(hass, topic, core.callback(lambda _: echo.set()))
        await mqtt.async_publish(hass, topic, "echo", retain=True)
        await echo.wait()
        forget()
        await settle()
        first = int(datetime.now(UTC).timestamp() // PERIOD)
        clock.move_to(message["to"])
        for period in range(first, int(message["to"] // PERIOD)):
            task = StatisticsTask(datetime.fromtimestamp(period * PERIOD, UTC), False)
            recorder.get_instance(hass).queue_task(task)
        await settle()
        connection.send_result(message["id"])

    websocket_api.async_register_command(hass, travel)


async def main(folder, http_port, broker_port, start_time):
    logging.basicConfig(level=logging.WARNING)
    for about_speed in ("aiohttp_fast_zlib", "asyncio"):
        logging.getLogger(about_speed).setLevel(logging.ERROR)
    with time_machine.travel(float(start_time)) as clock:
        hass = await start(folder, int(http_port), int(broker_port))
        add_commands(hass, clock)
        user = await hass.auth.async_create_user("admin", group_ids=["system-admin"])
        token = await hass.auth.async_create_refresh_token(
            user,
            client_name="tests",
            token_type="long_lived_access_token",
            access_token_expiration=timedelta(days=365),
        )
        print(hass.auth.async_create_access_token(token), flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
