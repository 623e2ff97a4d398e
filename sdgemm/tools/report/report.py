"""Makes a report, and puts its files in a folder."""

import json
import math
import os
import re
import tempfile
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ...calls.progress import tracked
from ...core.device import Device
from . import built_in_page, own_page
from .cases import TIMED, built_in_cases
from .sample import result_shape, sample_case
from .survey import Survey, run_survey
from .wording import CONDITION_PLOT, DEPTH_PLOT, TIME_PLOT

FORMAT_VERSION = 2
PAGE, DATA = "README.md", "report.json"
# Every plot that an earlier report may have left in the folder. The last is TIME_PLOT's name in release 0.1.
_PLOTS = (DEPTH_PLOT, CONDITION_PLOT, TIME_PLOT, "speed-against-error.png")


class Report(NamedTuple):
    """A finished report, whose files are still in memory."""

    name: str  # the name of its folder
    conclusions: list[str]
    broken_bounds: int
    files: dict[str, bytes]


def can_plot() -> bool:
    """Return whether matplotlib, which is optional, can be imported. Without it a report has no plots."""
    try:
        import_module("matplotlib.figure")
    except ImportError:
        return False
    return True


def built_in_report(device: Device, seed: int) -> Report:
    """Measure the built-in cases, and return the report on them."""
    makers = built_in_cases(seed)
    survey = run_survey(tracked(makers, len(makers), "Measuring"), device, seed)
    files = {DATA: _json(survey), PAGE: built_in_page.page(survey, can_plot()).encode("utf-8")}
    if can_plot():
        from . import plots

        (timed,) = survey.of(TIMED)
        files[TIME_PLOT] = plots.error_against_time(timed, device)
        files[CONDITION_PLOT] = plots.error_against_condition(survey)
        files[DEPTH_PLOT] = plots.error_against_depth(survey)
    return Report(_folder_name(device), built_in_page.conclusions(survey), survey.broken_bounds, files)


def own_report(
    a: NDArray[Any],
    b: NDArray[Any],
    names: tuple[str, str],
    rounded: tuple[int, int],
    digits: float,
    device: Device,
    seed: int,
) -> Report:
    """Return the report on the product of a and b. `rounded` counts the values of each that float32 does not hold."""
    case, not_finite = sample_case(a, b, seed, device, any(rounded))
    question = own_page.Question(*names, result_shape(a, b), digits, not_finite, *rounded)
    survey = run_survey(tracked([lambda: case], 1, "Measuring"), device, seed)
    files = {
        DATA: _json(survey, question=asdict(question), fastest_mode=own_page.fastest_mode(survey, digits)),
        PAGE: own_page.page(survey, question, can_plot()).encode("utf-8", errors="replace"),
    }
    if can_plot():
        from . import plots

        files[TIME_PLOT] = plots.error_against_time(survey.cases[0], device)
    return Report(_folder_name(device, *names), own_page.conclusions(survey, question), survey.broken_bounds, files)


def check_folder(out: Path) -> None:
    """Raise ValueError if the folder cannot be written, before any work is spent. Create nothing."""
    existing = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise ValueError(f"--out is {out}, but {existing} is not a folder that can be written. Name another.")


def write_report(report: Report, out: Path) -> Path:
    """Write the report's files, and return the page's path.

    No file is moved into place until all are written. An earlier report's plots are then removed, if not replaced.
    """
    folder = out / report.name
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".sdgemm-") as staging:
        for name, content in report.files.items():
            Path(staging, name).write_bytes(content)
        folder.mkdir(exist_ok=True)
        for name in report.files:
            os.replace(Path(staging, name), folder / name)
    for name in _PLOTS:
        if name not in report.files:
            (folder / name).unlink(missing_ok=True)
    return folder / PAGE


def _folder_name(device: Device, *operands: str) -> str:
    runtime = device.id.partition(":")[0]
    words = [runtime, device.name, *(name[:40] for name in operands)]
    return "-".join(re.findall(r"[^\W_]+", " ".join(words).lower()))


def _json(survey: Survey, **more: Any) -> bytes:
    content = {"format_version": FORMAT_VERSION, **more, **asdict(survey)}
    return (json.dumps(_finite(content), indent=1, allow_nan=False) + "\n").encode("utf-8")


def _finite(value: Any) -> Any:
    """Return the data with each infinity or NaN, which JSON lacks, replaced by a string that float() reads."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
