"""The passes over the results of gram, cov and corr, at sizes that span several tiles and runs."""

from dataclasses import replace

import numpy as np
import pytest

from sdgemm import corr, cov, reference
from sdgemm.calls.call import call
from sdgemm.calls.kernel_operation import KernelOperation
from sdgemm.calls.options import Options
from sdgemm.calls.plan import Site
from sdgemm.calls.routine import Routine
from sdgemm.calls.views import View
from sdgemm.core.layout import row_major
from sdgemm.core.triangle import UPPER
from sdgemm.statistics.kernels import SETTLE_INFINITIES
from sdgemm.statistics.row_sums import mirror
from tests.support.bits import assert_same_bits, rough


class _Mirrored(Routine):
    def record(self, recorder):
        square = recorder.views["square"]
        recorder.convert(square, result := recorder.new(square.shape, "float64"))
        return (mirror(recorder, result),)


def _check_mirror(device):
    for size in (1, 9, 64, 139):
        square = rough(size, size, dtype="f8")
        (result,) = call(_Mirrored(), {"square": square}, Options("cd"), device)
        assert_same_bits(result, np.where(np.tri(size, dtype=bool), square.T, square))


def test_the_upper_triangle_is_mirrored(device):
    _check_mirror(device)


def test_the_upper_triangle_is_mirrored_by_threads_that_share_a_tile(opencl_cpu):
    _check_mirror(replace(opencl_cpu, kind="gpu"))


@pytest.mark.parametrize("name", ["cov", "corr"])
def test_an_inf_spoils_only_the_pairs_that_use_its_row(device, name):
    x, weights = rough(150, 11), np.ones(150)
    x[3, 2], x[140, 9], x[70, 5], weights[70] = np.inf, -np.inf, np.inf, 0
    x[3, [0, 7]] = x[140, 1] = np.nan
    for y in (None, x[:, ::-2]):
        result = {"cov": cov, "corr": corr}[name](x, y, weights=weights, missing="pairwise", device=device)
        assert_same_bits(result, getattr(reference, name)(x, y, weights=weights, missing="pairwise"))
        assert np.isfinite(result[5, 0])


def test_a_large_gpu_searches_for_inf_in_one_launch(cpu):
    x, results = View(row_major("float32", (100_000, 1000)), 1), View(row_major("float64", (1000, 1000)), 2)
    views = {"x": x, "y": x, "doubts": View(row_major("float64", (1, 1)), 3), "results": results}
    site = Site(replace(cpu, kind="gpu", compute_units=132), on_host=False, memory_limit=1 << 20)
    assert KernelOperation(SETTLE_INFINITIES, views, {}, UPPER).plan(site, is_dry_run=True).step_count == 1
