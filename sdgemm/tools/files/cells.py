"""Splits a line of text into cells, and reads the numbers in them."""

import csv
import math
import re
from collections.abc import Iterable
from enum import Enum

from .errors import LineError, excerpt
from .lines import TextLine

SPACES = " "  # the delimiter that stands for any run of spaces and tabs
OVERFLOW = re.compile(r"\*{2,}")  # what Fortran writes for a number that does not fit its field

_SPACED_CELL = re.compile(r'"[^"]*"|[^ \t]+')
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE | re.ASCII)
# Spreadsheets translate their errors: #N/A is #NV in German, and #DIV/0! is #¡DIV/0! in Spanish.
_MISSING = re.compile(
    r"(?i:|NA|N/A|<NA>|null|none|missing|[-.?]|-?nan\(\w*\)|Err:\d+|#N/A)|#\S+[!?]|#[^\s\da-z#=*-]{2,}"
)
_WORD_OR_DATE = re.compile(r"[\W_]*[^\W\d_]|[#%]\s*\d|\d{4}-\d\d|\d\d?[/.-]\d\d?[/.-]\d{2}(\d\d)?\b|\[\d*,\d*\]")
_COMPLEX = re.compile(r"\(?[-+.\deE]*\d[ij]\)?")
_RUN_TOGETHER = re.compile(r"[-+]?\d*\.\d+([eEdD][-+]\d+)?[-+][-+.\deEdD]+")
# This matches a point that cannot be a thousands separator, as in 1.5, .125, 0.125 and 1234.567.
_POINT_UNLIKE_THOUSANDS = re.compile(r"\.(?:(?!\d{3}\b)|(?<!\d\.)|(?<=\b0\.)|(?<=\d{4}\.))")
# These marks may separate thousands. A plain space is not among them, since it may also separate two numbers.
_GROUP_MARKS = "'\u2019\u00a0\u202f\u2009"


class Notation(Enum):
    """How a file writes numbers: the decimal mark, and the marks allowed between thousands."""

    PLAIN = (".", "")
    POINT = (".", "," + _GROUP_MARKS)
    COMMA = (",", "." + _GROUP_MARKS)

    def __init__(self, decimal_mark: str, group_marks: str) -> None:
        mark = re.escape(decimal_mark)
        whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group_marks}]\d{{3}})+(?![eEdD])" if group_marks else r"\d+"
        self._pattern = re.compile(rf"[-+\u2212]?(?:(?:{whole})(?:{mark}\d*)?|{mark}\d+)(?:[eEdD][-+\u2212]?\d+)?")
        self._to_python = str.maketrans(
            {**dict.fromkeys(group_marks, ""), decimal_mark: ".", "\u2212": "-", "d": "e", "D": "e"}
        )

    def parse(self, cell: str) -> float | None:
        """Return the cell's value, or None if it is not a number in this notation."""
        if self._pattern.fullmatch(cell):
            return float(cell.translate(self._to_python))
        return float(cell) if _NOT_FINITE.fullmatch(cell) else None


def is_number(cell: str) -> bool:
    return Notation.POINT.parse(cell) is not None or Notation.COMMA.parse(cell) is not None


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def is_name(cell: str) -> bool:
    """Return whether a cell reads as a label. A damaged or decorated number, such as 1.5x or $3, does not."""
    if is_missing(cell) or is_number(cell) or OVERFLOW.fullmatch(cell) or cell.lower() in ("true", "false"):
        return False
    return _WORD_OR_DATE.match(cell) is not None or not any(map(str.isdigit, cell))


def split(line: TextLine, delimiter: str, strict: bool = True) -> list[str]:
    """Return a line's cells, without quotes or surrounding spaces. If `strict`, malformed quoting is an error."""
    if delimiter == SPACES:
        return [cell[1:-1].strip() if cell[0] == cell[-1] == '"' else cell for cell in _SPACED_CELL.findall(line.text)]
    try:
        cells = next(csv.reader([line.text], delimiter=delimiter, skipinitialspace=True, strict=strict))
    except csv.Error as error:
        raise LineError(line.number, f"a cell is malformed ({error}); close every quote on its own line") from error
    return [cell.strip() for cell in cells]


def trimmed(cells: list[str]) -> list[str]:
    """Return the cells without the empty ones at the end, but at least one."""
    return cells[: max((end for end, cell in enumerate(cells, 1) if cell), default=0)] or [""]


def read_number(cell: str, notation: Notation, line: int, column: int, other_cures: str) -> float:
    """Return a cell's value, or raise a LineError that says what is wrong with it.

    `other_cures` is added to the advice for a cell that does not look like a number at all.
    """
    value = notation.parse(cell)
    if value is not None and (math.isfinite(value) or _NOT_FINITE.fullmatch(cell)):
        return value
    if value is not None:
        fault = "is too large for float64; scale the matrix down"
    elif is_missing(cell):
        fault = "is a missing value; write a number or nan there"
    elif is_number(cell):
        mark = "commas" if notation is Notation.COMMA else "points"
        fault = f"does not fit a file with decimal {mark}; write it that way, without thousands separators"
    elif _COMPLEX.fullmatch(cell):
        fault = "is complex, which is not supported; save the real and imaginary parts separately"
    elif "**" in cell:
        fault = "marks a number too wide for its Fortran field; write the file again with the format ES26.17E3"
    elif _RUN_TOGETHER.fullmatch(cell):
        fault = "is a Fortran exponent without its E, or two numbers run together; write with the format ES26.17E3"
    else:
        fault = f"is not a number; write it like -1234.5{other_cures}"
    raise LineError(line, f"{excerpt(cell) if cell else 'the empty cell'} in column {column} {fault}")


def find_notation(rows: Iterable[TextLine], delimiter: str, labelled: bool) -> Notation:
    """Return the notation of the first number that can be read only one way, unlike 1,234 and 1.234.

    If there is none, return the usual notation for the delimiter, or raise LineError if some number is in doubt.
    """
    usual = Notation.COMMA if delimiter == ";" else Notation.POINT
    doubt: tuple[int, str] | None = None
    for line in rows:
        if not _may_bear_on_notation(line.text, delimiter):
            continue
        for cell in split(line, delimiter)[labelled:]:
            point, comma = Notation.POINT.parse(cell), Notation.COMMA.parse(cell)
            if (point is None) != (comma is None):
                return Notation.COMMA if point is None else Notation.POINT
            unusual_mark = "." if usual is Notation.COMMA else ","
            if doubt is None and point is not None and unusual_mark in cell:
                doubt = line.number, cell
    if doubt is not None:
        cause = f"the mark in {excerpt(doubt[1])} may separate decimals or thousands, and no other number settles it"
        raise LineError(doubt[0], f"{cause}; remove thousands separators, or add a 0 to the decimals")
    return usual


def _may_bear_on_notation(text: str, delimiter: str) -> bool:
    """Return whether a line may show the notation. The test is quick, as a file of integers is searched to its end."""
    if ('"' if delimiter == "," else ",") in text:
        return True
    return "." in text if delimiter == ";" else _POINT_UNLIKE_THOUSANDS.search(text) is not None
