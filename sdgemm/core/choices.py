"""The words that the public functions take for their modes and flags."""

from typing import Literal, get_args

from .errors import check_choice

Mode = Literal["float-product", "double-product", "float-block", "correctly-rounded"]
Missing = Literal["propagate", "pairwise"]
Outputs = Literal["both", "cd", "c"]
Side = Literal["left", "right"]
Uplo = Literal["upper", "lower"]
Trans = Literal["n", "t", "c"]
Diag = Literal["non-unit", "unit"]
Order = Literal["row", "col"]
Metric = Literal["sqeuclidean", "euclidean", "inner-product", "cosine"]

_FLAGS = {"side": Side, "uplo": Uplo, "diag": Diag, "layout": Order, "trans": Trans, "trans_a": Trans, "trans_b": Trans}
_FLAG_CHOICES = {name: get_args(choices) for name, choices in _FLAGS.items()}


def check_flags(**flags: str) -> None:
    """Raise an error unless each of BLAS's flags, given by its name, has one of its values."""
    for name, value in flags.items():
        check_choice(name, value, _FLAG_CHOICES[name])
