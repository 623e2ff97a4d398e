"""sdgemm bench"""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import click

from ..bench import report
from ..bench.cases import SUITES, parse_case, suite
from ..bench.run import run_cases
from ..core.arithmetic import MODES
from ..execution.progress import progress_bar
from ..runtime.discovery import chosen_device, default_devices
from .common import device_option, note


@click.command("bench")
@device_option
@click.option(
    "--suite",
    "suites",
    type=click.Choice(SUITES),
    multiple=True,
    help="main: one large product, every mode and peer. shapes: thin, long, small and batched ones. "
    "cliffs: odd sizes and transposes.  [default: all three]",
)
@click.option("--shape", "shapes", metavar="[BATCHx]MxNxK", multiple=True, help="Measure this, in place of the suites.")
@click.option("--mode", "modes", type=click.Choice(MODES), multiple=True, help="Measure these modes in every case.")
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True, help="Turns for each; the best counts.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="Draw the ratios, as .png or .svg.")
def command(
    device: str | None,
    suites: tuple[str, ...],
    shapes: tuple[str, ...],
    modes: tuple[str, ...],
    rounds: int,
    as_json: bool,
    plot: Path | None,
) -> None:
    """Measure time, error and memory beside each peer that is installed.

    The baseline is what users do without sdgemm: convert both inputs to float64, call DGEMM, and round.
    """
    if plot and (plot.suffix not in (".png", ".svg") or not plot.parent.is_dir()):
        raise ValueError(f"--plot is {plot}. Name a .png or .svg file in a folder that exists.")
    cases = [parse_case(shape) for shape in shapes]
    chosen = chosen_device(device) or default_devices()[0]
    cases += [case for name in suites or (() if shapes else SUITES) for case in suite(name, chosen.kind)]
    if modes:
        cases = [replace(case, modes=modes) for case in cases]
    if "OPENBLAS_CORETYPE" in os.environ:
        note("OPENBLAS_CORETYPE is set, which may slow the baseline. Unset it, and OPENBLAS_L2_SIZE, to be fair.")
    with progress_bar(len(cases), "Measuring", sys.stderr.isatty()) as advance:
        figures = run_cases(chosen, cases, rounds, advance)
    click.echo(json.dumps(figures, indent=1) if as_json else report.table(figures))
    if plot:
        report.plot(figures, plot)
