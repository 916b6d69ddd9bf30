/* A 3x3 depthwise job as its loops see it.
 *
 * A loop holds one row's nine weights, and slides its window along each line of outputs, so that it
 * loads an input once a line. A line runs along either axis of the image; the three inputs across
 * it are a column. On a line at the edge, one input of each column is padding. The loop then reads
 * the three nearest lines of the image, with the weights moved over by one and a zero in the gap.
 */
#ifndef TFS_SLIDE_H_
#define TFS_SLIDE_H_

/* The words of a tfs_slide in order, for assembly. */
#define TFS_SLIDE_WORDS(X)                                                                     \
  X(weights) X(tap_across) X(tap_along) X(scalers) X(multiplier) X(count) X(input) X(output)   \
  X(channel_step) X(input_across) X(input_along) X(output_along) X(input_line) X(output_line)  \
  X(stride) X(length) X(lines) X(pad_before) X(pad_after) X(edge_before) X(edge_after)         \
  X(input_zero_point) X(output_zero_point) X(rectified) X(is_3x3_image)

#ifndef __ASSEMBLER__

#include "tfs_depthwise.h"

/* Distances are in bytes. */
typedef struct {
  const int8_t *weights;
  uint32_t tap_across, tap_along;
  const uint32_t *scalers; /* as in tfs_job, but see below */
  uint32_t multiplier;     /* as in tfs_job */
  uint32_t count;          /* rows */
  const int8_t *input;     /* the first line's first column that is not padding */
  int8_t *output;
  uint32_t channel_step;
  uint32_t input_across;              /* within a column */
  uint32_t input_along, output_along; /* to the next column and output; below 2^16 */
  uint32_t input_line, output_line;   /* to the next line, where neither is at an edge */
  uint32_t stride;                    /* along a line: 1 or 2 */
  uint32_t length, lines;             /* outputs in a line, and lines that are not at an edge */
  uint32_t pad_before, pad_after;     /* whether a line's first and last column are padding */
  uint32_t edge_before, edge_after;   /* whether an edge line comes before and after the others */
  int32_t input_zero_point, output_zero_point;
  uint32_t rectified;    /* whether every negative result is clamped, so its rounding is moot */
  uint32_t is_3x3_image; /* whether the job is a whole image of 3x3, both in and out */
} tfs_slide;

#if UINTPTR_MAX == UINT32_MAX
#define TFS_NUMBER_WORD(name) TFS_SLIDE_##name,
#define TFS_ASSERT_WORD(name) TFS_ASSERT_AT(tfs_slide, name, 4 * TFS_SLIDE_##name);
enum { TFS_SLIDE_WORDS(TFS_NUMBER_WORD) TFS_SLIDE_WORD_COUNT };
TFS_SLIDE_WORDS(TFS_ASSERT_WORD)
#endif

/* Each instruction set has its own. Exponents go up to -1, or in rectified rows to its table's
 * TFS_SLIDE_LARGEST_EXPONENT. */
void tfs_slide_rows(const tfs_slide *slide);

#endif
#endif
