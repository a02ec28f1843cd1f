"""The sum and the maximum of rows that are wider than a block."""

import torch
import triton
import triton.language as tl


@triton.jit
def sum_and_max_kernel(x_ptr, sum_ptr, max_ptr, n_cols, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)  # Widened first, since row * n_cols can pass 2^31.
    x_ptr += row * n_cols

    # What a loop carries must keep its type and shape from one turn to the next.
    total, largest = 0.0, -float("inf")
    for first in range(0, n_cols, BLOCK):
        cols = first + tl.arange(0, BLOCK)
        mask = cols < n_cols
        x = tl.load(x_ptr + cols, mask=mask, other=0.0).to(tl.float32)
        total += tl.sum(x)
        # Zero is harmless in the sum, but would be the maximum of a negative row.
        largest = tl.maximum(largest, tl.max(tl.where(mask, x, -float("inf"))))

    tl.store(sum_ptr + row, total)
    tl.store(max_ptr + row, largest)


def sum_and_max(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    n_rows, n_cols = x.shape
    sums, maxima = x.new_empty((2, n_rows), dtype=torch.float32)
    sum_and_max_kernel[(n_rows,)](x.contiguous(), sums, maxima, n_cols, BLOCK=2048)
    return sums, maxima


if __name__ == "__main__":
    # Every value is negative, so that a wrong masked lane would show.
    x = -1 - torch.rand(3, 50_001, device="cuda", dtype=torch.float16)
    sums, maxima = sum_and_max(x)
    torch.testing.assert_close(sums, x.double().sum(1).float(), rtol=1e-5, atol=0)
    torch.testing.assert_close(maxima, x.amax(1).float())
    print("sums:", sums.tolist(), "\nmaxima:", maxima.tolist())
    print("The same sums in fp16, whose largest value is 65,504:", sums.half().tolist())
