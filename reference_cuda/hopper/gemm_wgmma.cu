// A 16-bit GEMM for Hopper. One block stays on each SM and walks over 128 x BLOCK_N tiles of C.
// Its warps have different jobs: one thread keeps a ring of stages filled through the TMA, and
// two warpgroups multiply 64 rows each. Blocks in a cluster take neighbouring tiles, and load the
// operand that they share once between them.
#include <algorithm>

#include "../portable/gemm.cuh"
#include "tma.cuh"
#include "wgmma.cuh"

constexpr int BLOCK_M = 128, BLOCK_K = BOX_WIDTH, WARPGROUP = 128, CONSUMERS = 2;
constexpr int THREADS = (1 + CONSUMERS) * WARPGROUP;
constexpr int BOX_BYTES = 64 * BOX_ROW_BYTES, A_BYTES = BLOCK_M * BOX_ROW_BYTES;
constexpr int RING_BYTES = 192 * 1024, OUTBOX_BYTES = CONSUMERS * 2 * BOX_BYTES;
// Swizzled tiles start on a multiple of 1,024 bytes, and the barriers take less than 1,024 more.
constexpr int SHARED_BYTES = 1024 + RING_BYTES + OUTBOX_BYTES + 1024;

template <int BLOCK_N_, int CLUSTER_M_, int CLUSTER_N_>
struct Tiling {
  static constexpr int BLOCK_N = BLOCK_N_, CLUSTER_M = CLUSTER_M_, CLUSTER_N = CLUSTER_N_;
  static constexpr int CLUSTER = CLUSTER_M * CLUSTER_N, BOXES = BLOCK_N / BOX_WIDTH;
  static constexpr int STAGE_BYTES = A_BYTES + BOXES * BOX_BYTES, STAGES = RING_BYTES / STAGE_BYTES;
  static_assert(CLUSTER_M == 1 || CLUSTER_N == 1, "a cluster shares one operand");
};

struct Work {
  CUtensorMap a, b, c;
  int tiles_m, tiles_n, steps;  // A tile here is what one cluster computes.
};

// A position in the ring. `full` opens when a stage's bytes have arrived, and `empty` when every
// consumer warp in the cluster is done with it.
template <typename Tile>
struct Ring {
  uint32_t base;
  int stage = 0, parity = 0;

  __device__ uint32_t a() const { return base + stage * Tile::STAGE_BYTES; }
  __device__ uint32_t b() const { return a() + A_BYTES; }
  __device__ uint32_t full() const { return base + RING_BYTES + OUTBOX_BYTES + stage * 16; }
  __device__ uint32_t empty() const { return full() + 8; }
  __device__ void advance() {
    if (++stage == Tile::STAGES) stage = 0, parity ^= 1;
  }
};

// Calls visit(first row, first column) for each of this block's tiles.
template <typename Tile, typename Visit>
__device__ void for_each_tile(const Work& work, Visit visit) {
  const int rank = blockIdx.x % Tile::CLUSTER, clusters = gridDim.x / Tile::CLUSTER;
  for (int i = blockIdx.x / Tile::CLUSTER; i < work.tiles_m * work.tiles_n; i += clusters) {
    const int2 tile = grouped_tile(i, work.tiles_m, work.tiles_n);
    visit((tile.x * Tile::CLUSTER_M + rank % Tile::CLUSTER_M) * BLOCK_M,
          (tile.y * Tile::CLUSTER_N + rank % Tile::CLUSTER_N) * Tile::BLOCK_N);
  }
}

template <typename Tile>
__device__ void produce(const Work& work, Ring<Tile> ring) {
  constexpr int MY_BOXES = Tile::BOXES / Tile::CLUSTER_M;
  const int a_row = blockIdx.x % Tile::CLUSTER_N * (BLOCK_M / Tile::CLUSTER_N);
  const int first_box = blockIdx.x % Tile::CLUSTER_M * MY_BOXES;
  // Every other tile walks back along K, and so starts with what the last one left in L2.
  bool is_backwards = false;
  for_each_tile<Tile>(work, [&](int m, int n) {
    for (int step = 0; step < work.steps; ++step, ring.advance()) {
      const int k = (is_backwards ? work.steps - 1 - step : step) * BLOCK_K;
      barrier_wait(ring.empty(), ring.parity ^ 1);
      barrier_expect(ring.full(), Tile::STAGE_BYTES);
      load_box<Tile::CLUSTER_N>(ring.a() + a_row * BOX_ROW_BYTES, work.a, m + a_row, k, ring.full());
#pragma unroll
      for (int i = 0; i < MY_BOXES; ++i) {
        const int box = first_box + i;
        load_box<Tile::CLUSTER_M>(ring.b() + box * BOX_BYTES, work.b, k, n + box * BOX_WIDTH,
                                  ring.full());
      }
    }
    is_backwards = !is_backwards;
  });
}

// Sends 64 x 64 results to C through `outbox`. The other of the warpgroup's two outboxes may still
// be on its way.
template <typename T>
__device__ void write_box(const Work& work, int m, int n, const float* acc, uint32_t outbox) {
  const int thread = threadIdx.x % WARPGROUP, row = thread / 32 * 16 + thread % 16;
  const auto warpgroup_sync = [] {
    asm volatile("bar.sync %0, %1;" ::"r"(threadIdx.x / WARPGROUP), "n"(WARPGROUP) : "memory");
  };
  if (thread == 0) wait_for_stores<1>();
  warpgroup_sync();
#pragma unroll
  for (int piece = 0; piece < BOX_WIDTH / 16; ++piece) {
    const int swizzled = (2 * piece + thread % 32 / 16) ^ (row % 8);
    store_piece<T>(outbox + row * BOX_ROW_BYTES + swizzled * 16, acc + 8 * piece);
  }
  publish_to_tma();
  warpgroup_sync();
  if (thread == 0) store_box(work.c, m, n, outbox);
}

template <typename T, typename Tile>
__device__ void consume(const Work& work, Ring<Tile> ring, int consumer) {
  const int lane = threadIdx.x % 32;
  const uint32_t outboxes = ring.base + RING_BYTES + consumer * 2 * BOX_BYTES;
  int turn = 0;
  float acc[Tile::BLOCK_N / 2] = {};
  for_each_tile<Tile>(work, [&](int m, int n) {
    uint32_t last_empty = 0;
    for (int step = 0; step < work.steps; ++step, ring.advance()) {
      barrier_wait(ring.full(), ring.parity);
      wgmma_begin();
#pragma unroll
      for (int k = 0; k < BLOCK_K; k += 16) {
        wgmma<T, Tile::BLOCK_N>(acc, tile_descriptor(ring.a() + consumer * BOX_BYTES + k * 2, 16),
                                tile_descriptor(ring.b() + k * BOX_ROW_BYTES, BOX_BYTES),
                                step > 0 || k > 0);
      }
      wgmma_commit();
      // Wait for the previous step only, so that the tensor cores always have work queued.
      wgmma_wait<1>();
      if (step > 0 && lane < Tile::CLUSTER) barrier_arrive(last_empty, lane);
      last_empty = ring.empty();
    }
    wgmma_wait<0>();
    pin(acc);
    if (lane < Tile::CLUSTER) barrier_arrive(last_empty, lane);
#pragma unroll
    for (int box = 0; box < Tile::BOXES; ++box, turn ^= 1) {
      write_box<T>(work, m + consumer * 64, n + box * BOX_WIDTH, acc + box * 32,
                   outboxes + turn * BOX_BYTES);
    }
  });
  cluster_arrive();
  wait_for_stores<0>();
}

template <typename T, typename Tile>
__global__ void __launch_bounds__(THREADS, 1) wgmma_tiles(const __grid_constant__ Work work) {
  extern __shared__ char shared[];
  const Ring<Tile> ring = {(static_cast<uint32_t>(__cvta_generic_to_shared(shared)) + 1023) & ~1023u};
  if (threadIdx.x < Tile::STAGES) {
    const Ring<Tile> mine = {ring.base, static_cast<int>(threadIdx.x)};
    barrier_init(mine.full(), 1);
    barrier_init(mine.empty(), Tile::CLUSTER * CONSUMERS * WARPGROUP / 32);
    publish_barriers();
  }
  if (threadIdx.x == 32) prefetch_map(work.a), prefetch_map(work.b), prefetch_map(work.c);
  cluster_arrive();
  cluster_wait();

  // The shuffle tells the compiler that a warp agrees on its role.
  const int warpgroup = __shfl_sync(0xffffffff, threadIdx.x / WARPGROUP, 0);
  if (warpgroup == 0) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");  // The consumers need these registers.
    if (threadIdx.x == 0) produce(work, ring);
    __syncwarp();
    cluster_arrive();
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    consume<T>(work, ring, warpgroup - 1);
  }
  cluster_wait();  // Until then, another block may arrive at this one's barriers.
}

template <typename T, typename Tile>
cudaError_t launch(cudaStream_t stream, Gemm<T> g) {
  // A new thread gets its context from a runtime call such as this, and `describe` needs one.
  const auto kernel = wgmma_tiles<T, Tile>;
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED_BYTES);

  Work work;
  if (!describe(&work.a, (void*)g.a, g.m, g.pitch_k, BLOCK_M / Tile::CLUSTER_N) ||
      !describe(&work.b, (void*)g.b, g.k, g.pitch_n, BLOCK_K) ||
      !describe(&work.c, g.c, g.m, g.pitch_n, 64)) {
    return cudaErrorInvalidValue;
  }
  work.tiles_m = cdiv(g.m, BLOCK_M * Tile::CLUSTER_M);
  work.tiles_n = cdiv(g.pitch_n, Tile::BLOCK_N * Tile::CLUSTER_N);
  work.steps = cdiv(g.k, BLOCK_K);

  cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {Tile::CLUSTER, 1, 1};
  cudaLaunchConfig_t config = {dim3(Tile::CLUSTER), dim3(THREADS), SHARED_BYTES, stream, &cluster, 1};
  static const int room = [&] {
    int clusters = 0;
    cudaOccupancyMaxActiveClusters(&clusters, kernel, &config);
    return clusters;
  }();
  // The fewest clusters that need no extra round: an idle SM leaves power and L2 to the others.
  const int tiles = work.tiles_m * work.tiles_n;
  config.gridDim.x = cdiv(tiles, cdiv(tiles, std::max(room, 1))) * Tile::CLUSTER;
  return cudaLaunchKernelEx(&config, kernel, work);
}

extern "C" cudaError_t gemm_wgmma(cudaStream_t stream, int64_t dtype, void* a, void* b, void* c,
                                  int64_t m, int64_t k, int64_t pitch_n, int64_t pitch_k,
                                  int64_t tiling) {
  const auto run = [&](auto item) {
    using T = decltype(item);
    const Gemm<T> g = {(T*)a, (T*)b, (T*)c, int(m), int(k), int(pitch_n), int(pitch_k)};
    switch (tiling) {  // A pair shares the larger of its two operands' tiles.
      case 0: return launch<T, Tiling<256, 1, 1>>(stream, g);
      case 1: return launch<T, Tiling<256, 2, 1>>(stream, g);
      default: return launch<T, Tiling<64, 1, 2>>(stream, g);
    }
  };
  if (dtype == FLOAT32) return cudaErrorInvalidValue;
  return dtype == FLOAT16 ? run(__half{}) : run(__nv_bfloat16{});
}
