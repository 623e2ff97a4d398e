"""correctly-rounded equals mpmath's exact sum, rounded once. There is no tolerance anywhere here."""

import mpmath
import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sdgemm import Gram, Moments, blas, buffers, explain, matmul, reference
from sdgemm.core.arithmetic import CORRECTLY_ROUNDED as MODE
from sdgemm.gemm.families import PackedGpu
from sdgemm.gemm.fields import FEW_OUTLIERS
from sdgemm.runtime.opencl.stream import OpenCLStream
from sdgemm.tools.report.truth import exact_dot
from tests.support.bits import assert_matches_reference, assert_same_bits, rough
from tests.support.cancellation import cancelling
from tests.support.devices import INT8_UNITS
from tests.support.extent import crossed
from tests.support.problems import plan_of, problem_of, run_with_workspace
from tests.support.truncation import truncating

every_path = pytest.mark.parametrize("path", ["direct", "packed", "thin", *INT8_UNITS])
both_ways = pytest.mark.parametrize("path", ["packed", "wgmma", "int8"])  # compensated sums, and residues
floats = st.floats(width=32, allow_nan=False, allow_infinity=False)


def assert_nearest(a, b, **options):
    a, b = np.ascontiguousarray(a, np.float32), np.ascontiguousarray(b, np.float32)
    if a.shape[1] < 100:
        with mpmath.workprec(700):
            sums = [[mpmath.fdot(row.tolist(), column.tolist()) for column in b.T] for row in a]
    else:
        sums = [[exact_dot(row, column) for column in b.T] for row in a]
    assert_same_bits(matmul(a, b, mode=MODE, **options), np.array(sums, float))


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def whole_range(*shape, seed=0):
    return np.ldexp(normal(*shape, seed=seed), np.random.default_rng(seed).integers(-150, 126, shape))


@every_path
def test_known_answers(device, path):
    options = {"mode": MODE, "path": path, "device": device}
    assert matmul([2.0**100, 1, -(2.0**100)], [1, 1, 1], **options) == 1
    assert matmul([2.0**127, 2.0**-149, -(2.0**127)], [2.0**127, 2.0**-149, 2.0**127], **options) == 2.0**-298
    assert_same_bits(matmul([[-1, 1], [-0.0, -0.0]], [[1], [1]], **options), np.zeros((2, 1)))


@every_path
@given(data=st.data(), k=st.integers(1, 70))
def test_any_finite_floats(device, path, data, k):
    a, b = (data.draw(arrays(np.float32, shape, elements=floats)) for shape in ((3, k), (k, 3)))
    assert_nearest(a, b, path=path, device=device)


@every_path
@given(case=cancelling)
@pytest.mark.on_pocl
def test_cancellation(device, path, case):
    a, b, *_ = case.arguments()
    if np.isfinite(a).all() and np.isfinite(b).all():
        assert_nearest(a, b, path=path, device=device)


@every_path
@given(
    exponent=st.integers(-20, 60),
    below=st.integers(54, 128),
    odd=st.booleans(),
    sign=st.sampled_from([1, -1]),
    noise=st.sampled_from([normal, rough, whole_range]),
    count=st.sampled_from([0, 1, 30, 300, 2500]),
    seed=st.integers(0, 1000),
)
@pytest.mark.on_pocl
def test_ties_and_their_neighbours_among_terms_that_cancel(
    device, path, exponent, below, odd, sign, noise, count, seed
):
    """Row by row: a tie, just above it, just below it, and zeros."""
    ties = [[1, odd * 2.0**-52, 2.0**-53, nudge * 2.0**-below] for nudge in (0, 1, -1)] + [[0] * 4]
    x, y = noise(4, count, seed=seed) * [[1], [1], [1], [0]], noise(count, 3, seed=seed + 1)
    a, b = np.hstack([x, sign * np.ldexp(ties, exponent), x]), np.vstack([y, np.ones((4, 3)), -y])
    order = np.random.default_rng(seed).permutation(len(b))
    assert_nearest(a[:, order], b[order], path=path, device=device)
    tie = 2.0**exponent * (1 + odd * 2.0**-51)
    assert matmul(np.float32(a), np.float32(b), mode=MODE, path=path, device=device)[0, 0] == sign * tie


@both_ways
@pytest.mark.parametrize(("values", "memory_limit"), crossed([rough, whole_range, normal], [None, 1 << 25, 6 << 20]))
def test_k_past_two_to_the_17_whole_or_in_steps(device, path, values, memory_limit):
    k = 2**17 + 4099
    a, b = values(3, k), values(k, 3, seed=1)
    a[1, k // 2 + 1 :], b[k // 2 + 1 :, 1] = a[1, : k // 2], -b[: k // 2, 1]
    if path in ("int8", "wgmma"):  # Its tiles are larger, and so is its smallest piece of work.
        memory_limit = memory_limit and 16 * memory_limit
    assert_nearest(a, b, path=path, device=device, memory_limit=memory_limit)


def test_exact_totals_are_carried_from_step_to_step(kind):
    a, b = whole_range(9, 70_000), rough(70_000, 40)
    a[:, 35_000:], b[35_000:, :20] = a[:, :35_000], -b[:35_000, :20]
    a[0, 5], a[1, 5], a[1, -1], b[5], b[-1] = np.inf, np.inf, -np.inf, 1, 1
    x, y, options = kind.put(a), kind.put(b), kind.options | {"mode": MODE}
    while (plan := explain(x, y, **options)).block[-1] == 70_000:
        options["memory_limit"] = plan.footprint.total // 2
    assert_same_bits(kind.get(matmul(x, y, **options)), reference.sdgemm(a, b, mode=MODE)[0])


@every_path
def test_with_inf_or_nan_the_result_is_double_products(device, path):
    a, b = rough(6, 100), rough(100, 5)
    a[0, 3], a[1, 3], a[1, 4], a[2, 9], b[3, 0], b[50, 1], a[3, 50] = np.inf, np.inf, -np.inf, np.nan, 0, -np.inf, 0
    a[4] = np.inf
    ours, theirs = matmul(a, b, mode=MODE, path=path, device=device), matmul(a, b, device=device)
    assert_same_bits(ours[~np.isfinite(theirs)], theirs[~np.isfinite(theirs)])
    assert_same_bits(ours, reference.sdgemm(a, b, mode=MODE)[0])


@pytest.mark.parametrize("path", INT8_UNITS)
@pytest.mark.parametrize("most", [FEW_OUTLIERS, 24, 96])
def test_outliers_up_to_and_past_the_length_of_their_list(device, path, most):
    """Some lines have as many outliers as are added at once, or as a CPU or a GPU lists. Others have one more."""
    a, b = normal(70, 1536), normal(1536, 67)
    a[:, 768:], b[768:, :9] = a[:, :768], -b[:768, :9]  # In these columns, the outliers are much of what is left.
    a[3, :most], a[66, : most + 1], b[20 : 20 + most, 5], b[: most + 1, 65] = 3e-39, 3e-39, -7e-30, 1e-35
    a[7, 7] = 1e30
    assert_matches_reference(a, b, mode=MODE, path=path, device=device)
    a[7, 7] = 1
    assert_matches_reference(a, b, mode=MODE, path=path, device=device)


@pytest.mark.parametrize("path", ["wgmma", "int8"])
@given(case=truncating)
def test_lines_too_wide_for_their_residues(device, path, case):
    assert_matches_reference(*case.operands(), mode=MODE, path=path, device=device)


@pytest.mark.parametrize("path", ["wgmma", "int8"])
@pytest.mark.parametrize("values", [normal, rough, whole_range])
def test_an_operand_times_its_own_transpose(kind, path, values):
    x, options = values(200, 70), kind.options | {"mode": MODE, "path": path, "memory_limit": None}
    x[5, 3], x[9, 4], x[:40, 8] = 1e-40, np.inf, 3e-39
    held = kind.put(x)
    assert_same_bits(kind.get(matmul(held.T, held, **options)), reference.sdgemm(x.T, x, mode=MODE)[0])


@pytest.mark.parametrize("path", ["wgmma", "int8"])
def test_a_result_is_updated_once_whichever_kernel_settles_it(device, path):
    """The second crowd's rows are truncated and cancel, and one row of the first is."""
    a, b = normal(130, 200), normal(200, 70)
    a[3], a[64:128] = whole_range(200), whole_range(64, 200) / 2**20
    a[:, 100:], b[100:, 30:] = a[:, :100], -b[:100, 30:]
    assert_matches_reference(a, b, 1 / 3, -0.7, rough(130, 70, dtype="f8"), mode=MODE, path=path, device=device)
    assert_matches_reference(
        a[:70] * 1j + a[60:], b, 1 / 3, 2j, rough(70, 70, dtype="c16"), mode=MODE, path=path, device=device
    )


def test_the_data_sets_the_number_of_moduli_and_a_tiny_outlier_does_not(queue):
    stream = OpenCLStream(queue)
    if stream.device.miscompiles_emulations:
        pytest.skip("this driver is refused the mma path")
    plan = plan_of(problem_of(16, 16, 256, MODE), stream.device, False, "mma")

    def moduli(a, b):
        x, y = (cl.array.to_device(queue, np.float32(z)) for z in (a, b))
        results = [cl.array.empty(queue, (16, 16), dtype) for dtype in ("f8", "f4")]
        workspace = cl.array.empty(queue, plan.footprint.workspace // 4, "i4")
        run_with_workspace(plan, stream, x, y, *results, workspace)
        assert_same_bits(results[0].get(), reference.sdgemm(a, b, mode=MODE)[0])
        return workspace.get()[0]  # A Scheme starts with it.

    a, b = normal(16, 256), normal(256, 16)
    usual = moduli(a, b)
    assert moduli(np.sign(a), np.sign(b)) == 2 < moduli(np.float16(a), b) < usual < moduli(rough(16, 256), b)
    a[:, 7] = b[9] = 1e-44
    assert moduli(a, b) == usual


@pytest.mark.parametrize("bits", range(1, 63, 4))
@pytest.mark.parametrize("path", ["mma", "int8"])
def test_sums_as_large_as_each_number_of_moduli_must_hold(device, path, bits):
    """Rows parallel to columns attain the bound on which the scheme rests."""
    row = np.float32([*np.full(60, 2.0**bits * (1 - 2.0 ** -min(bits, 24))), 1, 1, 1, 1])
    a = np.array([row, -row, row * np.float32(0.75)])
    assert_nearest(a, a.T, path=path, device=device)


@both_ways
def test_the_blas_routines(device, path):
    a, b, options = rough(40, 40), whole_range(40, 40), {"mode": MODE, "path": path, "device": device}

    def expected(x, y):
        return reference.sdgemm(x, y, mode=MODE)[0]

    assert_same_bits(blas.symm(a, b, **options).cd, expected(np.triu(a) + np.triu(a, 1).T, b))
    assert_same_bits(blas.syr2k(a, b, **options).cd, np.triu(expected(np.hstack([a, b]), np.hstack([b, a]).T)))


@both_ways
def test_a_triangle_whose_sums_cancel_has_no_terms_beyond_its_diagonal(device, path):
    a, b = np.repeat(whole_range(300, 150), 2, 1), np.repeat(whole_range(150, 20, seed=1), 2, 0)
    b[::2] *= -1
    b[3, 5] = np.inf
    expected = reference.sdgemm(np.triu(a), np.where(np.isinf(b), 0, b), mode=MODE)[0]
    expected[:4, 5] = np.sign(a[:4, 3]) * np.inf
    assert_same_bits(blas.trmm(a, b, mode=MODE, path=path, device=device).cd, expected)


@pytest.mark.parametrize(("rows", "columns"), [(30, 19), (3 * 4096 + 5, 3), (4200, 50), (40_000, 140)])
def test_totals_are_exact_for_data_of_any_range(device, rows, columns):
    x = normal(rows, columns)
    x[:, 0], x[:, 1], x[:, -1] = whole_range(rows), x[:, 1] ** 3, np.exp(-4 * x[:, -1] ** 2)
    x[-1, 2] = np.inf
    some = [0, 1, 2, columns - 1]
    gram = Moments(columns, device=device).update(x).gram()
    assert_same_bits(gram[some][:, some], reference.sdgemm(x.T[some], x[:, some], mode=MODE)[0])


@pytest.mark.parametrize(("k", "order"), [(5, "C"), (100, "F")])
def test_short_sums_are_stored_once_whether_they_are_doubtful_or_not(device, k, order):
    a, b = normal(70, k), normal(k, 7)
    a[3], a[4, 0], a[5, :4], b[:4, 6] = whole_range(k), np.inf, [2.0**90, 1, -(2.0**90), 2.0**-80], 1
    a, b = np.asarray(a, order=order), np.asarray(b, order=order)
    assert_matches_reference(a, b, 1 / 3, -0.7, rough(70, 7, dtype="f8"), mode=MODE, device=device)


def test_a_gpus_packed_panels_do_not_hide_a_missing_triangle(opencl_cpu):
    a, b = np.ones((5, 5), "f4"), np.ones((5, 2), "f4")
    b[2, 0] = np.inf
    family = PackedGpu(tile_rows=32, tile_columns=32, tile_k=16, stages=2, rows_per_thread=4, columns_per_thread=4)
    cd = blas.trmm(a, b, mode=MODE, path=family, device=opencl_cpu).cd
    assert cd[:, 0].tolist() == [np.inf, np.inf, np.inf, 2, 1]


def test_raw_buffers_with_a_temp_buffer(queue):
    a, b = whole_range(2, 130, 5000), rough(5000, 129)
    x, y, cd = cl.array.to_device(queue, a), cl.array.to_device(queue, b), cl.array.empty(queue, (2, 130, 129), "f8")
    sizes = queue, "row", "n", "n", 130, 129, 5000
    temp = cl.Buffer(queue.context, 0, buffers.temp_buffer_size(*sizes, batch_count=2, mode=MODE))
    buffers.gemm_batched(
        *sizes, [1, -2], x.data, [130 * 5000, 0], 5000, y.data, [0, 0], 129,
        [0, 0], None, [0, 0], 129, cd.data, [0, 130 * 129], 129, 2, mode=MODE, temp_buffer=temp,
    ).wait()  # fmt: skip
    assert_same_bits(cd.get()[:, ::43], reference.sdgemm(a[::-1, ::43], b, mode=MODE)[0] * [[[1]], [[-2]]])


def test_a_running_gram_refuses_the_mode_by_name():
    with pytest.raises(ValueError, match="cannot be correctly-rounded"):
        Gram(3, mode=MODE)
