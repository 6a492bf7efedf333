#include "block.cuh"
#include "vector.cuh"

// out[b, n] = weights[b, k] * rows[b, k, n], for an n that is a multiple of 4: a product with one
// row, as pooling over tokens is. A block makes 128 columns, and its warps share k.
extern "C" __global__ void pool_rows(float* __restrict__ out, const float* __restrict__ weights,
                                     const float* __restrict__ rows, const int n, const int k) {
  constexpr int N = PER_VECTOR<float>;
  __shared__ Vector<float, N> partial[BLOCK_WARPS][WARP_LANES];
  const unsigned across = (n + N * WARP_LANES - 1) / (N * WARP_LANES);
  const int batch = blockIdx.x / across;
  const int warp = threadIdx.x / WARP_LANES;
  const int lane = threadIdx.x % WARP_LANES;
  const int column = (blockIdx.x % across * WARP_LANES + lane) * N;

  float sum[N] = {};
#pragma unroll 4
  for (int row = column < n ? warp : k; row < k; row += BLOCK_WARPS) {
    const float weight = weights[batch * k + row];
    const Vector<float, N> part = load_vector<N>(rows + ((batch * k + row) * n + column));
#pragma unroll
    for (int i = 0; i < N; i++) sum[i] += weight * part.get(i);
  }
  partial[warp][lane] = Vector<float, N>::of(sum);
  __syncthreads();
  if (warp > 0 || column >= n) return;
#pragma unroll
  for (int other = 1; other < BLOCK_WARPS; other++) {
#pragma unroll
    for (int i = 0; i < N; i++) sum[i] += partial[other][lane].get(i);
  }
  store_vector(out + (batch * n + column), sum);
}
