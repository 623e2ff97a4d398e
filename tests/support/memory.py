"""How much memory a call takes."""

import tracemalloc

from sdgemm.calls.staging import release_memory


def peak_of(call, device):
    """All the CPU's working memory comes from numpy, which tracemalloc sees."""
    call()
    release_memory(device)
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
