/* Sums and extremes over a window of pixels, for pools and reductions. Constant arguments specialise
 * each function for a type, which is TFS_INT8, TFS_INT16X8 or TFS_FLOAT32. */
#ifndef TFS_FOLD_H_
#define TFS_FOLD_H_

#include "tfs_ops.h"

typedef enum { TFS_SUM, TFS_MAX, TFS_MIN } tfs_fold;

/* Sizes are in bytes. */
typedef struct {
  uint32_t height, line_bytes;
  uint32_t width, pixel_bytes;
} tfs_taps;

/* Outputs side by side, whose windows have one shape and lie `step` bytes apart. */
typedef struct {
  uint8_t *output;
  const uint8_t *input;
  uint32_t count, step;
  tfs_taps window;
} tfs_strip;

TFS_INLINE void tfs_fold_one(int type, tfs_fold fold, tfs_limit *total, const void *at, int i) {
  if (type == TFS_FLOAT32) {
    const float x = ((const float *)at)[i];
    if (fold == TFS_SUM) total->f += x;
    else if (fold == TFS_MAX ? x > total->f : x < total->f) total->f = x;
  } else {
    const int32_t x = type == TFS_INT8 ? ((const int8_t *)at)[i] : ((const int16_t *)at)[i];
    if (fold == TFS_SUM) total->i = tfs_plus(total->i, x);
    else if (fold == TFS_MAX ? x > total->i : x < total->i) total->i = x;
  }
}

/* Folds the window at `at` into the totals of one channel, or of four. */
TFS_INLINE void tfs_fold_window(int type, tfs_fold fold, int channels, tfs_limit *totals,
                                const uint8_t *at, tfs_taps window) {
  tfs_limit a = totals[0], b = a, c = a, d = a;
  if (channels > 1) b = totals[1], c = totals[2], d = totals[3];
  for (;; at += window.line_bytes) {
    const uint8_t *pixel = at;
    for (uint32_t left = window.width;; pixel += window.pixel_bytes) {
      tfs_fold_one(type, fold, &a, pixel, 0);
      if (channels > 1) {
        tfs_fold_one(type, fold, &b, pixel, 1);
        tfs_fold_one(type, fold, &c, pixel, 2);
        tfs_fold_one(type, fold, &d, pixel, 3);
      }
      if (!--left) break;
    }
    if (!--window.height) break;
  }
  totals[0] = a;
  if (channels > 1) totals[1] = b, totals[2] = c, totals[3] = d;
}

/* The mean of `count` integers, with halves rounded away from zero. */
TFS_INLINE int32_t tfs_average(int32_t sum, uint32_t count) {
  const uint32_t sign = (uint32_t)(sum >> 31), size = ((uint32_t)sum ^ sign) - sign;
  return (int32_t)((((size + count / 2) / count) ^ sign) - sign);
}

/* Stores the value, kept within the limits, as output `i`. */
TFS_INLINE void tfs_put(int type, void *output, uint32_t i, tfs_limit value, tfs_limit low,
                        tfs_limit high) {
  if (type == TFS_FLOAT32) ((float *)output)[i] = tfs_bound_float(value.f, low.f, high.f);
  if (type == TFS_INT16X8) ((int16_t *)output)[i] = (int16_t)tfs_bound(value.i, low.i, high.i);
  if (type == TFS_INT8) ((int8_t *)output)[i] = (int8_t)tfs_bound(value.i, low.i, high.i);
}

#endif
