"""What passes between the gateway and its worker: MessagePack frames, each after its length."""

import struct
from typing import Self

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from sensorgate.config import Broker, Config, Upstream
from sensorgate.config.daemon import Storage, Worker
from sensorgate.contracts.exchange import Checkpoint, Notice, SourceState, StreamReport, Trace
from sensorgate.daemon.delivery.routes import Routes, live_routes
from sensorgate.daemon.worker.beacon import Place
from sensorgate.history.inputs import Received

LENGTH = struct.Struct("<I")


class Incoming(Received):
    size: int | None = None
    """Of the whole payload, if only its beginning is here."""


class Job(Struct):
    """All that decides what becomes of a message. It is stored, so it holds no secret."""

    config: bytes
    routes: Routes

    @classmethod
    def of(cls, config: Config) -> Self:
        # A centre's configuration is valid only with somewhere to deliver.
        upstream = Upstream(url="mqtt://upstream.invalid") if config.gateways else Upstream()
        bare = replace(
            config,
            source=Broker(),
            upstream=upstream,
            sinks={},
            dashboard=None,
            storage=Storage(),
            worker=Worker(),
        )
        return cls(bare.to_bytes(), live_routes(config))


class Batch(Struct, array_like=True):
    """A stretch of time, replayed in this order: the clock's step, the state, the messages."""

    id: int
    state: SourceState
    opened: float
    closed: float
    stepped_from: float | None
    count: int
    messages: bytes
    """A list of Incoming."""
    job: Job | None = None
    """Takes over from here on. Such a batch has no messages."""


class Start(Struct, tag=True):
    job: Job
    store: str
    benched: dict[str, str]
    memory: int
    doubt_records: bool = False
    """Take every stream's records as damaged."""
    renew_epochs: bool = False
    """The records may be older than what was published."""


class Work(Struct, tag=True):
    batches: list[Batch]
    orders: dict[str, bytes]
    """For the taps, by name."""
    poison: dict[Place, str] = field(default_factory=dict)
    """Reasons to refuse messages, by batch and position."""
    quarantine: dict[str, str] = field(default_factory=dict)
    """Reasons to refuse messages, by topic."""
    release: list[str] = field(default_factory=list)
    """Benched plugins to try again."""
    final: bool = False


class AskReport(Struct, tag=True):
    nodes: bool


class AskTrace(Struct, tag=True):
    stream: str
    node: str
    field: str
    slots: int


class Ready(Struct, tag=True):
    damaged: list[str]
    """The streams whose records were not whole."""


class Result(Struct, tag=True):
    shares: dict[str, bytes]
    """What each tap gathered, if anything."""
    checkpoint: Checkpoint
    notices: list[Notice]
    due: float | None
    benched: dict[str, str]
    requests: list[tuple[str, bytes]]
    """What decoders want published on the source: topics and payloads."""


class Answer(Struct, tag=True):
    streams: list[StreamReport] = field(default_factory=list)
    trace: Trace | None = None


class Failed(Struct, tag=True):
    """The worker's last words."""

    error: str
    traceback: str
    corrupt: bool = False


Request = Start | Work | AskReport | AskTrace
Reply = Ready | Result | Answer | Failed
decode_request = msgspec.msgpack.Decoder(Request).decode
decode_reply = msgspec.msgpack.Decoder(Reply).decode
decode_messages = msgspec.msgpack.Decoder(list[Incoming]).decode
# A plugin's notice may hold anything.
_encoder = msgspec.msgpack.Encoder(
    enc_hook=lambda value: value.item() if hasattr(value, "item") else str(value)
)


def frame(message: Request | Reply) -> bytearray:
    data = bytearray(LENGTH.size)
    _encoder.encode_into(message, data, LENGTH.size)
    LENGTH.pack_into(data, 0, len(data) - LENGTH.size)
    return data
