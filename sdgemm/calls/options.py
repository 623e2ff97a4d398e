"""Checks a call's arguments that are not arrays: its keywords, its scalars and its counts."""

import struct
from numbers import Complex, Integral, Real
from typing import Any, NamedTuple, get_args

import numpy as np

from ..core.arithmetic import DOUBLE_PRODUCT, MODES
from ..core.choices import Outputs
from ..core.errors import check_choice
from ..core.launch import Scalars, split_scalars
from ..runtime.native.library import standard_arithmetic


class Options(NamedTuple):
    """A call's keywords other than `device`. They are checked when the call is prepared."""

    outputs: str = "both"
    mode: str = DOUBLE_PRODUCT
    path: Any = None  # A product checks this itself.
    memory_limit: Any = None
    progress: bool = False


def checked_options(options: Options) -> Options:
    outputs, mode, path, limit, progress = options
    check_choice("mode", mode, MODES)
    check_choice("outputs", outputs, get_args(Outputs))
    if limit is not None:
        limit = count("memory_limit", int(limit) if isinstance(limit, float) and limit.is_integer() else limit, 1)
    return Options(outputs, mode, path, limit, bool(progress))


class ScalarFacts(NamedTuple):
    """All that a routine may know about one of the call's scalars, such as alpha, while it records its work."""

    is_zero: bool
    is_complex: bool


_ZERO, _NOT_ZERO = ScalarFacts(True, False), ScalarFacts(False, False)
# A thread that flushes subnormals takes them to equal 0, so a zero is known by its bits.
_bits = struct.Struct("d").pack
_ZERO_BITS = _bits(0.0), _bits(-0.0)


def checked_scalars(alpha: Any, beta: Any) -> tuple[Scalars, tuple[ScalarFacts, ScalarFacts]]:
    """Return the values of a call's two scalars, and the facts about them. Only products take them from a caller."""
    if type(alpha) is type(beta) is float and alpha:  # The commonest case saves a small call a tenth of its time.
        return (alpha, beta, 0.0, 0.0), (_NOT_ZERO, _NOT_ZERO if beta or _bits(beta) not in _ZERO_BITS else _ZERO)
    (alpha, alpha_facts), (beta, beta_facts) = scalar("alpha", alpha), scalar("beta", beta)
    return split_scalars(alpha, beta), (alpha_facts, beta_facts)


def scalar(name: str, value: Any) -> tuple[complex, ScalarFacts]:
    """Return a number as a Python float or complex, with the facts about it."""
    if type(value) is not float:
        value = float(value) if type(value) is int and abs(value) < 2**53 else _number(name, value)
        if type(value) is complex:
            return value, ScalarFacts(_bits(value.real) in _ZERO_BITS and _bits(value.imag) in _ZERO_BITS, True)
    return value, _NOT_ZERO if value or _bits(value) not in _ZERO_BITS else _ZERO


@standard_arithmetic()
def _number(name: str, value: Any) -> complex:
    if isinstance(value, np.ndarray) and value.shape == ():
        value = value[()]
    if not isinstance(value, Complex):
        raise TypeError(f"{name} is a {type(value).__name__}. Pass a number, such as float({name}).")
    try:
        return float(value) if isinstance(value, Real) else complex(value)
    except OverflowError as error:
        raise ValueError(f"{name} is too large for float64. Pass a smaller one.") from error


def check_real(scalars: tuple[ScalarFacts, ScalarFacts]) -> None:
    """Raise a TypeError if alpha or beta is complex."""
    for name, facts in zip(("alpha", "beta"), scalars, strict=True):
        if facts.is_complex:
            raise TypeError(f"{name} is a complex number, and the operands are real. Pass a real one.")


def count(name: str, value: Any, least: int = 0) -> int:
    """Return an argument as a Python int, after checking that it is an integer of at least that value."""
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{name} is {value!r}. Pass an integer.")
    if int(value) < least:
        raise ValueError(f"{name} is {value}. Pass {least} or more.")
    return int(value)
