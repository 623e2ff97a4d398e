"""The operations that are known to be reproducible. Whatever is not entered here is refused.

To add one, write its rule from other rules' parts, or from torch operations that IEEE 754 fixes:

    @operator("log2")
    def _log2(x):
        return cast(divide(each_element("log", single(x)), math.log(2)), floating(x.dtype))

A rule takes the arguments of the aten operator, and serves its in-place and out= variants too. It runs outside the
block, so nothing checks the torch operations in it.
"""

from collections.abc import Callable
from typing import Any, TypeVar

Rule = Callable[..., Any]
_R = TypeVar("_R", bound=Rule)

AS_USUAL = object()  # A rule returns this where torch's own result is the same everywhere.

OPERATORS: dict[str, Rule] = {}  # the rules, by the operator's name in aten, with or without the overload
MOVES: set[str] = set()  # operators that round nothing, and need no rule
CHOICES: set[str] = set()  # operators that choose among their elements, and differ only between 0 and -0
LAYERS: dict[Any, Rule] = {}  # the rules for functions that torch would decompose differently by shape or device


class UncoveredError(Exception):
    """A rule does not cover these arguments. The text completes the operation's name, as in "with float64"."""


def operator(*names: str) -> Callable[[_R], _R]:
    """Return a decorator that registers a rule for the aten operators of these names."""
    return _entering(OPERATORS, names)


def layer(*functions: Any) -> Callable[[_R], _R]:
    """Return a decorator that registers a rule for these torch functions, to run before torch decomposes them."""
    return _entering(LAYERS, functions)


def _entering(table: dict[Any, Rule], keys: tuple[Any, ...]) -> Callable[[_R], _R]:
    def enter(rule: _R) -> _R:
        table.update(dict.fromkeys(keys, rule))
        return rule

    return enter
