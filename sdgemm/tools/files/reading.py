"""Reads the matrix that a command-line argument names, choosing the reader by the file's first bytes and suffix."""

import os
import re
import stat
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .delimited import Labels, read_delimited
from .errors import counted, naming
from .layout import Answers
from .matrix_market import has_banner, read_matrix_market
from .rounding import Rounding
from .stored import NPY_MAGIC, NPZ_MAGIC, read_npy, read_npz, read_safetensors

_NO_ANSWERS = Answers()
_NAMED_ARRAY = re.compile(r"(.*?\.(?:npz|safetensors)):(.*)", re.IGNORECASE | re.DOTALL)
_PICKLE_MAGICS = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")


class FileMatrix(NamedTuple):
    """A matrix that was read from a file."""

    values: np.ndarray
    labels: tuple[Labels, Labels]  # the labels of the rows, and those of the columns
    rounded: int  # the number of values that rounding changed


def read_matrix(
    spec: str,
    dtype: type[np.float32] | type[np.float64],
    note: Callable[[str], None],
    answers: Answers = _NO_ANSWERS,
    keep_bfloat16: bool = False,
) -> FileMatrix:
    """Read `FILE` or `FILE:NAME` with the precision of `dtype`, telling `note` about whatever is skipped or rounded.

    numpy's narrower types are kept, and for float64 so are all integers. Mapped arrays are read-only.
    With `keep_bfloat16`, bfloat16 stays mapped too, as an array that sdgemm can multiply and numpy cannot.
    A bad file raises ValueError, MemoryError or OSError that names it.
    """
    named = None if os.path.exists(spec) else _NAMED_ARRAY.fullmatch(spec)
    path, name = (named[1], named[2] or None) if named else (spec, None)
    rounding = Rounding(dtype)
    labels: tuple[Labels, Labels] = [], []
    with naming(spec):
        head, lowered = _head(path), path.lower()
        if lowered.endswith(".safetensors"):
            values = read_safetensors(path, name, rounding, keep_bfloat16)
        elif head.startswith(_PICKLE_MAGICS) or lowered.endswith(_PICKLE_SUFFIXES):
            raise ValueError("pickles are never loaded, as they can run code; save as .npy or .safetensors")
        elif head.startswith(NPY_MAGIC) and name is None:
            values = read_npy(path, rounding)
        elif head.startswith(NPZ_MAGIC) or lowered.endswith(".npz"):
            values = read_npz(path, name, rounding)
        elif lowered.endswith(".npy"):
            raise ValueError("it does not start as a .npy file does; save it with numpy.save, or rename it")
        elif lowered.removesuffix(".gz").endswith((".mtx", ".mm")) or has_banner(path):
            values = read_matrix_market(path, rounding, answers.sum_duplicates)
        else:
            values, labels = read_delimited(path, rounding, lambda message: note(f"{spec}: {message}"), answers)
    if rounding.changed:
        note(f"{spec}: rounded {rounding.changed:,} of {counted(values.size, 'value')} to {rounding.dtype}")
    return FileMatrix(values, labels, rounding.changed)


def _head(path: str) -> bytes:
    """Return the file's first bytes, after checking that it is a regular file and is not empty."""
    # Opening a pipe can block for ever, and every reader maps the file or passes over it more than once.
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ValueError(f"it is {'a folder' if os.path.isdir(path) else 'a pipe or device'}; name a regular file")
    with open(path, "rb") as stream:
        head = stream.read(len(NPY_MAGIC))
    if not head:
        raise ValueError("the file is empty; export the matrix again")
    return head
