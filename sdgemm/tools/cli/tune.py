"""The `sdgemm tune` command, which searches for faster kernel parameters (see ../tuning)."""

import math

import click

from ...calls.progress import progress_bar
from ...core.arithmetic import DOUBLE_PRODUCT, MODES
from ...core.choices import Mode
from ...gemm.planning.tuned import tuning_file
from ...runtime.discovery import best_device
from ..tuning.search import search
from .common import device_option, note


@click.command("tune")
@device_option
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=5, show_default=True, help="Time to spend.")
@click.option("--mode", "modes", type=click.Choice(MODES), multiple=True, help="Tune only these.  [default: all]")
def command(device: str | None, minutes: float, modes: tuple[Mode, ...]) -> None:
    """Search for faster kernel parameters on this device. No result's bits change."""
    if not math.isfinite(minutes):
        raise ValueError(f"--minutes is {minutes}. Pass a positive number.")
    chosen = best_device(device)
    with progress_bar(60 * minutes, f"Tuning {chosen.name}") as advance:
        findings = search(chosen, modes or sorted(MODES, key=DOUBLE_PRODUCT.__ne__), 60 * minutes, advance)
    for family, reason in findings.failures:
        note(f"skipped {family}: {reason}")
    for (mode, shape), (family, speedup) in findings.gains.items():
        click.echo(f"{mode}, {shape}: {speedup:.2f} times as fast with {family}")
    verdict = f"Kept {len(findings.gains)}" if findings.gains else "None was faster by more than the noise"
    click.echo(f"Tried {findings.tried} of {findings.total} candidates. {verdict}. The file is {tuning_file(chosen)}.")
