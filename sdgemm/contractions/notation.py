"""Reads einsum's subscripts and tensordot's axes, and checks them against the operands' shapes.

Both become an Expression, in which every axis has a label, which is one character.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import index
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

from numpy.exceptions import AxisError

from ..calls.options import count

LETTERS = ascii_uppercase + ascii_lowercase  # In a sublist, numpy numbers the letters in this order.
Shapes = Mapping[str, tuple[int, ...]]  # of the operands, by name, from left to right


class Expression(NamedTuple):
    terms: tuple[str, ...]  # the labels of each operand's axes
    output: str  # those of the result's
    order: str  # all the labels. Those that one product sums are flattened in this order, with the last fastest.


class Notation(ABC):
    """The way in which a caller has said what to contract."""

    @abstractmethod
    def expression(self, dimensions: Mapping[str, int]) -> Expression:
        """Label the axes of operands with these numbers of dimensions, or raise a ValueError."""

    @abstractmethod
    def lengths(self, expression: Expression, shapes: Shapes) -> dict[str, int]:
        """Return the length for each label, or raise a ValueError if the shapes disagree."""


def _unnamed(start: int, stop: int) -> str:
    """Return labels for axes that have no letter. They lie beyond ASCII, so no subscript can clash with them."""
    return "".join(chr(256 + number) for number in range(start, stop))


@dataclass(frozen=True)
class Subscripts(Notation):
    """einsum's notation."""

    text: str

    def expression(self, dimensions: Mapping[str, int]) -> Expression:
        inputs, arrow, output = self.text.partition("->")
        written = [self._checked(term) for term in inputs.split(",")]
        if len(written) != len(dimensions):
            raise self._error(f"has {len(written)} terms for {len(dimensions)} operands", "Give each operand one term")
        hidden = []  # how many axes each operand's ellipsis stands for
        for term, (name, axes) in zip(written, dimensions.items(), strict=True):
            hidden.append(axes - len(term.replace(".", "")))
            if hidden[-1] < 0 or (hidden[-1] and "." not in term):
                fault = f"names {axes - hidden[-1]} axes of {name}, which has {axes}"
                raise self._error(fault, "Give each axis one letter, or let '...' stand for some")
        most = max(hidden)
        terms = tuple(term.replace(".", _unnamed(most - n, most)) for term, n in zip(written, hidden, strict=True))
        named = "".join(terms)
        output = self._checked(output) if arrow else "." + "".join(x for x in LETTERS if named.count(x) == 1)
        if most and "." not in output:
            raise self._error("leaves the axes of '...' out of the output", "Put '...' there too, or give them letters")
        for label in output.replace(".", ""):
            if label not in named or output.count(label) > 1:
                fault = "twice in the output" if label in named else "only in the output"
                raise self._error(
                    f"has {label!r} {fault}", "Put each there once at most, and only if an operand has it"
                )
        return Expression(terms, output.replace(".", _unnamed(0, most)), "".join(dict.fromkeys(named)))

    def lengths(self, expression: Expression, shapes: Shapes) -> dict[str, int]:
        lengths: dict[str, int] = {}
        owners: dict[str, str] = {}
        for term, (name, shape) in zip(expression.terms, shapes.items(), strict=True):
            for label, length in zip(term, shape, strict=True):
                if length != shape[term.index(label)]:
                    fault = f"repeats {label!r} on axes of different lengths of {name}, whose shape is {shape}"
                    raise self._error(fault, "Take a diagonal only of axes of one length")
                if lengths.get(label, 1) == 1:
                    lengths[label], owners[label] = length, name
                elif length not in (1, lengths[label]):
                    raise ValueError(
                        f"{owners[label]} has shape {shapes[owners[label]]} and {name} has shape {shape}, which give "
                        f"{label if label in LETTERS else '...'!r} in {self.text!r} the lengths {lengths[label]} and "
                        f"{length}. They must be equal, or one of them 1."
                    )
        return lengths

    def _checked(self, term: str) -> str:
        """Return one term without its spaces, and with one dot for its ellipsis."""
        before, ellipsis, after = (part.replace(" ", "") for part in term.partition("..."))
        for character in before + after:
            if character not in LETTERS:
                cure = "Write letters and one '...' at most in each term, commas between terms, and one '->' at most"
                raise self._error(f"has a stray {character!r}", cure)
        return before + ellipsis[:1] + after

    def _error(self, fault: str, cure: str) -> ValueError:
        return ValueError(f"subscripts is {self.text!r}, which {fault}. {cure}.")


def read_einsum(first: Any, others: Sequence[Any]) -> tuple[Subscripts, Sequence[Any]]:
    """Return the subscripts and the operands of either form of einsum's arguments."""
    if not others:
        raise ValueError("einsum has one argument. Pass subscripts and then operands, or each operand and its sublist.")
    if isinstance(first, str | bytes):
        return Subscripts(first if isinstance(first, str) else first.decode("latin-1")), others
    text = ",".join(map(_spelt, others[::2])) + ("" if len(others) % 2 else "->" + _spelt(others[-1]))
    return Subscripts(text), (first, *others[1:-1:2])


def _spelt(sublist: Any) -> str:
    """Return a sublist as a term of subscripts."""
    cure = f"Pass a list of Ellipsis and integers from 0 to {len(LETTERS) - 1}, or start with a string of subscripts."
    try:
        items = [item if item is Ellipsis else count("label", item, -1 << 63) for item in sublist]
    except TypeError as error:
        raise TypeError(f"A sublist is {sublist!r}. {cure}") from error
    if any(item is not Ellipsis and not 0 <= item < len(LETTERS) for item in items):
        raise ValueError(f"A sublist is {sublist!r}. {cure}")
    return "".join("..." if item is Ellipsis else LETTERS[item] for item in items)


@dataclass(frozen=True)
class SummedAxes(Notation):
    """tensordot's notation: the axes of a, and those of b with which they are paired."""

    of_a: tuple[int, ...]
    of_b: tuple[int, ...]

    def expression(self, dimensions: Mapping[str, int]) -> Expression:
        summed, output, terms = _unnamed(0, len(self.of_a)), "", []
        for axes, (name, rank) in zip((self.of_a, self.of_b), dimensions.items(), strict=True):
            for axis in axes:
                if not -rank <= axis < rank:
                    raise AxisError(f"axes names axis {axis} of {name}, which has {rank}. Pass axes that it has.")
            labels = {axis % rank: label for axis, label in zip(axes, summed, strict=True)}
            if len(labels) < len(axes):
                raise ValueError(f"axes has {axes} for {name}, which names an axis twice. Name each once at most.")
            for axis in range(rank):
                if axis not in labels:
                    labels[axis] = _unnamed(used := len(summed + output), used + 1)
                    output += labels[axis]
            terms.append("".join(labels[axis] for axis in range(rank)))
        return Expression(tuple(terms), output, summed + output)

    def lengths(self, expression: Expression, shapes: Shapes) -> dict[str, int]:
        a, b = shapes.values()
        for i, j in zip(self.of_a, self.of_b, strict=True):
            if a[i] != b[j]:
                raise ValueError(
                    f"a has shape {a} and b has shape {b}, and axes pairs a's axis {i} with b's axis {j}. "
                    "Pair axes of one length."
                )
        return dict(zip("".join(expression.terms), a + b, strict=True))


def read_axes(axes: Any) -> SummedAxes:
    """Return tensordot's `axes`, which is a count, or a pair of which each is an axis or a sequence of them."""
    cure = "Pass a count of axes, or a pair of a's axes and as many of b's."
    try:
        if not isinstance(axes, Iterable) or getattr(axes, "ndim", 1) == 0:
            return SummedAxes(tuple(range(-index(axes), 0)), tuple(range(axes)))
        sides = [tuple(map(index, side if isinstance(side, Iterable) else [side])) for side in axes]
    except TypeError as error:
        raise TypeError(f"axes is {axes!r}. {cure}") from error
    if len(sides) != 2 or len(sides[0]) != len(sides[1]):
        raise ValueError(f"axes is {axes!r}. {cure}")
    return SummedAxes(*sides)
