"""Each program signs the elements that it owns."""

import torch
import triton
import triton.language as tl


@triton.jit
def sign_kernel(program_ptr, lane_ptr, n, BLOCK: tl.constexpr):
    program = tl.program_id(0)  # One number: which copy of the kernel this is.
    lanes = tl.arange(0, BLOCK)  # A block: 0, 1, ..., BLOCK - 1, all at once.
    offsets = program * BLOCK + lanes
    tl.store(program_ptr + offsets, program, mask=offsets < n)
    tl.store(lane_ptr + offsets, lanes, mask=offsets < n)


if __name__ == "__main__":
    n, block = 20, 8
    programs, lanes = (torch.empty(n, dtype=torch.int32, device="cuda") for _ in range(2))
    grid = (triton.cdiv(n, block),)  # Rounded up, or the last four elements would have no owner.
    sign_kernel[grid](programs, lanes, n, BLOCK=block)

    for title, row in [("element", range(n)), ("program", programs), ("lane", lanes)]:
        print(f"{title:8}", *(f"{int(value):2}" for value in row))
    assert (programs * block + lanes).tolist() == list(range(n))
    print("Now try a block of 6, and then take away a mask.")
