// Vector addition in CUDA, to read beside lesson.py.

__global__ void add(const float* x, const float* y, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = x[i] + y[i];
}

extern "C" void launch_add(const float* x, const float* y, float* out, int n) {
  int blocks = (n + 255) / 256;
  add<<<blocks, 256>>>(x, y, out, n);
}
