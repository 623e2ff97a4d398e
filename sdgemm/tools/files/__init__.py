"""Reads and writes matrix files for the command line. This package is not part of the public API."""

from .delimited import Labels
from .layout import Answers
from .reading import FileMatrix, read_matrix
from .writing import check_output, open_outputs

__all__ = ["Answers", "FileMatrix", "Labels", "check_output", "open_outputs", "read_matrix"]
