"""An operation that is not one of the course's: look up rows of a table, and scale them."""

import torch
import triton
import triton.language as tl


@triton.jit
def embed_kernel(table_ptr, ids_ptr, out_ptr, width, scale, BLOCK: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(table_ptr + tl.load(ids_ptr + token) * width + cols, mask=cols < width)
    tl.store(out_ptr + token * width + cols, scale * row, mask=cols < width)


def triton_embed(table: torch.Tensor, ids: torch.Tensor, scale: float) -> torch.Tensor:
    width = table.shape[1]
    out = table.new_empty((len(ids), width))
    embed_kernel[(len(ids), triton.cdiv(width, 2048))](table, ids, out, width, scale, BLOCK=2048)
    return out


def make_inputs(tokens: int, width: int):
    table = torch.randn(tokens, width, device="cuda", dtype=torch.float16)
    return table, torch.randperm(tokens, device="cuda"), width**0.5


OWN_OP = {
    "name": "embed",
    "triton": triton_embed,
    "pytorch": lambda table, ids, scale: table[ids] * scale,
    "inputs": make_inputs,
    "check_sizes": [(16, 2048), (37, 781), (5, 4099), (1, 1)],
    "bench_sizes": [(tokens, 4096) for tokens in (256, 1024, 4096, 16384)],
    "flops": lambda tokens, width: tokens * width,
}

if __name__ == "__main__":
    inputs = make_inputs(37, 781)
    torch.testing.assert_close(triton_embed(*inputs), OWN_OP["pytorch"](*inputs))
    print("It matches at one size. README.md has the commands for the whole check.")
