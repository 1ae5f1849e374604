"""What passes between the gateway and a sink's process. Each request has one reply."""

import struct
from typing import Literal

import msgspec
from msgspec import Struct

from sensorgate.daemon.delivery.parcels import Letter

LENGTH = struct.Struct("<I")


class Start(Struct, tag=True):
    reference: bytes
    """A PluginRef. It may hold secrets, so it is never stored or put on a command line."""
    folder: str


class Write(Struct, tag=True):
    letters: list[Letter]


class Close(Struct, tag=True):
    pass


class Ready(Struct, tag=True):
    takes: list[str]
    batch_size: int


class Written(Struct, tag=True):
    pause: float = 0.0
    """Seconds to let messages gather."""


class Failed(Struct, tag=True):
    blame: Literal["destination", "message", "unknown"]
    cause: str
    pause: float = 0.0
    """Seconds that the destination asked us to wait."""


Request = Start | Write | Close
Reply = Ready | Written | Failed
decode_request = msgspec.msgpack.Decoder(Request).decode
decode_reply = msgspec.msgpack.Decoder(Reply).decode


def frame(message: Request | Reply) -> bytes:
    data = msgspec.msgpack.encode(message)
    return LENGTH.pack(len(data)) + data
