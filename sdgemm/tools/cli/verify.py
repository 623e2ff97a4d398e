"""The `sdgemm verify` command, which checks that this machine gives the release's bits (see ../verify)."""

import platform
import sys
import sysconfig

import click
import numpy as np

from ... import __version__
from ...calls.progress import progress_bar
from ...core.device import Device
from ...runtime.discovery import chosen_device, devices, unusable
from ...runtime.native.library import why_absent
from ...runtime.native_build import library_path, this_platform
from ..verify.cases import Case, known_cases
from ..verify.check import fault


@click.command("verify")
@click.option(
    "--device", metavar="DEVICE", help="cpu, gpu or an id from `sdgemm devices`.  [default: SDGEMM_DEVICE, or all]"
)
def command(device: str | None) -> None:
    """Check that each device gives the release's bits.

    It runs a small known case of every routine and mode. The exit status is 1 if any result differs, and the output
    is then what a bug report needs.
    """
    chosen, cases = chosen_device(device), known_cases()
    python = f"Python {platform.python_version()} for {sysconfig.get_platform()}"
    click.echo(f"sdgemm {__version__}, numpy {np.__version__}, {python}, on {platform.platform()}")
    verdicts = [_verify(each, cases) for each in ([chosen] if chosen else devices())]
    if why_absent and library_path(*this_platform()):  # Another device must not hide that the install is broken.
        click.echo(f"native:0  FAILED: {why_absent}")
        verdicts.append(False)
    for reason in () if chosen else unusable():
        if reason != why_absent:
            click.echo(f"Not checked: {reason}")
    if not all(verdicts):
        click.echo("The check failed. Please report this, with all of the text above.")
        sys.exit(1)


def _verify(device: Device, cases: list[Case]) -> bool:
    """Run the cases on one device, print its line and any faults, and return whether there were none."""
    faults = []
    is_slow = not device.is_native  # A driver must compile each kernel first.
    with progress_bar(len(cases), f"Compiling for {device.id}", is_slow and sys.stderr.isatty()) as advance:
        for case in cases:
            if found := fault(device, case):
                faults.append(f"  {case.name}: {found}")
            advance()
    verdict = f"{len(faults)} of {len(cases)} cases FAILED" if faults else f"all {len(cases)} cases have the right bits"
    click.echo("\n".join((f"{device.id:10}{device.name} ({device.driver}): {verdict}", *faults)))
    return not faults
