#include "layout.cuh"

// Transposes, slices, broadcasts, and writes one part of a concatenation.
extern "C" __global__ void copy_elements(void* out, const void* in, const unsigned count,
                                         const int bytes, const __grid_constant__ Layout to,
                                         const __grid_constant__ Layout from) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) store_bits(out, locate(to, i), bytes, load_bits(in, locate(from, i), bytes));
}

// The axes that a tuple of indexes picks along. If they wrap, a negative index counts from the end.
struct Picked {
  int rank;
  int wraps;
  struct {
    int length;
    int stride;
  } axes[MAX_AXES];
};

// out[i] = in[start(i) + the tuple at indexes[pick(i)], each index times its axis's stride]. An
// element may be 16 bytes, of a row that is picked whole.
extern "C" __global__ void gather_elements(void* out, const void* in, const void* indexes,
                                           int* error, const unsigned count, const int bytes,
                                           const int index_bytes,
                                           const __grid_constant__ Picked picked,
                                           const __grid_constant__ Layout pick,
                                           const __grid_constant__ Layout start) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const int tuple = locate(pick, i);
  int element = locate(start, i);
  bool valid = true;
#pragma unroll 1
  for (int a = 0; a < picked.rank; a++) {
    long long index = load_bits(indexes, tuple + a, index_bytes);
    if (index < 0 && picked.wraps) index += picked.axes[a].length;
    valid = valid && index >= 0 && index < picked.axes[a].length;
    if (valid) element += (int)index * picked.axes[a].stride;
  }
  if (!valid) *error = 1;
  if (bytes == sizeof(uint4)) {
    ((uint4*)out)[i] = valid ? ((const uint4*)in)[element] : make_uint4(0, 0, 0, 0);
  } else {
    store_bits(out, i, bytes, valid ? load_bits(in, element, bytes) : 0);
  }
}
