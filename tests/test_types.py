"""A type checker knows what each public function returns, and refuses what is not an array.

This file is its own subject. One test runs mypy over it, which checks each `assert_type`, and that each line marked
`type: ignore` is an error. The others run the same lines, with an `assert_type` that looks at the value. So a type
must be both what mypy infers and what comes back.
"""

import inspect
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Any, Union, get_args, get_origin

import numpy as np
import pytest
from numpy.typing import NDArray

import sdgemm
from sdgemm import Neighbours, Result

Doubles = NDArray[np.float64]
Floats = NDArray[np.float32]

if TYPE_CHECKING:
    from typing import assert_type
else:

    def assert_type(value, expected):
        origin, arguments = get_origin(expected), get_args(expected)
        if origin in (Union, UnionType):
            # `T | Any` is a T, unless it has no axes, and is then a numpy scalar of T's dtype.
            assert_type(np.asarray(value) if isinstance(value, np.generic) else value, arguments[0])
        elif origin in (np.ndarray, NDArray):  # Later versions of numpy leave the alias unexpanded.
            (scalar,) = arguments if origin is NDArray else get_args(arguments[1])
            assert type(value) is np.ndarray and scalar in (Any, value.dtype.type)
        elif origin:  # a named tuple
            assert type(value) is origin
            for field, its_type in zip(value, arguments, strict=True):
                assert_type(field, its_type)
        elif expected is not Any:
            assert isinstance(value, expected)


X: Floats = np.array([[4, 1], [1, 3]], np.float32)
V: Floats = np.array([1, 2], np.float32)
Z: NDArray[np.complex64] = X.astype(np.complex64)
BYTES: NDArray[np.int8] = X.astype(np.int8)


def test_products_of_real_arrays_have_known_dtypes() -> None:
    assert_type(sdgemm.matmul(X, X), Doubles | Any)
    assert_type(sdgemm.matmul(V, V), Doubles | Any)
    assert_type(sdgemm.matmul([[1, 2.5], [3, 4]], (1, 2)), Doubles | Any)
    assert_type(sdgemm.matmul([V, V], BYTES, mode="correctly-rounded", device=sdgemm.devices()[-1]), Doubles | Any)
    assert_type(sdgemm.matmul(sdgemm.matmul(X, X), X.T), Doubles | Any)
    assert_type(sdgemm.matmul(X, X, dtype=np.float32), Floats | Any)
    assert_type(sdgemm.matmul(X, X, dtype="float64"), Doubles | Any)
    assert_type(sdgemm.matmul(X, X, out=X.copy()), Floats)
    assert_type(sdgemm.sdgemm(X, X, np.float32(2), 1, np.zeros((2, 2))), Result[Doubles, Floats])
    assert_type(sdgemm.sdgemm(X, X, outputs="cd"), Result[Doubles, None])
    assert_type(sdgemm.sdgemm(X, X, outputs="c"), Result[None, Floats])
    assert sdgemm.sdgemm(X, X).cd.shape == (2, 2)
    assert_type(sdgemm.int8_gemm(BYTES, BYTES), NDArray[np.int32] | Any)
    assert_type(sdgemm.int8_gemm(BYTES, BYTES, X.astype(np.int32)), NDArray[np.int32])
    assert_type(sdgemm.einsum("ij,,j", X, 2, V), Doubles | Any)
    assert_type(sdgemm.einsum("ii", X, dtype=np.float32), Floats | Any)
    assert_type(sdgemm.einsum(X, [0, ...], V, [0]), Any)
    assert_type(sdgemm.tensordot(X, X, ([0], [1])), Doubles | Any)
    assert_type(sdgemm.explain(X, X).path, str)


def test_a_product_that_may_be_complex_claims_no_dtype() -> None:
    assert_type(sdgemm.matmul(X, Z), NDArray[Any] | Any)
    assert_type(sdgemm.matmul([[1, 2j]], V), NDArray[Any] | Any)
    assert_type(sdgemm.matmul(Z, Z, dtype=np.float32), NDArray[Any] | Any)
    assert_type(sdgemm.matmul(X, X, dtype="f4"), NDArray[Any] | Any)
    assert_type(sdgemm.matmul(sdgemm.matmul(Z, Z), X), NDArray[Any] | Any)
    assert_type(sdgemm.einsum("ij,", X, 1j), NDArray[Any] | Any)
    assert_type(sdgemm.sdgemm(Z, X, 1j), Result[NDArray[Any], NDArray[Any]])
    assert_type(sdgemm.sdgemm(Z, X, outputs="c"), Result[Any, Any])


def test_statistics_and_distances_of_numpy_arrays_are_float64() -> None:
    assert_type(sdgemm.gram(X, weights=V), Doubles | Any)
    assert_type(sdgemm.cov(V, V, ddof=0, missing="pairwise"), Doubles | Any)
    assert_type(sdgemm.corr(X, V), Doubles | Any)
    assert_type(sdgemm.sum(X), np.float64)
    assert_type(sdgemm.mean(BYTES, weights=2), np.float64)
    assert_type(sdgemm.mean(X, 0, missing="skip"), Doubles | Any)
    assert_type(sdgemm.sqdist(X), Doubles)
    assert_type(sdgemm.nearest(V, X, 2, metric="cosine"), Neighbours[Doubles, NDArray[np.int64]])
    assert_type(sdgemm.Moments(2).update(X) + sdgemm.Moments(2), sdgemm.Moments)
    assert_type(sdgemm.Gram(2).update(X, V).result(), Any)  # Its kind is that of the last rows.


def test_the_submodules_are_known_without_an_import_of_their_own() -> None:
    assert_type(sdgemm.linalg.solve(X, V), Doubles)
    assert_type(sdgemm.linalg.eigh(X).eigenvalues, Doubles)
    assert_type(sdgemm.blas.gemv(X, V).cd, Doubles | Any)


@pytest.mark.needs("torch")
def test_tensors_give_tensors() -> None:
    import torch

    x = torch.nn.Parameter(torch.eye(2), requires_grad=False)
    assert_type(sdgemm.matmul(x, x, dtype=torch.float32), torch.Tensor)
    assert_type(sdgemm.sdgemm(x, x), Result[torch.Tensor, torch.Tensor])
    assert_type(sdgemm.einsum("ij,", x, 2.0), torch.Tensor)
    assert_type(sdgemm.cov(x[0]), torch.Tensor)
    assert_type(sdgemm.sum(x, weights=2), torch.Tensor)
    assert_type(sdgemm.nearest(x), Neighbours[torch.Tensor, torch.Tensor])
    with pytest.raises(TypeError):
        sdgemm.matmul(x, X)  # type: ignore[call-overload]


@pytest.mark.needs("jax")
def test_jax_arrays_give_jax_arrays() -> None:
    import jax

    x = jax.numpy.asarray(X)
    assert_type(sdgemm.matmul(x, x, dtype="float32"), jax.Array)


@pytest.mark.needs("dask")
def test_dask_arrays_give_dask_arrays() -> None:
    from dask.array.core import Array, from_array

    x: Array = from_array(X)
    assert_type(sdgemm.matmul(x, x), Array)
    assert_type(sdgemm.corr(x, weights=V), Array)
    assert_type(sdgemm.nearest(X, x), Neighbours[Array, Array])
    assert_type(sdgemm.sum(X, weights=x), Any)


@pytest.mark.needs("array_api_strict")
def test_arrays_of_the_standard_give_their_own_kind() -> None:
    from array_api_strict import asarray
    from array_api_strict._array_object import Array

    assert_type(sdgemm.gram(asarray(X)), Array)


@pytest.mark.needs("xarray")
def test_xarray_data_gives_numpy_products_and_labelled_statistics() -> None:
    from xarray import DataArray

    x = DataArray(X)
    assert_type(sdgemm.matmul(x, X), NDArray[Any] | Any)
    assert_type(sdgemm.sdgemm(x, x, outputs="c"), Result[Any, Any])
    assert_type(sdgemm.sqdist(x), Doubles)
    assert_type(sdgemm.cov(x), DataArray | Any)
    assert_type(sdgemm.cov(X, x), Any)
    assert_type(sdgemm.sum(x), DataArray)


@pytest.mark.needs("polars")
def test_polars_data_gives_numpy_arrays() -> None:
    from polars import DataFrame

    x = DataFrame(X)
    assert_type(sdgemm.matmul(x, V), NDArray[Any] | Any)
    assert_type(sdgemm.nearest(x), Neighbours[Doubles, NDArray[np.int64]])
    assert_type(sdgemm.cov(x), Any)


def mistakes() -> None:
    """Each of these lines must be an error, or mypy reports its comment as unused."""
    sdgemm.matmul("a", None)  # type: ignore[call-overload]
    sdgemm.matmul("a", X)  # type: ignore[arg-type]
    sdgemm.matmul(X, 2.0)  # type: ignore[call-overload]
    sdgemm.matmul(X, {0: 1.0})  # type: ignore[call-overload]
    sdgemm.matmul(X, ["a"])  # type: ignore[list-item]
    sdgemm.matmul(X, X, mode="double")  # type: ignore[call-overload]
    sdgemm.matmul(X, X, devise="cpu")  # type: ignore[call-overload]
    sdgemm.matmul(X, X, out=[0.0])  # type: ignore[call-overload]
    print(sdgemm.matmul(X, X).shap)  # type: ignore[union-attr]
    print(sdgemm.sdgemm(X, X, outputs="cd").c.shape)  # type: ignore[attr-defined]
    sdgemm.sdgemm(X, X, "2")  # type: ignore[call-overload]
    sdgemm.einsum("ij", None)  # type: ignore[call-overload]
    sdgemm.cov(None)  # type: ignore[call-overload]
    sdgemm.cov(X, missing="skip")  # type: ignore[call-overload]
    sdgemm.sum(X, missing="pairwise")  # type: ignore[call-overload]
    sdgemm.nearest(X, 5)  # type: ignore[call-overload]
    sdgemm.nearest(X, metric="manhattan")  # type: ignore[call-overload]
    sdgemm.Moments(2).update(None)  # type: ignore[arg-type]
    print(sdgemm.blass)  # type: ignore[attr-defined]
    print(sdgemm.accuracy.misspelt)  # type: ignore[attr-defined]
    print(sdgemm.blas.misspelt)  # type: ignore[attr-defined]
    print(sdgemm.buffers.misspelt)  # type: ignore[attr-defined]
    print(sdgemm.jax.misspelt)  # type: ignore[attr-defined]
    print(sdgemm.linalg.misspelt)  # type: ignore[attr-defined]
    print(sdgemm.reference.misspelt)  # type: ignore[attr-defined]
    print(sdgemm.torch.misspelt)  # type: ignore[attr-defined]


def lines_without_their_libraries() -> set[int]:
    """Return the lines of the tests above whose library is not installed, and to mypy is therefore Any."""
    lines: set[int] = set()
    for test in filter(inspect.isfunction, globals().values()):
        needed = [module for mark in getattr(test, "pytestmark", ()) if mark.name == "needs" for module in mark.args]
        if not all(map(find_spec, needed)):
            source, first = inspect.getsourcelines(test)
            lines.update(range(first, first + len(source)))
    return lines


@pytest.mark.slow
@pytest.mark.needs("mypy")
def test_mypy_agrees_with_this_file(tmp_path: Path) -> None:
    # The project's settings skip the large libraries, so they are left out. The strict ones include unused ignores.
    options = ["--config-file=", "--strict", "--allow-untyped-calls", "--ignore-missing-imports"]
    command = [sys.executable, "-m", "mypy", *options, "--follow-imports=silent", f"--cache-dir={tmp_path}", __file__]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert re.search(r"^Success|\(checked 1 source file\)$", run.stdout, re.M), run.stdout + run.stderr
    excused = lines_without_their_libraries()
    errors = re.finditer(r"^.*?:(\d+): error: .*", run.stdout, re.M)
    assert not [error[0] for error in errors if int(error[1]) not in excused]
