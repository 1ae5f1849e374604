"""An MQTT broker in a thread."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial


@contextmanager
def embedded_broker(listener: socket.socket) -> Iterator[None]:
    """Serve on a socket that already listens, so that no client is refused during the start."""
    stop = threading.Event()
    thread = threading.Thread(
        target=lambda: asyncio.run(_serve(listener, stop)), name="broker", daemon=True
    )
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(timeout=5)


async def _serve(listener: socket.socket, stop: threading.Event) -> None:
    from amqtt.broker import Broker  # slow to import, so this overlaps with the daemon's start

    # It reports every ordinary disconnection, with a traceback.
    for name in ("amqtt", "transitions", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    broker = Broker(
        {
            "listeners": {"default": {"type": "external"}},
            "plugins": {
                "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}
            },
        }
    )
    await broker.start()
    server = await asyncio.start_server(
        partial(broker.stream_connected, listener_name="default"), sock=listener
    )
    while not stop.is_set():
        await asyncio.sleep(0.1)
    server.close()
    await broker.shutdown()
