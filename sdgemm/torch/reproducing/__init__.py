"""Implements sdgemm.torch.reproducible, a block in which torch's operations are replaced by reproducible ones.

block.py enters and leaves the block. Inside it, modes.py intercepts each operation and runs its rule, a function that
computes the same result reproducibly. table.py holds the rules, and says how to add one.
"""

# Importing the rules fills the table.
from . import (  # noqa: F401
    channel_norms,
    convolutions,
    distances,
    draws,
    elementwise,
    experts,
    layers,
    moves,
    products,
    reductions,
    sorting,
    windows,
)
from .block import reproducible

__all__ = ["reproducible"]
