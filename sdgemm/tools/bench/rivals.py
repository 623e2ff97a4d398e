"""Optional peers from two CPU libraries: BLIS's mixed-type gemm, and MKL's DGEMM."""

import ctypes
from collections.abc import Iterator
from ctypes.util import find_library
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.device import Device
from .cases import Case
from .contenders import Contender
from .places import Host

BLIS = "BLIS, float32 in, float64 out"
MKL = "MKL's DGEMM alone"

_BLIS_TYPES = {"float32": 0, "float64": 2}  # BLIS_FLOAT and BLIS_DOUBLE in blis.h
# Room for BLIS's matrix descriptor, obj_t, which only BLIS reads. It takes under 256 bytes in versions 0.9 and 2.0.
_BlisObject = ctypes.c_uint64 * 128


def rival_peers(case: Case, host: Host, device: Device) -> Iterator[Contender]:
    """Yield BLIS and MKL, each if it is installed and can run the case. They get as many threads as the device has."""
    if not (case.all_peers and device.kind == "cpu" and case.dtype == "float32"):
        return
    if case.batch == 1 and (blis := find_blis()):
        a, b = host.operands(case)
        blis.set_threads(device.compute_units)
        yield Contender(BLIS, host, lambda: (blis.multiply(a, b),))
    if torch := _torch_with_mkl():
        wide_a, wide_b = (torch.from_numpy(x.astype(np.float64)) for x in host.operands(case))
        torch.set_num_threads(device.compute_units)
        yield Contender(MKL, host, lambda: (wide_a @ wide_b,))


def _torch_with_mkl() -> Any:
    """Return the torch module if it is installed and multiplies matrices on the CPU with MKL, and otherwise None."""
    try:
        import torch
    except ImportError:
        return None
    return torch if torch.backends.mkl.is_available() else None


class Blis:
    """The BLIS library, called through its object interface, which alone lets the matrices differ in type."""

    def __init__(self, path: str) -> None:
        self._library = library = ctypes.CDLL(path)
        library.bli_info_get_version_str.restype = library.bli_info_get_int_type_size_str.restype = ctypes.c_char_p
        self.version: str = library.bli_info_get_version_str().decode()
        # The width of BLIS's sizes and strides is chosen when it is built.
        integer = ctypes.c_int32 if library.bli_info_get_int_type_size_str() == b"32" else ctypes.c_int64
        pointer = ctypes.c_void_p
        for function, arguments in (
            (library.bli_obj_create_with_attached_buffer, [ctypes.c_int, *[integer, integer, pointer] * 2]),
            (library.bli_gemm, [pointer] * 5),
            (library.bli_thread_set_num_threads, [integer]),
        ):
            function.argtypes, function.restype = arguments, None
        self._one, self._zero = (ctypes.byref(ctypes.c_char.in_dll(library, x)) for x in ("BLIS_ONE", "BLIS_ZERO"))

    def set_threads(self, count: int) -> None:
        self._library.bli_thread_set_num_threads(count)

    def multiply(self, a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float64]:
        """Return the float64 product of two float32 matrices.

        BLIS computes in the precision recorded in the result's descriptor, which by default is that of its elements.
        """
        cd = np.empty((len(a), b.shape[1]))
        self._library.bli_gemm(self._one, self._describe(a), self._describe(b), self._zero, self._describe(cd))
        return cd

    def _describe(self, matrix: NDArray[Any]) -> Any:
        """Return an obj_t that points at the matrix's own memory."""
        descriptor = _BlisObject()
        strides = (stride // matrix.itemsize for stride in matrix.strides)
        self._library.bli_obj_create_with_attached_buffer(
            _BLIS_TYPES[matrix.dtype.name], *matrix.shape, matrix.ctypes.data, *strides, descriptor
        )
        return descriptor


@cache
def find_blis() -> Blis | None:
    """Return BLIS, or None if it is not installed, lacks the object interface, or does not compute in float64."""
    if not (path := find_library("blis")):
        return None
    try:
        blis = Blis(path)
    except (OSError, AttributeError, ValueError):  # ctypes raises the last two for a missing function or variable.
        return None
    # Each of these products needs 47 bits, and their sum 48, so only float64 arithmetic gets the result exactly.
    value = 1 + 2.0**-23
    matrix = np.full((3, 3), value, np.float32)
    return blis if (blis.multiply(matrix, matrix) == 3 * value * value).all() else None
