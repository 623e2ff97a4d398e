"""What a user of float-product would otherwise run: a compiled loop on a CPU, and a plain tiled kernel on a GPU.

No BLAS rounds each product to float and then sums in double, so these peers are written here, in the textbook way.
They sum from left to right, and so give float-product's bits when k is at most 4096.
"""

import ctypes
import subprocess
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...core.arithmetic import FLOAT_PRODUCT
from ...core.device import Device
from ...runtime.discovery import devices
from .cases import Case
from .contenders import Contender
from .places import Host, OpenCL

LOOP = "float-product as a compiled loop"
TILED = "float-product as a plain tiled kernel"

_COMPILER = ("cc", "-O3", "-march=native", "-ffp-contract=off", "-shared", "-fPIC")
_TERMS_PER_THREAD = 2**20  # With fewer terms than this, waking a thread would cost much of what it saves.
_TILE = 16  # the side of the tiled kernel's work-group

# The rows from `start` to `stop` are counted through the whole batch.
_LOOP_SOURCE = """
#include <stddef.h>

void multiply(size_t start, size_t stop, size_t m, size_t n, size_t k,
              const float *restrict a, const float *restrict batch_of_b, double *restrict c) {
  for (size_t i = start; i < stop; i++) {
    const float *b = batch_of_b + i / m * k * n;
    for (size_t j = 0; j < n; j++) c[i * n + j] = 0;
    for (size_t p = 0; p < k; p++)
      for (size_t j = 0; j < n; j++) c[i * n + j] += (double)(a[i * k + p] * b[p * n + j]);
  }
}
"""

_TILED_SOURCE = """
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

kernel void multiply(int m, int n, int k, global const float *a, global const float *b, global double *c) {
  local float a_tile[TILE][TILE], b_tile[TILE][TILE];
  const int x = get_local_id(0), y = get_local_id(1), j = get_global_id(0), i = get_global_id(1);
  const long item = get_global_id(2);
  double sum = 0;
  for (int start = 0; start < k; start += TILE) {
    a_tile[y][x] = i < m && start + x < k ? a[(item * m + i) * k + start + x] : 0.0f;
    b_tile[y][x] = j < n && start + y < k ? b[(item * k + start + y) * n + j] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int p = 0; p < TILE; p++) sum += (double)(a_tile[y][p] * b_tile[p][x]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (i < m && j < n) c[(item * m + i) * n + j] = sum;
}
"""


def float_product_peers(case: Case, host: Host, device: Device) -> Iterator[Contender]:
    """Yield this device's peer of float-product, if the case measures that mode and the peer can be built."""
    if not (case.all_peers and FLOAT_PRODUCT in case.modes and case.dtype == "float32"):
        return
    if device.kind == "cpu":
        if loop := compiled_loop():
            yield _threaded_loop(loop, case, host, device.compute_units)
    elif (same := _through_opencl(device)) and same.max_threads >= _TILE**2:
        yield tiled_kernel(case, host, same)


@cache
def compiled_loop() -> Any:
    """Compile the loop with the system's C compiler, and return it as a ctypes function, or None if that fails."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # Windows cannot delete a loaded library.
        source, library = Path(folder, "loop.c"), Path(folder, "loop.so")
        source.write_text(_LOOP_SOURCE)
        try:
            subprocess.run([*_COMPILER, source, "-o", library], check=True, capture_output=True)
            loop = ctypes.CDLL(str(library)).multiply
        except (OSError, subprocess.CalledProcessError):
            return None
    loop.argtypes, loop.restype = [ctypes.c_size_t] * 5 + [ctypes.c_void_p] * 3, None
    return loop


def _threaded_loop(loop: Any, case: Case, host: Host, most_threads: int) -> Contender:
    """Return the contender that shares the rows among threads. They run at once, since ctypes releases the GIL."""
    a, b = host.operands(case)
    rows = case.batch * case.m
    count = max(1, min(most_threads, rows, rows * case.n * case.k // _TERMS_PER_THREAD))
    own_share, *other_shares = pairwise(rows * index // count for index in range(count + 1))
    threads = ThreadPoolExecutor(count)

    def call() -> tuple[Any]:
        cd = np.empty((*a.shape[:-1], case.n))
        arrays = np.ascontiguousarray(a), np.ascontiguousarray(b), cd
        arguments = case.m, case.n, case.k, *(array.ctypes.data for array in arrays)
        running = [threads.submit(loop, *share, *arguments) for share in other_shares]
        try:
            loop(*own_share, *arguments)
        finally:  # Even after Ctrl-C, the arrays must outlive the threads that use them.
            for future in running:
                future.result()
        return (cd,)

    return Contender(LOOP, host, call)


def _through_opencl(device: Device) -> Device | None:
    """Return the device itself if it is an OpenCL device, or else the OpenCL device of the same name, or None."""
    if device.runtime == "opencl":
        return device
    return next((other for other in devices() if other.runtime == "opencl" and other.name == device.name), None)


def tiled_kernel(case: Case, host: Host, device: Device) -> Contender:
    """Return the tiled kernel on an OpenCL device. Row-major operands and the result are on the device beforehand."""
    import pyopencl.array

    place = OpenCL(Host(host.pool[:1], device), device)
    a, b = (pyopencl.array.to_device(place.queue, np.array(x, order="C")) for x in host.operands(case))
    cd = pyopencl.array.empty(place.queue, (*a.shape[:-1], case.n), np.float64)
    with warnings.catch_warnings(action="ignore"):  # NVIDIA's driver has remarks on every kernel.
        kernel = pyopencl.Program(place.queue.context, _TILED_SOURCE).build([f"-DTILE={_TILE}"]).multiply
    grid = -(-case.n // _TILE) * _TILE, -(-case.m // _TILE) * _TILE, case.batch
    sizes = np.int32(case.m), np.int32(case.n), np.int32(case.k)

    def call() -> tuple[Any]:
        kernel(place.queue, grid, (_TILE, _TILE, 1), *sizes, a.data, b.data, cd.data)
        return (cd,)

    return Contender(TILED, place, call)
