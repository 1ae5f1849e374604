"""A Sparkplug edge node that writes into a capture, or wherever `send` puts its messages."""

from household import START
from sensorgate_plugins.decoders._sparkplug.wire import payload_type

INT16 = 2
INT32 = 3
UINT64 = 8
DOUBLE = 10
BOOLEAN = 11
STRING = 12
_CARRIERS = {bool: "boolean_value", int: "long_value", float: "double_value", bytes: "string_value"}


def metric(value, unit=None, quality=None, **fields):
    if value is None:
        fields["is_null"] = True
    else:
        fields[_CARRIERS[type(value)]] = value % 2**64 if type(value) is int else value
    if "name" in fields:
        fields["name"] = fields["name"].encode()
    if unit:
        fields["properties"] = {"keys": [b"engUnit"], "values": [{"string_value": unit.encode()}]}
    if quality is not None:
        fields["properties"] = {"keys": [b"Quality"], "values": [{"int_value": quality}]}
    return fields


class Edge:
    """`send` takes the time in seconds after START, the topic and the payload."""

    def __init__(self, send):
        self._send = send
        self.seq = 0

    def publish(self, time, verb, *metrics, device=None):
        self.seq = 0 if verb == "NBIRTH" else (self.seq + 1) % 256
        payload = payload_type()(timestamp=round((START + time) * 1000), metrics=metrics)
        if verb != "NDEATH":
            payload.seq = self.seq
        topic = f"spBv1.0/works/{verb}/line1" + (f"/{device}" if device else "")
        return self._send(time, topic, payload.SerializeToString())

    def birth(self, time, *metrics, number=0):
        rebirth = metric(False, name="Node Control/Rebirth", datatype=BOOLEAN)
        own = metric(number, name="bdSeq", datatype=UINT64)
        return self.publish(time, "NBIRTH", own, rebirth, *metrics)

    def death(self, time, number=0):
        return self.publish(time, "NDEATH", metric(number, name="bdSeq", datatype=UINT64))
