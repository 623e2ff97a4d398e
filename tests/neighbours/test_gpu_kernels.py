"""The kernels that only a GPU gets give the CPU's bits. They run here on a CPU that is described as a GPU."""

from dataclasses import replace

import numpy as np
import pytest

from sdgemm import nearest
from tests.neighbours.test_nearest import KINDS, data
from tests.support.bits import assert_same_bits


@pytest.mark.parametrize(
    ("metric", "queries", "rows", "width", "ks"),
    [
        pytest.param("inner-product", 5, 700, 40, (1, 20, 100), id="a warp for each query"),
        pytest.param("cosine", 2, 9000, 3, (1, 9, 600), id="eight warps, which skip chunks"),
    ],
)
def test_a_gpus_selection_has_the_cpus_bits(emulating_cpu, cpu, metric, queries, rows, width, ks):
    as_a_gpu = replace(emulating_cpu, kind="gpu", compute_units=1)
    for values in KINDS:
        x, base = data(values, queries, width, 0), data(values, rows, width, 0)
        for k in ks:
            found, expected = (nearest(x, base, k, metric=metric, device=device) for device in (as_a_gpu, cpu))
            assert_same_bits(np.stack(found), np.stack(expected))
