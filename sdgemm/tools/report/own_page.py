"""Writes the Markdown page about a user's own matrices."""

import math
from dataclasses import dataclass

from ...accuracy.modes import MODE_FACTS
from ...core.arithmetic import MODES
from .methods import c_of, cd_of
from .plots import SPEED_PLOT
from .survey import Survey
from .wording import (
    MEASURES_EXPLAINED,
    digits,
    digits_text,
    measures_table,
    number,
    record,
    speed_table,
    verdict_on_bounds,
)

_ROUNDING_EXPLAINED = """
This table, the plot and the condition numbers are about the arithmetic alone: their truth is the product of the
inputs after rounding to float32. Digits are counted against the product of the values in the files."""


@dataclass(frozen=True)
class Question:
    """The product that the user asked about, and the number of right digits that they want."""

    a: str  # the name of A's file
    b: str
    result_shape: tuple[int, ...]
    digits: float
    not_finite: int  # the number of computed elements whose sums include NaN or Inf
    rounded_in_a: int  # the number of values that rounding to float32 changed
    rounded_in_b: int


def fastest_mode(survey: Survey, wanted_digits: float) -> str | None:
    """Return the fastest mode whose CD has that many right digits in every element checked, or None."""
    (case,) = survey.cases
    enough = [mode for mode in MODES if digits(case.methods[cd_of(mode)].worst_relative_error) >= wanted_digits]
    return max(enough, key=lambda mode: case.gflops(cd_of(mode)), default=None)


def conclusions(survey: Survey, question: Question) -> list[str]:
    """Return the findings that head the page, which the command also prints."""
    (case,) = survey.cases
    kept = ", ".join(f"{name} {digits_text(x.worst_relative_error)}" for name, x in case.methods.items())
    cancellation = f"The condition number is {number(case.median_condition)} at the median, and "
    cancellation += f"{number(case.worst_condition)} at worst."
    if math.isinf(case.worst_condition):
        cancellation += " Some sums cancel to exactly 0, where any error at all leaves no digit right."
    return [
        _advice(survey, question.digits),
        *_rounding(survey, question),
        verdict_on_bounds(survey),
        f"The fewest digits that are right: {kept}.",
        cancellation,
        _coverage(survey, question),
    ]


def page(survey: Survey, question: Question) -> str:
    (case,) = survey.cases
    parts = [
        f"# Accuracy of {question.a} times {question.b}",
        "\n".join(f"- {line}" for line in conclusions(survey, question)),
        "\n".join(f"`{mode}` {MODE_FACTS[mode].summary}." for mode in MODES),
        "## Speed against error",
        f"![Speed against error]({SPEED_PLOT})",
        f"A time is the best of several whole calls on row-major copies, of {case.members} x {case.m} x {case.n} x "
        f"{case.k} (batch x m x n x k). Digits are -log10 of the error relative to the exact result.",
        speed_table(case),
        "## Errors",
        MEASURES_EXPLAINED + _ROUNDING_EXPLAINED * bool(case.rounding),
        measures_table([case]),
        "## Record",
        record(survey),
    ]
    return "\n\n".join(parts) + "\n"


def _advice(survey: Survey, wanted: float) -> str:
    """Return the finding on which mode to use for the wanted number of digits."""
    (case,) = survey.cases
    mode = fastest_mode(survey, wanted)
    if mode is None:
        best = min(MODES, key=lambda mode: case.methods[cd_of(mode)].worst_scaled_error)
        measures = case.methods[cd_of(best)]
        return (
            f"**No mode gives {wanted:g} digits in every element checked.** The most accurate is {best}, with "
            f"{digits_text(measures.worst_relative_error)} at worst, {digits_text(measures.median_relative_error)} "
            f"at the median, and an error{' in its arithmetic' * bool(case.rounding)} of at most "
            f"{number(measures.worst_scaled_error)} of Σ|a||b|."
        )
    cd, c = case.methods[cd_of(mode)], case.methods[c_of(mode)]
    return (
        f"**{mode} is the fastest mode that gives {wanted:g} digits in every element checked.** At worst its CD has "
        f"{digits_text(cd.worst_relative_error)} digits right, of which the bound proves "
        f"{digits_text(cd.worst_relative_bound)}, and its C has {digits_text(c.worst_relative_error)}."
    )


def _rounding(survey: Survey, question: Question) -> list[str]:
    """Return the conclusion on what rounding the inputs to float32 cost, if any value was rounded."""
    if (loss := survey.cases[0].rounding) is None:
        return []
    return [
        f"**The inputs were rounded to float32**, which changed {question.rounded_in_a:,} of A's values and "
        f"{question.rounded_in_b:,} of B's. That alone leaves {digits_text(loss.worst_relative_error)} digits right at "
        f"worst, and {digits_text(loss.median_relative_error)} at the median. Every count of digits here takes in "
        "that loss. `sdgemm multiply --mode double-product` does not round these files, and has "
        f"{digits_text(loss.worst_relative_error_in_float64)} digits right at worst."
    ]


def _coverage(survey: Survey, question: Question) -> str:
    """Return the finding on how much of the result was checked."""
    (case,) = survey.cases
    total, computed = math.prod(question.result_shape), case.members * case.m * case.n
    text = f"{case.checked:,} of the result's {total:,} elements were checked."
    if computed < total:
        text += f" They come from {computed:,} in random rows and columns, and others may be worse."
    if case.checked < computed - question.not_finite:
        text += " The sample passes over sums of zeros, and takes in the elements that cancel most."
    if question.not_finite:
        text += f" {question.not_finite:,} take in NaN or Inf, have no exact value, and were left out."
    return text
