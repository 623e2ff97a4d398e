"""int8_gemm, on every path. Matrices are signed and asymmetric, so that any slip in a layout shows."""

from dataclasses import replace

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdgemm import int8_gemm, reference
from sdgemm.core.arithmetic import INTEGER, LONG_SLICE
from sdgemm.gemm.families import PATHS, Mfma, Mma, OnInt8, Wgmma
from sdgemm.gemm.planning.shipped import SHIPPED, Row
from sdgemm.runtime import sources
from sdgemm.runtime.opencl.devices import handle_of
from sdgemm.runtime.opencl.stream import OpenCLStream
from tests.support.bits import assert_same_bits, signed
from tests.support.extent import crossed, sampled
from tests.support.needs import need
from tests.support.planted import Fault
from tests.support.problems import plan_of, problem_of, run_with_workspace
from tests.support.strategies import LAYOUTS, TILE_EDGES

pytestmark = pytest.mark.on_pocl

INT8_PATHS = [path for path in PATHS if "tensor" not in path]
INT8_LAYOUTS = {
    "rows": LAYOUTS["rows"],
    "columns": LAYOUTS["columns"],
    "sliced": lambda x: np.repeat(x, 2, axis=-1)[..., 1::2],  # The shared one fills its gaps with NaN.
    "reversed": LAYOUTS["reversed"],
}
sides, layouts = st.sampled_from(TILE_EDGES[::-1]), st.sampled_from(list(INT8_LAYOUTS))


@pytest.mark.parametrize("path", INT8_PATHS)
@given(
    batch=st.sampled_from([(), (), (2,)]),
    shape=st.tuples(sides, sides, st.sampled_from([1, 15, 16, 17, 127, 128, 129, 256, 700, 0])),
    layout=st.tuples(layouts, layouts, layouts),
    adds=st.booleans(),
)
def test_any_shape_and_layout_is_exact(device, path, batch, shape, layout, adds):
    m, n, k = shape
    arrays = signed(*batch, m, k), signed(k, n, seed=1), signed(*batch, m, n, dtype=np.int32)
    a, b, c = (INT8_LAYOUTS[name](x) for name, x in zip(layout, arrays, strict=True))
    expected = reference.int8_gemm(a, b) + c * adds
    result = int8_gemm(a, b, c if adds else None, path=path, device=device)
    assert_same_bits(result, expected)
    assert (result is c) == adds


@pytest.mark.parametrize("path", INT8_PATHS)
def test_the_largest_sums_are_exact_and_wrap_past_two_to_the_31(device, path):
    for k, expected in [(131_071, 2**31 - 2**14), (131_072, -(2**31)), (17 * LONG_SLICE + 1, 2**28 + 2**14)]:
        a = np.full((2, k), -128, np.int8)
        assert int8_gemm(a, a.T, path=path, device=device).tolist() == [[expected] * 2] * 2
    # Odd sums this large would lose their last bit in a float.
    a = np.full((20, 4099), 127, np.int8)
    assert (int8_gemm(a, a.T, path=path, device=device) == 4099 * 127**2).all()


def test_device_arrays_and_a_memory_limit(kind):
    a, b, c = signed(150, 40_000), signed(40_000, 33), signed(150, 33, dtype=np.int32)
    expected, options = reference.int8_gemm(a, b), kind.options | {"memory_limit": 5_000_000}
    assert_same_bits(kind.get(int8_gemm(kind.put(a), kind.put(b), **options)), expected)
    assert_same_bits(kind.get(int8_gemm(kind.put(a), kind.put(b), kind.put(c), **options)), expected + c)


def test_a_product_that_fills_the_device(device):
    size = 2100 if device.kind == "gpu" else 1100
    a, b = signed(size, 1500), signed(1500, size + 30)
    assert_same_bits(int8_gemm(a, b, device=device), (a.astype("f8") @ b.astype("f8")).astype("i4"))


_SHIPPED = {x.family: None for rows in SHIPPED.values() for x in rows if isinstance(x.family, OnInt8)}


@pytest.mark.on_pocl(family=Mma)
@pytest.mark.parametrize("family", sampled(_SHIPPED, {x.path: x for x in _SHIPPED}.values()), ids=str)
def test_shipped_configurations_or_their_emulations(device, family):
    if refusal := family.violation(device, INTEGER):
        pytest.skip(refusal)
    a, b = signed(family.tile_rows + 19, 656), signed(656, family.tile_columns + 4)
    assert_same_bits(int8_gemm(a, b, path=family, device=device), reference.int8_gemm(a, b))


def test_vectors_lists_and_cpu_tensors():
    assert int8_gemm([1, -2, 3, -128], [1, 1, 1, -128]) == np.int32(16386)
    assert int8_gemm([[1, -2]], [3, 4], np.array([2**31 - 1], "i4")).tolist() == [2**31 - 6]
    torch = need("torch")
    result = int8_gemm(*[torch.tensor([[1, -2], [3, -128]], dtype=torch.int8)] * 2)
    assert (result.dtype, result.tolist()) == (torch.int32, [[-5, 254], [-381, 16378]])


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "b has dtype uint8. Pass int8", lambda x: int8_gemm(x, x.view("u1"))),
        (TypeError, "c has dtype int64", lambda x: int8_gemm(x, x, x.astype("i8"))),
        (ValueError, r"c has shape \(1, 3\)", lambda x: int8_gemm(x, x, x[:1].astype("i4"))),
        (ValueError, "a holds a number that is not an int8", lambda x: int8_gemm([[128, 0, 0]], x)),
        (ValueError, "b holds a number that is not an int8", lambda x: int8_gemm(x, [0.5, 0, 0])),
        (ValueError, "do not match", lambda x: int8_gemm(x, x[:2])),
        (ValueError, "path 'tensor' cannot run", lambda x: int8_gemm(x, x, path="tensor")),
    ],
)
def test_refusals(error, message, call):
    with pytest.raises(error, match=message):
        call(np.ones((3, 3), "i1"))


def test_four_int8_pack_into_a_word_lowest_first_and_with_no_spilt_sign(queue):
    stream = OpenCLStream(queue)
    if stream.device.miscompiles_emulations:
        pytest.skip("this driver is refused the emulations")
    plan = plan_of(problem_of(1, 1, 4, INTEGER, dtype="int8"), stream.device, False, "mma")
    x, result = cl.array.to_device(queue, np.array([1, -2, 3, -128], "i1")), cl.array.empty(queue, 1, "i4")
    workspace = cl.array.empty(queue, plan.footprint.workspace // 4, "u4")
    run_with_workspace(plan, stream, x, x, result, None, workspace)
    assert (workspace.get()[64], result.get()[0]) == (0x8003FE01, 16398)  # The planes start 256 bytes in.


_PACKING = "(k0 & 255) | (k1 & 255) << 8 | (k2 & 255) << 16 | k3 << 24"
SLIPS = {
    "reversed bytes": Fault(
        "gemm/int8/dot4.cl", _PACKING, "(k3 & 255u) | (k2 & 255u) << 8 | (k1 & 255u) << 16 | k0 << 24"
    ),
    "a spilt sign": Fault("gemm/int8/dot4.cl", _PACKING, "k0 | k1 << 8 | k2 << 16 | k3 << 24"),
    # It trades one bit of the row for one of the column, and so stays within the tile.
    "a transposed fragment": Fault(
        "gemm/int8/int8.cl",
        "(TEAM_TOP + C_ROW(LANE, 0)) * SUM_PITCH + TEAM_LEFT + C_COLUMN(LANE, 0)",
        "(TEAM_TOP + (C_ROW(LANE, 0) & ~4 | C_COLUMN(LANE, 0) & 4)) * SUM_PITCH + TEAM_LEFT"
        " + (C_COLUMN(LANE, 0) & ~4 | C_ROW(LANE, 0) & 4)",
    ),
}


_SMALLEST = [
    Wgmma(tile_rows=64, tile_columns=16, stages=2, team_rows=64, team_columns=16),
    Mfma(tile_rows=16, tile_columns=16, stages=2, team_rows=16, team_columns=16),
    Mma(tile_rows=16, tile_columns=16, stages=2, team_rows=16, team_columns=16),
]


@pytest.mark.parametrize(("family", "slip"), crossed(_SMALLEST, SLIPS), ids=str)
def test_the_usual_slips_give_wrong_results_here(emulating_cpu, monkeypatch, family, slip):
    a, b = signed(20, 48), signed(48, 12, seed=1)
    assert_same_bits(int8_gemm(a, b, path=family, device=emulating_cpu), reference.int8_gemm(a, b))
    monkeypatch.setattr(sources, "read_kernel_file", SLIPS[slip].reader())
    queue = cl.CommandQueue(cl.Context([handle_of(emulating_cpu)]))  # A new context compiles its kernels anew.
    wrong = int8_gemm(cl.array.to_device(queue, a), cl.array.to_device(queue, b), path=family).get()
    assert np.mean(wrong != reference.int8_gemm(a, b)) > 0.3


def test_hardware_that_differs_from_its_layout_is_set_aside(emulating_cpu, monkeypatch):
    # The emulation stands in for hardware, in a configuration that no other test has compiled.
    device = replace(emulating_cpu, name="Big-endian")
    monkeypatch.setattr(
        sources,
        "read_kernel_file",
        Fault("gemm/int8/mma_int8.cl", "a[e] >> 8 * byte", "a[e] >> 24 - 8 * byte").reader(),
    )
    monkeypatch.setattr(
        "sdgemm.gemm.planning.choose._worthwhile", lambda rows, _, aside: (x for x in rows if x[0].path not in aside)
    )
    monkeypatch.setitem(
        SHIPPED, "Big-endian", [Row(Mfma(tile_rows=16, tile_columns=16, stages=5, team_rows=16, team_columns=16))]
    )
    a, b = signed(40, 50), signed(50, 60)
    with pytest.warns(RuntimeWarning, match="mfma path is set aside on Big-endian.*wrong bits"):
        assert_same_bits(int8_gemm(a, b, device=device), reference.int8_gemm(a, b))
