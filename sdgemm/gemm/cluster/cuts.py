"""Where a product is cut into tasks: the result into tiles, and k into pieces. Nothing here needs Dask."""

from collections.abc import Callable, Sequence

from ...core.arithmetic import GROUP, ceil_div

Chunks = tuple[int, ...]
TaskBytes = Callable[[Sequence[int], int], int]  # of a task's inputs and sums, from its tile and its length of k


def choose_sizes(
    shape: Sequence[int], k: int, segment: int, task_bytes: TaskBytes, budget: int
) -> tuple[list[int], int]:
    """The largest tile, and then the longest piece of k, whose task fits the budget.

    A piece is a segment times a power of 16, so that its product is exactly one of the order's partial sums.
    """
    tile = list(shape)
    while max(tile) > 1 and task_bytes(tile, min(segment, k)) > budget:
        longest = tile.index(max(tile))
        tile[longest] = 1 << ((tile[longest] - 1).bit_length() - 1)  # the next lower power of two
    piece = segment
    while piece < k and task_bytes(tile, min(piece * GROUP, k)) <= budget:
        piece *= GROUP
    return tile, piece


def pieces_of(k: int, piece: int) -> Chunks:
    return tuple(min(piece, k - start) for start in range(0, k, piece))


def tiles_along(chunks: Chunks, longest: int) -> Chunks:
    """Splits long chunks and merges short ones. Tiles end where the caller's chunks do, so that less data moves."""
    tiles: list[int] = []
    for chunk in filter(None, chunks):
        if tiles and tiles[-1] + chunk <= longest:
            tiles[-1] += chunk
        else:
            tiles += pieces_of(chunk, ceil_div(chunk, ceil_div(chunk, longest)))
    return tuple(tiles)
