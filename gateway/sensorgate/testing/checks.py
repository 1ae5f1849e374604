"""The checks themselves."""

import gc
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, NamedTuple

import msgspec
import numpy as np

from sensorgate.api import Decoder, Message, Plugin, Rejected, Stream
from sensorgate.config import Limits
from sensorgate.contracts.units import decode_unit
from sensorgate.engine.ingest.decoding import checked
from sensorgate.plugin_host import arrays, registry
from sensorgate.plugin_host.answers import readings_of
from sensorgate.plugin_host.hosting import describe
from sensorgate.testing.driver import drive
from sensorgate.testing.scenarios import PAYLOADS, SCENARIOS, WINDOW, Scenario, messages, weather

Make = Callable[[int], Any]
"""Makes the plugin, for a window of this length."""
_LONGEST_RUN = {"decoder": 200_000}
_LONGEST_SLOTS = 6400


class Outcome(NamedTuple):
    check: str
    problem: str | None = None
    error: Exception | None = None


def run_checks(
    plugin: type[Plugin] | str, options: Mapping[str, Any] | None = None
) -> Iterator[Outcome]:
    """Run each check on a new instance of the plugin."""
    kind = registry.load(plugin) if isinstance(plugin, str) else plugin

    def make(window: int) -> Any:
        settings = msgspec.convert(dict(options or {}), kind.Options, dec_hook=decode_unit)
        return kind(settings, Stream(window=window, max_gap=min(60, window - 2)))

    checks: dict[str, Callable[[], None]] = {"declaration": partial(_declared, kind, make)}
    if issubclass(kind, Decoder):
        checks |= {name: partial(_decodes, make, payloads) for name, payloads in PAYLOADS.items()}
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
    make(WINDOW)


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
    with suppress(Rejected):
        for reading in readings_of(decoder, message):
            checked(reading.fields, Limits().text)


def _copes(make: Make, build: Callable[[], Scenario]) -> None:
    scenario = build()
    drive(make(scenario.window), scenario, range(scenario.first, len(scenario.values)))


def _restarts(make: Make) -> None:
    """Its state can be stored, and it carries on from a copy that is a few slots old."""
    scenario, before, after = Scenario(weather(70, 6)), make(WINDOW), make(WINDOW)
    drive(before, scenario, range(55))
    memory, own = arrays.unpack(arrays.pack((before.memory.arrays(), dict(before.save()))))
    if not after.memory.restore(memory):
        raise AssertionError("an array in its memory no longer has the shape that was declared")
    if own:
        after.load(own)
    drive(after, scenario, range(60, 70))


def _stays_bounded(make: Make) -> None:
    """Runs twice as long each time, until the plugin stops growing. A cache with a limit does in the end."""
    plugin, scenario = make(WINDOW), Scenario(weather(_LONGEST_SLOTS, 4))
    done, until, size = 0, 2 * WINDOW + 4, 0
    while until <= _LONGEST_RUN.get(plugin.kind, _LONGEST_SLOTS):
        if isinstance(plugin, Decoder):
            for count in range(done, until):
                _decode(plugin, Message(f"sensors/n{count}", b'{"a": %d}' % count, f"n{count}"))
        else:
            drive(plugin, scenario, range(done, until))
        before, size = size, _size(plugin)
        if done and size - before < until - done:
            return
        done, until = until, 2 * until
    raise AssertionError(
        f"it keeps growing: {before} bytes after {done // 2} calls, and {size} after {done}"
    )


def _size(plugin: Plugin) -> int:
    """Bytes that the plugin, its class and its module keep alive."""
    module = sys.modules.get(type(plugin).__module__)
    shared = (
        [value for name, value in vars(module).items() if not name.startswith("__")]
        if module
        else []
    )
    waiting: list[Any] = [
        vars(plugin),
        *vars(type(plugin)).values(),
        *(e for e in shared if isinstance(e, list | dict | set)),
    ]
    seen, total = set(), 0
    while waiting:
        each = waiting.pop()
        if id(each) not in seen and not isinstance(
            each, type | ModuleType | FunctionType | BuiltinFunctionType
        ):
            seen.add(id(each))
            total += sys.getsizeof(each)
            waiting += [each.base] if isinstance(each, np.ndarray) else gc.get_referents(each)
    return total
