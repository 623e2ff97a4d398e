"""Checks the labels of two axes that are paired, such as A's columns and B's rows."""

from typing import Literal, NamedTuple

from ..files import Labels

PairBy = Literal["label", "position"]


class LabelledAxis(NamedTuple):
    """The rows or the columns of a file's matrix."""

    name: str  # what error messages call it
    labels: Labels


def order_by_label(first: LabelledAxis, second: LabelledAxis, pair_by: PairBy | None) -> list[int] | None:
    """Return the indices that put `second` in the order of `first`, or None if it is to stay as it is.

    Labels in files are often automatic, so only a label that is in different places on the two axes is refused.
    """
    if pair_by == "position":
        return None
    # Each axis may have several lists of labels. Compare those that share a label, unless both axes have the list.
    pairs = [
        (ours, theirs)
        for ours in first.labels
        for theirs in second.labels
        if ours not in second.labels and theirs not in first.labels and set(ours) & set(theirs) - {""}
    ]
    reorderings = [(ours, theirs) for ours, theirs in pairs if sorted(set(ours)) == sorted(theirs)]
    if pair_by == "label" and pairs:
        if not reorderings:
            raise ValueError(
                f"--pair-by label needs the same labels, once each, on {first.name} and {second.name}. "
                "Correct them, or pass --pair-by position."
            )
        ours, theirs = reorderings[0]
        places = {label: place for place, label in enumerate(theirs)}
        return [places[label] for label in ours]
    for ours, theirs in pairs:
        if (label := _misplaced(ours, theirs)) is not None:
            cure = "Pass --pair-by label to match them up" if reorderings else "Give both the same labels, once each"
            raise ValueError(
                f"The labels of {first.name} and of {second.name} disagree: {label!r} is number "
                f"{_place(label, ours, theirs)} in the first and number {_place(label, theirs, ours)} in the second. "
                f"{cure}, or pass --pair-by position to ignore them."
            )
    return None


def _misplaced(ours: list[str], theirs: list[str]) -> str | None:
    """Return a label that both lists hold, and that stands opposite another label somewhere."""
    shared = set(ours) & set(theirs) - {""}
    unequal = (pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1])
    return next((label for pair in unequal for label in pair if label in shared), None)


def _place(label: str, labels: list[str], others: list[str]) -> int:
    """Return where a label is, counting from 1. If it is repeated, a place where the other list differs comes first."""
    return 1 + min((others[place] == label, place) for place, text in enumerate(labels) if text == label)[1]
