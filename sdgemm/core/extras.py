"""Words the advice to install one of the package's extras, so that every message gives it alike."""

from typing import Literal


def install_advice(extra: Literal["cuda", "dask", "plots", "pocl"]) -> str:
    """Return the command that installs an extra. Its double quotes suit every shell, Windows' too."""
    return f'pip install "sdgemm[{extra}]"'
