"""Aligned operands take the tightest loops, in which a missed wait loses a term, and not in every call."""

from dataclasses import astuple

import pytest

from sdgemm import matmul
from sdgemm.core.arithmetic import DOUBLE_FACTOR, DOUBLE_PRODUCT
from sdgemm.gemm.families import Tensor
from sdgemm.gemm.planning.shipped import shipped_rows
from tests.support.bits import assert_same_bits, rough
from tests.support.devices import devices_under_test

pytestmark = pytest.mark.gpu


def _shipped():
    types = {DOUBLE_PRODUCT: [("f4", "f4")], DOUBLE_FACTOR: [("f8", "f4"), ("f8", "f8")]}
    for device in devices_under_test():
        for family, mode in {(row.family, mode): None for _, row in shipped_rows(device) for mode in row.modes}:
            if isinstance(family, Tensor) and not family.violation(device, mode):
                for pair in types[mode]:
                    yield pytest.param(device, family, pair, id=f"{device.id}-{family.path}{astuple(family)}-{pair}")


@pytest.mark.parametrize(("on", "family", "types"), list(_shipped()))
def test_no_term_is_lost(on, family, types):
    for m, n, k in [(1, 1, 1 << 17), (family.tile_rows, 4 * family.tile_columns, 8192)]:
        a, b = rough(m, k, dtype=types[0]), rough(n, k, dtype=types[1]).T
        expected = matmul(a, b, device="cpu")
        for _ in range(5):
            assert_same_bits(matmul(a, b, path=family, device=on), expected)
