// How kernels find and read elements. Every struct that a kernel takes by value has only 4-byte
// members, which the compiler's StridedLayout writes in the same order.
#pragma once

constexpr int WARP_LANES = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int MAX_AXES = 6;

// For i < 2^31, i / size == (i * magic) >> shift: a GPU has no instruction that divides integers.
struct Axis {
  unsigned size;
  unsigned magic;
  unsigned shift;
  int stride;
};

__device__ __forceinline__ unsigned quotient_of(unsigned i, const Axis& axis) {
  return (unsigned)(((unsigned long long)i * axis.magic) >> axis.shift);
}

__device__ __forceinline__ unsigned remainder_of(unsigned i, const Axis& axis) {
  return i - quotient_of(i, axis) * axis.size;
}

// Maps a position in row-major order to an element of a buffer. The innermost axis comes first.
struct Layout {
  int rank;
  int offset;
  Axis axes[MAX_AXES];
};

// A batch of matrices, each of which is some lines of k elements.
struct Factor {
  int line_stride;
  int k_stride;
  Layout batch;
};

template <int N>
__device__ __forceinline__ void locate_each(const Layout& layout, const unsigned (&position)[N],
                                            int (&element)[N]) {
  unsigned rest[N];
#pragma unroll
  for (int i = 0; i < N; i++) {
    rest[i] = position[i];
    element[i] = layout.offset;
  }
#pragma unroll 1
  for (int a = 0; a < layout.rank; a++) {
    const Axis axis = layout.axes[a];
#pragma unroll
    for (int i = 0; i < N; i++) {
      element[i] += (int)remainder_of(rest[i], axis) * axis.stride;
      rest[i] = quotient_of(rest[i], axis);
    }
  }
}

__device__ __forceinline__ int locate(const Layout& layout, unsigned position) {
  const unsigned positions[1] = {position};
  int elements[1];
  locate_each(layout, positions, elements);
  return elements[0];
}

// The bits of an element of 1, 2, 4 or 8 bytes, extended by its sign.
__device__ __forceinline__ long long load_bits(const void* buffer, int element, int bytes) {
  switch (bytes) {
    case 1: return ((const signed char*)buffer)[element];
    case 2: return ((const short*)buffer)[element];
    case 4: return ((const int*)buffer)[element];
    default: return ((const long long*)buffer)[element];
  }
}

__device__ __forceinline__ void store_bits(void* buffer, int element, int bytes, long long bits) {
  switch (bytes) {
    case 1: ((signed char*)buffer)[element] = (signed char)bits; break;
    case 2: ((short*)buffer)[element] = (short)bits; break;
    case 4: ((int*)buffer)[element] = (int)bits; break;
    default: ((long long*)buffer)[element] = bits;
  }
}
