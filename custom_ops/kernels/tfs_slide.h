/* A 3x3 depthwise job as its loops see it.
 *
 * A loop holds one row's nine weights, and slides its window along each line of outputs, so that it
 * loads an input once a line. A line runs along either axis of the image; the three inputs across
 * it are a column. On a line at the edge, one input of each column is padding. The loop then reads
 * the three nearest lines of the image, with the weights moved over by one and a zero in the gap.
 */
#ifndef TFS_SLIDE_H_
#define TFS_SLIDE_H_

#include "tfs_depthwise.h"

/* A job for the 3x3 loops. Distances are in bytes. */
typedef struct {
  const int8_t *weights;
  uint32_t tap_across, tap_along;
  const uint32_t *scalers; /* as in tfs_job, but with exponents up to -1 */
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
  int rectifies; /* whether a negative sum may give any output up to the zero point */
} tfs_slide;

/* Computes the job, whose exponents go up to -1. */
void tfs_slide_rows(const tfs_slide *slide);

#endif
