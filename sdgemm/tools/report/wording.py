"""Formats the numbers, tables and sentences that built_in_page.py and own_page.py both use."""

import math
from collections.abc import Iterable, Sequence

from ...core.arithmetic import MODES
from .methods import DGEMM, NUMPY_FLOAT32, c_of, cd_of
from .survey import CaseResults, Survey

MEASURES_EXPLAINED = """\
The truth is each dot product taken exactly, with mpmath. CD is the float64 result and C its float32 rounding.
An ulp is the gap between neighbouring numbers of the result's own type, at the exact value. A result is correctly
rounded if no number of its type is nearer to that value. The condition number is Σ|a||b| / |Σab|: how much
cancels. A ratio of error to bound above 1 breaks the bound. Our bounds are those of `sdgemm.accuracy.error_bound`,
except that correctly-rounded is held to 2⁻⁵³ of the result itself.
The two numpy methods are held to the textbook bounds for a sum in any order, and do not affect the exit status."""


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
            number(1000 * (measures.seconds or 0)),
            number(case.gflops(method)),
            digits_text(measures.median_relative_error),
            digits_text(measures.worst_relative_error),
            digits_text(measures.worst_relative_bound),
        ]
        for method, measures in case.methods.items()
    )
    return table(["Method", "ms", "GFLOP/s", "Median digits", "Fewest digits", "Fewest proved digits"], rows)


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
    aside = f" The textbook bound is broken by {listed(peers)}." if peers else ""
    return f"**All {count} results of sdgemm that were checked are within their proved bounds.**{aside}"


def record(survey: Survey) -> str:
    """Return the section that records the environment, the seed and the digests."""
    facts = survey.environment | {"seed": str(survey.seed)}
    facts |= {"input digest": f"`{survey.input_digest}`", "result digest": f"`{survey.result_digest}`"}
    return (
        "\n".join(f"- {name}: {value}" for name, value in facts.items())
        + "\n\nThe digests are SHA-256, of the inputs and of every CD and C that sdgemm gave. Two reports on the "
        "same modes with the same input digest must have the same result digest, whatever their devices. "
        "[report.json](report.json) has every figure."
    )
