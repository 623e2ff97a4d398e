"""No value changes on the way in, and nothing is paired wrongly, whatever holds the data."""

from itertools import count

import numpy as np
import pyopencl.array
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sdgemm
from sdgemm import blas, reference
from sdgemm.accuracy import error_bound
from sdgemm.arrays.tables import readable
from tests.support.bits import assert_same_bits, rough
from tests.support.kinds import OnDevice
from tests.support.memory import peak_of
from tests.support.needs import need

WIDE_INTEGERS = ["i4", "u4", "i8", "u8"]


def running_gram(x, weights):
    running = sdgemm.Gram(4)
    running.update(x, weights)
    return running.result()


# Each routine is given a square matrix and a vector.
TAKE_FLOAT64 = {
    "sdgemm": lambda x, v: sdgemm.sdgemm(x, x, mode="double-product").cd,
    "matmul": lambda x, v: sdgemm.matmul(v, x),
    "gram": lambda x, v: sdgemm.gram(x, weights=v),
    "cov": lambda x, v: sdgemm.cov(x),
    "corr": lambda x, v: sdgemm.corr(x, x, weights=v),
    "Gram": running_gram,
    **{f.__name__: lambda x, v, f=f: f(x, x).cd for f in (blas.gemm, blas.symm, blas.syr2k, blas.trmm, blas.trsm)},
    **{f.__name__: lambda x, v, f=f: f(x, v).cd for f in (blas.gemv, blas.symv, blas.trmv, blas.trsv)},
    "syrk": lambda x, v: blas.syrk(x).cd,
}
TAKE_FLOAT32 = {
    "float-product": lambda x, v: sdgemm.sdgemm(x, x).cd,
    "float-block": lambda x, v: sdgemm.matmul(x, v, mode="float-block"),
    "correctly-rounded": lambda x, v: sdgemm.gram(x, mode="correctly-rounded"),
    "sqdist": lambda x, v: sdgemm.sqdist(x),
    "nearest": lambda x, v: sdgemm.nearest(x, x, 3).distances,
    "one query": lambda x, v: sdgemm.nearest(v, x, 3).distances,
    "Moments": lambda x, v: sdgemm.Moments(4).update(x).cov(),
}
ROUTINES = TAKE_FLOAT64 | TAKE_FLOAT32
ON_DASK = {"sdgemm", "matmul", "gram", "cov", "corr", *TAKE_FLOAT32} - {"sqdist"}
IN_MEMORY = ["numpy", "list", "tuple", "list of arrays", "memory map", "torch", "jax", "array API"]
IN_MEMORY += ["pandas", "nullable", "polars", "polars Array", "Arrow", "Arrow lists", "xarray"]
LAZY = ["HDF5", "zarr", "Dask", "xarray on Dask"]


def arrow_lists(x):
    pa = need("pyarrow")
    return pa.FixedSizeListArray.from_arrays(pa.array(x.reshape(-1)), x.shape[1])


@pytest.fixture
def put(request, tmp_path):
    """Puts a matrix or a vector into the container that the test's parameter names."""
    paths = (tmp_path / f"{number}.npy" for number in count())

    def memory_map(x):
        np.save(path := next(paths), x)
        return np.load(path, mmap_mode="r")

    def hdf5(x):
        request.addfinalizer((file := need("h5py").File(next(paths), "w")).close)
        return file.create_dataset("x", data=x)

    def pandas(x):
        return need("pandas").DataFrame(x) if x.ndim == 2 else need("pandas").Series(x)

    def columns(x):
        return {str(j): column for j, column in enumerate(x.T.copy())}

    def nullable(x):
        return pandas(x).astype(need("pandas").array(x.reshape(-1)).dtype)

    def unlabelled(table):
        """Labels in text would not agree with the row numbers that products pair them with."""
        return lambda x: table(x) if x.ndim == 2 else x

    if request.param == "jax":
        jax = need("jax")
        before = jax.config.jax_enable_x64
        jax.config.update("jax_enable_x64", True)
        request.addfinalizer(lambda: jax.config.update("jax_enable_x64", before))
    make = {
        "numpy": lambda x: x.astype(x.dtype.newbyteorder(), order="F"),
        "list": np.ndarray.tolist,
        "tuple": lambda x: tuple(x.tolist()),
        "list of arrays": list,
        "memory map": memory_map,
        "torch": lambda x: need("torch").from_numpy(x),
        "jax": lambda x: jax.device_put(x, jax.devices("cpu")[0]),
        "array API": lambda x: need("array_api_strict").asarray(x),
        "pandas": pandas,
        "nullable": nullable,
        "polars": unlabelled(lambda x: need("polars").DataFrame(columns(x))),
        "polars Array": lambda x: need("polars").Series(x),
        "Arrow": unlabelled(lambda x: need("pyarrow").table(columns(x))),
        "Arrow lists": unlabelled(arrow_lists),
        "xarray": lambda x: need("xarray").DataArray(x),
        "HDF5": hdf5,
        "zarr": lambda x: need("zarr").array(x),
        "Dask": lambda x: need("dask.array").from_array(x, 3),
        "xarray on Dask": lambda x: need("xarray").DataArray(need("dask.array").from_array(x, 3)),
    }[request.param]

    def put(x):
        return make(x)

    put.is_lazy, put.routines = request.param in LAZY, ON_DASK if request.param == "Dask" else ROUTINES.keys()
    return put


def integers(largest, dtype):
    """Return a matrix of odd integers, each of which needs all its bits."""
    values = np.random.default_rng(0).integers(largest // 2, largest, (4, 4)) | 1
    return (values * ([1, 1, 1, 1] if dtype[0] == "u" else [[1], [-1], [1], [-1]])).astype(dtype)


NUMBERS = {
    "float32": rough(4, 4),
    "float64": rough(4, 4, dtype="f8"),
    "small int32": integers(2**24, "i4"),
    "large powers": integers(2**24, "u8") << 40,
    "uint32": integers(2**32, "u4"),
    "int64": integers(2**53, "i8"),
}


@pytest.mark.parametrize("numbers", NUMBERS)
@pytest.mark.parametrize("put", IN_MEMORY + LAZY, indirect=True)
def test_the_same_numbers_give_the_same_bits_from_every_container_or_are_refused(put, numbers):
    x = NUMBERS[numbers]
    v, fits = abs(x[0]), np.array_equal(x.astype("f4").astype("f8"), x.astype("f8"))
    floats, held = [z.astype("f4" if fits else "f8") for z in (x, v)], (put(x), put(v))
    for name in sorted(put.routines):
        if name in TAKE_FLOAT64 or (fits and not (put.is_lazy and x.dtype.kind in "iu")):
            assert_same_bits(ROUTINES[name](*held), ROUTINES[name](*floats))
        else:
            with pytest.raises((TypeError, ValueError), match="float32"):
                ROUTINES[name](*held)


@pytest.mark.parametrize("big", [np.int64(2**53 + 1), np.int64(2**63 - 1), np.uint64(2**64 - 1)], ids=str)
@pytest.mark.parametrize("put", IN_MEMORY + LAZY, indirect=True)
def test_an_integer_that_float64_would_round_is_refused_from_every_container(put, big):
    x = np.ones((4, 4), big.dtype)
    x[3, 2] = big
    with pytest.raises(ValueError, match=f"x holds the integer {big}, which float64 would round"):
        np.asarray(sdgemm.gram(put(x)))


@given(st.integers(0, 64), st.integers(0, 2**64 - 1), st.integers(0, 63), st.sampled_from(WIDE_INTEGERS))
def test_integers_get_the_narrowest_type_that_holds_them(bits, pattern, shift, dtype):
    x = np.array([0, (pattern % 2**bits << shift) % 2**64], "u8").astype(dtype)
    holders = [kind for kind in ("f4", "f8") if int(x.astype(kind)[1]) == int(x[1])]
    for held in (x, x.tolist()):
        if holders:
            assert_same_bits(readable("x", held), x.astype(holders[0]))
        else:
            with pytest.raises(ValueError, match="float64 would round"):
                readable("x", held)


def test_the_most_negative_integers_are_exact():
    for x in (np.int32([[-(2**31)]]), np.int64([[-(2**63)]])):
        assert sdgemm.sdgemm(x, [[1]]).cd.item() == x.item()


@pytest.mark.parametrize("put", ["numpy", "memory map", "torch"], indirect=True)
def test_many_integers_are_not_copied_whole(put, cpu):
    x = np.arange(2**30, 2**30 + 1_000_000).reshape(-1, 8)
    held = put(x)
    result, peak = peak_of(lambda: sdgemm.cov(held, device=cpu, memory_limit=2 << 20), cpu)
    assert_same_bits(result, sdgemm.cov(x.astype("f8")))
    assert peak < 2 << 20
    assert sdgemm.nearest(put(x[77] - 2**30), put(x - 2**30)).indices.tolist() == [77]


@pytest.mark.parametrize("put", ["memory map", "torch"], indirect=True)
def test_the_last_of_many_integers_is_checked_too(put):
    x = np.ones((50_000, 1), "i8")
    x[-1] = 2**53 + 1
    with pytest.raises(ValueError, match="float64 would round"):
        sdgemm.gram(put(x))


def test_integers_that_share_the_outputs_memory_are_read_first(cpu):
    x = np.arange(300 * 300).reshape(300, 300)
    expected = sdgemm.matmul(x.astype("f8"), x.T.astype("f8"))
    assert_same_bits(sdgemm.matmul(x, x.T, out=x.view("f8"), device=cpu, memory_limit=300_000), expected)


@pytest.mark.on_pocl
@pytest.mark.parametrize("dtype", WIDE_INTEGERS)
@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")  # NVIDIA's driver remarks on pyopencl's own kernels.
def test_integers_on_a_device_are_exact_or_refused(device, dtype):
    kind, x = OnDevice(device), integers(2**31, dtype)
    held = kind.put(x)
    assert_same_bits(kind.get(sdgemm.matmul(held[1:, ::2].T, held[1:])), sdgemm.matmul(x[1:, ::2].T, x[1:]))
    assert kind.get(sdgemm.matmul(held[:0], held)).shape == (0, 4)
    with pytest.raises((TypeError, ValueError), match="Pass mode='double-product'"):
        sdgemm.sdgemm(held, held)
    if x.itemsize == 8:
        held = kind.put(np.array([2**60, 2**53 + 1, 2**61], dtype))
        assert kind.get(sdgemm.matmul(held[::2], held[::2])) == 5 * 2.0**120
        with pytest.raises(ValueError, match="a holds the integer 9007199254740993"):
            sdgemm.matmul(held, held)


@pytest.mark.on_pocl
def test_reversed_integers_on_an_opencl_device(queue):
    x = integers(2**31, "i4")
    held = pyopencl.array.to_device(queue, x)[::-1, 1:]
    assert_same_bits(sdgemm.matmul(held.T, held).get(), sdgemm.matmul(x[::-1, 1:].T, x[::-1, 1:]))


def test_pythons_floats_are_float64_where_that_is_taken():
    assert sdgemm.cov([[1.7e9], [1.7e9 + 1], [1.7e9 + 2]]).tolist() == [[1]]
    assert sdgemm.matmul(np.ones(1), [0.1]) == 0.1
    assert sdgemm.matmul([1], [0.1 + 1j / 3]) == 0.1 + 1j / 3
    assert sdgemm.matmul([2**70, 0.5], [1, 0]) == 2.0**70
    assert sdgemm.matmul([2**70, 0.5j], [1, 2]) == 2.0**70 + 1j


@pytest.mark.parametrize("number", [0.1, 2.0**60, 2**70, 1e-45, 3.4028235e38, 123456790.0, 0.1 - 2.7j, np.inf, np.nan])
def test_where_only_float32_is_taken_a_number_may_be_exact_or_its_shortest_decimal(number):
    expected = np.array([[number, 0.5]], "c8" if isinstance(number, complex) else "f4")
    assert_same_bits(readable("a", [[number, 0.5]], "float-product"), expected)


def test_every_float32_is_read_back_from_its_printed_form():
    # The last of these is the float32 whose shortest decimal goes to its neighbour by way of float64.
    values = np.uint32([*np.random.default_rng(0).integers(0, 0x7F800000, 2000), 0x15AE43FD]).view("f4")
    for signed in (values, -values):
        assert_same_bits(readable("x", [float(str(x)) for x in signed], "sqdist"), signed)


@pytest.mark.parametrize("number", [16777217.0, 16777217, 123456790, 1 / 3, 1j / 3, 1e39, 1e-50, 2**200])
def test_any_other_number_is_refused_there_with_a_cure_that_keeps_it(number):
    with pytest.raises(ValueError, match=r"a holds .* Pass mode='double-product'"):
        sdgemm.sdgemm([[number, 0.5]], [[1], [0]])
    assert sdgemm.sdgemm([[number, 0.5]], [[1], [0]], mode="double-product").cd.item() == number


@pytest.mark.parametrize(
    "row", [[2**53 + 1, 0.5], [2**63 + 1, -1], [2**70 + 1, 1j], [np.int64(2**53 + 1), 0.5], [10**5000]]
)
def test_an_integer_is_not_rounded_for_standing_beside_other_numbers(row):
    for lists in ([row], [np.array(row[:1]), np.ones(1)]):
        with pytest.raises(ValueError, match=r"a holds .*integer.*, which float64 would round"):
            sdgemm.matmul(lists, lists)


def test_an_integer_array_with_no_axes_is_not_rounded_in_a_list():
    with pytest.raises(ValueError, match="a holds the integer 9007199254740993"):
        sdgemm.matmul([np.array(2**53 + 1), 0.5], [1, 1])


def test_nearest_does_not_merge_rows_that_differ():
    with pytest.raises(ValueError, match="queries holds the integer 16777217, which float32 would round"):
        sdgemm.nearest([[16777217]], [[16777216], [16777217]])
    with pytest.raises(ValueError, match=r"queries holds 16777217\.0"):
        sdgemm.nearest([[16777217.0]], need("dask.array").ones((2, 1), dtype="f4"))


def test_the_reference_and_the_bound_read_lists_as_the_routines_do():
    a, b = [[0.1, 2.7], [1.5, 0.3]], [[16777216, 3], [5, 7]]
    for mode, dtype in (("double-product", "f8"), ("float-product", "f4")):
        assert_same_bits(reference.sdgemm(a, b, mode=mode)[0], sdgemm.sdgemm(a, b, mode=mode).cd)
        assert_same_bits(reference.gram(a, mode=mode), sdgemm.gram(a, mode=mode))
        assert_same_bits(error_bound(a, b, mode=mode), error_bound(np.array(a, dtype), np.float32(b), mode=mode))
    assert_same_bits(reference.trsm(a, b)[0], blas.trsm(a, b).cd)
    assert_same_bits(reference.cov(a, NUMBERS["int64"][:2]), sdgemm.cov(a, NUMBERS["int64"][:2]))
    for function in (
        reference.sqdist,
        lambda x: reference.sdgemm(x, x),
        lambda x: error_bound(x, x, mode="float-block"),
    ):
        with pytest.raises(ValueError, match="float32 would round"):
            function([[1 / 3]])


def misdeclared(last_block):
    """Return a Dask array that is declared as plain float32, as its first block is."""
    da, dask = need("dask.array"), need("dask")
    blocks = np.ones((2, 4), "f4"), last_block
    graph = {(f"misdeclared-{dask.base.tokenize(last_block)}", i, 0): block for i, block in enumerate(blocks)}
    return da.Array(graph, next(iter(graph))[0], ((2, 2), (4,)), meta=np.empty((0, 0), "f4"))


@pytest.mark.parametrize("in_xarray", [False, True], ids=["Dask", "xarray"])
@pytest.mark.parametrize(
    ("block", "message"),
    [
        (np.full((2, 4), 0.1), "declared as float32, but has a block of float64"),
        (np.full((2, 4), 2**24 + 1), "declared as float32, but has a block of int64"),
        (np.full((2, 4), 1j, "c8"), "declared as float32, but has a block of complex64"),
        (np.ma.masked_equal(np.eye(2, 4, dtype="f4"), 1), "has a block of type numpy.ma.MaskedArray"),
    ],
    ids=["float64", "int64", "complex", "masked"],
)
def test_a_block_that_is_not_as_declared_is_refused_by_every_routine(block, message, in_xarray):
    x, v = misdeclared(block), need("dask.array").ones(4, dtype="f4")
    held = [need("xarray").DataArray(z) for z in (x, v)] if in_xarray else (x, v)
    for name in sorted(ROUTINES if in_xarray else ON_DASK):
        with pytest.raises(TypeError, match=message):
            np.asarray(ROUTINES[name](*held))


def test_lazy_weights_and_cd_are_checked_too():
    x, ones = misdeclared(np.ma.masked_equal(np.eye(2, 4), 1)), need("dask.array").ones((4, 4), dtype="f4")
    with pytest.raises(TypeError, match="weights has a block"):
        sdgemm.gram(ones, weights=x[:, 0]).compute()
    with pytest.raises(TypeError, match="cd has a block"):
        sdgemm.sdgemm(ones, ones, 1, 1, x.astype("f8")).cd.compute()


@pytest.mark.parametrize("in_xarray", [False, True], ids=["Dask", "xarray"])
def test_the_cures_for_a_wider_block_work(in_xarray):
    x, whole = misdeclared(np.full((2, 4), 0.1)), np.repeat([1, 0.1], 8).reshape(4, 4)
    x = need("xarray").DataArray(x) if in_xarray else x
    with pytest.raises(TypeError, match=r"pass x\.astype\(numpy\.float64\)\.$"):
        np.asarray(sdgemm.cov(x))
    assert_same_bits(sdgemm.cov(x.astype(np.float64)), sdgemm.cov(whole))
    with pytest.raises(TypeError, match=r"pass rows\.astype\(numpy\.float64\)\.astype\(numpy\.float32\)\.$"):
        sdgemm.Moments(4).update(x)
    rounded = sdgemm.Moments(4).update(x.astype(np.float64).astype(np.float32))
    assert_same_bits(rounded.cov(), sdgemm.Moments(4).update(whole.astype("f4")).cov())


@pytest.mark.needs("dask")
def test_an_interpolated_dask_array_is_never_rounded():
    """Whether xarray declares the float64 that it gives depends on its version."""
    x = need("xarray").DataArray(rough(5, 2), {"t": np.arange(5.0)}, ("t", "site")).chunk().interp(t=[0.1, 1.3, 3.7])
    expected = sdgemm.cov(x.compute())
    assert_same_bits(sdgemm.cov(x.astype("f8")), expected)
    if x.dtype != x.compute().dtype:
        with pytest.raises(TypeError, match="declared as float32, but has a block of float64"):
            sdgemm.cov(x)


def test_a_block_of_another_type_is_taken_if_no_value_changes():
    assert sdgemm.sdgemm(x := misdeclared(np.full((2, 4), 0.5)), x).cd.compute()[3, 3] == 1.5


@pytest.mark.needs("xarray")
def test_paired_dimensions_must_have_the_same_name():
    import xarray as xr

    f, w = xr.DataArray(rough(3, 3), dims=("y", "x")), xr.DataArray(rough(3), dims="y")
    for call in (
        lambda: sdgemm.matmul(f, w),
        lambda: sdgemm.gram(f.T, weights=w),
        lambda: sdgemm.cov(f, f.T),
        lambda: sdgemm.sqdist(f, f.T),
        lambda: sdgemm.nearest(w, f),
        lambda: sdgemm.Moments(3).update(f).update(f.T),
        lambda: sdgemm.matmul(f.expand_dims("x2"), f.T.expand_dims("run")),
    ):
        with pytest.raises(ValueError, match=r"different dimension names, '\w+' and '\w+'"):
            call()
    assert_same_bits(sdgemm.matmul(f.T, w), sdgemm.matmul(f.values.T, w.values))
    assert_same_bits(sdgemm.matmul(f, xr.DataArray(w.values)), sdgemm.matmul(f.values, w.values))
    assert_same_bits(sdgemm.matmul(sdgemm.cov(f), f.T), sdgemm.matmul(sdgemm.cov(f.values), f.values.T))


@pytest.mark.parametrize("index", [[7, 3, 5], list("pqr"), [list("ppq"), [1, 2, 1]]], ids=["numbers", "text", "levels"])
def test_a_pandas_index_in_an_arrow_table_is_labels(index):
    frame = need("pandas").DataFrame(rough(3, 2), index, ["u", "v"])
    table = need("pyarrow").Table.from_pandas(frame, preserve_index=True)
    for held in (table, table.to_batches()[0]):
        assert_same_bits(sdgemm.cov(held), sdgemm.cov(frame))
        assert_same_bits(sdgemm.cov(held, frame), sdgemm.cov(frame, frame))
        assert_same_bits(sdgemm.sqdist(held, frame), sdgemm.sqdist(frame))
    assert_same_bits(sdgemm.cov(table.select(["v"])), sdgemm.cov(frame[["v"]]))
    for other in (frame, table):
        with pytest.raises(ValueError, match=r"different labels.*pass numpy\.asarray\(y\.to_pandas\(\)\)"):
            sdgemm.cov(other, table.take([2, 1, 0]))


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_a_column_of_vectors_is_a_matrix(library):
    pa, x = need("pyarrow"), rough(30_000, 3)
    convert = (lambda z: need("polars").from_arrow(z, rechunk=False)) if library == "polars" else lambda z: z
    vectors = arrow_lists(x)
    assert np.shares_memory(readable("x", convert(vectors)), x)
    for held in (vectors[5:], pa.chunked_array([vectors[5:9], vectors[9:]]), pa.table({"v": vectors[5:]})):
        assert_same_bits(sdgemm.cov(convert(held)), sdgemm.cov(x[5:]))
        assert_same_bits(sdgemm.sqdist(convert(held), x[:2]), sdgemm.sqdist(x[5:], x[:2]))
    assert sdgemm.gram(convert(vectors[:0])).tolist() == [[0] * 3] * 3
    gaps = pa.FixedSizeListArray.from_arrays(
        pa.array([1, 2**60, 8, 9, None, 3]), 2, mask=pa.array([False, True, False])
    )
    assert_same_bits(readable("x", convert(gaps))[:], np.float32([[1, 2**60], [np.nan] * 2, [np.nan, 3]]))
    assert_same_bits(readable("x", convert(gaps))[1:2], np.float32([[np.nan] * 2]))
    with pytest.raises(TypeError, match=r"Column 'v' of x .* Pass that column alone"):
        sdgemm.cov(convert(pa.table({"v": vectors, "w": x[:, 0]})))


@pytest.mark.on_pocl("on-device")
def test_one_query_gives_vectors(kind):
    base = rough(50, 6)
    found = sdgemm.nearest(kind.put(base)[:6, 1], kind.put(base), 3, device=kind.options.get("device"))
    for ours, expected in zip(found, sdgemm.nearest(base[None, :6, 1], base, 3), strict=True):
        assert_same_bits(kind.get(ours), expected[0])


def test_one_query_is_paired_by_its_labels_and_may_meet_a_dask_base():
    frame = need("pandas").DataFrame(rough(9, 3), columns=list("pqr"))
    assert sdgemm.nearest(frame.iloc[4], frame).indices.tolist() == [4]
    with pytest.raises(ValueError, match="different labels"):
        sdgemm.nearest(frame.iloc[4][::-1], frame)
    base = need("dask.array").from_array(np.arange(12, dtype="f4").reshape(6, 2), 2)
    for query in ([4, 5], np.array([4, 5]), base[2]):
        assert sdgemm.nearest(query, base, 2).indices.compute().tolist() == [2, 1]


@pytest.mark.parametrize("dtype", [object, np.longdouble])
def test_advice_names_the_cast_that_keeps_most_digits(dtype):
    x = np.array([[2**24 + 1], [0.1]], dtype)
    if x.dtype != "f8":  # On some platforms a long double is a double.
        with pytest.raises(TypeError, match=r"pass x\.astype\(numpy\.float64\)"):
            sdgemm.cov(x)
