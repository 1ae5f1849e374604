"""Evaluates formulas with simpleeval, which is given arithmetic and the transforms and no more."""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

from simpleeval import DEFAULT_OPERATORS, SimpleEval

from sensorgate.api import Identity, Value, convert, unit_symbol
from sensorgate.api.transforms import Step, Transform
from sensorgate.config import PluginRef
from sensorgate.config.formulas import FUNCTIONS, Call, input_number, read_formula
from sensorgate.plugin_host import registry
from sensorgate.plugin_host.hosting import Host

_SIGNIFICANT = 6  # digits of a result; more than cheap sensors have
_DECIMALS = 3, 10  # at least, so that a large total keeps its small change, and at most
_LARGEST_INTEGER = 2**63
_ANONYMOUS = Identity()


class Undefined(Exception):
    """A formula has no value for these inputs. The message says why."""


class Operands(NamedTuple):
    """What a formula is worked out from. `Step` describes each."""

    values: Sequence[Value]
    """One for each of the formula's inputs."""
    identities: Sequence[Identity] = ()
    time: float = 0.0
    before: Sequence[Value] = ()
    seconds: float = 0.0
    last: float | None = None
    last_time: float = 0.0


def _of_numbers(work: Callable[[Any, Any], Any], left: Value, right: Value) -> Any:
    """Text from a sensor must not be joined, repeated or used as a format."""
    if isinstance(left, str) or isinstance(right, str):
        raise TypeError
    return work(left, right)


_OPERATORS = DEFAULT_OPERATORS | {
    ast.Add: partial(_of_numbers, operator.add),
    ast.Mult: partial(_of_numbers, operator.mul),
    ast.Mod: partial(_of_numbers, operator.mod),
    ast.Pow: math.pow,  # never complex, and never an integer of a million digits
}


def plugin_name(function: str) -> str:
    """The transform that a formula calls by this name."""
    installed = registry.installed()
    if function in installed:
        return function
    return next((name for name in installed if name.replace("-", "_") == function), function)


class Evaluator:
    """One formula, for any number of nodes. A transform's result is converted to `unit`."""

    def __init__(self, text: str, host: Host, unit: str | None = None) -> None:
        self._formula = read_formula(text)
        self._unit = unit
        self._names = [f"v{number}" for number in range(len(self._formula.inputs))]
        self._hosted = [
            host.add(PluginRef(plugin_name(call.name), call.options), "transform")
            for call in self._formula.calls
        ]
        functions = {name: function for name, (function, _, _) in FUNCTIONS.items()}
        for number in range(len(self._hosted)):
            functions[f"t{number}"] = partial(self._transform, number)
        self._simple = SimpleEval(_OPERATORS, functions, {})
        self._operands = Operands(())

    @property
    def looks_back(self) -> bool:
        return any(getattr(each.plugin, "looks_back", False) for each in self._hosted)

    @property
    def accumulates(self) -> bool:
        return any(getattr(each.plugin, "accumulates", False) for each in self._hosted)

    def evaluate(self, operands: Operands) -> Value:
        """Raises `Undefined`."""
        self._operands = operands
        try:
            result = self._part(self._formula.tree, operands.values)
            if isinstance(result, str) or math.isfinite(result):
                too_large = isinstance(result, int) and abs(result) >= _LARGEST_INTEGER
                return float(result) if too_large else result
        except ZeroDivisionError:
            raise Undefined("division by zero") from None
        except TypeError:
            raise Undefined("text where the formula needs a number") from None
        except (ArithmeticError, ValueError):
            pass
        raise Undefined("the formula has no value here")

    def _part(self, tree: ast.expr, values: Sequence[Value]) -> Value:
        outer = self._simple.names
        self._simple.names = dict(zip(self._names, values, strict=True))
        try:
            result: Value = self._simple.eval("", tree)
        finally:
            self._simple.names = outer
        return result

    def _transform(self, number: int, *values: Value) -> float:
        call = self._formula.calls[number]
        hosted = self._hosted[number]
        plugin: Transform | None = hosted.plugin
        result = None
        if plugin is not None:
            unit = self._unit if call is self._formula.outermost else None
            result = hosted.call(result_of, plugin, self._step(plugin, call, values), unit)
        if result is None:
            raise Undefined(f"the transform {hosted.name} has failed")
        if not math.isfinite(result):
            raise Undefined(f"{call.name}() has no value here")
        return result

    def _step(self, plugin: Transform, call: Call, values: Sequence[Value]) -> Step:
        operands = self._operands
        identities = [self._identity(argument) for argument in call.arguments]
        self._check_units(plugin, call, identities)
        before: list[float] = []
        if plugin.looks_back:
            earlier = [self._part(argument, operands.before) for argument in call.arguments]
            before = _in_wanted_units(plugin, earlier, identities)
        return Step(
            _in_wanted_units(plugin, values, identities),
            identities,
            operands.time,
            before,
            operands.seconds,
            operands.last,
            operands.last_time,
        )

    def _check_units(self, plugin: Transform, call: Call, identities: list[Identity]) -> None:
        """No value is better than one that is wrong by a factor, such as Wh labelled as kWh."""
        converting = plugin.follows_units and call is self._formula.outermost
        converting = converting and unit_symbol(self._unit or "") is not None
        wanted = plugin.inputs.values()
        for argument, identity, unit in zip(call.arguments, identities, wanted, strict=True):
            number = input_number(argument)
            # A temperature that reads 68 has no unit yet, and may well be in °F.
            needed = converting or (unit and identity.quantity)
            if number is not None and identity.unit is None and needed:
                field = self._formula.inputs[number].field
                raise Undefined(f"the unit of {field} is not known; give that field a unit")

    def _identity(self, argument: ast.expr) -> Identity:
        number = input_number(argument)
        known = self._operands.identities
        return known[number] if known and number is not None else _ANONYMOUS


def _in_wanted_units(
    plugin: Transform, values: Sequence[Value], identities: Sequence[Identity]
) -> list[float]:
    numbers = []
    for value, identity, wanted in zip(values, identities, plugin.inputs.values(), strict=True):
        if isinstance(value, str):
            raise TypeError
        try:
            numbers.append(_converted(value, identity.unit, wanted))
        except ValueError as error:
            raise Undefined(str(error)) from None
    return numbers


def _converted(value: float, unit: str | None, to: str | None) -> float:
    return convert(value, unit, to) if unit and to and unit != to else float(value)


def result_of(plugin: Transform, step: Step, unit: str | None = None) -> float:
    """Call a transform, and raise if it breaks the API. NaN where it has no value."""
    own_unit = plugin.describe(step.identities).unit if unit else None
    try:
        _converted(0, own_unit, unit)
    except ValueError as error:
        raise TypeError(f"its result does not fit the field's unit: {error}") from None
    if step.last is not None:
        step = step._replace(last=_converted(step.last, unit, own_unit))
    try:
        result = plugin.apply(step)
    except (ArithmeticError, ValueError):
        return math.nan
    if result is None:
        return math.nan
    if not isinstance(result, Real):
        raise TypeError(f"apply() must give a number or None, not {type(result).__name__}")
    return _converted(float(result), own_unit, unit)


def rounded(value: float, decimals: int | None = None) -> float:
    """To these decimals, or else to as many as a result deserves.

    >>> rounded(20.055555555), rounded(500.13 - 500.12), rounded(123456.7891234)
    (20.0556, 0.01, 123456.789)
    """
    if decimals is None:
        digits = math.floor(math.log10(abs(value))) + 1 if value else 0
        decimals = min(max(_SIGNIFICANT - digits, _DECIMALS[0]), _DECIMALS[1])
    return round(value, decimals) + 0.0  # no negative zero
