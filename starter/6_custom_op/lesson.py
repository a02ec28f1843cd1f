"""2 * relu(x + y) as one PyTorch operation, with a kernel for each direction."""

import torch
import triton
import triton.language as tl

BLOCK = 1024


@triton.jit
def forward_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    total = tl.load(x_ptr + offsets, mask=mask) + tl.load(y_ptr + offsets, mask=mask)
    tl.store(out_ptr + offsets, 2 * tl.maximum(total, 0), mask=mask)  # total is never stored.


@triton.jit
def backward_kernel(grad_out_ptr, out_ptr, grad_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    was_positive = tl.load(out_ptr + offsets, mask=mask) > 0
    grad_out = tl.load(grad_out_ptr + offsets, mask=mask)
    tl.store(grad_ptr + offsets, tl.where(was_positive, 2 * grad_out, 0), mask=mask)


def launch(kernel, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    result, n = a.new_empty(a.shape), a.numel()
    kernel[(triton.cdiv(n, BLOCK),)](a.contiguous(), b.contiguous(), result, n, BLOCK)
    return result


@torch.library.custom_op("lesson::add_relu", mutates_args=())
def add_relu(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return launch(forward_kernel, x, y)


@torch.library.custom_op("lesson::add_relu_backward", mutates_args=())
def add_relu_backward(grad_out: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
    return launch(backward_kernel, grad_out, out)


def save_for_backward(ctx, inputs, output):
    ctx.save_for_backward(output)  # One tensor says all that the two inputs would.


def backward(ctx, grad_out):
    grad = add_relu_backward(grad_out, *ctx.saved_tensors)
    return grad, grad  # One for each input.


add_relu.register_fake(lambda x, y: x.new_empty(x.shape))
add_relu_backward.register_fake(lambda grad_out, out: out.new_empty(out.shape))
add_relu.register_autograd(backward, setup_context=save_for_backward)


def unfused(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.relu(x + y) * 2


if __name__ == "__main__":
    inputs = [torch.randn(37, 81, device="cuda", requires_grad=True) for _ in "xy"]
    mine, theirs = add_relu(*inputs), unfused(*inputs)
    torch.testing.assert_close(mine, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(out.sum(), inputs) for out in (mine, theirs)))
    print("Both directions match PyTorch.", torch.library.opcheck(add_relu, inputs))

    if not triton.knobs.runtime.interpret:
        x, y = torch.randn(2, 1 << 26, device="cuda")
        slow, fast = (triton.testing.do_bench(lambda f=f: f(x, y)) for f in (unfused, add_relu))
        print(f"Fused, it is {slow / fast:.2f} times as fast. Counting bytes promised {7 / 3:.2f}.")
