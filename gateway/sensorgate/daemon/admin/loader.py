"""Loads the configuration in a child process, since that imports plugins, which may crash."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from sensorgate.config import Config
from sensorgate.contracts.errors import UserError
from sensorgate.daemon import child

PATIENCE = float(os.environ.get("SENSORGATE_LOAD_TIMEOUT", 40))
# The child writes records that each begin with one of these, and end with a zero byte.
_IMPORTING = b"I"
_LOADED = b"L"
_REFUSED = b"R"


def load(path: Path) -> Config:
    """Blocks. A plugin that stops the child is avoided in the next, for the worker to bench."""
    avoided: list[str] = []
    while True:
        command = child.command(__name__, path, *avoided)
        try:
            done = subprocess.run(
                command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, timeout=PATIENCE
            )
            output = done.stdout
            fate = child.how_it_ended(done.returncode)
        except subprocess.TimeoutExpired as expired:
            output = expired.stdout or b""
            fate = "took too long"
        last = output.rstrip(b"\0").rpartition(b"\0")[2]
        tag = last[:1]
        body = last[1:]
        if tag == _LOADED:
            return Config.from_bytes(body)
        if tag == _REFUSED:
            raise UserError(body.decode())
        if tag != _IMPORTING or body.decode() in avoided:
            raise RuntimeError(f"the process that reads {path} {fate}")
        avoided.append(body.decode())


class _Announcer:
    """An import hook that says which plugin is being imported, and fails those to be avoided."""

    def __init__(self, modules: set[str], avoided: Sequence[str], output: BinaryIO) -> None:
        self._packages = {
            module.rsplit(".", depth)[0]
            for module in modules
            for depth in range(module.count(".") + 1)
        }
        self._avoided = avoided
        self._output = output

    def find_spec(self, name: str, *_: object) -> None:
        if name in self._avoided:
            raise ImportError("it crashes or hangs when it is imported")
        if name in self._packages:
            self._output.write(_IMPORTING + name.encode() + b"\0")
            self._output.flush()


def main() -> None:
    path, *avoided = child.settle()
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a plugin may print

    from sensorgate.loading.configuration import load_config
    from sensorgate.plugin_host import registry

    modules = {entry.module for entries in registry.installed().values() for entry in entries}
    sys.meta_path.insert(0, _Announcer(modules, avoided, output))
    try:
        output.write(_LOADED + load_config(path, lenient=True).to_bytes())
    except UserError as error:
        output.write(_REFUSED + str(error).replace("\0", "").encode(errors="replace"))
    output.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
