"""Reads the arrays of any other library that offers DLPack or the CUDA Array Interface."""

from typing import Any

import numpy as np

from ..runtime.discovery import cuda_device
from .base import Arrays, check_one_place
from .host import HostArrays

_HOST = (1, 3)  # DLPack's device types for plain and pinned host memory
_CUDA = (2, 13)  # DLPack's device types for plain and managed CUDA memory


def open_foreign(given: dict[str, Any], device: object, consumer: str) -> Arrays:
    """Open such arrays, which must be all in host memory or all in CUDA memory."""
    if check_one_place({name: _place(array, name) for name, array in given.items()}) == "cpu":
        return _ForeignHostArrays(given, device, consumer)
    cuda_device(0)  # If the cuda extra or the driver is missing, this raises a DeviceError that says what to install.
    from .foreign_cuda import ForeignCudaArrays

    return ForeignCudaArrays(given, device)


def _place(array: Any, name: str) -> str:
    """Return "cpu" or "cuda" for where an array lies, or refuse an array on any other device."""
    kind = int(array.__dlpack_device__()[0]) if hasattr(array, "__dlpack__") else _CUDA[0]
    if kind not in (*_HOST, *_CUDA):
        raise ValueError(f"{name} is on a device of DLPack type {kind}. Pass an array on the CPU or a CUDA device.")
    return "cpu" if kind in _HOST else "cuda"


class _ForeignHostArrays(HostArrays):
    """Another library's arrays in host memory, read through numpy views.

    Results are that library's arrays if it has an array namespace to make them with, and numpy's otherwise.
    """

    default_device = "cpu"

    def __init__(self, given: dict[str, Any], device: object, consumer: str) -> None:
        if places := {name: array.device for name, array in given.items() if hasattr(array, "device")}:
            check_one_place(places)
        super().__init__({name: _numpy_view(array, name) for name, array in given.items()}, device, consumer)
        self._like = next(iter(given.values()))

    def deliver(self, array: Any, is_new: bool) -> Any:
        if not (is_new and hasattr(self._like, "__array_namespace__")):
            return array
        result = self._like.__array_namespace__().from_dlpack(array)
        return result.to_device(self._like.device) if hasattr(result, "to_device") else result


def _numpy_view(array: Any, name: str) -> Any:
    """Return a numpy view of an array's memory."""
    try:
        return np.from_dlpack(array)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"{name} cannot be read through DLPack ({error}). Convert the arrays to numpy's.") from error
