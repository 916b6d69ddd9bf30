/* What the operators' records share. docs/records.md describes their bytes.
 *
 * Each file lists its variants in the order of their stored numbers, by the names of their
 * switches. The record that a function reads is called `r`.
 */
#ifndef TFS_OPS_H_
#define TFS_OPS_H_

#include "../tfs_output.h"
#include "../tfs_record.h"
#include "tfs_ops_hooks.h"

#define TFS_UNSOUND "a step's record is damaged"
#define TFS_LEFT_OUT "this build leaves out one of the model's operators; export the model again"

#define TFS_NUMBER(variant_) variant_,
#define TFS_IS(variant_) (TFS_WITH(variant_) && r->variant == variant_)
#define TFS_OR_IS(variant_) || TFS_IS(variant_)
/* Whether the record is of a variant that is on this list and in this build. */
#define TFS_IS_ANY(list) (0 list(TFS_OR_IS))

/* Copies runs of at least a byte. Needs TFS_WITH_RUNS. One run may overlap itself if it moves to a
 * lower address. */
void tfs_copy_runs(const tfs_runs *runs);

/* Copies bytes, which may overlap in any way. Needs TFS_WITH_MOVE. */
void tfs_move(void *to, const void *from, uint32_t bytes);

/* Puts bytes through a table's checked record, in place. Needs TFS_WITH_TABLE. */
void tfs_table_apply(const void *record, uint8_t *bytes, uint32_t count);

/* Clamps int8 values. The output may be the input. Needs TFS_WITH_CLAMP. */
void tfs_clamp_bytes(int8_t *output, const int8_t *input, uint32_t count, int32_t low,
                     int32_t high);

/* Stores the greatest int8 value of each window. Needs TFS_WITH_GREATEST. */
void tfs_greatest(const tfs_strip *strip);

/* The exponential, to within three parts in ten million. Needs TFS_WITH_EXP. */
float tfs_exp(float x);

/* The product, or 0 if it is over TFS_MAX_BYTES. */
static inline uint32_t tfs_size(uint32_t a, uint32_t b) {
  const uint64_t product = (uint64_t)a * b;
  return product > TFS_MAX_BYTES ? 0 : (uint32_t)product;
}

/* Gives a shape `inputs` inputs. Row r touches line r of the first, and of the output. */
static inline void tfs_describe_lines(tfs_shape *shape, uint32_t inputs, uint32_t rows,
                                      uint32_t bytes, uint32_t alignment) {
  shape->rows = rows;
  shape->inputs = inputs;
  shape->carried_bytes = 0;
  shape->input[0] = shape->output = tfs_lines(rows, bytes, alignment);
}

static inline uint32_t tfs_least(uint32_t a, uint32_t b) { return a < b ? a : b; }

TFS_INLINE int32_t tfs_bound(int32_t value, int32_t low, int32_t high) {
  if (value > high) value = high;
  return value < low ? low : value;
}

TFS_INLINE int32_t tfs_saturated(int32_t value) {
#ifdef TFS_HOOK_SATURATE
  return TFS_HOOK_SATURATE(value);
#else
  return tfs_bound(value, INT8_MIN, INT8_MAX);
#endif
}

TFS_INLINE float tfs_bound_float(float value, float low, float high) {
  if (value > high) value = high;
  return value < low ? low : value;
}

/* A sum that wraps, as it can for a record that no converter wrote. */
TFS_INLINE int32_t tfs_plus(int32_t a, int32_t b) { return (int32_t)((uint32_t)a + (uint32_t)b); }

/* a * b / 2^32, rounded. With one factor doubled, that is TFLM's Q31 product. */
TFS_INLINE int32_t tfs_high_rounded(int32_t a, int32_t b) {
  const uint64_t product = (uint64_t)((int64_t)a * b);
  return (int32_t)((uint32_t)(product >> 32) + ((uint32_t)product >> 31));
}

/* A real number as TFLM multiplies by it. */
typedef struct {
  int32_t q31, exponent;
} tfs_factor;

static inline int tfs_is_factor(const tfs_factor *factor) {
  return factor->q31 >= 0 && factor->exponent >= -31 && factor->exponent <= 31;
}

TFS_INLINE int32_t tfs_times(int32_t value, tfs_factor factor) {
  return tfs_rescale((uint32_t)value, factor.q31, factor.exponent);
}

/* Whether int8 results, which the loops only saturate, need a pass of tfs_clamp_bytes(). */
static inline int tfs_is_narrow(tfs_limit low, tfs_limit high) {
  return low.i != INT8_MIN || high.i != INT8_MAX;
}

#endif
