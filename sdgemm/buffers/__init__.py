"""GEMM on raw OpenCL buffers, with CLBlast's order of arguments and CD added at the end.

`layout` is "row" or "col", and a transpose "n", "t" or "c". Offsets, leading dimensions and strides count
elements. A, B and C hold float32 and CD float64; `c` or `cd` may be None, and beta != 0 needs `cd`.
No call blocks: each returns the event of its last kernel, and starts after the events in `wait_for`.
With a `temp_buffer` of `temp_buffer_size` bytes, nothing is allocated.
"""

from collections.abc import Sequence
from typing import Any

from ..core.choices import Mode, Order, Trans
from .arrays import Matrices
from .call import BufferCall

__all__ = ["gemm", "gemm_batched", "gemm_strided_batched", "temp_buffer_size"]


# fmt: off
def gemm(
    queue: Any, layout: Order, trans_a: Trans, trans_b: Trans, m: int, n: int, k: int,
    alpha: float, a: Any, a_offset: int, a_ld: int, b: Any, b_offset: int, b_ld: int,
    beta: float, c: Any, c_offset: int, c_ld: int, cd: Any, cd_offset: int, cd_ld: int,
    *, mode: Mode = "float-product", temp_buffer: Any = None, wait_for: Sequence[Any] | None = None,
) -> Any:
    """Enqueue CD = alpha * op(A) @ op(B) + beta * CD and C = float32(CD), and return the last kernel's event."""
    return gemm_strided_batched(
        queue, layout, trans_a, trans_b, m, n, k,
        alpha, a, a_offset, a_ld, 0, b, b_offset, b_ld, 0,
        beta, c, c_offset, c_ld, 0, cd, cd_offset, cd_ld, 0, 1,
        mode=mode, temp_buffer=temp_buffer, wait_for=wait_for,
    )


def gemm_strided_batched(
    queue: Any, layout: Order, trans_a: Trans, trans_b: Trans, m: int, n: int, k: int,
    alpha: float, a: Any, a_offset: int, a_ld: int, a_stride: int, b: Any, b_offset: int, b_ld: int, b_stride: int,
    beta: float, c: Any, c_offset: int, c_ld: int, c_stride: int, cd: Any, cd_offset: int, cd_ld: int, cd_stride: int,
    batch_count: int,
    *, mode: Mode = "float-product", temp_buffer: Any = None, wait_for: Sequence[Any] | None = None,
) -> Any:
    """Enqueue `batch_count` products whose matrices are a stride apart, and return the last kernel's event.

    The stride of A or B may be 0, so that every product shares that matrix.
    """
    call = BufferCall(queue, layout, trans_a, trans_b, m, n, k, batch_count, mode, wait_for)
    return call.run_strided(alpha, beta, temp_buffer, {
        "a": Matrices(a, a_offset, a_ld, a_stride),
        "b": Matrices(b, b_offset, b_ld, b_stride),
        "cd": Matrices(cd, cd_offset, cd_ld, cd_stride),
        "c": Matrices(c, c_offset, c_ld, c_stride),
    })


def gemm_batched(
    queue: Any, layout: Order, trans_a: Trans, trans_b: Trans, m: int, n: int, k: int,
    alphas: Sequence[float], a: Any, a_offsets: Sequence[int], a_ld: int, b: Any, b_offsets: Sequence[int], b_ld: int,
    betas: Sequence[float], c: Any, c_offsets: Sequence[int], c_ld: int, cd: Any, cd_offsets: Sequence[int], cd_ld: int,
    batch_count: int,
    *, mode: Mode = "float-product", temp_buffer: Any = None, wait_for: Sequence[Any] | None = None,
) -> Any:
    """Enqueue `batch_count` products, each with its own alpha, beta and offsets, and return the last kernel's event."""
    call = BufferCall(queue, layout, trans_a, trans_b, m, n, k, batch_count, mode, wait_for)
    return call.run_listed(alphas, betas, temp_buffer, {
        "a": Matrices(a, a_offsets, a_ld),
        "b": Matrices(b, b_offsets, b_ld),
        "cd": Matrices(cd, cd_offsets, cd_ld),
        "c": Matrices(c, c_offsets, c_ld),
    })


def temp_buffer_size(
    queue: Any, layout: Order, trans_a: Trans, trans_b: Trans, m: int, n: int, k: int,
    a_offset: int = 0, a_ld: int = 0, b_offset: int = 0, b_ld: int = 0,
    c_offset: int = 0, c_ld: int = 0, cd_offset: int = 0, cd_ld: int = 0,
    *, batch_count: int = 1, mode: Mode = "float-product",
) -> int:
    """Return the bytes of `temp_buffer` that such a call needs, in any of the three functions. It may be 0.

    The offsets and leading dimensions do not affect it. They are taken because CLBlast's function takes them.
    """
    return BufferCall(queue, layout, trans_a, trans_b, m, n, k, batch_count, mode, None).temp_size()
# fmt: on
