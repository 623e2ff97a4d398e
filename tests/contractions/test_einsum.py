"""einsum and tensordot mean what numpy's do, and have the reference's bits on every kind of array."""

import tracemalloc
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdgemm import einsum, matmul, reference, tensordot
from sdgemm.core.arithmetic import MODES
from tests.support.bits import assert_same_bits, rough, signed

# These have a sum that no stride steps through, a result that no product can write, a diagonal, an index in one operand
# alone, three operands, broadcasts, no sum at all, and sums with no terms.
CASES = [
    ("ikj,ljk->li", (5, 70, 61), (4, 61, 70)),
    ("abk,kcd->acbd", (3, 4, 9), (9, 2, 5)),
    ("bii,bj->j", (3, 6, 6), (3, 4)),
    ("ij,jk,kl->li", (5, 30), (30, 20), (20, 3)),
    ("bij,bjk->bki", (1, 4, 1), (3, 9, 2)),
    ("abcdefg->gbfdcea", (2, 3, 2, 2, 3, 2, 2)),
    ("ijk,jl->ilk", (2, 0, 3), (0, 4)),
]


def operands_of(shapes, dtype="f4"):
    return [rough(*shape, seed=seed, dtype=dtype) for seed, shape in enumerate(shapes)]


@st.composite
def contractions(draw):
    """Draw subscripts and operands, whose axes lie in memory in any order, and of which some are broadcast."""
    lengths = {label: draw(st.sampled_from([1, 2, 3, 5])) for label in "aBcde"}
    terms = draw(st.lists(st.text("aBcde", max_size=4), min_size=1, max_size=3))
    output = "".join(x for x in draw(st.permutations(sorted(set("".join(terms))))) if draw(st.booleans()))
    operands = []
    for seed, term in enumerate(terms):
        own = lengths | dict.fromkeys(draw(st.text("aBcde", max_size=1)), 1)
        order = draw(st.permutations(range(len(term))))
        dtype = draw(st.sampled_from(["f4", "f4", "f8", "f2", "c8"]))
        stored = rough(*(own[term[axis]] for axis in order), 2, seed=seed, dtype=dtype)
        stored = stored[..., 0] if draw(st.booleans()) else stored[..., 0].copy()
        operands.append(stored.transpose(np.argsort(order)))
    return f"{','.join(terms)}->{output}", operands


@given(contractions())
def test_any_contraction_has_the_references_bits_and_numpys_value(case):
    subscripts, operands = case
    result = einsum(subscripts, *operands, device="cpu")
    assert_same_bits(result, reference.einsum(subscripts, *operands))
    wide = [x.astype(result.dtype) for x in operands]
    assert (abs(result - np.einsum(subscripts, *wide)) <= 1e-13 * np.einsum(subscripts, *map(abs, wide))).all()


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_every_kind_of_array_gives_the_same_bits(kind, dtype):
    for subscripts, *shapes in CASES:
        operands = operands_of(shapes, dtype)
        expected = reference.einsum(subscripts, *operands)
        assert_same_bits(kind.get(einsum(subscripts, *map(kind.put, operands), **kind.options)), expected)
        out = kind.put(np.full(expected.shape, np.nan, dtype))
        assert einsum(subscripts, *map(kind.put, operands), out=out, **kind.options) is out
        assert_same_bits(kind.get(out), expected.astype(dtype))
    x = rough(3, 4, dtype=dtype)
    assert_same_bits(kind.get(einsum(",ij->j", 0.1, kind.put(x), **kind.options)), reference.einsum(",ij->j", 0.1, x))


def test_the_copy_of_a_gpu_covers_every_element(opencl_cpu):
    x = rough(3, 2, 5, 3, 2, 7)
    assert_same_bits(
        einsum("abcdef->fdbeca", x, device=replace(opencl_cpu, kind="gpu")), np.einsum("abcdef->fdbeca", x).astype("f8")
    )


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ii", [(3, 3)]),
        ("bA", [(2, 3)]),
        ("i...i", [(3, 2, 3)]),
        (" ij , jk ", [(2, 3), (3, 4)]),
        ("...ij,...jk", [(5, 1, 2, 3), (4, 3, 2)]),
        ("i...,...i->...", [(3, 2), (4, 1, 3)]),
        ("...i,i->i", [(3,), (3,)]),
        ("i,j->j...i", [(2,), (3,)]),
        ("ij,j", [(0, 1), (3,)]),
        ("", [()]),
        (b"i,i", [(1,), (4,)]),
    ],
)
def test_subscripts_mean_what_numpys_do(subscripts, shapes):
    operands = [signed(*shape, seed=seed).astype(int) for seed, shape in enumerate(shapes)]
    assert_same_bits(einsum(subscripts, *operands) + 0.0, np.einsum(subscripts, *operands).astype("f8"))


def test_sublists_scalars_lists_and_narrow_types():
    a, b = signed(2, 3, 4).astype(int), signed(4, 5).astype(int)
    for arguments in [
        (a, [27, 3, np.int64(0)], b, (0, 1)),
        (a, [..., 0], b, [0, 51], [51, ...]),
        (a, [2, 1, 0]),
        (a, [2, 1, 0], []),
        (",,ij", 2, np.float32(0.5), b.tolist()),
        ("ij,ij", a[0] + 2**30, a[1] > 0),
    ]:
        assert_same_bits(einsum(*arguments), np.einsum(*arguments).astype("f8"))
    assert einsum(",", 2, 3j, dtype="complex64") == np.complex64(6j)
    assert type(einsum("i,i", [1], [2], dtype="f4")) is np.float32
    x = rough(4, 5, 6).astype(ml_dtypes.bfloat16)
    assert_same_bits(einsum("ijk,ikj->i", x, x.mT), reference.einsum("ijk,ijk->i", np.float32(x), np.float32(x)))


@pytest.mark.parametrize("axes", [0, 1, 2, (1, -1), ([2, 1], [0, 1]), np.array([[1, 2], [1, 0]]), ((), ())])
def test_tensordot_flattens_the_axes_as_they_are_listed(axes):
    a, b = rough(3, 9, 9), rough(9, 9, 9)
    assert_same_bits(tensordot(a, b, axes), reference.tensordot(a, b, axes))
    np.testing.assert_allclose(tensordot(a, b, axes), np.tensordot(np.float64(a), b, axes), atol=1e-8)


@pytest.mark.parametrize("mode", MODES)
def test_one_product_takes_any_mode(mode):
    a, b = rough(3, 70, 61), rough(70, 61, 4)
    expected = matmul(a.reshape(3, -1), b.reshape(-1, 4), mode=mode)
    assert_same_bits(tensordot(a, b, mode=mode), expected)
    assert_same_bits(einsum("ijk,lkj->il", a, b.T.copy(), mode=mode), expected)


def test_operands_are_not_copied_where_strides_allow():
    a, b = np.ones((4, 600, 40, 50), "f4"), np.ones((40, 50, 2), "f4")
    tracemalloc.start()
    try:
        assert (einsum("ibjk,jkl->bli", a.swapaxes(0, 1), b, device="cpu", memory_limit=2 << 20) == 2000).all()
        assert tracemalloc.get_traced_memory()[1] < 3 << 20
    finally:
        tracemalloc.stop()
    with pytest.raises(MemoryError, match="memory_limit="):
        einsum("kjl,bijk->bil", b.swapaxes(0, 1), a, memory_limit=2 << 20)


def test_out_may_be_an_operand():
    x = rough(40, 40, dtype="f8")
    for subscripts, count in (("ij->ji", 1), ("ij,jk,kl->li", 3)):
        expected = reference.einsum(subscripts, *[x] * count)
        assert_same_bits(einsum(subscripts, *[x] * count, out=x), expected)


X = np.ones((2, 3), "f4")


@pytest.mark.parametrize(
    ("message", "name", "arguments"),
    [
        ("one argument", "einsum", ("i",)),
        ("2 terms for 1 operands", "einsum", ("ij,jk", X)),
        (r"names 1 axes of operands\[0\], which has 2", "einsum", ("i", X)),
        ("names 3 axes", "einsum", ("ijk...", X)),
        ("stray '1'", "einsum", ("i1", X)),
        (r"stray '\.'", "einsum", ("...i...", X)),
        ("stray '-'", "einsum", ("ij->i->j", X)),
        ("'k' only in the output", "einsum", ("ij->k", X)),
        ("'i' twice in the output", "einsum", ("ij->ii", X)),
        ("out of the output", "einsum", ("...j->j", X)),
        ("repeats 'i'", "einsum", ("ii", X[:1])),
        ("give 'j' in 'ij,jk' the lengths 3 and 2", "einsum", ("ij,jk", X, X)),
        (r"give '\.\.\.' in", "einsum", ("...,...", X, X.T)),
        ("integers from 0 to 51", "einsum", (X, [0, 52])),
        ("integers from 0 to 51", "einsum", (X, [0, 1.0])),
        ("pairs a's axis -1 with b's axis 0", "tensordot", (X, X[:1], 1)),
        ("axis 2 of a, which has 2", "tensordot", (X, X, (2, 0))),
        ("twice", "tensordot", (X, X, ([0, -2], [0, 1]))),
        ("as many of b's", "tensordot", (X, X, ([0, 1], [0]))),
        ("axes is 1.5", "tensordot", (X, X, 1.5)),
    ],
)
def test_what_numpy_refuses_is_refused_with_the_same_type(message, name, arguments):
    with pytest.raises((TypeError, ValueError, IndexError)) as theirs:
        getattr(np, name)(*arguments)
    with pytest.raises(theirs.type, match=message):
        {"einsum": einsum, "tensordot": tensordot}[name](*arguments)


def test_refusals_of_keywords():
    for subscripts, operands in (("ij,ij,ij", [X] * 3), ("ij,kj->k", [X] * 2)):
        with pytest.raises(ValueError, match=r"takes 2 products.*mode='double-product'"):
            einsum(subscripts, *operands, mode="correctly-rounded")
    with pytest.raises(TypeError, match=r"operands\[1\] has dtype float64"):
        einsum("ij,ij", X, np.float64(X), mode="float-product")
    with pytest.raises(ValueError, match=r"out has shape \(2, 3\)"):
        einsum("ji", X, out=X.copy())
    with pytest.raises(TypeError, match="dtype is int32"):
        tensordot(X, X, dtype="int32")


@pytest.mark.needs("h5py", "xarray")
def test_stores_and_labelled_arrays(tmp_path):
    import h5py
    import xarray

    x = rough(6, 6, 5)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        store = file.create_dataset("x", data=x)
        for subscripts in ("ijk,ljk->li", "iik,jlk->jil"):
            assert_same_bits(einsum(subscripts, store, x), reference.einsum(subscripts, x, x))
    labelled = xarray.DataArray(x, dims=("lat", "lon", "time"))
    assert_same_bits(einsum("ijk,ijk->k", labelled, labelled), reference.einsum("ijk,ijk->k", x, x))
    with pytest.raises(ValueError, match="'lat' and 'lon'"):
        einsum("ijk,jik->k", labelled, labelled)


@pytest.mark.needs("dask.array")
@pytest.mark.usefixtures("synchronous_dask")
class TestDask:
    @given(contractions(), st.data())
    def test_any_chunks_give_the_same_bits(self, case, data):
        from tests.support.chunks import assert_computes_to, chunked

        subscripts, operands = case
        lazy = einsum(subscripts, *(chunked(data, x) for x in operands), device="cpu")
        assert_computes_to(lazy, reference.einsum(subscripts, *operands))

    def test_long_sums_scalars_and_empty_arrays(self):
        from tests.support.chunks import assert_computes_to, budget_of, da

        for subscripts, *shapes in (CASES[0], CASES[-1]):
            a, b = operands_of(shapes)
            with budget_of("100KiB"):
                lazy = einsum("," + subscripts, 0.1, da.from_array(a, 33), da.from_array(b, 40), dtype="f4")
            assert_computes_to(lazy, np.float32(reference.einsum("," + subscripts, 0.1, a, b)))

    def test_nothing_is_computed_until_asked(self):
        from tests.support.chunks import da

        broken = da.ones((4, 4), chunks=2).map_blocks(lambda block: 1 / 0, meta=np.empty((0, 0)))
        lazy = tensordot(broken, broken)
        with pytest.raises(ZeroDivisionError):
            lazy.compute()


@pytest.mark.needs("torch")
def test_the_torch_block_agrees_on_one_product_whose_summed_letters_are_in_order():
    import torch

    from sdgemm.torch import reproducible

    a, b = (torch.from_numpy(x) for x in operands_of([(2, 3, 70, 61), (2, 61, 70, 4)]))
    with reproducible():
        in_block = torch.einsum("bijk,bkjl->bil", a, b)
    assert_same_bits(in_block, einsum("bijk,bkjl->bil", a, b, dtype=torch.float32))
