"""gram, Gram and cov: their bits, memory and refusals. A few of the checks cover sqdist too."""

import pickle
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdgemm import Gram, cov, gram, matmul, reference, sqdist
from sdgemm.core.arithmetic import MODES
from tests.support.bits import assert_same_bits, rough
from tests.support.extent import crossed
from tests.support.memory import peak_of


@pytest.mark.parametrize(
    ("mode", "shape"), crossed(MODES, [(9000, 40), (300, 200), (7, 1), (70_000, 5), (0, 3), (3, 0)]), ids=str
)
def test_gram_has_the_bits_of_the_product(kind, mode, shape):
    x = rough(*shape)
    assert_same_bits(kind.get(gram(kind.put(x), mode=mode, **kind.options)), reference.sdgemm(x.T, x, mode=mode)[0])


@pytest.mark.parametrize(("dtype", "shape"), crossed(["f8", "f4"], [(4500, 70), (9000, 3), (100, 1)]), ids=str)
def test_weights_are_applied_in_float64(kind, dtype, shape):
    x, weights = rough(*shape), rough(shape[0], dtype=dtype)
    result = kind.get(gram(kind.put(x), weights=kind.put(weights), **kind.options))
    assert_same_bits(result, result.T)
    for i, j in [(0, 0), (0, shape[1] - 1), (shape[1] // 2, shape[1] - 1)]:
        terms = [
            Fraction(float(w)) * Fraction(float(p)) * Fraction(float(q))
            for w, p, q in zip(weights, x[:, i], x[:, j], strict=True)
        ]
        assert abs(Fraction(result[i, j]) - sum(terms)) <= (min(shape[0], 4096) + 20) * 2**-53 * sum(map(abs, terms))


def test_weighted_results_do_not_depend_on_how_the_work_is_cut(device):
    x, weights = rough(20_000, 150), rough(20_000, dtype="f8")
    for routine in (lambda **options: gram(x, weights=weights, **options), lambda **options: cov(x, **options)):
        assert_same_bits(routine(device=device, memory_limit=1_500_000), routine(device=device))


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("shape", [(10_000, 70), (70_000, 3), (50, 1)], ids=str)
def test_cov_agrees_with_numpys_of_a_float64_copy(kind, offset, shape):
    x = (np.random.default_rng(0).standard_normal(shape) + offset).astype("f4")
    for ddof in (0, 1):
        result, expected = kind.get(cov(kind.put(x), ddof=ddof, **kind.options)), np.cov(x.astype("f8").T, ddof=ddof)
        assert abs(result - expected).max() <= 1e-12 * abs(expected).max()
        assert_same_bits(result, result.T)


@pytest.mark.parametrize("rows", [49, 98, 103, 4099, 70_001])
def test_a_constant_column_has_no_variance(kind, rows):
    x = np.tile(np.float32([1, 0.1, -3e38, 1e-45]), (rows, 1))
    assert_same_bits(kind.get(cov(kind.put(x), **kind.options)), np.zeros((4, 4)))


@pytest.mark.parametrize(("dtype", "shape"), crossed(["f4", "f8"], [(49, 70), (4200, 3)]), ids=str)
def test_cov_divides_its_sums_and_fuses_its_products(kind, dtype, shape):
    x = rough(*shape, dtype=dtype) + 100
    centred = x - reference.sdgemm(np.ones((1, len(x)), "f4"), x, mode="double-product")[0] / len(x)
    expected = reference.sdgemm(centred.T, centred, mode="double-product")[0] / (len(x) - 2)
    assert_same_bits(kind.get(cov(kind.put(x), ddof=2, **kind.options)), expected)


@pytest.mark.parametrize("shape", [(49, 70), (4200, 3)], ids=str)
def test_gram_of_float64_data(kind, shape):
    x, weights = rough(*shape, dtype="f8"), rough(shape[0], dtype="f8")
    assert_same_bits(kind.get(gram(kind.put(x), **kind.options)), reference.sdgemm(x.T, x, mode="double-product")[0])
    weighted = kind.get(gram(kind.put(x), weights=kind.put(weights), **kind.options))
    assert_same_bits(np.triu(weighted), np.triu(reference.sdgemm(x.T * weights, x, mode="double-product")[0]))


def test_float64_pieces_keep_their_digits_among_float32_ones(kind):
    pieces = rough(100, 3), rough(9000, 3, dtype="f8"), rough(50, 3)
    running = Gram(3, **kind.options)
    for piece in pieces:
        running.update(kind.put(piece))
    assert_same_bits(kind.get(running.result()), gram(np.concatenate(pieces)))


def test_known_answers(device):
    assert cov([[10001, 10000], [10000, 10001]], device=device).tolist() == [[0.5, -0.5], [-0.5, 0.5]]
    assert sqdist([[512695]], [[512804]], device=device).tolist() == [[11881]]
    assert gram([[1], [1]], weights=[0.1, 0], device=device).tolist() == [[0.1]]
    assert sqdist(np.ones((2, 0), "f4"), device=device).tolist() == [[0, 0], [0, 0]]
    assert_same_bits(sqdist([[np.inf], [np.nan], [3e38]], [[-3e38]], device=device)[:2, 0], [np.inf, np.nan])


@pytest.mark.parametrize("routine", [gram, cov, lambda x, **options: sqdist(x, x[:10], **options)])
def test_no_copy_of_the_data_is_made(cpu, routine):
    x, limit = rough(40_000, 100), 1 << 20
    result, peak = peak_of(lambda: routine(x, device=cpu, memory_limit=limit), cpu)
    assert peak - result.nbytes < limit + 200_000


_ROWS, _WEIGHTS = rough(140_000, 3), rough(140_000, dtype="f8")


@given(
    cuts=st.lists(st.integers(0, 140_000) | st.sampled_from([0, 1, 4095, 4096, 8192, 65_536, 131_072]), max_size=5),
    weighted=st.booleans(),
)
def test_pieces_of_any_size_give_the_bits_of_gram(kind, cuts, weighted):
    running, edges = Gram(3, **kind.options), [0, *sorted(cuts), len(_ROWS)]
    for start, stop in pairwise(edges):
        running.update(kind.put(_ROWS[start:stop]), kind.put(_WEIGHTS[start:stop]) if weighted else None)
        expected = gram(_ROWS[:stop], weights=_WEIGHTS[:stop] if weighted else None)
        assert_same_bits(kind.get(running.result()), expected)
        running = pickle.loads(pickle.dumps(running))


def test_gram_keeps_its_own_copy_of_waiting_rows_and_mixes_types_and_weights():
    running, piece = Gram(2, mode="double-product"), np.ones((3, 2), "f4")
    assert running.result().tolist() == [[0, 0], [0, 0]]
    running.update(piece)
    piece[...] = 2
    running.update(piece.astype("i1").T.copy().T, weights=[0.5] * 3)
    with pytest.raises(ValueError, match="rows of 2 columns"):
        running.update(piece.T)
    running.result()[...] = 0
    assert running.result().tolist() == [[9, 9], [9, 9]]


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_gram_still_opens(version):
    running = pickle.loads((Path(__file__).parent / f"gram_format_{version}.pickle").read_bytes())
    x = (np.arange(10_000, dtype="f4").reshape(-1, 2) % 1001) / np.float32(7)
    running.update(x[4100:])
    assert_same_bits(running.result(), matmul(x.T, x))


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "x has dtype float64", lambda x: gram(x.astype("f8"), mode="float-block")),
        (TypeError, "y has dtype float64, and sqdist takes float32", lambda x: sqdist(x, x.astype("f8"))),
        (TypeError, "x has dtype complex128. Pass real data", lambda x: cov(x.astype("c16"))),
        (TypeError, "y has dtype complex64", lambda x: sqdist(x, x * 1j)),
        (ValueError, "x has shape .* Pass a matrix", lambda x: cov(x[None])),
        (ValueError, "3 rows and ddof is 3", lambda x: cov(x, ddof=3)),
        (ValueError, "one for each of the 3 rows", lambda x: gram(x, weights=[1, 2])),
        (ValueError, "weights holds the integer", lambda x: gram(x, weights=np.arange(3) + 2**53)),
        (ValueError, "has no modes", lambda x: gram(x, weights=x[:, 0], mode="float-block")),
        (ValueError, "rows of length 2, and y of length 3", lambda x: sqdist(x, x.T)),
        (ValueError, "n_columns is -1", lambda x: Gram(-1)),
    ],
)
def test_refusals(error, message, call):
    with pytest.raises(error, match=message):
        call(np.ones((3, 2), "f4"))
