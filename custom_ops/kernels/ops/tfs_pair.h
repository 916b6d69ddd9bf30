/* The integer formulas of pairs, and their terms as records store them. Sums wrap, so that any
 * terms are safe whose shifts are. */
#ifndef TFS_PAIR_H_
#define TFS_PAIR_H_

#include "tfs_ops.h"

/* A factor below one half: its shift is from 1 to 31, and its offset has the half that rounds. */
typedef struct {
  int32_t offset, q31, shift;
} tfs_fraction;

typedef struct {
  int32_t a_gain, b_gain, offset;
} tfs_linear_terms;

/* A sum's terms. The input of greater scale is exact and first; `swapped` says that it is b. */
typedef struct {
  int32_t gain, offset; /* twice the exact input's part */
  int32_t other_zero;
  tfs_fraction other;
  int32_t other_gain; /* 2 or -2 */
  tfs_fraction total;
  int32_t zero, swapped;
} tfs_sum_terms;

typedef struct {
  int32_t a_zero, b_zero;
  tfs_fraction product; /* its offset has the output's zero point too */
} tfs_scaled_terms;

typedef struct {
  tfs_scaled_terms below;
  tfs_fraction above; /* of the input times 2^17, rounded down */
} tfs_prelu_terms;

typedef struct {
  int32_t a_zero, b_zero, zero;
  tfs_factor product;
} tfs_product_terms;

typedef struct {
  tfs_product_terms square;
  tfs_factor a, b;
} tfs_square_terms;

/* Hooks read these by their offsets. */
TFS_ASSERT_AT(tfs_fraction, q31, 4);
TFS_ASSERT_AT(tfs_fraction, shift, 8);
TFS_ASSERT_AT(tfs_linear_terms, b_gain, 4);
TFS_ASSERT_AT(tfs_linear_terms, offset, 8);
TFS_ASSERT_AT(tfs_sum_terms, offset, 4);
TFS_ASSERT_AT(tfs_sum_terms, other_zero, 8);
TFS_ASSERT_AT(tfs_sum_terms, other, 12);
TFS_ASSERT_AT(tfs_sum_terms, other_gain, 24);
TFS_ASSERT_AT(tfs_sum_terms, total, 28);
TFS_ASSERT_AT(tfs_sum_terms, zero, 40);
TFS_ASSERT_AT(tfs_scaled_terms, b_zero, 4);
TFS_ASSERT_AT(tfs_scaled_terms, product, 8);
TFS_ASSERT_AT(tfs_prelu_terms, above, 20);
TFS_ASSERT_AT(tfs_product_terms, product, 12);

TFS_INLINE uint32_t tfs_less(int32_t a, int32_t b) { return (uint32_t)a - (uint32_t)b; }

TFS_INLINE int32_t tfs_high_word(uint32_t a, int32_t b) {
  return (int32_t)((int64_t)(int32_t)a * b >> 32);
}

/* A value times a fraction, with TFLM's rounding. */
TFS_INLINE int32_t tfs_part_of(uint32_t twice, tfs_fraction f) {
  const int32_t high = tfs_high_rounded((int32_t)twice, f.q31);
  return tfs_plus(high + ((int32_t)twice >> 31), f.offset) >> f.shift;
}

TFS_INLINE int32_t tfs_linear(int32_t a, int32_t b, const tfs_linear_terms *t) {
  const int32_t first = tfs_high_word((uint32_t)a << 24, t->a_gain);
  return tfs_plus(tfs_plus(first, tfs_high_word((uint32_t)b << 24, t->b_gain)), t->offset) >> 21;
}

/* The scaled sum of a pair, each of which TFLM first shifts left by `lift`. */
TFS_INLINE int32_t tfs_sum_of(int32_t exact, int32_t other, const tfs_sum_terms *t, int lift) {
  const int32_t part = tfs_part_of(tfs_less(other, t->other_zero) << (lift + 1), t->other);
  const uint32_t twice = (uint32_t)exact * (uint32_t)t->gain + (uint32_t)t->offset +
                         (uint32_t)part * (uint32_t)t->other_gain;
  return tfs_plus(tfs_part_of(twice, t->total), t->zero);
}

TFS_INLINE int32_t tfs_scaled(int32_t a, int32_t b, const tfs_scaled_terms *t) {
  return tfs_part_of(tfs_less(a, t->a_zero) * tfs_less(b, t->b_zero) * 2, t->product);
}

TFS_INLINE int32_t tfs_prelu(int32_t a, int32_t b, const tfs_prelu_terms *t) {
  if (a < t->below.a_zero) return tfs_scaled(a, b, &t->below);
  const int32_t high = tfs_high_word(tfs_less(a, t->below.a_zero) << 17, t->above.q31);
  return tfs_plus(high, t->above.offset) >> t->above.shift;
}

TFS_INLINE int32_t tfs_product_of(int32_t a, int32_t b, const tfs_product_terms *t) {
  const uint32_t product = tfs_less(a, t->a_zero) * tfs_less(b, t->b_zero);
  return tfs_plus(tfs_times((int32_t)product, t->product), t->zero);
}

TFS_INLINE int32_t tfs_square_of(int32_t a, int32_t b, const tfs_square_terms *t, int lift) {
  const uint32_t gap = tfs_less(tfs_times((int32_t)(tfs_less(a, t->square.a_zero) << lift), t->a),
                                tfs_times((int32_t)(tfs_less(b, t->square.b_zero) << lift), t->b));
  return tfs_plus(tfs_times((int32_t)(gap * gap), t->square.product), t->square.zero);
}

#endif
