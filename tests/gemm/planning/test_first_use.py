"""A matrix instruction that gives a wrong bit is set aside."""

from dataclasses import replace

import pytest

from sdgemm import DeviceError, explain, matmul
from sdgemm.gemm.families import Tensor
from sdgemm.gemm.planning.shipped import SHIPPED, Row
from sdgemm.runtime import sources
from tests.support.bits import assert_matches_reference, rough


def test_an_instruction_that_adds_in_another_order_is_set_aside(emulating_cpu, monkeypatch):
    # The emulation stands in for hardware, in a configuration that no other test has compiled.
    device, read = replace(emulating_cpu, name="Faulty"), sources.read_kernel_file
    forwards, backwards = "int p = 0; p < MMA_K; p++", "int p = MMA_K - 1; p >= 0; p--"
    assert forwards in read("gemm/gpu/mma_f64.cl")
    monkeypatch.setattr(sources, "read_kernel_file", lambda name: read(name).replace(forwards, backwards))
    monkeypatch.setattr(Tensor, "is_emulated", lambda self, device: False)
    monkeypatch.setitem(
        SHIPPED,
        "Faulty",
        [
            Row(
                Tensor(
                    tile_rows=16, tile_columns=16, tile_k=16, stages=5, warp_rows=16, warp_columns=16, mma_m=16, mma_k=8
                )
            )
        ],
    )
    a, b = rough(40, 50), rough(50, 60)

    assert explain(a, b, device=device).path == "tensor"
    with pytest.warns(RuntimeWarning, match="tensor path is set aside on Faulty.*wrong bits"):
        assert_matches_reference(a, b, device=device)
    assert explain(a, b, device=device).path == "packed"
    with pytest.raises(DeviceError, match="failed its check"):
        matmul(a, b, device=device, path="tensor")
