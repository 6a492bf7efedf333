// fp16 in software, for the kernels and for cuBLAS.
#pragma once
#include <algorithm>
#include <cmath>

inline float widen(unsigned short half) {
  int exponent = half >> 10 & 31, fraction = half & 1023;
  float size = exponent == 31 ? (fraction ? NAN : INFINITY)
               : exponent     ? float(1024 + fraction) * float(1 << exponent) * 0x1p-25f
                              : float(fraction) * 0x1p-24f;
  return half >> 15 ? -size : size;
}

inline unsigned short narrow(float x) {
  int sign = std::signbit(x) << 15;
  float size = std::fabs(x);
  if (!(size < 65520)) return sign | (std::isnan(x) ? 0x7e00 : 0x7c00);
  int exponent = size < 0x1p-14f ? -14 : std::ilogb(size);
  return sign | (((exponent + 14) << 10) + int(std::nearbyint(std::ldexp(size, 10 - exponent))));
}

inline unsigned pair_of(unsigned short first, unsigned short second) { return first | unsigned{second} << 16; }
inline unsigned short half_of(unsigned pair, bool second) { return second ? pair >> 16 : pair; }
