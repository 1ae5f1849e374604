"""The checks themselves."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from sensorgate.api import Decoder, Message, Plugin, Rejected, Sink, Stream, Transform, Undecided
from sensorgate.config import Limits
from sensorgate.contracts.units import decode_unit, encode_unit
from sensorgate.engine.ingest.values import checked
from sensorgate.plugin_host import arrays, registry
from sensorgate.plugin_host.answers import readings_of
from sensorgate.plugin_host.hosting import describe
from sensorgate.testing.driver import drive
from sensorgate.testing.growth import check_bounded
from sensorgate.testing.scenarios import PAYLOADS, SCENARIOS, WINDOW, Scenario, messages, weather
from sensorgate.testing.sinks import sink_checks
from sensorgate.testing.transforms import transform_checks

Make = Callable[[int], Any]
"""Makes the plugin, for a window of this length."""
_FIRST_RUN = 2 * WINDOW + 4  # long enough to fill the window
_MOST_MESSAGES = 200_000
_MOST_SLOTS = 6400


class Outcome(NamedTuple):
    check: str
    problem: str | None = None
    error: Exception | None = None


def run_checks(
    plugin: type[Plugin] | str, options: Mapping[str, Any] | None = None
) -> Iterator[Outcome]:
    """Run each check on a new instance of the plugin."""
    kind = registry.load(plugin) if isinstance(plugin, str) else plugin

    def settings() -> Any:
        written = msgspec.to_builtins(dict(options or {}), enc_hook=encode_unit)
        return msgspec.convert(written, kind.Options, dec_hook=decode_unit)

    def make(window: int) -> Any:
        return kind(settings(), Stream(window=window, max_gap=min(60, window - 2)))

    checks: dict[str, Callable[[], None]] = {"declaration": partial(_declared, kind, make)}
    if issubclass(kind, Sink):
        checks |= sink_checks(lambda folder: kind(settings(), None, folder))
    elif issubclass(kind, Transform):
        checks |= transform_checks(partial(make, WINDOW))
    elif issubclass(kind, Decoder):
        checks |= {name: partial(_decodes, make, payloads) for name, payloads in PAYLOADS.items()}
        checks["bounded state"] = partial(_decoder_stays_bounded, make)
    else:
        checks |= {name: partial(_copes, make, scenario) for name, scenario in SCENARIOS.items()}
        checks["restart"] = partial(_restarts, make)
        checks["bounded state"] = partial(_stays_bounded, make)
    for name, check in checks.items():
        try:
            with np.errstate(all="ignore"):
                check()
        except Exception as error:
            yield Outcome(name, _explain(error), error)
        else:
            yield Outcome(name)


def _explain(error: Exception) -> str:
    if isinstance(error, ValueError) and "read-only" in str(error):
        return f"it tried to change its input, which it must copy first: {describe(error)}"
    return str(error) if isinstance(error, AssertionError) and error.args else describe(error)


def _declared(kind: type[Plugin], make: Make) -> None:
    if not kind.__doc__:
        raise AssertionError("it has no docstring, which `plugins list` and `plugins show` print")
    plugin = make(WINDOW)
    if isinstance(plugin, Sink):
        plugin.close()


def _decodes(make: Make, payloads: tuple[bytes, ...]) -> None:
    decoder = make(WINDOW)
    for message in messages(payloads):
        try:
            _decode(decoder, message)
        except Exception as error:
            cause = (
                f"for the payload {message.payload[:30]!r}, raise Rejected, not {describe(error)}"
            )
            raise AssertionError(cause) from error


def _decode(decoder: Decoder, message: Message) -> None:
    with suppress(Rejected, Undecided):
        for reading in readings_of(decoder, message):
            checked(reading.fields, Limits().text)


def _copes(make: Make, build: Callable[[], Scenario]) -> None:
    scenario = build()
    drive(make(scenario.window), scenario, range(scenario.first, len(scenario.values)))


def _restarts(make: Make) -> None:
    """Its state can be stored, and it carries on from a copy that is a few slots old."""
    scenario = Scenario(weather(70, 6))
    before = make(WINDOW)
    after = make(WINDOW)
    drive(before, scenario, range(55))
    memory, own = arrays.unpack(arrays.pack((before.memory.arrays(), dict(before.save()))))
    if not after.memory.restore(memory):
        raise AssertionError("an array in its memory no longer has the shape that was declared")
    if own:
        after.load(own)
    drive(after, scenario, range(60, 70))


def _stays_bounded(make: Make) -> None:
    plugin = make(WINDOW)
    scenario = Scenario(weather(_MOST_SLOTS, 4))
    check_bounded(plugin, partial(drive, plugin, scenario), _FIRST_RUN, _MOST_SLOTS)


def _decoder_stays_bounded(make: Make) -> None:
    decoder = make(WINDOW)

    def run(counts: range) -> None:
        for count in counts:
            _decode(decoder, Message(f"sensors/n{count}", b'{"a": %d}' % count, f"n{count}"))

    check_bounded(decoder, run, _FIRST_RUN, _MOST_MESSAGES)
