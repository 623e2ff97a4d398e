"""The reference, against the arithmetic's definition written out one operation at a time."""

import math
from fractions import Fraction
from itertools import product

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


def fused(a, b, c):
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    return float(exact) if abs(exact) < 2**1024 - 2**970 else math.inf if exact > 0 else -math.inf


def assert_fuses(a, b, c):
    """c * 1 + a * b is a product of two terms."""
    x, y = np.stack([c, a], -1)[:, None, :], np.stack([np.ones_like(b), b], -1)[:, :, None]
    expected = [fused(*values) + 0.0 for values in zip(a.tolist(), b.tolist(), c.tolist(), strict=True)]
    assert_same_bits(reference.sdgemm(x, y, mode="double-product")[0][:, 0, 0], expected)


def test_float64_terms_are_fused_at_the_ends_of_the_range():
    sizes = [0.0, 5e-324, 3 * 5e-324, 2.0**-1022, 2.0**-537, 2.0**-399, 0.5, 1 / 3, 1.5, 2.0**399, 2.0**512]
    sizes += [2.0**970, 1.7976931348623157e308, math.inf]
    assert_fuses(*np.array(list(product([*sizes, *(-x for x in sizes), math.nan], repeat=3))).T)


@pytest.mark.parametrize("exponent", [0, 390, -390, 505, -520])
def test_float64_terms_are_fused_near_ties_and_where_they_cancel(exponent):
    random = np.random.default_rng(0)
    # Few bits, far apart, make products that lie on a tie or just beside one.
    sparse = 1 + np.ldexp(random.choice([-1.0, 1.0], (3, 3000)), -random.choice([1, 25, 26, 27, 28, 51, 52], (3, 3000)))
    a, b, c = np.hstack([sparse, random.standard_normal((3, 1000))])
    a, b, c = np.ldexp(a, exponent), np.ldexp(b, exponent), np.ldexp(c, 2 * exponent)
    shifts = random.choice([-200, -106, -54, -53, -52, -1, 0, 1, 52, 53, 54], len(c))
    with np.errstate(over="ignore"):
        for addend in (np.ldexp(c, shifts), -np.ldexp(c, shifts), -a * b):
            assert_fuses(a, b, addend)


@pytest.mark.parametrize("k", [1, 4097, 70_001])
def test_float64_operands_follow_the_order(k):
    x, y = rough(k, dtype="f8"), rough(k, seed=1)
    sums = [0.0] * -(-k // 4096)
    for index, (p, q) in enumerate(zip(x.tolist(), y.tolist(), strict=True)):
        sums[index // 4096] = fused(p, q, sums[index // 4096])
    while len(sums) > 1:
        sums = added(sums, 16, 0.0)
    assert reference.sdgemm(x[None], y[:, None], mode="double-product")[0] == sums[0]


@pytest.mark.parametrize("mode", MODES)
def test_only_double_product_keeps_the_digits_of_float64(mode):
    expected = 0.1 if mode == "double-product" else float(np.float32(0.1))
    assert reference.sdgemm([[0.1]], np.ones((1, 1)), mode=mode)[0] == expected
    assert reference.sdgemm(np.array([[0.1]]), [[1]], mode=mode)[0] == expected
