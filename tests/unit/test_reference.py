"""The reference, against the arithmetic's definition written out one operation at a time."""

from fractions import Fraction

import numpy as np
import pytest

from sdgemm import reference
from sdgemm.core.arithmetic import MODES, ORDERED_MODES
from tests.support.bits import assert_same_bits, rough


def added(values, length, zero):
    sums = []
    for start in range(0, len(values), length):
        total = zero
        for value in values[start : start + length]:
            total = total + value
        sums.append(total)
    return sums


@pytest.mark.parametrize("mode", ORDERED_MODES)
@pytest.mark.parametrize("k", [1, 17, 4096, 4097, 65_536, 70_001])
def test_it_follows_the_definition(mode, k):
    x, y = rough(k), rough(k, seed=1)
    terms = [float(p) * float(q) if mode == "double-product" else p * q for p, q in zip(x, y, strict=True)]
    if mode == "float-block":
        terms = added(terms, 16, np.float32(0))
    sums = added([float(term) for term in terms], 256 if mode == "float-block" else 4096, 0.0)
    while len(sums) > 1:
        sums = added(sums, 16, 0.0)
    cd, c = reference.sdgemm(x[None], y[:, None], 1 / 3, -0.7, [[0.1]], mode=mode)
    assert cd[0, 0] == 1 / 3 * sums[0] + -0.7 * 0.1
    assert c[0, 0] == np.float32(cd[0, 0])


@pytest.mark.parametrize("k", [1, 17, 70_001])
def test_correctly_rounded_is_the_exact_sum_rounded_once(k):
    x, y = rough(k), rough(k, seed=1)
    exact = sum(Fraction(float(p)) * Fraction(float(q)) for p, q in zip(x, y, strict=True))
    cd, _ = reference.sdgemm(x[None], y[:, None], 1 / 3, -0.7, [[0.1]], mode="correctly-rounded")
    assert cd[0, 0] == 1 / 3 * float(exact) + -0.7 * 0.1


@pytest.mark.parametrize("mode", MODES)
def test_sums_start_at_plus_zero(mode):
    assert_same_bits(reference.sdgemm([[-0.0]], [[1]], mode=mode)[0], [[0.0]])
    assert_same_bits(reference.sdgemm([[-0.0]], [[1]], -1, mode=mode)[0], [[-0.0]])
