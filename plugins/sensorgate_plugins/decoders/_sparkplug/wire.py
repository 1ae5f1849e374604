"""Sparkplug B's Protocol Buffers messages, as far as they hold scalars and arrays.

The schema is built here from the field numbers in the specification. Generated code would tie the
package to one version of the protobuf library.
"""

import zlib
from functools import cache
from typing import Any

from sensorgate.api import Rejected

BOOLEAN = 11
REBIRTH = "Node Control/Rebirth"
MAX_INFLATED = 4 * 2**20
"""Bytes."""

_COMPRESSED = b"SPBV1.0_COMPRESSED"
"""Eclipse Tahu's mark for a payload whose body is another one, in the zlib or gzip format."""
_EITHER_FORMAT = 32 + zlib.MAX_WBITS


def _scalars(first: int) -> dict[int, str]:
    kinds = ("uint32 int", "uint64 long", "float float", "double double", "bool boolean")
    return {first + at: f"{kind}_value" for at, kind in enumerate((*kinds, "bytes string"))}


_SCHEMA = {
    "Payload": {
        1: "uint64 timestamp",
        2: "repeated Metric metrics",
        3: "uint64 seq",
        4: "bytes uuid",
        5: "bytes body",
    },
    "Metric": {
        1: "bytes name",
        2: "uint64 alias",
        3: "uint64 timestamp",
        4: "uint32 datatype",
        5: "bool is_historical",
        7: "bool is_null",
        9: "PropertySet properties",
        **_scalars(10),
        16: "bytes bytes_value",
        18: "Template template_value",
    },
    "Template": {2: "repeated Metric metrics", 5: "bool is_definition"},
    "PropertySet": {1: "repeated bytes keys", 2: "repeated PropertyValue values"},
    "PropertyValue": {1: "uint32 type", **_scalars(3)},
}


@cache
def payload_type() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    declared = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug.proto", syntax="proto2")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for number, declaration in fields.items():
            *repeated, kind, field_name = declaration.split()
            field = message.field.add(name=field_name, number=number)
            field.label = declared.LABEL_REPEATED if repeated else declared.LABEL_OPTIONAL
            if kind in _SCHEMA:
                field.type = declared.TYPE_MESSAGE
                field.type_name = f".{kind}"
            else:
                field.type = getattr(declared, f"TYPE_{kind.upper()}")
            if field_name.endswith("_value"):
                if not message.oneof_decl:
                    message.oneof_decl.add(name="value")
                field.oneof_index = 0
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


def parse(data: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        payload = payload_type().FromString(data)
        if payload.uuid != _COMPRESSED:
            return payload
        return payload_type().FromString(_inflated(payload.body))
    except (DecodeError, zlib.error):
        raise Rejected("not a Sparkplug B payload") from None


def _inflated(body: bytes) -> bytes:
    inflater = zlib.decompressobj(_EITHER_FORMAT)
    data = inflater.decompress(body, MAX_INFLATED)
    if not inflater.eof:
        raise Rejected(f"the compressed payload is cut short, or over {MAX_INFLATED} bytes")
    return data


def rebirth_request(now: float) -> bytes:
    milliseconds = max(round(now * 1000), 0)
    payload = payload_type()(timestamp=milliseconds)
    payload.metrics.add(
        name=REBIRTH.encode(), timestamp=milliseconds, datatype=BOOLEAN, boolean_value=True
    )
    return bytes(payload.SerializeToString())
