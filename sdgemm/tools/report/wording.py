"""Formats the numbers, tables and sentences that built_in_page.py and own_page.py both use."""

import math
from collections.abc import Iterable, Sequence

from ...accuracy.modes import MODE_FACTS
from ...core.arithmetic import MODES
from ...core.extras import install_advice
from .methods import DGEMM, NUMPY_FLOAT32, c_of, cd_of
from .survey import CaseResults, Survey

TIME_PLOT, CONDITION_PLOT, DEPTH_PLOT = "error-against-time.png", "error-against-condition.png", "error-against-k.png"

SCALE_EXPLAINED = "Σ|a||b| is the sum of the magnitudes of the products that make up an element."

MEASURES_EXPLAINED = """\
Each result is compared with the exact dot product, which is computed with mpmath.

- An **ulp** is the gap between neighbouring numbers of the result's own type, so a float64 ulp is 2²⁹ times smaller
  than a float32 ulp. Compare ulps only between results of one type.
- A result is **correctly rounded** if no number of its type is nearer to the exact value.
- **Worst error / bound** is above 1 if a result is outside its error bound. sdgemm's bounds are those of
  `sdgemm.accuracy.error_bound`, except that correctly-rounded is held to 2⁻⁵³ of the result itself. numpy's two methods
  are held to the textbook bound for a sum in any order, and do not affect the command's exit status."""

TIMES_EXPLAINED = """\
A time is the best of several whole calls on numpy arrays, with any conversions and any copies to and from the device.
numpy always runs on the host's CPU. The last three columns count right digits: in the median element, in the worst one,
and the fewest that the error bound guarantees."""


def number(value: float) -> str:
    """Format a number that is not negative for reading, as in 0.25, 1,234 or 1.2e-7."""
    if not math.isfinite(value):
        return "∞"
    if 100 <= value < 100_000:
        return f"{value:,.0f}"
    return (
        f"{value:.3g}"
        if 0.01 <= value < 100 or value == 0
        else f"{value:.1e}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    )


def digits(relative_error: float) -> float:
    """Return how many leading decimal digits of a result are right, given its relative error."""
    return math.inf if relative_error == 0 else max(0.0, -math.log10(min(1.0, relative_error)))


def digits_text(relative_error: float) -> str:
    """Format the number of right digits, rounded down so that it never claims too much."""
    return "all" if relative_error == 0 else f"{math.floor(10 * digits(relative_error)) / 10:.1f}"


def listed(items: Iterable[str]) -> str:
    """Join the items as in "a, b and c"."""
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table, in which every column but the first is aligned to the right."""
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join("| " + " | ".join(x.replace("|", r"\|") for x in row) + " |" for row in (header, rule, *rows))


def shape_text(case: CaseResults) -> str:
    """Format a case's shape, as in "m = 64, n = 32, k = 1,000"."""
    m, n, k = case.m, case.n, case.k
    sides = f"m = n = k = {k:,}" if m == n == k else f"m = {m:,}, n = {n:,}, k = {k:,}"
    return sides + f", in a batch of {case.members:,}" * (case.members > 1)


def terms(plotted: bool) -> str:
    """Return the section that explains the methods' names and the measures of error."""
    lines = [
        *(f"`{mode}` {MODE_FACTS[mode].summary}." for mode in MODES),
        "After a mode's name, **CD** is its float64 result, and **C** is that result rounded to float32."
        + " The plots show CD." * plotted,
        f"**{NUMPY_FLOAT32}** is numpy's `a @ b` on the float32 inputs.",
        f"**{DGEMM}** converts both inputs to float64, and then takes numpy's `a @ b`.",
        f"{SCALE_EXPLAINED} The error bounds are proportional to it, so errors are given as a fraction of it.",
        "An element's **condition number** is Σ|a||b| / |Σab|. It is 1 if nothing cancels, and large if much does.",
        "The count of **right digits** is -log10(|error| / |exact result|). float32 holds about 7, and float64 16.",
    ]
    advice = f"\n\nThis report has no plots, because they need matplotlib: `{install_advice('plots')}`."
    return "## Terms\n\n" + "\n".join(f"- {line}" for line in lines) + advice * (not plotted)


def worst(cases: Sequence[CaseResults], method: str, measure: str) -> float:
    """Return a method's largest value over the cases, for the field of Measures that `measure` names."""
    return float(max(getattr(case.methods[method], measure) for case in cases))


def _ratio_text(ratio: float) -> str:
    """Format a ratio so that it shows which side of 1 it is on, however near it is."""
    text = number(ratio)
    return text if text != "1" or ratio == 1 else f"just {'under' if ratio < 1 else 'over'} 1"


def measures_table(cases: Sequence[CaseResults]) -> str:
    def row(method: str) -> list[str]:
        right = sum(round(case.methods[method].correctly_rounded * case.checked) for case in cases)
        return [
            method,
            number(worst(cases, method, "median_ulps")),
            number(worst(cases, method, "worst_ulps")),
            number(worst(cases, method, "worst_scaled_error")),
            f"{1000 * right // sum(case.checked for case in cases) / 10:g} %",
            _ratio_text(worst(cases, method, "worst_ratio_to_bound")),
        ]

    median = "Median ulps" if len(cases) == 1 else "Highest median ulps"
    header = ["Method", median, "Worst ulps", "Worst error / Σ|a||b|", "Correctly rounded", "Worst error / bound"]
    return table(header, map(row, cases[0].methods))


def speed_table(case: CaseResults) -> str:
    rows = (
        [
            method,
            number(case.milliseconds(method)),
            number(case.gflops(method)),
            digits_text(measures.median_relative_error),
            digits_text(measures.worst_relative_error),
            digits_text(measures.worst_relative_bound),
        ]
        for method, measures in case.methods.items()
    )
    return table(["Method", "Time in ms", "GFLOP/s", "Median digits", "Worst digits", "Guaranteed digits"], rows)


def verdict_on_bounds(survey: Survey) -> str:
    """Return the finding on whether every checked result is within its error bound."""
    ours = [name(mode) for mode in MODES for name in (cd_of, c_of)]
    count = f"{len(ours) * sum(case.checked for case in survey.cases):,}"
    if survey.broken_bounds:
        culprits = listed(name for name in ours if worst(survey.cases, name, "broken_bounds"))
        return (
            f"**{survey.broken_bounds:,} of {count} results break their proved bound**, in {culprits}. "
            "Do not trust this device or this build."
        )
    peers = [name for name in (NUMPY_FLOAT32, DGEMM) if worst(survey.cases, name, "broken_bounds")]
    aside = f" Some results of {listed(peers)} are outside the textbook bound." if peers else ""
    return f"**All {count} results of sdgemm that were checked are within their proved error bounds.**{aside}"


def record(survey: Survey) -> str:
    """Return the section that records the environment, the seed and the digests."""
    facts = survey.environment | {"seed": str(survey.seed)}
    facts |= {"input digest": f"`{survey.input_digest}`", "result digest": f"`{survey.result_digest}`"}
    return (
        "\n".join(f"- {name}: {value}" for name, value in facts.items())
        + "\n\nThe digests are SHA-256 hashes of the inputs and of all of sdgemm's results. Two reports with the same "
        "modes and the same input digest must have the same result digest, whatever their devices. "
        "[report.json](report.json) has every figure."
    )
