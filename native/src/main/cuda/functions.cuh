// Functions of floats that several kernels share, so that fusion changes no answer.
#pragma once

constexpr float LEAST_FLOAT = -3.402823466e38f;

// One instruction, good to 2 units in the last place. It gives 0 below 2^-126.
__device__ __forceinline__ float power_of_two(float x) {
#ifdef __CUDACC__
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return exp2f(x);
#endif
}

// For an x that is not above 0, as in a softmax.
__device__ __forceinline__ float fast_exp(float x) { return power_of_two(x * 1.442695041f); }

// Unlike fmaxf and fminf, these keep a NaN.
__device__ __forceinline__ float larger(float x, float y) { return x > y || x != x ? x : y; }
__device__ __forceinline__ float smaller(float x, float y) { return x < y || x != x ? x : y; }

// Half the instructions of erff. The polynomial is a minimax fit to log2 of the normal
// distribution's tail, which moves the result by under 3e-8. It falls for ever, so needs no clamp.
__device__ __forceinline__ float gelu(float x) {
  const float size = fabsf(x);
  float exponent = fmaf(-2.33492665e-6f, size, 3.37375641e-5f);
  exponent = fmaf(exponent, size, -1.61292701e-4f);
  exponent = fmaf(exponent, size, -1.91706087e-4f);
  exponent = fmaf(exponent, size, 7.12686824e-3f);
  exponent = fmaf(exponent, size, -5.25336154e-2f);
  exponent = fmaf(exponent, size, -0.459198266f);
  exponent = fmaf(exponent, size, -1.151106f);
  const float tail = power_of_two(fmaf(exponent, size, -1.0f));
  return x * (x < 0.0f ? tail : 1.0f - tail);
}

__device__ __forceinline__ float gelu_by_tanh(float x) {
  return 0.5f * x * (1.0f + tanhf(0.7978845608f * (x + 0.044715f * x * x * x)));
}
