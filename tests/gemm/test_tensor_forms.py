"""The tensor kernel copies complex and joined operands as they stand, and gives the bits of every other path."""

import numpy as np
import pytest

from sdgemm import blas
from sdgemm.core.arithmetic import SEGMENT
from sdgemm.gemm.families import Tensor
from tests.support.bits import assert_same_bits, rough
from tests.support.extent import LONG, sampled

pytestmark = pytest.mark.slow

_TENSOR = Tensor(tile_rows=16, tile_columns=32, tile_k=16, stages=2, warp_rows=16, warp_columns=16, mma_m=16, mma_k=8)


def _first_of(*cases):
    return sampled(cases, cases[:1], whole=LONG)


def _assert_paths_agree(device, routine, *arguments, cd=None, **keywords):
    actual, expected = (
        routine(*arguments, cd=None if cd is None else cd.copy("K"), **keywords, **where)
        for where in ({"device": device, "path": _TENSOR}, {"device": "cpu"})
    )
    assert_same_bits(actual.cd, expected.cd)
    assert_same_bits(actual.c, expected.c)


@pytest.mark.parametrize(("dtype", "order"), _first_of(("c8", "C"), ("c16", "F")))
def test_complex_operands_give_the_same_bits_with_any_conjugation(emulating_cpu, dtype, order):
    for m, n, k in (19, 21, 27), (2, 3, SEGMENT // 2 + 3):
        a, b = (np.asarray(rough(*shape, dtype=dtype), order=order) for shape in ((m, k), (k, n)))
        for trans_a, trans_b in "nn", "cn", "nc", "cc":
            x, y = a.T if trans_a == "c" else a, b.T if trans_b == "c" else b
            _assert_paths_agree(emulating_cpu, blas.gemm, x, y, 0.3 - 2j, trans_a=trans_a, trans_b=trans_b)
        _assert_paths_agree(emulating_cpu, blas.gemm, a, b, 1j, 0.7, cd=rough(m, n, dtype="c16").copy(order))


@pytest.mark.parametrize(("dtype", "trans"), _first_of(("f4", "n"), ("c8", "c")))
def test_joined_operands_give_the_same_bits_wherever_the_join_falls(emulating_cpu, dtype, trans):
    for n, k in (35, 21), (4, 24), (3, SEGMENT + 5):
        a, b = np.split(rough(*((2 * n, k) if trans == "n" else (2 * k, n)), dtype=dtype), 2)
        _assert_paths_agree(emulating_cpu, blas.syr2k, a, b, trans=trans)
