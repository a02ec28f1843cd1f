// Softmax over the rows of a contiguous matrix that starts on a 16-byte boundary.
#include "softmax.cuh"

// A row that fits in one block's registers is read once and written once.
template <typename T, int VECTORS>
__global__ void __launch_bounds__(1024) whole_rows(const T* x, T* y, int64_t rows, int width) {
  const int64_t row = static_cast<int64_t>(blockIdx.x) * blockDim.y + threadIdx.y;
  // Threads past the last row still take part in the shuffles, with an empty row.
  Share<T, VECTORS> share(x, row, row < rows ? width : 0, 0);
  share.write(y, row_merge(share.stats()));
}

// A wider row is split into parts, and is read twice. Blocks come in pairs: one of pair i measures
// part i, and the other writes part i - lag. The lag is at least a row, so the statistics that a
// writer waits for come from blocks that started before it. It is short enough that the second read
// of a part comes from L2.
#if __CUDA_ARCH__ >= 800
constexpr int THREADS_PER_SM = 1280;
#else
constexpr int THREADS_PER_SM = 1024;  // A Turing SM holds no more.
#endif

// Eight vectors for each thread take twice the registers of four.
template <typename T, int THREADS, int VECTORS>
__global__ void __launch_bounds__(THREADS, (VECTORS == 8 ? 768 : THREADS_PER_SM) / THREADS)
    split_rows(const T* x, T* y, volatile uint64_t* words, int width, unsigned parts, int lag) {
  __builtin_assume(blockDim.x == THREADS);
  const int pair = blockIdx.x / 2;
  if (blockIdx.x % 2 == 0) {
    if (pair >= gridDim.x / 2 - lag) return;
    Share<T, VECTORS, Read::FIRST> share(x, pair / parts, width, pair % parts);
    const Stats part = row_merge(share.stats());
    // One word holds both, so no fence is needed. It is never zero, which means "not yet".
    const uint64_t high = __float_as_uint(part.max);
    if (threadIdx.x == 0) words[pair] = high << 32 | __float_as_uint(part.sum);
    return;
  }

  if (pair < lag) return;
  const int row = (pair - lag) / parts;
  Share<T, VECTORS, Read::LAST> share(x, row, width, (pair - lag) % parts);
  Stats mine = {-FLT_MAX, 0.0f};
#pragma unroll 1
  for (int part = threadIdx.x; part < parts; part += THREADS) {
    uint64_t word = 0;
    while (word == 0) word = words[row * parts + part];
    mine = merge(mine, {__uint_as_float(word >> 32), __uint_as_float(word)});
  }
  share.write(y, row_merge(mine));
}

extern "C" cudaError_t softmax_whole_rows(cudaStream_t stream, int64_t dtype, void* x, void* y,
                                          int64_t rows, int64_t width, int64_t threads,
                                          int64_t vectors) {
  const dim3 block = row_block(threads);
  return with_dtype_and_size<1, 2, 4, 8>(dtype, vectors, [&](auto item, auto size) {
    using T = decltype(item);
    whole_rows<T, decltype(size)::value>
        <<<cdiv(rows, block.y), block, 0, stream>>>((T*)x, (T*)y, rows, width);
  });
}

extern "C" cudaError_t softmax_split_rows(cudaStream_t stream, int64_t dtype, void* x, void* y,
                                          uint64_t* words, int64_t rows, int64_t width,
                                          int64_t part_vectors, int64_t parts, int64_t lag) {
  const int64_t total = rows * parts, blocks = 2 * (total + lag);
  cudaMemsetAsync(words, 0, total * sizeof(uint64_t), stream);
  return with_dtype_and_size<512, 1024, 2048>(dtype, part_vectors, [&](auto item, auto size) {
    using T = decltype(item);
    constexpr int PART = decltype(size)::value, THREADS = PART == 512 ? 128 : 256;
    split_rows<T, THREADS, PART / THREADS>
        <<<blocks, THREADS, 0, stream>>>((T*)x, (T*)y, words, width, parts, lag);
  });
}
