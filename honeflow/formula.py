"""Arithmetic on columns. A formula travels inside a saved model, so it is interpreted and never executed."""

import ast
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from .errors import InputError, did_you_mean

_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_FUNCTIONS = {name: getattr(np, name) for name in ("abs", "exp", "floor", "log", "log1p", "maximum", "minimum", "sqrt")}


def evaluate(formula: str, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """The value of a formula such as ``weight / `height (m)` ** 2``."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name(id=name) | ast.Constant(value=str(name)):
                if name not in columns:
                    raise InputError(f'"{formula}" names no number column "{name}". {did_you_mean(name, columns)}')
                return columns[name]
            case ast.Constant(value=int(number) | float(number)):
                return float(number)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -value(operand)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(left), value(right)) * 1.0
            case ast.Call(ast.Name(id=name), args, []) if name in _FUNCTIONS and len(args) == _FUNCTIONS[name].nin:
                return _FUNCTIONS[name](*map(value, args))
        raise InputError(
            f'"{formula}" cannot use {ast.unparse(node)}. A formula has columns, numbers, arithmetic, '
            f"comparisons and {', '.join(_FUNCTIONS)}."
        )

    try:
        tree = ast.parse(re.sub(r"`([^`]*)`", lambda quoted: repr(quoted[1]), formula).strip(), mode="eval")
    except SyntaxError as error:
        raise InputError(f'"{formula}" is not a formula: {error.msg}. Put odd column names in backticks.') from None
    with np.errstate(all="ignore"):
        return value(tree.body)
