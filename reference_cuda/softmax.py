"""Choose a softmax kernel from the size of a row and of the matrix."""

import torch

from reference_cuda.build import HOPPER
from reference_cuda.layout import aligned, cdiv, next_power_of_2, vectors_in_row
from reference_cuda.library import arch, bytes_per_second, l2_bytes, launch, multiprocessors

# In 16-byte vectors: the most that a thread holds, and that a block holds.
PER_THREAD = 8
PER_BLOCK = 1024 * PER_THREAD
MOST_IN_CLUSTER = 16
PART_ELEMENTS, SMALL_PART_BYTES = 8192, 8 << 10
LEAST_MARGIN_BYTES, MOST_MARGIN_BYTES = 4 << 20, 8 << 20
SMALL_MATRIX_BYTES = 64 << 20
# In bytes a second for each SM. An H100 has 25e9 and an H200 36e9.
FAST_MEMORY = 30e9


def cuda_softmax(x: torch.Tensor) -> torch.Tensor:
    return softmax(x, has_clusters=arch() == HOPPER, has_fast_memory=memory_is_fast())


def memory_is_fast() -> bool:
    """To keep up with such memory, an SM needs smaller blocks, so that some are always loading."""
    return bytes_per_second() / multiprocessors() > FAST_MEMORY


def softmax(x: torch.Tensor, has_clusters: bool, has_fast_memory: bool = False) -> torch.Tensor:
    x = aligned(x)
    y = torch.empty_like(x)
    rows, width = x.shape
    vectors = vectors_in_row(x)
    # A block of 1,024 threads has an SM to itself, which pays only if the row fills most of it.
    most_of_it = 0.875 if has_fast_memory else 0.75
    suits_one_block = vectors <= PER_BLOCK // 2 or most_of_it * PER_BLOCK < vectors <= PER_BLOCK
    # Splitting a wider row is faster than a cluster, but takes longer to start and to finish.
    cluster_limit = MOST_IN_CLUSTER * PER_BLOCK if x.nbytes <= SMALL_MATRIX_BYTES else PER_BLOCK
    if has_clusters and not suits_one_block and vectors <= cluster_limit:
        # Small blocks, so that one's loads overlap another's arithmetic, in clusters of up to 8.
        threads = min(next_power_of_2(cdiv(vectors, 8 * PER_THREAD)), 1024)
        parts = cdiv(vectors, threads * PER_THREAD)
        launch("softmax_cluster_rows", x, y, rows, width, threads, parts)
    elif vectors <= PER_BLOCK:
        each = 4 if vectors <= 1024 else PER_THREAD
        # 16 threads are the fewest that can take a row's loose ends.
        threads = max(next_power_of_2(vectors) // each, 16)
        each = next_power_of_2(cdiv(vectors, threads))
        launch("softmax_whole_rows", x, y, rows, width, threads, each)
    else:
        # Each writer merges the statistics of all its row's parts, so small ones must be few.
        is_small = has_fast_memory and vectors <= 2 * PER_BLOCK
        part_bytes = SMALL_PART_BYTES if is_small else PART_ELEMENTS * x.element_size()
        parts = cdiv(width * x.element_size(), part_bytes)
        lag = min(_lag(parts, part_bytes), rows * parts)
        stats = x.new_empty((rows, parts), dtype=torch.int64)
        launch("softmax_split_rows", x, y, stats, rows, width, part_bytes // 16, parts, lag)
    return y


def _lag(parts: int, part_bytes: int) -> int:
    """A row, and a margin for the blocks still running, so that writers seldom wait.

    Second reads start to miss once the lag passes a quarter of L2, so a wide row gets less margin.
    """
    room = l2_bytes() // 4 - parts * part_bytes
    return parts + min(max(room, LEAST_MARGIN_BYTES), MOST_MARGIN_BYTES) // part_bytes
