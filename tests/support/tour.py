"""Small calls that between them reach every kernel of the native engine, with every type and form."""

from functools import partial
from importlib.util import find_spec
from itertools import product

import ml_dtypes
import numpy as np

import sdgemm
from sdgemm import blas, linalg, reference
from sdgemm.calls.staging import release_memory
from sdgemm.core.arithmetic import CORRECTLY_ROUNDED, MODES
from sdgemm.gemm.families import Int8Cpu
from sdgemm.neighbours.kernels import METRICS
from tests.support.bits import assert_same_bits, rough, signed
from tests.support.strategies import LAYOUTS, SPECIALS

if HAS_TORCH := bool(find_spec("torch")):
    from tests.support.model_kernels import calls as model_calls
else:
    model_calls = list

# Edges of every tile, three workers, two stretches of k, two segments, vectors and a dot product.
SHAPES = [(1, 1, 1), (3, 5, 7), (29, 53, 67), (50, 49, 530), (2, 9, 4200), (70, 1, 90), (1, 70, 90), (1, 1, 9000)]
NARROW = (np.float16, ml_dtypes.bfloat16, np.int16, np.uint16, np.int8, np.uint8, np.bool_)


def products():
    """Each is a pair of operands and a mode."""
    for (m, n, k), mode in product(SHAPES, MODES):
        for layout in ("rows", "columns") if k < 500 else ("rows",):
            yield LAYOUTS[layout](rough(m, k)), LAYOUTS[layout](rough(k, n)), mode
    for mode in MODES:
        special = rough(11, 40)
        special[np.arange(10), np.arange(10)] = SPECIALS
        yield special, np.ldexp(rough(40, 13), -130), mode
        yield LAYOUTS["sliced"](rough(3, 7, 20)), LAYOUTS["reversed"](rough(20, 9)), mode
        yield rough(2, 11, 3, 18), LAYOUTS["columns"](rough(11, 18, 5)), mode
        yield rough(13, 35, dtype="c8"), rough(35, 19, dtype="c8"), mode
    for layout, dtype in product(("rows", "columns", "sliced"), ("f4", "c8")):  # All cancels but one tiny term.
        a, b = rough(11, 150, dtype=dtype), rough(150, 19, dtype=dtype)
        a[:, ::7] *= np.float32(1e-25)
        a, b = np.hstack([a, a]), np.vstack([b, -b])
        a[:, 7] = 0
        yield LAYOUTS[layout](a), LAYOUTS[layout](b), CORRECTLY_ROUNDED
    for dtype, mode in product(NARROW, MODES[:2]):
        x = (signed(37, 70) / 3 if dtype in NARROW[:2] else signed(37, 70)).astype(dtype)
        yield from ((x, x.T, mode), (x.T, x, mode), (x[:1], x[1:2].T, mode))


def _from_moments(first, second, statistic, device):
    return getattr(sdgemm.Moments(first.shape[1], device=device).update(first).update(second), statistic)()


def routines():
    """Each takes `device`."""
    x, square = rough(150, 21), rough(70, 70) + np.eye(70, dtype="f4") * 5000
    for call, *arguments in [
        (sdgemm.cov, x),
        (sdgemm.cov, x[:, :1]),
        (sdgemm.gram, x),
        (partial(sdgemm.corr, missing="pairwise"), np.where(x > 9, np.nan, x)),
        (partial(sdgemm.cov, missing="pairwise"), np.where(x[:9] == x[2, 1], np.inf, x[:9])),
        (partial(sdgemm.cov, weights=abs(x[:, 0])), x, x[:, :5]),
        (partial(sdgemm.cov, weights=np.ones(131_073), memory_limit=400_000), rough(131_073, 1)),
        (sdgemm.corr, rough(4100, 2, dtype="f8") * 1e-170),
        (sdgemm.corr, rough(9, 2, dtype="f8") * 1e-170),
        (partial(sdgemm.corr, memory_limit=400_000), rough(400 * 4096, 1, dtype="f8") * 1e-170),
        (partial(sdgemm.cov, weights=abs(x[:, 0]), missing="pairwise"), x[:, :3]),
        *((partial(_from_moments, statistic=name), x[:70], x[70:]) for name in ("mean", "gram", "cov", "corr")),
        (partial(sdgemm.gram, weights=x[:, 0]), x),
        (linalg.eigh, square[:43, :43] % 7),
        *(
            (partial(sdgemm.mean, axis=axis, weights=weights, missing=missing), np.where(x > 9, np.nan, x))
            for axis, weights, missing in product((0, None), (None, abs(x[:, :1])), ("propagate", "skip"))
        ),
        (sdgemm.sum, rough(9 * 4096 + 5)),
        (sdgemm.sqdist, x[:40], x[20:50]),
        (partial(linalg.lstsq, weights=abs(x[:20, 4])), x[:20, :3], x[:20, 3] / np.float64(3)),
        (sdgemm.int8_gemm, signed(29, 1100), signed(1100, 53)),
        (sdgemm.int8_gemm, signed(1, 20_000), signed(20_000, 1)),
        (blas.symm, square, x[:70]),
        (blas.symv, square, x[:70, 0]),
        (blas.syr2k, x[:70], x[70:140]),
        (blas.trsm, square, x[:70]),
        (blas.trsv, square, x[:70, 0]),
        (linalg.cholesky, square),
        (linalg.solve, square[:37, :37][::-1], x[:37, :2]),
        (linalg.solve, np.float32([[3, 1e-30], [6, 5]]), np.float32([1, 2])),
        (sdgemm.int8_gemm, signed(1, 90), signed(90, 53)),
        (sdgemm.int8_gemm, signed(9, 90), signed(90, 53)),
        *((partial(sdgemm.nearest, k=3, metric=metric), x[:5], x) for metric in METRICS),
        *((sdgemm.nearest, square[:1], square[:rows]) for rows in (1, 70)),
        *((partial(sdgemm.nearest, metric=metric), x[:1, :1], x.reshape(-1, 1)) for metric in METRICS),
        (partial(sdgemm.nearest, k=2, metric="euclidean"), x[:20]),
        *((partial(sdgemm.einsum, "ijk,kj->i"), y.reshape(50, 9, 7), x[:7, :9]) for y in (x, x / np.float64(3))),
        (sdgemm.sqdist, x + 10**6),
        *model_calls(),
        (sdgemm.matmul, square, x[:70, 0] / np.float64(3)),
        (sdgemm.matmul, x.reshape(-1, 3, 7), x.reshape(-1, 7, 3) / np.float64(3)),
        (sdgemm.matmul, x[:, 0] / np.float64(3), x[:, 1]),
        (blas.trmv, square, x[:70, 0]),
        (blas.trmm, square, x[:70] / np.float64(3)),
        (blas.trsm, square * 1j, x[:70]),
        *((partial(blas.trmm, mode=mode), square, x[:70]) for mode in MODES),
    ]:
        yield partial(call, *arguments)


def check_int8_unit(device, unit, put=lambda array: array):
    """With blocks so small that there are several of them, and several stretches of k."""
    options = {"path": Int8Cpu(unit=unit, block_rows=64, block_columns=64, block_depth=128), "device": device}
    long_k = 600 if device.name == "replay" else 16_500  # Two slices of residues would take valgrind minutes.
    for m, n, k in [(70, 101, 300), (1, 2, 3), (3, 33, long_k)]:
        a, b = signed(m, k), signed(n, k).T
        assert_same_bits(sdgemm.int8_gemm(put(a), put(b), **options), reference.int8_gemm(a, b))
        x, y = rough(m, k), rough(k, n)
        x[0, 0], y[1, 1] = 1e-40, np.inf
        x[2:40, k // 2 :] *= np.float32(1e-30)  # These rows are truncated, and their leading terms meet zeros.
        y[: k // 2, 20:] = 0
        result = sdgemm.matmul(put(x), put(y), mode=CORRECTLY_ROUNDED, **options)
        assert_same_bits(result, reference.sdgemm(x, y, mode=CORRECTLY_ROUNDED)[0])


def take_tour(device, put=lambda array: array):
    """Products have the reference's bits, and the other routines those of this machine's own engine."""
    release_memory(device)
    for a, b, mode in products():
        expected = reference.sdgemm(a, b, 1 / 3, mode=mode)
        for actual, wanted in zip(
            sdgemm.sdgemm(put(a), put(b), 1 / 3, mode=mode, device=device), expected, strict=True
        ):
            assert_same_bits(actual, wanted)
    for unit in device.int8_units:
        check_int8_unit(device, unit, put)
    for routine in routines():
        release_memory(device)  # A replay would send a large spare workspace back and forth with every step.
        actual = routine.func(*map(put, routine.args), **routine.keywords, device=device)
        expected = routine(device="native:0")
        for x, y in zip(*(x if isinstance(x, tuple) else (x,) for x in (actual, expected)), strict=True):
            assert_same_bits(x, y)
