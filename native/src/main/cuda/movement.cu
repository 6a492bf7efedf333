#include "layout.cuh"

// Transposes, slices, broadcasts, and writes one part of a concatenation.
extern "C" __global__ void copy_elements(void* out, const void* in, const unsigned count,
                                         const int bytes, const __grid_constant__ Layout to,
                                         const __grid_constant__ Layout from) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) store_bits(out, locate(to, i), bytes, load_bits(in, locate(from, i), bytes));
}

// out[outer, pick, inner] = in[outer, indexes[pick], inner], where that axis of `in` has `length`.
// An index may be as low as `lowest`, and counts from the end if negative.
extern "C" __global__ void gather_elements(void* out, const void* in, const void* indexes,
                                           int* error, const unsigned count, const int bytes,
                                           const int index_bytes, const int length,
                                           const int lowest, const int inner,
                                           const __grid_constant__ Layout pick,
                                           const __grid_constant__ Layout start) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const long long index = load_bits(indexes, locate(pick, i), index_bytes);
  if (index < lowest || index >= length) {
    *error = 1;
    store_bits(out, i, bytes, 0);
    return;
  }
  const int along = (int)(index < 0 ? index + length : index);
  store_bits(out, i, bytes, load_bits(in, locate(start, i) + along * inner, bytes));
}
