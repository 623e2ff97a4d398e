"""Products of Dask arrays, with the bits of one machine. It is imported only when a Dask array turns up.

Dask schedules, spills and retries. This package decides where k is cut, and in which order the pieces are joined.
product.py builds a product's graph, and the other modules serve the features' graphs too.
"""
