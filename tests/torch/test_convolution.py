"""The routine of convolutions has the documented sums, on every device and however it is cut into blocks."""

from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch", reason="pip install torch")
from sdgemm.calls.call import forget, plans_of
from sdgemm.calls.options import Options
from sdgemm.torch.convolution import routine
from tests.support.bits import assert_same_bits
from tests.support.convolutions import CASES, Case, calls, convolve, documented


@pytest.fixture
def _fresh_plans():
    forget()
    yield
    forget()


@pytest.mark.parametrize("name", CASES)
@pytest.mark.usefixtures("_fresh_plans")
def test_each_result_is_the_documented_sum_on_every_path(name, cpu, monkeypatch):
    case = CASES[name]
    x, weight, bias = case.arrays()
    expected = documented(case, x, weight, bias)
    assert_same_bits(convolve(case, x, weight, bias, device=cpu), expected)
    assert_same_bits(convolve(case, *map(np.asfortranarray, (x, weight)), bias, device=cpu), expected)
    for most in (200, 1500):
        forget()
        monkeypatch.setattr(routine, "MOST_ELEMENTS", (most, most))
        monkeypatch.setattr(routine, "MOST_DIRECT_FILTERS", 0)
        assert_same_bits(convolve(case, x, weight, bias, device=cpu), expected)


@pytest.mark.parametrize("filters", [1, 8])
def test_padding_is_zeros_that_an_infinite_weight_turns_into_nan(filters, cpu):
    case = Case((1, 1, 3), (filters, 1, 2), padding=1)
    result = convolve(case, np.ones(case.x, "f4"), np.tile(np.float32([np.inf, 1]), (filters, 1, 1)), device=cpu)
    np.testing.assert_array_equal(result[0, -1], [np.nan, np.inf, np.inf, np.inf])


def test_the_kernels_for_a_gpu_have_the_same_bits(opencl_cpu, cpu):
    for function, *arrays in calls():
        assert_same_bits(function(*arrays, device=replace(opencl_cpu, kind="gpu")), function(*arrays, device=cpu))


def test_a_large_image_is_never_unfolded_whole(cpu):
    case = Case((1, 16, 1026, 1026), (8, 16, 3, 3))  # Unfolded, it would take 576 MiB.
    given = {"x": np.empty(case.x, "f4"), "weight": np.empty(case.weight, "f4"), "out": np.empty(case.result(), "f4")}
    assert plans_of(case.routine(), given, Options(memory_limit=16 << 20), cpu, (1.0, 0.0))
