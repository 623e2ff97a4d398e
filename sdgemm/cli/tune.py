"""sdgemm tune"""

import math

import click

from ..core.arithmetic import DOUBLE_PRODUCT, MODES
from ..execution.progress import progress_bar
from ..planning.tuned import tuning_file
from ..runtime.discovery import chosen_device, default_devices
from ..tuning.search import search
from .common import device_option, note


@click.command("tune")
@device_option
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=5, show_default=True, help="Time to spend.")
@click.option("--mode", "modes", type=click.Choice(MODES), multiple=True, help="Tune only these.  [default: all]")
def command(device: str | None, minutes: float, modes: tuple[str, ...]) -> None:
    """Search for faster kernel parameters on this device. No result's bits change."""
    if not math.isfinite(minutes):
        raise ValueError(f"--minutes is {minutes}. Pass a positive number.")
    chosen = chosen_device(device) or default_devices()[0]
    with progress_bar(60 * minutes, f"Tuning {chosen.name}") as advance:
        findings = search(chosen, modes or sorted(MODES, key=DOUBLE_PRODUCT.__ne__), 60 * minutes, advance)
    for config, reason in findings.failures:
        note(f"skipped {config}: {reason}")
    for (mode, shape), (config, speedup) in findings.gains.items():
        click.echo(f"{mode}, {shape}: {speedup:.2f} times as fast with {config}")
    verdict = f"Kept {len(findings.gains)}" if findings.gains else "None was faster by more than the noise"
    click.echo(f"Tried {findings.tried} of {findings.total} candidates. {verdict}. The file is {tuning_file(chosen)}.")
