/* Sums and extremes over a window of pixels, for pools and reductions. Constant arguments
 * specialise each function for a type, which is TFS_INT8, TFS_INT16X8 or TFS_FLOAT32. */
#ifndef TFS_FOLD_H_
#define TFS_FOLD_H_

#include "tfs_ops.h"

typedef enum { TFS_SUM, TFS_MAX, TFS_MIN } tfs_fold;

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

/* Copies one member, so that the compiler may keep the value in that member's kind of register. */
TFS_INLINE void tfs_assign(int type, tfs_limit *to, const tfs_limit *from) {
  if (type == TFS_FLOAT32) to->f = from->f;
  else to->i = from->i;
}

/* Folds the window at `at` into the totals of one channel, or of four. */
TFS_INLINE void tfs_fold_window(int type, tfs_fold fold, int channels, tfs_limit *totals,
                                const uint8_t *at, tfs_taps window) {
  tfs_limit a, b, c, d;
  tfs_assign(type, &a, totals);
  if (channels > 1) {
    tfs_assign(type, &b, totals + 1);
    tfs_assign(type, &c, totals + 2);
    tfs_assign(type, &d, totals + 3);
  }
  for (; window.height; --window.height, at += window.line_bytes) {
    const uint8_t *pixel = at;
    uint32_t left = window.width;
    do {
      tfs_fold_one(type, fold, &a, pixel, 0);
      if (channels > 1) {
        tfs_fold_one(type, fold, &b, pixel, 1);
        tfs_fold_one(type, fold, &c, pixel, 2);
        tfs_fold_one(type, fold, &d, pixel, 3);
      }
      pixel += window.pixel_bytes;
    } while (--left);
  }
  tfs_assign(type, totals, &a);
  if (channels > 1) {
    tfs_assign(type, totals + 1, &b);
    tfs_assign(type, totals + 2, &c);
    tfs_assign(type, totals + 3, &d);
  }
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

TFS_INLINE void tfs_put_pooled(int type, tfs_fold fold, uint8_t *output, uint32_t i,
                               tfs_limit total, uint32_t taps, tfs_limit low, tfs_limit high) {
  if (fold == TFS_SUM && type == TFS_FLOAT32) total.f /= (float)taps;
  if (fold == TFS_SUM && type != TFS_FLOAT32) total.i = tfs_average(total.i, taps);
  if (type == TFS_INT8) output[i] = (uint8_t)total.i;
  else tfs_put(type, output, i, total, low, high);
}

/* Pools the one or four channels that lie `offset` bytes into each pixel of a strip. */
TFS_INLINE void tfs_pool_channels(int type, tfs_fold fold, int channels, const tfs_strip *strip,
                                  uint32_t offset, tfs_limit low, tfs_limit high) {
  const tfs_strip s = *strip;
  const uint32_t taps = s.window.height * s.window.width;
  tfs_limit start = low;
  if (fold == TFS_SUM) start.i = 0;
  for (uint32_t pixel = 0; pixel < s.count; ++pixel) {
    uint8_t *const output = s.output + offset + pixel * s.window.pixel_bytes;
    tfs_limit totals[4] = {start, start, start, start};
    tfs_fold_window(type, fold, channels, totals, s.input + offset + pixel * s.step, s.window);
    tfs_put_pooled(type, fold, output, 0, totals[0], taps, low, high);
    if (channels > 1) {
      tfs_put_pooled(type, fold, output, 1, totals[1], taps, low, high);
      tfs_put_pooled(type, fold, output, 2, totals[2], taps, low, high);
      tfs_put_pooled(type, fold, output, 3, totals[3], taps, low, high);
    }
  }
}

/* Pools one int8 channel of windows up to 2 by 2, whose corners coincide where they are smaller. */
TFS_INLINE void tfs_pool_corners(tfs_fold fold, const tfs_strip *strip, uint32_t offset) {
  const tfs_strip s = *strip;
  const size_t across = (s.window.width - 1) * s.window.pixel_bytes;
  const size_t down = (s.window.height - 1) * s.window.line_bytes;
  const int8_t *at = (const int8_t *)s.input + offset;
  uint8_t *output = s.output + offset;
  for (uint32_t left = s.count; left; --left, at += s.step, output += s.window.pixel_bytes) {
    const int32_t a = at[0], b = at[across], c = at[down], d = at[across + down];
    const int32_t sum = a + b + c + d, upper = a > b ? a : b, lower = c > d ? c : d;
    *output = (uint8_t)(fold == TFS_SUM ? (sum + 2 + (sum >> 31)) >> 2
                        : upper > lower ? upper
                                        : lower);
  }
}

/* Stores the mean or the greatest of each window, from `offset` bytes into a pixel on, and
 * `together` channels at a time. The greatest is at least `low`. Only wider types than int8 are
 * clamped. */
TFS_INLINE void tfs_pool_strip(int type, tfs_fold fold, const tfs_strip *strip, uint32_t offset,
                               int together, tfs_limit low, tfs_limit high) {
  if (type == TFS_INT8 && strip->window.height <= 2 && strip->window.width <= 2)
    for (; offset < strip->window.pixel_bytes; ++offset) tfs_pool_corners(fold, strip, offset);
  for (; together > 1 && offset + (4 << type) <= strip->window.pixel_bytes; offset += 4 << type)
    tfs_pool_channels(type, fold, 4, strip, offset, low, high);
  for (; offset < strip->window.pixel_bytes; offset += 1 << type)
    tfs_pool_channels(type, fold, 1, strip, offset, low, high);
}

#endif
