"""Implements sdgemm.torch.reproducible, a block in which torch's operations are replaced by reproducible ones.

block.py enters and leaves the block. Inside it, modes.py intercepts each operation and runs its rule, a function that
computes the same result reproducibly. table.py holds the rules, and says how to add one.
"""

from . import (  # noqa: F401  # Importing them fills the table.
    channel_norms,
    elementwise,
    layers,
    moves,
    products,
    reductions,
    windows,
)
from . import elementwise, layers, moves, products, reductions  # noqa: F401  # Importing them fills the table.
from . import distances, draws, experts, sorting  # noqa: F401
# Importing the rules fills the table.
from . import distances, draws, elementwise, experts, layers, moves, products, reductions, sorting  # noqa: F401
from . import convolutions, elementwise, layers, moves, products, reductions  # noqa: F401  # They fill the table.
from .block import reproducible

__all__ = ["reproducible"]
