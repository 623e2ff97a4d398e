"""The input streams through: a task is of moderate size, and few chunks are alive at a time."""

import numpy as np
import pytest

import sdgemm
from sdgemm.calls.call import call
from sdgemm.core.arithmetic import GROUP, SEGMENT

dask = pytest.importorskip("dask", reason="pip install 'sdgemm[dask]'")
da = pytest.importorskip("dask.array", reason="pip install 'sdgemm[dask]'")
callbacks = pytest.importorskip("dask.callbacks", reason="pip install 'sdgemm[dask]'")

ROUTINES = {
    "matmul": lambda x: sdgemm.matmul(x.T, x),
    "gram": sdgemm.gram,
    "weighted gram": lambda x: sdgemm.gram(x, weights=x[:, 0]),
    "cov": sdgemm.cov,
    "cov of slices": lambda x: sdgemm.cov(x[:, 1:6], x[:, 6:], weights=x[:, 0]),
    "pairwise corr": lambda x: sdgemm.corr(x, missing="pairwise"),
}


def most_bytes_held(lazy):
    held = []

    def note(key, result, graph, state, worker):
        held.append(sum(getattr(value, "nbytes", 0) for value in state["cache"].values()))

    with callbacks.Callback(posttask=note):
        lazy.compute(scheduler="synchronous")
    return max(held)


@pytest.mark.slow
@pytest.mark.parametrize("routine", ROUTINES)
@pytest.mark.parametrize("budget", ["1MiB", "160KiB"], ids=["one tile", "many tiles"])
def test_a_tall_input_is_never_held_whole(routine, budget):
    x = da.random.default_rng(0).random((64 * SEGMENT, 12), np.float32, chunks=(5000, -1))[7:]
    with dask.config.set({"array.chunk-size": budget}):
        lazy = ROUTINES[routine](x)
    assert most_bytes_held(lazy) < x.size * x.dtype.itemsize / 4


@pytest.mark.parametrize(
    ("side", "dtype", "piece"),
    [(1, "f4", GROUP * SEGMENT), (1, "f8", SEGMENT), (8, "f4", SEGMENT), (50, "f4", SEGMENT), (30, "f8", SEGMENT)],
)
def test_a_task_takes_the_longest_piece_that_fits_dasks_chunk_size(side, dtype, piece, monkeypatch):
    seen = []

    def recording_call(routine, given, *others):
        seen.append((given["a"].shape[1], given["a"].nbytes + given["b"].nbytes))
        return call(routine, given, *others)

    monkeypatch.setattr("sdgemm.gemm.cluster.tasks.call", recording_call)
    x = da.ones((2 * GROUP * SEGMENT + 1, side), dtype=dtype, chunks=-1)
    with dask.config.set({"array.chunk-size": "1MiB"}):
        assert (sdgemm.matmul(x.T, x).compute(scheduler="synchronous") == len(x)).all()
    lengths, sizes = zip(*seen, strict=True)
    assert set(lengths) == {piece, 1}
    assert max(sizes) <= 1 << 20
