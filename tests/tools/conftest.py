"""The fixture that the tests of the command line share."""

import sys

import pytest

from sdgemm.tools.cli import main


@pytest.fixture
def run_command(tmp_path, monkeypatch, capfd):
    """Return a function that runs `sdgemm LINE` in a temporary folder, and returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["sdgemm", *line.split()])
        with pytest.raises(SystemExit) as exit_:
            main()
        status = exit_.value.code or 0
        del exit_  # Its traceback would keep the command's files mapped, and Windows lets no one write to those.
        return status, *capfd.readouterr()

    return run
