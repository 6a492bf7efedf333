#include "block.cuh"
#include "chain.cuh"

constexpr int MAP_ELEMENTS_PER_THREAD = 4;

// Runs a chain over floats.
extern "C" __global__ void map_floats(void* __restrict__ out, OPERAND_PARAMETERS(operand),
                                      const unsigned count, const int half_out, const Chain chain) {
  constexpr int N = MAP_ELEMENTS_PER_THREAD;
  const unsigned first = blockIdx.x * blockDim.x * N + threadIdx.x;
  if (first >= count) return;
  unsigned position[N];
  float value[N] = {};
#pragma unroll
  for (int i = 0; i < N; i++) {
    const unsigned wanted = first + i * blockDim.x;
    position[i] = wanted < count ? wanted : first;
  }
  run_chain(chain, OPERANDS(operand), position, value);
#pragma unroll
  for (int i = 0; i < N; i++) {
    if (first + i * blockDim.x < count) store_number(out, position[i], half_out, value[i]);
  }
}

// ONNX's numbers for the types that need more than their size to be read.
constexpr int TYPE_FLOAT = 1;
constexpr int TYPE_UINT8 = 2;
constexpr int TYPE_BOOL = 9;
constexpr int TYPE_DOUBLE = 11;

struct Typed {
  int type;
  int bytes;
  Layout layout;
};

__device__ __forceinline__ bool is_real(int type) {
  return type == TYPE_FLOAT || type == TYPE_DOUBLE;
}

__device__ __forceinline__ long long load_integer(const void* buffer, const Typed& typed,
                                                  unsigned position) {
  const long long bits = load_bits(buffer, locate(typed.layout, position), typed.bytes);
  return typed.type == TYPE_BOOL ? bits != 0 : typed.type == TYPE_UINT8 ? bits & 0xff : bits;
}

__device__ __forceinline__ double load_real(const void* buffer, const Typed& typed,
                                            unsigned position) {
  const int element = locate(typed.layout, position);
  return typed.type == TYPE_FLOAT ? ((const float*)buffer)[element]
                                  : ((const double*)buffer)[element];
}

// What does not fit becomes the least integer, as on x86.
__device__ __forceinline__ long long to_integer(double x, int bytes) {
  if (bytes == 8) return fabs(x) < 0x1p63 ? (long long)x : -0x7fffffffffffffffLL - 1;
  return fabs(x) < 0x1p31 ? (long long)x : -0x80000000LL;
}

template <typename T>
__device__ __forceinline__ bool compare(Opcode opcode, T x, T y) {
  return opcode == OP_EQUAL ? x == y : opcode == OP_LESS ? x < y : x <= y;
}

// Unsigned arithmetic wraps around, where signed overflow is undefined.
__device__ __forceinline__ long long calculate(Opcode opcode, long long x, long long y,
                                               int* error) {
  const unsigned long long wrapping = x;
  if ((opcode == OP_DIV || opcode == OP_MOD) && y == 0) {
    *error = 1;
    return 0;
  }
  switch (opcode) {
    case OP_ADD: return wrapping + y;
    case OP_SUB: return wrapping - y;
    case OP_MUL: return wrapping * y;
    case OP_DIV: return y == -1 ? (long long)(0 - wrapping) : x / y;
    case OP_MOD: {
      const long long rest = y == -1 ? 0 : x % y;
      return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
    }
    case OP_MAX: return x > y ? x : y;
    case OP_MIN: return x < y ? x : y;
    case OP_NEG: return 0 - wrapping;
    case OP_ABS: return x < 0 ? 0 - wrapping : wrapping;
    default: return compare(opcode, x, y);
  }
}

template <typename T>
__device__ __forceinline__ void store_cast(void* out, const Typed& typed, unsigned position, T x,
                                           long long integer) {
  if (typed.type == TYPE_FLOAT) {
    ((float*)out)[position] = (float)x;
  } else if (typed.type == TYPE_DOUBLE) {
    ((double*)out)[position] = (double)x;
  } else {
    store_bits(out, position, typed.bytes, typed.type == TYPE_BOOL ? x != 0 : integer);
  }
}

// One operator that no chain has: a cast, a comparison, a choice, arithmetic on integers, or a
// sine, whose stack would cost every chain. Only a division uses `error`.
extern "C" __global__ void map_typed(void* out, const void* a, const void* b, const void* c,
                                     int* error, const unsigned count, const int operation,
                                     const __grid_constant__ Typed result,
                                     const __grid_constant__ Typed first,
                                     const __grid_constant__ Typed second,
                                     const __grid_constant__ Typed third) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const Opcode opcode = (Opcode)operation;
  if (opcode == OP_WHERE) {
    store_bits(out, i, result.bytes,
               load_integer(a, first, i) ? load_integer(b, second, i) : load_integer(c, third, i));
  } else if (is_real(first.type)) {
    const double x = load_real(a, first, i);
    if (opcode == OP_CAST) {
      store_cast(out, result, i, x, to_integer(x, result.bytes));
    } else if (opcode == OP_SIN || opcode == OP_COS) {
      ((float*)out)[i] = opcode == OP_SIN ? sinf((float)x) : cosf((float)x);
    } else {
      store_bits(out, i, result.bytes, compare(opcode, x, load_real(b, second, i)));
    }
  } else {
    const long long x = load_integer(a, first, i);
    if (opcode == OP_CAST) {
      store_cast(out, result, i, x, x);
    } else {
      store_bits(out, i, result.bytes, calculate(opcode, x, load_integer(b, second, i), error));
    }
  }
}
