"""The checks of a transform."""

import math
import random
from collections.abc import Callable

from sensorgate.api import Declared, Identity, Step, Transform
from sensorgate.plugin_host.formulas import result_of

_ORDINARY = 0.5, 1.0, 7.0, 21.5, 40.0, 65.0, 1013.0
_AWKWARD = 0.0, -0.0, -1.0, 100.0, -273.15, 1e-300, 1e300, -1e300
_STEPS = 200
_TIME = 1_772_582_400.0


def transform_checks(make: Callable[[], Transform]) -> dict[str, Callable[[], None]]:
    return {
        "description": lambda: _describes(make()),
        "ordinary values": lambda: _answers(make()),
        "awkward values": lambda: _copes(make()),
        "any order": lambda: _remembers_nothing(make()),
    }


def _steps(transform: Transform, values: tuple[float, ...]) -> list[Step]:
    chance = random.Random(1)
    count = len(transform.inputs)
    period = transform.stream.period
    return [
        Step(
            values=chance.choices(values, k=count),
            identities=[Identity()] * count,
            time=_TIME + slot * period,
            before=chance.choices(values, k=count) if transform.looks_back else (),
            seconds=period,
            last=chance.choice([None, *values]) if transform.accumulates else None,
            last_time=_TIME + (slot - 1) * period,
        )
        for slot in range(_STEPS)
    ]


def _describes(transform: Transform) -> None:
    if not transform.inputs:
        raise AssertionError("`inputs` must name at least one argument")
    if not isinstance(transform.describe([Identity()] * len(transform.inputs)), Declared):
        raise AssertionError("describe() must give a Declared")


def _answers(transform: Transform) -> None:
    results = [result_of(transform, step) for step in _steps(transform, _ORDINARY)]
    if not any(map(math.isfinite, results)):
        raise AssertionError(f"it gives no value for any arguments among {_ORDINARY}")


def _copes(transform: Transform) -> None:
    for step in _steps(transform, _AWKWARD):
        result_of(transform, step)


def _remembers_nothing(transform: Transform) -> None:
    steps = _steps(transform, _ORDINARY)
    forwards = [repr(result_of(transform, step)) for step in steps]
    backwards = [repr(result_of(transform, step)) for step in reversed(steps)]
    if forwards != backwards[::-1]:
        raise AssertionError(
            "its result depends on earlier calls, so revisions would be wrong; "
            "set `looks_back` or `accumulates`, and use what the step gives"
        )
