"""Products of Dask arrays, with the same bits as on one machine. This is imported only when a call has a Dask array.

Dask schedules, spills and retries. This package cuts the result into tiles and k into pieces, and decides in which
order the pieces' sums are joined. product.py builds a product's graph. The statistics and `nearest` build theirs
from the other modules too.
"""
