"""The same values with other strides. Gaps hold NaN, so that reading one shows."""

import torch


def transposed(x: torch.Tensor) -> torch.Tensor:
    return x.t().contiguous().t() if x.dim() == 2 else stepped(x)


def sliced(x: torch.Tensor) -> torch.Tensor:
    """A corner of a larger tensor: rows have gaps, and the first is not aligned."""
    *rows, width = x.shape
    larger = x.new_full((*(count + 128 for count in rows), width + 6), torch.nan)
    return larger[(*map(slice, rows), slice(1, -5))].copy_(x)


def rounded_to_16(*sizes: int) -> tuple[int, ...]:
    """For a sliced input. A kernel may take it to be aligned, because its sizes are."""
    return tuple(size // 32 * 32 + 16 for size in sizes)


def stepped(x: torch.Tensor) -> torch.Tensor:
    """Every third column, so that no stride is 1."""
    wider = x.new_full((*x.shape[:-1], 3 * x.shape[-1]), torch.nan)
    return wider[..., ::3].copy_(x)


def storage_bytes(x: torch.Tensor) -> torch.Tensor:
    """All the memory behind `x`, gaps included."""
    return torch.empty(0, dtype=torch.uint8, device=x.device).set_(x.untyped_storage())


def moved(x: torch.Tensor, device: str) -> torch.Tensor:
    """`x.to(device)` would close the gaps."""
    memory = storage_bytes(x).to(device).view(x.dtype)
    return memory.as_strided(x.shape, x.stride(), x.storage_offset())
