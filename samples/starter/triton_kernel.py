"""Week 5: Triton. Finish one of `softmax`, `gemm` or `custom_op`.

README.md has each part's contract. Replace a part's TODO with your code: while it still reaches
one, the part counts as not attempted. The wrappers work as they are, and you may change anything
but the names and signatures of the `triton_` functions.

Check your work with `python week5/correctness_check.py`.
"""

import torch
import triton
import triton.language as tl

# ---- Softmax -------------------------------------------------------------------------------------


@triton.jit
def softmax_kernel(x_ptr, y_ptr, n_cols, stride_xm, stride_xn, BLOCK: tl.constexpr):
    """One program for each row. x has the strides given; y is contiguous."""
    # 1. Find your row, and load it. Which lanes are real, and what should the others hold?
    # 2. Work in fp32, and keep exp from overflowing.
    # 3. Store the row.
    # 4. Once that passes: a row can be wider than BLOCK.
    tl.static_assert(False, "TODO: write softmax_kernel")


def triton_softmax(x: torch.Tensor) -> torch.Tensor:
    n_rows, n_cols = x.shape
    y = torch.empty((n_rows, n_cols), dtype=x.dtype, device=x.device)
    block = min(triton.next_power_of_2(n_cols), 8192)
    softmax_kernel[(n_rows,)](x, y, n_cols, *x.stride(), BLOCK=block, num_warps=4)
    return y


# ---- GEMM ----------------------------------------------------------------------------------------


@triton.jit
def matmul_kernel(
    a_ptr,
    b_ptr,
    c_ptr,
    M,
    N,
    K,
    stride_am,
    stride_ak,
    stride_bk,
    stride_bn,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    """One program for each BLOCK_M x BLOCK_N tile of c, which is contiguous."""
    # 1. Turn the program's number into a tile's row and column.
    # 2. Walk along K: load a tile of a and a tile of b, and tl.dot them into an fp32 accumulator.
    # 3. Store the tile. M, N and K need not be multiples of anything.
    tl.static_assert(False, "TODO: write matmul_kernel")


def triton_matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    (M, K), N = a.shape, b.shape[1]
    c = torch.empty((M, N), dtype=a.dtype, device=a.device)

    def grid(meta):
        return (triton.cdiv(M, meta["BLOCK_M"]) * triton.cdiv(N, meta["BLOCK_N"]),)

    # These tiles fit every GPU, and are far from the fastest.
    tiles = {"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 32}
    matmul_kernel[grid](a, b, c, M, N, K, *a.stride(), *b.stride(), **tiles)
    return c


# ---- Custom op: residual add + RMSNorm -----------------------------------------------------------


@triton.jit
def add_rmsnorm_forward_kernel(
    x_ptr, residual_ptr, weight_ptr, y_ptr, h_ptr, rstd_ptr, n_cols, eps, BLOCK: tl.constexpr
):
    """One program for each row. Every tensor is contiguous, and BLOCK holds a whole row."""
    # Store h = x + residual, rstd = 1 / sqrt(mean(h^2) + eps) and y = h * rstd * weight.
    tl.static_assert(False, "TODO: write add_rmsnorm_forward_kernel")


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
    """Program p of P takes rows p, p + P, p + 2P, and so on."""
    # 1. For each of your rows, store grad_x. It comes through both y and h.
    # 2. Add up those rows' shares of the weight's gradient, and store that in row p of partials.
    tl.static_assert(False, "TODO: write add_rmsnorm_backward_kernel")


@torch.library.custom_op("week5::add_rmsnorm", mutates_args=())
def add_rmsnorm(
    x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    y, h, rstd = _forward_outputs(x, residual, weight, eps)
    inputs = (x.contiguous(), residual.contiguous(), weight.contiguous())
    n_rows, n_cols = x.shape
    add_rmsnorm_forward_kernel[(n_rows,)](*inputs, y, h, rstd, n_cols, eps, **_row_block(n_cols))
    return y, h, rstd


@torch.library.custom_op("week5::add_rmsnorm_backward", mutates_args=())
def add_rmsnorm_backward(
    grad_y: torch.Tensor,
    grad_h: torch.Tensor,
    h: torch.Tensor,
    weight: torch.Tensor,
    rstd: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor]:
    n_rows, n_cols = h.shape
    programs = min(n_rows, 256)
    grad_x, partials = torch.empty_like(h), rstd.new_empty((programs, n_cols))
    inputs = (grad_y.contiguous(), grad_h.contiguous(), h, weight.contiguous(), rstd)
    add_rmsnorm_backward_kernel[(programs,)](
        *inputs, grad_x, partials, n_rows, n_cols, **_row_block(n_cols)
    )
    return grad_x, partials.sum(0).to(weight.dtype)


def _row_block(n_cols):
    block = triton.next_power_of_2(n_cols)
    return {"BLOCK": block, "num_warps": min(max(block // 512, 1), 16)}


# torch.compile traces with tensors that hold no data, so it must be told each op's output shapes.
def _forward_outputs(x, residual, weight, eps):
    return x.new_empty(x.shape), x.new_empty(x.shape), x.new_empty(x.shape[0], dtype=torch.float32)


def _backward_outputs(grad_y, grad_h, h, weight, rstd):
    return torch.empty_like(h), weight.new_empty(weight.shape)


def _save_for_backward(ctx, inputs, output):
    _, h, rstd = output
    ctx.save_for_backward(h, inputs[2], rstd)
    ctx.mark_non_differentiable(rstd)


def _backward(ctx, grad_y, grad_h, _grad_rstd):
    grad_x, grad_weight = add_rmsnorm_backward(grad_y, grad_h, *ctx.saved_tensors)
    return grad_x, grad_x, grad_weight, None  # x and residual enter alike, and eps has none.


add_rmsnorm.register_fake(_forward_outputs)
add_rmsnorm_backward.register_fake(_backward_outputs)
add_rmsnorm.register_autograd(_backward, setup_context=_save_for_backward)


def triton_add_rmsnorm(
    x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6
) -> tuple[torch.Tensor, torch.Tensor]:
    y, h, _ = add_rmsnorm(x, residual, weight, eps)
    return y, h


# ---- Attention (a challenge) ---------------------------------------------------------------------


def triton_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    """Each of q, k, v and the result is (B, H, S, D). Here the kernel and its launch are yours."""
    # 1. Give each program a tile of one head's queries.
    # 2. Walk along the keys that they may see, with a running maximum and two running sums.
    # 3. Divide once, at the end. Lesson 7 goes on from there, one step at a time.
    raise NotImplementedError("TODO: write triton_attention")
