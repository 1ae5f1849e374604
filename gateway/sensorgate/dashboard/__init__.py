"""The read-only dashboard, `/metrics` and `/healthz`. Nothing here imports numpy.

    server -> site -+-> the probe: the gateway's report, and the worker's newest slots
                    +-> archive -> a child process (`archivist`) that reads the history

The server runs in threads of the gateway. The page is in `static`, and needs no build step.
"""

from sensorgate.dashboard.installation import Installation
from sensorgate.dashboard.server import Listener, serve

__all__ = ["Installation", "Listener", "serve"]
