"""Defines a struct once for both Python and the kernels, and holds the structs and codes that every kernel may use.

Python packs and sizes a struct through ctypes. A kernel gets its C declaration from a generated header.
"""

import ctypes
from collections.abc import Iterable, Mapping
from ctypes import Structure, c_double, c_int16, c_int32, c_int64, c_uint16, c_uint32
from typing import Any

_C_TYPES = {c_double: "double", c_int64: "Index", c_int32: "int", c_uint32: "unsigned"}
_C_TYPES |= {c_int16: "short", c_uint16: "unsigned short"}


def declare(name: str, kind: Any) -> str:
    """Return the C declaration of a field of a ctypes type."""
    if issubclass(kind, ctypes.Array):
        return declare(f"{name}[{kind._length_}]", kind._type_)
    return f"{_C_TYPES.get(kind, kind.__name__)} {name};"


def define_struct(name: str, alignment: int = 0, /, **fields: Any) -> Any:
    """Return a ctypes structure with these fields. Its attribute `declaration` is the same struct in C."""
    attribute = f"__attribute__((aligned({alignment}))) " if alignment else ""
    declaration = f"typedef struct {attribute}{{ {' '.join(map(declare, fields, fields.values()))} }} {name};"
    return type(name, (Structure,), {"_fields_": list(fields.items()), "__slots__": (), "declaration": declaration})


def codes(names: Iterable[str], prefix: str = "") -> dict[str, int]:
    """Return a macro for each name, whose value is its position. So "inner-product" becomes INNER_PRODUCT."""
    return {prefix + name.upper().replace("-", "_"): code for code, name in enumerate(names)}


def header_of(macros: Mapping[str, int | str], structs: Iterable[Any] = ()) -> str:
    """Return C source that defines the macros and then declares the structs."""
    lines = (f"#define {name} {value if isinstance(value, str) else int(value)}" for name, value in macros.items())
    return "\n".join((*lines, *(struct.declaration for struct in structs), ""))


# The element types that a kernel can read. It knows each by its position here, and relies on their order.
ELEMENTS: tuple[str, ...] = ("float32", "float16", "bfloat16", "int16", "uint16", "int8", "uint8", "bool", "float64")
ELEMENTS += ("complex64", "complex128", "int64")
# A kernel sees these for an array of a type that it must know for itself, and for an array that was left out.
OTHER_ELEMENT, ABSENT = len(ELEMENTS), -1

DIGITS = 19  # A superaccumulator has this many digits of 32 bits (kernels/common/superaccumulator.cl).
# The lower half of `infinities` counts the positive infinities, and the upper half the negative. NaN counts in both.
Superaccumulator = define_struct("Superaccumulator", digit=c_int64 * DIGITS, infinities=c_int64)

# The native engine reads a list of these (kernels/native/engine.c). Each is followed by its kernel's struct.
MOST_BUFFERS, MOST_ARGUMENT_BYTES = 12, 1024
NativeLaunch = define_struct(
    "NativeLaunch",
    kernel=c_int64,  # the entry point's address
    workers=c_int32,
    argument_bytes=c_int32,
    scalar_bytes=c_int32,  # how much of the struct's start is to be replaced by the call's scalars
    buffers=c_int32,
    slots=c_int32 * MOST_BUFFERS,
)

# A small call that the engine can repeat by itself (calls/shortcut.py). It has at most so many slots, and at most so
# many bytes in any one array and in its working memory.
SHORTCUT_SLOTS, SHORTCUT_BYTES = 8, 1 << 20
Shortcut = define_struct(
    "Shortcut",
    work_bytes=c_int32,
    written=c_uint32,  # a bit for the slot of each argument that is written
    new_arrays=c_int32,
    results=c_int32,
    result_slots=c_int32 * SHORTCUT_SLOTS,  # 0 for a result that is None
)

SHARED_HEADER = header_of(codes(ELEMENTS) | {"ABSENT": ABSENT, "DIGITS": DIGITS}, [Superaccumulator])
ENGINE_HEADER = header_of(
    {"MOST_ARGUMENT_BYTES": MOST_ARGUMENT_BYTES, "SHORTCUT_SLOTS": SHORTCUT_SLOTS, "SHORTCUT_BYTES": SHORTCUT_BYTES},
    [NativeLaunch, Shortcut],
)
