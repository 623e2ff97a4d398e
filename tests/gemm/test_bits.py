"""Every path, in every mode, on every device, gives the reference's bits."""

import hashlib
from dataclasses import astuple, replace

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given

from sdgemm import explain, sdgemm
from sdgemm.core.arithmetic import MODES
from sdgemm.gemm.families import PackedCpu, PackedGpu, Tensor
from sdgemm.gemm.families.packed_cpu import register_tile
from sdgemm.gemm.families.tensor import INSTRUCTIONS
from sdgemm.gemm.planning.choose import shipped_family
from sdgemm.gemm.planning.shipped import shipped_rows
from tests.support.bits import assert_matches_reference, assert_same_bits, rough
from tests.support.devices import AVX512, H100, PATHS_AND_MODES, devices_under_test
from tests.support.extent import sampled
from tests.support.strategies import LAYOUTS, LONG_K, cases

pytestmark = pytest.mark.on_pocl


@pytest.mark.on_pocl("direct-float-block", "packed-float-block", "thin-float-product")
@pytest.mark.parametrize(("path", "mode"), PATHS_AND_MODES)
@given(case=cases())
def test_tile_edges_layouts_and_special_values(device, path, mode, case):
    assert_matches_reference(*case.arguments(), mode=mode, path=path, device=device)


@pytest.mark.on_pocl(mode="double-product")
@pytest.mark.parametrize(("path", "mode"), sampled(PATHS_AND_MODES, [x for x in PATHS_AND_MODES if x[0] != "wgmma"]))
@given(case=cases(sides=(1, 2, 3, 5), depths=LONG_K, batches=((), (2,))))
def test_segments_join_in_the_promised_order(device, path, mode, case):
    assert_matches_reference(*case.arguments(), mode=mode, path=path, device=device)


@pytest.mark.on_pocl(mode="correctly-rounded")
@pytest.mark.parametrize("mode", MODES)
def test_three_levels_of_sums(device, mode):
    k = 4096 * (256 + 16 + 1) + 5
    assert_matches_reference(rough(2, k), rough(k, 3), mode=mode, device=device)


def _shipped_cases():
    for device in devices_under_test():
        pairs = {(row.family, mode): None for _, row in shipped_rows(device) for mode in row.modes if mode in MODES}
        for family, mode in pairs:
            if not family.violation(device, mode):
                yield pytest.param(device, family, mode, id=f"{device.id}-{family.path}{astuple(family)}-{mode}")


def _check_edges(family, mode, device, layouts):
    rows, columns = getattr(family, "tile_rows", 2), getattr(family, "tile_columns", 2)
    for m, n, k in [(rows, columns, 128), (2 * rows + 1, 2 * columns + 3, 147), (max(1, rows - 1), columns - 1, 3)]:
        for first, second in layouts:
            a, b, cd = LAYOUTS[first](rough(m, k)), LAYOUTS[second](rough(k, n)), rough(m, n, dtype=np.float64)
            assert_matches_reference(a, b, 1 / 3, -0.7, cd, mode=mode, path=family, device=device)


@pytest.mark.on_pocl(family=PackedCpu, mode="float-product")
@pytest.mark.parametrize(("on", "family", "mode"), list(_shipped_cases()))
def test_every_configuration_shipped_for_the_device(on, family, mode):
    layouts = [("rows", "rows"), ("padded rows", "padded rows"), ("columns", "columns"), ("padded columns",) * 2]
    _check_edges(family, mode, on, layouts)


_PACKED_GPU = PackedGpu(tile_rows=32, tile_columns=64, tile_k=16, stages=3, rows_per_thread=4, columns_per_thread=8)


@pytest.mark.parametrize(
    ("family", "mode"),
    [
        (shipped_family(H100, "double-product", "large"), "double-product"),
        (shipped_family(AVX512, "double-product", "large"), "double-product"),
        (shipped_family(replace(AVX512, vector_width=2), "float-product", "large"), "float-product"),
        *sampled([(_PACKED_GPU, mode) for mode in MODES], [(_PACKED_GPU, "float-product")]),
    ],
    ids=str,
)
def test_other_devices_kernels_on_the_cpu(opencl_cpu, family, mode):
    if isinstance(family, Tensor) and opencl_cpu.miscompiles_emulations:
        pytest.skip("this driver is refused the tensor path")
    _check_edges(family, mode, opencl_cpu, [("rows", "rows")])


@pytest.mark.on_pocl("16-16-tensor")
@pytest.mark.parametrize("path", ["tensor"])
@pytest.mark.parametrize(("mma_m", "mma_k"), INSTRUCTIONS)
def test_every_matrix_instruction_or_its_emulation(device, path, mma_m, mma_k):
    family = Tensor(
        tile_rows=32, tile_columns=32, tile_k=16, stages=2, warp_rows=32, warp_columns=16, mma_m=mma_m, mma_k=mma_k
    )
    if refusal := family.violation(device, "double-product"):
        pytest.skip(refusal)
    _check_edges(family, "double-product", device, [("rows", "rows")])


@pytest.mark.on_pocl(mode="double-product")
@pytest.mark.parametrize("mode", MODES)
def test_many_cache_blocks_on_a_cpu(cpu_device, mode):
    tile = register_tile(cpu_device, mode)
    family = PackedCpu.with_blocks(tile, 2 * tile[1], 4 * tile[1], 2 * tile[2], 48)
    assert_matches_reference(rough(2, 101, 200), rough(200, 175), mode=mode, path=family, device=cpu_device)


@pytest.mark.parametrize("path", ["tensor"])
@pytest.mark.parametrize("shape", [(13, 1, 1), (13, 11, 37)], ids=str)
def test_a_tile_that_crosses_the_edge_stores_all_its_results_and_no_more(device, path, shape):
    """PoCL can give every work-item the first one's bounds check."""
    m, n, k = shape
    memory = np.full(m * n + 64, 7.0)
    assert_matches_reference(rough(m, k), rough(k, n), 1, 1, memory[: m * n].reshape(m, n), path=path, device=device)
    assert (memory[m * n :] == 7).all()


@pytest.mark.on_pocl(mode="correctly-rounded")
@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_a_product_that_fills_the_device(device, mode):
    """The reference would be slow here, so it checks rows from all over."""
    size = 2100 if device.kind == "gpu" else 1100
    a, b = rough(size, 4200), rough(4200, size + 30)
    assert "'large'" in explain(a, b, mode=mode, device=device).origin
    rows = [0, 95, 96, 127, 128, 1055, 1056, size - 1]
    expected = assert_matches_reference(a[rows], b, mode=mode, device=device)
    assert_same_bits(sdgemm(a, b, mode=mode, device=device).cd[rows], expected.cd)


@pytest.mark.on_pocl("bool-float32")
@pytest.mark.parametrize(
    ("first", "second"), [("float16", ml_dtypes.bfloat16), ("int8", "uint16"), ("int16", "uint8"), ("bool", "float32")]
)
def test_every_value_of_the_narrow_types_is_read_exactly(device, first, second):
    def every_value(dtype):
        size = np.dtype(dtype).itemsize
        if size == 4:
            return rough(256, 256)
        return np.resize(np.arange(256**size).astype(f"u{size}"), (256, 256)).view(dtype)

    x, y = every_value(first), every_value(second)
    with np.errstate(invalid="ignore"):
        assert_matches_reference(x.reshape(-1, 1), np.ones((1, 17), second), device=device)
        assert_matches_reference(np.ones((17, 1), first), y.reshape(1, -1), device=device)
        assert_matches_reference(
            x[40:110, :99].T,
            y[50:120, 1:].astype(y.dtype.newbyteorder() if y.dtype.kind in "iu" else y.dtype),
            device=device,
        )


DIGESTS = {
    "float-product": "628f0094a65b5119",
    "double-product": "41ccfbe2de05312c",
    "float-block": "1f00d377cbc81224",
    "correctly-rounded": "d10c079c18b34b02",
}


@pytest.mark.on_pocl(mode="float-block")
@pytest.mark.parametrize("mode", MODES)
def test_the_bits_never_change(device, mode):
    """These digests are a promise to users. The inputs come from integer arithmetic, which no library can alter."""
    scrambled = np.arange(1, 1 + 2 * 20 * 70_001, dtype=np.uint64) ** 3 * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    a, b = (scrambled.astype(np.uint32) & 0x87FFFFFF | 0x38000000).view(np.float32).reshape(2, 20, 70_001)
    cd, c = assert_matches_reference(a, b.T, 1 / 3, -0.7, np.ones((20, 20)), mode=mode, device=device)
    assert hashlib.sha256(cd.astype("<f8").tobytes() + c.astype("<f4").tobytes()).hexdigest()[:16] == DIGESTS[mode]


@pytest.mark.parametrize(
    "path",
    [
        PackedGpu(
            tile_rows=32, tile_columns=32, tile_k=16, stages=2, rows_per_thread=4, columns_per_thread=8, converted=4
        )
    ],
    ids=["widened by integers"],
)
def test_float_product_past_the_converter_keeps_overflow_nan_and_subnormals(device, path):
    a, b = rough(40, 100), rough(100, 70)
    a[:8], b[:, 40:] = np.ldexp(a[:8], -80), np.ldexp(b[:, 40:], -60)
    assert_matches_reference(a, b, mode="float-product", path=path, device=device)
    a[9, 5], b[5, 3], a[33, 50], b[70, 35], a[10, 99], b[99] = 2.0**64, 2.0**64, np.nan, -np.inf, 3e38, 1.5
    assert_matches_reference(a, b, mode="float-product", path=path, device=device)
