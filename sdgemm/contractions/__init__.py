"""Contractions over any axes.

functions.py has the public einsum and tensordot, and notation.py reads their subscripts and axes. steps.py says which
products a contraction takes. routine.py records them for one machine, and cluster.py for Dask.
"""

from .functions import einsum, scalar_array, tensordot

__all__ = ["einsum", "scalar_array", "tensordot"]
