import torch


def triton_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    """Each of q, k, v and the result is (B, H, S, D). Here the kernel and its launch are yours."""
    # 1. Give each program a tile of one head's queries.
    # 2. Walk along the keys that they may see, with a running maximum and two running sums.
    # 3. Divide once, at the end. Lesson 7 goes on from there, one step at a time.
    raise NotImplementedError("TODO: write triton_attention")
