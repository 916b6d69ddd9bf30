/* The operators' loops that an instruction set may have its own version of. Its hook header
 * defines each such name as that of its function.
 *
 * Each does as many as suit it of the first elements, channels or bytes, perhaps none, and returns
 * how many; plain C does the rest. No count is 0, and pointers to bytes have any alignment.
 */
#ifndef TFS_OPS_HOOKS_H_
#define TFS_OPS_HOOKS_H_

#include "../tfs_hooks.h"
#include "../tfs_layer.h"

/* Runs of bytes at even steps. */
typedef struct {
  uint8_t *to;
  const uint8_t *from;
  uint32_t count, bytes;
  int32_t to_step, from_step;
} tfs_runs;

/* The pixels that one output is made of. */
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

#ifdef TFS_HOOK_LOOK_UP
uint32_t TFS_HOOK_LOOK_UP(void *output, const void *input, uint32_t count, const void *table);
#endif

/* The int8 formulas of these names in tfs_pair.h, with their terms in the order of their words. */
#define TFS_PAIR_LOOP(name) \
  uint32_t name(void *output, const void *a, const void *b, uint32_t count, const int32_t *terms)
#ifdef TFS_HOOK_LINEAR
TFS_PAIR_LOOP(TFS_HOOK_LINEAR);
#endif
#ifdef TFS_HOOK_SCALED
TFS_PAIR_LOOP(TFS_HOOK_SCALED);
#endif
#ifdef TFS_HOOK_PRELU
TFS_PAIR_LOOP(TFS_HOOK_PRELU);
#endif
#ifdef TFS_HOOK_MAXIMUM
TFS_PAIR_LOOP(TFS_HOOK_MAXIMUM);
TFS_PAIR_LOOP(TFS_HOOK_MINIMUM);
#endif
#ifdef TFS_HOOK_SUM_INT8
TFS_PAIR_LOOP(TFS_HOOK_SUM_INT8);
#endif

/* These two work on int16, and keep within the least and the greatest output at `limits`. */
#ifdef TFS_HOOK_SUM_INT16
#define TFS_INT16_PAIR_LOOP(name)                                                                 \
  uint32_t name(void *output, const void *a, const void *b, uint32_t count, const int32_t *terms, \
                const tfs_limit *limits)
TFS_INT16_PAIR_LOOP(TFS_HOOK_SUM_INT16);
TFS_INT16_PAIR_LOOP(TFS_HOOK_MUL_INT16);
#endif

/* Quantises all the floats. `terms` are the zero point and the bits of the scale. */
#ifdef TFS_HOOK_QUANTIZE
void TFS_HOOK_QUANTIZE(void *output, const void *input, uint32_t count, const int32_t *terms);
#endif

/* Copies the first bytes of each run, in ascending order. */
#ifdef TFS_HOOK_RUNS
uint32_t TFS_HOOK_RUNS(const tfs_runs *runs);
TFS_ASSERT_AT(tfs_runs, to, 0);
TFS_ASSERT_AT(tfs_runs, from, 4);
TFS_ASSERT_AT(tfs_runs, count, 8);
TFS_ASSERT_AT(tfs_runs, bytes, 12);
TFS_ASSERT_AT(tfs_runs, to_step, 16);
TFS_ASSERT_AT(tfs_runs, from_step, 20);
#endif

/* The most int8 values that a hook is asked to add up, so that their sums fit 16 bits. */
enum { TFS_MOST_TAPS = 256 };

/* Adds `length` pixels, `step` bytes apart, to each channel's total, or to `*start` if not NULL. */
#define TFS_TOTAL_LOOP(name)                                                              \
  uint32_t name(tfs_limit *totals, const void *input, uint32_t channels, uint32_t length, \
                uint32_t step, const tfs_limit *start)
#ifdef TFS_HOOK_TOTAL
TFS_TOTAL_LOOP(TFS_HOOK_TOTAL);
#endif
#ifdef TFS_HOOK_TOTAL_INT16 /* this hook does all the channels */
TFS_TOTAL_LOOP(TFS_HOOK_TOTAL_INT16);
#endif

/* Returns the sum of all the values, which wraps. */
#ifdef TFS_HOOK_ROW_TOTAL
uint32_t TFS_HOOK_ROW_TOTAL(const int8_t *input, uint32_t count);
#endif

/* Stores the mean of each window, with halves rounded away from zero. */
#ifdef TFS_HOOK_AVERAGE
uint32_t TFS_HOOK_AVERAGE(const tfs_strip *strip);
#endif

/* Stores the greatest of each window, each group of channels after it has read them. */
#ifdef TFS_HOOK_GREATEST
uint32_t TFS_HOOK_GREATEST(const tfs_strip *strip);
#endif

#if defined(TFS_HOOK_AVERAGE) || defined(TFS_HOOK_GREATEST)
TFS_ASSERT_AT(tfs_strip, output, 0);
TFS_ASSERT_AT(tfs_strip, input, 4);
TFS_ASSERT_AT(tfs_strip, count, 8);
TFS_ASSERT_AT(tfs_strip, step, 12);
TFS_ASSERT_AT(tfs_strip, window, 16);
TFS_ASSERT_AT(tfs_taps, height, 0);
TFS_ASSERT_AT(tfs_taps, line_bytes, 4);
TFS_ASSERT_AT(tfs_taps, width, 8);
TFS_ASSERT_AT(tfs_taps, pixel_bytes, 12);
#endif

/* Scales totals. `terms` are a factor, the zero point, and the least and the greatest output. */
#ifdef TFS_HOOK_RESCALE
uint32_t TFS_HOOK_RESCALE(void *output, const tfs_limit *totals, uint32_t count,
                          const int32_t *terms);
#endif

#endif
