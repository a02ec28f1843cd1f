"""Right. The starter's stub filled in, with its blocks and programs left as they are."""

import torch
import triton
import triton.language as tl


@triton.jit
def add_rmsnorm_forward_kernel(
    x_ptr, residual_ptr, weight_ptr, y_ptr, h_ptr, rstd_ptr, n_cols, eps, BLOCK: tl.constexpr
):
    row, cols = tl.program_id(0), tl.arange(0, BLOCK)
    at, mask = row.to(tl.int64) * n_cols + cols, cols < n_cols
    h = tl.load(x_ptr + at, mask=mask, other=0.0).to(tl.float32)
    h += tl.load(residual_ptr + at, mask=mask, other=0.0)
    rstd = 1 / tl.sqrt(tl.sum(h * h) / n_cols + eps)
    tl.store(h_ptr + at, h, mask=mask)
    tl.store(rstd_ptr + row, rstd)
    tl.store(y_ptr + at, h * rstd * tl.load(weight_ptr + cols, mask=mask), mask=mask)


@triton.jit
def add_rmsnorm_backward_kernel(
    grad_y_ptr,
    grad_h_ptr,
    h_ptr,
    weight_ptr,
    rstd_ptr,
    grad_x_ptr,
    partials_ptr,
    n_rows,
    n_cols,
    BLOCK: tl.constexpr,
):
    cols = tl.arange(0, BLOCK)
    mask = cols < n_cols
    weight = tl.load(weight_ptr + cols, mask=mask, other=0.0)
    partial = tl.zeros((BLOCK,), dtype=tl.float32)
    for row in range(tl.program_id(0), n_rows, tl.num_programs(0)):
        at = row.to(tl.int64) * n_cols + cols
        rstd = tl.load(rstd_ptr + row)
        normed = tl.load(h_ptr + at, mask=mask, other=0.0) * rstd
        grad_y = tl.load(grad_y_ptr + at, mask=mask, other=0.0).to(tl.float32)
        grad_h = tl.load(grad_h_ptr + at, mask=mask, other=0.0)
        mean = tl.sum(grad_y * weight * normed) / n_cols
        tl.store(grad_x_ptr + at, (grad_y * weight - normed * mean) * rstd + grad_h, mask=mask)
        partial += grad_y * normed
    tl.store(partials_ptr + tl.program_id(0) * n_cols + cols, partial, mask=mask)


class AddRMSNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, residual, weight, eps):
        x, residual, weight = x.contiguous(), residual.contiguous(), weight.contiguous()
        y, h, rstd = torch.empty_like(x), torch.empty_like(x), torch.empty(len(x), device=x.device)
        add_rmsnorm_forward_kernel[(len(x),)](
            x, residual, weight, y, h, rstd, len(weight), eps, **row_block(len(weight))
        )
        ctx.save_for_backward(h, weight, rstd)
        return y, h

    @staticmethod
    def backward(ctx, grad_y, grad_h):
        h, weight, rstd = ctx.saved_tensors
        programs = min(len(h), 256)
        grad_x, partials = torch.empty_like(h), rstd.new_empty((programs, len(weight)))
        inputs = (grad_y.contiguous(), grad_h.contiguous(), h, weight, rstd)
        add_rmsnorm_backward_kernel[(programs,)](
            *inputs, grad_x, partials, *h.shape, **row_block(len(weight))
        )
        return grad_x, grad_x, partials.sum(0).to(weight.dtype), None


def row_block(n_cols):
    block = triton.next_power_of_2(n_cols)
    return {"BLOCK": block, "num_warps": min(max(block // 512, 1), 16)}


def triton_add_rmsnorm(x, residual, weight, eps=1e-6):
    return AddRMSNorm.apply(x, residual, weight, eps)
