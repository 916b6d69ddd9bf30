/* The contract between int16x8 and float32 depthwise and the loops that sum one pixel's rows. Safe
 * to include from assembly. */
#ifndef TFS_PORTABLE_CHANNELS_H_
#define TFS_PORTABLE_CHANNELS_H_

#define TFS_WINDOW_INPUT 0
#define TFS_WINDOW_WEIGHTS 4
#define TFS_WINDOW_INPUT_STEP 8
#define TFS_WINDOW_WEIGHT_STEP 12
#define TFS_WINDOW_LINES 16
#define TFS_WINDOW_TAPS 20
#define TFS_WINDOW_INPUT_SKIP 24
#define TFS_WINDOW_WEIGHT_SKIP 28

#ifndef __ASSEMBLER__

#include "../tfs_sums.h"

/* The taps of a window that lie inside the image, in their stored order. There is at least one, and
 * distances are in bytes. */
typedef struct {
  const uint8_t *input, *weights; /* those of the first tap in the first row */
  uint32_t input_step, weight_step;
  uint32_t lines, taps;
  int32_t input_skip, weight_skip; /* from the tap after a line's last to the next line's first */
  uint32_t channel_step;           /* as in tfs_depthwise_job */
} tfs_channel_window;

#if UINTPTR_MAX == UINT32_MAX
TFS_ASSERT_AT(tfs_channel_window, input, TFS_WINDOW_INPUT);
TFS_ASSERT_AT(tfs_channel_window, weights, TFS_WINDOW_WEIGHTS);
TFS_ASSERT_AT(tfs_channel_window, input_step, TFS_WINDOW_INPUT_STEP);
TFS_ASSERT_AT(tfs_channel_window, weight_step, TFS_WINDOW_WEIGHT_STEP);
TFS_ASSERT_AT(tfs_channel_window, lines, TFS_WINDOW_LINES);
TFS_ASSERT_AT(tfs_channel_window, taps, TFS_WINDOW_TAPS);
TFS_ASSERT_AT(tfs_channel_window, input_skip, TFS_WINDOW_INPUT_SKIP);
TFS_ASSERT_AT(tfs_channel_window, weight_skip, TFS_WINDOW_WEIGHT_SKIP);
#endif

/* Sets the sums of rows from `row` on, for as long as they fill its lanes before `end`. Returns the
 * next row. */
typedef uint32_t tfs_channel_loop(const tfs_channel_window *w, uint32_t row, uint32_t end,
                                  tfs_word *sums);

#endif
#endif
