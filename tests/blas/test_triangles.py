"""A triangular operand's missing half gives no terms, and no result outside a wanted triangle is written."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from sdgemm import blas, matmul
from sdgemm.core.arithmetic import ORDERED_MODES
from tests.support.bits import assert_same_bits, rough


def sprinkled(x, seed):
    """Return x with a few zeros, infinities and NaNs, and with more infinities in one line than a list can hold."""
    random = np.random.default_rng(seed)
    x.flat[random.choice(x.size, x.size // 150)] = random.choice([0, np.inf, np.inf, -np.inf, np.nan], x.size // 150)
    x[5:40, 2] = np.inf
    return x


def check_trmm(device, cpu, mode, dtype, side, uplo, diag, order, outputs):
    size, others = 150, 70
    a, b = sprinkled(rough(size, size, dtype=dtype), 0), sprinkled(rough(size, others, seed=1, dtype=dtype), 1)
    exists = np.tri(size, dtype=bool) if (uplo == "lower") == (side == "left") else np.tri(size, dtype=bool).T
    whole, stored = np.where(exists, a, 0), np.where(exists, a, np.nan)
    if diag == "unit":
        np.fill_diagonal(whole, 1)
        np.fill_diagonal(stored, np.nan)
    # Each row is a product of its own, whose other operand has zeros where the row has no terms.
    rows, masked = whole[:, None], np.where(exists[:, :, None], b, 0)
    if side == "left":
        expected = matmul(rows, masked, mode=mode, device=cpu)[:, 0]
    else:
        expected, stored, b = (
            matmul(masked.swapaxes(1, 2), whole[:, :, None], mode=mode, device=cpu)[..., 0].T,
            stored.T,
            b.T,
        )
    flags = {"side": side, "uplo": uplo, "diag": diag, "mode": mode, "outputs": outputs, "device": device}
    alpha = 1 if a.dtype.kind == "c" else -0.5
    result = getattr(blas.trmm(stored.copy(order), b.copy(order), alpha, **flags), outputs)
    with np.errstate(all="ignore"):
        assert_same_bits(result, (alpha * expected).astype(result.dtype))


@pytest.mark.parametrize(
    ("mode", "dtype"), [*product(ORDERED_MODES, ["f4"]), *product(["double-product"], ["f8", "c8"])]
)
def test_trmm_has_only_the_nans_of_its_own_terms(device, cpu, mode, dtype):
    for side, uplo, (diag, order, outputs) in product(
        ("left", "right"), ("upper", "lower"), [("unit", "C", "c"), ("non-unit", "F", "cd")]
    ):
        check_trmm(device, cpu, mode, dtype, side, uplo, diag, order, outputs)


def test_work_items_that_share_a_tile_mend_the_same_nans(emulating_cpu, cpu):
    as_a_gpu = replace(emulating_cpu, kind="gpu")
    for uplo, outputs in (("upper", "c"), ("lower", "cd")):
        check_trmm(as_a_gpu, cpu, "double-product", "f4", "left", uplo, "unit", "C", outputs)


@pytest.mark.parametrize("mode", ORDERED_MODES)
def test_syrk_clips_every_row_at_the_diagonal(cpu_device, cpu, mode):
    for size, uplo, order, alpha in product((3, 131), ("upper", "lower"), "CF", (1, 2)):
        a, cd = rough(size, 5), np.full((size, size), 7.0, order=order)
        wanted = np.tri(size, dtype=bool) if uplo == "lower" else np.tri(size, dtype=bool).T
        blas.syrk(a, alpha, 0, cd, uplo=uplo, mode=mode, outputs="cd", path="packed", device=cpu_device)
        assert_same_bits(cd, np.where(wanted, alpha * matmul(a, a.T, mode=mode, device=cpu), 7))
