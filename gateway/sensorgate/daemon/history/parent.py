"""The gateway, as one of the history's child processes sees it. See `children`."""

import os
import struct
import sys
from typing import TypeVar

import msgspec

from sensorgate.daemon import child

T = TypeVar("T")
LENGTH = struct.Struct("<I")
_NICENESS = 4  # live work comes first, and yet this gets over a quarter of a busy core


class Parent:
    def __init__(self) -> None:
        child.settle()
        os.nice(_NICENESS)
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # a plugin may print

    def order(self, kind: type[T]) -> T:
        return msgspec.msgpack.decode(sys.stdin.buffer.read(), type=kind)

    def send(self, answer: object) -> None:
        data = msgspec.msgpack.encode(answer)
        self._output.write(LENGTH.pack(len(data)) + data)
        self._output.flush()
