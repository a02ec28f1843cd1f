"""Right, and tuned as the lessons describe. Narrow rows share a program, the compiler is shown that
rows are aligned, and the backward pass has one program for each SM, whose loads run ahead."""

import torch
import triton
import triton.language as tl


@triton.jit
def forward_kernel(
    x_ptr,
    residual_ptr,
    weight_ptr,
    y_ptr,
    h_ptr,
    rstd_ptr,
    n_rows,
    n_cols,
    eps,
    UNIT: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
):
    n_cols = n_cols // UNIT * UNIT
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    cols = tl.arange(0, BLOCK)[None, :]
    at, mask = rows * n_cols + cols, (rows < n_rows) & (cols < n_cols)
    h = tl.load(x_ptr + at, mask=mask, other=0.0).to(tl.float32)
    h += tl.load(residual_ptr + at, mask=mask, other=0.0)
    rstd = 1 / tl.sqrt(tl.sum(h * h, axis=1, keep_dims=True) / n_cols + eps)
    tl.store(h_ptr + at, h, mask=mask)
    tl.store(rstd_ptr + rows, rstd, mask=rows < n_rows)
    tl.store(y_ptr + at, h * rstd * tl.load(weight_ptr + cols, mask=cols < n_cols), mask=mask)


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
    n_cols,
    STAGES: tl.constexpr,
    UNIT: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
):
    n_cols = n_cols // UNIT * UNIT
    lanes, cols = tl.arange(0, ROWS)[:, None], tl.arange(0, BLOCK)[None, :]
    at = lanes * n_cols + cols
    # A row this wide would spill if it were kept in registers, so it is read again from the cache.
    is_wide: tl.constexpr = BLOCK > 8192
    weight = tl.load(weight_ptr + cols, mask=cols < n_cols, other=0.0)
    partial = tl.zeros((ROWS, BLOCK), dtype=tl.float32)
    step = tl.num_programs(0) * ROWS
    for first in tl.range(tl.program_id(0) * ROWS, n_rows, step, num_stages=STAGES):
        start, rows = tl.cast(first, tl.int64) * n_cols, first + lanes
        mask = (rows < n_rows) & (cols < n_cols)
        rstd = tl.load(rstd_ptr + rows, mask=rows < n_rows, other=0.0)
        h = tl.load(h_ptr + start + at, mask=mask, other=0.0)
        grad_y = tl.load(grad_y_ptr + start + at, mask=mask, other=0.0)
        if is_wide:
            weight = tl.load(weight_ptr + cols, mask=cols < n_cols, other=0.0)
        terms = grad_y.to(tl.float32) * h * rstd
        partial += terms
        mean = tl.sum(terms * weight, axis=1, keep_dims=True) / n_cols
        grad_h = tl.load(grad_h_ptr + start + at, mask=mask, other=0.0)
        if is_wide:  # The policies keep the compiler from merging these with the loads above.
            h = tl.load(h_ptr + start + at, mask=mask, eviction_policy="evict_first")
            grad_y = tl.load(grad_y_ptr + start + at, mask=mask, eviction_policy="evict_first")
            weight = tl.load(weight_ptr + cols, mask=cols < n_cols, eviction_policy="evict_last")
        grad_x = (grad_y.to(tl.float32) * weight - h * (rstd * mean)) * rstd + grad_h
        tl.store(grad_x_ptr + start + at, grad_x, mask=mask)
    total = tl.sum(partial, axis=0, keep_dims=True)
    tl.store(partials_ptr + tl.program_id(0) * n_cols + cols, total, mask=cols < n_cols)


def tile(n_cols):
    block = triton.next_power_of_2(n_cols)
    unit, rows = 8 if n_cols % 8 == 0 else 1, max(4096 // block, 1)
    return {"UNIT": unit, "ROWS": rows, "BLOCK": block, "num_warps": rows * block // 512}


class AddRMSNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, residual, weight, eps):
        x, residual, weight = x.contiguous(), residual.contiguous(), weight.contiguous()
        y, h, rstd = torch.empty_like(x), torch.empty_like(x), torch.empty(len(x), device=x.device)
        sizes = tile(len(weight))
        sizes["num_warps"] = min(sizes["num_warps"], 16)  # So that two programs fit on an SM.
        forward_kernel[(triton.cdiv(len(x), sizes["ROWS"]),)](
            x, residual, weight, y, h, rstd, *x.shape, eps, **sizes
        )
        ctx.save_for_backward(h, weight, rstd)
        return y, h

    @staticmethod
    def backward(ctx, grad_y, grad_h):
        h, weight, rstd = ctx.saved_tensors
        sizes = tile(len(weight))
        sms = torch.cuda.get_device_properties(h.device).multi_processor_count
        programs = min(triton.cdiv(len(h), sizes["ROWS"]), sms)
        stages = 1 if sizes["BLOCK"] > 4096 else 8 // h.element_size()
        grad_x, partials = torch.empty_like(h), rstd.new_empty((programs, len(weight)))
        inputs = (grad_y.contiguous(), grad_h.contiguous(), h, weight, rstd)
        backward_kernel[(programs,)](*inputs, grad_x, partials, *h.shape, stages, **sizes)
        return grad_x, grad_x, partials.sum(0).to(weight.dtype), None


def triton_add_rmsnorm(x, residual, weight, eps=1e-6):
    return AddRMSNorm.apply(x, residual, weight, eps)
