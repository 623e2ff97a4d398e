"""Calls on pyopencl arrays whose buffers end where their elements do."""

import ctypes

import numpy as np
import pyopencl as cl
import pyopencl.array
from numpy.lib.array_utils import byte_bounds

from sdgemm import sdgemm


def on_device(queue, x):
    """Keeps the strides, so that a step past the first or the last element leaves the buffer."""
    low, high = byte_bounds(x)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffer = cl.Buffer(queue.context, flags, hostbuf=ctypes.string_at(low, high - low))
    return cl.array.Array(queue, x.shape, x.dtype, strides=x.strides, data=buffer, offset=x.ctypes.data - low)


def on_host(x):
    raw = np.empty(x.base_data.size, np.uint8)
    cl.enqueue_copy(x.queue, raw, x.base_data, wait_for=x.events)
    return np.ndarray(x.shape, x.dtype, raw, x.offset, x.strides)


def multiply_in(context, a, b, alpha, beta, cd, **options):
    """CD and C as numpy arrays, from the kernels that are compiled for `context`."""
    queue = cl.CommandQueue(context)  # An old queue would bring an old workspace, larger than is needed.
    x, y, old = (on_device(queue, array) for array in (a, b, cd))
    return [on_host(result) for result in sdgemm(x, y, alpha, beta, old, **options)]
