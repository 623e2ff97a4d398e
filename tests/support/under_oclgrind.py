"""Runs one kernel family on Oclgrind's device: oclgrind python -m tests.support.under_oclgrind FAMILY [FAULT]"""

import sys
from dataclasses import replace
from itertools import cycle

import numpy as np
import pyopencl as cl

from sdgemm import blas, cov, gram, int8_gemm, matmul, reference, sqdist
from sdgemm.calls.call import call
from sdgemm.calls.options import Options
from sdgemm.core.arithmetic import CORRECTLY_ROUNDED, DOUBLE_PRODUCT, GROUP, INTEGER, LONG_SLICE, MODES, SEGMENT
from sdgemm.gemm.exact_sums import UnroundedProduct
from sdgemm.gemm.families import Direct, Mfma, Mma, OnInt8, PackedCpu, PackedGpu, PackedTensor, Tensor, Thin, Wgmma
from sdgemm.gemm.planning import first_use
from sdgemm.runtime import sources
from sdgemm.runtime.opencl.devices import describe
from tests.support.bits import assert_same_bits, rough, signed
from tests.support.exact_buffers import multiply_in, on_device, on_host
from tests.support.extent import LONG
from tests.support.planted import Fault
from tests.support.strategies import LAYOUTS

# A run is a configuration and its (batch, m, n, k). The sizes are odd, and most cross a tile's edge.
RUNS = {
    "direct": (
        Direct(tile_rows=16, tile_columns=16, tile_k=16, stages=2, rows_per_thread=2, columns_per_thread=2),
        [((), 19, 17, 37), ((2,), 3, 5, 7)],
    ),
    # Its second shape is enough work for two cores, which share the scratch buffer.
    "packed-cpu": (
        PackedCpu(
            vector_width=4, tile_rows=4, tile_columns=8, strip_rows=8, block_rows=16, block_columns=16, block_depth=32
        ),
        [((), 19, 21, 37), ((3,), 3, 5, 621)],
    ),
    "packed-gpu": (
        PackedGpu(tile_rows=32, tile_columns=32, tile_k=16, stages=2, rows_per_thread=4, columns_per_thread=4),
        [((), 33, 7, 19), ((2,), 3, 5, 7)],
    ),
    "tensor": (
        Tensor(tile_rows=16, tile_columns=32, tile_k=16, stages=2, warp_rows=16, warp_columns=16, mma_m=16, mma_k=8),
        [((), 19, 33, 37), ((2,), 3, 5, 7)],
    ),
    "tensor-8x4": (
        Tensor(tile_rows=16, tile_columns=16, tile_k=16, stages=3, warp_rows=16, warp_columns=8, mma_m=8, mma_k=4),
        [((), 17, 5, 53)],
    ),
    "packed-tensor": (
        PackedTensor(
            tile_rows=32, tile_columns=32, tile_k=16, stages=2, warp_rows=32, warp_columns=32, mma_m=8, mma_k=4
        ),
        [((), 33, 5, 19)],
    ),
    "widening": (
        PackedGpu(
            tile_rows=32, tile_columns=32, tile_k=16, stages=2, rows_per_thread=4, columns_per_thread=8, converted=3
        ),
        [((), 33, 7, 40)],
    ),
    "thin": (Thin(threads=4, sums_per_thread=2), [((), 3, 5, 37), ((3,), 1, 1, 7)]),
    "fold": (Thin(threads=1, sums_per_thread=1), [((), 1, 3, SEGMENT + 5)]),
    "mma": (Mma(tile_rows=16, tile_columns=16, stages=2, team_rows=16, team_columns=16), [((), 17, 3, 131)]),
    "mfma": (Mfma(tile_rows=16, tile_columns=16, stages=2, team_rows=16, team_columns=16), [((), 3, 5, 7)]),
    "wgmma": (Wgmma(tile_rows=64, tile_columns=16, stages=2, team_rows=64, team_columns=16), [((), 3, 5, 131)]),
}
FAULTS = {
    "overrun": Fault("gemm/store.cl", "(i >= job->m ||", "(i > job->m ||"),
    "overread": Fault("gemm/job.cl", "job->k - first", "job->k + 1 - first"),
    "race": Fault("gemm/gpu/tiled.cl", "    BARRIER();\n    Refill", "Refill"),
}
_LAYOUTS = [
    ("rows", "rows", "rows"),
    ("columns", "columns", "columns"),
    ("padded rows", "padded columns", "sliced"),
    ("padded columns", "padded rows", "reversed"),
    ("reversed", "sliced", "padded rows"),
]


def _check(context, family, mode, shape, layouts, dtype="f4"):
    batch, m, n, k = shape
    arrays = rough(*batch, m, k, dtype=dtype), rough(k, n), rough(*batch, m, n, dtype=np.promote_types(dtype, "f8"))
    a, b, cd = (LAYOUTS[name](x) for name, x in zip(layouts, arrays, strict=True))
    results = multiply_in(context, a, b, 1 / 3, -0.7, cd, mode=mode, path=family)
    for actual, expected in zip(results, reference.sdgemm(a, b, 1 / 3, -0.7, cd, mode=mode), strict=True):
        assert_same_bits(actual, expected)


def _check_int8(context, family, shape):
    batch, m, n, k = shape
    queue, a, b = cl.CommandQueue(context), signed(*batch, m, k), signed(k, n)
    assert_same_bits(
        on_host(int8_gemm(on_device(queue, a), on_device(queue, b), path=family)), reference.int8_gemm(a, b)
    )


def _check_routines(context):
    """Their results are tested elsewhere. Here they only have to agree with numpy's."""
    x = rough(9, 5)
    x[:5] += np.eye(5, dtype="f4") * 1000
    wide, upper = x.astype("f8"), np.triu(x[:5]).astype("f8")
    for routine, expected in [
        (lambda x: cov(x), np.cov(wide.T)),
        (lambda x: gram(x, weights=x[:, 0]), wide.T * wide[:, 0] @ wide),
        (lambda x: sqdist(x), ((wide[:, None] - wide) ** 2).sum(-1)),
        (lambda x: blas.symm(x[:5], x.T).cd, (upper + np.triu(upper, 1).T) @ wide.T),
        (lambda x: blas.syr2k(x[:4], x[5:]).cd, np.triu(wide[:4] @ wide[5:].T + wide[5:] @ wide[:4].T)),
        (lambda x: blas.trmm(x[:5], x.T).cd, upper @ wide.T),
        (lambda x: blas.trsm(x[:5], x.T).cd, np.linalg.solve(upper, wide.T)),
        (lambda x: blas.trsv(x[:5], x[5]).cd, np.linalg.solve(upper, wide[5])),
    ]:
        np.testing.assert_allclose(on_host(routine(on_device(cl.CommandQueue(context), x))), expected, rtol=1e-7)
    _check(context, Thin(threads=1, sums_per_thread=1), DOUBLE_PRODUCT, ((), 2, 3, 5), _LAYOUTS[1], "c8")


def _check_gpu_rounding(device):
    """PoCL miscompiles the barriers of a GPU's survey and totals, so with no GPU this is their only test."""
    as_a_gpu = replace(device, kind="gpu", max_threads=128)
    a, b = rough(2, SEGMENT // 4 + 140), rough(SEGMENT // 4 + 140, 3)
    a[:, :-140], b[:-140] = 1, -3
    a[0, -140:], b[-1, 0] = np.ldexp(np.float32(1.7), np.arange(-70, 70)), np.inf
    ours, expected = (call(UnroundedProduct(), {"a": a, "b": b}, Options(), x)[0] for x in (as_a_gpu, "native:0"))
    np.testing.assert_array_equal(ours[:, 1:], expected[:, 1:])
    np.testing.assert_array_equal(ours[:, 0, -1], expected[:, 0, -1])  # Beside an Inf, the digits do not count.

    a, b = np.float32([[2**90, 1, -(2**90), 2**-80], [1, 2, 3, 4]]), np.ones((4, 3), "f4")
    assert_same_bits(matmul(a, b, mode=CORRECTLY_ROUNDED, device=as_a_gpu), np.repeat([[1.0], [10.0]], 3, 1))


def main(family, fault=None):
    if fault:
        sources.read_kernel_file = FAULTS[fault].reader()
    first_use._fault = lambda *_: None  # Its known case would take longer than ours do.
    (platform,) = (platform for platform in cl.get_platforms() if platform.name == "Oclgrind")
    context = cl.Context(platform.get_devices())
    if family == "gpu-rounding":
        _check_gpu_rounding(describe(context.devices[0]))
        print("finished")
        return
    if family == "routines":
        _check_routines(context)
        print("finished")
        return
    name, (family, shapes) = family, RUNS[family]
    device = describe(context.devices[0])
    modes = [mode for mode in MODES if not family.violation(device, mode)]
    # The kernels around an int8 product are slow here, and the same for every instruction, so one runs them.
    count = 1 if fault or name == "mfma" else 0 if isinstance(family, OnInt8) else len(_LAYOUTS)
    pairs = list(zip(_LAYOUTS[:count], cycle(modes)))
    if not LONG:  # The families then share the layouts and modes out.
        pairs = pairs[list(RUNS).index(name) % 3 :: 3] if count > 1 else pairs
    for layouts, mode in pairs:
        for shape in shapes:
            _check(context, family, mode, shape, layouts)
    if not (fault or family.violation(device, INTEGER)):
        _check_int8(context, family, ((), 1, 2, LONG_SLICE + 5) if name == "fold" else shapes[0])
    if name == "fold":  # two levels of sums, the last group short
        _check(context, family, DOUBLE_PRODUCT, ((), 1, 1, SEGMENT * (GROUP + 1) + 5), _LAYOUTS[0])
    print("finished")


if __name__ == "__main__":
    main(*sys.argv[1:])
