"""Reads the binary formats: NumPy's .npy files, .npz archives of them, and safetensors."""

import json
import lzma
import math
import os
import textwrap
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Sequence
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from .errors import COMPLEX_REFUSAL, excerpt
from .rounding import CHUNK_VALUES, Rounding, Shape, StorageOrder
from .short_floats import BFLOAT16, SHORT_FLOATS, widened

NPY_MAGIC, NPZ_MAGIC = b"\x93NUMPY", b"PK\x03\x04"
# zipfile raises RuntimeError for encrypted members and unknown kinds of compression.
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)
# NumPy evaluates the header as a Python literal and lets the parser's own errors through.
_HEADER_ERRORS = (ValueError, TypeError, SyntaxError, LookupError, RecursionError, tokenize.TokenError)
_LENGTH_BYTES = 8  # the size of the field that starts a safetensors file and gives its header's length
_SAFETENSORS_TYPES: dict[str, np.dtype] = {
    "BOOL": np.dtype(np.bool_),
    "BF16": np.dtype("<u2"),  # This and the float8 types are mapped as integers, and then decoded.
    "F8_E4M3": np.dtype(np.uint8),
    "F8_E5M2": np.dtype(np.uint8),
    **{f"F{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    **{f"I{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"U{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
}


def read_safetensors(path: str, name: str | None, rounding: Rounding, keep_bfloat16: bool) -> np.ndarray:
    """Map a tensor of a safetensors file. Float8 is widened to float32, and so is bfloat16 unless it is to be kept."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, framework="numpy") as tensors:
            names = sorted(tensors.keys())
    except SafetensorError as error:
        raise ValueError(f"the file is truncated or damaged ({error}); copy or save it again") from error
    # safetensors has checked every shape and offset. It returns only copies, so the tensor is mapped here instead.
    with open(path, "rb") as stream:
        header_size = int.from_bytes(stream.read(_LENGTH_BYTES), "little")
        entry = json.loads(stream.read(header_size))[_choose_name(names, name)]
    if entry["dtype"].startswith("C"):
        raise ValueError(COMPLEX_REFUSAL)
    if entry["dtype"] not in _SAFETENSORS_TYPES:
        raise ValueError(f"the type {entry['dtype']} is not supported; save the tensor as float32")
    offset = _LENGTH_BYTES + header_size + entry["data_offsets"][0]
    values = _mapped(path, offset, _SAFETENSORS_TYPES[entry["dtype"]], tuple(entry["shape"]), "C", rounding)
    if entry["dtype"] == "BF16" and keep_bfloat16:
        return values.view(BFLOAT16)
    return widened(values, entry["dtype"]) if entry["dtype"] in SHORT_FLOATS else values


def read_npy(path: str, rounding: Rounding) -> np.ndarray:
    with open(path, "rb") as stream:
        dtype, shape, order = _read_header(stream, os.path.getsize(path))
        return _mapped(path, stream.tell(), dtype, shape, order, rounding)


def read_npz(path: str, name: str | None, rounding: Rounding) -> np.ndarray:
    """Load a member of an archive. It cannot be mapped, because zip does not align it and may compress it."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [member.removesuffix(".npy") for member in archive.namelist() if member.endswith(".npy")]
            if name is None and {"format", "shape", "data"} <= set(names):
                raise ValueError("it holds a SciPy sparse matrix; save it with scipy.io.mmwrite, or save .toarray()")
            member = archive.getinfo(_choose_name(names, name) + ".npy")
            with archive.open(member) as stream:
                dtype, shape, order = _read_header(stream, member.file_size)
                pieces = iter(lambda: stream.read(CHUNK_VALUES * dtype.itemsize), b"")
                array = rounding.assemble((np.frombuffer(piece, dtype) for piece in pieces), dtype, shape, order)
                if stream.tell() != member.file_size:
                    raise EOFError("the array ends early")
                return array
    except _ARCHIVE_ERRORS as error:
        raise ValueError(f"the archive is truncated or damaged ({error}); copy or save it again") from error


def _read_header(stream: IO[bytes], file_size: int) -> tuple[np.dtype, Shape, StorageOrder]:
    """Read the header, and check it against the size of the file before any data is touched."""
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy warns about files from Python 2.
            major, _ = npy_format.read_magic(stream)
            # Version 3 differs from 2 only in how it encodes the field names of records.
            parse = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
            shape, fortran_order, dtype = parse(stream)
        if not all(0 <= length < 2**63 for length in shape):
            raise ValueError(shape)
    except _HEADER_ERRORS as error:
        raise ValueError("the .npy header is truncated or damaged; save it again with numpy.save") from error
    _require_real(dtype)
    needed, present = math.prod(shape) * dtype.itemsize, file_size - stream.tell()
    if present < needed:
        cause = f"shape {shape} of {dtype.name} takes {needed:,} bytes and only {present:,} are there"
        raise ValueError(f"truncated: {cause}; copy or save the file again")
    if present > needed:
        raise ValueError(f"{present - needed:,} bytes follow the array of shape {shape}; save one array to a file")
    return dtype, tuple(map(int, shape)), "F" if fortran_order else "C"


def _require_real(dtype: np.dtype) -> None:
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which are never loaded; save array.astype('float32')")
    if dtype.kind == "c":
        raise ValueError(COMPLEX_REFUSAL)
    if dtype.kind == "V" and dtype.names is None:
        raise ValueError("it holds untyped bytes, which is how numpy.save stores bfloat16; use .safetensors or float32")
    if dtype.kind not in "fiub":
        raise ValueError(f"its type is {dtype}, not real numbers; save a plain numeric array")


def _choose_name(names: Sequence[str], wanted: str | None) -> str:
    """Return the name of the array to read: the one that is wanted, or else the file's only one."""
    if not names:
        raise ValueError("it holds no arrays; save the matrix with numpy.save, or export it as .csv")
    if wanted is None and len(names) == 1:
        return names[0]
    if wanted is not None and wanted in names:
        return wanted
    listed = textwrap.shorten(", ".join(map(repr, names)), 400, placeholder=" and more")
    cause = f"it holds {len(names)} arrays" if wanted is None else f"no array is named {excerpt(wanted)}"
    raise ValueError(f"{cause}; write FILE:NAME with one of {listed}")


def _mapped(
    path: str, offset: int, dtype: np.dtype, shape: Shape, order: StorageOrder, rounding: Rounding
) -> np.ndarray:
    """Return the array at this offset in the file, as a read-only memory map unless it has to be rounded."""
    flat = np.memmap(path, dtype, "r", offset, math.prod(shape)) if all(shape) else np.empty(0, dtype)
    return rounding.apply(flat, shape, order)
