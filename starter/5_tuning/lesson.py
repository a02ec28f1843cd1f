"""Let autotune choose a block size, and time the result wrongly and rightly."""

import time

import torch
import triton
import triton.language as tl


@triton.autotune(
    configs=[
        triton.Config({"BLOCK": block}, num_warps=warps)
        for block, warps in [(256, 2), (1024, 4), (4096, 4), (8192, 8)]
    ],
    key=["n"],
)
@triton.jit
def scale_kernel(x_ptr, out_ptr, factor, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    tl.store(out_ptr + offsets, factor * tl.load(x_ptr + offsets, mask=mask), mask=mask)


def scale(x: torch.Tensor, factor: float) -> torch.Tensor:
    out, n = torch.empty_like(x), x.numel()

    def grid(meta):  # Called for each configuration. meta has its values.
        return (triton.cdiv(n, meta["BLOCK"]),)

    scale_kernel[grid](x, out, factor, n)  # autotune passes BLOCK.
    return out


def on_the_host(call) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1000


if __name__ == "__main__":
    x = torch.randn(10_001 if triton.knobs.runtime.interpret else 1 << 27, device="cuda")
    milliseconds = {"the first call, which compiles and tunes": on_the_host(lambda: scale(x, 3.0))}
    torch.testing.assert_close(scale(x, 3.0), 3 * x)
    print("autotune chose", scale_kernel.best_config.kwargs)

    launches = [on_the_host(lambda: scale(x, 3.0)) for _ in range(5)]
    milliseconds["a host clock, with no wait for the GPU"] = min(launches)
    milliseconds["do_bench"] = triton.testing.do_bench(lambda: scale(x, 3.0), return_mode="median")
    milliseconds["do_bench, of a copy"] = triton.testing.do_bench(x.clone, return_mode="median")
    moved = 2 * x.nbytes  # Read once, and written once.
    for how, taken in milliseconds.items():
        print(f"{how:42} {taken:9.3f} ms {moved / taken / 1e6:10,.0f} GB/s")
    print("On a GPU, which of these can you believe? Could anything be far faster than the copy?")
