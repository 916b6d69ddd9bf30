/* What the tuned plain-C loops are built from. Each is one inline body, instantiated with constant
 * arguments, that leaves a few sums in registers on a scalar core and vectorises on a host. */
#ifndef TFS_PORTABLE_H_
#define TFS_PORTABLE_H_

#include "../tfs_loops.h"

/* Cortex-M0, M0+ and M23: eight easy registers, and no 64-bit product. */
#if defined(__thumb__) && !defined(__thumb2__)
#define TFS_THUMB1 1
#else
#define TFS_THUMB1 0
#endif

/* Has a short loop unrolled even at -Os, so that the arrays that it indexes stay in registers. */
#if defined(__clang__)
#define TFS_UNROLLED _Pragma("unroll")
#elif defined(__GNUC__) && __GNUC__ >= 8
#define TFS_UNROLLED _Pragma("GCC unroll 16")
#else
#define TFS_UNROLLED
#endif
#define TFS_REPEAT(i, times) TFS_UNROLLED for (uint32_t i = 0; i < (times); ++i)

/* A loop over lanes, unrolled except on a host, whose compiler must find a loop to vectorise. */
#if TFS_VECTORS && defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__)
#define TFS_EACH_LANE(i, lanes) _Pragma("GCC unroll 1") for (uint32_t i = 0; i < (lanes); ++i)
#elif TFS_VECTORS
#define TFS_EACH_LANE(i, lanes) for (uint32_t i = 0; i < (lanes); ++i)
#else
#define TFS_EACH_LANE TFS_REPEAT
#endif

/* Has a value computed here. Left alone, compilers move a whole column's loads ahead of their uses,
 * and then run out of registers. */
#if !TFS_VECTORS && defined(__GNUC__)
#define TFS_IN_ORDER(value) __asm volatile("" : "+r"(value))
#else
#define TFS_IN_ORDER(value) (void)0
#endif

/* Adds an input times a weight. That always fits 16 bits, which lets a host multiply twice as many
 * at once. On Thumb-1, GCC would copy it before adding it to a sum in a high register. */
TFS_INLINE uint32_t tfs_add_product(uint32_t sum, int32_t input, int32_t weight) {
#if TFS_THUMB1 && defined(__GNUC__)
  __asm volatile("add %0, %1" : "+r"(sum) : "l"(input * weight) : "cc");
#else
  sum += (uint32_t)(TFS_VECTORS ? (int16_t)(input * weight) : input * weight);
  TFS_IN_ORDER(sum);
#endif
  return sum;
}

/* Returns the count that starts a row, and moves `*at` past it. */
TFS_INLINE uint32_t take_count(const uint8_t **at) {
  const uint32_t count = *(*at)++;
  if (count < TFS_LONG_COUNT) return count;
  *at += 2;
  return tfs_load(*at - 2, 2);
}

/* How to finish an int8 row whose exponent is -1 or less. */
typedef struct {
  uint32_t multiplier; /* twice the Q31 value, so its top bit is set */
  int32_t shift;       /* all but one bit of the rounding shift */
  int32_t offset;      /* the zero point and the rounding, before that last bit */
} tfs_finish;

/* The finish of a scaler's row. `multiplier` is as in tfs_job: 0 if the scaler has its own. */
TFS_INLINE tfs_finish tfs_row_finish(const uint32_t *scaler, uint32_t multiplier,
                                     int32_t zero_point) {
  tfs_finish finish;
  finish.multiplier = multiplier ? multiplier : scaler[1];
  finish.shift = TFS_EXPONENT_BIAS - 1 - (int32_t)(scaler[0] & 0xFF);
  finish.offset = 2 * zero_point + 1;
  return finish;
}

/* The high word of sum * multiplier, rounded. */
TFS_INLINE uint32_t tfs_multiply_high(uint32_t sum, uint32_t multiplier) {
#if TFS_THUMB1
  const int32_t low = (int16_t)sum, high = (int32_t)(sum - (uint32_t)low) >> 16;
  const int32_t upper = (int32_t)(multiplier >> 17), lower = (uint16_t)(multiplier >> 1);
  const uint32_t middle = (uint32_t)(low * upper + (low * lower >> 16)) + (uint32_t)(high * lower);
  return 2 * (uint32_t)(high * upper) + (uint32_t)((((int32_t)middle >> 14) + 1) >> 1);
#elif TFS_VECTORS /* SSE2 has only the unsigned product */
  return (uint32_t)(((uint64_t)sum * multiplier + 0x80000000u) >> 32) -
         (multiplier & (uint32_t)((int32_t)sum >> 31));
#else /* Read as signed, the multiplier is 2^32 too small; adding the sum makes up for that. */
  const uint64_t product = (uint64_t)((int64_t)(int32_t)sum * (int32_t)multiplier);
  return (uint32_t)(product >> 32) + sum + ((uint32_t)product >> 31);
#endif
}

/* Scales a sum. Sums are unsigned so that they may wrap, as those of a damaged model could. */
TFS_INLINE int32_t tfs_scaled(uint32_t sum, tfs_finish finish) {
  /* One less for a negative value turns rounding half up into rounding half away from zero. */
  const int32_t high = (int32_t)(tfs_multiply_high(sum, finish.multiplier) - (sum >> 31));
  return (int32_t)((uint32_t)(high >> finish.shift) + (uint32_t)finish.offset) >> 1;
}

TFS_INLINE int32_t tfs_within(int32_t value, int32_t low, int32_t high) {
  return value < low ? low : value > high ? high : value;
}

/* Scales a sum and saturates it. */
TFS_INLINE int8_t tfs_finished(uint32_t sum, tfs_finish finish) {
  int32_t value = tfs_scaled(sum, finish);
#if defined(__ARM_FEATURE_SAT) && defined(__GNUC__) && !TFS_VECTORS
  __asm("ssat %0, #8, %0" : "+r"(value) : : "cc");
#elif TFS_THUMB1
  if (value != (int8_t)value) value = (value >> 31) ^ INT8_MAX;
#else
  value = value < INT8_MIN ? INT8_MIN : value;
  value = value > INT8_MAX ? INT8_MAX : value;
#endif
  return (int8_t)value;
}

#endif
