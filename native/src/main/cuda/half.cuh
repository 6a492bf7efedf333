// fp16: how buffers hold it, and the product on tensor cores. The emulated driver has its own
// functions in place of those in assembly.
#pragma once

using Half = unsigned short;

#ifdef __CUDACC__
__device__ __forceinline__ float widen(Half half) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half));
  return x;
}

__device__ __forceinline__ Half narrow(float x) {
  Half half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
  return half;
}

// Unlike shifts, these moves cost no instruction of their own.
__device__ __forceinline__ unsigned pair_of(Half first, Half second) {
  unsigned pair;
  asm("mov.b32 %0, {%1, %2};" : "=r"(pair) : "h"(first), "h"(second));
  return pair;
}

__device__ __forceinline__ Half half_of(unsigned pair, bool second) {
  Half low, high;
  asm("mov.b32 {%0, %1}, %2;" : "=h"(low), "=h"(high) : "r"(pair));
  return second ? high : low;
}

// A whole warp adds a[16, 8] * b[8, 8] to sum[16, 8]. Lane 4 * g + t holds columns 2t and 2t + 1
// of rows g and g + 8 of both `a` and `sum`, and rows 2t and 2t + 1 of column g of `b`.
__device__ __forceinline__ void multiply_add(float (&sum)[4], const unsigned (&a)[2], unsigned b) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(a[0]), "r"(a[1]), "r"(b));
}
#endif

__device__ __forceinline__ unsigned narrow_pair(float first, float second) {
  return pair_of(narrow(first), narrow(second));
}

__device__ __forceinline__ unsigned pair_at(const Half& first) { return *(const unsigned*)&first; }

__device__ __forceinline__ float load_number(const void* buffer, int element, bool is_half) {
  return is_half ? widen(((const Half*)buffer)[element]) : ((const float*)buffer)[element];
}

__device__ __forceinline__ void store_number(void* buffer, int element, bool is_half, float x) {
  if (is_half) {
    ((Half*)buffer)[element] = narrow(x);
  } else {
    ((float*)buffer)[element] = x;
  }
}
