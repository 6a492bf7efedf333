// How the kernels of attention read and write one head.
#pragma once
#include "block.cuh"
#include "functions.cuh"
#include "vector.cuh"

struct Place {
  Factor factor;
  int is_half;
  int is_aligned;  // whether each line is a whole number of 16-byte vectors
};

// In the order of the kernels' pointers. The biases are the same for each line, and the key mask for
// each query.
enum Part { OUT, Q, Q_BIAS, K, V, V_BIAS, KEY_MASK, PAIR_MASK, PARTS_OF_ATTENTION };

struct Attention {
  int queries;
  int keys;
  int depth;
  float scale;
  int has_pair_mask;
  float if_all_masked;  // the weights of a softmax that has no answer: NaN, or 0
  float if_nan;
  Place places[PARTS_OF_ATTENTION];
};

constexpr int ATTENTION_THREADS = 128;
constexpr int TILE_KEYS = 32;

// One head's matrix, which is zero past its edges.
struct Lines {
  const void* buffer;
  const Place& place;
  int lines, columns, start;

  __device__ __forceinline__ Lines(const void* buffer, const Place& place, int lines, int columns, unsigned head)
      : buffer(buffer), place(place), lines(lines), columns(columns), start(locate(place.factor.batch, head)) {}

  __device__ __forceinline__ int element(int line, int column) const {
    return start + line * place.factor.line_stride + column * place.factor.k_stride;
  }

  // The 16 bytes' worth of T from a column on.
  template <typename T, int N = PER_VECTOR<T>>
  __device__ __forceinline__ Vector<T, N> load(int line, int column) const {
    if (line >= lines || column >= columns) return {};
    if (place.is_aligned && place.is_half == (sizeof(T) == sizeof(Half))) {
      return load_vector<N>((const T*)buffer + element(line, column));
    }
    float values[N];
#pragma unroll
    for (int i = 0; i < N; i++) {
      values[i] = column + i < columns ? load_number(buffer, element(line, column + i), place.is_half) : 0.0f;
    }
    return Vector<T, N>::of(values);
  }

  template <typename T, int N>
  __device__ __forceinline__ void store(int line, int column, const float (&values)[N]) const {
    if (line >= lines || column >= columns) return;
    if (place.is_aligned && place.is_half == (sizeof(T) == sizeof(Half))) {
      return store_vector((T*)buffer + element(line, column), values);
    }
#pragma unroll
    for (int i = 0; i < N; i++) {
      if (column + i < columns) store_number((void*)buffer, element(line, column + i), place.is_half, values[i]);
    }
  }

  // For a bias, which is floats.
  template <int N>
  __device__ __forceinline__ void add_to(float (&values)[N], int column, float factor) const {
#pragma unroll
    for (int first = 0; first < N; first += 4) {
      const Vector<float, 4> part = load<float>(0, column + first);
#pragma unroll
      for (int i = 0; i < 4; i++) values[first + i] += factor * part.get(i);
    }
  }
};

// A softmax whose scores come a few at a time: the sums so far shrink whenever a larger one turns up.
// Only the total keeps a NaN, so that the sums can still tell of the values when it is replaced.
struct RunningSoftmax {
  float most = LEAST_FLOAT;  // not minus infinity, which less itself is NaN
  float total = 0.0f;

  // Gives what the sums shrink by.
  __device__ __forceinline__ float raise_to(float score) {
    const float before = most;
    most = fmaxf(most, score);
    const float shrink = fast_exp(before - most);
    total *= shrink;
    return fmaxf(shrink, 0.0f);
  }

  __device__ __forceinline__ float weigh(float score) {
    const float weight = fast_exp(score - most);
    total += weight;
    return fmaxf(weight, 0.0f);
  }
};

// What one block works on: some queries of one head.
struct Head {
  const Attention& shape;
  int first_query;
  Lines results, q, q_bias, k, v, v_bias, key_mask, pair_mask;

  // Apart from the loads, so that all of a thread's are under way at once.
  template <typename T, int N>
  __device__ __forceinline__ void add_bias(Vector<T, N>& query, int column) const {
    float values[N];
#pragma unroll
    for (int i = 0; i < N; i++) values[i] = query.get(i);
    q_bias.add_to(values, column, 1.0f);
    query = Vector<T, N>::of(values);
  }

  // It also hides what lies past the last key.
  __device__ __forceinline__ void stage_key_mask(float (&tile)[TILE_KEYS], int first) const {
    const int key = first + threadIdx.x;
    if (threadIdx.x < TILE_KEYS) {
      tile[threadIdx.x] = key < shape.keys ? ((const float*)key_mask.buffer)[key_mask.element(0, key)] : -INFINITY;
    }
  }

  __device__ __forceinline__ float pair_mask_at(int line, int key) const {
    const int element = pair_mask.element(min(line, shape.queries - 1), min(key, shape.keys - 1));
    return ((const float*)pair_mask.buffer)[element];
  }

  // The weights add up to 1, so the values' bias is added once, here.
  template <typename T, int N>
  __device__ __forceinline__ void finish(int line, int column, float (&sums)[N], float total) const {
    const bool answered = total > 0.0f;
    const float share = answered ? __fdividef(1.0f, total) : total == 0.0f ? shape.if_all_masked : shape.if_nan;
#pragma unroll
    for (int i = 0; i < N; i++) sums[i] *= share;
    v_bias.add_to(sums, column, answered ? 1.0f : 0.0f);
    results.store<T>(line, column, sums);
  }
};
