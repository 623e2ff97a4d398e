"""Writes the Markdown page about the built-in cases. Every figure and comparison in it comes from the survey."""

from itertools import takewhile

from ...core.arithmetic import CORRECTLY_ROUNDED, DOUBLE_PRODUCT, FLOAT_PRODUCT, MODES, ORDERED_MODES
from .cases import CONDITIONED, NEIGHBOURS, SQUARED_DISTANCE, TIMED
from .inputs import FAMILIES
from .methods import DGEMM, NUMPY_FLOAT32, cd_of
from .survey import CaseResults, Survey
from .wording import (
    CONDITION_PLOT,
    DEPTH_PLOT,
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
    table,
    terms,
    verdict_on_bounds,
    worst,
)

_UNDERFLOWING = "subnormal products"
_IN_RANGE = [family for family in FAMILIES if family != _UNDERFLOWING]
_POSITIVE = "uniform positive"
_DIGITS = 3  # the fewest right digits with which a result is still of use
_COMPARED = [*map(cd_of, MODES), NUMPY_FLOAT32, DGEMM]

_PLOT_SECTIONS = [
    "## Error against condition number",
    f"![Right digits against condition number]({CONDITION_PLOT})",
    "A method that rounds along the way loses about one digit for each factor of ten in the condition number.",
    "## Error against k",
    f"![Error against k, for each kind of input]({DEPTH_PLOT})",
    "Each row is one kind of input, which the next section describes, and each panel has its own scale. Where a line "
    "rises, the error grows faster than Σ|a||b| does. A marker in a grey band means that every result was exact.",
]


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


def page(survey: Survey, plotted: bool) -> str:
    """Return the page. It links to the plots only if `plotted` says that they are drawn."""
    (timed,), conditioned = survey.of(TIMED), survey.of(CONDITIONED)
    parts = [
        f"# Accuracy on {survey.environment['device']}",
        "`sdgemm accuracy` wrote this page. It multiplied float32 matrices in each of sdgemm's modes and with numpy, "
        "and compared the results with the exact ones. To check your own matrices, run `sdgemm accuracy A B`.",
        "\n".join(f"- {line}" for line in conclusions(survey)),
        _overview(survey),
        terms(plotted),
        "## Error against time",
        *[f"![Error against time]({TIME_PLOT})"] * plotted,
        f"The timed product has normally distributed inputs and {shape_text(timed)}, and {timed.checked} of its "
        f"elements are checked.\n{TIMES_EXPLAINED}",
        speed_table(timed),
        *_PLOT_SECTIONS * plotted,
        "## Every case",
        MEASURES_EXPLAINED
        + "\n- **Highest median ulps** is the largest of the medians, which are taken at each k or condition number.",
    ]
    for name, family in FAMILIES.items():
        cases = survey.of(name)
        scope = f"k runs from {cases[0].k} to {cases[-1].k:,}, and {_elements(cases)} are checked."
        parts += [f"### {name.capitalize()}", f"The inputs are {family.description}. {scope}", measures_table(cases)]
    parts += [
        f"### {CONDITIONED.capitalize()}",
        f"These dot products are built to have condition numbers from {number(conditioned[0].median_condition)} to "
        f"{number(conditioned[-1].median_condition)}. k is {conditioned[0].k}, and {_elements(conditioned)} are "
        "checked.",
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
        "The same, where products underflow",
        f"Keeps {_DIGITS} digits up to a condition number of",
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
    claim = f"After {CORRECTLY_ROUNDED}, {closest} is the most accurate mode"
    claim += ", and here it is the fastest" * (closest == fastest)
    ratios = [
        case.methods[cd_of(closest)].worst_scaled_error / theirs
        for case in survey.of(*FAMILIES, CONDITIONED)
        if (theirs := case.methods[DGEMM].worst_scaled_error)
    ]
    text = (
        f"**{claim}.** Its worst error is {number(errors[cd_of(closest)])} times Σ|a||b|, and it runs at "
        f"{number(timed.gflops(cd_of(closest)))} GFLOP/s. ({SCALE_EXPLAINED}) Converting to float64 and calling DGEMM "
        f"has a worst error of {number(errors[DGEMM])}, and runs at {number(timed.gflops(DGEMM))} GFLOP/s. From case "
        f"to case, {closest}'s worst error is between {number(min(ratios))} and {number(max(ratios))} times DGEMM's."
    )
    if closest == fastest:
        return text
    gain = timed.gflops(cd_of(fastest)) / timed.gflops(cd_of(closest))
    return (
        f"{text} The fastest mode here is {fastest}, at {gain:.2f} times {closest}'s speed, with errors of up to "
        f"{number(_scaled_error(survey, cd_of(fastest), *_IN_RANGE))} times Σ|a||b| where nothing underflows."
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
        f"**In sums of {longest.k:,} positive terms**, numpy's float32 product gets {kept[NUMPY_FLOAT32]} digits right "
        f"at worst, against {listed(f'{kept[cd_of(mode)]} for {mode}' for mode in MODES)}."
    )


def _float_product(survey: Survey) -> str:
    """Return the finding on what float-product loses by rounding each product."""
    (distance,), (x, y) = survey.of(SQUARED_DISTANCE), NEIGHBOURS
    rounded, exact = cd_of(FLOAT_PRODUCT), cd_of(DOUBLE_PRODUCT)
    return (
        f"**{FLOAT_PRODUCT}, the default of `sdgemm()`, rounds each product to float32**, so cancellation, underflow "
        f"and overflow hurt it. For x = {x} and y = {y}, x² - 2xy + y² comes out "
        f"{distance.methods[rounded].first_result:.17g} and not {(x - y) ** 2}; {DOUBLE_PRODUCT} gives "
        f"{distance.methods[exact].first_result:.17g}. Where products underflow, {FLOAT_PRODUCT}'s error reaches "
        f"{number(_scaled_error(survey, rounded, _UNDERFLOWING))} times Σ|a||b|, against "
        f"{number(_scaled_error(survey, exact, _UNDERFLOWING))} for {DOUBLE_PRODUCT}. A product that is too large for "
        "float32 becomes infinite."
    )


def _limit(survey: Survey) -> str:
    """Return the finding on how much cancellation each mode can bear."""
    reaches = listed(f"{number(_reach(survey, cd_of(mode)))} with {mode}" for mode in ORDERED_MODES)
    return (
        f"**Cancellation costs digits in every mode but {CORRECTLY_ROUNDED}.** All results keep {_DIGITS} right digits "
        f"up to a condition number (Σ|a||b| over the result's magnitude) of {reaches}."
    )
