// The chains that encoders and MLPs are made of, with nothing to interpret. Each starts from
// x + bias + residual, and a thread takes 16 bytes of a row of x. None has a loop.
#include "block.cuh"
#include "functions.cuh"
#include "vector.cuh"

// Row r is at r % rows.size * rows.stride. A term that is left out has no rows.
struct Term {
  Axis rows;

  template <int N, typename T>
  __device__ __forceinline__ Vector<T, N> load(const T* buffer, unsigned row, unsigned column) const {
    return load_vector<N>(buffer + ((int)remainder_of(row, rows) * rows.stride + (int)column));
  }

  template <int N, typename T>
  __device__ __forceinline__ Vector<T, N> load_addend(const T* buffer, unsigned row, unsigned column) const {
    return rows.size != 0 ? load<N>(buffer, row, column) : Vector<T, N>::negative_zeros();
  }
};

struct Addends {
  Term x, bias, residual;
};

#define ADDEND_PARAMETERS(In) \
  const In *__restrict__ x, const float *__restrict__ bias, const In *__restrict__ residual

template <int N, typename In>
__device__ __forceinline__ void add_up(float (&value)[N], ADDEND_PARAMETERS(In), const Addends& terms,
                                       unsigned row, unsigned column) {
  // All three loads are on their way before any is used.
  const Vector<In, N> first = terms.x.load<N>(x, row, column);
  const Vector<float, N> second = terms.bias.load_addend<N>(bias, row, column);
  const Vector<In, N> third = terms.residual.load_addend<N>(residual, row, column);
#pragma unroll
  for (int i = 0; i < N; i++) value[i] = first.get(i) + second.get(i) + third.get(i);
}

enum class Activation { NONE, RELU, GELU };

template <Activation ACTIVATION, typename Out, int N>
__device__ __forceinline__ void activate_and_store(Out* first, float (&value)[N]) {
#pragma unroll
  for (int i = 0; i < N; i++) {
    if (ACTIVATION == Activation::RELU) value[i] = larger(value[i], 0.0f);
    if (ACTIVATION == Activation::GELU) value[i] = gelu(value[i]);
  }
  store_vector(first, value);
}

// Each vector counts as a row.
template <Activation ACTIVATION, typename Out, typename In>
__device__ __forceinline__ void add_and_activate(Out* __restrict__ out, ADDEND_PARAMETERS(In), const Addends& terms,
                                                 unsigned rows) {
  constexpr int N = PER_VECTOR<In>;
  const unsigned row = blockIdx.x * BLOCK_THREADS + threadIdx.x;
  if (row >= rows) return;
  float value[N];
  add_up(value, x, bias, residual, terms, row, 0);
  activate_and_store<ACTIVATION>(out + row * N, value);
}

// across_block with one barrier and no loop. Each use needs a `partial` of its own.
template <typename Combine>
__device__ __forceinline__ float across_row(float value, float* partial, float neutral, Combine combine) {
  value = across_warp(value, combine);
  if (threadIdx.x % WARP_LANES == 0) partial[threadIdx.x / WARP_LANES] = value;
  __syncthreads();
  const unsigned warp = threadIdx.x % BLOCK_WARPS;
  return across_lanes<BLOCK_WARPS>(warp * WARP_LANES < blockDim.x ? partial[warp] : neutral, combine);
}

struct LayerNorm {
  unsigned width;
  float inverse_width;
  float epsilon;
  Term scale, shift;
};

// A block takes a row. Its threads past the row's end repeat the first, and count for nothing.
template <Activation ACTIVATION, typename Out, typename In>
__device__ __forceinline__ void add_and_normalize(Out* __restrict__ out, ADDEND_PARAMETERS(In),
                                                  const float* __restrict__ scale, const float* __restrict__ shift,
                                                  const Addends& terms, const LayerNorm& norm) {
  constexpr int N = PER_VECTOR<In>;
  __shared__ float partial[2][BLOCK_WARPS];
  const bool inside = threadIdx.x * N < norm.width;
  const unsigned column = inside ? threadIdx.x * N : 0;
  float value[N];
  add_up(value, x, bias, residual, terms, blockIdx.x, column);
  const Vector<float, N> factor = norm.scale.load<N>(scale, blockIdx.x, column);
  const Vector<float, N> addend = norm.shift.load_addend<N>(shift, blockIdx.x, column);

  float sum = value[0];
#pragma unroll
  for (int i = 1; i < N; i++) sum += value[i];
  sum = across_row(inside ? sum : 0.0f, partial[0], 0.0f, Plus());
  // As good as a division: the norm would magnify an error in the mean of a row of equal numbers.
  const float estimate = sum * norm.inverse_width;
  const float mean = fmaf(fmaf(-estimate, (float)norm.width, sum), norm.inverse_width, estimate);

  float squares = 0.0f;
#pragma unroll
  for (int i = 0; i < N; i++) {
    value[i] -= mean;
    squares += value[i] * value[i];
  }
  squares = across_row(inside ? squares : 0.0f, partial[1], 0.0f, Plus());
  const float inverse_deviation = rsqrtf(squares * norm.inverse_width + norm.epsilon);
#pragma unroll
  for (int i = 0; i < N; i++) value[i] = value[i] * inverse_deviation * factor.get(i) + addend.get(i);
  if (inside) activate_and_store<ACTIVATION>(out + (blockIdx.x * norm.width + column), value);
}

// Named for the activation, the storage of x and the residual, and that of the result.
#define SPECIALIZE(name, activation, In, Out)                                                              \
  extern "C" __global__ void add_##name(Out* __restrict__ out, ADDEND_PARAMETERS(In), const Addends terms, \
                                        const unsigned rows) {                                             \
    add_and_activate<Activation::activation>(out, x, bias, residual, terms, rows);                         \
  }                                                                                                        \
  extern "C" __global__ void layer_norm_##name(Out* __restrict__ out, ADDEND_PARAMETERS(In),               \
                                               const float* __restrict__ scale,                            \
                                               const float* __restrict__ shift, const Addends terms,       \
                                               const LayerNorm norm) {                                     \
    add_and_normalize<Activation::activation>(out, x, bias, residual, scale, shift, terms, norm);          \
  }

#define SPECIALIZE_FOR_STORAGE(storage, In, Out) \
  SPECIALIZE(storage, NONE, In, Out)             \
  SPECIALIZE(relu_##storage, RELU, In, Out)      \
  SPECIALIZE(gelu_##storage, GELU, In, Out)

SPECIALIZE_FOR_STORAGE(f32_f32, float, float)
SPECIALIZE_FOR_STORAGE(f32_f16, float, Half)
SPECIALIZE_FOR_STORAGE(f16_f32, Half, float)
SPECIALIZE_FOR_STORAGE(f16_f16, Half, Half)

#undef SPECIALIZE_FOR_STORAGE
#undef SPECIALIZE

template <int N>
__device__ __forceinline__ void add_and_softmax(float* __restrict__ out, ADDEND_PARAMETERS(float),
                                                const Addends& terms, unsigned width) {
  __shared__ float partial[2][BLOCK_WARPS];
  const bool inside = threadIdx.x * N < width;
  const unsigned column = inside ? threadIdx.x * N : 0;
  float value[N];
  add_up(value, x, bias, residual, terms, blockIdx.x, column);

  float most = LEAST_FLOAT;
#pragma unroll
  for (int i = 0; i < N; i++) most = fmaxf(most, value[i]);
  most = across_row(most, partial[0], LEAST_FLOAT, Greatest());

  float total = 0.0f;
#pragma unroll
  for (int i = 0; i < N; i++) {
    value[i] = fast_exp(value[i] - most);
    total += value[i];
  }
  const float share = __fdividef(1.0f, across_row(inside ? total : 0.0f, partial[1], 0.0f, Plus()));
#pragma unroll
  for (int i = 0; i < N; i++) value[i] *= share;
  if (inside) store_vector(out + (blockIdx.x * width + column), value);
}

// Named for a thread's elements: the classes of a classifier are seldom a multiple of 4.
extern "C" __global__ void softmax_1(float* __restrict__ out, ADDEND_PARAMETERS(float), const Addends terms,
                                     const unsigned width) {
  add_and_softmax<1>(out, x, bias, residual, terms, width);
}

extern "C" __global__ void softmax_4(float* __restrict__ out, ADDEND_PARAMETERS(float), const Addends terms,
                                     const unsigned width) {
  add_and_softmax<4>(out, x, bias, residual, terms, width);
}

#undef ADDEND_PARAMETERS
