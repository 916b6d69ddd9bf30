/* The frame of the Helium depthwise loop. Safe to include from assembly.
 *
 * The loop takes a group of `width` rows at a time over the whole patch. It walks lines of outputs,
 * which lie along either axis of the image. A run is the taps of a window that lie along a line.
 */
#ifndef TFS_HELIUM_DEPTHWISE_H_
#define TFS_HELIUM_DEPTHWISE_H_

#include "../dsp/tfs_dsp_frame.h"

/* DEPTHWISE_THREES alone has only runs of three taps, and no wide rows. */
#define TFS_HELIUM_ANY_RUNS TFS_WITH(DEPTHWISE_VECTORS)
#define TFS_HELIUM_DEPTHWISE (TFS_HELIUM && (TFS_HELIUM_ANY_RUNS || TFS_WITH(DEPTHWISE_THREES)))

/* The loop's frame. Here `row` moves by `width`, and is kept between 0 and `last`. A line's first
 * run lies `position` inputs into an axis of `size`, and below `whole_lines` it has all its runs
 * inside the image. The loop keeps the address of that input in `line`, and in `is_wide` whether a
 * group has a wide row. `biases` is 0 if no row is wide. */
#define TFS_VECTORS_FRAME(X)                                                                     \
  TFS_ROW_WORDS(X) X(last) X(width) X(biases) X(runs) X(taps)                                    \
  X(tap_step) X(run_taps) X(input) X(output) X(input_step) X(run_step) X(input_across)           \
  X(line) X(line_bytes) X(line_start) X(output_line) X(lines) X(position) X(stride) X(dilation)  \
  X(size) X(whole_lines) X(input_zero_point) X(output_zero_point) X(is_wide) X(segments_end)

/* A line is cut into segments of `count` vectors each, which `routine` sums. `lanes` has a bit for
 * each lane in use. Where a pixel has few channels, a vector may hold several. */
#define TFS_VECTORS_SEGMENT(X) X(count) X(routine) X(lanes) X(advance) X(output_advance)
#define TFS_VECTORS_SEGMENTS 4

#endif
