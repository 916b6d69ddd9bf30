/* Turns sums into outputs, exactly as TFLM's default build rounds them. */
#ifndef TFS_OUTPUT_H_
#define TFS_OUTPUT_H_

#include "tfs_hooks.h"
#include "tfs_layer.h"

/* A sum of products, without the bias. */
typedef union {
  int64_t i;
  float f;
} tfs_sum;

/* A row's constants. The bias has the input's zero point folded in, except for CSC. */
typedef struct {
  int64_t bias;
  int32_t multiplier; /* Q31 */
  int32_t exponent;
} tfs_scale;

static inline tfs_scale tfs_row_scale(const tfs_layer *layer, uint32_t row) {
  const uint32_t *scaler = tfs_scaler(layer, row), word = scaler[0];
  tfs_scale scale;
  const uint32_t doubled = layer->flags & TFS_PER_ROW ? scaler[tfs_scaler_words(layer) - 1]
                                                      : layer->multiplier[layer->product];
  scale.multiplier = (int32_t)(doubled >> 1);
  scale.exponent = (int32_t)(word & (TFS_WIDE - 1)) - TFS_EXPONENT_BIAS;
  if (layer->product == TFS_PRODUCT_FLOAT) scale.exponent += layer->float_product_shift;
  if (tfs_is_int16(layer))
    scale.bias = (int64_t)((uint64_t)scaler[1] << 32 | word) >> 8;
  else
    scale.bias = word & TFS_WIDE ? tfs_wide_rows(layer)[word >> 8].bias : (int32_t)word >> 8;
  return scale;
}

/* The 16 bits of a multiplier that TFLM's 64-bit path keeps. That path rounds once. */
static inline uint32_t tfs_reduced(uint32_t multiplier) {
  const uint32_t rounded = (multiplier + 0x8000) >> 16;
  return rounded - (rounded >> 15);
}

/* The doubled multiplier of every row that is not wide, or 0 if each has its own. */
static inline uint32_t tfs_shared_multiplier(const tfs_layer *layer) {
  return layer->flags & TFS_PER_ROW ? 0 : layer->multiplier[layer->product] | 0x80000000u;
}

/* A rounding doubling high multiply, then a shift that rounds half away from zero. */
static inline int32_t tfs_rescale(uint32_t sum, int32_t multiplier, int32_t exponent) {
  if (exponent > 0) sum <<= exponent;
  const int32_t high = (int32_t)(((int64_t)(int32_t)sum * multiplier + (1 << 30)) >> 31);
  if (exponent >= 0) return high;
  const int32_t halves = (high + (high >> 31)) >> (-exponent - 1);
  return (halves >> 1) + (halves & 1);
}

/* Finishes `count` sums of one row, and writes them `stride` bytes apart. */
void tfs_store(const tfs_layer *layer, uint32_t row, const tfs_sum *sums,
               uint32_t count, uint8_t *output, size_t stride);

/* Whether the outputs need more of a clamp than saturating them to int8. */
static inline int tfs_has_narrow_range(const tfs_layer *layer) {
  return tfs_is_int8(layer) && layer->max.i - layer->min.i != UINT8_MAX;
}

/* Applies that range to the whole output, after loops that only saturate: those of depthwise
 * layers, which have no register to spare, and the tilings' unless TFS_CLAMPS_STORES. */
void tfs_clamp(const tfs_layer *layer, int8_t *output);

#endif
