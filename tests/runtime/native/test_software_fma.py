"""A processor with no FMA instruction gets correctly rounded fused products, whatever its platform's C library does."""

import ctypes
import math
import subprocess
import sys
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from sdgemm import matmul
from sdgemm.runtime.native.devices import instruction_sets
from sdgemm.runtime.native_build import describe, library_path, this_platform
from sdgemm.runtime.sources import source_of
from tests.support.bits import assert_same_bits
from tests.support.needs import linux_only

LARGEST, SMALLEST = sys.float_info.max, 5e-324
EDGES = [0.0, SMALLEST, 3 * SMALLEST, 2.0**-1022, 2.0**-537, 2.0**-53, 0.5, 1 - 2.0**-53, 1.0, 1 + 2.0**-52, 1.5, 2.0]
EDGES += [2.0**485, 2.0**512, 2.0**970, LARGEST, math.inf]
MISROUNDED_BY_WINDOWS = [float.fromhex(x) for x in ("-0x1.fffffff7ffffcp-1", "-0x1.fffffffe00000p-1", "-0x1p53")]


def exact_fma(a, b, c):
    if not (a and b and math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def hard_cases(count):
    """Each row is a, b and c. Significands made of a few runs of equal bits give ties, and sums that nearly tie."""
    random = np.random.default_rng(0)
    runs = np.bitwise_xor.reduce((1 << random.integers(0, 53, (4, 3, count))) - 1)
    significands = np.where(random.random((3, count)) < 0.7, runs, random.integers(0, 1 << 52, (3, count)))
    of_product = random.choice([-1130, -1074, -1022, 0, 1023], count) + random.integers(-60, 60, count)
    of_a = of_product // 2 + random.integers(-530, 530, count)
    of_c = of_product + random.choice([-106, -53, 0, 53], count) + random.integers(-3, 4, count) ** 3
    exponents = np.clip([of_a, of_product - of_a, of_c], -1074, 1023)
    with np.errstate(all="ignore"):
        a, b, c = np.ldexp(1 + significands / 2**52, exponents) * random.choice([-1, 1], (3, count))
        c[::5] = -(a * b)[::5]  # All cancels but the product's own rounding error.
    edges = [*EDGES, *(-x for x in EDGES), math.nan]
    return np.array([MISROUNDED_BY_WINDOWS, *product(edges, repeat=3), *zip(a, b, c, strict=True)])


def test_the_oldest_instruction_set_rounds_each_float64_term_once():
    cases = hard_cases(20_000)
    a, b, c = cases.T
    rows, columns = np.stack([c, a], 1), np.stack([np.ones_like(b), b], 1)
    sums = matmul(rows[:, None], columns[:, :, None], device=describe(instruction_sets()[0]))[:, 0, 0]
    assert sums[0] == float.fromhex("-0x1.fffffffffffffp+52")
    assert_same_bits(sums, np.array([exact_fma(*case) + 0.0 for case in cases.tolist()]))  # A sum is never -0.


@pytest.mark.slow
def test_the_function_itself_is_exact_down_to_the_signs_of_zeros(builder, tmp_path):
    source = source_of("common/dialect.cl", {"NATIVE": 1}) + source_of("native/fma.h", {})
    source += "EXPORT double fused(double a, double b, double c) { return SoftwareFma(a, b, c); }"
    builder.link(builder.this_target(), [(source, ())], tmp_path / "fma.so")
    fused = ctypes.CFUNCTYPE(*[ctypes.c_double] * 4)(("fused", ctypes.CDLL(str(tmp_path / "fma.so"))))
    assert [case for case in hard_cases(300_000).tolist() if fused(*case).hex() != exact_fma(*case).hex()] == []


@pytest.mark.tool("nm")
@linux_only
def test_the_library_takes_no_arithmetic_from_the_platform():
    command = "nm", "--dynamic", "--undefined-only", "--format=posix", library_path(*this_platform())
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    imported = {line.split()[0].partition("@")[0] for line in listing.splitlines()}
    assert "getenv" in imported
    of_the_system = {"clock_gettime", "free", "getauxval", "getenv", "malloc", "sched_yield", "syscall"}
    assert {x for x in imported if not x.startswith(("mem", "strlen", "pthread_", "sig"))} <= of_the_system
