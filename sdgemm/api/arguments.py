"""Checks of the arguments that are not arrays."""

from numbers import Complex, Integral, Real
from typing import Any

import numpy as np

from ..core.errors import check_choice
from ..core.plan import Config
from ..paths import PATHS


def number(name: str, value: Any) -> complex:
    """A float, or a complex if the value is one."""
    if type(value) is float:
        return value
    if isinstance(value, np.ndarray) and value.shape == ():
        value = value[()]
    if not isinstance(value, Complex):
        raise TypeError(f"{name} is a {type(value).__name__}. Pass a number, such as float({name}).")
    try:
        return float(value) if isinstance(value, Real) else complex(value)
    except OverflowError as error:
        raise ValueError(f"{name} is too large for float64. Pass a smaller one.") from error


def check_real(**numbers: complex) -> None:
    for name, value in numbers.items():
        if type(value) is complex:
            raise TypeError(f"{name} is a complex number, and the operands are real. Pass a real one.")


def real_number(name: str, value: Any) -> float:
    check_real(**{name: (checked := number(name, value))})
    return checked.real


def count(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} is {value!r}. Pass an integer.")
    if int(value) < least:
        raise ValueError(f"{name} is {value}. Pass {least} or more.")
    return int(value)


def check_path(path: object) -> None:
    if path is not None and not isinstance(path, Config):  # The tuner and the tests force single configurations.
        check_choice("path", path, PATHS)


def byte_limit(value: Any) -> int | None:
    if value is None:
        return None
    return count("memory_limit", int(value) if isinstance(value, float) and value.is_integer() else value, 1)
