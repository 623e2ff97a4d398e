"""The calls that are timed against each other on a product: sdgemm's, and those of other libraries."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import suppress
from ctypes.util import find_library
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arithmetic import DOUBLE_PRODUCT
from ...core.choices import Mode
from ...core.device import Device
from ...core.errors import DeviceError
from ...gemm.functions import explain, sdgemm
from .cases import Case
from .places import Host, OpenCL, Place, Torch

BASELINE = "convert, DGEMM, round"
_CHUNK = 2**17  # the elements that the chunked peer converts at a time: a megabyte of float64


@dataclass(frozen=True)
class Contender:
    """One call to be timed, already bound to its operands."""

    name: str
    place: Place
    call: Callable[[], tuple[Any, ...]]  # returns the results, with the most accurate first
    mode: Mode | None = None  # sdgemm's mode, or None for a peer or another routine
    working_bytes: int | None = None  # its working memory as planned, for places that cannot measure it
    is_baseline: bool = False


def ours(case: Case, place: Place, mode: Mode, path: Any = None) -> Contender:
    """Return the contender that calls `sdgemm`. `path` forces a kernel family."""
    a, b = place.operands(case)
    device = place.call_device
    plan = explain(a, b, mode=mode, device=device, path=path)
    name = f"sdgemm {mode} ({plan.path})"
    return Contender(name, place, lambda: sdgemm(a, b, mode=mode, device=device, path=path), mode, plan.footprint.total)


def numpy_peers(case: Case, host: Host) -> Iterator[Contender]:
    """Yield the peers that run on the host's CPU, with the baseline first."""
    a, b = host.operands(case)

    def rounded(cd: Any) -> tuple[Any, Any]:
        return cd, cd.astype(np.float32)

    yield Contender(BASELINE, host, lambda: rounded(a.astype(np.float64) @ b.astype(np.float64)), is_baseline=True)
    if DOUBLE_PRODUCT in case.modes:
        yield Contender("the same, in chunks", host, lambda: _in_chunks(a, b))
    if case.all_peers:
        wide = a.astype(np.float64), b.astype(np.float64)
        yield Contender("DGEMM alone", host, lambda: (wide[0] @ wide[1],))
        yield Contender("SGEMM", host, lambda: (a @ b,))
        with suppress(ImportError):
            if case.batch == 1:
                yield _numkong(a, b, host)


def _in_chunks(a: Any, b: Any) -> tuple[Any, Any]:
    """Return CD and C as the baseline does, but convert the operands one cache-sized piece at a time.

    The pieces are cut along the axis that makes the operands large.
    """
    *_, m, k = a.shape
    n = b.shape[-1]
    least = 256 if min(m, n, k) >= 256 else 1  # A thinner piece of a large product would starve DGEMM.
    if a.ndim == 2 and (k > m or (k == m and a.strides[0] < a.strides[1])):
        length, cd = max(least, _CHUNK // (m + n)), np.zeros((m, n))
        for start in range(0, k, length):
            cd += a[:, start : start + length].astype(np.float64) @ b[start : start + length].astype(np.float64)
        return cd, cd.astype(np.float32)
    cd, c = (np.empty((*a.shape[:-1], n), dtype) for dtype in (np.float64, np.float32))
    whole_b = b.astype(np.float64) if a.ndim == 2 else None
    length = max(least, _CHUNK // (k + n)) if a.ndim == 2 else max(1, _CHUNK // (m * k + k * n + m * n))
    for start in range(0, len(a), length):
        piece = slice(start, start + length)
        np.matmul(a[piece].astype(np.float64), b[piece].astype(np.float64) if whole_b is None else whole_b, cd[piece])
        c[piece] = cd[piece]
    return cd, c


def _numkong(a: Any, b: Any, host: Host) -> Contender:
    import numkong

    assert host.call_device
    threads = host.call_device.compute_units

    def call() -> tuple[Any, Any]:
        packed = numkong.dots_pack(np.ascontiguousarray(b.T))
        cd = np.asarray(numkong.dots_packed(np.ascontiguousarray(a), packed, threads=threads))
        return cd, cd.astype(np.float32)

    return Contender("NumKong", host, call)


def torch_peers(case: Case, place: Torch) -> Iterator[Contender]:
    """Yield the peers that run on a GPU through torch, with the baseline first."""
    a, b = place.operands(case)
    yield Contender(BASELINE, place, lambda: ((cd := a.double() @ b.double()), cd.float()), is_baseline=True)
    if case.all_peers:
        wide = a.double(), b.double()
        yield Contender("DGEMM alone", place, lambda: (wide[0] @ wide[1],))
        yield Contender("SGEMM", place, lambda: (a @ b,))


def torch_round_trip(case: Case, host: Host, gpu: Torch) -> Contender:
    """Return the baseline for numpy arrays on a GPU, whose time includes the copies there and back."""
    import torch

    a, b = host.operands(case)

    def call() -> tuple[Any, Any]:
        cd = torch.from_numpy(a).to(gpu.place).double() @ torch.from_numpy(b).to(gpu.place).double()
        return cd.cpu().numpy(), cd.float().cpu().numpy()

    return Contender(BASELINE, host, call, is_baseline=True)


def clblast_peers(case: Case, host: Host, device: Device) -> Iterator[Contender]:
    """Yield CLBlast's untuned DGEMM, if it can run the case. Its float64 operands are on the device beforehand."""
    if not (case.all_peers and case.batch == 1 and device.id.startswith("opencl:")):
        return
    try:
        dgemm = ctypes.CDLL(find_library("clblast") or "libclblast.so.1").CLBlastDgemm
    except OSError:
        return
    import pyopencl.array

    place = OpenCL(Host(host.pool[:1], device), device)
    a, b = (pyopencl.array.to_device(place.queue, np.array(x, np.float64, order="C")) for x in host.operands(case))
    cd = pyopencl.array.to_device(place.queue, np.zeros((case.m, case.n)))
    size, handle, real = ctypes.c_size_t, ctypes.c_void_p, ctypes.c_double

    def matrix(array: Any) -> tuple[Any, ...]:
        return handle(array.data.int_ptr), size(0), size(array.shape[1])

    def call() -> tuple[Any]:
        row_major, as_is, queue = 101, 111, ctypes.byref(handle(place.queue.int_ptr))
        sizes = size(case.m), size(case.n), size(case.k)
        if code := dgemm(
            row_major, as_is, as_is, *sizes, real(1), *matrix(a), *matrix(b), real(0), *matrix(cd), queue, None
        ):
            raise DeviceError(f"CLBlast's DGEMM failed with status {code}.")
        return (cd,)

    yield Contender("CLBlast DGEMM alone", place, call)
