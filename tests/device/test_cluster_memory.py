"""The input streams through: a task is of moderate size, and few chunks are alive at a time."""

import numpy as np
import pytest

import sdgemm
from sdgemm.core.arithmetic import GROUP, SEGMENT

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
callbacks = pytest.importorskip("dask.callbacks")

ROUTINES = {
    "matmul": lambda x: sdgemm.matmul(x.T, x),
    "gram": sdgemm.gram,
    "weighted gram": lambda x: sdgemm.gram(x, weights=x[:, 0]),
    "cov": sdgemm.cov,
}


def most_bytes_held(lazy):
    held = []

    def note(key, result, graph, state, worker):
        held.append(sum(getattr(value, "nbytes", 0) for value in state["cache"].values()))

    with callbacks.Callback(posttask=note):
        lazy.compute(scheduler="synchronous")
    return max(held)


@pytest.mark.parametrize("routine", ROUTINES)
@pytest.mark.parametrize("budget", ["1MiB", "160KiB"], ids=["one tile", "many tiles"])
def test_a_tall_input_is_never_held_whole(routine, budget):
    x = da.random.default_rng(0).random((64 * SEGMENT, 12), np.float32, chunks=(5000, -1))[7:]
    with dask.config.set({"array.chunk-size": budget}):
        lazy = ROUTINES[routine](x)
    assert most_bytes_held(lazy) < x.nbytes / 4


@pytest.mark.parametrize(("side", "piece"), [(1, GROUP * SEGMENT), (8, SEGMENT), (50, SEGMENT)])
def test_a_task_takes_the_longest_piece_that_fits_dasks_chunk_size(side, piece, monkeypatch):
    seen = []

    def recording_matmul(a, b, **options):
        seen.append((a.shape[1], a.nbytes + b.nbytes))
        return sdgemm.matmul(a, b, **options)

    monkeypatch.setattr("sdgemm.cluster.tasks.matmul", recording_matmul)
    x = da.ones((2 * GROUP * SEGMENT + 1, side), dtype=np.float32, chunks=-1)
    with dask.config.set({"array.chunk-size": "1MiB"}):
        assert (sdgemm.matmul(x.T, x).compute(scheduler="synchronous") == len(x)).all()
    lengths, sizes = zip(*seen, strict=True)
    assert set(lengths) == {piece, 1}
    assert max(sizes) <= 1 << 20
