"""Reads a matrix from text whose cells are separated by commas, tabs, spaces or semicolons."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from .cells import SPACES, Notation, find_notation, is_number, split
from .errors import LineError, counted, excerpt, require_memory
from .layout import Answers, find_layout, find_outline
from .lines import TextLine, blocks, open_lines
from .rounding import Rounding
from .table import Table, checked_for_octave, is_plain, table_rows
from .totals import ends_in_totals

# An axis has a list of labels for each header row, or for each column of words.
Labels = list[list[str]]
_RANKED = re.compile(r"#\d+[,;\t ].*\d\W*$")  # a row such as '#1,2.5', which is not a comment


def read_delimited(
    path: str, rounding: Rounding, note: Callable[[str], None], answers: Answers
) -> tuple[np.ndarray, tuple[Labels, Labels]]:
    """Return the file's matrix, and the labels of its rows and of its columns."""
    table, remarks = _find_table(path, answers)
    with open_lines(path) as lines:
        table = replace(table, notation=find_notation(table_rows(lines, table), table.delimiter, table.labelled))
    if table.delimiter == SPACES and table.notation is Notation.COMMA:
        remarks.append("read commas as decimal marks and spaces as separators")

    # A bytearray grows in place, whereas joining the blocks at the end would hold the matrix twice.
    buffer = bytearray()
    passed_over: list[TextLine] = []
    labels: list[list[str]] = []
    with open_lines(path) as lines:
        for block in blocks(table_rows(checked_for_octave(lines), table, passed_over.append), table.width):
            values = rounding.convert_lines(table.parse(block), block)
            shape = (len(buffer) // values[0].nbytes + len(values), values.shape[1])
            require_memory(shape, values.itemsize, held=len(buffer))
            buffer += values.tobytes()
            labels += [_labels_of(line, table) for line in block if table.label_columns]
    matrix = np.frombuffer(buffer, rounding.dtype).reshape(shape)
    if labels and ends_in_totals(matrix, labels[-1], block[-1].number, answers.skip_totals, remarks.append):
        matrix, labels = matrix[:-1], labels[:-1]

    if skipped := " and ".join(_skipped_parts(passed_over, table)):
        note(f"skipped {skipped}, leaving a {matrix.shape[0]} x {matrix.shape[1]} matrix")
    for remark in remarks:
        note(remark)
    names = [[name for index, name in enumerate(cells) if index not in table.label_columns] for cells in table.headers]
    return matrix, (list(map(list, zip(*labels, strict=True))), names)


def _labels_of(line: TextLine, table: Table) -> list[str]:
    """Return a row's labels. A column that was taken for words must hold no number."""
    cells = split(line, table.delimiter)
    for index in table.word_columns:
        if is_number(cells[index]):
            fault = f"{excerpt(cells[index])} stands among the words of column {index + 1}"
            raise LineError(line.number, f"{fault}; correct or remove the column, or pass --header if this is a header")
    return [cells[index] for index in table.label_columns]


def _find_table(path: str, answers: Answers) -> tuple[Table, list[str]]:
    """Return the file's layout, and remarks for the user on how it was read.

    The lines that are surely not comments give the table's width. The width then tells other rows from comments.
    """
    plain = _sample(path, partial(filter, lambda line: is_plain(line) or _RANKED.match(line.text)))
    has_digits = any(re.search(r"\d", line.text) for line in plain)
    outline = find_outline(plain if has_digits else _sample(path, iter))
    if answers.row_labels is not None or not plain:  # A file of comments alone has no row labels.
        outline = replace(outline, labelled=bool(answers.row_labels))
    table, remarks = find_layout(_sample(path, partial(table_rows, table=outline)), outline, answers)
    if table.labelled and not outline.labelled:  # A label that looks like a comment may stand above the rows found.
        return find_layout(_sample(path, partial(table_rows, table=replace(outline, labelled=True))), outline, answers)
    return table, remarks


def _sample(path: str, select: Callable[[Iterable[TextLine]], Iterator[TextLine]]) -> list[TextLine]:
    """Return the first 200 of the selected lines, or a dozen if they are long."""
    with open_lines(path) as lines:
        rows = select(checked_for_octave(lines))
        first = list(islice(rows, 12))
        return first + list(islice(rows, 188 if all(len(line.text) < 10_000 for line in first) else 0))


def _skipped_parts(lines: list[TextLine], table: Table) -> Iterator[str]:
    """Yield a description of each part of the file that was not read as numbers, given the lines skipped."""
    numbers = [line.number for line in lines if line.text.strip() or table.delimiter == "\t" in line.text]
    if above := [number for number in numbers if number < table.first_line]:
        where = f"line {above[0]}" if len(above) == 1 else f"lines {above[0]} to {above[-1]}"
        yield f"the header or title ({where})"
    if columns := [str(index + 1) for index in table.label_columns]:
        yield f"the row labels (column{'s' * (len(columns) > 1)} {', '.join(columns)})"
    if among := numbers[len(above) :]:
        yield f"{counted(len(among), 'line')} of comments or empty cells (from line {among[0]})"
