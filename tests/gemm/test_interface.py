"""The rules of the call, and the cases that have broken other BLAS libraries."""

import numpy as np
import pytest

import sdgemm as package
from sdgemm import explain, matmul, reference, sdgemm
from tests.support.bits import assert_matches_reference, assert_same_bits, rough
from tests.support.devices import PATHS_AND_MODES

pytestmark = pytest.mark.on_pocl

NAN = np.float32("nan")


@pytest.fixture(params=PATHS_AND_MODES, ids="-".join)
def call(request, device):
    path, mode = request.param
    return lambda *arguments, **options: sdgemm(*arguments, path=path, mode=mode, device=device, **options)


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.on_pocl("direct-correctly-rounded", "packed-double-product", "thin-correctly-rounded")
def test_beta_zero_ignores_nan_in_cd(call):
    cd, c = call(ones(3, 5), ones(5, 4), 2, 0, np.full((3, 4), np.nan))
    assert cd.tolist() == c.tolist() == [[10] * 4] * 3


@pytest.mark.on_pocl("direct-correctly-rounded", "packed-double-product", "thin-double-product")
def test_alpha_zero_ignores_nan_in_a(call):
    assert call(ones(3, 5) * NAN, ones(5, 4), 0, 2, np.full((3, 4), 1.5)).cd.tolist() == [[3] * 4] * 3
    assert_same_bits(call(ones(3, 5) * NAN, ones(5, 4), -0.0).cd, np.zeros((3, 4)))


@pytest.mark.on_pocl("direct-float-block", "packed-float-product", "thin-float-product")
def test_zero_times_nan_inside_a_sum_is_nan(call):
    cd, _ = call(np.float32([[0, 1], [1, 1]]), np.float32([[NAN, 1, np.inf], [1, 1, 1]]))
    assert_same_bits(cd, [[np.nan, 1, np.nan], [np.nan, 2, np.inf]])


@pytest.mark.on_pocl("direct-double-product", "packed-correctly-rounded", "thin-correctly-rounded")
def test_k_zero_gives_beta_times_cd(call):
    assert call(ones(2, 0), ones(0, 3), np.inf, -2, np.ones((2, 3))).cd.tolist() == [[-2] * 3] * 2
    assert_same_bits(call(ones(2, 0), ones(0, 3), -1).cd, np.zeros((2, 3)))


@pytest.mark.on_pocl("direct-double-product", "packed-correctly-rounded", "thin-correctly-rounded")
def test_no_rows_columns_or_members_give_empty_results(call):
    assert call(ones(0, 5), ones(5, 4)).cd.shape == (0, 4)
    assert call(ones(3, 5), ones(5, 0)).c.shape == (3, 0)
    assert call(ones(0, 3, 5), ones(5, 4)).cd.shape == (0, 3, 4)


@pytest.mark.on_pocl("direct-float-block", "packed-float-product", "thin-double-product")
def test_alpha_is_not_rounded_to_float(call):
    cd, c = call([[1]], [[1]], 1 + 2**-40)
    assert (cd[0, 0], c[0, 0]) == (1 + 2**-40, 1)


@pytest.mark.on_pocl("direct-float-product", "packed-float-block", "thin-double-product")
def test_nan_just_past_a_view_does_not_leak_in(call):
    rows = np.full((20, 72), NAN)
    rows[:17, :65] = 1
    assert call(rows[:17, :65], rows[:17, :65].T).cd.tolist() == [[65] * 17] * 17


def test_zero_strides(device):
    a, b = np.broadcast_to(rough(1, 50), (40, 50)), np.broadcast_to(rough(50, 1), (3, 50, 45))
    assert_matches_reference(a, b, device=device)
    assert_matches_reference(b.mT, a.T, device=device)
    assert_matches_reference(np.broadcast_to(np.float32(0.1), (40, 50)), a.T[:, :1], device=device)
    assert_matches_reference(np.broadcast_to(rough(40, 1), (40, 50)), rough(50, 40), device=device)


def test_strided_outputs_change_nothing_between_their_elements(device):
    cds, cs = np.full((80, 100), 7.0), np.full((100, 121), 7, ">f4")
    a, b, expected = rough(40, 30), rough(30, 33), (cds.copy(), cs.copy())
    where = np.s_[::-2, 1::3], np.s_[1::3, 1::3]
    sdgemm(a, b, 1, 1, cds[where[0]], c=cs[where[1]].T, device=device)
    expected[0][where[0]], expected[1][where[1]].T[...] = reference.sdgemm(a, b, 1, 1, np.full((40, 33), 7.0))
    assert_same_bits(cds, expected[0])
    assert_same_bits(cs, expected[1])


@pytest.mark.parametrize("memory_limit", [None, 200_000])
def test_an_output_that_is_an_input_gives_what_a_copy_would(device, memory_limit):
    a = rough(300, 300)
    expected = reference.sdgemm(a, a.T[::-1])
    cd, c = sdgemm(a, a.T[::-1], c=a, device=device, memory_limit=memory_limit)
    assert c is a
    assert_same_bits(cd, expected[0])
    assert_same_bits(a, expected[1])


def test_one_output_alone(device):
    a, b, cd = rough(5, 6), rough(6, 7), rough(5, 7, dtype="f8")
    expected = reference.sdgemm(a, b, 2, 3, cd)
    cd.flags.writeable = False
    only_c = sdgemm(a, b, 2, 3, cd, outputs="c", device=device)
    only_cd = sdgemm(a, b, 2, 3, cd.copy(), outputs="cd", device=device)
    assert (only_c.cd, only_cd.c) == (None, None)
    assert_same_bits(only_c.c, expected[1])
    assert_same_bits(only_cd.cd, expected[0])


@pytest.mark.on_pocl("(7, 1, 5)-(5, 3)")
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((5,), (5,)),
        ((5,), (5, 3)),
        ((4, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 4, 5), (5,)),
        ((7, 1, 5), (5, 3)),
        ((7, 1, 5), (7, 5, 1)),
        ((2, 1, 4, 5), (3, 5, 6)),
        ((2, 1, 3, 1, 4, 5), (4, 1, 2, 5, 2)),
        ((0,), (0,)),
    ],
    ids=str,
)
def test_matmul_follows_numpys_shape_rules(device, first, second):
    a, b = (np.random.default_rng(0).integers(-99, 99, shape).astype("f4") for shape in (first, second))
    expected = a.astype("f8") @ b.astype("f8")
    result = matmul(a, b, device=device)
    assert type(result) is type(expected)
    assert_same_bits(result, expected + 0.0)
    out = np.empty(expected.shape, "f4")
    assert matmul(a, b, out=out, device=device) is out
    assert_same_bits(out, matmul(a, b, dtype=np.float32, device=device))


def test_the_defaults_are_float_product_for_sdgemm_and_double_product_for_matmul():
    x = 1 + 2**-20
    assert sdgemm([[x]], [[x]]).cd[0, 0] == 1 + 2**-19
    assert matmul([[x]], [[x]])[0, 0] == x * x


def test_a_device_may_be_named_in_every_way(opencl_device, queue, monkeypatch):
    for name in (opencl_device, opencl_device.id, queue, queue.device):
        assert explain(ones(2, 2), ones(2, 2), device=name).device == opencl_device
        assert matmul(ones(2), ones(2), device=name) == 2
    assert explain(ones(2, 2), ones(2, 2), device=opencl_device.kind).device.kind == opencl_device.kind
    monkeypatch.setenv("SDGEMM_DEVICE", opencl_device.id)
    assert explain(ones(2, 2), ones(2, 2)).device == opencl_device
    monkeypatch.setenv("SDGEMM_DEVICE", "abacus")
    with pytest.raises(ValueError, match="SDGEMM_DEVICE is 'abacus'"):
        matmul(ones(2), ones(2))


def test_large_products_go_to_the_best_device_and_small_ones_to_the_cpu(cpu, monkeypatch):
    monkeypatch.delenv("SDGEMM_DEVICE", raising=False)
    large = np.broadcast_to(ones(1, 8192), (8192, 8192))
    assert explain(large, large).device.id == package.devices()[0].id
    assert explain(ones(16, 16), ones(16, 16)).device == cpu


def test_explain_names_the_device_path_and_parameters(device):
    text = str(explain(ones(300, 200), ones(200, 100), device=device, path="packed"))
    for fact in ("300 x 100 x 200", device.id, "packed", "tile_rows=", "shipped for", "workspace"):
        assert fact in text


def test_progress_is_shown_only_when_asked(device, capfd):
    matmul(ones(2, 2), ones(2, 2), device=device)
    assert capfd.readouterr() == ("", "")
    matmul(ones(2, 2), ones(2, 2), device=device, progress=True)
    assert "100%" in capfd.readouterr().err


@pytest.mark.quick
def test_the_opencl_kernels_give_the_default_modes_bits_for_numpy_arrays(opencl_device):
    a, b, cd = rough(37, 4200), rough(4200, 45), rough(37, 45, dtype="f8")
    expected = reference.sdgemm(a, b, 0.3, -2, cd)
    for ours, theirs in zip(sdgemm(a, b, 0.3, -2, cd, device=opencl_device), expected, strict=True):
        assert_same_bits(ours, theirs)
