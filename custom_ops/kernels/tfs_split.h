/* The contract between the split driver and its loops. Safe to include from assembly. */
#ifndef TFS_SPLIT_H_
#define TFS_SPLIT_H_

#define TFS_DOT_WEIGHTS 0
#define TFS_DOT_INPUT 16
#define TFS_DOT_COLUMNS 20
#define TFS_DOT_SUMS 24
#define TFS_DOT_PIXELS 28
#define TFS_DOT_STEP 32

#ifndef __ASSEMBLER__

#include "tfs_layer.h"

enum { TFS_DOT_ROWS = 4 };

/* Some columns of four dense int8 rows, times evenly spaced runs of the input. No count is 0. */
typedef struct {
  const int8_t *weights[TFS_DOT_ROWS];
  const int8_t *input;
  uint32_t columns;
  uint32_t (*sums)[TFS_DOT_ROWS]; /* each pixel's sums, to add to */
  uint32_t pixels;
  uint32_t step; /* from one pixel's input to the next */
} tfs_dot_job;

#if UINTPTR_MAX == UINT32_MAX
TFS_ASSERT_AT(tfs_dot_job, weights, TFS_DOT_WEIGHTS);
TFS_ASSERT_AT(tfs_dot_job, input, TFS_DOT_INPUT);
TFS_ASSERT_AT(tfs_dot_job, columns, TFS_DOT_COLUMNS);
TFS_ASSERT_AT(tfs_dot_job, sums, TFS_DOT_SUMS);
TFS_ASSERT_AT(tfs_dot_job, pixels, TFS_DOT_PIXELS);
TFS_ASSERT_AT(tfs_dot_job, step, TFS_DOT_STEP);
#endif

typedef void tfs_dot(const tfs_dot_job *job);

#endif
#endif
