"""Arrays of any other library that speaks DLPack or __cuda_array_interface__."""

from typing import Any

import numpy as np

from ..runtime.discovery import cuda_device
from .base import Arrays, check_one_place
from .host import HostArrays

_HOST, _CUDA = (1, 3), (2, 13)  # DLPack's device types: plain and pinned; plain and managed


def open_foreign(given: dict[str, Any], device: object, consumer: str) -> Arrays:
    if check_one_place({name: _place(array, name) for name, array in given.items()}) == "cpu":
        return _ForeignHostArrays(given, device, consumer)
    cuda_device(0)  # for its error, if the extra or the driver is missing
    from .foreign_cuda import ForeignCudaArrays

    return ForeignCudaArrays(given, device)


def _place(array: Any, name: str) -> str:
    kind = int(array.__dlpack_device__()[0]) if hasattr(array, "__dlpack__") else _CUDA[0]
    if kind not in (*_HOST, *_CUDA):
        raise ValueError(f"{name} is on a device of DLPack type {kind}. Pass an array on the CPU or a CUDA device.")
    return "cpu" if kind in _HOST else "cuda"


class _ForeignHostArrays(HostArrays):
    """Results are of the inputs' kind if that has an array namespace to make them with, and numpy's otherwise."""

    default_device = "cpu"

    def __init__(self, given: dict[str, Any], device: object, consumer: str) -> None:
        if places := {name: array.device for name, array in given.items() if hasattr(array, "device")}:
            check_one_place(places)
        super().__init__({name: _shared(array, name) for name, array in given.items()}, device, consumer)
        self._like = next(iter(given.values()))

    def deliver(self, array: Any, is_new: bool) -> Any:
        if not (is_new and hasattr(self._like, "__array_namespace__")):
            return array
        result = self._like.__array_namespace__().from_dlpack(array)
        return result.to_device(self._like.device) if hasattr(result, "to_device") else result


def _shared(array: Any, name: str) -> Any:
    try:
        return np.from_dlpack(array)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"{name} cannot be read through DLPack ({error}). Convert the arrays to numpy's.") from error
