"""The solutions. Students never get this package."""

from reference_triton.attention import triton_attention
from reference_triton.custom_op import triton_add_rmsnorm
from reference_triton.gemm import triton_matmul
from reference_triton.softmax import triton_softmax

__all__ = ["triton_add_rmsnorm", "triton_attention", "triton_matmul", "triton_softmax"]
