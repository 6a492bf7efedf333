#include "block.cuh"
#include "chain.cuh"

// In the order of NormalizationKind.java.
enum Normalization : int { SOFTMAX, MASKED_SOFTMAX, LOG_SOFTMAX, LAYER_NORM, BY_L1, BY_L2, BY_MAX };

constexpr int ROW_ELEMENTS_PER_THREAD = 4;

// One thread's share of a stretch of a row. Past the row's end it repeats the last element.
struct RowPart {
  unsigned position[ROW_ELEMENTS_PER_THREAD];
  bool inside[ROW_ELEMENTS_PER_THREAD];
  float value[ROW_ELEMENTS_PER_THREAD];

  __device__ __forceinline__ void move_to(unsigned start, unsigned width) {
#pragma unroll
    for (int i = 0; i < ROW_ELEMENTS_PER_THREAD; i++) {
      const unsigned column = start + i * blockDim.x + threadIdx.x;
      inside[i] = column < width;
      position[i] = blockIdx.x * width + (inside[i] ? column : width - 1);
    }
  }

  __device__ __forceinline__ void load(const float* buffer) {
#pragma unroll
    for (int i = 0; i < ROW_ELEMENTS_PER_THREAD; i++) {
      value[i] = inside[i] ? buffer[position[i]] : 0.0f;
    }
  }

  __device__ __forceinline__ void store(void* buffer, bool is_half) const {
#pragma unroll
    for (int i = 0; i < ROW_ELEMENTS_PER_THREAD; i++) {
      if (inside[i]) store_number(buffer, position[i], is_half, value[i]);
    }
  }
};

// A block makes one row with the chain `before`, normalizes it, and passes it through `after`. So
// a bias, a layer norm and a GELU are one launch that reads and writes the row once. A row that
// does not fit the block's registers waits in `out` between the passes, which is then never fp16.
extern "C" __global__ void normalize_rows(float* out, OPERAND_PARAMETERS(early),
                                          OPERAND_PARAMETERS(late), const int kind,
                                          const unsigned width, const float epsilon,
                                          const int half_out, const Chain before, const Chain after) {
  constexpr int N = ROW_ELEMENTS_PER_THREAD;
  __shared__ float partial[BLOCK_WARPS];
  const unsigned stretch = blockDim.x * N;
  const bool spills = width > stretch;
  const bool exponential = kind == SOFTMAX || kind == MASKED_SOFTMAX || kind == LOG_SOFTMAX;
  const bool by_maximum = exponential || kind == BY_MAX;
  const auto combine = [=](float x, float y) { return by_maximum ? fmaxf(x, y) : x + y; };
  RowPart part = {};

  float first = by_maximum ? LEAST_FLOAT : 0.0f;
  for (unsigned start = 0; start < width; start += stretch) {
    part.move_to(start, width);
    run_chain(before, OPERANDS(early), part.position, part.value);
    if (spills) part.store(out, false);
#pragma unroll
    for (int i = 0; i < N; i++) {
      const float x = part.value[i];
      const float term = kind == BY_L1 ? fabsf(x) : kind == BY_L2 ? x * x : x;
      if (part.inside[i]) first = combine(first, term);
    }
  }
  first = across_block(first, partial, combine);

  // The result is (x - center) / divisor, where a softmax takes the exponential in between.
  float center = 0.0f;
  float divisor = first == 0.0f ? 1.0f : kind == BY_L2 ? sqrtf(first) : first;
  if (exponential || kind == LAYER_NORM) {
    center = exponential ? first : first / (float)width;
    float second = 0.0f;
    for (unsigned start = 0; start < width; start += stretch) {
      if (spills) {
        part.move_to(start, width);
        part.load(out);
      }
#pragma unroll
      for (int i = 0; i < N; i++) {
        const float x = part.value[i] - center;
        if (part.inside[i]) second += exponential ? expf(x) : x * x;
      }
    }
    second = across_block(second, partial, Plus());
    divisor = exponential ? second : sqrtf(second / (float)width + epsilon);
    if (kind == MASKED_SOFTMAX && divisor == 0.0f) divisor = 1.0f;
  }

  for (unsigned start = 0; start < width; start += stretch) {
    if (spills) {
      part.move_to(start, width);
      part.load(out);
    }
#pragma unroll
    for (int i = 0; i < N; i++) {
      const float x = part.value[i] - center;
      part.value[i] =
          kind == LOG_SOFTMAX ? x - logf(divisor) : (exponential ? expf(x) : x) / divisor;
    }
    run_chain(after, OPERANDS(late), part.position, part.value);
    part.store(out, half_out);
  }
}
