// Neighbouring elements that move in loads and stores of up to 16 bytes.
#pragma once
#include "half.cuh"

constexpr int VECTOR_BYTES = 16;

template <typename T>
constexpr int PER_VECTOR = VECTOR_BYTES / sizeof(T);

// Its address must be a multiple of its size, or of 16 bytes.
template <typename T, int N>
struct Vector;

template <int N>
struct alignas(N < 4 ? 4 * N : VECTOR_BYTES) Vector<float, N> {
  float at[N];

  __device__ __forceinline__ float get(int i) const { return at[i]; }

  __device__ __forceinline__ static Vector of(const float (&values)[N]) {
    Vector vector;
#pragma unroll
    for (int i = 0; i < N; i++) vector.at[i] = values[i];
    return vector;
  }

  // To add them changes nothing, not even the sign of a zero.
  __device__ __forceinline__ static Vector negative_zeros() {
    Vector vector;
#pragma unroll
    for (int i = 0; i < N; i++) vector.at[i] = -0.0f;
    return vector;
  }
};

template <int N>
struct alignas(2 * N) Vector<Half, N> {
  unsigned pairs[N / 2];

  __device__ __forceinline__ float get(int i) const { return widen(half_of(pairs[i / 2], i % 2)); }

  __device__ __forceinline__ static Vector of(const float (&values)[N]) {
    Vector vector;
#pragma unroll
    for (int i = 0; i < N / 2; i++) vector.pairs[i] = narrow_pair(values[2 * i], values[2 * i + 1]);
    return vector;
  }

  __device__ __forceinline__ static Vector negative_zeros() {
    Vector vector;
#pragma unroll
    for (int i = 0; i < N / 2; i++) vector.pairs[i] = 0x80008000u;
    return vector;
  }
};

template <int N, typename T>
__device__ __forceinline__ Vector<T, N> load_vector(const T* first) {
  return *(const Vector<T, N>*)first;
}

template <typename T, int N>
__device__ __forceinline__ void store_vector(T* first, const float (&values)[N]) {
  *(Vector<T, N>*)first = Vector<T, N>::of(values);
}
