"""torch tensors, on the CPU or on a CUDA device."""

from functools import cache, lru_cache
from typing import Any

import torch

from ..core.layout import Layout, row_major
from ..runtime.base import Address
from ..runtime.discovery import cuda_device
from ..runtime.fork import check_not_forked
from ..runtime.native import threads
from . import rule
from .base import OUTPUT_NAMES, Arrays, check_one_place, check_same_device, too_large
from .host import HostArrays, placement
from .integers import device_integers, host_integers
from .source import Source
from .torch_tracking import CURE, refuse_fake, refuse_tracked
from .torch_unofficial import current_raw_stream, is_watched

_DTYPES = {
    name: getattr(torch, name) for name in ("float64", "float32", "complex128", "complex64", "int32", "int64", "uint8")
}
_WIDE_INTEGERS = {getattr(torch, name): name for name in rule.WIDE_INTEGERS}


def open_torch(given: dict[str, Any], device: object, consumer: str) -> Arrays:
    if is_watched():
        refuse_tracked(given)
    place, offsets, signature, integers = None, [0], list[Any](), list[str]()
    for name, tensor in given.items():
        if place is None:
            place = tensor.device
        elif tensor.device != place:
            check_one_place({name: tensor.device for name, tensor in given.items()})
        _check(name, tensor)
        dtype = tensor.dtype
        if dtype in _WIDE_INTEGERS and rule.holds_wide_integers(name, _WIDE_INTEGERS[dtype], consumer):
            integers.append(name)
        offsets.append(address := tensor.data_ptr())
        signature += name, tensor.shape, tensor.stride(), dtype, address % tensor.element_size(), not address
    assert place
    if place.type == "cpu":
        tensors = _CpuTensors(given, offsets, (*signature, placement(device), threads.limit.value))
        for name in integers:
            tensors.read_as_floats(name, consumer)
        return tensors
    if place.type != "cuda" or torch.version.hip:
        raise ValueError(f"{name} is on {place}, and only CPU and NVIDIA tensors can be read. Pass {name}.cpu().")
    if integers:
        return open_torch(given | {name: _widened(name, given[name], consumer) for name in integers}, device, consumer)
    return _CudaTensors(given, offsets, (*signature, place), device)


def _widened(name: str, tensor: Any, consumer: str) -> Any:
    """Return a float64 copy of a CUDA tensor of wide integers."""
    tensor.record_stream(torch.cuda.current_stream(tensor.device))  # Its memory must outlast the conversion.
    dtype = _WIDE_INTEGERS[tensor.dtype]
    return device_integers(name, tensor, dtype, consumer, torch.Tensor.double, lambda x: x.cpu().numpy())


def _check(name: str, tensor: Any) -> None:
    if type(tensor) is not torch.Tensor:
        refuse_fake(name, tensor)
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(f"{name} requires grad, which this call would not track. {CURE}, or pass {name}.detach().")
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise TypeError(f"{name} is sparse or nested, and sdgemm multiplies dense tensors. Pass {name}.to_dense().")
    if tensor.is_conj():
        raise ValueError(f"{name} is conjugated lazily, so its memory holds other values. Pass {name}.resolve_conj().")
    if tensor.is_neg():
        raise ValueError(f"{name} is negated lazily, so its memory holds other values. Pass {name}.resolve_neg().")


class _Tensors(Arrays):
    def __init__(self, given: dict[str, Any], offsets: list[int], signature: tuple[Any, ...]) -> None:
        self._given, self.buffers, self.offsets, self.signature = given, [None, *given.values()], offsets, signature

    def layout(self, slot: int) -> Layout:
        name, tensor = list(self._given.items())[slot - 1]
        if not tensor.data_ptr() and tensor.numel():
            raise TypeError(f"{name} is a {type(tensor).__name__} with no memory of its own. Pass a plain tensor.")
        size = tensor.element_size()
        dtype, strides = str(tensor.dtype).removeprefix("torch."), tuple(x * size for x in tensor.stride())
        return Layout(dtype, tuple(tensor.shape), strides, aligned=tensor.data_ptr() % size == 0)

    def is_writable(self, slot: int) -> bool:
        return True

    def new(self, shape: tuple[int, ...], dtype: str) -> Any:
        tensor = _empty(shape, dtype, next(iter(self._given.values())).device)
        self.buffers.append(tensor)
        self.offsets.append(tensor.data_ptr())
        return tensor

    def deliver(self, array: Any, is_new: bool) -> Any:
        if not is_new:
            torch.autograd.graph.increment_version(array)  # so that autograd notices if it had saved the old values
        return array


class _CpuTensors(_Tensors, HostArrays):
    default_device = "cpu"

    def read_as_floats(self, name: str, consumer: str) -> None:
        """Put the floats that the rule chooses in the place of a tensor of wide integers."""
        slot = list(self._given).index(name) + 1
        self.layout(slot)  # This refuses a tensor with no memory of its own.
        written = (x for key, x in self._given.items() if key in OUTPUT_NAMES and x.dtype in _DTYPES.values())
        floats = host_integers(name, self._given[name].numpy(), consumer, (x.detach().numpy() for x in written))
        if isinstance(floats, Source):
            self._fetched = {**self._fetched, slot: floats.layout}
            self.buffers[slot], self.offsets[slot] = floats, 0
        else:
            self._given = self._given | {name: (tensor := torch.from_numpy(floats))}
            self.buffers[slot], self.offsets[slot] = tensor, tensor.data_ptr()
        self.signature = self.signature, self.layout(slot)

    def layout(self, slot: int) -> Layout:
        return self._fetched.get(slot) or super().layout(slot)


class _CudaTensors(_Tensors):
    def __init__(self, given: dict[str, Any], offsets: list[int], signature: tuple[Any, ...], device: object) -> None:
        check_not_forked()
        super().__init__(given, offsets, signature)
        self.stream, current = _streams(signature[-1], current_raw_stream(signature[-1].index))
        check_same_device(self.stream.device, device)
        for tensor in given.values():
            tensor.record_stream(current)  # If another stream made it, its memory must still outlast our work.


@cache
def _streams(place: Any, handle: int) -> tuple[Any, Any]:
    """Our stream and torch's for a handle. torch takes its streams from a small pool, and never destroys them."""
    device = cuda_device(place.index)
    from ..runtime.cuda.stream import CudaStream

    def allocate(size: int) -> Address:
        return Address(tensor := _empty((size,), "uint8", place), tensor.data_ptr())

    return CudaStream(device, handle, allocate), torch.cuda.current_stream(place)


@lru_cache(maxsize=1024)
def _steps(shape: tuple[int, ...]) -> tuple[int, ...]:
    return row_major("uint8", shape).strides


def _empty(shape: tuple[int, ...], dtype: str, place: Any) -> Any:
    try:
        return torch.empty_strided(shape, _steps(shape), dtype=_DTYPES[dtype], device=place)
    except torch.OutOfMemoryError as error:
        raise too_large(shape, dtype, f"{place} has no room for it") from error
