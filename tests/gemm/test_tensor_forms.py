"""The tensor kernel copies complex and joined operands as they stand, and gives the bits of every other path."""

import numpy as np
import pytest

from sdgemm import blas
from sdgemm.core.arithmetic import SEGMENT
from sdgemm.gemm.families import Tensor, Thin
from tests.support.bits import assert_same_bits, rough

pytestmark = pytest.mark.slow

_TENSOR = Tensor(tile_rows=16, tile_columns=32, tile_k=16, stages=2, warp_rows=16, warp_columns=16, mma_m=16, mma_k=8)
_ONE_BY_ONE = Thin(threads=1, sums_per_thread=1)


def _assert_paths_agree(routine, *arguments, **keywords):
    results = [routine(*arguments, **keywords, path=path) for path in (_TENSOR, _ONE_BY_ONE)]
    for actual, expected in zip(*results, strict=True):
        assert_same_bits(actual, expected)


@pytest.mark.parametrize(("dtype", "order"), [("c8", "C"), ("c16", "F")])
def test_complex_operands_give_the_same_bits_with_any_conjugation(emulating_cpu, dtype, order):
    for m, n, k in (19, 21, 27), (2, 3, SEGMENT // 2 + 3):
        a, b = (np.asarray(rough(*shape, dtype=dtype), order=order) for shape in ((m, k), (k, n)))
        for trans_a, trans_b in "nn", "cn", "nc", "cc":
            x, y = a.T if trans_a == "c" else a, b.T if trans_b == "c" else b
            _assert_paths_agree(blas.gemm, x, y, 0.3 - 2j, trans_a=trans_a, trans_b=trans_b, device=emulating_cpu)
        cd = rough(m, n, dtype="c16")
        results = [
            blas.gemm(a, b, 1j, 0.7, cd.copy(order), device=emulating_cpu, path=x) for x in (_TENSOR, _ONE_BY_ONE)
        ]
        assert_same_bits(results[0].cd, results[1].cd)


@pytest.mark.parametrize(("dtype", "trans"), [("f4", "n"), ("c8", "c")])
def test_joined_operands_give_the_same_bits_wherever_the_join_falls(emulating_cpu, dtype, trans):
    for n, k in (35, 21), (4, 24), (3, SEGMENT + 5):
        a, b = np.split(rough(*((2 * n, k) if trans == "n" else (2 * k, n)), dtype=dtype), 2)
        _assert_paths_agree(blas.syr2k, a, b, trans=trans, device=emulating_cpu)
