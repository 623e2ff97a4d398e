"""Turns an Expression into products. This fixes a contraction's bits, and depends on its labels alone."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from .notation import Expression

Operand = TypeVar("Operand")


class Step(NamedTuple):
    """The labels of one product, by the part that they play in it."""

    batch: str  # Both factors have these, and they are kept.
    rows: str  # Only the left factor has these, and they are kept.
    columns: str  # Only the right factor has these.
    summed: str  # These are flattened into k. If there is no right factor, the left one is multiplied by ones.
    is_last: bool  # whether it gives the contraction's result

    @property
    def kept(self) -> str:
        return self.batch + self.rows + self.columns


def evaluate(
    expression: Expression, operands: Sequence[Operand], multiply: Callable[[Step, Operand, Operand | None], Operand]
) -> Operand:
    """Call `multiply` for each product, from left to right, and return the last one's result.

    If there is nothing to multiply or to sum, return the one operand.
    """
    terms, output, order = expression

    def step(left: str, right: str, needed: str, is_last: bool) -> Step:
        kept = "".join(label for label in dict.fromkeys(output + order) if label in needed)
        batch, rows = _among(_among(kept, left), right), _without(_among(kept, left), right)
        columns, summed = _without(_among(kept, right), left), _without(_among(order, left + right), kept)
        return Step(batch, rows, columns, summed, is_last)

    def reduced(place: int) -> tuple[Operand, str]:
        """Return an operand and its labels, after the sum over those that appear nowhere else."""
        alone = step(terms[place], "", "".join((output, *terms[:place], *terms[place + 1 :])), len(terms) == 1)
        return multiply(alone, operands[place], None) if alone.summed else operands[place], alone.kept

    total, labels = reduced(0)
    for place in range(1, len(terms)):
        factor, its_labels = reduced(place)
        pair = step(labels, its_labels, "".join((output, *terms[place + 1 :])), place == len(terms) - 1)
        total, labels = multiply(pair, total, factor), pair.kept
    return total


def count_products(expression: Expression) -> int:
    steps: list[Step] = []
    evaluate(expression, [None] * len(expression.terms), lambda step, *_: steps.append(step))
    return len(steps)


def _among(labels: Iterable[str], others: str) -> str:
    return "".join(label for label in labels if label in others)


def _without(labels: Iterable[str], others: str) -> str:
    return "".join(label for label in labels if label not in others)
