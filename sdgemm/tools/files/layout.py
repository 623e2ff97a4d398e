"""Finds where the numbers of a delimited file are, among its titles, header and labels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .cells import OVERFLOW, SPACES, is_missing, is_name, is_number, split, trimmed
from .errors import LineError, excerpt
from .lines import TextLine
from .table import Table

_INTEGER = re.compile(r"-?[0-9]{1,18}")
_WORD = re.compile(r"[^\W\d_]{5}")  # five letters, which is longer than nan, inf or null
_R_COLUMN_NAME = re.compile(r"[VX][0-9]+")
_INDEX_NAME = re.compile(r"|#|id|idx|index|row|no\.?|nr\.?|unnamed: [\d.]+", re.IGNORECASE)
_QUOTED_OR_ROW_NUMBER = re.compile(r'"[^"]*"|^\s*\[\d+,\]|^#\d+')


class Answers(NamedTuple):
    """What the user's options say about a text file. Where an answer is None, the file itself must leave no doubt."""

    header: bool | None = None
    row_labels: bool | None = None
    skip_totals: bool | None = None
    sum_duplicates: bool = False


class _Row:
    """A line from the top of the file, split into cells."""

    def __init__(self, line: TextLine, table: Table) -> None:
        self.number, self.text = line.number, line.text.strip()
        cells = split(line, table.delimiter)
        self.cells, self.padded_width = trimmed(cells), len(cells)
        self.first = self.cells[0]
        self.values = [cell for index, cell in enumerate(self.cells) if index not in table.word_columns]

    def holds_numbers(self) -> bool:
        """Return whether the row has a number, and no name outside its first cell and the columns of words."""
        return any(map(is_number, self.values)) and not any(map(is_name, self.values[1:]))


def find_outline(sample: Sequence[TextLine]) -> Table:
    """Return the delimiter and width of most rows of numbers, and the columns in which those rows hold words."""
    shapes = defaultdict(list)
    votes: dict[tuple[int, str], float] = defaultdict(float)
    for line in sample:
        delimiter = _delimiter_of(line.text)
        cells = trimmed(split(line, delimiter, strict=False))
        shapes[len(cells), delimiter].append(cells)
        # A line counts by its share of numbers, allowing for a label, so titles decide only where nothing else does.
        votes[len(cells), delimiter] += min(1, sum(map(is_number, cells)) / max(1, len(cells) - 1))
    width, delimiter = max(shapes, key=lambda shape: (votes[shape], " ,;\t".index(shape[1]), shape[0]))
    numeric = [cells for cells in shapes[width, delimiter] if any(map(is_number, cells))]
    columns = list(zip(*numeric[len(numeric) > 2 :], strict=True))  # The first row may be a header of numbers.
    is_prose = delimiter == SPACES and len(numeric) == 1
    words = tuple(index for index, column in enumerate(columns) if index and _are_words(column) and not is_prose)
    return Table(delimiter, width, all(is_name(cells[0]) for cells in numeric), words)


def _delimiter_of(text: str) -> str:
    """Return the delimiter that one line appears to use."""
    bare = _QUOTED_OR_ROW_NUMBER.sub("0", text).strip()
    if ";" in bare:
        return ";"
    if "\t" in bare and ",\t" not in bare:
        return "\t"
    # In '1,5 2,5' the commas are inside the numbers. In '1, 5' and 'Row 1,5' they separate cells.
    words = bare.split()
    spaced = len(words) > 1 and all(is_number(word) and not word.endswith(",") for word in words)
    return "," if "," in bare and not spaced else SPACES


def _are_words(cells: Sequence[str]) -> bool:
    """Return whether a column holds words or dates, with or without gaps. Signs such as + are not words."""
    names = [cell for cell in cells if not is_missing(cell)]
    return all(map(is_name, names)) and any(map(str.isalnum, "".join(names)))


def find_layout(sample: Sequence[TextLine], table: Table, answers: Answers) -> tuple[Table, list[str]]:
    """Return the table with its first line and its labels settled, and remarks on what was read as data."""
    rows, width = [_Row(line, table) for line in sample], table.width
    if answers.row_labels and width - len(table.word_columns) == 1:
        raise ValueError("it has one column of numbers, so --row-labels leaves none; pass --no-row-labels for it")
    if table.delimiter == "," and width == 2 and not answers.row_labels:
        _refuse_column_of_decimal_commas([row for row in rows if any(row.cells)])
    start, has_header = _find_header(rows, width, answers)
    heading, data = ([row for row in part if any(row.cells)] for part in (rows[:start], rows[start:]))
    if not data:
        raise ValueError("no row of numbers is found; write one like 1.5,2, or pass --row-labels if rows start with #")

    labelled = answers.row_labels
    if labelled is None:
        labelled = width > 1 and _has_labels(heading, data, table, answers.header)
        if has_header:
            _refuse_index_column(heading[-1], data, labelled, width)
    remarks = _check_first_row(data, labelled, table.delimiter) if answers.header is None and not has_header else []
    # A hand-typed integer matrix of two rows may start them with 1 and 2 by chance, so it takes three to tell.
    is_telling = _counts_rows(data) and len(data) > (1 if has_header or not _all_integers(data) else 2)
    if answers.row_labels is not False and width > 1 + labelled and is_telling and _counts_rows(data, labelled):
        cure = "remove it" if labelled else "pass --row-labels"
        remarks.append(f"read column {1 + labelled} as data, although it counts the rows; {cure} if it holds labels")
    if heading and table.delimiter != SPACES and width < len(heading[-1].cells) <= data[0].padded_width:
        width = len(heading[-1].cells)  # A named column without values is missing data, not a trailing separator.
    if not has_header and data[0].padded_width > width:
        remarks.append(f"ignored the empty cells after column {width}; write nan there if values are missing")
    # R's header has no cell above the row labels.
    padded = [[""] * (labelled and row.padded_width < width) + row.cells for row in heading if has_header]
    headers = tuple(cells for cells in padded if len(cells) == width)
    return replace(table, width=width, labelled=labelled, first_line=rows[start].number, headers=headers), remarks


def _find_header(rows: Sequence[_Row], width: int, answers: Answers) -> tuple[int, bool]:
    """Return the index of the first row of data, and whether a header stands above it."""
    start = _first_data_row(rows, width)
    widths = [len(row.cells) for row in rows[:start] if any(row.cells)]
    data = [row for row in rows[start:] if any(row.cells)]
    if answers.header is False or not data:
        return (start - 1 if data and widths[-1:] == [width] else start), False
    if answers.header is None and len(data) > 1 and _is_numbered_header(data[0], data[1:], width):
        return rows.index(data[0]) + 1, True
    labelled = answers.row_labels or _have_marked_labels(data)
    narrowest = max(1, width - bool(labelled or (answers.header and _counts_rows(data))))
    # A narrower line above the data is its header too, unless the first row looks like a header of years.
    if width in widths or (max(widths, default=0) >= narrowest and not _has_years(data, labelled)):
        return start, True
    return (rows.index(data[0]) + 1, True) if answers.header else (start, False)


def _first_data_row(rows: Sequence[_Row], width: int) -> int:
    """Return the index of the first row that is not a title or a header."""
    start = next((index for index, row in enumerate(rows) if not _is_heading(row, width)), len(rows))
    labelled = start < len(rows) and is_name(rows[start].first)
    # Above labelled rows, a label followed by numbers is a row of the wrong length and not a title.
    while labelled and start and is_name(rows[start].first) and rows[start - 1].holds_numbers():
        start -= 1
    # Rows without values look like a title and the gap below it, but not if they come right below the header.
    gap = start
    while gap and rows[gap - 1].padded_width >= width and all(map(is_missing, rows[gap - 1].values[labelled:])):
        gap -= 1
    below_header = gap and len(rows[gap - 1].cells) >= width
    return start if not below_header and any(len(row.cells) == 1 and row.first for row in rows[:start]) else gap


def _is_heading(row: _Row, width: int) -> bool:
    """Return whether a line is a title or header. A first row with a typing error must not pass for one."""
    # In a line of another width, asterisks decorate a title.
    cells = [cell for cell in row.cells if len(row.cells) == width or not OVERFLOW.fullmatch(cell)]
    if not any(cells) or (len(cells) == 1 < width and _WORD.search(cells[0])):
        return True
    if not any(map(is_name, cells)):
        return False
    if not cells[0] and not row.holds_numbers():
        return True
    return not any(map(is_number, cells)) or (len(row.cells) != width and is_name(cells[0]))


def _are_integers(cells: Sequence[str]) -> bool:
    return all(map(_INTEGER.fullmatch, cells))


def _all_integers(data: Sequence[_Row], labelled: bool = False) -> bool:
    return all(_are_integers(row.values[labelled:]) for row in data)


def _count_from(start: int, cells: Sequence[str]) -> bool:
    """Return whether the cells are the consecutive integers from `start`."""
    return all(cell == str(number) for number, cell in enumerate(cells, start))


def _column(data: Sequence[_Row], index: int = 0) -> list[str]:
    return [row.cells[index] if index < len(row.cells) else "" for row in data]


def _counts_rows(data: Sequence[_Row], index: int = 0) -> bool:
    """Return whether a column numbers the rows, from 0 or from 1."""
    return _count_from(0, _column(data, index)) or _count_from(1, _column(data, index))


def _have_marked_labels(data: Sequence[_Row]) -> bool:
    """Return whether every row starts with a word or, as R writes it, with the only quoted number."""
    marked = all(is_name(row.first) or re.fullmatch(r'"[^"]*"([^"]|"[^\W\d][^"]*")*', row.text) for row in data)
    return marked and _are_integers(list(filter(is_number, _column(data))))


def _is_numbered_header(first: _Row, rest: Sequence[_Row], width: int) -> bool:
    """Return whether the first row numbers the columns of labelled rows, like pandas' ',0,1,2'."""
    # With spaces as the delimiter, the header's empty first cell cannot be seen.
    if len(first.cells) == width - 1:
        return len(rest) > 1 and _count_from(0, first.cells) and _counts_rows(rest)
    corner, *names = first.values
    if corner or len(first.cells) != width or width == 1:
        return False
    is_numbered = _count_from(0, names) or (len(rest) > 2 and _are_integers(names))
    if _have_marked_labels(rest) or (is_numbered and _counts_rows(rest)):
        return True
    if _are_integers(names + _column(rest)):
        doubt = "it may be a header above row labels, or a row whose first value is missing"
        raise LineError(first.number, f"{doubt}; pass --header, or fill the empty cell and pass --no-header")
    return False


def _refuse_column_of_decimal_commas(rows: Sequence[_Row]) -> None:
    """Refuse two columns of integers if something hints that they are one column with decimal commas."""
    start = next((index for index, row in enumerate(rows) if re.fullmatch(r"-?\d+,\d+", row.text)), len(rows))
    above, data = rows[start - 1].padded_width if start else 0, rows[start:]
    if above == 2 or not all(re.fullmatch(r"-?\d+(,\d+)?", row.text) for row in data):
        return
    for row in data:
        if len(row.cells) == 2 and (above == 1 or row.first == "-0" or re.match(r"0\d", row.cells[1])):
            doubt = f"{excerpt(row.text)} may be two integers or one number with a decimal comma"
            cure = "use decimal points, put a space after a comma between numbers, or pass --row-labels for labels"
            raise LineError(row.number, f"{doubt}; {cure}")


def _has_labels(heading: Sequence[_Row], data: Sequence[_Row], table: Table, header: bool | None) -> bool:
    """Return whether the first column holds row labels. Raise LineError if the file leaves that in doubt."""
    if _have_marked_labels(data):
        return True
    if header is False or not heading:
        return False
    if any(len(row.cells) == table.width and not row.first and all(row.cells[1:]) for row in heading):
        return True
    names = heading[-1].cells
    if len(names) != table.width - 1:
        return False
    # R's header has no cell above the labels, but a title may have as many words.
    is_header = all(map(_R_COLUMN_NAME.fullmatch, names)) or _count_from(0, names)
    is_header = is_header or (table.delimiter != SPACES and len(names) > 1)
    if (is_header or header) and _counts_rows(data):
        return True
    if _are_integers(_column(data)) and (is_header or _counts_rows(data) or not _all_integers(data)):
        doubt = "it has one cell fewer than the rows, so it may be a header above row labels, or a title"
        raise LineError(heading[-1].number, f"{doubt}; pass --row-labels or --no-row-labels")
    return False


def _refuse_index_column(header: _Row, data: Sequence[_Row], labelled: bool, width: int) -> None:
    """Refuse a column of integers that is named like an index, since it may hold either labels or data.

    That is column 1, or column 2 if the rows have labels already, as they do in a file that pandas has saved twice.
    """
    name = header.cells[labelled] if len(header.cells) == width > 1 else None
    if name is None or not (_INDEX_NAME.fullmatch(name) and _are_integers(_column(data, labelled))):
        return
    if not labelled:
        raise LineError(header.number, "column 1 may hold row labels or data; pass --row-labels or --no-row-labels")
    if name.startswith("Unnamed") or _counts_rows(data, 1):
        cure = "pass --row-labels if it is data, or remove it (pandas adds one unless read_csv has index_col=0)"
        raise LineError(header.number, f"column 2, {excerpt(name)}, may hold more row labels or data; {cure}")


def _are_ordered_integers(cells: Sequence[str]) -> bool:
    """Return whether the cells are integers that strictly rise or strictly fall."""
    values = list(map(int, cells)) if _are_integers(cells) else []
    return bool(values) and sorted(set(values)) in (values, values[::-1])


def _has_years(data: Sequence[_Row], labelled: bool) -> bool:
    """Return whether the first row may be a header of years. In a table of years, only consecutive ones stand out."""
    years = [all(re.fullmatch(r"(1[89]|2[01])\d\d", cell) for cell in row.values[labelled:]) for row in data[:2]]
    names = data[0].values[labelled:]
    if not (years[0] and len(data) > 1 and len(data[0].cells) > 1 and _are_ordered_integers(names)):
        return False
    return not years[1] or (len(names) > 1 and _count_from(int(names[0]), names))


def _check_first_row(data: Sequence[_Row], labelled: bool, delimiter: str) -> list[str]:
    """Refuse, or remark on, a first row of integers that may name the columns."""
    first, names = data[0], data[0].values[labelled:]
    if len(data) == 1 or not names or not _are_integers(names):
        return []
    is_quoted_alone = first.text.endswith(f'"{names[-1]}"') and not data[1].text.endswith('"')
    is_ordered_alone = labelled and len(names) > 1 and _are_ordered_integers(names) and not _all_integers(data, True)
    if not (is_quoted_alone or is_ordered_alone or _has_years(data, labelled)):
        if not _count_from(0, names):
            return []
        # Small integer matrices that people type, such as '0 1' above '1 0', are far likelier than a header.
        if _all_integers(data) and (delimiter == SPACES or len(names) < 3):
            return [f"read line {first.number} as data; pass --header if it is a header of column numbers"]
    doubt = f"{excerpt(first.text)} may be a header of column numbers or years, or the first row"
    raise LineError(first.number, f"{doubt}; pass --header or --no-header")
