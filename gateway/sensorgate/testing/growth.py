"""Finds a plugin whose state never stops growing."""

import gc
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from sensorgate.api import Plugin

_CODE = (type, ModuleType, FunctionType, BuiltinFunctionType)


def check_bounded(plugin: Plugin, run: Callable[[range], None], first: int, most: int) -> None:
    """Run twice as many steps each time, until it grows by less than a byte a step.

    A cache with a limit passes in the end.
    """
    run(range(first))
    done = first
    sizes = [_size(plugin)]
    while 2 * done <= most:
        run(range(done, 2 * done))
        sizes.append(_size(plugin))
        if sizes[-1] - sizes[-2] < done:
            return
        done *= 2
    raise AssertionError(
        f"it keeps growing: {sizes[-2]} bytes after {done // 2} calls, and {sizes[-1]} after {done}"
    )


def _size(plugin: Plugin) -> int:
    """Bytes that the plugin, its class and its module keep alive."""
    waiting: list[Any] = [vars(plugin), *vars(type(plugin)).values()]
    if module := sys.modules.get(type(plugin).__module__):
        waiting += [
            value
            for name, value in vars(module).items()
            if isinstance(value, list | dict | set) and not name.startswith("__")
        ]
    seen = set()
    total = 0
    while waiting:
        each = waiting.pop()
        if id(each) in seen or isinstance(each, _CODE):
            continue
        seen.add(id(each))
        total += sys.getsizeof(each)
        waiting += [each.base] if isinstance(each, np.ndarray) else gc.get_referents(each)
    return total
