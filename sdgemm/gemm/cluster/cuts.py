"""Chooses how to cut a product into tasks: the result into tiles, and k into pieces. Nothing here needs Dask."""

from collections.abc import Callable, Sequence

from ...core.arithmetic import GROUP, ceil_div

Chunks = tuple[int, ...]  # the lengths of the parts into which one axis is cut
# This gives the bytes of a task's inputs and sums, from the shape of its tile and its length of k.
TaskBytes = Callable[[Sequence[int], int], int]


def choose_sizes(
    shape: Sequence[int], k: int, segment: int, task_bytes: TaskBytes, budget: int
) -> tuple[list[int], int]:
    """Return the largest tile, and then the longest piece of k, whose task fits in `budget` bytes.

    A piece is a segment times a power of 16, so that its product is exactly one partial sum of the summation order.
    """
    tile = list(shape)
    while max(tile) > 1 and task_bytes(tile, min(segment, k)) > budget:
        longest = tile.index(max(tile))
        tile[longest] = 1 << ((tile[longest] - 1).bit_length() - 1)  # This is the next lower power of two.
    piece = segment
    while piece < k and task_bytes(tile, min(piece * GROUP, k)) <= budget:
        piece *= GROUP
    return tile, piece


def pieces_of(k: int, piece: int) -> Chunks:
    """Return the lengths of the pieces into which k is cut. Only the last may be shorter than `piece`."""
    return tuple(min(piece, k - start) for start in range(0, k, piece))


def tiles_along(chunks: Chunks, longest: int) -> Chunks:
    """Return the lengths of the tiles along one axis, none above `longest`, given the caller's chunks along it.

    Long chunks are split and short ones merged. Tiles end where chunks do, so that less data moves.
    """
    tiles: list[int] = []
    for chunk in filter(None, chunks):
        if tiles and tiles[-1] + chunk <= longest:
            tiles[-1] += chunk
        else:
            tiles += pieces_of(chunk, ceil_div(chunk, ceil_div(chunk, longest)))
    return tuple(tiles)
