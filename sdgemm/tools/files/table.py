"""Selects the lines of a text file that are rows, and parses their numbers, for delimited text and Matrix Market."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .cells import SPACES, Notation, is_missing, is_name, read_number, split, trimmed
from .errors import LineError, counted
from .lines import TextLine

# A spreadsheet's #N/A or #DIV/0! is a missing value, and '#,a,b' is a header: neither starts a comment.
_MARKED = re.compile(r"\s*(%|#(?!N/A|[A-Z/0]+[!?]|#*[,;\t]))")
_MARKED_AND_SPACED = re.compile(r"\s*[#%]+\s")
_EMPTY = re.compile(r'[\s,;]*|\s*""(\s*[,;\t]\s*"")+\s*')
_OCTAVE_VARIABLE = re.compile(r"[#%] name: \w+\n[#%] type: (?:global )?([\w ]+)")
_OCTAVE_NOT_A_TABLE = re.compile(
    r"(sparse|(float )?(complex|diagonal)|permutation) .*(matrix|scalar)|(bool|u?int\d+) matrix"
    r"|(\w+_)?(range|string|index)|cell|(scalar )?struct|class|object|function handle|inline function"
)
_OCTAVE_CURE = "save one 2-D matrix with dlmwrite('a.csv', full(double(A)), 'precision', 17)"


@dataclass(frozen=True)
class Table:
    """The layout of a text file's rows."""

    delimiter: str
    width: int  # the number of cells in a row, including its labels
    labelled: bool = False  # whether the first column holds labels
    word_columns: tuple[int, ...] = ()  # the later columns that hold labels
    headers: tuple[list[str], ...] = ()  # the cells of each header row
    notation: Notation = Notation.PLAIN
    first_line: int = 1  # the number of the line on which the data starts
    # This advice is added to the error about a cell that is not a number.
    other_cures: str = ", pass --header or --row-labels if it is a name, or start the line with '# ' if it is a comment"

    @cached_property
    def label_columns(self) -> tuple[int, ...]:
        return (0, *self.word_columns) if self.labelled else self.word_columns

    def parse(self, lines: Sequence[TextLine]) -> np.ndarray:
        """Return one float64 row for each line."""
        values = self._parse_clean(lines)
        return np.array([self._parse_line(line) for line in lines], np.float64) if values is None else values

    def _parse_clean(self, lines: Sequence[TextLine]) -> np.ndarray | None:
        """Parse the lines with NumPy's fast reader, or return None if they have to be parsed cell by cell."""
        texts = [line.text.rstrip(self.delimiter) for line in lines]
        # NumPy would split a number at a no-break space, and accept a file that is cut off inside a quote.
        if not all(map(str.isascii, texts)) or texts[-1].count('"') % 2:
            return None
        if self.notation is Notation.COMMA:
            if self.delimiter == "," or any("." in text for text in texts):
                return None
            texts = [text.replace(",", ".") for text in texts]
        try:
            values = np.loadtxt(
                texts,
                delimiter=None if self.delimiter == SPACES else self.delimiter,
                comments=None,
                quotechar='"',
                converters=dict.fromkeys(self.label_columns, lambda _label: 0.0),
                ndmin=2,
            )
        except ValueError:
            return None
        # An infinity may be a finite number that overflowed.
        if values.shape != (len(lines), self.width) or np.isinf(values).any():
            return None
        return np.delete(values, self.label_columns, axis=1)

    def _parse_line(self, line: TextLine) -> list[float]:
        cells = split(line, self.delimiter)
        while len(cells) > self.width and not cells[-1]:
            cells.pop()
        values = [
            read_number(cell, self.notation, line.number, column, self.other_cures)
            for column, cell in enumerate(cells, 1)
            if column - 1 not in self.label_columns
        ]
        if len(cells) != self.width:
            is_first = line.number == self.first_line
            cure = "pass --header if it is a header" if is_first else "copy a truncated file again"
            fault = f"it has {counted(len(cells), 'cell')} instead of {self.width}"
            raise LineError(line.number, f"{fault}; correct the line, or {cure}")
        return values


def is_plain(line: TextLine) -> bool:
    """Return whether a line is part of the table whatever the table's width."""
    return not (_MARKED.match(line.text) or _EMPTY.fullmatch(line.text))


def _is_row(line: TextLine, table: Table) -> bool:
    """Return whether a line is a row and not a comment.

    A line that is as wide as the table can be a row even if it starts like a comment, as with #1, '% male' or #NV.
    """
    if is_plain(line):
        return True
    if _MARKED_AND_SPACED.match(line.text) and (not table.labelled or table.delimiter == SPACES):
        return False
    cells = split(line, table.delimiter, strict=False)  # A comment need not close its quotes.
    first, *rest = trimmed(cells)
    if not len(rest) < table.width <= len(cells):
        return False
    values = [cell for index, cell in enumerate(rest, 1) if index not in table.word_columns]
    return not any(map(is_name, values)) if values else is_missing(first) and cells != [""]


def table_rows(
    lines: Iterable[TextLine], table: Table, on_skip: Callable[[TextLine], None] = lambda _: None
) -> Iterator[TextLine]:
    """Yield the lines that are rows, and pass the others to `on_skip`.

    A row of empty cells counts only if another row follows, since spreadsheets pad tables with them.
    """
    empty = None
    for line in lines:
        if line.number < table.first_line or not _is_row(line, table):
            on_skip(line)
        elif _EMPTY.fullmatch(line.text):
            on_skip(line)
            empty = empty or line
        else:
            yield from (empty, line) if empty else (line,)
            empty = None


def checked_for_octave(lines: Iterable[TextLine]) -> Iterator[TextLine]:
    """Yield the lines, but raise LineError if Octave's comments show that they are not the rows of one matrix."""
    previous, seen = "", False
    for line in lines:
        if previous.startswith(("#", "%")) and (variable := _OCTAVE_VARIABLE.match(f"{previous}\n{line.text}")):
            if seen:
                raise LineError(line.number - 1, f"{previous!r} starts a second Octave variable; {_OCTAVE_CURE}")
            if _OCTAVE_NOT_A_TABLE.fullmatch(variable[1]):
                raise LineError(line.number, f"Octave does not save the type '{variable[1]}' as rows; {_OCTAVE_CURE}")
            seen = True
        elif seen and line.text.startswith(("# ndims:", "% ndims:")):
            raise LineError(line.number, f"Octave does not save an N-D array as rows; {_OCTAVE_CURE}")
        previous = line.text
        yield line
