#include "block.cuh"
#include "chain.cuh"
#include "vector.cuh"

// c[m, n] = alpha * a[m, k] * b[k, n], for each matrix of a batch. `b` is read as its transpose,
// so both factors are lines of k elements.
struct Product {
  int m;
  int n;
  int k;
  float alpha;
  Factor a;
  Factor b;
};

constexpr int DOT_ROWS = 8;

// A lane's share of the dot products of one column with up to DOT_ROWS rows.
template <int N>
__device__ __forceinline__ void add_dots(float (&sum)[DOT_ROWS], const float* rows, int count,
                                         const float* column, int k) {
#pragma unroll 2
  for (int first = threadIdx.x % WARP_LANES * N; first < k; first += WARP_LANES * N) {
    const Vector<float, N> weights = load_vector<N>(column + first);
#pragma unroll
    for (int row = 0; row < DOT_ROWS; row++) {
      Vector<float, N> part = {};
      if (row < count) part = load_vector<N>(rows + (row * k + first));
#pragma unroll
      for (int i = 0; i < N; i++) sum[row] += part.get(i) * weights.get(i);
    }
  }
}

// For a product with few rows or columns, where tiles would leave most of the card idle. A warp
// takes one column of DOT_ROWS rows, and its lanes share k, along which both factors must be
// contiguous. The results pass through a chain.
extern "C" __global__ void product_by_dots(float* __restrict__ c, const float* __restrict__ a,
                                           const float* __restrict__ b, OPERAND_PARAMETERS(operand),
                                           const int m, const int n, const int k, const float alpha,
                                           const Chain after) {
  const unsigned warp = blockIdx.x * (blockDim.x / WARP_LANES) + threadIdx.x / WARP_LANES;
  const int lane = threadIdx.x % WARP_LANES;
  const int column = warp % n;
  const int first_row = warp / n * DOT_ROWS;
  if (first_row >= m) return;
  const float* rows = a + first_row * k;
  const float* weights = b + column * k;
  float sum[DOT_ROWS] = {};
  if (k % PER_VECTOR<float> == 0) {
    add_dots<PER_VECTOR<float>>(sum, rows, m - first_row, weights, k);
  } else {
    add_dots<1>(sum, rows, m - first_row, weights, k);
  }

  // Two lanes trade halves of their rows at each step, which takes 9 shuffles instead of 40.
  constexpr int LANES_PER_ROW = WARP_LANES / DOT_ROWS;
#pragma unroll
  for (int kept = DOT_ROWS / 2; kept > 0; kept /= 2) {
    const bool upper = lane & (kept * LANES_PER_ROW);
#pragma unroll
    for (int row = 0; row < DOT_ROWS / 2; row++) {
      if (row < kept) {
        const float low = sum[row];
        const float high = sum[row + kept];
        sum[row] = (upper ? high : low) + from_lane(upper ? low : high, kept * LANES_PER_ROW);
      }
    }
  }
  sum[0] = across_lanes<LANES_PER_ROW>(sum[0], Plus());

  const int row = first_row + lane / LANES_PER_ROW;
  if (lane % LANES_PER_ROW != 0 || row >= m) return;
  const unsigned position[1] = {(unsigned)(row * n + column)};
  float value[1] = {alpha * sum[0]};
  run_chain(after, OPERANDS(operand), position, value);
  c[position[0]] = value[0];
}

// A block of 16 by 16 threads makes a SIDE by SIDE tile of c, from slabs of both factors that are
// DEPTH deep. While it multiplies one pair of slabs, the next is on its way from memory.
constexpr int THREADS_ACROSS = 16;
constexpr int SLAB_LOADS = 4;

template <int SIDE>
struct alignas(16) Slab {
  static constexpr int DEPTH = SLAB_LOADS * BLOCK_THREADS / SIDE;
  static constexpr int SHARE = SIDE / THREADS_ACROSS;
  static constexpr int RUN = SHARE < 4 ? SHARE : 4;

  // The padding spreads a column over the banks, and keeps rows aligned for 16-byte loads.
  static constexpr int PITCH = SIDE + 4;
  float at[DEPTH * PITCH];

  // A thread's lines come in runs, so that neighbours read neighbouring words.
  __device__ __forceinline__ static int line(int thread, int i) {
    return i / RUN * (THREADS_ACROSS * RUN) + thread * RUN + i % RUN;
  }
};

// One thread's share of moving a factor's slabs. Neighbours read neighbouring elements, whichever
// way the factor lies.
template <int SIDE>
struct SlabLoader {
  static constexpr int DEPTH = Slab<SIDE>::DEPTH;
  const float* matrix;
  int k_stride;
  int first_depth, first_place;
  int start[SLAB_LOADS];
  float held[SLAB_LOADS];

  // How far one load is from the one before. Only the first is kept, for want of registers.
  __device__ __forceinline__ int line_step() const { return k_stride == 1 ? BLOCK_THREADS / DEPTH : 0; }
  __device__ __forceinline__ int depth_step() const { return k_stride == 1 ? 0 : BLOCK_THREADS / SIDE; }

  // Lines past the matrix's edge repeat its last; their results are not stored.
  __device__ __forceinline__ SlabLoader(const float* buffer, const Factor& factor, unsigned batch,
                                        int first_line, int lines)
      : matrix(buffer), k_stride(factor.k_stride) {
    const int line = k_stride == 1 ? threadIdx.x / DEPTH : threadIdx.x % SIDE;
    first_depth = k_stride == 1 ? threadIdx.x % DEPTH : threadIdx.x / SIDE;
    first_place = first_depth * Slab<SIDE>::PITCH + line;
    const int corner = locate(factor.batch, batch);
#pragma unroll
    for (int i = 0; i < SLAB_LOADS; i++) {
      start[i] = corner + min(first_line + line + i * line_step(), lines - 1) * factor.line_stride;
    }
  }

  __device__ __forceinline__ void fetch(int from, int k) {
#pragma unroll
    for (int i = 0; i < SLAB_LOADS; i++) {
      const int depth = from + first_depth + i * depth_step();
      held[i] = depth < k ? matrix[start[i] + depth * k_stride] : 0.0f;
    }
  }

  __device__ __forceinline__ void put(Slab<SIDE>& slab) const {
#pragma unroll
    for (int i = 0; i < SLAB_LOADS; i++) {
      slab.at[first_place + i * (depth_step() * Slab<SIDE>::PITCH + line_step())] = held[i];
    }
  }
};

template <int SIDE>
__device__ __forceinline__ void multiply_tile(float* __restrict__ c, const float* __restrict__ a,
                                              const float* __restrict__ b, const Product& p,
                                              Slab<SIDE> (&slabs)[2][2]) {
  using S = Slab<SIDE>;
  const unsigned across = (p.n + SIDE - 1) / SIDE;
  const unsigned down = (p.m + SIDE - 1) / SIDE;
  const unsigned batch = blockIdx.x / across / down;
  const int first_row = blockIdx.x / across % down * SIDE;
  const int first_column = blockIdx.x % across * SIDE;
  const int x = threadIdx.x % THREADS_ACROSS;
  const int y = threadIdx.x / THREADS_ACROSS;
  SlabLoader<SIDE> left(a, p.a, batch, first_row, p.m);
  SlabLoader<SIDE> right(b, p.b, batch, first_column, p.n);
  float sum[S::SHARE][S::SHARE] = {};

  left.fetch(0, p.k);
  right.fetch(0, p.k);
  // One barrier a turn is enough: these slabs were last read two turns ago, before the last one.
  for (int from = 0, turn = 0; from < p.k; from += S::DEPTH, turn ^= 1) {
    left.put(slabs[turn][0]);
    right.put(slabs[turn][1]);
    __syncthreads();
    left.fetch(from + S::DEPTH, p.k);
    right.fetch(from + S::DEPTH, p.k);
#pragma unroll
    for (int d = 0; d < S::DEPTH; d++) {
      float of_a[S::SHARE];
      float of_b[S::SHARE];
#pragma unroll
      for (int i = 0; i < S::SHARE; i++) {
        of_a[i] = slabs[turn][0].at[d * S::PITCH + S::line(y, i)];
        of_b[i] = slabs[turn][1].at[d * S::PITCH + S::line(x, i)];
      }
#pragma unroll
      for (int i = 0; i < S::SHARE; i++) {
#pragma unroll
        for (int j = 0; j < S::SHARE; j++) sum[i][j] += of_a[i] * of_b[j];
      }
    }
  }

#pragma unroll
  for (int i = 0; i < S::SHARE; i++) {
    const int row = first_row + S::line(y, i);
#pragma unroll
    for (int j = 0; j < S::SHARE; j++) {
      const int column = first_column + S::line(x, j);
      if (row < p.m && column < p.n) c[(batch * p.m + row) * p.n + column] = p.alpha * sum[i][j];
    }
  }
}

extern "C" __global__ void product_by_tiles_32(float* __restrict__ c, const float* __restrict__ a,
                                               const float* __restrict__ b, const Product product) {
  __shared__ Slab<32> slabs[2][2];
  multiply_tile(c, a, b, product, slabs);
}

extern "C" __global__ void product_by_tiles_64(float* __restrict__ c, const float* __restrict__ a,
                                               const float* __restrict__ b, const Product product) {
  __shared__ Slab<64> slabs[2][2];
  multiply_tile(c, a, b, product, slabs);
}

// Within 128 registers, two blocks fit a multiprocessor.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, 2)
    product_by_tiles_128(float* __restrict__ c, const float* __restrict__ a,
                         const float* __restrict__ b, const Product product) {
  __shared__ Slab<128> slabs[2][2];
  multiply_tile(c, a, b, product, slabs);
}
