"""Reads a formula, and says what is wrong with it. `plugin_host.formulas` evaluates it.

A formula is written as a Python expression. Reading it gives a tree in which each field has become
a numbered name, and each call of a transform a numbered function. Whatever is not listed here is
refused, so a mistake shows when the configuration is loaded and not in the middle of the night.
"""

import ast
import math
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

LONGEST = 1000  # characters
_DEEPEST = 60  # levels of the tree; the evaluator recurses

FUNCTIONS: dict[str, tuple[Callable[..., Any], int, float]] = {
    # name: the function, and its least and most arguments
    "abs": (abs, 1, 1),
    "min": (min, 2, math.inf),
    "max": (max, 2, math.inf),
    "round": (lambda value, decimals=0: round(float(value), int(decimals)), 1, 2),
    "log": (math.log, 1, 2),
    "atan2": (math.atan2, 2, 2),
    "hypot": (math.hypot, 2, math.inf),
    **{
        name: (getattr(math, name), 1, 1)
        for name in (
            *("sqrt", "exp", "log10", "floor", "ceil"),
            *("sin", "cos", "tan", "asin", "acos", "atan", "degrees", "radians"),
        )
    },
}
_CONSTANTS = {"pi": math.pi, "true": True, "false": False}
_ALLOWED = (
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
    *(ast.UnaryOp, ast.USub, ast.UAdd, ast.Not, ast.BoolOp, ast.And, ast.Or, ast.IfExp),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)
_TYPOGRAPHY = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{MULTIPLICATION SIGN}": "*", "\n": " ", "\xa0": " "}
)
_FIELD_USAGE = 'write field("NAME"), or node("NAME").FIELD, or node("NAME").field("NAME")'


class Input(NamedTuple):
    node: str | None
    """None for the node that the formula is worked out for."""
    field: str


class Call(NamedTuple):
    """A call of a transform."""

    name: str
    options: dict[str, Any]
    arguments: tuple[ast.expr, ...]


class Formula(NamedTuple):
    tree: ast.expr
    inputs: tuple[Input, ...]
    """In the tree, the first is the name `v0`."""
    calls: tuple[Call, ...]
    """In the tree, the first is the function `t0`. An inner call comes before the outer."""

    @property
    def outermost(self) -> Call | None:
        """The call of a transform, if that is the whole formula."""
        match self.tree:
            case ast.Call(func=ast.Name(id=name)) if name not in FUNCTIONS:
                return self.calls[-1]
        return None


def input_number(tree: ast.expr) -> int | None:
    """Which input this part of a formula is, if it is nothing more."""
    return int(tree.id[1:]) if isinstance(tree, ast.Name) else None


@lru_cache(maxsize=1024)
def read_formula(text: str) -> Formula:
    """Raises ValueError with the cause.

    >>> read_formula('ENERGY.Power - node("solar").power').inputs
    (Input(node=None, field='ENERGY.Power'), Input(node='solar', field='power'))
    """
    if len(text) > LONGEST:
        raise ValueError(f"it is longer than {LONGEST} characters")
    text = text.translate(_TYPOGRAPHY).strip()
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except SyntaxError as error:
        where = f" at character {error.offset}" if error.offset else ""
        raise ValueError(f"'{text}' cannot be read{where}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise ValueError(f"it is nested more than {_DEEPEST} levels deep") from None
    reader = _Reader(text)
    tree = reader.visit(tree)
    if not reader.inputs:
        raise ValueError("it uses no field")
    return Formula(tree, tuple(reader.inputs), tuple(reader.calls))


class _Reader(ast.NodeTransformer):
    def __init__(self, text: str) -> None:
        self._text = text
        self._depth = 0
        self.inputs: list[Input] = []
        self.calls: list[Call] = []

    def visit(self, node: ast.AST) -> Any:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise ValueError(f"it is nested more than {_DEEPEST} levels deep")
        read = self._read(node)
        self._depth -= 1
        return read

    def _read(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.Constant(value=int() | float() | str()):
                return node
            case ast.Name(id=name) if name in _CONSTANTS:
                return ast.Constant(_CONSTANTS[name])
            case (
                ast.Name()
                | ast.Attribute()
                | ast.Call(func=ast.Name(id="field" | "node") | ast.Attribute(attr="field"))
            ):
                return self._numbered(self._input(node))
            case ast.Call(func=ast.Name(id=name)):
                return self._call(name, node)
            case ast.BinOp(op=ast.BitXor()):
                raise ValueError("write a power as **, not as ^")
            case ast.Tuple():
                raise ValueError("it has a stray comma; write decimals with a point")
            case ast.BinOp(op=operator) | ast.UnaryOp(op=operator):
                allowed = isinstance(operator, _ALLOWED)
            case ast.Compare(ops=operators):
                allowed = all(isinstance(each, _ALLOWED) for each in operators)
            case _:
                allowed = isinstance(node, _ALLOWED)
        if not allowed:
            raise ValueError(f"'{self._written(node)}' is not allowed in a formula")
        return self.generic_visit(node)

    def _written(self, node: ast.AST) -> str:
        """As it stands in the text. Python's own names turn a micro sign into a Greek letter."""
        return ast.get_source_segment(self._text, node) or ""

    def _input(self, node: ast.expr) -> Input:
        match node:
            case ast.Name():
                return Input(None, self._written(node))
            case ast.Call(func=ast.Name(id="field")):
                return Input(None, _quoted(node))
            case ast.Call(func=ast.Attribute(ast.Call(func=ast.Name(id="node")) as owner, "field")):
                return Input(_quoted(owner), _quoted(node))
            case ast.Attribute(value=before):
                last = self._written(node).rpartition(".")[2].strip()
                match before:
                    case ast.Call(func=ast.Name(id="node")):
                        return Input(_quoted(before), last)
                start = self._input(before)
                return Input(start.node, f"{start.field}.{last}")
        raise ValueError(f"'{self._written(node)}' is no field; {_FIELD_USAGE}")

    def _numbered(self, found: Input) -> ast.Name:
        if found not in self.inputs:
            self.inputs.append(found)
        return ast.Name(f"v{self.inputs.index(found)}", ast.Load())

    def _call(self, name: str, node: ast.Call) -> ast.Call:
        arguments = [self.visit(each) for each in node.args]
        if name in FUNCTIONS:
            _, least, most = FUNCTIONS[name]
            if node.keywords or not least <= len(arguments) <= most:
                raise ValueError(f"'{self._written(node)}' has the wrong number of arguments")
            return ast.Call(node.func, arguments, [])
        options = {}
        for keyword in node.keywords:
            options[str(keyword.arg)] = self._option(keyword)
        self.calls.append(Call(name, options, tuple(arguments)))
        return ast.Call(ast.Name(f"t{len(self.calls) - 1}", ast.Load()), arguments, [])

    def _option(self, keyword: ast.keyword) -> Any:
        if isinstance(keyword.value, ast.Name) and keyword.value.id in _CONSTANTS:
            return _CONSTANTS[keyword.value.id]
        try:
            return ast.literal_eval(keyword.value)
        except (ValueError, TypeError):
            written = self._written(keyword)
            raise ValueError(f"in '{written}', give a number, a list or text in quotes") from None


def _quoted(call: ast.Call) -> str:
    match call:
        case ast.Call(args=[ast.Constant(value=str(name))], keywords=[]) if name:
            return name
    raise ValueError(_FIELD_USAGE)
