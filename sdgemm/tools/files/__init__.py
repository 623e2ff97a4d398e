"""Matrix files for the command line. Internal: not part of the public API."""

from .delimited import Labels
from .layout import Answers
from .reading import Matrix, read_matrix
from .writing import check_output, open_outputs

__all__ = ["Answers", "Labels", "Matrix", "check_output", "open_outputs", "read_matrix"]
