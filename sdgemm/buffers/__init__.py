"""GEMM on raw OpenCL buffers, with CLBlast's order of arguments and CD added at the end.

A, B and C hold float32, and CD holds float64. Offsets, leading dimensions and strides count elements, and not bytes.
No call waits for the queue: each starts after the events in `wait_for`, and returns the event of its last kernel.
"""

from .functions import gemm, gemm_batched, gemm_strided_batched, temp_buffer_size

__all__ = ["gemm", "gemm_batched", "gemm_strided_batched", "temp_buffer_size"]
