"""The `sdgemm devices` command, which lists the devices that sdgemm can use."""

import click

from ...core.errors import format_bytes
from ...runtime.discovery import devices, unusable


@click.command("devices")
def command() -> None:
    """List the usable devices, the best first, and say why any other is not."""
    for device in devices():
        facts = f"{device.compute_units} compute units, {format_bytes(device.memory)}, {device.driver}"
        click.echo(f"{device.id:10}{device.kind:5}{device.name} ({facts})")
    for reason in unusable():
        click.echo(f"Not usable: {reason}")
