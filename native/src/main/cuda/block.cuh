// Combines one value from each thread. Every thread must take part, and each gets the same result.
#pragma once

#include "layout.cuh"

// The largest block of any kernel. Blocks are whole warps.
constexpr int BLOCK_THREADS = 256;
constexpr int BLOCK_WARPS = BLOCK_THREADS / WARP_LANES;

__device__ __forceinline__ float from_lane(float value, int distance) {
  return __shfl_xor_sync(ALL_LANES, value, distance);
}

struct Plus {
  __device__ __forceinline__ float operator()(float x, float y) const { return x + y; }
};

struct Greatest {
  __device__ __forceinline__ float operator()(float x, float y) const { return fmaxf(x, y); }
};

// Within each group of so many neighbours.
template <int LANES, typename T, typename Combine>
__device__ __forceinline__ T across_lanes(T value, Combine combine) {
#pragma unroll
  for (int distance = LANES / 2; distance > 0; distance /= 2) {
    value = combine(value, from_lane(value, distance));
  }
  return value;
}

template <typename T, typename Combine>
__device__ __forceinline__ T across_warp(T value, Combine combine) {
  return across_lanes<WARP_LANES>(value, combine);
}

// `partial` is shared memory with a place for each warp.
template <typename T, typename Combine>
__device__ __forceinline__ T across_block(T value, T* partial, Combine combine) {
  value = across_warp(value, combine);
  if (blockDim.x == WARP_LANES) return value;
  if (threadIdx.x % WARP_LANES == 0) partial[threadIdx.x / WARP_LANES] = value;
  __syncthreads();
  value = partial[0];
  for (unsigned warp = 1; warp < blockDim.x / WARP_LANES; warp++) {
    value = combine(value, partial[warp]);
  }
  __syncthreads();
  return value;
}
