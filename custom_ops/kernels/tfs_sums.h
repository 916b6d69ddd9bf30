/* Blocks of int16x8 or float32 sums, which loops fill and which are then finished together. */
#ifndef TFS_SUMS_H_
#define TFS_SUMS_H_

#include "tfs_output.h"

enum { TFS_SUM_PIXELS = 4, TFS_SUM_ROWS = 16, TFS_SUMS = TFS_SUM_PIXELS * TFS_SUM_ROWS };

/* A word of any type's values, by which they are copied and cleared. */
#ifdef __GNUC__
typedef uint32_t __attribute__((may_alias)) tfs_word;
#else
typedef uint32_t tfs_word;
#endif

/* A block of sums. Each pixel's start TFS_SUM_ROWS after the last's. A lone pixel may use all. */
typedef union {
  uint32_t i[TFS_SUMS];
  float f[TFS_SUMS];
} tfs_sums;

/* Which outputs a block of sums stands for. There is at least one row, and either one pixel
 * or as many as a piece of the type has lanes. */
typedef struct {
  const tfs_layer *layer;
  uint32_t row, rows, pixels;
  void *output;  /* the first row's output in the first pixel */
  uint32_t step; /* in elements, from one pixel's outputs to the next */
} tfs_outputs;

/* These finish a block of sums, which have no bias yet. An int16x8 one is smaller than 3 * 2^29. */
void tfs_store_int16s(const tfs_sums *sums, const tfs_outputs *outputs);
void tfs_store_floats(const tfs_sums *sums, const tfs_outputs *outputs);

static inline void tfs_store_sums(const tfs_sums *sums, const tfs_outputs *outputs) {
#if TFS_WITH(FLOAT32)
  if (!TFS_WITH(INT16X8) || tfs_is_float(outputs->layer)) tfs_store_floats(sums, outputs);
#endif
#if TFS_WITH(INT16X8)
  if (!tfs_is_float(outputs->layer)) tfs_store_int16s(sums, outputs);
#endif
  (void)sums, (void)outputs;
}

#endif
