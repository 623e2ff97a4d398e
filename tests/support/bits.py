"""Bit-for-bit comparison, and the check that most tests come down to."""

import numpy as np

from sdgemm import reference, sdgemm


def assert_same_bits(actual, expected):
    """Signs of zero count. A NaN's sign and payload are not promised, and do not."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    assert actual.dtype.name == expected.dtype.name
    if actual.dtype.kind == "c":
        actual, expected = (np.stack([x.real, x.imag]) for x in (actual, expected))
    same = np.where(
        np.isnan(expected), np.isnan(actual), (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    )
    if not same.all():
        at = tuple(np.argwhere(~same)[0])
        raise AssertionError(
            f"{np.count_nonzero(~same)} of {same.size} differ; at {at} is {float(actual[at]).hex()}, "
            f"not {float(expected[at]).hex()}"
        )


def assert_matches_reference(a, b, alpha=1.0, beta=0.0, cd=None, *, mode="double-product", **options):
    expected = reference.sdgemm(a, b, alpha, beta, cd, mode=mode)
    result = sdgemm(a, b, alpha, beta, cd, mode=mode, **options)
    assert_same_bits(result.cd, expected[0])
    assert_same_bits(result.c, expected[1])
    return result


def rough(*shape, seed=0, dtype=np.float32):
    """Magnitudes so far apart that nearly every add rounds, so that any other order of adding shows."""
    if np.dtype(dtype).kind == "c":
        real, imaginary = rough(2, *shape, seed=seed, dtype=np.float64)
        return (real + 1j * imaginary).astype(dtype)
    random = np.random.default_rng([seed, *shape])
    return np.ldexp(random.standard_normal(shape), random.integers(-10, 10, shape)).astype(dtype)


def signed(*shape, seed=0, dtype=np.int8):
    limits = np.iinfo(dtype)
    return np.random.default_rng([seed, *shape]).integers(limits.min, limits.max, shape, dtype, endpoint=True)
