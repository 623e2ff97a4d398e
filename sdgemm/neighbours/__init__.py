"""Distances between rows, and exact nearest neighbours.

functions.py has sqdist and nearest, distances.py and search.py their routines, and cluster.py the Dask graph.
"""

from .functions import Neighbours, nearest, sqdist

__all__ = ["Neighbours", "nearest", "sqdist"]
