// Fused element-wise operators. An executor has no compiler, so a chain is a short program for an
// accumulator, passed by value. All threads take the same branches, and each thread runs an
// instruction on several elements to share the cost of decoding it.
#pragma once

#include "functions.cuh"
#include "half.cuh"
#include "layout.cuh"

// In the order of Opcode.java.
enum Opcode : int {
  OP_LOAD, OP_SAVE, OP_ADD, OP_SUB, OP_MUL, OP_DIV, OP_MAX, OP_MIN, OP_NEG, OP_ABS,
  OP_POW, OP_LEAKY_RELU, OP_ELU, OP_SQRT, OP_EXP, OP_LOG, OP_ERF, OP_TANH, OP_SIGMOID, OP_SOFTPLUS,
  OP_GELU, OP_GELU_TANH, OP_REPLACE_NAN, OP_ROUND_TO_HALF, OP_FLOOR, OP_CEIL,
  OP_SIN, OP_COS, OP_MOD, OP_EQUAL, OP_LESS, OP_LESS_OR_EQUAL, OP_WHERE, OP_CAST
};

constexpr int MAX_INSTRUCTIONS = 20;
constexpr int MAX_OPERANDS = 4;
constexpr int REGISTERS = 3;

// Sources below MAX_OPERANDS are the chain's operands.
constexpr int FIRST_REGISTER = MAX_OPERANDS;
constexpr int ACCUMULATOR = FIRST_REGISTER + REGISTERS;
constexpr int IMMEDIATE = ACCUMULATOR + 1;

// accumulator = opcode(accumulator, source), or opcode(source, accumulator) if swapped.
struct Instruction {
  Opcode opcode;
  int source;
  int swapped;
  float immediate;
};

struct Chain {
  int length;
  int halves;  // a bit for each operand that is stored as fp16
  Instruction code[MAX_INSTRUCTIONS];
  Layout operands[MAX_OPERANDS];
};

#define OPERAND_PARAMETERS(name)                                      \
  const float* __restrict__ name##0, const float* __restrict__ name##1, \
      const float* __restrict__ name##2, const float* __restrict__ name##3
#define OPERANDS(name) name##0, name##1, name##2, name##3

#define EACH(expression)                                  \
  _Pragma("unroll") for (int i = 0; i < N; i++) {         \
    [[maybe_unused]] const float x = left[i];             \
    [[maybe_unused]] const float y = right[i];            \
    left[i] = (expression);                               \
  }                                                       \
  break

template <int N>
__device__ __forceinline__ void apply(Opcode opcode, float (&left)[N], const float (&right)[N]) {
  switch (opcode) {
    case OP_LOAD: EACH(y);
    case OP_ADD: EACH(x + y);
    case OP_SUB: EACH(x - y);
    case OP_MUL: EACH(x * y);
    case OP_DIV: EACH(x / y);
    case OP_MAX: EACH(larger(x, y));
    case OP_MIN: EACH(smaller(x, y));
    case OP_NEG: EACH(-x);
    case OP_ABS: EACH(fabsf(x));
    case OP_POW: EACH(powf(x, y));
    case OP_LEAKY_RELU: EACH(x < 0.0f ? x * y : x);
    case OP_ELU: EACH(x < 0.0f ? y * expm1f(x) : x);
    case OP_SQRT: EACH(sqrtf(x));
    case OP_EXP: EACH(expf(x));
    case OP_LOG: EACH(logf(x));
    case OP_ERF: EACH(erff(x));
    case OP_TANH: EACH(tanhf(x));
    case OP_SIGMOID: EACH(1.0f / (1.0f + expf(-x)));
    case OP_SOFTPLUS: EACH(larger(x, 0.0f) + log1pf(expf(-fabsf(x))));
    case OP_GELU: EACH(gelu(x));
    case OP_GELU_TANH: EACH(gelu_by_tanh(x));
    case OP_REPLACE_NAN: EACH(x != x ? y : x);
    case OP_ROUND_TO_HALF: EACH(fabsf(x) <= 65504.0f ? widen(narrow(x)) : x);
    case OP_FLOOR: EACH(floorf(x));
    case OP_CEIL: EACH(ceilf(x));
    default: break;
  }
}

#undef EACH

// Every position must be within the result. Registers are picked by comparison, since an array
// indexed by a variable would live in memory.
template <int N>
__device__ __forceinline__ void run_chain(const Chain& chain, OPERAND_PARAMETERS(operand),
                                          const unsigned (&position)[N], float (&value)[N]) {
  float saved[REGISTERS][N] = {};
#pragma unroll 1
  for (int step = 0; step < chain.length; step++) {
    const Instruction instruction = chain.code[step];
    const int source = instruction.source;
    float other[N];
    if (source < MAX_OPERANDS) {
      const float* buffer =
          source == 0 ? operand0 : source == 1 ? operand1 : source == 2 ? operand2 : operand3;
      int element[N];
      locate_each(chain.operands[source], position, element);
#pragma unroll
      for (int i = 0; i < N; i++) other[i] = load_number(buffer, element[i], chain.halves >> source & 1);
    } else {
#pragma unroll
      for (int i = 0; i < N; i++) other[i] = source == IMMEDIATE ? instruction.immediate : value[i];
      if (source < ACCUMULATOR) {
#pragma unroll
        for (int r = 0; r < REGISTERS; r++) {
          const bool named = source == FIRST_REGISTER + r;
#pragma unroll
          for (int i = 0; i < N; i++) {
            saved[r][i] = named && instruction.opcode == OP_SAVE ? value[i] : saved[r][i];
            other[i] = named ? saved[r][i] : other[i];
          }
        }
      }
    }
    if (instruction.swapped) {
#pragma unroll
      for (int i = 0; i < N; i++) {
        const float accumulator = value[i];
        value[i] = other[i];
        other[i] = accumulator;
      }
    }
    apply(instruction.opcode, value, other);
  }
}
