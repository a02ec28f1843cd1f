// A Week 4 student's own kernels, for `bench`: a softmax, and the operation of lesson 8.

#include <cuda_fp16.h>

constexpr int THREADS = 256;

template <typename Join>
__device__ float across_block(float value, Join join) {
  __shared__ float of_warp[THREADS / 32];
  for (int step = 16; step; step /= 2) value = join(value, __shfl_xor_sync(~0u, value, step));
  __syncthreads();
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < THREADS / 32; ++warp) value = join(value, of_warp[warp]);
  return value;
}

__global__ void softmax(const float* x, float* y, int width) {
  x += size_t(blockIdx.x) * width;
  y += size_t(blockIdx.x) * width;
  float top = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < width; i += THREADS) top = fmaxf(top, x[i]);
  top = across_block(top, [](float a, float b) { return fmaxf(a, b); });
  for (int i = threadIdx.x; i < width; i += THREADS) sum += expf(x[i] - top);
  sum = across_block(sum, [](float a, float b) { return a + b; });
  for (int i = threadIdx.x; i < width; i += THREADS) y[i] = expf(x[i] - top) / sum;
}

extern "C" void launch_softmax(const float* x, float* y, int M, int N) {
  softmax<<<M, THREADS>>>(x, y, N);
}

__global__ void embed(const __half* table, const long* ids, __half* out, int width, float scale) {
  for (int i = threadIdx.x; i < width; i += THREADS)
    out[size_t(blockIdx.x) * width + i] = scale * float(table[ids[blockIdx.x] * width + i]);
}

extern "C" void launch_embed(const __half* table, const long* ids, __half* out, int tokens,
                             int width, float scale) {
  embed<<<tokens, THREADS>>>(table, ids, out, width, scale);
}
