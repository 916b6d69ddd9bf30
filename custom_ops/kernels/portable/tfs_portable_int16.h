/* The arithmetic of int16x8 layers in 32 bits. An instruction set's TFS_INT16_HOOKS may replace
 * each step for a tile of several lanes, through the TFS_HOOK_INT16_ macro that the step tests. */
#ifndef TFS_PORTABLE_INT16_H_
#define TFS_PORTABLE_INT16_H_

#include <string.h>

#include "../tfs_sums.h"
#include "tfs_portable.h"

enum { INT16_LANES = 8, MOST_BIAS = 1 << 29 };

/* How to finish a row whose sums fit 32 bits with their bias. TFLM's 64-bit product is shifted by
 * 16 places as it is taken, and then rounded by `shift` more, from 1 to 30. */
typedef struct {
  uint32_t bias;
  int32_t multiplier; /* tfs_reduced() */
  int32_t shift, low, high;
} int16_finish;

/* The rows' constants from some row on. */
typedef struct {
  const uint32_t *scaler, *multiplier;
  uint32_t scaler_step, multiplier_step;
  int32_t shifts; /* a row's shift is this less its code; 0 if the layer rounds another way */
} int16_scalers;

/* A row's exponent is its code less this. */
TFS_INLINE int32_t int16_exponent_bias(const tfs_layer *layer) {
  return TFS_EXPONENT_BIAS - (layer->product == TFS_PRODUCT_FLOAT ? layer->float_product_shift : 0);
}

TFS_INLINE int16_scalers int16_scalers_at(const tfs_layer *layer, uint32_t row) {
  const uint32_t per_row = layer->flags & TFS_PER_ROW;
  int16_scalers s;
  s.scaler_step = 2 + per_row, s.multiplier_step = 3 * per_row;
  s.scaler = layer->table + row * s.scaler_step;
  s.multiplier = per_row ? s.scaler + 2 : &layer->multiplier[layer->product];
  s.shifts = int16_exponent_bias(layer) - 1;
  if (!(layer->flags & TFS_INT64_SUMS) || layer->output_zero_point) s.shifts = 0;
  return s;
}

/* Fills in all but the limits, and moves on a row. Returns 0 if the row needs another finish. */
TFS_INLINE int int16_next_finish(int16_scalers *s, int16_finish *f) {
  const uint32_t low = s->scaler[0], high = s->scaler[1];
  f->multiplier = (int32_t)tfs_reduced(*s->multiplier >> 1);
  f->bias = high << 24 | low >> 8;
  f->shift = s->shifts - (int32_t)(low & 0xFF);
  s->scaler += s->scaler_step, s->multiplier += s->multiplier_step;
  return f->shift > 0 && high + (MOST_BIAS >> 24) < 2 * (MOST_BIAS >> 24);
}

#if defined(TFS_INT16_HOOKS) && TFS_WITH(INT16X8)
#include TFS_INT16_HOOKS
#endif

/* The sums of a tile, or the first for one pixel. They wrap, as those of a damaged model could. */
typedef struct {
  uint32_t lane[INT16_LANES];
#ifdef TFS_HOOK_INT16_VECTOR /* a tile's are here instead */
  TFS_HOOK_INT16_VECTOR vector[sizeof(uint32_t[INT16_LANES]) / sizeof(TFS_HOOK_INT16_VECTOR)];
#define INT16_TILE_SUMS vector
#else
#define INT16_TILE_SUMS lane
#endif
} int16_sums;

TFS_INLINE void int16_clear(int16_sums *s, uint32_t lanes) {
  TFS_EACH_LANE(i, lanes) s->lane[i] = 0;
#ifdef TFS_HOOK_INT16_CLEAR
  TFS_HOOK_INT16_CLEAR(s->INT16_TILE_SUMS);
#endif
}

TFS_INLINE void int16_copy(const int16_sums *s, uint32_t lanes, uint32_t *to) {
#ifdef TFS_HOOK_INT16_COPY
  if (lanes > 1) {
    TFS_HOOK_INT16_COPY(s->INT16_TILE_SUMS, lanes, to);
    return;
  }
#endif
  TFS_EACH_LANE(i, lanes) to[i] = s->lane[i];
}

/* Adds a product. A host multiplies more at once if it knows that both factors have 16 bits. */
TFS_INLINE uint32_t int16_add_product(uint32_t sum, int32_t input, int32_t weight) {
  return TFS_VECTORS ? sum + (uint32_t)((int16_t)input * (int16_t)weight)
                     : tfs_add_product(sum, input, weight);
}

TFS_INLINE void int16_add_column(int16_sums *s, uint32_t lanes, const int16_t *column,
                                 int32_t weight) {
#ifdef TFS_HOOK_INT16_ADD
  if (lanes > 1) {
    TFS_HOOK_INT16_ADD(s->INT16_TILE_SUMS, column, weight);
    return;
  }
#endif
  TFS_EACH_LANE(i, lanes) s->lane[i] = int16_add_product(s->lane[i], column[i], weight);
}

/* Adds each lane's input times a weight of its own. `lanes` is 1, 4 or INT16_LANES. */
TFS_INLINE void int16_add_tap(int16_sums *s, uint32_t lanes, const int16_t *inputs,
                              const int8_t *weights) {
#ifdef TFS_HOOK_INT16_ADD_TAP
  if (lanes > 1) {
    TFS_HOOK_INT16_ADD_TAP(s->INT16_TILE_SUMS, lanes, inputs, weights);
    return;
  }
#endif
  TFS_EACH_LANE(i, lanes) s->lane[i] = int16_add_product(s->lane[i], inputs[i], weights[i]);
}

/* Copies too few inputs to fill a unit of a piece, from its column `first` on. */
TFS_INLINE void int16_put(int16_t *unit, uint32_t first, const int16_t *from, uint32_t count) {
#ifdef TFS_HOOK_INT16_PUT
  TFS_HOOK_INT16_PUT(unit, first, from, count);
#else
  TFS_REPEAT(i, TFS_PIECE_INT16_UNIT - 1) if (i < count) unit[first + i] = from[i];
#endif
}

TFS_INLINE void int16_put_unit(int16_t *unit, const int16_t *from) {
#ifdef TFS_HOOK_INT16_PUT
  TFS_HOOK_INT16_PUT_UNIT(unit, from);
#else
  TFS_REPEAT(i, TFS_PIECE_INT16_UNIT) unit[i] = from[i];
#endif
}

/* The output for a sum of products. Its hook serves one pixel too. */
TFS_INLINE int16_t int16_finished(uint32_t products, int16_finish f) {
  const int32_t sum = (int32_t)(products + f.bias), half = 1 << (f.shift - 1);
#ifdef TFS_HOOK_INT16_SCALE
  int32_t value = TFS_HOOK_INT16_SCALE(sum, f.multiplier, half);
#elif TFS_THUMB1 || TFS_VECTORS
  int32_t value = (sum >> 16) * f.multiplier + ((sum & 0xFFFF) * f.multiplier >> 16) + half;
#else
  int32_t value = (int32_t)((int64_t)sum * (f.multiplier << 16) >> 32) + half;
#endif
  value >>= f.shift;
  value = value < f.low ? f.low : value;
  value = value > f.high ? f.high : value;
  TFS_IN_ORDER(value);
  return (int16_t)value;
}

/* Writes the first `count` of a row's lanes, `stride` outputs apart. */
TFS_INLINE void int16_store(const uint32_t *sums, uint32_t lanes, uint32_t count, int16_finish f,
                            int16_t *output, uint32_t stride) {
#ifdef TFS_HOOK_INT16_STORE
  if (lanes > 1) {
    TFS_HOOK_INT16_STORE(sums, count, f, output, stride);
    return;
  }
#endif
  if (count == lanes && !TFS_THUMB1)
    TFS_REPEAT(i, lanes) *output = int16_finished(sums[i], f), output += stride;
  else
    for (uint32_t i = 0; i < count; ++i) output[i * stride] = int16_finished(sums[i], f);
}

#endif
