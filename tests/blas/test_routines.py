"""sdgemm.blas, over every combination of its flags: bit for bit against the reference, and against scipy and mpmath."""

from itertools import product

import mpmath
import numpy as np
import pytest
import scipy.linalg.blas

from sdgemm import blas, matmul, reference, sdgemm
from sdgemm.gemm.families import PackedGpu
from tests.support.bits import assert_matches_reference, assert_same_bits, rough
from tests.support.extent import EACH_PATH_AND_EACH_MODE

MODE = "double-product"
SIDES, UPLOS, TRANSES, DIAGS = ("left", "right"), ("upper", "lower"), "ntc", ("non-unit", "unit")
WIDE = {"f4": "f8", "c8": "c16"}
SCALARS = {"f4": (0.3, -2.0), "c8": (0.3 - 1.1j, -2 + 0.7j)}
both_types = pytest.mark.parametrize("dtype", WIDE)


def op(a, trans):
    return {"n": a, "t": a.T, "c": a.conj().T}[trans]


def in_triangle(size, uplo):
    return np.tri(size, dtype=bool) if uplo == "lower" else np.tri(size, dtype=bool).T


def poisoned(a, uplo, diag="non-unit"):
    """NaN wherever the routine must not look."""
    a = np.where(in_triangle(len(a), uplo), a, np.nan).astype(a.dtype)
    if diag == "unit":
        np.fill_diagonal(a, np.nan)
    return a


def filled(a, uplo, diag):
    a = np.where(in_triangle(len(a), uplo), a, 0).astype(a.dtype)
    if diag == "unit":
        np.fill_diagonal(a, 1)
    return a


def check(kind, result, expected):
    for ours, theirs in zip(result, expected, strict=True):
        assert_same_bits(kind.get(ours), theirs)


def assert_near(ours, theirs):
    assert abs(ours - theirs).max() <= 1e-13 * abs(theirs).max()


def scipy_routine(name, dtype):
    return getattr(scipy.linalg.blas, "dz"[dtype == "c8"] + name)


@both_types
def test_gemm_and_gemv(kind, dtype):
    a, b, cd, (alpha, beta) = (
        rough(70, 70, dtype=dtype),
        rough(70, 70, seed=1, dtype=dtype),
        rough(70, 70, dtype=WIDE[dtype]),
        SCALARS[dtype],
    )
    for trans_a, trans_b in product(TRANSES, TRANSES):
        expected = reference.sdgemm(op(a, trans_a), op(b, trans_b), alpha, beta, cd, mode=MODE)
        flags = {"trans_a": trans_a, "trans_b": trans_b}
        check(kind, blas.gemm(kind.put(a), kind.put(b), alpha, beta, kind.put(cd), **flags, **kind.options), expected)
        assert_near(
            expected[0], scipy_routine("gemm", dtype)(alpha, a, b, beta, cd, *map(TRANSES.index, flags.values()))
        )
    for trans in TRANSES:
        result = blas.gemv(kind.put(a), kind.put(b[0]), alpha, beta, kind.put(cd[0]), trans=trans, **kind.options)
        check(
            kind, result, [x[:, 0] for x in reference.sdgemm(op(a, trans), b[:1].T, alpha, beta, cd[:1].T, mode=MODE)]
        )


@both_types
def test_symm_and_symv_read_one_triangle(kind, dtype):
    a, (alpha, beta) = rough(150, 150, dtype=dtype), SCALARS[dtype]
    for side, uplo in product(SIDES, UPLOS):
        shape = (150, 140) if side == "left" else (140, 150)
        whole, b, cd = (
            np.where(in_triangle(150, uplo), a, a.T),
            rough(*shape, dtype=dtype),
            rough(*shape, dtype=WIDE[dtype]),
        )
        expected = reference.sdgemm(*((whole, b) if side == "left" else (b, whole)), alpha, beta, cd, mode=MODE)
        stored = kind.put(poisoned(a, uplo))
        check(
            kind,
            blas.symm(stored, kind.put(b), alpha, beta, kind.put(cd), side=side, uplo=uplo, **kind.options),
            expected,
        )
        assert_near(expected[0], scipy_routine("symm", dtype)(alpha, a, b, beta, cd, side == "right", uplo == "lower"))
        if side == "left":
            result = blas.symv(
                stored, kind.put(b[:, 0].copy()), alpha, beta, kind.put(cd[:, 0].copy()), uplo=uplo, **kind.options
            )
            check(kind, result, [x[:, 0] for x in expected])


@both_types
@pytest.mark.parametrize("shape", [(150, 37), (5, 4500), (3, 1), (3, 0)], ids=str)
def test_syrk_and_syr2k_write_one_triangle(kind, dtype, shape):
    size, (alpha, beta) = shape[0], SCALARS[dtype]
    cd, c = rough(size, size, dtype=WIDE[dtype]), rough(size, size, seed=1, dtype=dtype)
    for uplo, trans, name in product(UPLOS, TRANSES, ("syrk", "syr2k")):
        stored = [
            rough(*(shape if trans == "n" else shape[::-1]), seed=seed, dtype=dtype)
            for seed in range(1 + (name == "syr2k"))
        ]
        left = np.hstack([op(x, trans) for x in stored])
        right = np.vstack([x.T if trans == "n" else x for x in stored[::-1]])
        wanted, routine, flags = (
            in_triangle(size, uplo),
            getattr(blas, name),
            {"uplo": uplo, "trans": trans, **kind.options},
        )
        sums = reference.sdgemm(left, right, alpha, beta, cd, mode=MODE)
        result = routine(*map(kind.put, stored), alpha, beta, kind.put(cd), c=kind.put(c), **flags)
        check(kind, result, [np.where(wanted, new, old) for new, old in zip(sums, (cd, c), strict=True)])
        check(
            kind,
            routine(*map(kind.put, stored), **flags),
            [np.where(wanted, x, 0) for x in reference.sdgemm(left, right, mode=MODE)],
        )
        if trans != "c" and shape[1]:
            theirs = scipy_routine(name, dtype)(alpha, *stored, beta, cd, trans == "t", uplo == "lower")
            assert_near(kind.get(result.cd), theirs)


def triangular_cases(size, others, dtype):
    """Well conditioned, so that a solve's error can be compared."""
    random = np.random.default_rng(0)
    a = random.standard_normal((size, size, 2)) @ ([1, 1j] if dtype == "c8" else [1, 0]) / size
    a = (a + np.diag(1 + random.random(size))).astype(dtype)
    for side, uplo, trans, diag in product(SIDES, UPLOS, TRANSES, DIAGS):
        b = rough(*((size, others) if side == "left" else (others, size)), dtype=dtype)
        numbers = side == "right", uplo == "lower", TRANSES.index(trans), diag == "unit"
        yield a, b, {"side": side, "uplo": uplo, "trans": trans, "diag": diag}, numbers


@both_types
def test_trmm_and_trmv_read_one_triangle(kind, dtype):
    alpha = SCALARS[dtype][0]
    for a, b, flags, numbers in triangular_cases(100, 90, dtype):
        whole, stored = (
            op(filled(a, flags["uplo"], flags["diag"]), flags["trans"]),
            kind.put(poisoned(a, flags["uplo"], flags["diag"])),
        )
        expected = reference.sdgemm(*((whole, b) if flags["side"] == "left" else (b, whole)), alpha, mode=MODE)
        check(kind, blas.trmm(stored, kind.put(b), alpha, **flags, **kind.options), expected)
        assert_near(expected[0], scipy_routine("trmm", dtype)(alpha, a, b, *numbers))
        if flags.pop("side") == "left":
            result = blas.trmv(stored, kind.put(b[:, 0].copy()), **flags, **kind.options)
            check(kind, result, [x[:, 0] for x in reference.sdgemm(whole, b[:, :1], mode=MODE)])


@pytest.mark.parametrize(
    ("path", "mode"),
    [
        *EACH_PATH_AND_EACH_MODE,
        (PackedGpu(tile_rows=32, tile_columns=32, tile_k=16, stages=2, rows_per_thread=4, columns_per_thread=4), MODE),
    ],
    ids=str,
)
def test_the_other_triangle_gives_no_terms_so_no_zero_times_inf(device, path, mode):
    a, b = rough(40, 40), rough(40, 3)
    b[17, 0], b[5, 1] = np.inf, np.nan
    result = blas.trmm(poisoned(a, "upper"), b, path=path, mode=mode, device=device)
    for i in range(40):
        later = (np.arange(40) >= i)[:, None]
        expected = reference.sdgemm(np.triu(a)[i : i + 1], np.where(later, b, 0), mode=mode)
        assert_same_bits(result.cd[i], expected[0][0])


def test_large_triangles_across_cache_blocks_and_segments(device):
    a, b = rough(4200, 4200), rough(4200, 40)
    for uplo, cut in (("upper", np.triu), ("lower", np.tril)):
        assert_same_bits(blas.trmm(a, b, uplo=uplo, device=device).cd, matmul(cut(a), b, device=device))
        assert_same_bits(
            blas.trmm(a, b.T, side="right", uplo=uplo, device=device).cd, matmul(b.T, cut(a), device=device)
        )
        assert_same_bits(
            blas.syrk(a[:1300, :600], uplo=uplo, device=device).cd,
            cut(matmul(a[:1300, :600], a[:1300, :600].T, device=device)),
        )


@pytest.mark.on_pocl("on-device-f4")
@both_types
def test_trsm_and_trsv(kind, dtype):
    alpha = SCALARS[dtype][0]
    for a, b, flags, numbers in triangular_cases(150, 21, dtype):
        stored, known = kind.put(poisoned(a, flags["uplo"], flags["diag"])), kind.put(b)
        cd, c = map(kind.get, blas.trsm(stored, known, alpha, **flags, **kind.options))
        assert_near(cd, scipy_routine("trsm", dtype)(alpha, a, b, *numbers))
        assert_same_bits(c, cd.astype(dtype))
        assert_same_bits(kind.get(known), b)
        if flags.pop("side") == "left":
            x = blas.trsv(stored, kind.put(b[:, 0].copy()), **flags, **kind.options).cd
            assert_near(kind.get(x), scipy_routine("trsm", dtype)(1, a, b[:, :1], *numbers)[:, 0])


def test_a_solves_residual_is_within_the_documented_bound(device):
    size = 200
    a, b = np.tril(rough(size, size)), rough(size, 2)
    np.fill_diagonal(a, 300)
    x = blas.trsm(a, b, uplo="lower", device=device).cd
    with mpmath.workprec(2000):
        for i, j in product(range(size), range(2)):
            residual = mpmath.fdot(a[i].tolist(), x[:, j].tolist()) - float(b[i, j])
            assert abs(residual) <= (size + 4) * 2**-53 * (abs(a[i]) @ abs(x[:, j]))


def test_a_solve_has_the_same_bits_however_it_is_cut(device):
    a, b, _, _ = next(triangular_cases(200, 500, "f4"))
    whole = blas.trsm(a, b, device=device)
    assert_same_bits(blas.trsm(a, b, device=device, memory_limit=300_000).cd, whole.cd)
    assert_same_bits(blas.trsm(a, b, device=device, memory_limit=600_000, outputs="c", c=b).c, whole.c)


def test_solves_with_a_singular_matrix_no_rows_or_alpha_zero(device):
    assert blas.trsv([[0]], [1], device=device).cd.tolist() == [np.inf]
    assert blas.trsm(np.ones((0, 0), "f4"), np.ones((0, 3), "f4"), device=device).cd.shape == (0, 3)
    assert [x.tolist() for x in blas.trsm([[np.nan]], [[np.nan]], 0, device=device)] == [[[0]], [[0]]]


@pytest.mark.on_pocl(path="tensor")
@pytest.mark.parametrize(("path", "mode"), [x for x in EACH_PATH_AND_EACH_MODE if "vector" not in x.values])
def test_complex_products_on_every_path(device, path, mode):
    """The vector path is left out, because it takes only real operands."""
    for m, n, k in [(19, 35, 21), (2, 1, 2049), (1, 2, 35_000)]:
        a, b, cd = rough(2, m, k, dtype="c8"), rough(k, n, dtype="c8"), rough(2, m, n, dtype="c16")
        a[0, 0, 0] = np.inf
        assert_matches_reference(a, b, 0.3 - 1.1j, -2 + 0.7j, cd, path=path, mode=mode, device=device)


def test_complex_beside_real_and_in_any_layout(device):
    a, b = rough(9, 8, dtype="c8"), rough(8, 7)
    assert_matches_reference(a.astype(">c8")[::-1], b, 2.0, 1j, rough(9, 7, dtype="c16").astype(">c16"), device=device)
    assert_matches_reference(b.T, a.T, device=device)
    assert_same_bits(sdgemm(a, b, 0, device=device).c, np.zeros((9, 7), "c8"))
    assert matmul([1j, 2], [1j, 1], dtype=np.complex64, device=device) == np.complex64(1)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "side is 'top'", lambda x: blas.symm(x, x, side="top")),
        (ValueError, "trans_b is 'T'", lambda x: blas.gemm(x, x, trans_b="T")),
        (ValueError, r"a has shape \(2, 3\). Pass a square", lambda x: blas.trmm(x[:2], x)),
        (ValueError, r"b has shape \(2, 3\).* 3 rows", lambda x: blas.trsm(x, x[:2])),
        (ValueError, "x has shape .* Pass a vector", lambda x: blas.gemv(x, x)),
        (ValueError, "two of one shape", lambda x: blas.syr2k(x, x[:2])),
        (ValueError, r"cd has shape \(2,\)", lambda x: blas.symv(x, x[0], 1, 1, np.ones(2))),
        (ValueError, "needs 2 or more dimensions", lambda x: blas.gemm(x[0], x, trans_a="t")),
        (TypeError, "x has dtype object", lambda x: blas.trsv(x, np.ones(3, object))),
        (TypeError, "no keyword 'mode'", lambda x: blas.trsm(x, x, mode=MODE)),
        (TypeError, "alpha is a complex number", lambda x: blas.syrk(x, 1j)),
        (
            TypeError,
            "cd has dtype float64. Pass an array of complex128",
            lambda x: blas.syrk(x * 1j, cd=np.ones((3, 3))),
        ),
    ],
)
def test_refusals(error, message, call):
    with pytest.raises(error, match=message):
        call(np.ones((3, 3), "f4"))
