"""The suite's strategies and checks catch kernels that are wrong in small ways.

Each fault is built into the kernels that a plain call gets: the native engine's, for this processor.
"""

import pytest
from hypothesis import Phase, given, settings

from sdgemm import sdgemm
from sdgemm.core.arithmetic import CORRECTLY_ROUNDED, DOUBLE_PRODUCT, FLOAT_PRODUCT
from tests.support.bits import assert_matches_reference
from tests.support.cancellation import assert_within_bound, cancelling
from tests.support.levels import check_full_levels
from tests.support.planted import Fault
from tests.support.strategies import LONG_K, cases
from tests.support.truncation import truncating

pytestmark = pytest.mark.slow

FLOAT_TERM = "AddDoubles(c, WIDEN(MultiplyFloats(a, b)))"

# Each with its mode, and whether the error bound alone is enough to catch it.
SABOTAGES = {
    "a float accumulator": (
        Fault("gemm/arithmetic.cl", FLOAT_TERM, "WIDEN(AddFloats(NARROW(c), MultiplyFloats(a, b)))"),
        FLOAT_PRODUCT,
        True,
    ),
    "a rounded product for an exact one": (
        Fault("gemm/arithmetic.cl", "return AddProduct(c, a, b);", "return WIDEN(NARROW(a * b)) + c;"),
        DOUBLE_PRODUCT,
        True,
    ),
    "an exact product for a rounded one": (
        Fault("gemm/arithmetic.cl", FLOAT_TERM, "AddDoubles(c, WIDEN(a) * WIDEN(b))"),
        FLOAT_PRODUCT,
        False,
    ),
    "a fused epilogue": (
        Fault(
            "gemm/epilogue.cl",
            "AddDoubles(scaled, kept)",
            "__builtin_elementwise_fma((doubleM)target->alpha, sum, kept)",
        ),
        DOUBLE_PRODUCT,
        False,
    ),
    "alpha rounded to float": (
        Fault("gemm/epilogue.cl", "(doubleM)target->alpha", "(doubleM)(float)target->alpha"),
        DOUBLE_PRODUCT,
        True,
    ),
    "C rounded low": (
        Fault("gemm/epilogue.cl", "NARROW(result)", "NARROW(result * (1 - 0x1p-24))"),
        DOUBLE_PRODUCT,
        True,
    ),
    "a dropped last k": (
        Fault("gemm/job.cl", "job->k - first", "job->k - (SLICE > 16) - first"),
        DOUBLE_PRODUCT,
        True,
    ),
    "a tile that forgets its earlier stretches of k": (
        Fault("gemm/cpu/packed_cpu.cl", "if (!fresh) FOR_TILE", "if (!fresh && rows < TILE_ROWS) FOR_TILE"),
        DOUBLE_PRODUCT,
        False,
    ),
    "a packer that swaps two indices of k": (
        Fault("common/runs.cl", "((e) & 4 | ((e) & 1) << 1 | ((e) & 2) >> 1)", "(e)"),
        DOUBLE_PRODUCT,
        False,
    ),
    "segments in another order": (
        Fault("gemm/fold.cl", "plane).at, job->a, i, first)", "planes->k - 1 - plane).at, job->a, i, first)"),
        DOUBLE_PRODUCT,
        False,
    ),
}

# As many examples as CI runs, whatever the profile. A failure is expected, so it is not shrunk.
as_in_ci = settings(settings.get_profile("quick"), phases=[Phase.generate], report_multiple_bugs=False)


def _check_bits(device, mode):
    @as_in_ci
    @given(cases(), cases((2, 3), LONG_K, batches=[()]))
    def check(short, long):
        for case in (short, long):
            assert_matches_reference(*case.arguments(), mode=mode, device=device)

    check()


def _check_bounds(device, mode):
    @as_in_ci
    @given(cancelling)
    def check(case):
        a, b, alpha, beta, cd = case.arguments()
        result = sdgemm(a, b, alpha, beta, cd.copy(), mode=mode, device=device)
        assert_within_bound(result, a, b, alpha, beta, cd, mode=mode)

    check()


@pytest.mark.parametrize("mode", sorted({mode for _, mode, _ in SABOTAGES.values()}))
def test_sound_kernels_pass_the_same_checks(rebuilt, mode):
    device = rebuilt()
    _check_bits(device, mode)
    _check_bounds(device, mode)


@pytest.mark.parametrize("name", SABOTAGES)
def test_a_sabotaged_kernel_is_caught(rebuilt, name):
    fault, mode, breaks_bound = SABOTAGES[name]
    device = rebuilt(fault)
    with pytest.raises(AssertionError, match="differ; at"):
        _check_bits(device, mode)
    if breaks_bound:
        with pytest.raises(AssertionError, match="beyond its bound"):
            _check_bounds(device, mode)


SMALL_BOUNDS = {
    "what truncation drops": Fault("gemm/exact/rebuild.cl", "unit + Exponent(line.outliers - 1) / 2 + 1", "unit - 8"),
    "the rounding's margin": Fault("common/estimate.cl", "1.0625 * sum->lost +", "0x1p-16 * sum->lost +"),
}


@pytest.mark.parametrize("name", SMALL_BOUNDS)
def test_a_bound_that_is_too_small_is_caught(rebuilt, name):
    device = rebuilt(SMALL_BOUNDS[name])

    @as_in_ci
    @given(truncating)
    def check(case):
        assert_matches_reference(*case.operands(), mode=CORRECTLY_ROUNDED, path="int8", device=device)

    with pytest.raises(AssertionError, match="differ; at"):
        check()


def test_levels_that_are_one_bit_too_few_are_caught(rebuilt):
    with pytest.raises(AssertionError, match="differ; at"):
        check_full_levels(rebuilt(Fault("gemm/exact/levels.cl", "top - bottom - 2", "top - bottom - 3")))
