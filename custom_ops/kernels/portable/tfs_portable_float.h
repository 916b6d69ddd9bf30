/* The arithmetic of float32 layers. An instruction set's TFS_FLOAT_HOOKS may replace each step for
 * a multiple of four lanes, through the TFS_HOOK_FLOAT_ macro that the step tests. */
#ifndef TFS_PORTABLE_FLOAT_H_
#define TFS_PORTABLE_FLOAT_H_

#include "../tfs_sums.h"
#include "tfs_portable.h"

enum { MOST_FLOAT_LANES = 8 };

#if defined(TFS_FLOAT_HOOKS) && TFS_WITH(FLOAT32)
#include TFS_FLOAT_HOOKS
#endif

typedef struct {
  float lane[MOST_FLOAT_LANES];
#ifdef TFS_HOOK_FLOAT_VECTOR /* those of several lanes are here instead */
  TFS_HOOK_FLOAT_VECTOR vector[MOST_FLOAT_LANES / 4];
#define FLOAT_QUAD(s, i) (&(s)->vector[i])
#else
#define FLOAT_QUAD(s, i) (&(s)->lane[4 * (i)])
#endif
} float_sums;

TFS_INLINE void float_clear(float_sums *s, uint32_t lanes) {
  TFS_EACH_LANE(i, lanes) s->lane[i] = 0;
#ifdef TFS_HOOK_FLOAT_VECTOR
  TFS_REPEAT(i, lanes / 4) TFS_HOOK_FLOAT_CLEAR(FLOAT_QUAD(s, i));
#endif
}

TFS_INLINE void float_set(float_sums *s, uint32_t lanes, const float *from) {
  TFS_EACH_LANE(i, lanes) s->lane[i] = from[i];
#ifdef TFS_HOOK_FLOAT_VECTOR
  TFS_REPEAT(i, lanes / 4) TFS_HOOK_FLOAT_SET(FLOAT_QUAD(s, i), from + 4 * i);
#endif
}

TFS_INLINE void float_copy(const float_sums *s, uint32_t lanes, float *to) {
#ifdef TFS_HOOK_FLOAT_VECTOR
  TFS_REPEAT(i, lanes / 4) TFS_HOOK_FLOAT_COPY(FLOAT_QUAD(s, i), to + 4 * i);
  if (lanes > 1) return;
#endif
  TFS_EACH_LANE(i, lanes) to[i] = s->lane[i];
}

/* Adds each lane's value times one factor. */
TFS_INLINE void float_add_column(float_sums *s, uint32_t lanes, const float *values, float factor) {
#ifdef TFS_HOOK_FLOAT_ADD
  if (lanes > 1) {
    TFS_HOOK_FLOAT_ADD(FLOAT_QUAD(s, 0), lanes, values, factor);
    return;
  }
#endif
  TFS_EACH_LANE(i, lanes) s->lane[i] += values[i] * factor;
}

/* Adds each lane's input times a weight of its own. */
TFS_INLINE void float_add_tap(float_sums *s, uint32_t lanes, const float *inputs,
                              const float *weights) {
#ifdef TFS_HOOK_FLOAT_ADD_TAP
  TFS_REPEAT(i, lanes / 4)
    TFS_HOOK_FLOAT_ADD_TAP(FLOAT_QUAD(s, i), inputs + 4 * i, weights + 4 * i);
  if (lanes > 1) return;
#endif
  TFS_EACH_LANE(i, lanes) s->lane[i] += inputs[i] * weights[i];
}

TFS_INLINE float float_within(float value, float low, float high) {
  value = value < low ? low : value;
  return high < value ? high : value;
}

/* Finishes the first `count` of a row's lanes, and writes them `stride` outputs apart. */
TFS_INLINE void float_store(const float *sums, uint32_t lanes, uint32_t count, float bias,
                            float low, float high, float *output, uint32_t stride) {
#ifdef TFS_HOOK_FLOAT_STORE
  if (lanes > 1) {
    TFS_HOOK_FLOAT_STORE(sums, count, bias, low, high, output, stride);
    return;
  }
#endif
  for (const float *const end = sums + (lanes > 1 ? count : 1); sums != end; output += stride)
    *output = float_within(*sums++ + bias, low, high);
}

#endif
