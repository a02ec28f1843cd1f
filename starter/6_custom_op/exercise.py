"""out = x * sigmoid(gate), and its gradients. Check it with `make exercise N=6`."""

import torch
import triton
import triton.language as tl

BLOCK = 1024


@triton.jit
def forward_kernel(x_ptr, gate_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask).to(tl.float32)
    gate = tl.load(gate_ptr + offsets, mask=mask).to(tl.float32)
    tl.store(out_ptr + offsets, x * tl.sigmoid(gate), mask=mask)


@triton.jit
def backward_kernel(
    grad_out_ptr, x_ptr, gate_ptr, grad_x_ptr, grad_gate_ptr, n, BLOCK: tl.constexpr
):
    # Each gradient is grad_out times the derivative of out. Work s = sigmoid(gate) out again,
    # which is cheaper than having stored it. Its own derivative is s * (1 - s).
    tl.static_assert(False, "TODO: write backward_kernel")


@torch.library.custom_op("exercise::glu", mutates_args=())
def glu(x: torch.Tensor, gate: torch.Tensor) -> torch.Tensor:
    out, n = torch.empty_like(x), x.numel()
    forward_kernel[(triton.cdiv(n, BLOCK),)](x, gate, out, n, BLOCK)
    return out


@torch.library.custom_op("exercise::glu_backward", mutates_args=())
def glu_backward(
    grad_out: torch.Tensor, x: torch.Tensor, gate: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    grads, n = (torch.empty_like(x), torch.empty_like(gate)), x.numel()
    backward_kernel[(triton.cdiv(n, BLOCK),)](grad_out.contiguous(), x, gate, *grads, n, BLOCK)
    return grads


glu.register_fake(lambda x, gate: torch.empty_like(x))
glu_backward.register_fake(lambda grad_out, x, gate: (torch.empty_like(x), torch.empty_like(gate)))
glu.register_autograd(
    lambda ctx, grad_out: glu_backward(grad_out, *ctx.saved_tensors),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)


def triton_glu(x: torch.Tensor, gate: torch.Tensor) -> torch.Tensor:
    return glu(x.contiguous(), gate.contiguous())
