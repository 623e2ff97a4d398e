"""The command line. Each command is the function `command` in the module of its name."""

import io
import signal
import sys
from importlib import import_module
from typing import NoReturn

import click

from ... import __version__
from ...core.errors import DeviceError

_COMMANDS = ("multiply", "accuracy", "bench", "tune", "devices", "verify")
_ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


class _Commands(click.Group):
    """A group that imports a command's module only when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def _sdgemm() -> None:
    """Multiply float32 matrices with float64 sums."""


def main() -> NoReturn:
    """Run the command line and exit. A user's mistake becomes one line on stderr, and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows has a legacy encoding, which lacks signs such as Σ. stderr escapes them by default.
        sys.stdout.reconfigure(errors="backslashreplace")
    for number in _ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # A signal that is ignored, as under nohup, stays ignored.
            signal.signal(number, _end)
    try:
        sys.exit(_sdgemm.main(prog_name="sdgemm", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        sys.exit(0)
    except click.Abort:
        _fail("interrupted", 130)
    except click.ClickException as error:
        _fail(error.format_message())
    except (TypeError, ValueError, MemoryError, OSError, DeviceError) as error:
        _fail(str(error) or type(error).__name__)


def _end(number: int, frame: object) -> NoReturn:
    """Handle a signal by raising SystemExit, so that half-written outputs are removed on the way out.

    Further signals are ignored, because a closing terminal sends its signal twice.
    """
    for ending in _ENDING_SIGNALS:
        signal.signal(ending, signal.SIG_IGN)
    sys.exit(128 + number)


def _fail(message: str, status: int = 2) -> NoReturn:
    click.echo(f"sdgemm: {' '.join(message.split())}", err=True)
    sys.exit(status)
