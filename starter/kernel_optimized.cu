// To benchmark against your own Week 4 kernel, copy this file to week5/kernel_optimized.cu, put your
// kernel in it, and keep the one launcher that you need. `autograder bench` builds it with nvcc.
//
// - Pointers are to contiguous tensors that are on the GPU already. Their type says which dtype the
//   whole benchmark uses: float, __half or __nv_bfloat16.
// - Launch on the default stream. Leave out cudaMalloc, cudaMemcpy and cudaDeviceSynchronize, which
//   would be timed, and any PyTorch header.
// - The result is checked at each size before it is timed.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

// y = the softmax of each row of x. Both are M x N.
extern "C" void launch_softmax(const float* x, float* y, int M, int N) {
  // your_kernel<<<M, 256>>>(x, y, N);
}

// c = a b, where a is M x K and b is K x N.
// extern "C" void launch_matmul(const float* a, const float* b, float* c, int M, int N, int K) {}

// The forward pass alone, with eps = 1e-6. weight has N elements, and the others are M x N.
// extern "C" void launch_add_rmsnorm(const float* x, const float* residual, const float* weight,
//                                    float* y, float* h, int M, int N) {}

// For an OWN_OP, it is launch_ and the name. It takes the input tensors, the outputs, the size's
// numbers, and then the inputs that are plain numbers. For lesson 8:
// extern "C" void launch_embed(const __half* table, const long* ids, __half* out, int tokens,
//                              int width, float scale) {}
