"""Matrix Market files read in every form, and damaged ones are refused."""

import gzip

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from sdgemm.tools.files import Answers, read_matrix

SQUARE = np.array([[1, 0, 5], [-2, 3, 0], [7, 4, 6]])


@pytest.fixture
def read(tmp_path):
    def read(text, name="a.mtx", dtype=np.float32, **answers):
        content = f"%%MatrixMarket {text}".encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return read_matrix(str(tmp_path / name), dtype, pytest.fail, Answers(**answers)).values

    return read


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.coo_array])
@pytest.mark.parametrize("scale", [1, 0.25])
@pytest.mark.parametrize(
    ("symmetry", "matrix"),
    [("general", SQUARE[:2]), ("symmetric", SQUARE + SQUARE.T), ("skew-symmetric", SQUARE - SQUARE.T)],
)
def test_what_scipy_writes_reads_back(tmp_path, form, scale, symmetry, matrix):
    path = str(tmp_path / "a.mtx")
    scipy.io.mmwrite(path, form(matrix * scale), symmetry=symmetry)
    assert read_matrix(path, np.float32, pytest.fail).values.tolist() == (matrix * scale).tolist()


@pytest.mark.parametrize("name", ["a.mtx", "a.mtx.gz", "a.txt"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("matrix coordinate pattern symmetric\n2 2 2\n1 1\n2 1\n", [[1, 1], [1, 0]]),
        ("matrix coordinate real hermitian\n2 2 1\n1 2 3\n", [[0, 3], [3, 0]]),
        ("matrix coordinate real general\n1 2 0\n", [[0, 0]]),
        ("MATRIX Array Double General\r\n% c\r\n\r\n2 1\r\n1.5D2\r\n% c\r\n +2", [[150], [2]]),
        ("vector coordinate real general\n2 1\n2 5\n", [[0], [5]]),
        ("vector array integer general\n2\n4\n5\n", [[4], [5]]),
        ("matrix array real general\n0 0\n", []),
    ],
)
def test_rarer_forms_read(read, name, text, expected):
    assert read(text, name).tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("matrix array real symmetric\n2 2\n1\n2\n", "truncated: line 2 declares 3 entries and only 2"),
        ("matrix array real general\n", "truncated"),
        ("matrix array real general\n1 1\n1\n2\n", "line 4: .*one more"),
        ("matrix array real general\n1 1\n1,5\n", "line 3: '1,5' .*decimal points"),
        ("matrix array real general\n1 1\n2x\n", "line 3: '2x'"),
        ("matrix array real general\n1 2\n1 2\n", "line 3: it has 2 cells"),
        ("matrix array real general\n1 1\n1e39\n", "line 3: .*too large"),
        ("matrix array real general\n-1 1\n", "line 2: .*sizes"),
        ("matrix array real symmetric\n1 2\n", "line 2: .*cannot be symmetric"),
        ("matrix array complex general\n1 1\n1 2\n", "line 1: complex"),
        ("matrix array pattern general\n1 1\n", "line 1: .*pattern"),
        ("matrix array real\n1 1\n1\n", "line 1: .*banner"),
        ("matrix coordinate real general\n2 2 1\n1 1\n", "line 3: it has 2 cells"),
        ("matrix coordinate real general\n2 2 1\n0 1 5\n", "line 3: .*start at 1"),
        ("matrix coordinate real general\n2 2 1\n1 3 5\n", "line 3: .*not in a 2 x 2"),
        ("matrix coordinate real general\n2 2 1\n1.5 1 5\n", "line 3: .*whole"),
        ("matrix coordinate real general\n2 2 2\n1 1 5\n1 1 6\n", "line 4: .*twice.*--sum-duplicates"),
        ("matrix coordinate real symmetric\n2 2 2\n2 1 5\n1 2 5\n", "line 4: .*mirror"),
        ("matrix coordinate real skew-symmetric\n2 2 1\n1 1 5\n", "line 3: .*diagonal"),
    ],
)
def test_damaged_files_are_refused_with_line_and_cause(read, text, message):
    with pytest.raises(ValueError, match=rf"a\.mtx: {message}"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "real general\n2 3 4\n1 3 5\n2 1 1\n1 3 0.25\n1 3 -2\n",
        "real symmetric\n2 2 4\n2 1 5\n1 2 3\n1 1 2\n1 1 4\n",
        "integer skew-symmetric\n2 2 3\n2 1 5\n1 2 3\n2 1 4\n",
        "pattern general\n2 2 3\n1 2\n1 2\n2 1\n",
    ],
)
def test_repeats_are_summed_on_request_as_scipy_does(read, tmp_path, text):
    matrix = read("matrix coordinate " + text, sum_duplicates=True)
    assert matrix.dtype == np.float32
    assert matrix.tolist() == scipy.io.mmread(tmp_path / "a.mtx").toarray().tolist()


def test_repeats_are_summed_before_they_are_rounded(read):
    text = "matrix coordinate real general\n1 1 3\n1 1 16777216\n1 1 1\n1 1 1\n"
    assert read(text, sum_duplicates=True).tolist() == [[16777218]]


@pytest.mark.parametrize(("value", "dtype"), [("3e38", np.float32), ("1e308", np.float64)])
def test_a_sum_that_overflows_is_refused(read, value, dtype):
    with pytest.raises(ValueError, match="too large"):
        read("matrix coordinate real general\n1 1 2\n" + f"1 1 {value}\n" * 2, dtype=dtype, sum_duplicates=True)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_triangle_is_placed_across_blocks(tmp_path, sign):
    half = np.random.default_rng(0).random((200, 200))
    scipy.io.mmwrite(tmp_path / "a.mtx", half + sign * half.T, symmetry="symmetric" if sign > 0 else "skew-symmetric")
    assert np.array_equal(read_matrix(str(tmp_path / "a.mtx"), np.float64, pytest.fail).values, half + sign * half.T)


def test_a_repeat_is_found_far_from_its_first_mention(read):
    entries = "".join(f"{row} 1 1.00000000000000000000\n" for row in [*range(1, 20001), 1])
    with pytest.raises(ValueError, match=r"line 20003: .*twice"):
        read("matrix coordinate real general\n20000 1 20001\n" + entries)
    assert read("matrix coordinate real general\n20000 1 20001\n" + entries, sum_duplicates=True)[0, 0] == 2


@pytest.mark.parametrize("form", ["array real general\n{0} {0}\n", "coordinate real general\n{0} {0} 0\n"])
def test_a_size_beyond_memory_is_refused_with_the_size(read, form):
    with pytest.raises(MemoryError, match=r"a\.mtx: .*needs 1\.2 PiB"):
        read("matrix " + form.format(2**24))
