"""sdgemm devices"""

import click

from ..core.errors import format_bytes
from ..runtime.discovery import devices


@click.command("devices")
def command() -> None:
    """List the usable devices, the best first."""
    for device in devices():
        facts = f"{device.compute_units} compute units, {format_bytes(device.memory)}, {device.driver}"
        click.echo(f"{device.id:10}{device.kind:5}{device.name} ({facts})")
