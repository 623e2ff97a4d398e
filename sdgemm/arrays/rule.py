"""Decides the type in which each input is read, by one rule: no value changes on the way in, whatever holds it.

    Given                         Read as
    float32, or a narrower type   itself
    float64                       itself, where float64 is taken. Elsewhere the routine refuses it.
    32- and 64-bit integers       float32 if that holds them all, else float64 if that does, else refused. They are
                                  float64 where looking would cost a pass over a store or a wait for a device.
    Python's floats               float64, where that is taken. Elsewhere each must be exact in float32, or be the
                                  shortest decimal that names a float32.
    a lazy array's blocks         checked as they arrive

What is taken depends on the `consumer`, which is the mode of the call, or the name of a routine in `FLOAT32_ROUTINES`.
The other modules of this package only find the numbers in their containers, and ask this one for the type.
"""

from collections.abc import Collection, Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arithmetic import DOUBLE_PRODUCT, INTEGER, MODES
from ..core.layout import OPERAND_TYPES, WIDE_TYPES
from ..runtime.native.library import standard_arithmetic
from .advice import numpy_mask_cure
from .base import OUTPUT_NAMES, dtype_name

FLOAT32_ROUTINES = ("nearest", "sqdist", "Moments")
# These arguments hold the caller's numbers. An integer array of any other name is a result or the library's own.
# One of several has its place after the name, as in "operands[0]".
OPERAND_NAMES = frozenset(("a", "b", "x", "y", "rows", "weights", "queries", "base", "operands"))
WIDE_INTEGERS = ("int32", "uint32", "int64", "uint64")
NUMBERS = frozenset((*OPERAND_TYPES, *WIDE_TYPES, *WIDE_INTEGERS))
FLOAT32, FLOAT64 = np.dtype("float32"), np.dtype("float64")

_FLOAT32_CONSUMERS = frozenset((*MODES, *FLOAT32_ROUTINES)) - {DOUBLE_PRODUCT}
_SIGNIFICANT_BITS = {FLOAT32: 24, FLOAT64: 53}
_INTEGERS_AT_ONCE = 1 << 14
_LISTED_NUMBERS = Integral | float | complex | np.float32


def takes_float64(name: str, consumer: str) -> bool:
    """Return whether an argument may be float64. A mode that does not exist is left for its own check to refuse."""
    return name == "weights" or not (isinstance(consumer, str) and consumer in _FLOAT32_CONSUMERS)


def holds_wide_integers(name: str, dtype: str, consumer: str) -> bool:
    """Return whether an argument is an array of 32- or 64-bit integers that must be read as floats."""
    return dtype in WIDE_INTEGERS and name.partition("[")[0] in OPERAND_NAMES and consumer != INTEGER


def as_array(name: str, operand: Any, consumer: str) -> NDArray[Any]:
    """Return a list or an array in host memory as one numpy array, of the type that the rule gives it."""
    if isinstance(operand, list | tuple):
        return from_lists(name, operand, (name,), consumer)
    values = np.asarray(operand)
    if holds_wide_integers(name, dtype_name(values.dtype), consumer):
        return values.astype(integer_type(name, [values], consumer))
    return values


def common_float(dtypes: Iterable[np.dtype[Any]]) -> np.dtype[Any]:
    """Return the floating-point type that holds the values of all these operand types."""
    names = set(map(dtype_name, dtypes))
    is_wide = bool(names & WIDE_TYPES.keys())
    if any(name.startswith("complex") for name in names):
        return np.dtype("complex128" if is_wide else "complex64")
    return FLOAT64 if is_wide else FLOAT32


# Integers


def integer_type(name: str, arrays: Iterable[NDArray[Any]], consumer: str, what: str = "") -> np.dtype[Any]:
    """Return float32 if it holds every integer of the arrays, or else float64 if that does and is taken, or raise.

    `what` is how a message names them, if they are only a part of the argument.
    """
    dtype: np.dtype[Any] = FLOAT32
    for piece in _in_pieces(arrays):
        if dtype == FLOAT32 and (lost := _first_rounded(piece, FLOAT32)) is not None:
            if not takes_float64(name, consumer):
                raise _rounded_integer(name, lost, consumer, what)
            dtype = FLOAT64
        if dtype == FLOAT64:
            check_integers(name, piece, what)
    return dtype


def unseen_integer_type(name: str, dtype: str, consumer: str) -> np.dtype[Any]:
    """Return float64, the type for integers that are not scanned first, or refuse them if float64 is not taken.

    Such integers are in a store or on a device. 64-bit ones must still pass `check_integers` when they are read.
    """
    if takes_float64(name, consumer):
        return FLOAT64
    cast = f"{name}.astype(numpy.float32), or your library's equivalent"
    raise TypeError(
        f"{name} has dtype {dtype} and is not in host memory, so it is read as float64, and {_who(consumer)} takes "
        f"float32. {_wider_cure(consumer)} no value exceeds 2**24 in magnitude, pass {cast}."
    )


def check_integers(name: str, values: NDArray[Any], what: str = "") -> None:
    """Raise a ValueError if float64 would round any of these integers."""
    for piece in _in_pieces([values]) if values.dtype.itemsize == 8 else ():
        if (lost := _first_rounded(piece, FLOAT64)) is not None:
            raise _rounded_integer(name, lost, DOUBLE_PRODUCT, what)


def _in_pieces(arrays: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    """Yield the arrays' elements as short vectors, so that looking at them takes little memory."""
    for array in arrays:
        flags: Any = ["external_loop", "buffered", "zerosize_ok"]
        yield from np.nditer(array, flags, buffersize=_INTEGERS_AT_ONCE)


def _first_rounded(integers: NDArray[Any], dtype: np.dtype[Any]) -> int | None:
    """Return the first integer of a vector that the float type does not hold, if there is one."""
    bits = _SIGNIFICANT_BITS[dtype]
    if max(-int(integers.min()), int(integers.max())) <= 1 << bits:
        return None
    sizes = (np.abs(integers.astype(np.int64)) if integers.dtype.kind == "i" else integers).astype(np.uint64)
    # A float holds an integer whose highest and lowest set bits both fit in its significand.
    lowest_bits = sizes & (~sizes + 1)
    rounded = integers[sizes >> bits > lowest_bits - 1]
    return int(rounded[0]) if rounded.size else None


def _is_held(integer: int, dtype: np.dtype[Any]) -> bool:
    """Return whether a float type holds an integer exactly."""
    size = abs(integer)
    return size >> _SIGNIFICANT_BITS[dtype] < (size & -size or 1) and size <= int(np.finfo(dtype).max)


def _rounded_integer(name: str, integer: int, consumer: str, what: str = "") -> ValueError:
    """Return the error for an integer that the widest type that `consumer` takes would round."""
    shown = f"the integer {integer}" if integer.bit_length() <= 128 else f"an integer of {integer.bit_length()} bits"
    if takes_float64(name, consumer) or not _is_held(integer, FLOAT64):
        target = "float64" if takes_float64(name, consumer) else "float32"
        return ValueError(
            f"{what or name} holds {shown}, which float64 would round. Subtract an offset, or if rounding is "
            f"acceptable, convert it to {target}."
        )
    cure = _wider_cure(consumer)
    if consumer in ("nearest", "sqdist"):
        cure = "Subtract one offset from all the rows, which changes no Euclidean distance. Or, if"
    return ValueError(
        f"{what or name} holds {shown}, which float32 would round, and {_who(consumer)} takes float32. "
        f"{cure} rounding is acceptable, convert it to float32."
    )


def _who(consumer: str) -> str:
    """Return how a message names the consumer."""
    return consumer if consumer in FLOAT32_ROUTINES else f"mode {consumer!r}"


def _wider_cure(consumer: str) -> str:
    """Return the start of a message's advice: the way that loses no digits, if there is one, and then "if"."""
    if consumer == "Moments":
        return "Use cov or corr, which take float64. Or, if"
    if consumer in FLOAT32_ROUTINES:
        return "If"
    return f"Pass mode={DOUBLE_PRODUCT!r}, which takes float64. Or, if"


# Lists


def numbers_from_lists(name: str, lists: Any, names: Collection[str]) -> NDArray[Any]:
    """Return nested lists as an array of whatever type numpy finds for them. `names` are the call's arrays."""
    if name in OUTPUT_NAMES:
        raise TypeError(f"{name} is a {type(lists).__name__}, which cannot be written into. Pass a numpy array.")
    if _holds_mask(lists):
        raise TypeError(f"{name} holds a masked array, whose mask would be ignored. {numpy_mask_cure(name, names)}")
    try:
        values = np.array(lists)
    except ValueError as error:
        raise ValueError(f"{name} is a ragged list. Give all its rows the same length.") from error
    is_known = values.dtype.kind in "biufc" or dtype_name(values.dtype) in NUMBERS
    if not is_known and not (values.dtype == object and all(isinstance(x, _LISTED_NUMBERS) for x in values.flat)):
        raise TypeError(f"{name} holds {values.dtype.name} values. Pass numbers.")
    return values


def _holds_mask(lists: Any) -> bool:
    """Return whether nested lists hold a masked array at any depth."""
    kinds = set(map(type, lists))
    nested = (item for item in lists if isinstance(item, list | tuple)) if kinds & {list, tuple} else ()
    return any("Masked" in kind.__name__ for kind in kinds) or any(map(_holds_mask, nested))


@standard_arithmetic()
@np.errstate(all="ignore")
def from_lists(name: str, lists: Any, names: Collection[str], consumer: str) -> NDArray[Any]:
    """Return lists or tuples, of numbers or of arrays, as one array. `names` are the call's arrays."""
    values = numbers_from_lists(name, lists, names)
    if dtype_name(values.dtype) in WIDE_INTEGERS:
        return values.astype(integer_type(name, [values], consumer))
    widest = FLOAT64 if takes_float64(name, consumer) else FLOAT32
    if values.dtype == object:  # numpy has no type for an integer of more than 64 bits.
        _check_listed_integers(name, values.flat, widest, consumer)
        values = values.astype(complex if any(isinstance(x, complex) for x in values.flat) else float)
    elif dtype_name(values.dtype) not in WIDE_TYPES:
        return values
    elif (large := np.abs(values.real) >= 2.0 ** _SIGNIFICANT_BITS[widest]).any():
        # numpy has made floats of any integers that stood beside floats, and may have rounded them.
        _check_listed_integers(name, np.array(lists, object)[large], widest, consumer)
    if widest == FLOAT64:
        return values
    narrow = "complex64" if values.dtype.kind == "c" else "float32"
    parts = values.reshape(-1).view(FLOAT64)
    rounded = parts.astype(FLOAT32)
    for index in np.flatnonzero((rounded != parts) & ~np.isnan(parts)):
        rounded[index] = _named_float32(name, float(parts[index]), narrow, consumer)
    return rounded.view(narrow).reshape(values.shape)


def _check_listed_integers(name: str, numbers: Iterable[Any], dtype: np.dtype[Any], consumer: str) -> None:
    """Raise a ValueError if any of the numbers is an integer that `dtype` would round."""
    for item in numbers:
        number = item[()] if isinstance(item, np.ndarray) else item  # numpy does not unpack an array with no axes.
        if isinstance(number, Integral) and not _is_held(int(number), dtype):
            raise _rounded_integer(name, int(number), consumer)


def _named_float32(name: str, number: float, narrow: str, consumer: str) -> np.float32:
    """Return the float32 whose shortest decimal is this number, or refuse the number."""
    nearest = np.float32(number)
    # A decimal such as 7.038531e-26 rounds to one float32 directly, and to its neighbour by way of float64.
    for candidate in (nearest, np.nextafter(nearest, np.float32(np.inf if number > float(nearest) else -np.inf))):
        if float(np.format_float_scientific(candidate, unique=True)) == number:
            return np.float32(candidate)
    if np.isinf(nearest):
        raise ValueError(
            f"{name} holds {number!r}, which is too large for float32, and {_who(consumer)} takes float32. "
            f"{_wider_cure(consumer)} its units can change, scale its values down."
        )
    raise ValueError(
        f"{name} holds {number!r}, which float32 would round to {nearest!s}, and {_who(consumer)} takes float32. "
        f"{_wider_cure(consumer)} rounding is acceptable, pass numpy.array({name}, numpy.{narrow})."
    )


# Lazy arrays


@standard_arithmetic()
@np.errstate(all="ignore")
def checked_block(block: Any, name: str, dtype: np.dtype[Any], consumer: str, mask_cure: str) -> NDArray[Any]:
    """Return a block of a lazy array, in its own type, if `dtype` holds all its values, and otherwise refuse it.

    `dtype` was chosen before any block was seen.
    """
    if isinstance(block, np.ma.MaskedArray):
        raise TypeError(f"{name} has a block of type numpy.ma.MaskedArray, whose mask would be ignored. {mask_cure}")
    values = np.asarray(block)
    its_type = dtype_name(values.dtype)
    if its_type == dtype_name(dtype):
        return values
    if its_type not in NUMBERS:
        raise not_numbers(f"A block of {name}", values.dtype, "Convert it to float64")
    if its_type in WIDE_INTEGERS:
        check_integers(name, values)  # numpy's tests below assume that float64 holds every integer.
    if np.can_cast(values.dtype, dtype):
        return values
    if (values.dtype.kind != "c" or dtype.kind == "c") and np.array_equal(values.astype(dtype), values, equal_nan=True):
        return values
    raise TypeError(
        f"{name} is declared as {dtype}, but has a block of {its_type}, whose values would change. "
        + _wider_block_cure(
            name, common_float([FLOAT64 if its_type in WIDE_INTEGERS else values.dtype, dtype]), consumer
        )
    )


def _wider_block_cure(name: str, true_type: np.dtype[Any], consumer: str) -> str:
    """Return the advice for a lazy array whose blocks need a wider type than it declares."""
    declared = f"{name}.astype(numpy.{true_type})"
    if dtype_name(true_type) not in WIDE_TYPES or takes_float64(name, consumer):
        return f"To declare its true type, pass {declared}."
    # Dask skips a cast to the type that an array claims to have, so rounding takes two.
    rounded = f"{declared}.astype(numpy.{'complex64' if true_type.kind == 'c' else 'float32'})"
    return (
        f"Its true type is that of {declared}, and {_who(consumer)} takes float32. {_wider_cure(consumer)} rounding "
        f"is acceptable, pass {rounded}."
    )


def not_numbers(what: str, its_type: object, cure: str) -> TypeError:
    """Return the error for a column, a store or a block that does not hold numbers of a type that is taken."""
    return TypeError(f"{what} has type {its_type}, which sdgemm does not multiply. {cure}.")
