"""Seeded sizes and values. Each stream depends on the seed and its own name alone."""

import hashlib
import random

import torch

Shape = tuple[int, ...]


def stream_seed(seed: int, *names: object) -> int:
    return int.from_bytes(hashlib.sha256(repr((seed, *names)).encode()).digest()[:7])


class Sizes:
    def __init__(self, seed: int, on_gpu: bool) -> None:
        self.on_gpu = on_gpu
        self._random = random.Random(seed)

    def odd(self, low: int, high: int, gpu: tuple[int, int] | None = None) -> int:
        """No block size divides an odd number, so a ragged case is ragged whatever the seed.

        `gpu` is the range on a GPU, where larger cases cost little.
        """
        if gpu and self.on_gpu:
            low, high = gpu
        return self._random.randrange(low | 1, high + 1, 2)

    def fixed(self, size: int, gpu: int) -> int:
        return gpu if self.on_gpu else size


class Draw:
    """Values are drawn in float32, to be shaped and then rounded with `cast`."""

    def __init__(self, seed: int, dtype: torch.dtype, device: str) -> None:
        self.seed = seed
        self.dtype = dtype
        self.device = device
        self._generator = torch.Generator(device).manual_seed(seed)

    def normal(self, *shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.randn(shape, generator=self._generator, device=self.device, dtype=dtype)

    def uniform(self, low: float, high: float, *shape: int) -> torch.Tensor:
        return low + (high - low) * torch.rand(shape, generator=self._generator, device=self.device)

    def integers(self, low: int, high: int, *shape: int) -> torch.Tensor:
        """From `low` to `high`, both included."""
        return torch.randint(low, high + 1, shape, generator=self._generator, device=self.device)

    def signs(self, *shape: int) -> torch.Tensor:
        return 2 * self.integers(0, 1, *shape) - 1

    def permutation(self, size: int) -> torch.Tensor:
        return torch.randperm(size, generator=self._generator, device=self.device)

    def cast(self, **tensors: torch.Tensor) -> dict[str, torch.Tensor]:
        return {name: tensor.to(self.dtype) for name, tensor in tensors.items()}
