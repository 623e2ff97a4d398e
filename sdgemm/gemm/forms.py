"""The forms in which a product can read an operand. kernels/gemm/forms.cl defines each of them.

They speak of an operand's lines and of k, not of rows and columns, so that they hold when a product is transposed.
A line is a row of A or a column of B.
"""

from typing import NamedTuple

from ..calls.views import View

PLAIN = "plain"
SYMMETRIC = "symmetric"  # One triangle stands for both. The second array is the first one's transpose.
JOINED = "joined"  # The second array gives the first half of k, and the first array the rest.
ONES = "ones"  # Every element is 1, and the array is not read.
# A triangular operand has the elements from its diagonal on along k, or those up to it. A unit diagonal is not read.
AFTER, UNIT_AFTER, BEFORE, UNIT_BEFORE = TRIANGULAR = ("after", "unit_after", "before", "unit_before")

# In these, each factor is computed in float64 from an element x and the second array's element y.
CENTRED = "centred"  # x - y, where y depends on the line alone
SHIFTED = "shifted"  # x - y, where y depends on k alone
WEIGHTED = "weighted"  # x * y
PRESENT, MASKED, SQUARED = "present", "masked", "squared"  # 1, x - y and (x - y)², or 0 where x is NaN
COMPUTED = (CENTRED, WEIGHTED, SHIFTED, PRESENT, MASKED, SQUARED)


class Factor(NamedTuple):
    """One operand of a product, and how it is read."""

    view: View
    form: str = PLAIN
    conjugate: bool = False
    second: View | None = None  # the form's other array, which has the operand's shape
