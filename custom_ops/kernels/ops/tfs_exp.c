/* The float exponential, with no C library. */
#include "tfs_ops.h"

#if TFS_WITH(EXP)

static float power_of_two(int32_t exponent) {
  tfs_limit power;
  power.i = (exponent + 127) << 23;
  return power.f;
}

float tfs_exp(float x) {
  if (!(x > -104.0f)) return x < 0.0f ? 0.0f : x; /* which keeps a NaN */
  if (x > 89.0f) x = 89.0f;
  const int32_t twos = (int32_t)(x * 1.44269504f + 160.5f) - 160;
  /* The logarithm of 2 comes in two parts, of which the first multiplies exactly. */
  const float rest = x - (float)twos * 0.693359375f + (float)twos * 2.12194440e-4f;
  float sum = 1.0f / 120 + rest * (1.0f / 720);
  sum = 1.0f / 6 + rest * (1.0f / 24 + rest * sum);
  sum = 1.0f + rest * (1.0f + rest * (0.5f + rest * sum));
  return sum * power_of_two(twos >> 1) * power_of_two(twos - (twos >> 1));
}

#endif
