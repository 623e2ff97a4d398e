"""The kernels of the factorisations and solvers, other than their products (kernels/linalg)."""

KERNELS = ()
