"""Right, and tuned as the lessons describe. Narrow rows share a program, a wide row gets more warps
to stay in one block, and the compiler is shown that rows are aligned."""

import torch
import triton
import triton.language as tl

WIDEST_BLOCK = 32768


@triton.jit
def whole_rows_kernel(
    x_ptr, y_ptr, n_rows, n_cols, UNIT: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr
):
    n_cols = n_cols // UNIT * UNIT
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    cols = tl.arange(0, BLOCK)[None, :]
    mask = (rows < n_rows) & (cols < n_cols)
    x = tl.load(x_ptr + rows * n_cols + cols, mask=mask, other=-float("inf")).to(tl.float32)
    e = tl.exp(x - tl.max(x, axis=1, keep_dims=True))
    tl.store(y_ptr + rows * n_cols + cols, e * (1 / tl.sum(e, axis=1, keep_dims=True)), mask=mask)


@triton.jit
def online_kernel(x_ptr, y_ptr, n_cols, BLOCK: tl.constexpr):
    x_ptr += tl.program_id(0).to(tl.int64) * n_cols
    y_ptr += tl.program_id(0).to(tl.int64) * n_cols
    top, total = -3.0e38, 0.0
    for start in range(0, n_cols, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + cols, mask=cols < n_cols, other=-float("inf")).to(tl.float32)
        new_top = tl.maximum(top, tl.max(x))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(x - new_top))
        top = new_top
    for start in range(0, n_cols, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + cols, mask=cols < n_cols).to(tl.float32)
        tl.store(y_ptr + cols, tl.exp(x - top) / total, mask=cols < n_cols)


def triton_softmax(x):
    x = x.contiguous()
    (n_rows, n_cols), y = x.shape, torch.empty_like(x)
    block = triton.next_power_of_2(n_cols)
    if block > WIDEST_BLOCK:
        online_kernel[(n_rows,)](x, y, n_cols, BLOCK=16384, num_warps=16)
        return y
    rows, unit = max(2048 // block, 1), 8 if n_cols % 8 == 0 else 1
    whole_rows_kernel[(triton.cdiv(n_rows, rows),)](
        x, y, n_rows, n_cols, unit, rows, block, num_warps=max(block // 1024, 4)
    )
    return y
