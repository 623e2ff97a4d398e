"""torch tensors, on the CPU or on a CUDA device."""

from functools import cache, lru_cache
from typing import Any

import torch

from ..core.layout import Layout, row_major
from ..runtime.base import Memory
from ..runtime.discovery import cuda_device
from .base import Arrays, View, check_one_place, check_same_device, too_large
from .host import HostArrays

_DTYPES = {name: getattr(torch, name) for name in ("float64", "float32", "complex128", "complex64", "int32")}


def open_torch(arrays: dict[str, Any], device: object) -> Arrays:
    place = check_one_place({name: tensor.device for name, tensor in arrays.items()})
    for name, tensor in arrays.items():
        if tensor.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                f"{name} requires grad, which this call would not track. Use sdgemm.torch.matmul, which has a "
                f"backward pass, or pass {name}.detach()."
            )
        if tensor.layout is not torch.strided or tensor.is_nested:
            raise TypeError(f"{name} is sparse or nested, and sdgemm multiplies dense tensors. Pass {name}.to_dense().")
        if tensor.is_conj():
            raise ValueError(
                f"{name} is conjugated lazily, so its memory holds other values. Pass {name}.resolve_conj()."
            )
        if tensor.is_neg():
            raise ValueError(f"{name} is negated lazily, so its memory holds other values. Pass {name}.resolve_neg().")
    if place.type == "cpu":
        return _CpuTensors(arrays, device)
    if place.type != "cuda" or torch.version.hip:
        raise ValueError(f"a is on {place}, and only CPU and NVIDIA tensors can be read. Pass a.cpu() and b.cpu().")
    return _CudaTensors(place, device)


@lru_cache(maxsize=1024)
def _layout(dtype: Any, shape: Any, strides: tuple[int, ...]) -> Layout:
    return Layout(str(dtype).removeprefix("torch."), tuple(shape), tuple(x * dtype.itemsize for x in strides))


def _address(tensor: Any, name: str) -> int:
    address: int = tensor.data_ptr()
    if not address and tensor.numel():
        raise TypeError(f"{name} is a {type(tensor).__name__} with no memory of its own. Pass a plain tensor.")
    return address


def _written(view: View) -> Any:
    torch.autograd.graph.increment_version(view.owner)  # so that autograd notices if it had saved the old values
    return view.owner


class _CpuTensors(HostArrays):
    default_device = "cpu"

    def view(self, array: Any, name: str) -> View:
        layout, address = _layout(array.dtype, array.shape, array.stride()), _address(array, name)
        return View(layout._replace(aligned=address % array.element_size() == 0), None, address, array)

    def empty(self, shape: tuple[int, ...], dtype: str) -> View:
        self.check_room(shape, dtype)
        return self.view(torch.empty(shape, dtype=_DTYPES[dtype], device="cpu"), "")

    def result(self, view: View) -> Any:
        return _written(view)


@cache
def _streams(place: Any, handle: int) -> tuple[Any, Any]:
    """Our stream and torch's for a handle. torch takes its streams from a small pool, and never destroys them."""
    device = cuda_device(place.index)
    from ..runtime.cuda import CudaStream

    def allocate(size: int) -> Memory:
        tensor = cuda_empty((size // 8 + 1,), "float64", place)
        return Memory(tensor.data_ptr(), tensor)

    return CudaStream(device, handle, allocate), torch.cuda.current_stream(place)


def current_streams(place: Any) -> tuple[Any, Any]:
    return _streams(place, torch._C._cuda_getCurrentRawStream(place.index))  # current_stream() is ten times slower.


@lru_cache(maxsize=1024)
def _steps(shape: tuple[int, ...]) -> tuple[int, ...]:
    return row_major("uint8", shape).strides


def cuda_empty(shape: tuple[int, ...], dtype: str, place: Any) -> Any:
    try:
        return torch.empty_strided(shape, _steps(shape), dtype=_DTYPES[dtype], device=place)
    except torch.OutOfMemoryError as error:
        raise too_large(shape, dtype, f"{place} has no room for it") from error


class _CudaTensors(Arrays):
    def __init__(self, place: Any, device: object) -> None:
        self.stream, self._current = current_streams(place)
        self._place, self._given = place, set[int]()
        check_same_device(self.stream.device, device)

    def view(self, array: Any, name: str) -> View:
        address = _address(array, name)
        array.record_stream(self._current)  # If another stream made it, its memory must still outlast our work.
        self._given.add(id(array))
        return View(_layout(array.dtype, array.shape, array.stride()), Memory(address), 0, array)

    def empty(self, shape: tuple[int, ...], dtype: str) -> View:
        tensor = cuda_empty(shape, dtype, self._place)
        return View(row_major(dtype, shape), Memory(tensor.data_ptr()), 0, tensor)

    def result(self, view: View) -> Any:
        return _written(view) if id(view.owner) in self._given else view.owner
