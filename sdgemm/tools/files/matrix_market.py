"""Reads the Matrix Market format.

The numbers go through numpy.loadtxt and not scipy.io.mmread, which reads 1,5 and 1D2 as 1, pads a
truncated symmetric array with zeros, and can end the process on an empty array.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .cells import SPACES
from .errors import COMPLEX_REFUSAL, LineError, excerpt, require_memory
from .lines import TextLine, blocks, open_lines
from .rounding import Rounding
from .table import Table

_BANNER_START = re.compile(r"\s*%+\s*MatrixMarket", re.IGNORECASE)
_BANNER = re.compile(
    r"\s*%%?matrixmarket\s+(matrix|vector)\s+(array|coordinate)"
    r"\s+(real|double|integer|unsigned-integer|pattern|complex)"
    r"\s+(general|symmetric|skew-symmetric|hermitian)\s*"
)


class _Header(NamedTuple):
    """What a file's banner and its line of sizes declare."""

    shape: tuple[int, int]
    entries: int
    indices: int  # the number of cells in front of each value, which is 0 in the array form
    pattern: bool  # whether the file lists only positions, whose values are all 1
    symmetry: str
    size_line: int  # the number of the line that gives the sizes


def has_banner(path: str) -> bool:
    with open_lines(path) as lines:
        return _BANNER_START.match(next((line.text for line in lines if line.text.strip()), "")) is not None


def read_matrix_market(path: str, rounding: Rounding, sum_duplicates: bool) -> np.ndarray:
    """Return the file's matrix as a dense array. A position listed twice is an error, unless `sum_duplicates`."""
    with open_lines(path) as lines:
        filled = (line for line in lines if line.text.strip())
        banner = next(filled, TextLine(1, ""))
        body = (line for line in filled if not line.text.lstrip().startswith(("%", "#")))
        header = _read_header(banner, next(body, None))
        if not (sum_duplicates and header.indices):
            return _assemble(header, body, rounding, summed=False)
        sums = _assemble(header, body, Rounding(np.float64), summed=True)
    return rounding.apply(sums.ravel("F"), header.shape, "F")  # Each sum is rounded once.


def _read_header(banner: TextLine, sizes: TextLine | None) -> _Header:
    match = _BANNER.fullmatch(banner.text.lower())
    if match is None:
        cure = "write one like '%%MatrixMarket matrix array real general'"
        raise LineError(banner.number, f"{excerpt(banner.text)} is not a Matrix Market banner; {cure}")
    kind, form, field, symmetry = match.groups()
    if field == "complex":
        raise LineError(banner.number, COMPLEX_REFUSAL)
    if (form, field) == ("array", "pattern"):
        raise LineError(banner.number, "an array cannot be a pattern; write 'coordinate' or 'real'")
    if sizes is None:
        raise ValueError("truncated: the line of sizes is missing; copy or save the file again")
    dimensions = ["ROWS", "COLUMNS"] if kind == "matrix" else ["ROWS"]
    expected = dimensions if form == "array" else [*dimensions, "ENTRIES"]
    words = sizes.text.split()
    if len(words) != len(expected) or not all(re.fullmatch(r"[0-9]{1,18}", word) for word in words):
        raise LineError(sizes.number, f"{excerpt(sizes.text)} is not a line of sizes; write {' '.join(expected)}")
    rows, columns = int(words[0]), int(words[1]) if kind == "matrix" else 1
    if symmetry != "general" and rows != columns:
        raise LineError(sizes.number, f"a {rows} x {columns} matrix cannot be {symmetry}; correct the sizes or banner")
    if form == "coordinate":
        entries = int(words[-1])
    elif symmetry == "general":
        entries = rows * columns
    else:
        entries = rows * (rows - 1 if symmetry == "skew-symmetric" else rows + 1) // 2
    indices = len(dimensions) if form == "coordinate" else 0
    return _Header((rows, columns), entries, indices, field == "pattern", symmetry, sizes.number)


def _entries(
    header: _Header, body: Iterator[TextLine]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, list[TextLine]]]:
    """Yield blocks of rows, columns, values and lines: exactly as many entries as the header declares."""
    table = Table(SPACES, header.indices + (not header.pattern), other_cures="")
    declared = f"line {header.size_line} declares {header.entries:,} entries"
    seen = 0
    for lines in blocks(body, table.width):
        cells = table.parse(lines)
        order = np.arange(seen, seen := seen + len(lines))
        _refuse_any(order >= header.entries, lines, f"{declared} and this is one more; correct the sizes")
        rows, columns = _listed_positions(header, cells, lines) if header.indices else _array_positions(header, order)
        yield rows, columns, np.ones((len(lines), 1)) if header.pattern else cells[:, -1:], lines
    if seen < header.entries:
        raise ValueError(f"truncated: {declared} and only {seen:,} follow; copy or save the file again")


def _array_positions(header: _Header, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of the entries numbered `order`, in a file of the array form.

    Such a file lists its values by columns. With a symmetry, each column starts at or just below the diagonal.
    """
    height, width = header.shape
    left_out = 0 if header.symmetry == "general" else np.arange(width) + (header.symmetry == "skew-symmetric")
    ends = np.cumsum(np.full(width, height) - left_out)
    columns = np.searchsorted(ends, order, side="right")
    return height - (ends[columns] - order), columns


def _listed_positions(header: _Header, cells: np.ndarray, lines: list[TextLine]) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns, counted from 0, that lines of the coordinate form name."""
    indices = np.ones((len(cells), 2))
    indices[:, : header.indices] = cells[:, : header.indices]
    valid = (indices >= 1) & (indices <= header.shape) & (indices == np.floor(indices))
    fault = f"the position is not in a {header.shape[0]} x {header.shape[1]} matrix; use whole indices that start at 1"
    _refuse_any(~valid.all(axis=1), lines, fault)
    rows, columns = indices.astype(np.int64).T - 1
    return rows, columns


def _assemble(header: _Header, body: Iterator[TextLine], rounding: Rounding, summed: bool) -> np.ndarray:
    """Build the dense matrix from the file's entries. If `summed`, add the values of a repeated position."""
    require_memory(header.shape, rounding.dtype.itemsize + 1)
    matrix, taken = np.zeros(header.shape, rounding.dtype, "F"), np.zeros(header.shape, bool, "F")
    is_general, is_skew = header.symmetry == "general", header.symmetry == "skew-symmetric"
    for rows, columns, cells, lines in _entries(header, body):
        values = rounding.convert_lines(cells, lines)[:, 0]
        fault = "a skew-symmetric matrix has zeros on its diagonal; remove the entry, or write 'general'"
        _refuse_any(is_skew & (rows == columns) & (values != 0), lines, fault)
        if not is_general:  # An entry above the diagonal stands for its mirror image.
            values = np.where(is_skew & (rows < columns), 0 - values, values)
            rows, columns = np.maximum(rows, columns), np.minimum(rows, columns)
        firsts = np.unique(columns * len(matrix) + rows, return_index=True)[1]
        repeated = taken[rows, columns] | ~np.isin(np.arange(len(lines)), firsts)
        taken[rows, columns] = True
        or_mirror = "" if is_general else " or its mirror image"
        fault = f"this position{or_mirror} is listed twice; pass --sum-duplicates to add the values, or list it once"
        _refuse_any(repeated & (not summed), lines, fault)
        matrix[rows[~repeated], columns[~repeated]] = values[~repeated]
        try:
            with np.errstate(over="raise", invalid="ignore"):
                np.add.at(matrix, (rows[repeated], columns[repeated]), values[repeated])
        except FloatingPointError:
            raise ValueError("the sum at a position is too large for float64; scale the matrix down") from None
        if not is_general:  # Subtraction keeps the mirror of a stored zero from being -0.0.
            matrix[columns, rows] = 0 - matrix[rows, columns] if is_skew else matrix[rows, columns]
    return matrix


def _refuse_any(faulty: np.ndarray, lines: list[TextLine], fault: str) -> None:
    """Raise a LineError about the first line that is marked as faulty, if there is one."""
    if faulty.any():
        raise LineError(lines[int(faulty.argmax())].number, fault)
