"""Runs a stream's decoder, and checks what it gives."""

from math import isfinite
from numbers import Integral, Real

from sensorgate.api import Decoder, Message, Reading, Rejected, Value
from sensorgate.config import PluginRef
from sensorgate.engine.state.shared import State
from sensorgate.plugin_host import registry
from sensorgate.plugin_host.answers import readings_of
from sensorgate.plugin_host.hosting import PluginFailed

_LEAST, _MOST = -(2**63), 2**64 - 1


class Decoding:
    def __init__(self, state: State) -> None:
        self._limit = state.limits.payload
        self._hosted = state.host.add(state.config.decoder, "decoder")
        self._fallback: Decoder = registry.create(PluginRef("json"), "decoder", state.info)

    def decode(self, message: Message) -> list[Reading]:
        """A decoder that raises costs only that message, since the cause is most likely in the message."""
        if len(message.payload) > self._limit:
            raise Rejected(f"larger than {int(self._limit)} bytes (limits.payload)")
        hosted = self._hosted
        try:
            if hosted.report.benched:
                return readings_of(self._fallback, message)
            return hosted.timed(readings_of, hosted.plugin, message)
        except PluginFailed as failure:
            if isinstance(failure.__cause__, Rejected):
                raise failure.__cause__ from None
            hosted.note_failure(str(failure))
            raise Rejected(f"the decoder {hosted.name} failed: {failure}") from None


def checked(fields: dict[str, Value], longest: int) -> dict[str, Value]:
    """The fields as plain finite numbers, booleans and text."""
    for value in fields.values():
        if type(value) is float:
            if value - value:  # NaN for NaN and infinity, and that is true
                break
        elif type(value) is not bool and not (type(value) is int and _LEAST <= value <= _MOST):
            break
    else:
        return fields
    plain = ((name, _plain(value, longest)) for name, value in fields.items())
    return {name: value for name, value in plain if value is not None}


def _plain(value: object, longest: int) -> Value | None:
    if isinstance(value, str):
        if len(value) > longest:
            raise Rejected(f"a text value is longer than {longest} characters (limits.text)")
        return str(value) if value.isascii() else value.encode(errors="replace").decode()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Integral):
        return int(value) if _LEAST <= int(value) <= _MOST else _plain(str(value), longest)
    if isinstance(value, Real):
        return float(value) if isfinite(value) else None
    raise Rejected(f"a value of the type {type(value).__name__} is not a number, a boolean or text")
