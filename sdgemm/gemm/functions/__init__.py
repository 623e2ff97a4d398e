"""The public products: sdgemm, matmul and int8_gemm, and explain, which shows a product's plan."""

from .int8_product import int8_gemm
from .plain_product import is_result_wide, matmul
from .scaled_product import Result, explain, sdgemm

__all__ = ["Result", "explain", "int8_gemm", "is_result_wide", "matmul", "sdgemm"]
