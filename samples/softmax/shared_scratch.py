"""Wrong on a GPU alone: every program keeps its sum in the same element."""

import torch
import triton
import triton.language as tl


@triton.jit
def normalise(src, dst, scratch, width, SIZE: tl.constexpr):
    lane = tl.arange(0, SIZE)
    index = tl.program_id(0).to(tl.int64) * width + lane
    logits = tl.load(src + index, lane < width, -float("inf")).to(tl.float32)
    weights = tl.exp(logits - tl.max(logits))
    tl.store(scratch, tl.sum(weights))
    tl.debug_barrier()  # Orders this program's own threads, and no others.
    tl.store(dst + index, weights / tl.load(scratch), lane < width)


def triton_softmax(x):
    out, scratch = x.new_empty(x.shape), torch.zeros(1, device=x.device)
    size = triton.next_power_of_2(x.size(1))
    normalise[(x.size(0),)](x.contiguous(), out, scratch, x.size(1), size)
    return out
