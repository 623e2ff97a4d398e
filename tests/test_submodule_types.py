"""A type checker knows the public submodules. As in test_types.py, these lines are both checked by mypy and run."""

import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pytest
from numpy.typing import NDArray

import sdgemm
from sdgemm import Result, accuracy, blas, linalg, reference
from sdgemm.core.device import Device
from sdgemm.linalg import EighResult, LeastSquares

if TYPE_CHECKING:
    from typing import assert_type
else:
    from tests.test_types import assert_type

Doubles = NDArray[np.float64]
Floats = NDArray[np.float32]
Real = Result[Doubles | Any, Floats | Any]
Complex = Result[NDArray[Any] | Any, NDArray[Any] | Any]
Pair = tuple[Doubles, Doubles]

X: Floats = np.array([[4, 1], [1, 3]], np.float32)
V: Floats = np.array([1, 2], np.float32)
Z: NDArray[np.complex64] = X.astype(np.complex64)


def test_blas_routines_of_real_arrays_have_known_dtypes() -> None:
    assert_type(sdgemm.blas.gemm(X, X, 2, 1.0, np.zeros((2, 2)), trans_a="t", c=X.copy()), Real)
    assert_type(blas.gemv([[1, 2.5]], (1, 2), mode="float-product"), Real)
    assert_type(blas.symm(X, X, side="right"), Real)
    assert_type(blas.symv(X, V, np.float32(2), uplo="lower"), Real)
    assert_type(blas.syrk(X, trans="t"), Real)
    assert_type(blas.syr2k(X, X, memory_limit=1 << 20), Real)
    assert_type(blas.trmm(X, X, diag="unit"), Real)
    assert_type(blas.trmv(X, V), Real)
    assert_type(blas.trsm(X, X, device="cpu"), Real)
    assert_type(blas.trsv(X, blas.trsv(X, V).cd), Real)
    assert blas.gemm(X, X, outputs="c").cd is None


def test_a_blas_routine_that_may_be_complex_claims_no_dtype() -> None:
    assert_type(blas.gemm(X, Z, 1j), Complex)
    assert_type(blas.syrk(Z, trans="c"), Complex)
    assert_type(blas.trsv(X, [1, 2j]), Complex)
    assert_type(blas.trsm(X, blas.trsm(Z, X).cd), Complex)


def test_solvers_and_bounds_of_numpy_arrays_are_float64() -> None:
    assert_type(sdgemm.linalg.cholesky(X, upper=True), Doubles)
    assert_type(linalg.solve(X, [1, 2]), Doubles)
    assert_type(linalg.solve(sdgemm.matmul(X, X), V), Doubles)
    assert_type(linalg.lstsq(X, V, weights=V, ridge=1), LeastSquares[Doubles, Doubles])
    assert_type(linalg.lstsq(X, V).x, Doubles)
    assert_type(linalg.eigh([[2, 0], [0, 1]]), EighResult[Doubles, Doubles])
    assert_type(sdgemm.accuracy.error_bound(X, X, mode="float-block"), Doubles)


def test_the_reference_gives_numpy_arrays() -> None:
    assert_type(sdgemm.reference.sdgemm(X, Z), tuple[NDArray[Any], NDArray[Any]])
    assert_type(reference.trsv(X, V, uplo="lower"), tuple[NDArray[Any], NDArray[Any]])
    assert_type(reference.tensordot(X, X, ([0], [1])), NDArray[Any])
    assert_type(reference.int8_gemm([[1]], [[2]]), NDArray[np.int32])
    assert_type(reference.cov(V), Doubles)
    assert_type(reference.corr(X, V, missing="pairwise"), Doubles)
    assert_type(reference.gram(X), Doubles)
    assert_type(reference.sum(X), Doubles | Any)
    assert_type(reference.mean(X, 0, missing="skip"), Doubles | Any)
    assert_type(reference.sqdist(X), Doubles)
    assert_type(reference.cholesky(X), Doubles)
    assert_type(reference.solve(X, V), Doubles)
    assert_type(reference.lstsq(X, V), Pair)
    assert_type(reference.eigh(X), Pair)


@pytest.mark.needs("torch")
def test_tensors_give_tensors() -> None:
    import torch

    x = torch.nn.Parameter(torch.eye(2), requires_grad=False)
    assert_type(blas.symm(x, x), Result[torch.Tensor | Any, torch.Tensor | Any])
    assert_type(linalg.cholesky(x), torch.Tensor)
    assert_type(linalg.solve(x, x[0]), torch.Tensor)
    assert_type(linalg.lstsq(x, x[0]), LeastSquares[torch.Tensor, torch.Tensor])
    assert_type(linalg.eigh(x), EighResult[torch.Tensor, torch.Tensor])
    assert_type(sdgemm.torch.matmul(x, x, dtype=torch.float32), torch.Tensor)
    with pytest.raises(TypeError):
        sdgemm.torch.matmul(x, X)  # type: ignore[arg-type]
    with pytest.raises(TypeError):
        accuracy.error_bound(x, X)  # type: ignore[arg-type]

    @sdgemm.torch.reproducible()
    def rank(tensor: torch.Tensor) -> int:
        return tensor.dim()

    assert_type(rank(x), int)


@pytest.mark.needs("jax")
def test_jax_arrays_give_jax_arrays() -> None:
    import jax

    x = jax.numpy.asarray(X)
    assert_type(sdgemm.jax.matmul(x, V, dtype="float32"), jax.Array)
    assert_type(sdgemm.jax.matmul([[1, 2]], x), jax.Array)
    assert_type(blas.syrk(x, outputs="c").c, jax.Array | Any)
    with pytest.raises(TypeError):
        sdgemm.jax.matmul(x, None)  # type: ignore[arg-type]


@pytest.mark.needs("dask")
def test_dask_arrays_give_a_lazy_fit() -> None:
    from dask.array.core import Array, from_array

    x: Array = from_array(X)
    assert_type(linalg.lstsq(x, x, weights=V), LeastSquares[Array, Array])


@pytest.mark.needs("xarray")
def test_labelled_data_is_not_claimed_to_give_numpy_solutions() -> None:
    from xarray import DataArray

    x = DataArray(X)
    assert_type(blas.gemm(x, X), Complex)
    assert_type(linalg.cholesky(x), Any)
    assert_type(linalg.solve(X, x), Any)
    assert_type(linalg.lstsq(x, V), LeastSquares[Any, Any])
    assert_type(linalg.lstsq(X, V, weights=DataArray(V)), LeastSquares[Doubles, Doubles])
    assert_type(linalg.eigh(x), EighResult[Doubles, Any])


@pytest.mark.needs("pyopencl")
def test_calls_on_raw_buffers_give_events(opencl_cpu: Device) -> None:
    import pyopencl as cl
    from pyopencl.array import to_device

    from tests.support.devices import queue_on

    queue: cl.CommandQueue = queue_on(opencl_cpu)
    a, c = to_device(queue, V).data, cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4)
    event = sdgemm.buffers.gemm(queue, "row", "n", "t", 1, 1, 2, 1.0, a, 0, 2, a, 0, 2, 0.0, c, 0, 1, None, 0, 0)
    assert_type(event, cl.Event)
    assert_type(sdgemm.buffers.temp_buffer_size(queue, "col", "n", "n", 1, 1, 2), int)
    event.wait()
    with pytest.raises(TypeError):
        sdgemm.buffers.gemm(queue, "row", "n", "t", 1, 1, 2, 1.0, V, 0, 2, a, 0, 2, 0.0, c, 0, 1, None, 0, 0)  # type: ignore[arg-type]
    with pytest.raises(ValueError):
        sdgemm.buffers.temp_buffer_size(queue, "rows", "n", "n", 1, 1, 2)  # type: ignore[arg-type]


def mistakes() -> None:
    """Each of these lines must be an error, or mypy reports its comment as unused."""
    blas.gemm(X, None)  # type: ignore[call-overload]
    blas.gemm(X, X, trans_a="T")  # type: ignore[call-overload]
    blas.trsm(X, X, mode="double-product")  # type: ignore[call-overload]
    blas.trmv(X, V, outputs="d")  # type: ignore[call-overload]
    print(blas.syrk(X).cd.shap)  # type: ignore[union-attr]
    linalg.cholesky(2.0)  # type: ignore[call-overload]
    linalg.solve(X, None)  # type: ignore[call-overload]
    linalg.eigh(Z)  # type: ignore[arg-type]
    linalg.lstsq(X, V, ridge="1")  # type: ignore[call-overload]
    accuracy.error_bound("a", X)  # type: ignore[arg-type]
    reference.sdgemm("a", X)  # type: ignore[arg-type]
    reference.sdgemm(X, X, mode="double")  # type: ignore[arg-type]
    reference.sum(X, missing="pairwise")  # type: ignore[arg-type]


@pytest.mark.slow
@pytest.mark.needs("mypy", "dask", "jax", "pyopencl", "torch", "xarray")
def test_mypy_agrees_with_this_file(tmp_path: Path) -> None:
    options = ["--config-file=", "--strict", "--allow-untyped-calls", "--ignore-missing-imports"]
    command = [sys.executable, "-m", "mypy", *options, "--follow-imports=silent", f"--cache-dir={tmp_path}", __file__]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
