"""gram, cov and corr with a second matrix, weights and missing values."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import sdgemm
from sdgemm import corr, cov, gram, reference
from sdgemm.core.arithmetic import MODES
from sdgemm.gemm.families import Tensor
from tests.support.bits import assert_same_bits, rough
from tests.support.memory import peak_of
from tests.support.needs import need

MISSING = ("propagate", "pairwise")
CALLS = [("gram", {}), *product(("cov", "corr"), ({"missing": missing} for missing in MISSING))]


def holed(x, share=0.1):
    return np.where(np.random.default_rng(x.shape).random(x.shape) < share, np.nan, x).astype(x.dtype)


def case(rows, columns, others, weighted, dtype, keywords):
    """With a constant column, and where values may be missing, a column that has none."""
    given = {"x": rough(rows, columns, dtype=dtype) + 100, "y": rough(rows, others, seed=1)}
    given["x"][:, 1:2] = 0.1
    if keywords.get("missing") == "pairwise":
        given = {name: holed(x) for name, x in given.items()}
        given["x"][:, 3:4] = np.nan
    given["weights"] = abs(rough(rows, dtype=dtype))
    return {name: x for (name, x), wanted in zip(given.items(), (True, others, weighted), strict=True) if wanted}


def call(name, given, keywords, put, **options):
    return getattr(sdgemm, name)(**{name: put(x) for name, x in given.items()}, **keywords, **options)


@pytest.mark.parametrize(("name", "keywords"), CALLS, ids=str)
@pytest.mark.parametrize(
    "layout",
    [(61, 37, 0, False, "f4"), (61, 37, 0, True, "f8"), (70, 5, 29, False, "f8"), (70, 29, 1, True, "f4")],
    ids=str,
)
def test_the_bits_are_the_references(kind, name, keywords, layout):
    given = case(*layout, keywords)
    result = kind.get(call(name, given, keywords, kind.put, **kind.options))
    assert_same_bits(result, getattr(reference, name)(**given, **keywords))
    if "y" not in given:
        assert_same_bits(result, result.T)


@pytest.mark.parametrize(
    "tensor",
    [Tensor(tile_rows=16, tile_columns=16, tile_k=16, stages=2, warp_rows=16, warp_columns=8, mma_m=8, mma_k=4)],
    ids=["tensor"],
)
@pytest.mark.parametrize("missing", MISSING)
def test_matrix_instructions_read_the_masked_forms(driven_device, missing, tensor, monkeypatch):
    """A device that has no matrix instructions runs their emulation."""
    shipped = sdgemm.gemm.planning.planner.choose
    monkeypatch.setattr(
        "sdgemm.gemm.planning.planner.choose",
        lambda problem, on, path, *rest: shipped(problem, on, path or tensor, *rest),
    )
    given = case(43, 19, 0, False, "f4", {"missing": missing})
    limit = 77_777_777  # Its plans are its own.
    result = corr(**given, missing=missing, device=driven_device, memory_limit=limit)
    assert_same_bits(result, reference.corr(**given, missing=missing))


@pytest.mark.parametrize("order", "CF")
def test_weighed_blocks_join_in_the_order(device, order):
    x, weights = np.asarray(rough(135_000, 3) + 100, order=order), abs(rough(135_000, dtype="f8"))
    centred = x - gram(np.ones((len(x), 1)), x, weights=weights) / gram(np.ones((len(x), 1)), weights=weights)
    whole = cov(x, weights=weights, device=device)
    assert_same_bits(cov(x, weights=weights, device=device, memory_limit=300_000), whole)
    np.testing.assert_allclose(whole, np.cov(centred.T, aweights=weights), rtol=1e-11)


@pytest.mark.parametrize("missing", MISSING)
def test_several_segments(kind, missing):
    given = case(4200, 3, 0, True, "f4", {"missing": missing})
    result = call("cov", given, {"missing": missing, "ddof": 2}, kind.put, **kind.options)
    assert_same_bits(kind.get(result), reference.cov(**given, missing=missing, ddof=2))


@pytest.mark.parametrize("mode", MODES)
def test_gram_of_two_matrices_takes_every_mode(kind, mode):
    x, y = rough(4200, 7), rough(4200, 3)
    result = kind.get(gram(kind.put(x), kind.put(y), mode=mode, **kind.options))
    assert_same_bits(result, reference.sdgemm(x.T, y, mode=mode)[0])
    assert_same_bits(result, reference.gram(x, y, mode=mode))


@pytest.mark.needs("dask.array")
@pytest.mark.parametrize(("name", "keywords"), CALLS, ids=str)
@pytest.mark.parametrize("layout", [(0, False, "f8"), (0, True, "f4"), (3, False, "f4"), (3, True, "f8")], ids=str)
def test_dask_arrays_give_the_bits_of_one_machine(name, keywords, layout):
    import dask
    import dask.array as da

    given = case(8300, 5, *layout, keywords)
    with dask.config.set({"array.chunk-size": "70KiB"}):
        lazy = call(name, given, keywords, lambda x: da.from_array(x, (3000, 2)[: x.ndim]))
    assert lazy.numblocks[0] > 1
    assert_same_bits(lazy.compute(scheduler="synchronous"), call(name, given, keywords, np.asarray))


def true_comoments(x, y, weights):
    """Of the rows that have both: xy, xx, yy, and the divisor for ddof = 1."""
    rows = [list(map(Fraction, row)) for row in np.column_stack([x, y, weights]).tolist() if not np.isnan(row).any()]
    x, y, w = np.array(rows).T
    x, y = x - (w * x).sum() / w.sum(), y - (w * y).sum() / w.sum()
    return (w * x * y).sum(), (w * x * x).sum(), (w * y * y).sum(), w.sum() - (w * w).sum() / w.sum()


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 0), ("f4", 1e6), ("f8", 1e14)])
@pytest.mark.parametrize(("missing", "weighted"), [("pairwise", False), ("pairwise", True), ("propagate", True)])
def test_results_are_accurate_at_any_offset(missing, weighted, dtype, offset):
    random = np.random.default_rng(0)
    x = holed((random.standard_normal((200, 3)) + offset).astype(dtype), 0.3 * (missing == "pairwise"))
    weights = random.random(200) if weighted else None
    c, r = (f(x, weights=weights, missing=missing) for f in (cov, corr))
    for i, j in product(range(3), repeat=2):
        xy, xx, yy, divisor = true_comoments(x[:, i], x[:, j], weights if weighted else np.ones(200))
        assert abs(c[i, j] - xy / divisor) < 1e-14
        assert abs(r[i, j] - xy / np.sqrt(float(xx * yy))) < 1e-14


def test_weights_are_numpys_aweights():
    x, y, weights = rough(300, 4), rough(300, 2), abs(rough(300, dtype="f8"))
    for ddof in (0, 1, 2):
        expected = np.cov(x.T, y.T, aweights=weights, ddof=ddof)[:4, 4:]
        np.testing.assert_allclose(cov(x, y, weights=weights, ddof=ddof), expected, rtol=1e-11)
    np.testing.assert_allclose(corr(x, y), np.corrcoef(x.T, y.T)[:4, 4:], atol=1e-14)


@pytest.mark.needs("pandas")
def test_pairwise_means_what_it_does_in_pandas():
    import pandas

    x = holed(np.random.default_rng(0).standard_normal((40, 8)), 0.2)
    x[:, 0], x[:20, 1], x[20:, 2], x[1:, 3] = np.nan, np.nan, np.nan, np.nan
    x[:20, 4], x[:, 5] = 0.1, 0.7  # The first is constant only in the rows that it shares with column 2.
    table = pandas.DataFrame(x)
    np.testing.assert_allclose(cov(x, missing="pairwise"), table.cov(), atol=1e-14)
    np.testing.assert_allclose(corr(x, missing="pairwise"), table.corr(), atol=1e-14)


@pytest.mark.parametrize("rows", [49, 4099, 70_001])
@pytest.mark.parametrize(("missing", "weighted"), list(product(MISSING, (False, True))))
def test_a_constant_column_has_no_variance_and_no_correlation(device, rows, missing, weighted):
    x = np.column_stack([np.tile([0.1, -1e100 / 3, 1e-100 / 7, 0], (rows, 1)), rough(rows)])
    options = {"missing": missing, "device": device}
    if weighted:
        options["weights"] = abs(rough(rows, dtype="f8"))
        options["weights"][0], x[0] = 0, 5  # A row with no weight does not count.
    c, r = cov(x, **options), corr(x, **options)
    assert_same_bits(c[:4], np.zeros((4, 5)))
    assert np.isnan(r[:4]).all()
    assert (c[4, 4] > 0, r[4, 4]) == (True, 1)


def test_a_column_that_varies_by_one_ulp_is_not_constant():
    x = np.full((1000, 2), 0.1)
    x[5] = np.nextafter(0.1, 1)
    np.testing.assert_allclose(corr(x), np.ones((2, 2)), rtol=1e-9)
    assert (cov(x) > 0).all()


@pytest.mark.parametrize("scale", [1e-140, 1, 1e140])
def test_correlations_stay_within_one_at_any_scale(device, scale):
    x = np.outer(rough(500, dtype="f8"), np.arange(-10, 11, 3) * scale)
    r = corr(x, device=device)
    assert ((abs(r) <= 1) & (abs(r) > 1 - 1e-14)).all()
    assert (r.diagonal() == 1).all()
    assert_same_bits(r, reference.corr(x))


@pytest.mark.parametrize(("missing", "bad"), [("propagate", np.nan), ("propagate", np.inf), ("pairwise", np.inf)])
def test_nan_and_inf_spoil_only_their_own_columns(device, missing, bad):
    x = rough(50, 3, dtype="f8")
    x[7, 2] = bad
    for routine in (cov, corr):
        result = routine(x, missing=missing, device=device)
        assert_same_bits(result[:2, :2], routine(x[:, :2], missing=missing))
        assert np.isnan([result[2], result[:, 2]]).all()


@pytest.mark.parametrize("weighted", [False, True])
def test_no_copy_of_the_data_is_made(cpu, weighted):
    x, limit = holed(rough(40_000, 100)), 2 << 20
    options = {"weights": np.ones(len(x)) if weighted else None, "missing": "pairwise", "device": cpu}
    result, peak = peak_of(lambda: cov(x, **options, memory_limit=limit), cpu)
    assert peak - result.nbytes < limit + 400_000
    assert_same_bits(result, cov(x, **options))


def test_no_columns():
    x = np.ones((3, 2), "f4")
    for routine, missing in product((cov, corr), MISSING):
        assert routine(x[:, :0], x, weights=x[:, 0], missing=missing).shape == (0, 2)
        assert routine(x[:, :0], missing=missing).shape == (0, 0)


@pytest.mark.parametrize(
    ("error", "message", "refused"),
    [
        (ValueError, "x has 3 rows and y has 2", lambda x: gram(x, x[:2])),
        (ValueError, "y has shape .* Pass a matrix", lambda x: cov(x, x[None])),
        (TypeError, "y has dtype float64", lambda x: gram(x, x.astype("f8"), mode="float-block")),
        (ValueError, "missing is 'drop'", lambda x: corr(x, missing="drop")),
        (ValueError, "x has no rows", lambda x: corr(x[:0])),
        (ValueError, "one for each of the 3 rows", lambda x: corr(x, weights=[1, 2])),
    ],
)
def test_refusals(error, message, refused):
    with pytest.raises(error, match=message):
        refused(np.ones((3, 2), "f4"))


@pytest.mark.parametrize("name", ["gram", "cov", "corr"])
def test_a_vector_is_one_column_whose_axis_is_dropped(kind, name):
    x, routine = rough(50, 3, dtype="f8"), getattr(sdgemm, name)
    v, w, whole = x[:, 0].copy(), x[:, 1].copy(), routine(x, x)
    for given, expected in [((v, w), whole[0, 1]), ((x, w), whole[:, 1]), ((v, x), whole[0]), ((v,), routine(x)[0, 0])]:
        result = routine(*map(kind.put, given), **kind.options)
        result = result if isinstance(result, float) else kind.get(result)
        assert np.shape(result) == expected.shape == getattr(reference, name)(*given).shape
        assert_same_bits(result, expected)
    assert isinstance(routine(v, w), float)


@pytest.mark.parametrize("routine", [gram, cov, corr])
def test_dask_vectors(routine):
    da, x = need("dask.array"), rough(50, 3)
    for given in (x[:, 0], x[:, 1]), (x, x[:, 1]), (x[:, 0], x), (x[:, 0],), (x[:, 0], x[:, :0]):
        lazy = routine(*(da.from_array(array, 20) for array in given))
        assert lazy.shape == np.shape(routine(*given))
        assert_same_bits(lazy.compute(scheduler="synchronous"), routine(*given))


@pytest.mark.needs("pandas", "xarray")
def test_a_matrix_keeps_its_labels_beside_a_vector():
    import pandas
    import xarray

    frame = pandas.DataFrame(rough(50, 3), columns=list("abc"))
    series, expected = frame["b"], corr(frame, frame)["b"].to_dict()
    for vector in (series, series.to_numpy()):
        assert corr(frame, vector).to_dict() == corr(vector, frame).to_dict() == expected
    assert corr(series, frame.to_numpy()).tolist() == corr(frame.to_numpy(), series).tolist() == [*expected.values()]
    assert corr(frame["a"], series) == expected["a"]
    array = xarray.DataArray(frame, dims=("time", "site"))
    for result in (corr(array, array.sel(site="b")), corr(array.sel(site="b"), array)):
        assert (result.dims, result.to_series().to_dict()) == (("site",), expected)
    with pytest.raises(ValueError, match="different labels"):
        corr(frame, series[::-1])
