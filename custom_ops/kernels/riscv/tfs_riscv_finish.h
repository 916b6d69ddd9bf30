/* From an int8 row's sums to its outputs, with one multiplication each.
 *
 * TFLM rounds the product to 31 bits, and then shifts it with rounding. Flooring the product one bit
 * further down and adding both halves comes to the same, but for a negative value's half, which
 * must go away from zero. The core has no instruction to clamp, so each sign has a branch of its
 * own with one limit to test. Under a ReLU the negative one computes nothing.
 */
#ifndef TFS_RISCV_FINISH_H_
#define TFS_RISCV_FINISH_H_

#include "../portable/tfs_portable.h"

#if TFS_RISCV

/* This shift rounds every sum below 2^22 to zero, so it stands for any longer one. */
enum { TFS_RISCV_LONGEST_SHIFT = 23 };

/* How to finish a row. It is exact for a zero point that lies within the limits, an exponent of -1
 * or less, and sums below 2^22 in size. Down to an exponent of -21, it is exact for sums below
 * 2^29. */
typedef struct {
  uint32_t multiplier; /* twice the Q31 value */
  uint32_t shift;      /* one more than the exponent's size */
  uint32_t offset;     /* both halves, and the zero point */
  int32_t low, high;
} tfs_riscv_finish;

/* Sets the row's part. `code` is the low byte of its scaler. */
TFS_INLINE void tfs_riscv_scale(tfs_riscv_finish *f, uint32_t code, uint32_t multiplier,
                                int32_t zero_point) {
  const uint32_t size = tfs_min(TFS_EXPONENT_BIAS - code, TFS_RISCV_LONGEST_SHIFT);
  f->multiplier = multiplier;
  f->shift = size + 1;
  f->offset = ((2 * (uint32_t)zero_point + 1) << size) + 1;
}

/* Stores the low byte. In C, GCC would first narrow the value, in two more instructions. */
TFS_INLINE void tfs_riscv_store_byte(int8_t *output, int32_t value) {
  __asm volatile("sb %1, %0" : "=m"(*output) : "r"(value));
}

/* Stores a sum's output. `rectifies` says that every negative sum may give the lower limit. */
TFS_INLINE void tfs_riscv_put(int8_t *output, uint32_t sum, const tfs_riscv_finish *f,
                              int rectifies) {
  if ((int32_t)sum >= 0) {
    const uint32_t product = (uint32_t)((uint64_t)(2 * sum) * f->multiplier >> 32);
    const int32_t value = (int32_t)(product + f->offset) >> f->shift;
    tfs_riscv_store_byte(output, value > f->high ? f->high : value);
  } else if (rectifies) {
    tfs_riscv_store_byte(output, f->low);
  } else {
    TFS_IN_ORDER(sum); /* or it is doubled ahead of the branches */
    const uint32_t product = (uint32_t)((int64_t)(int32_t)(2 * sum) * f->multiplier >> 32);
    const int32_t value = (int32_t)(product + f->offset - 2) >> f->shift;
    tfs_riscv_store_byte(output, value < f->low ? f->low : value);
  }
}

#endif
#endif
