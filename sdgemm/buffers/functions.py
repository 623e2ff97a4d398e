"""The public functions of sdgemm.buffers. call.py checks their arguments and runs them."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from ..core.choices import Mode, Order, Trans
from .arrays import Matrices
from .call import BufferCall

# This is how pyopencl declares an Array's `data`, which callers pass. Shared virtual memory is refused at run time.
Buffer: TypeAlias = "cl.MemoryObjectHolder | cl.SVMPointer | None"
Events: TypeAlias = Sequence[cl.Event] | cl.Event | None
Factors: TypeAlias = Sequence[float] | NDArray[np.floating[Any] | np.integer[Any]]
Offsets: TypeAlias = Sequence[int] | NDArray[np.integer[Any]]


# fmt: off
def gemm(
    queue: cl.CommandQueue, layout: Order, trans_a: Trans, trans_b: Trans, m: int, n: int, k: int,
    alpha: float, a: Buffer, a_offset: int, a_ld: int, b: Buffer, b_offset: int, b_ld: int,
    beta: float, c: Buffer, c_offset: int, c_ld: int, cd: Buffer, cd_offset: int, cd_ld: int,
    *, mode: Mode = "float-product", temp_buffer: Buffer = None, wait_for: Events = None,
) -> cl.Event:
    """Enqueue `CD = alpha * op(A) @ op(B) + beta * CD` with float64 sums, and `C = float32(CD)`.

    Parameters
    ----------
    queue : pyopencl.CommandQueue
        The queue for the work, which may be out of order. Every buffer and event must belong to its context.
    layout : "row" or "col"
        Whether the matrices are stored by rows or by columns.
    trans_a, trans_b : "n", "t" or "c"
        Whether op(A), and op(B), is the stored matrix ("n") or its transpose ("t" or "c").
    m, n, k : int
        The sizes, each 0 or more: op(A) is m x k, op(B) is k x n, and C and CD are m x n.
    alpha : float
        The factor of the product, taken as float64. If it is 0, A and B are not read.
    beta : float
        The factor of the old CD, taken as float64. If it is 0, CD is not read.
    a, b : pyopencl.Buffer
        The float32 elements of A and of B, such as a pyopencl array's `data`.
    c : pyopencl.Buffer or None
        The float32 elements of C, which are only written. Pass None to compute only CD.
    cd : pyopencl.Buffer or None
        The float64 elements of CD. Pass None to compute only C, which is possible only where beta is 0.
    a_offset, b_offset, c_offset, cd_offset : int
        The index of that matrix's first element in its buffer.
    a_ld, b_ld, c_ld, cd_ld : int
        That matrix's leading dimension: the elements from one stored row to the next, or with `layout="col"` from one
        column to the next. It is at least the length of such a row or column.
    mode : {"float-product", "double-product", "float-block", "correctly-rounded"}, default "float-product"
        The arithmetic, as in `sdgemm.sdgemm`. Choose "double-product" unless you must match `c += (double)(a*b)`.
    temp_buffer : pyopencl.Buffer, optional
        Working memory of at least `temp_buffer_size` bytes. With it, the call allocates nothing.
    wait_for : sequence of pyopencl.Event, optional
        Events that must be complete before the work starts.

    Returns
    -------
    pyopencl.Event
        The event of the last kernel. The results are ready once it is complete.

    Raises
    ------
    TypeError
        The queue, a buffer or an event is not pyopencl's, a size is not an integer, or a factor is not a real number.
    ValueError
        A flag is unknown, a leading dimension or a buffer is too small, a buffer is of another context or forbids its
        use, an output overlaps itself or another argument, or an output that is needed is None. Nothing is enqueued.
    DeviceError
        The queue's device is not usable, or it fails.

    Examples
    --------
    CD keeps the last digit of 4096² + 1, which C has no room for.

    >>> import numpy as np
    >>> import pyopencl as cl
    >>> from pyopencl.array import to_device
    >>> from sdgemm import buffers
    >>> queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    >>> a = to_device(queue, np.float32([4096, 1]))
    >>> c, cd = to_device(queue, np.float32([0])), to_device(queue, np.float64([0]))
    >>> event = buffers.gemm(
    ...     queue, "row", "n", "t", 1, 1, 2,
    ...     1.0, a.data, 0, 2, a.data, 0, 2,
    ...     0.0, c.data, 0, 1, cd.data, 0, 1, mode="double-product",
    ... )
    >>> event.wait()
    >>> cd.get().tolist(), c.get().tolist()
    ([16777217.0], [16777216.0])
    """
    return gemm_strided_batched(
        queue, layout, trans_a, trans_b, m, n, k,
        alpha, a, a_offset, a_ld, 0, b, b_offset, b_ld, 0,
        beta, c, c_offset, c_ld, 0, cd, cd_offset, cd_ld, 0, 1,
        mode=mode, temp_buffer=temp_buffer, wait_for=wait_for,
    )


def gemm_strided_batched(
    queue: cl.CommandQueue, layout: Order, trans_a: Trans, trans_b: Trans, m: int, n: int, k: int,
    alpha: float, a: Buffer, a_offset: int, a_ld: int, a_stride: int,
    b: Buffer, b_offset: int, b_ld: int, b_stride: int,
    beta: float, c: Buffer, c_offset: int, c_ld: int, c_stride: int,
    cd: Buffer, cd_offset: int, cd_ld: int, cd_stride: int, batch_count: int,
    *, mode: Mode = "float-product", temp_buffer: Buffer = None, wait_for: Events = None,
) -> cl.Event:
    """Enqueue `gemm` for a batch of products whose matrices lie a fixed stride apart.

    The whole batch is one sequence of launches, and not a loop of calls.

    Parameters
    ----------
    queue : pyopencl.CommandQueue
        The queue for the work, which may be out of order. Every buffer and event must belong to its context.
    layout : "row" or "col"
        Whether the matrices are stored by rows or by columns.
    trans_a, trans_b : "n", "t" or "c"
        Whether op(A), and op(B), is the stored matrix ("n") or its transpose ("t" or "c").
    m, n, k : int
        The sizes, each 0 or more: op(A) is m x k, op(B) is k x n, and C and CD are m x n.
    alpha : float
        The factor of the product, taken as float64. If it is 0, A and B are not read.
    beta : float
        The factor of the old CD, taken as float64. If it is 0, CD is not read.
    a, b : pyopencl.Buffer
        The float32 elements of A and of B, such as a pyopencl array's `data`.
    c : pyopencl.Buffer or None
        The float32 elements of C, which are only written. Pass None to compute only CD.
    cd : pyopencl.Buffer or None
        The float64 elements of CD. Pass None to compute only C, which is possible only where beta is 0.
    a_offset, b_offset, c_offset, cd_offset : int
        The index in its buffer of the first element of the first product's matrix.
    a_ld, b_ld, c_ld, cd_ld : int
        That matrix's leading dimension: the elements from one stored row to the next, or with `layout="col"` from one
        column to the next. It is at least the length of such a row or column.
    a_stride, b_stride, c_stride, cd_stride : int
        The elements from one product's matrix to the next one's. That of A or B may be 0, so that every product shares
        that matrix.
    batch_count : int
        The number of products, which may be 0.
    mode : {"float-product", "double-product", "float-block", "correctly-rounded"}, default "float-product"
        The arithmetic, as in `sdgemm.sdgemm`. Choose "double-product" unless you must match `c += (double)(a*b)`.
    temp_buffer : pyopencl.Buffer, optional
        Working memory of at least `temp_buffer_size` bytes. With it, the call allocates nothing.
    wait_for : sequence of pyopencl.Event, optional
        Events that must be complete before the work starts.

    Returns
    -------
    pyopencl.Event
        The event of the last kernel. The results are ready once it is complete.

    Raises
    ------
    TypeError
        The queue, a buffer or an event is not pyopencl's, a size is not an integer, or a factor is not a real number.
    ValueError
        A flag is unknown, a leading dimension or a buffer is too small, a buffer is of another context or forbids its
        use, an output overlaps itself or another argument, or an output that is needed is None. Nothing is enqueued.
    DeviceError
        The queue's device is not usable, or it fails.

    Examples
    --------
    Three rows of A each meet the same column B, whose stride is 0. No C is wanted.

    >>> import numpy as np
    >>> import pyopencl as cl
    >>> from pyopencl.array import to_device
    >>> from sdgemm import buffers
    >>> queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    >>> a, b = to_device(queue, np.float32([1, 2, 3, 4, 5, 6])), to_device(queue, np.float32([10, 1]))
    >>> cd = to_device(queue, np.zeros(3))
    >>> event = buffers.gemm_strided_batched(
    ...     queue, "row", "n", "n", 1, 1, 2,
    ...     1.0, a.data, 0, 2, 2, b.data, 0, 1, 0,
    ...     0.0, None, 0, 1, 1, cd.data, 0, 1, 1, 3, mode="double-product",
    ... )
    >>> event.wait()
    >>> cd.get().tolist()
    [12.0, 34.0, 56.0]
    """
    call = BufferCall(queue, layout, trans_a, trans_b, m, n, k, batch_count, mode, wait_for)
    return call.run_strided(alpha, beta, temp_buffer, {
        "a": Matrices(a, a_offset, a_ld, a_stride),
        "b": Matrices(b, b_offset, b_ld, b_stride),
        "cd": Matrices(cd, cd_offset, cd_ld, cd_stride),
        "c": Matrices(c, c_offset, c_ld, c_stride),
    })


def gemm_batched(
    queue: cl.CommandQueue, layout: Order, trans_a: Trans, trans_b: Trans, m: int, n: int, k: int,
    alphas: Factors, a: Buffer, a_offsets: Offsets, a_ld: int, b: Buffer, b_offsets: Offsets, b_ld: int,
    betas: Factors, c: Buffer, c_offsets: Offsets, c_ld: int, cd: Buffer, cd_offsets: Offsets, cd_ld: int,
    batch_count: int,
    *, mode: Mode = "float-product", temp_buffer: Buffer = None, wait_for: Events = None,
) -> cl.Event:
    """Enqueue `gemm` for a batch of products, each with its own factors and offsets.

    The whole batch is one sequence of launches, and not a loop of calls.

    Parameters
    ----------
    queue : pyopencl.CommandQueue
        The queue for the work, which may be out of order. Every buffer and event must belong to its context.
    layout : "row" or "col"
        Whether the matrices are stored by rows or by columns.
    trans_a, trans_b : "n", "t" or "c"
        Whether op(A), and op(B), is the stored matrix ("n") or its transpose ("t" or "c").
    m, n, k : int
        The sizes, each 0 or more: op(A) is m x k, op(B) is k x n, and C and CD are m x n.
    alphas, betas : sequence of float of length batch_count
        Each product's factors of `op(A) @ op(B)` and of CD, taken as float64.
    a, b : pyopencl.Buffer
        The float32 elements of A and of B, such as a pyopencl array's `data`.
    c : pyopencl.Buffer or None
        The float32 elements of C, which are only written. Pass None to compute only CD.
    cd : pyopencl.Buffer or None
        The float64 elements of CD. Pass None to compute only C, which is possible only where beta is 0.
    a_offsets, b_offsets, c_offsets, cd_offsets : sequence of int of length batch_count
        For each product, the index in its buffer of that matrix's first element. Products may share an A or a B.
    a_ld, b_ld, c_ld, cd_ld : int
        That matrix's leading dimension: the elements from one stored row to the next, or with `layout="col"` from one
        column to the next. It is at least the length of such a row or column.
    batch_count : int
        The number of products, which may be 0.
    mode : {"float-product", "double-product", "float-block", "correctly-rounded"}, default "float-product"
        The arithmetic, as in `sdgemm.sdgemm`. Choose "double-product" unless you must match `c += (double)(a*b)`.
    temp_buffer : pyopencl.Buffer, optional
        Working memory of at least `temp_buffer_size` bytes. With it, the call allocates nothing.
    wait_for : sequence of pyopencl.Event, optional
        Events that must be complete before the work starts.

    Returns
    -------
    pyopencl.Event
        The event of the last kernel. The results are ready once it is complete.

    Raises
    ------
    TypeError
        The queue, a buffer or an event is not pyopencl's, a size is not an integer, or a factor is not a real number.
    ValueError
        A flag is unknown, a sequence has the wrong length, a leading dimension or a buffer is too small, a buffer is of
        another context or forbids its use, an output overlaps itself or another argument, or an output that is needed
        is None. Nothing is enqueued.
    DeviceError
        The queue's device is not usable, or it fails.

    Examples
    --------
    The first product takes A's second row and replaces its CD. The second takes the first row, and subtracts from its
    CD.

    >>> import numpy as np
    >>> import pyopencl as cl
    >>> from pyopencl.array import to_device
    >>> from sdgemm import buffers
    >>> queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    >>> a, b = to_device(queue, np.float32([1, 2, 3, 4])), to_device(queue, np.float32([10, 1]))
    >>> cd = to_device(queue, np.float64([100, 100]))
    >>> event = buffers.gemm_batched(
    ...     queue, "row", "n", "n", 1, 1, 2,
    ...     [1.0, -1.0], a.data, [2, 0], 2, b.data, [0, 0], 1,
    ...     [0.0, 1.0], None, [0, 0], 1, cd.data, [0, 1], 1, 2, mode="double-product",
    ... )
    >>> event.wait()
    >>> cd.get().tolist()
    [34.0, 88.0]
    """
    call = BufferCall(queue, layout, trans_a, trans_b, m, n, k, batch_count, mode, wait_for)
    return call.run_listed(alphas, betas, temp_buffer, {
        "a": Matrices(a, a_offsets, a_ld),
        "b": Matrices(b, b_offsets, b_ld),
        "cd": Matrices(cd, cd_offsets, cd_ld),
        "c": Matrices(c, c_offsets, c_ld),
    })


def temp_buffer_size(
    queue: cl.CommandQueue, layout: Order, trans_a: Trans, trans_b: Trans, m: int, n: int, k: int,
    a_offset: int = 0, a_ld: int = 0, b_offset: int = 0, b_ld: int = 0,
    c_offset: int = 0, c_ld: int = 0, cd_offset: int = 0, cd_ld: int = 0,
    *, batch_count: int = 1, mode: Mode = "float-product",
) -> int:
    """Return the bytes that the `temp_buffer` of such a call needs.

    The size suffices for `gemm`, `gemm_batched` and `gemm_strided_batched`, with any offsets, leading dimensions,
    strides and factors. It does not depend on the memory that is free, but running `sdgemm tune` may change it.

    Parameters
    ----------
    queue : pyopencl.CommandQueue
        A queue on the device that will do the work.
    layout : "row" or "col"
        Whether the matrices are stored by rows or by columns.
    trans_a, trans_b : "n", "t" or "c"
        Whether op(A), and op(B), is the stored matrix ("n") or its transpose ("t" or "c").
    m, n, k : int
        The sizes, each 0 or more: op(A) is m x k, op(B) is k x n, and C and CD are m x n.
    a_offset, a_ld, b_offset, b_ld, c_offset, c_ld, cd_offset, cd_ld : int, default 0
        These are ignored. They are taken because CLBlast's `GemmTempBufferSize` takes them.
    batch_count : int, default 1
        The number of products in the batch.
    mode : {"float-product", "double-product", "float-block", "correctly-rounded"}, default "float-product"
        The mode of the call.

    Returns
    -------
    int
        The size in bytes. It may be 0, in which case pass no `temp_buffer`, since OpenCL has no empty buffers.

    Raises
    ------
    TypeError
        The queue is not pyopencl's, or a size is not an integer.
    ValueError
        A flag is unknown, or a size is negative.
    DeviceError
        The queue's device is not usable.

    Examples
    --------
    Allocate the working memory once, and pass it to every call of that shape.

    >>> import numpy as np
    >>> import pyopencl as cl
    >>> from pyopencl.array import to_device
    >>> from sdgemm import buffers
    >>> queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    >>> problem = queue, "row", "n", "t", 1, 1, 100_000
    >>> size = buffers.temp_buffer_size(*problem, mode="double-product")
    >>> temp = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size) if size else None
    >>> a, cd = to_device(queue, np.ones(100_000, np.float32)), to_device(queue, np.zeros(1))
    >>> event = buffers.gemm(
    ...     *problem, 1.0, a.data, 0, 100_000, a.data, 0, 100_000,
    ...     0.0, None, 0, 1, cd.data, 0, 1, mode="double-product", temp_buffer=temp,
    ... )
    >>> event.wait()
    >>> cd.get().tolist()
    [100000.0]
    """
    return BufferCall(queue, layout, trans_a, trans_b, m, n, k, batch_count, mode, None).temp_size()
# fmt: on
