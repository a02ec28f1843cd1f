"""Add + RMSNorm. Each direction moves four matrices through memory, the fewest possible."""

import math
from typing import Any

import torch
import triton
import triton.language as tl

from reference_triton.layout import aligned, cdiv, gpu, vector_size

# Above this width, the backward pass cannot keep a whole row of each input in registers.
WIDEST_KEPT = 8192


@triton.jit
def forward_kernel(
    x_ptr,
    residual_ptr,
    weight_ptr,
    y_ptr,
    h_ptr,
    rstd_ptr,
    n_rows,
    n_units,
    eps,
    UNIT: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
):
    # Triton only notices multiples of 16. Passing the width as a product shows it that rows of
    # 3,000 are aligned too.
    n_cols = n_units * UNIT
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    cols = tl.arange(0, BLOCK)[None, :]
    offsets, mask = rows * n_cols + cols, (rows < n_rows) & (cols < n_cols)
    x = tl.load(x_ptr + offsets, mask=mask, other=0.0).to(tl.float32)
    h = x + tl.load(residual_ptr + offsets, mask=mask, other=0.0).to(tl.float32)
    weight = tl.load(weight_ptr + cols, mask=cols < n_cols, other=0.0)
    # The backward pass sees only the rounded h, so the norm uses that too.
    h = h.to(h_ptr.dtype.element_ty)
    tl.store(h_ptr + offsets, h, mask=mask)
    h = h.to(tl.float32)
    rstd = tl.rsqrt(tl.sum(h * h, axis=1, keep_dims=True) / n_cols + eps)
    tl.store(rstd_ptr + rows, rstd, mask=rows < n_rows)
    tl.store(y_ptr + offsets, h * rstd * weight.to(tl.float32), mask=mask)


@triton.jit
def backward_kernel(
    grad_y_ptr,
    grad_h_ptr,
    h_ptr,
    weight_ptr,
    rstd_ptr,
    grad_x_ptr,
    partials_ptr,
    n_rows,
    n_units,
    UNIT: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
    STAGES: tl.constexpr,
):
    """With n = h * rstd and g = grad_y * weight, grad_x = rstd * (g - n * mean(g * n)) + grad_h.

    A program walks over many rows and keeps its part of grad_weight = sum(grad_y * n) in registers.
    """
    pid, n_cols = tl.program_id(0), n_units * UNIT
    cols = tl.arange(0, BLOCK)[None, :]
    weight = tl.load(weight_ptr + cols, mask=cols < n_cols, other=0.0).to(tl.float32)
    grad_weight = tl.zeros((ROWS, BLOCK), tl.float32)
    for first in tl.range(pid * ROWS, n_rows, tl.num_programs(0) * ROWS, num_stages=STAGES):
        rows = tl.cast(first, tl.int64) + tl.arange(0, ROWS)[:, None]
        offsets, mask = rows * n_cols + cols, (rows < n_rows) & (cols < n_cols)
        rstd = tl.load(rstd_ptr + rows, mask=rows < n_rows, other=0.0)
        n = tl.load(h_ptr + offsets, mask=mask, other=0.0) * rstd
        grad_y = tl.load(grad_y_ptr + offsets, mask=mask, other=0.0).to(tl.float32)
        grad_h = tl.load(grad_h_ptr + offsets, mask=mask, other=0.0)
        g = grad_y * weight
        mean = tl.sum(g * n, axis=1, keep_dims=True) / n_cols
        tl.store(grad_x_ptr + offsets, rstd * (g - n * mean) + grad_h, mask=mask)
        grad_weight += grad_y * n
    total = tl.sum(grad_weight, axis=0, keep_dims=True)
    tl.store(partials_ptr + pid * n_cols + cols, total, mask=cols < n_cols)


@triton.jit
def wide_backward_kernel(
    grad_y_ptr,
    grad_h_ptr,
    h_ptr,
    weight_ptr,
    rstd_ptr,
    grad_x_ptr,
    partials_ptr,
    n_rows,
    n_units,
    UNIT: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """The same, with a row read again from the cache after its mean, rather than spilled."""
    pid, n_cols = tl.program_id(0), n_units * UNIT
    cols = tl.arange(0, BLOCK)
    mask = cols < n_cols
    grad_weight = tl.zeros((BLOCK,), tl.float32)
    for row in range(pid, n_rows, tl.num_programs(0)):
        start, rstd = tl.cast(row, tl.int64) * n_cols, tl.load(rstd_ptr + row)
        h = tl.load(h_ptr + start + cols, mask=mask, other=0.0)
        grad_y = tl.load(grad_y_ptr + start + cols, mask=mask, other=0.0)
        weight = tl.load(weight_ptr + cols, mask=mask, other=0.0)
        terms = grad_y.to(tl.float32) * (h * rstd)
        grad_weight += terms
        mean = tl.sum(terms * weight) / n_cols

        # The eviction policies also keep the compiler from merging these with the loads above.
        grad_h = tl.load(grad_h_ptr + start + cols, mask=mask, other=0.0)
        h = tl.load(h_ptr + start + cols, mask=mask, eviction_policy="evict_first")
        grad_y = tl.load(grad_y_ptr + start + cols, mask=mask, eviction_policy="evict_first")
        weight = tl.load(weight_ptr + cols, mask=mask, eviction_policy="evict_last")
        grad_x = rstd * (grad_y.to(tl.float32) * weight - h * (rstd * mean)) + grad_h
        tl.store(grad_x_ptr + start + cols, grad_x, mask=mask)
    tl.store(partials_ptr + pid * n_cols + cols, grad_weight, mask=mask)


@triton.jit
def sum_partials_kernel(
    partials_ptr, out_ptr, n_partials, n_cols, ROWS: tl.constexpr, COLS: tl.constexpr
):
    cols = tl.program_id(0) * COLS + tl.arange(0, COLS)
    total = tl.zeros((ROWS, COLS), tl.float32)
    for first in range(0, n_partials, ROWS):
        rows = first + tl.arange(0, ROWS)[:, None]
        mask = (rows < n_partials) & (cols[None, :] < n_cols)
        total += tl.load(partials_ptr + rows * n_cols + cols[None, :], mask=mask, other=0.0)
    tl.store(out_ptr + cols, tl.sum(total, axis=0), mask=cols < n_cols)


def triton_add_rmsnorm(
    x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6
) -> tuple[torch.Tensor, torch.Tensor]:
    return _AddRMSNorm.apply(x, residual, weight, eps)


class _AddRMSNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float
    ) -> tuple[torch.Tensor, torch.Tensor]:
        x, residual, weight = aligned(x), aligned(residual), aligned(weight)
        n_rows, n_cols = x.shape
        y, h = torch.empty_like(x), torch.empty_like(x)
        rstd = x.new_empty(n_rows, dtype=torch.float32)
        unit, rows, block, warps = _tile(x)
        sizes = (n_rows, n_cols // unit, eps, unit, rows, block)
        forward_kernel[(cdiv(n_rows, rows),)](
            x, residual, weight, y, h, rstd, *sizes, num_warps=warps
        )
        ctx.save_for_backward(h, weight, rstd)
        return y, h

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        h, weight, rstd = ctx.saved_tensors
        grad_y, grad_h = map(aligned, grads)
        n_rows, n_cols = h.shape
        unit, rows, block, warps = _tile(h)
        per_sm = max(8 // warps, 1)
        programs = min(cdiv(n_rows, rows), gpu().multi_processor_count * per_sm)
        grad_x, grad_weight = torch.empty_like(h), torch.empty_like(weight)
        partials = rstd.new_empty((programs, n_cols))
        shared = (grad_y, grad_h, h, weight, rstd, grad_x, partials, n_rows, n_cols // unit, unit)
        if block > WIDEST_KEPT:
            wide_backward_kernel[(programs,)](*shared, block, num_warps=32)
        else:
            stages = _stages(rows * block, h.element_size(), per_sm)
            backward_kernel[(programs,)](*shared, rows, block, stages, num_warps=warps)
        sum_partials_kernel[(cdiv(n_cols, 32),)](
            partials, grad_weight, programs, n_cols, ROWS=256, COLS=32, num_warps=8
        )
        return grad_x, grad_x, grad_weight, None


def _tile(x: torch.Tensor) -> tuple[int, int, int, int]:
    """The elements that the width is a multiple of, a block's rows and columns, and its warps."""
    block = triton.next_power_of_2(x.shape[1])
    rows = max((4096 if block <= 128 else 2048) // block, 1)
    return math.gcd(x.shape[1], vector_size(x)), rows, block, min(rows * block // 512, 16)


def _stages(elements: int, item: int, per_sm: int) -> int:
    """Each stage after the first holds one more block of the three inputs in shared memory."""
    stage_bytes = 3 * elements * item * per_sm
    room = gpu().shared_memory_per_block_optin - 4 * elements * per_sm
    return 1 + max(min(room // stage_bytes, 3 if stage_bytes <= 24576 else 2), 0)
