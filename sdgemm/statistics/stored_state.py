"""Writes and reads the state that the pickle of a Moments or a Gram holds.

Format 2 has one string of bytes and its CRC-32. The bytes are a line of JSON, which ends with each array's type and
shape, and then the arrays' elements in row-major order. So no bit of the state is interpreted, by numpy or by us,
before it has been checked. numpy.load is avoided, because under Python 3.11 it can fail in one of several threads.
"""

import json
import zlib
from collections.abc import Callable, Iterable
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FORMAT_VERSION = 2

Contents = tuple[dict[str, Any], list[NDArray[Any]]]  # plain values by name, and arrays


def packed(values: dict[str, Any], arrays: Iterable[NDArray[Any]]) -> dict[str, Any]:
    """Return the state to pickle, in the current format."""
    arrays = list(arrays)
    header = json.dumps([values, [(array.dtype.str, array.shape) for array in arrays]])
    contents = b"".join([header.encode(), b"\n", *(array.tobytes() for array in arrays)])
    return {"format_version": _FORMAT_VERSION, "contents": contents, "checksum": zlib.crc32(contents)}


def unpacked(name: str, stored: Any, from_format_1: Callable[[dict[str, Any]], Contents]) -> Contents:
    """Return the values and arrays that `packed` was given, or raise a ValueError if they fail their checksum.

    `name` is the class's, for messages. Format 1 has no checksum, and `from_format_1` reads it.
    """
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if version == 1 and "checksum" not in stored:
        return from_format_1(stored)
    if isinstance(version, int) and version > _FORMAT_VERSION:
        raise ValueError(f"This {name} was stored in format {version}, or is damaged. Upgrade sdgemm to read it.")
    contents = stored.get("contents") if version == _FORMAT_VERSION else None
    if not isinstance(contents, bytes) or zlib.crc32(contents) != stored.get("checksum"):
        raise ValueError(
            f"This stored {name} is damaged: it fails its checksum. Load another copy, or sum the rows again."
        )
    start, arrays = contents.index(b"\n") + 1, []
    values, layouts = json.loads(contents[:start])
    for dtype, shape in layouts:
        arrays.append(np.frombuffer(contents, dtype, prod(shape), start).reshape(shape).copy())
        start += arrays[-1].nbytes
    return values, arrays
