"""Writes the Markdown page about the built-in cases. Every figure and comparison in it comes from the survey."""

from itertools import takewhile

from ...accuracy.modes import MODE_FACTS
from ...core.arithmetic import CORRECTLY_ROUNDED, DOUBLE_PRODUCT, FLOAT_PRODUCT, MODES, ORDERED_MODES
from .cases import CONDITIONED, NEIGHBOURS, SQUARED_DISTANCE, TIMED
from .inputs import FAMILIES
from .methods import DGEMM, NUMPY_FLOAT32, cd_of
from .plots import CONDITION_PLOT, DEPTH_PLOT, SPEED_PLOT
from .survey import CaseResults, Survey
from .wording import (
    MEASURES_EXPLAINED,
    digits,
    digits_text,
    listed,
    measures_table,
    number,
    record,
    speed_table,
    table,
    verdict_on_bounds,
    worst,
)

_UNDERFLOWING = "subnormal products"
_IN_RANGE = [family for family in FAMILIES if family != _UNDERFLOWING]
_POSITIVE = "uniform positive"
_DIGITS = 3  # the fewest right digits with which a result is still of use
_COMPARED = [*map(cd_of, MODES), NUMPY_FLOAT32, DGEMM]


def conclusions(survey: Survey) -> list[str]:
    """Return the findings that head the page, which the command also prints."""
    return [
        verdict_on_bounds(survey),
        _best(survey),
        _rounded(survey),
        _growth(survey),
        _float_product(survey),
        _limit(survey),
    ]


def page(survey: Survey) -> str:
    (timed,), conditioned = survey.of(TIMED), survey.of(CONDITIONED)
    parts = [
        f"# Accuracy on {survey.environment['device']}",
        "\n".join(f"- {line}" for line in conclusions(survey)),
        _overview(survey),
        "\n".join(f"- `{mode}` {MODE_FACTS[mode].summary}." for mode in MODES),
        "`sdgemm accuracy` writes this page. `sdgemm accuracy A B --digits N` names the mode for your own matrices.",
        "## Error against k",
        f"![Error against k]({DEPTH_PLOT})",
        "## Error against condition number",
        f"![Error against condition number]({CONDITION_PLOT})",
        "## Speed against error",
        f"![Speed against error]({SPEED_PLOT})",
        f"Normal inputs, {timed.m} x {timed.n} x {timed.k}. A time is the best of several whole calls on numpy "
        f"arrays, copies and conversions included; numpy runs on the host's CPU. {timed.checked} elements of each "
        "timed result are checked.",
        speed_table(timed),
        "## Every case",
        MEASURES_EXPLAINED,
    ]
    for name, family in FAMILIES.items():
        cases = survey.of(name)
        scope = f"k from {cases[0].k} to {cases[-1].k:,}, {_elements(cases)}"
        parts += [f"### {name.capitalize()}", f"Inputs: {family.description}; {scope}.", measures_table(cases)]
    parts += [
        f"### {CONDITIONED.capitalize()}",
        f"Dot products built to condition numbers from {number(conditioned[0].median_condition)} to "
        f"{number(conditioned[-1].median_condition)}; k = {conditioned[0].k}, {_elements(conditioned)}.",
        measures_table(conditioned),
        "## Record",
        record(survey),
    ]
    return "\n\n".join(parts) + "\n"


def _elements(cases: list[CaseResults]) -> str:
    return f"{sum(case.checked for case in cases):,} elements"


def _scaled_error(survey: Survey, method: str, *families: str) -> float:
    return worst(survey.of(*families), method, "worst_scaled_error")


def _reach(survey: Survey, method: str) -> float:
    """Return the condition number up to which every result of the method has `_DIGITS` right digits."""
    kept = takewhile(lambda case: digits(case.methods[method].worst_relative_error) >= _DIGITS, survey.of(CONDITIONED))
    return max((case.median_condition for case in kept), default=0)


def _overview(survey: Survey) -> str:
    """Return the table that compares the methods' speed and accuracy."""
    (timed,) = survey.of(TIMED)
    header = [
        "Method",
        "GFLOP/s",
        "Worst error / Σ|a||b|",
        "Where products underflow",
        f"{_DIGITS} digits to condition",
    ]
    rows = (
        [
            method,
            number(timed.gflops(method)),
            number(_scaled_error(survey, method, *_IN_RANGE)),
            number(_scaled_error(survey, method, _UNDERFLOWING)),
            number(_reach(survey, method)),
        ]
        for method in _COMPARED
    )
    return table(header, rows)


def _best(survey: Survey) -> str:
    """Return the finding on which mode is the most accurate, apart from correctly-rounded, and which is the fastest."""
    (timed,) = survey.of(TIMED)
    errors = {method: _scaled_error(survey, method, *FAMILIES, CONDITIONED) for method in _COMPARED}
    closest = min(ORDERED_MODES, key=lambda mode: errors[cd_of(mode)])
    fastest = max(MODES, key=lambda mode: timed.gflops(cd_of(mode)))
    claim = "the most accurate mode that rounds as it adds" + ", and here the fastest of all" * (closest == fastest)
    ratios = [
        case.methods[cd_of(closest)].worst_scaled_error / theirs
        for case in survey.of(*FAMILIES, CONDITIONED)
        if (theirs := case.methods[DGEMM].worst_scaled_error)
    ]
    text = (
        f"**{closest} is {claim}.** Its error is at most {number(errors[cd_of(closest)])} of Σ|a||b|, at "
        f"{number(timed.gflops(cd_of(closest)))} GFLOP/s. That of {DGEMM} is {number(errors[DGEMM])}, at "
        f"{number(timed.gflops(DGEMM))} GFLOP/s. Case by case, our worst error is from {number(min(ratios))} to "
        f"{number(max(ratios))} times DGEMM's."
    )
    if closest == fastest:
        return text
    gain = timed.gflops(cd_of(fastest)) / timed.gflops(cd_of(closest))
    return (
        f"{text} The fastest mode here is {fastest}, by a factor of {gain:.2f}, with errors of up to "
        f"{number(_scaled_error(survey, cd_of(fastest), *_IN_RANGE))} where nothing underflows."
    )


def _rounded(survey: Survey) -> str:
    """Return the finding on how many of correctly-rounded's results are the nearest float64."""
    (timed,), name = survey.of(TIMED), cd_of(CORRECTLY_ROUNDED)
    right = sum(round(case.methods[name].correctly_rounded * case.checked) for case in survey.cases)
    return (
        f"**{CORRECTLY_ROUNDED} gave the float64 nearest to the exact result in {right:,} of "
        f"{sum(case.checked for case in survey.cases):,} elements**, at {number(timed.gflops(name))} GFLOP/s."
    )


def _growth(survey: Survey) -> str:
    """Return the finding on how many digits each method keeps in the longest sums."""
    longest = survey.of(_POSITIVE)[-1]
    kept = {method: digits_text(longest.methods[method].worst_relative_error) for method in _COMPARED}
    return (
        f"**On long sums** (k = {longest.k:,}, positive terms) {NUMPY_FLOAT32} keeps {kept[NUMPY_FLOAT32]} digits, "
        f"against {listed(f'{kept[cd_of(mode)]} for {mode}' for mode in MODES)}."
    )


def _float_product(survey: Survey) -> str:
    """Return the finding on what float-product loses by rounding each product."""
    (distance,), (x, y) = survey.of(SQUARED_DISTANCE), NEIGHBOURS
    rounded, exact = cd_of(FLOAT_PRODUCT), cd_of(DOUBLE_PRODUCT)
    return (
        f"**{FLOAT_PRODUCT}, the default of `sdgemm()`, still rounds each product to float**, so cancellation, "
        f"underflow and overflow hurt it. The squared distance between {x} and {y}, expanded, comes out "
        f"{distance.methods[rounded].first_result:.17g} and not {(x - y) ** 2}; {DOUBLE_PRODUCT} gives "
        f"{distance.methods[exact].first_result:.17g}. Where products underflow, its error reaches "
        f"{number(_scaled_error(survey, rounded, _UNDERFLOWING))} times Σ|a||b|, against "
        f"{number(_scaled_error(survey, exact, _UNDERFLOWING))}. A product beyond float's range is infinite."
    )


def _limit(survey: Survey) -> str:
    """Return the finding on how much cancellation each mode can bear."""
    reaches = listed(f"{number(_reach(survey, cd_of(mode)))} with {mode}" for mode in ORDERED_MODES)
    return (
        f"**Cancellation costs the other modes digits.** Every result keeps {_DIGITS} up to a condition number of "
        f"{reaches}."
    )
