"""Checks formulas against the transforms that are installed."""

import ast
from collections.abc import Callable

from msgspec.structs import replace

from sensorgate.api import Identity, Stream, convert
from sensorgate.api.transforms import Transform
from sensorgate.config import PluginRef
from sensorgate.config.derived import DerivedConfig
from sensorgate.config.formulas import FUNCTIONS, Call, Formula, read_formula
from sensorgate.contracts.errors import suggest
from sensorgate.plugin_host import registry
from sensorgate.plugin_host.formulas import plugin_name

Checked = Callable[[dict[str, object]], PluginRef]
"""Checks a transform that is given as `use` and its options."""


def check_calibration(text: str, checked: Checked) -> None:
    """Raises ValueError."""
    for call, transform in _transforms(read_formula(text), checked):
        if transform.looks_back or transform.accumulates:
            raise ValueError(f"{call.name}() needs earlier slots, so it belongs under `derived`")


def completed(derived: DerivedConfig, checked: Checked) -> DerivedConfig:
    """With what its transform says of the result. Raises ValueError."""
    formula = read_formula(derived.formula)
    transforms = _transforms(formula, checked)
    _check_nesting(formula, transforms)
    if not transforms or transforms[-1][0] is not formula.outermost:
        return derived
    call, transform = transforms[-1]
    if transform.accumulates and derived.decimals is not None:
        raise ValueError(f"{call.name}() builds on its last result, so it takes no 'decimals'")
    result = transform.describe([Identity()] * len(call.arguments))
    if result.unit and derived.unit:
        convert(0, result.unit, derived.unit)
    unstated = {
        key: getattr(result, key)
        for key in ("unit", "quantity", "kind", "resets")
        if getattr(derived, key) is None
    }
    return replace(derived, **unstated)


def _transforms(formula: Formula, checked: Checked) -> list[tuple[Call, Transform]]:
    found = []
    for call in formula.calls:
        name = plugin_name(call.name)
        if name not in registry.installed():
            known = [*FUNCTIONS, *(each.replace("-", "_") for each in registry.names("transform"))]
            raise ValueError(f"no function is called '{name}'; {suggest(name, known)}")
        ref = checked({**call.options, "use": name})
        try:
            transform: Transform = registry.create(ref, "transform", Stream())
        except registry.BrokenPlugin:
            continue  # `checked` has let it through, for the engine to work around
        except Exception as error:
            raise ValueError(f"{name} failed to start: {type(error).__name__}: {error}") from None
        if len(call.arguments) != len(transform.inputs):
            raise ValueError(f"write {call.name}({', '.join(transform.inputs)})")
        found.append((call, transform))
    return found


def _check_nesting(formula: Formula, transforms: list[tuple[Call, Transform]]) -> None:
    looking_back = {f"t{formula.calls.index(call)}" for call, each in transforms if each.looks_back}
    for call, transform in transforms:
        if transform.accumulates and call is not formula.outermost:
            raise ValueError(f"{call.name}() must be the whole formula; do the rest inside it")
        inner = (part for argument in call.arguments for part in ast.walk(argument))
        names = {part.id for part in inner if isinstance(part, ast.Name)}
        if transform.looks_back and names & looking_back:
            raise ValueError(f"make what is inside {call.name}() a derived field of its own")
