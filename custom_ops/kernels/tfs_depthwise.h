/* The contract between the depthwise driver and the loops. No loop needs scratch. */
#ifndef TFS_DEPTHWISE_H_
#define TFS_DEPTHWISE_H_

#include "tfs_output.h"

/* Some rows (output channels) over a band of one image's output lines.
 *
 * Pixels lie layer->channels elements apart in the input, and layer->rows apart in the output. The
 * header's geometry is arbitrary: a window may lie partly or wholly outside the image. */
typedef struct {
  const tfs_layer *layer;
  const uint8_t *input;   /* the first row's channel, in the image's first pixel */
  uint8_t *output;        /* the first row, in the image's first pixel */
  const uint8_t *weights; /* the first row's first tap; the other rows' lie beside it */
  uint32_t tap_stride;    /* weights from one tap to the next */
  uint32_t row, count;
  uint32_t top, bottom; /* output lines; `bottom` is not included */
  /* 1 if each row reads the next channel; 0 if all read the same one, under a depth multiplier. */
  uint32_t channel_step;
  tfs_product product;
} tfs_depthwise_job;

/* The tuned loops take int8 rows that are not wide, and saturate to int8. Those that return a value
 * return 0, with nothing done, for a shape that they leave to the next. */
int tfs_helium_depthwise(const tfs_depthwise_job *job);
int tfs_depthwise_3x3(const tfs_depthwise_job *job);
void tfs_depthwise_lanes(const tfs_depthwise_job *job);

/* Any type, and wide rows. */
void tfs_depthwise_general(const tfs_depthwise_job *job);

#endif
