"""The four functions of linalg treat labels, masks and `progress` alike."""

import numpy as np
import pytest

from sdgemm.linalg import cholesky, eigh, lstsq, solve
from tests.support.bits import assert_same_bits

MATRIX, SIDES = np.array([[4.0, 1, 0], [1, 5, 2], [0, 2, 9]]), np.array([[1.0, 2], [3, 4], [5, 7]])
NAMES = ["age", "height", "mass"]
CALLS = [cholesky, eigh, lambda a, **more: solve(a, [1, 2, 3], **more), lambda a, **more: lstsq(a, [1, 2, 3], **more)]


@pytest.mark.needs("pandas")
def test_results_keep_the_labels_of_a_data_frame():
    import pandas as pd

    a, b = pd.DataFrame(MATRIX, NAMES, NAMES), pd.DataFrame(SIDES, NAMES, ["p", "q"])
    assert cholesky(a).equals(pd.DataFrame(cholesky(MATRIX), NAMES, NAMES))
    assert solve(a, b).equals(pd.DataFrame(solve(MATRIX, SIDES), NAMES, b.columns))
    assert solve(a, SIDES[:, 0]).equals(pd.Series(solve(MATRIX, SIDES[:, 0]), NAMES))
    assert eigh(a).eigenvectors.equals(pd.DataFrame(eigh(MATRIX).eigenvectors, NAMES))
    assert lstsq(a, b, ridge=1).residuals.equals(pd.Series(lstsq(MATRIX, SIDES, ridge=1).residuals, b.columns))
    assert lstsq(a, b).residuals.shape == (0,)


@pytest.mark.needs("xarray")
def test_results_keep_the_coordinates_of_an_xarray_array():
    import xarray as xr

    a = xr.DataArray(MATRIX, {"row": NAMES, "column": NAMES}, ("row", "column"))
    assert cholesky(a).identical(a.copy(data=cholesky(MATRIX)))
    assert_same_bits(cholesky(a.variable).values, cholesky(MATRIX))
    assert solve(a, SIDES[:, 0]).sel(column="mass") == solve(MATRIX, SIDES[:, 0])[2]
    assert_same_bits(eigh(a).eigenvectors.sel(row="age").values, eigh(MATRIX).eigenvectors[0])


@pytest.mark.needs("pandas")
@pytest.mark.parametrize("function", [cholesky, eigh])
def test_a_symmetric_matrix_must_have_its_labels_in_one_order(function):
    import pandas as pd

    with pytest.raises(ValueError, match="row 0 is labelled 'mass', and its column 0 is 'age'"):
        function(pd.DataFrame(MATRIX, NAMES, NAMES)[::-1])
    function(pd.DataFrame(MATRIX, columns=NAMES))  # Rows that are only numbered contradict nothing.


@pytest.mark.needs("pandas")
@pytest.mark.needs("pyarrow")
def test_an_arrow_index_must_be_in_the_order_of_the_columns():
    import pandas as pd
    import pyarrow as pa

    with pytest.raises(ValueError, match="row 0 is labelled 'mass'"):
        eigh(pa.Table.from_pandas(pd.DataFrame(MATRIX, NAMES, NAMES)[::-1]))


@pytest.mark.needs("pandas")
@pytest.mark.parametrize("function", [x for x in CALLS if x is not eigh])
def test_a_refusal_names_the_column_by_its_label(function):
    import pandas as pd

    with pytest.raises(np.linalg.LinAlgError, match="column 'height'"):
        function(pd.DataFrame(np.diag([1.0, 0, 1]), NAMES, NAMES))


@pytest.mark.parametrize("function", CALLS)
def test_progress_shows_a_bar(function, capsys):
    function(MATRIX, progress=True)
    assert "100%" in capsys.readouterr().err


def test_masked_rows_are_to_be_left_out_of_a_fit_and_not_filled():
    with pytest.raises(TypeError, match=r"b is a masked array.* weight of 0"):
        lstsq(MATRIX, np.ma.masked_equal([1, 2, 3], 2))
