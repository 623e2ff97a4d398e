"""Checks the labels of a symmetric matrix, gives them to its factors, and names a column in a message."""

import sys
from typing import Any

import numpy as np

from ..arrays import kind_of_type
from ..arrays.axis_labels import by_position, labels_of
from ..calls.routine import COLUMNS, ROWS
from ..statistics.labels import ColumnLabels, columns_of, labelled


def column_name(index: int, labels: Any) -> str:
    """Return how a message names a column."""
    return f"column {index}" if labels is None else f"column {np.asarray(labels, object)[index]!r}"


def check_symmetric_labels(a: Any) -> None:
    """Refuse a square matrix that has one label in different places among its rows and its columns.

    Its triangle would be read as that of another matrix. Axes that share no label pass, since a table's rows are
    often only numbered.
    """
    labels = {} if type(a) is np.ndarray else labels_of(a)
    if len(labels) < 2:
        return
    rows = labels[ROWS].column(0).to_pylist() if kind_of_type(type(a)) == "Arrow" else labels[ROWS]
    columns = labels[COLUMNS]
    known = set(columns)
    for place, (row, column) in enumerate(zip(rows, columns, strict=True)):
        if row in known and row not in {column}:  # A set compares missing labels too, which == cannot.
            raise ValueError(
                f"a's row {place} is labelled {row!r}, and its column {place} is {column!r}. Put the rows in the order "
                f"of the columns{by_position('a')}"
            )


def with_variables_of(a: Any, vectors: Any) -> Any:
    """Return eigenvectors whose rows have the labels of a's columns, if that is a pandas or xarray object."""
    if type(a) is np.ndarray:
        return vectors
    variables = columns_of(a)
    if variables.kind == "xarray":  # A covariance's first dimension has the data's own name, with no suffix.
        variables = variables._replace(dimension=a.dims[0])
    return labelled(vectors, variables, ColumnLabels())


def with_axes_of(a: Any, result: Any) -> Any:
    """Return a result of a's shape with the labels of both of a's axes, if that is a pandas or xarray object."""
    kind = None if type(a) is np.ndarray else kind_of_type(type(a))
    if kind == "pandas":
        return sys.modules[kind].DataFrame(result, a.index, a.columns, copy=False)
    if kind == "xarray":
        return sys.modules[kind].DataArray(result, getattr(a, "coords", None), a.dims)
    return result
