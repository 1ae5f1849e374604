"""Makes state.tar.xz, a state folder as version 0.1.0 left it when it was killed.

    PYTHONPATH=tests python tests/daemon/format_1/make.py PATH/TO/0.1.0/bin/python

It holds windows, models, an open gap, an open aggregate, undelivered output, waiting input, and a
reloaded configuration behind that input. `released_site` says what was sent.
"""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import psutil

from brokers import Gateway, Mosquitto, publish, wait_for
from daemon_rig import Relay
from released_site import CLEANED, STATE, WAITING, messages, site

FOLDER = Path("/tmp/sensorgate-format-1")


class Released(Gateway):
    python = sys.argv[1]

    def status(self):
        command = [self.python, *self.program, "status", "--json", "--state-dir", self.state_dir]
        output = subprocess.run(command, capture_output=True).stdout
        return json.loads(output) if output else None

    def await_status(self, condition):
        return wait_for(lambda: (status := self.status()) and condition(status) and status)

    def await_start(self):
        return self.await_status(
            lambda status: status["source"] == "live" and status["worker"]["state"] == "running"
        )


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    with (
        Mosquitto(FOLDER) as broker,
        Relay(broker, "closed") as upstream,
        Released(FOLDER, site(broker, upstream)) as gateway,
    ):
        gateway.await_start()
        publish(broker, cleaned := messages(CLEANED))
        gateway.await_status(
            lambda status: (
                status["counters"]["received"] == len(cleaned) and not status["backlog"]["inbox"]
            )
        )
        gateway.stop()  # which saves the models

        psutil.Process(gateway.start().await_start()["worker"]["pid"]).suspend()
        publish(broker, waiting := messages(WAITING))
        gateway.await_status(lambda status: status["backlog"]["inbox"] == len(waiting))
        commits = gateway.status()["counters"]["commits"]
        gateway.reload(site(broker, upstream) | {"limits": {"text": 500}})
        gateway.await_status(lambda status: status["counters"]["reloads"])
        gateway.await_status(lambda status: status["counters"]["commits"] > commits)
        gateway.kill()
    with tarfile.open(STATE, "w:xz") as archive:
        for name in ("store.db", "store.db-wal"):
            archive.add(gateway.state_dir / name, name)


if __name__ == "__main__":
    main()
