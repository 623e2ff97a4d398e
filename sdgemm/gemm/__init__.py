"""The matrix product, on which everything else in the library is built. CD is its float64 result, and C is
that rounded to float32.

functions/, routine.py     the public functions, and the checks of their arguments
operation.py               `multiply`, by which any routine records a product
problem.py, forms.py       a product's shape and strides, and the ways in which an operand can be read
planning/                  chooses a kernel family, cuts the work into steps, and joins sums in the promised order
families/                  one module for each family of kernels
job.py, fields.py          the arguments of one launch
correct_rounding.py        the launches of a correctly-rounded product, from first to last
cluster/                   the Dask graph
"""
