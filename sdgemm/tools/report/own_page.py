"""Writes the Markdown page about a user's own matrices."""

import math
from dataclasses import dataclass

from ...core.arithmetic import MODES
from .methods import DGEMM, NUMPY_FLOAT32, c_of, cd_of
from .survey import Survey
from .wording import (
    MEASURES_EXPLAINED,
    SCALE_EXPLAINED,
    TIME_PLOT,
    TIMES_EXPLAINED,
    digits,
    digits_text,
    listed,
    measures_table,
    number,
    record,
    shape_text,
    speed_table,
    terms,
    verdict_on_bounds,
)

_ROUNDING_EXPLAINED = """

Right digits are counted against the exact product of the values in the files. Every other figure on this page measures
the arithmetic alone, against the exact product of the inputs after they were rounded to float32."""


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
    kept = {name: digits_text(measures.worst_relative_error) for name, measures in case.methods.items()}
    cancellation = (
        f"The condition number, which is 1 if nothing in a sum cancels, is {number(case.median_condition)} at the "
        f"median and {number(case.worst_condition)} at worst."
    )
    if math.isinf(case.worst_condition):
        cancellation += " Some sums cancel to exactly 0, where any error at all leaves no digit right."
    return [
        _advice(survey, question.digits),
        *_rounding(survey, question),
        verdict_on_bounds(survey),
        f"Right digits in the worst element: {listed(f'{kept[cd_of(mode)]} with {mode}' for mode in MODES)}. numpy "
        f"gets {kept[NUMPY_FLOAT32]} in float32, and {kept[DGEMM]} after converting to float64.",
        cancellation,
        _coverage(survey, question),
    ]


def page(survey: Survey, question: Question, plotted: bool) -> str:
    """Return the page. It links to the plot only if `plotted` says that it is drawn."""
    (case,) = survey.cases
    parts = [
        f"# Accuracy of {question.a} times {question.b}",
        "\n".join(f"- {line}" for line in conclusions(survey, question)),
        terms(plotted),
        "## Error against time",
        *[f"![Error against time]({TIME_PLOT})"] * plotted,
        f"The product that was timed has {shape_text(case)}, and row-major operands.\n{TIMES_EXPLAINED}",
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
            f"{digits_text(measures.worst_relative_error)} digits right at worst and "
            f"{digits_text(measures.median_relative_error)} at the median. The error"
            f"{' of its arithmetic' * bool(case.rounding)} is at most {number(measures.worst_scaled_error)} times "
            f"Σ|a||b|. ({SCALE_EXPLAINED})"
        )
    cd, c = case.methods[cd_of(mode)], case.methods[c_of(mode)]
    return (
        f"**{mode} is the fastest mode that gives {wanted:g} digits in every element checked.** At worst its float64 "
        f"result has {digits_text(cd.worst_relative_error)} digits right, and its error bound guarantees "
        f"{digits_text(cd.worst_relative_bound)}. Rounded to float32, it has "
        f"{digits_text(c.worst_relative_error)} digits right."
    )


def _rounding(survey: Survey, question: Question) -> list[str]:
    """Return the conclusion on what rounding the inputs to float32 cost, if any value was rounded."""
    if (loss := survey.cases[0].rounding) is None:
        return []
    return [
        f"**The inputs were rounded to float32**, which changed {question.rounded_in_a:,} of A's values and "
        f"{question.rounded_in_b:,} of B's. That alone leaves {digits_text(loss.worst_relative_error)} digits right at "
        f"worst, and {digits_text(loss.median_relative_error)} at the median. Every count of digits here includes "
        "that loss. `sdgemm multiply --mode double-product` does not round these files, and has "
        f"{digits_text(loss.worst_relative_error_in_float64)} digits right at worst."
    ]


def _coverage(survey: Survey, question: Question) -> str:
    """Return the finding on how much of the result was checked."""
    (case,) = survey.cases
    total, computed = math.prod(question.result_shape), case.members * case.m * case.n
    text = f"{case.checked:,} of the result's {total:,} elements were checked."
    if computed < total:
        text += f" Only {computed:,} elements, in random rows and columns, were computed, and the others may be worse."
    if case.checked < computed - question.not_finite:
        text += " The sample includes the elements that cancel most, and skips those whose products are all zero."
    if question.not_finite:
        text += f" Elements that depend on NaN or Inf have no exact value, so {question.not_finite:,} were left out."
    return text
