"""Says which results of a matrix are wanted: all of them, or those on one side of a diagonal."""

from typing import NamedTuple


class Triangle(NamedTuple):
    """The results (i, j) for which sign * (j - i) >= least. With a sign of 0, that is all of them."""

    sign: int = 0
    least: int = 0

    def complement(self) -> "Triangle":
        return Triangle(-self.sign, 1 - self.least)

    def seen_from(self, row: int, column: int) -> "Triangle":
        """Return the same results, in the indices of a block that starts at that row and column."""
        return Triangle(self.sign, self.least - self.sign * (column - row))

    def meets(self, rows: int, columns: int) -> bool:
        """Return whether a matrix of that size has any wanted result."""
        return self.sign == 0 or (columns if self.sign > 0 else rows) - 1 >= self.least


EVERYTHING, UPPER, LOWER = Triangle(), Triangle(1), Triangle(-1)
