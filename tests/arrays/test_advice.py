"""The cure that a message names is taken out of the message, and followed."""

import inspect
import re

import numpy as np
import pytest
import scipy.sparse

import sdgemm
from sdgemm import blas
from tests.support.bits import assert_same_bits, rough

X = rough(300, 40)
SQUARE = np.triu(rough(70, 70)) + np.eye(70, dtype="f4")
MASKED = np.ma.masked_array([[1, 2], [100, 5], [3, 7], [6, 4]], [[0, 0], [1, 0], [0, 0], [0, 0]], "f4")
WHOLE_ROWS = MASKED.data[[0, 2, 3]]


def refusal(function, *arguments, **keywords):
    with pytest.raises((TypeError, ValueError, MemoryError)) as caught:
        function(*arguments, **keywords)
    return str(caught.value)


def advised(message, **names):
    """The value of the expression that the message says to pass."""
    return eval(re.search(r"[Pp]ass (\S.*?)(, and .*|\.)$", message)[1], {"numpy": np, **names})


def running_gram(rows, weights=None, **keywords):
    running = sdgemm.Gram(np.shape(rows)[1], **keywords)
    running.update(rows, weights)
    return running.result()


def in_place(**keywords):
    x = SQUARE.copy()
    return sdgemm.matmul(x, x.T, out=x, **keywords)


LIMITED = {
    "cov": lambda **keywords: sdgemm.cov(X, **keywords),
    "sqdist": lambda **keywords: sdgemm.sqdist(X, X[:70], **keywords),
    "gram": lambda **keywords: sdgemm.gram(X, **keywords),
    "weighted": lambda **keywords: sdgemm.gram(X, weights=X[:, 0], **keywords),
    "Gram": lambda **keywords: running_gram(np.tile(X, (30, 1)), **keywords),
    "matmul": lambda **keywords: sdgemm.matmul(X[:50], X[:60].T, **keywords),
    "rounded": lambda **keywords: sdgemm.matmul(X.T, X, mode="correctly-rounded", **keywords),
    "in place": in_place,
    "int8_gemm": lambda **keywords: sdgemm.int8_gemm(*[np.ones((70, 70), "i1")] * 2, **keywords),
    "trsm": lambda **keywords: blas.trsm(SQUARE, SQUARE, outputs="c", **keywords).c,
    "syrk": lambda **keywords: blas.syrk(X.T, **keywords).cd,
}


@pytest.mark.parametrize("limit", [1, 300])
@pytest.mark.parametrize("name", LIMITED)
def test_the_suggested_memory_limit_suffices(cpu, name, limit):
    def run(**keywords):
        return LIMITED[name](device=cpu, **keywords)

    suggested = int(re.search(r"Pass memory_limit=(\d+)", refusal(run, memory_limit=limit))[1])
    for enough in (suggested, suggested + 1, 2 * suggested):
        assert_same_bits(run(memory_limit=enough), run())


@pytest.mark.parametrize("masked", [MASKED, list(MASKED)], ids=["array", "list"])
def test_masked_values_are_left_out_of_a_product(masked):
    b = np.array([[1, 2], [3, 4]], "f4")
    a = advised(refusal(sdgemm.matmul, masked, b), a=masked)
    assert sdgemm.matmul(a, b).tolist() == np.ma.dot(MASKED, b).tolist()
    x = advised(refusal(blas.gemv, b, MASKED[1]), x=MASKED[1])
    assert blas.gemv(b, x).cd.tolist() == [10, 20]


@pytest.mark.parametrize("masked", [MASKED, list(MASKED)], ids=["array", "list"])
@pytest.mark.parametrize("function", [sdgemm.cov, sdgemm.gram, sdgemm.sqdist, running_gram])
def test_masked_rows_are_left_out_of_statistics_and_distances(function, masked):
    assert_same_bits(function(advised(refusal(function, masked), x=masked, rows=masked)), function(WHOLE_ROWS))


def test_a_masked_weight_leaves_its_row_out():
    weights = np.ma.masked_array(np.ones(4), MASKED.mask[:, 0])
    weights = advised(refusal(sdgemm.gram, MASKED.data, weights=weights), weights=weights)
    assert_same_bits(sdgemm.gram(MASKED.data, weights=weights), sdgemm.gram(WHOLE_ROWS))
    assert "same rows out of weights" in refusal(sdgemm.gram, MASKED, weights=weights)


@pytest.mark.needs("dask.array")
def test_masked_dask_arrays():
    import dask
    import dask.array as da

    x, b = da.ma.masked_array(da.from_array(MASKED.data, 2), MASKED.mask), da.ones((2, 2), dtype="f4")
    rows, filled = (
        advised(refusal(sdgemm.gram, x), x=x, dask=dask),
        advised(refusal(sdgemm.matmul, x, b), a=x, dask=dask),
    )
    assert_same_bits(sdgemm.gram(rows).compute(), sdgemm.gram(WHOLE_ROWS))
    assert sdgemm.matmul(filled, b).compute()[:, 0].tolist() == [3, 5, 10, 10]


@pytest.mark.needs("torch")
@pytest.mark.filterwarnings("ignore:.*MaskedTensor")
def test_masked_tensors():
    import torch

    x = torch.masked.masked_tensor(torch.from_numpy(MASKED.data), torch.from_numpy(~MASKED.mask))
    assert_same_bits(sdgemm.cov(advised(refusal(sdgemm.cov, x), x=x)), sdgemm.cov(WHOLE_ROWS))
    ones = torch.ones(2)
    assert sdgemm.matmul(advised(refusal(sdgemm.matmul, x, ones), a=x), ones).tolist() == [3, 5, 10, 10]


class Table:
    def __init__(self, values):
        self.__array__ = lambda dtype=None, copy=None: values


@pytest.mark.parametrize("wrap", [scipy.sparse.csr_array, scipy.sparse.coo_matrix, Table])
@pytest.mark.parametrize(("function", "dtype"), [(sdgemm.matmul, "f4"), (sdgemm.int8_gemm, "i1")])
def test_other_containers_are_converted_as_advised(wrap, function, dtype):
    b = np.array([[1, 2], [3, 4]], dtype)
    assert function(advised(refusal(function, wrap(b), b), a=wrap(b)), b).tolist() == [[7, 10], [15, 22]]


@pytest.mark.parametrize("number", [128, -129, 1 + 1e-9, 1e39, 2**70, 1j, np.nan])
def test_a_list_for_int8_gemm_is_not_rounded_first(number):
    assert "Pass integers from -128 to 127" in refusal(sdgemm.int8_gemm, [[number]], [[1]])


ONES = np.ones((2, 2), "f4")
FAULTY = [
    *(ONES.astype(dtype) for dtype in ("i4", "c16", object)),
    *(np.ones(shape, dtype) for shape in ((), (3,), (3, 5), (3, 2, 2)) for dtype in ("f4", "i1")),
    *([[1e39, 1]], [[1, 2], [3]], [["1"]], "x.npy", 2.0, MASKED, list(MASKED), scipy.sparse.eye(2), Table(ONES)),
]
FUNCTIONS = [sdgemm.matmul, sdgemm.int8_gemm, sdgemm.gram, sdgemm.cov, sdgemm.sqdist, sdgemm.Gram(2).update]
FUNCTIONS += [getattr(blas, name) for name in blas.__all__]
# How a message names each argument, where the bare word is plain English too.
MENTIONS = {name: rf"\b{name}\b" for name in ("alpha", "beta", "cd", "outputs", "b")}
MENTIONS |= {"a": r"^a |\ba(\.\w|'s| has| is)", "out": r"^out |\bout=", "dtype": r"^dtype |\bdtype="}


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_no_message_names_an_argument_that_the_function_lacks(function):
    parameters = inspect.signature(function).parameters
    arrays = [name for name in parameters if name in ("a", "b", "x", "y", "rows", "weights", "cd", "c", "out")]
    sound = ONES.astype("i1") if function is sdgemm.int8_gemm else ONES
    required = {name: sound for name in arrays if parameters[name].default is inspect.Parameter.empty}
    required |= {"x": ONES[0]} if function.__name__.endswith("v") else {}
    lacks = MENTIONS.keys() - parameters.keys() - ({"outputs"} if "keywords" in parameters else set())
    messages = []
    for name in arrays:
        for value in FAULTY:
            try:
                function(**required | {name: value.copy() if isinstance(value, np.ndarray) else value})
            except (TypeError, ValueError) as error:
                messages.append(str(error))
    assert len(messages) > 10
    assert [(name, text) for text in messages for name in lacks if re.search(MENTIONS[name], text)] == []
