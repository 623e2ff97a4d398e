"""Shapes that have routes of their own: batches of tiny members, rows of under a vector, and a few long sums."""

import numpy as np
import pytest
from hypothesis import given

from sdgemm import explain, reference, sdgemm
from sdgemm.core.arithmetic import MODES, ORDERED_MODES, SEGMENT
from tests.support.bits import assert_matches_reference, assert_same_bits, rough, signed
from tests.support.strategies import cases


@pytest.mark.parametrize("mode", ORDERED_MODES)
@given(case=cases(sides=(1, 2, 3, 5, 11), depths=(1, 2, 15, 16, 17, 23), batches=((4,), (8,), (19,), (3, 9))))
def test_batches_of_tiny_members(device, mode, case):
    assert_matches_reference(*case.arguments(), mode=mode, device=device)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i2", "u2", "i1", "u1", "?"])
def test_tiny_members_of_any_type_take_the_thin_path(cpu, dtype):
    a, b = (signed(1003, 3, 7) / 3).astype(dtype, casting="unsafe"), signed(1003, 4, 7).astype(dtype).mT
    assert explain(a, b, device=cpu).path == "thin"
    assert_matches_reference(a, b, device=cpu)


def test_a_last_short_step_of_a_batch_carries_the_running_total(cpu, monkeypatch):
    monkeypatch.setattr("sdgemm.gemm.planning.planner._SUMS_PER_UNIT", 0)  # as for a huge batch
    a, b = rough(9, 2, SEGMENT + 5), rough(9, SEGMENT + 5, 2)
    assert explain(a, b, device=cpu).step_count == 2
    assert_matches_reference(a, b, device=cpu)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("gap", [0, 1])
def test_narrow_results_stay_within_their_rows(cpu, mode, gap):
    for m, n in [(m, n) for m in (3, 17, 101) for n in range(1, 18)]:
        a, b = rough(m, 3), rough(3, n)
        around = [np.full((m + 20, n + gap), 7, dtype) for dtype in ("f8", "f4")]
        cd, c = (x[2 : m + 2, :n] for x in around)
        sdgemm(a, b, cd=cd, c=c, mode=mode, device=cpu, path="packed")
        for whole, inside, expected in zip(around, (cd, c), reference.sdgemm(a, b, mode=mode), strict=True):
            assert_same_bits(inside, expected)
            inside[...] = 7
            assert (whole == 7).all()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("k", [SEGMENT - 1, 3 * SEGMENT, 3 * SEGMENT + 599])
def test_a_batch_of_long_sums_with_a_short_last_segment(device, mode, k):
    assert_matches_reference(rough(5, 1, k), rough(5, k, 3), mode=mode, device=device, path="thin")
