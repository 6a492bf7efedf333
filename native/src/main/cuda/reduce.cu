#include "block.cuh"
#include "chain.cuh"

// In the order of ReductionKind.java.
enum Reduction : int {
  REDUCE_SUM, REDUCE_MEAN, REDUCE_SUM_SQUARE, REDUCE_L1, REDUCE_L2, REDUCE_PRODUCT, REDUCE_MAX,
  REDUCE_MIN
};

// Each result takes `lanes` threads: one, or a warp where its terms are many and adjacent.
extern "C" __global__ void reduce_floats(float* __restrict__ out, const float* __restrict__ in,
                                         const int kind, const unsigned results,
                                         const unsigned length, const unsigned lanes,
                                         const __grid_constant__ Layout start,
                                         const __grid_constant__ Layout term) {
  const unsigned result = blockIdx.x * (blockDim.x / lanes) + threadIdx.x / lanes;
  if (result >= results) return;
  const auto combine = [=](float x, float y) {
    if (kind == REDUCE_MAX) return larger(x, y);
    if (kind == REDUCE_MIN) return smaller(x, y);
    return kind == REDUCE_PRODUCT ? x * y : x + y;
  };
  const bool squares = kind == REDUCE_SUM_SQUARE || kind == REDUCE_L2;
  const int first = locate(start, result);
  float total = kind == REDUCE_MAX   ? -INFINITY
                : kind == REDUCE_MIN ? INFINITY
                                     : (float)(kind == REDUCE_PRODUCT);
  for (unsigned i = threadIdx.x % lanes; i < length; i += lanes) {
    const float x = in[first + locate(term, i)];
    // ONNX Runtime's maximum and minimum pass over a NaN, unless it comes first.
    if (x != x && i > 0 && (kind == REDUCE_MAX || kind == REDUCE_MIN)) continue;
    total = combine(total, squares ? x * x : kind == REDUCE_L1 ? fabsf(x) : x);
  }
  if (lanes > 1) total = across_warp(total, combine);
  if (threadIdx.x % lanes == 0) {
    out[result] = kind == REDUCE_L2     ? sqrtf(total)
                  : kind == REDUCE_MEAN ? total / (float)length
                                        : total;
  }
}

// A thread sums along the middle axis of in[outer, length, inner]: floats, or else integers of
// `integer_bytes`.
extern "C" __global__ void running_sums(void* __restrict__ out, const void* __restrict__ in,
                                        const unsigned lines, const int length, const int inner,
                                        const int integer_bytes, const int exclusive,
                                        const int reverse) {
  const unsigned line = blockIdx.x * blockDim.x + threadIdx.x;
  if (line >= lines) return;
  float real = 0.0f;
  unsigned long long integer = 0;
  for (int i = 0; i < length; i++) {
    const int element = (line / inner * length + (reverse ? length - 1 - i : i)) * inner + line % inner;
    if (integer_bytes) {
      const unsigned long long sum = integer + load_bits(in, element, integer_bytes);
      store_bits(out, element, integer_bytes, exclusive ? integer : sum);
      integer = sum;
    } else {
      const float sum = real + ((const float*)in)[element];
      ((float*)out)[element] = exclusive ? real : sum;
      real = sum;
    }
  }
}

// An element in the race for the top. Its order is total: by key, then by the lower `place`.
struct Candidate {
  float key;
  int place;
};

// Places order equal keys. They are indexes, negated where the last should win, and offset to put
// a NaN behind or before every number.
constexpr int NAN_PLACES = 1 << 30;
constexpr int NO_PLACE = 0x7fffffff;

__device__ __forceinline__ bool beats(Candidate a, Candidate b) {
  return a.key > b.key || (a.key == b.key && a.place < b.place);
}

__device__ __forceinline__ Candidate from_lane(Candidate candidate, int distance) {
  return {from_lane(candidate.key, distance),
          __shfl_xor_sync(ALL_LANES, candidate.place, distance)};
}

// A block picks the k largest (sign 1) or smallest (sign -1) along the middle axis of
// in[outer, length, inner], best first. Each thread keeps the best of its own elements, and looks
// through them again only when that one is taken.
//
// As in a scan that keeps its first element until another is better, a NaN wins if it comes first
// and k is 1. Otherwise it comes after all numbers. For a larger k, ONNX Runtime's place for a NaN
// depends on its sorting algorithm, so the two can differ.
extern "C" __global__ void select_top(float* __restrict__ values, long long* __restrict__ indexes,
                                      const float* __restrict__ in, const int length,
                                      const int inner, const int k, const float sign,
                                      const int last_wins) {
  __shared__ Candidate partial[BLOCK_WARPS];
  const int outer = blockIdx.x / inner;
  const int within = blockIdx.x % inner;
  const float* line = in + outer * length * inner + within;
  const auto better = [](Candidate a, Candidate b) { return beats(a, b) ? a : b; };
  Candidate own = {};
  int own_index = 0;
  Candidate taken = {};
  for (int rank = 0; rank < k; rank++) {
    if (rank == 0 || taken.place == own.place) {
      own = {-INFINITY, NO_PLACE};
      for (int i = threadIdx.x; i < length; i += blockDim.x) {
        Candidate next = {sign * line[i * inner], last_wins ? -i : i};
        if (next.key != next.key) {
          next = i == 0 && k == 1 ? Candidate{INFINITY, -NAN_PLACES}
                                  : Candidate{-INFINITY, NAN_PLACES + i};
        }
        if ((rank == 0 || beats(taken, next)) && beats(next, own)) {
          own = next;
          own_index = i;
        }
      }
    }
    taken = across_block(own, partial, better);
    if (taken.place == own.place) {
      const int element = (outer * k + rank) * inner + within;
      values[element] = line[own_index * inner];
      indexes[element] = own_index;
    }
  }
}
