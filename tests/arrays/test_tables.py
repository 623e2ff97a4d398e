"""Tables and xarray arrays give the bits of the same numbers in numpy arrays."""

import datetime
import decimal
import subprocess
import sys

import numpy as np
import pytest

import sdgemm
from sdgemm import blas
from sdgemm.arrays.tables import readable
from tests.support.bits import assert_same_bits, rough
from tests.support.memory import peak_of
from tests.support.needs import need

X, NAMES = rough(300, 4), ["a", "b", "c", "d"]
COLUMNS = dict(zip(NAMES, np.ascontiguousarray(X.T), strict=True))


@pytest.fixture
def pd():
    return need("pandas")


@pytest.fixture
def xr():
    return need("xarray")


@pytest.fixture(params=["pandas", "pandas nullable", "pandas arrow", "polars", "table", "chunks", "batch"])
def table(request):
    """Makes a table from columns that Arrow takes."""
    pa, pd = need("pyarrow"), need("pandas")
    nullable = {pa.int64(): pd.Int64Dtype(), pa.float32(): pd.Float32Dtype(), pa.bool_(): pd.BooleanDtype()}
    convert = {
        "pandas": lambda x: x.to_pandas(split_blocks=True),
        "pandas nullable": lambda x: x.to_pandas(types_mapper=nullable.get),
        "pandas arrow": lambda x: x.to_pandas(types_mapper=pd.ArrowDtype),
        "polars": lambda x: need("polars").from_arrow(x),
        "table": lambda x: x,
        "chunks": lambda x: pa.concat_tables([x[:1], x[1:]]),
        "batch": lambda x: x.to_batches()[0],
    }[request.param]

    def make(**columns):
        return convert(pa.table(columns))

    make.has_nulls = request.param != "pandas"
    return make


def running_gram(*pieces):
    running = sdgemm.Gram(pieces[0].shape[1])
    for piece in pieces:
        running.update(piece)
    return running.result()


def test_every_function_takes_tables_and_their_columns(table, device):
    t, w = table(**COLUMNS), rough(4, 3)
    calls = [
        lambda x, v: sdgemm.sdgemm(x, w, device=device).c,
        lambda x, v: sdgemm.matmul(v, x, device=device),
        lambda x, v: sdgemm.matmul(x, [1, 2, 3, 4], device=device),
        lambda x, v: blas.gemm(x, x, trans_a="t", device=device).cd,
        lambda x, v: blas.gemv(X, v, trans="t", device=device).cd,
        lambda x, v: sdgemm.gram(x, weights=v, device=device),
        lambda x, v: sdgemm.cov(x, device=device),
        lambda x, v: sdgemm.sqdist(x, X[:9], device=device),
        lambda x, v: running_gram(x, x),
    ]
    for call in calls:
        assert_same_bits(call(t, t["b"]), call(X, X[:, 1]))


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (np.array([-(2**24), 2**24, 3]), "f4"),
        (np.array([0, 2**24 + 1, 3], "i4"), "f8"),
        (np.array([0, 1 - 2**53, 3]), "f8"),
        (np.array([0, 2**53 - 1, 3], "u8"), "f8"),
        (np.array([0.1, 0.2, 0.3]), "f8"),
        (np.array([True, False, True]), "f4"),
        (np.array([-5, 7, 32767], "i2"), "f4"),
    ],
)
def test_mixed_columns_meet_in_a_type_that_holds_them(table, values, dtype):
    t, expected = table(x=X[:3, 0], n=values), np.stack([X[:3, 0], values], 1, dtype=dtype, casting="unsafe")
    assert_same_bits(readable("x", t)[:], expected)
    assert_same_bits(sdgemm.gram(t), sdgemm.gram(expected))


@pytest.mark.parametrize("big", [2**53 + 1, -(2**53) - 1, 1 - 2**63])
def test_integers_that_would_be_rounded_are_refused_by_name(table, big):
    for values in [[1, big]] + [[None, big]] * table.has_nulls:
        with pytest.raises(ValueError, match=f"Column 'id' of x holds the integer {big}"):
            sdgemm.cov(table(x=X[:2, 0], id=values))


@pytest.mark.needs("pyarrow")
def test_missing_values_become_nan(table):
    import pyarrow as pa

    columns = {"n": [None, 2, 3], "x": pa.array([1.5, None, 2], "float32"), "none": pa.array([None] * 3, "int64")}
    expected = [[np.nan, 2, 3], [1.5, np.nan, 2], [np.nan] * 3]
    if table.has_nulls:
        columns, expected = columns | {"flag": [True, False, None]}, [*expected, [1, 0, np.nan]]
    expected = np.array(expected, "f4" if table.has_nulls else "f8").T
    assert_same_bits(readable("x", table(**columns))[:], expected)
    assert_same_bits(sdgemm.matmul(table(**columns)["n"], np.eye(3, dtype="f4")), np.full(3, np.nan))


@pytest.mark.parametrize("what", ["text", "date", "time", "span", "decimal", "category", "list"])
def test_a_column_that_is_not_numeric_is_refused_by_name(table, what):
    values = {
        "text": ["1"],
        "date": [datetime.date(2020, 1, 1)],
        "time": [datetime.datetime(2020, 1, 1)],
        "span": [datetime.timedelta(1)],
        "decimal": [decimal.Decimal("0.1")],
        "category": need("pyarrow").array(["1"]).dictionary_encode(),
        "list": [[1.0]],
    }[what]
    t = table(fine=[1.0], odd=values)
    with pytest.raises(TypeError, match="Column 'odd' of x has type"):
        sdgemm.gram(t)
    with pytest.raises(TypeError, match="weights has type"):
        sdgemm.gram(X[:1], weights=t["odd"])


def test_categories_that_are_numbers_are_refused(pd):
    with pytest.raises(TypeError, match="Column 'grade' of x has type category"):
        sdgemm.gram(pd.DataFrame({"grade": pd.Categorical([1.0, 2.0])}))


def test_int8_columns_stay_int8(table):
    values = np.array([[1, -2], [100, 127]], "i1")
    assert sdgemm.int8_gemm(table(p=values[0], q=values[1]), values).tolist() == [[10001, 12698], [12698, 16133]]


def test_empty_tables(pd):
    assert_same_bits(sdgemm.gram(pd.DataFrame({"n": [1], "x": [1.0]})[:0]), np.zeros((2, 2)))
    assert_same_bits(sdgemm.sqdist(pd.DataFrame(index=range(3))), np.zeros((3, 3)))


@pytest.mark.needs("polars", "pyarrow")
def test_one_block_is_not_copied(pd, xr):
    import polars as pl
    import pyarrow as pa

    frame, vector = pd.DataFrame(X, copy=False), COLUMNS["a"]
    assert all(np.shares_memory(readable("x", x), X) for x in (frame, frame[1], frame[5:], frame.T, xr.DataArray(X)))
    for x in (pl.Series(vector), pl.DataFrame({"a": vector}), pa.array(vector), pa.chunked_array([vector])):
        assert np.shares_memory(readable("x", x), vector)


def test_scattered_columns_are_gathered_within_the_limit(table, cpu):
    x = rough(200_000, 8)
    t = table(**{f"c{i}": x[:, i] for i in range(8)})
    result, peak = peak_of(lambda: sdgemm.cov(t, device=cpu, memory_limit=2 << 20), cpu)
    assert_same_bits(result, sdgemm.cov(x))
    assert peak < 2 << 20


def test_tables_are_not_outputs_and_do_not_mix_with_device_arrays(pd):
    with pytest.raises(TypeError, match=r"out is a pandas.*DataFrame, which sdgemm does not write into"):
        sdgemm.matmul(X.T, X, out=pd.DataFrame(np.zeros((4, 4))))
    with pytest.raises(TypeError, match="a is a pandas array and b is a Dask array"):
        sdgemm.matmul(pd.DataFrame(X), need("dask.array").ones((4, 2)))


def test_a_frame_that_shares_the_output_is_read_first(pd):
    x = rough(70, 70)
    expected = sdgemm.matmul(x, x, dtype="f4")
    assert_same_bits(sdgemm.matmul(pd.DataFrame(x, copy=False), x, out=x), expected)


@pytest.mark.parametrize("function", [sdgemm.gram, sdgemm.cov, running_gram])
def test_statistics_are_labelled(function, pd, xr):
    frame = function(pd.DataFrame(COLUMNS))
    assert list(frame.index) == list(frame.columns) == NAMES
    assert_same_bits(frame, function(X))
    array = function(xr.DataArray(X, {"site": NAMES}, ("time", "site")))
    assert array.dims == ("site", "site_2")
    assert array.sel(site="b", site_2="d") == function(X)[1, 3]
    assert function(xr.DataArray(X)).dims == ("dim_1", "dim_1_2")
    assert type(function(need("polars").DataFrame(COLUMNS))) is np.ndarray


def test_labels_of_two_arguments(pd, xr):
    from sdgemm.statistics.labels import labelled

    x, result = pd.DataFrame(COLUMNS), rough(4, 2, dtype="f8")
    assert labelled(result, x, x[["d", "a"]]).loc["c", "a"] == result[2, 1]
    assert labelled(result, X, x[["d", "a"]]).loc[2, "a"] == result[2, 1]
    assert labelled(result[:, :1], x, x["d"]).loc["c", "d"] == result[2, 0]
    assert labelled(result[:, 0], x)["c"] == result[2, 0]
    assert labelled(result, xr.DataArray(x), x[["d", "a"]]).loc["c", "a"] == result[2, 1]
    levels = xr.DataArray(X.reshape(-1, 2, 2), dims=("t", "i", "j")).stack(site=("i", "j"))
    assert labelled(np.eye(4), levels).site_2.values.tolist() == [(0, 0), (0, 1), (1, 0), (1, 1)]


# Each call, with the axes of its two arguments that it pairs.
PAIRINGS = [
    (sdgemm.matmul, {}, [(1, 0)]),
    (sdgemm.sdgemm, {}, [(1, 0)]),
    (sdgemm.sqdist, {}, [(1, 1)]),
    (blas.gemm, {"trans_a": "t"}, [(0, 0)]),
    (blas.gemm, {"trans_b": "c"}, [(1, 1)]),
    (blas.symm, {"side": "right"}, [(0, 1)]),
    (blas.syr2k, {}, [(0, 0), (1, 1)]),
    (blas.trmm, {}, [(1, 0)]),
    (blas.trmm, {"side": "right", "trans": "t"}, [(1, 1)]),
    (blas.trsm, {}, [(0, 0)]),
    (blas.trsm, {"side": "right"}, [(1, 1)]),
]


@pytest.mark.parametrize(("function", "keywords", "pairs"), PAIRINGS)
def test_labels_must_agree_where_axes_are_paired(pd, function, keywords, pairs):
    values = X[:4]
    first, second = pd.DataFrame(values, list("pqrs"), list("tuvw")), pd.DataFrame(values, list("efgh"), list("ijkl"))
    for axis, other in pairs:
        second = second.set_axis(first.axes[axis], axis=other)
    assert_same_bits(function(first, second, **keywords)[0], function(values, values, **keywords)[0])
    for _, other in pairs:
        with pytest.raises(ValueError, match=r"different labels.* pass numpy\.asarray"):
            function(first, second.set_axis(second.axes[other][::-1], axis=other), **keywords)


def test_vectors_and_batches_are_held_to_their_labels(pd, xr):
    x = pd.DataFrame(COLUMNS)
    for call in (
        lambda v: sdgemm.gram(x, weights=v),
        lambda v: sdgemm.Gram(4).update(x, v),
        lambda v: sdgemm.gram(xr.DataArray(x), weights=xr.DataArray(v)),
        lambda v: sdgemm.matmul(v, x),
        lambda v: sdgemm.matmul(x.T, v),
        lambda v: blas.gemv(x, v, trans="t"),
    ):
        call(x["a"].set_axis(x.index.astype("Int64")))
        with pytest.raises(ValueError, match="'s rows have different labels"):
            call(x["a"].sort_values())
    batch = xr.DataArray(rough(2, 3, 3), {"run": [7, 8]}, ("run", "i", "i_2"))
    assert_same_bits(sdgemm.matmul(batch, batch), sdgemm.matmul(batch.values, batch.values))
    with pytest.raises(ValueError, match="a's axis 0 and b's axis 0"):
        sdgemm.matmul(batch, batch[::-1])


def test_pieces_of_a_gram_must_have_the_same_columns(table):
    with pytest.raises(ValueError, match="columns of the earlier rows and those of rows have different labels"):
        running_gram(table(**COLUMNS), X, table(**dict(reversed(COLUMNS.items()))))


def test_none_of_the_libraries_is_imported():
    names = {"pandas", "polars", "pyarrow", "xarray", "h5py", "zarr"}
    code = f"import sys, sdgemm.arrays.tables; print({names} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.needs("pandas")
def test_corr_and_moments_are_labelled_and_unlike_columns_are_not_merged():
    import pandas

    frame = pandas.DataFrame(np.float32([[1, 2], [3, 5], [4, 4]]), columns=["p", "q"])
    moments = sdgemm.Moments(2).update(frame[:1]) + sdgemm.Moments(2).update(frame[1:])
    for ours in (sdgemm.corr(frame), sdgemm.corr(frame, missing="pairwise"), moments.corr()):
        pandas.testing.assert_frame_equal(ours, frame.corr())
    assert moments.mean().to_dict() == {"p": 8 / 3, "q": 11 / 3}
    with pytest.raises(ValueError, match="label their columns differently"):
        moments + sdgemm.Moments(2).update(frame[["q", "p"]])
