// out = softmax(scale * q * k' + masks) * v, for each head of a batch. The scores never reach
// memory: keys and values pass through shared memory in tiles.
#include "attention.cuh"

// A thread holds 32 columns of one query, so deeper heads take more lanes, and no more registers.
template <int DEPTH>
__device__ __forceinline__ void attend_in_floats(const Head& head) {
  using Floats = Vector<float, 4>;
  constexpr int LANES = DEPTH / 32, OWN = 8, AT_ONCE = 4;
  __shared__ Floats keys[TILE_KEYS][DEPTH / 4], values[TILE_KEYS][DEPTH / 4];
  __shared__ float key_mask[TILE_KEYS];
  const int lane = threadIdx.x % LANES;
  const int first_line = head.first_query + threadIdx.x / WARP_LANES * (WARP_LANES / LANES);
  const int line = head.first_query + threadIdx.x / LANES;

  Floats query[OWN];
  float sum[OWN][4] = {};
  RunningSoftmax softmax;
#pragma unroll
  for (int c = 0; c < OWN; c++) query[c] = head.q.load<float>(line, 4 * (c * LANES + lane));
#pragma unroll
  for (int c = 0; c < OWN; c++) head.add_bias(query[c], 4 * (c * LANES + lane));

  for (int first = 0; first < head.shape.keys; first += TILE_KEYS) {
    __syncthreads();
#pragma unroll 1
    for (int i = threadIdx.x; i < TILE_KEYS * DEPTH / 4; i += ATTENTION_THREADS) {
      const int key = i / (DEPTH / 4), part = i % (DEPTH / 4);
      const Floats of_key = head.k.load<float>(first + key, 4 * part);
      values[key][part] = head.v.load<float>(first + key, 4 * part);
      keys[key][part] = of_key;
    }
    head.stage_key_mask(key_mask, first);
    __syncthreads();
    if (first_line >= head.shape.queries) continue;

#pragma unroll 1
    for (int some = 0; some < TILE_KEYS && first + some < head.shape.keys; some += AT_ONCE) {
      float score[AT_ONCE];
      float most = LEAST_FLOAT;
#pragma unroll
      for (int j = 0; j < AT_ONCE; j++) {
        float dot = 0.0f;
#pragma unroll
        for (int c = 0; c < OWN; c++) {
          const Floats key = keys[some + j][c * LANES + lane];
#pragma unroll
          for (int i = 0; i < 4; i++) dot += query[c].get(i) * key.get(i);
        }
        score[j] = across_lanes<LANES>(dot, Plus()) * head.shape.scale;
      }
      if (head.shape.has_pair_mask) {
#pragma unroll
        for (int j = 0; j < AT_ONCE; j++) score[j] += head.pair_mask_at(line, first + some + j);
      }
#pragma unroll
      for (int j = 0; j < AT_ONCE; j++) {
        score[j] += key_mask[some + j];
        most = fmaxf(most, score[j]);
      }
      const float shrink = softmax.raise_to(most);
#pragma unroll
      for (int i = 0; i < 4 * OWN; i++) sum[i / 4][i % 4] *= shrink;
#pragma unroll
      for (int j = 0; j < AT_ONCE; j++) {
        const float weight = softmax.weigh(score[j]);
#pragma unroll
        for (int c = 0; c < OWN; c++) {
          const Floats value = values[some + j][c * LANES + lane];
#pragma unroll
          for (int i = 0; i < 4; i++) sum[c][i] += weight * value.get(i);
        }
      }
    }
  }
#pragma unroll
  for (int c = 0; c < OWN; c++) head.finish<float>(line, 4 * (c * LANES + lane), sum[c], softmax.total);
}

using Halves = Vector<Half, 8>;

// The paddings put the vectors that eight lanes read at once in different banks.
template <int DEPTH>
struct HalfTile {
  Halves keys[TILE_KEYS][DEPTH == 32 ? 4 : DEPTH / 8 + 4];
  Halves values[TILE_KEYS / 2][DEPTH / 4 + 2];  // of two keys, column by column
  float key_mask[TILE_KEYS];

  __device__ __forceinline__ void stage(const Head& head, int first) {
#pragma unroll 1
    for (int i = threadIdx.x; i < TILE_KEYS / 2 * DEPTH / 8; i += ATTENTION_THREADS) {
      const int pair = i / (DEPTH / 8), part = i % (DEPTH / 8);
      Halves of_key[2], of_value[2];
#pragma unroll
      for (int j = 0; j < 2; j++) {
        of_key[j] = head.k.load<Half>(first + 2 * pair + j, 8 * part);
        of_value[j] = head.v.load<Half>(first + 2 * pair + j, 8 * part);
      }
#pragma unroll
      for (int j = 0; j < 2; j++) {
        Halves joined;
#pragma unroll
        for (int d = 0; d < 4; d++) {
          const int word = 2 * j + d / 2;
          joined.pairs[d] = pair_of(half_of(of_value[0].pairs[word], d % 2), half_of(of_value[1].pairs[word], d % 2));
        }
        keys[2 * pair + j][part] = of_key[j];
        values[pair][2 * part + j] = joined;
      }
    }
    head.stage_key_mask(key_mask, first);
  }
};

// A warp takes 16 queries on the tensor cores. Each lane ends up with just those scores that it
// has to give to the second product.
//
// The tensor cores do not care which column is which. So of every 32, lane 4g + t takes the 8 from
// 8t on of queries, keys and results, and the 4 from 4g on of values: a vector each time.
template <int DEPTH>
__device__ __forceinline__ void attend_in_halves(const Head& head) {
  constexpr int GROUPS = DEPTH / 32;
  __shared__ HalfTile<DEPTH> tile;
  const int g = threadIdx.x % WARP_LANES / 4;
  const int t = threadIdx.x % 4;
  const int first_line = head.first_query + threadIdx.x / WARP_LANES * 16;
  const int line = first_line + g;

  Halves query[GROUPS][2];
  float sum[GROUPS][4][4] = {};
  RunningSoftmax softmax[2];
#pragma unroll
  for (int i = 0; i < 2 * GROUPS; i++) query[i / 2][i % 2] = head.q.load<Half>(line + i % 2 * 8, i / 2 * 32 + 8 * t);
#pragma unroll
  for (int i = 0; i < 2 * GROUPS; i++) head.add_bias(query[i / 2][i % 2], i / 2 * 32 + 8 * t);

  for (int first = 0; first < head.shape.keys; first += TILE_KEYS) {
    __syncthreads();
    tile.stage(head, first);
    __syncthreads();
    if (first_line >= head.shape.queries) continue;

    float score[TILE_KEYS / 8][4] = {};
    float most[2] = {LEAST_FLOAT, LEAST_FLOAT};
#pragma unroll
    for (int j = 0; j < TILE_KEYS / 8; j++) {
#pragma unroll
      for (int c = 0; c < GROUPS; c++) {
        const Halves key = tile.keys[8 * j + g][4 * c + t];
#pragma unroll
        for (int d = 0; d < 4; d++) multiply_add(score[j], {query[c][0].pairs[d], query[c][1].pairs[d]}, key.pairs[d]);
      }
    }
#pragma unroll
    for (int i = 0; i < TILE_KEYS / 2; i++) score[i / 4][i % 4] *= head.shape.scale;
    if (head.shape.has_pair_mask) {
#pragma unroll
      for (int i = 0; i < TILE_KEYS / 2; i++) {
        score[i / 4][i % 4] += head.pair_mask_at(line + i % 4 / 2 * 8, first + i / 4 * 8 + 2 * t + i % 2);
      }
    }
#pragma unroll
    for (int i = 0; i < TILE_KEYS / 2; i++) {
      score[i / 4][i % 4] += tile.key_mask[i / 4 * 8 + 2 * t + i % 2];
      most[i % 4 / 2] = fmaxf(most[i % 4 / 2], score[i / 4][i % 4]);
    }
#pragma unroll
    for (int row = 0; row < 2; row++) {
      const float shrink = softmax[row].raise_to(across_lanes<4>(most[row], Greatest()));
#pragma unroll
      for (int i = 0; i < 8 * GROUPS; i++) sum[i / 8][i % 8 / 2][2 * row + i % 2] *= shrink;
    }
#pragma unroll
    for (int j = 0; j < TILE_KEYS / 8; j++) {
      unsigned weights[2];
#pragma unroll
      for (int row = 0; row < 2; row++) {
        const float even = softmax[row].weigh(score[j][2 * row]);
        weights[row] = narrow_pair(even, softmax[row].weigh(score[j][2 * row + 1]));
      }
#pragma unroll
      for (int c = 0; c < GROUPS; c++) {
        const Halves value = tile.values[4 * j + t][8 * c + g];
#pragma unroll
        for (int d = 0; d < 4; d++) multiply_add(sum[c][d], weights, value.pairs[d]);
      }
    }
  }
#pragma unroll
  for (int row = 0; row < 2; row++) {
    const float total = across_lanes<4>(softmax[row].total, Plus());
#pragma unroll
    for (int c = 0; c < GROUPS; c++) {
      float sums[8];
#pragma unroll
      for (int i = 0; i < 8; i++) sums[i] = sum[c][i % 4][2 * row + i / 4];
      head.finish<Half>(line + 8 * row, 32 * c + 8 * t, sums, total);
    }
  }
}

#define ATTENTION_KERNEL(name, body, threads_per_query)                                                     \
  extern "C" __global__ void __launch_bounds__(ATTENTION_THREADS)                                           \
      name(void* out, const void* q, const void* q_bias, const void* k, const void* v, const void* v_bias,  \
           const void* key_mask, const void* pair_mask, const __grid_constant__ Attention shape) {          \
    constexpr unsigned QUERIES = ATTENTION_THREADS / threads_per_query;                                     \
    const unsigned blocks_per_head = (shape.queries + QUERIES - 1) / QUERIES;                               \
    const auto lines = [&](const void* buffer, Part part, int count, int columns) {                         \
      return Lines(buffer, shape.places[part], count, columns, blockIdx.x / blocks_per_head);               \
    };                                                                                                      \
    body({shape, (int)(blockIdx.x % blocks_per_head * QUERIES), lines(out, OUT, shape.queries, shape.depth), \
          lines(q, Q, shape.queries, shape.depth), lines(q_bias, Q_BIAS, 1, shape.depth),                   \
          lines(k, K, shape.keys, shape.depth), lines(v, V, shape.keys, shape.depth),                       \
          lines(v_bias, V_BIAS, 1, shape.depth), lines(key_mask, KEY_MASK, 1, shape.keys),                  \
          lines(pair_mask, PAIR_MASK, shape.queries, shape.keys)});                                         \
  }

ATTENTION_KERNEL(attend_32, attend_in_floats<32>, 1)
ATTENTION_KERNEL(attend_64, attend_in_floats<64>, 2)
ATTENTION_KERNEL(attend_128, attend_in_floats<128>, 4)
ATTENTION_KERNEL(half_attend_32, attend_in_halves<32>, 2)
ATTENTION_KERNEL(half_attend_64, attend_in_halves<64>, 2)
ATTENTION_KERNEL(half_attend_128, attend_in_halves<128>, 2)

#undef ATTENTION_KERNEL
