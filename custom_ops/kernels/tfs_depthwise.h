/* The contract between the depthwise driver and the loops. No loop needs scratch. */
#ifndef TFS_DEPTHWISE_H_
#define TFS_DEPTHWISE_H_

#include "tfs_output.h"

/* Some rows (output channels) over a band of one image's output lines.
 *
 * Pixels lie layer->channels elements apart in the input, and `output_step` apart in the output.
 * The geometry is arbitrary: a window may lie partly or wholly outside the image. */
typedef struct {
  const tfs_layer *layer;
  const uint8_t *input;   /* the first row's channel, in the image's first pixel */
  uint8_t *output;        /* the first row, in the image's first pixel */
  const uint8_t *weights; /* the first row's first tap; the other rows' lie beside it */
  uint32_t tap_stride;    /* weights from one tap to the next */
  uint32_t output_step;
  uint32_t row, count;
  uint32_t top, bottom; /* output lines; `bottom` is not included */
  /* 1 if each row reads the next channel; 0 if all read the same one, under a depth multiplier. */
  uint32_t channel_step;
  tfs_product product;
} tfs_depthwise_job;

/* The tuned loops take int8 rows that are not wide, and saturate to int8. Those that return a value
 * return 0, with nothing done, for a shape that they leave to the next. */
int tfs_helium_depthwise(const tfs_depthwise_job *job);
int tfs_depthwise_small(const tfs_depthwise_job *job);
int tfs_depthwise_3x3(const tfs_depthwise_job *job); /* may also be offered one wide row */
void tfs_depthwise_lanes(const tfs_depthwise_job *job);

/* The taps of a window that lie inside the image, along one axis. */
typedef struct {
  uint32_t first, count;
  uint32_t position; /* in the image, of the first; 0 if there is none */
} tfs_span;

static inline tfs_span tfs_inside(int32_t start, uint32_t taps, int32_t dilation, int32_t size) {
  tfs_span span = {0, taps, 0};
  int32_t last = start + (int32_t)(taps - 1) * dilation;
  for (; start < 0 && span.count; start += dilation, --span.count) ++span.first;
  for (; last >= size && span.count; last -= dilation) --span.count;
  if (span.count) span.position = (uint32_t)start;
  return span;
}

static inline tfs_span tfs_inside_y(const tfs_layer *l, uint32_t y) {
  return tfs_inside((int32_t)y * l->stride_y - l->pad_top, l->kernel_h, l->dilation_y, l->input_h);
}

static inline tfs_span tfs_inside_x(const tfs_layer *l, uint32_t x) {
  return tfs_inside((int32_t)x * l->stride_x - l->pad_left, l->kernel_w, l->dilation_x, l->input_w);
}

/* What a loop that skips the padding, and takes the zero point off each input, adds to the bias of
 * the job's int8 row `i`: the bias expects neither. */
static inline uint32_t tfs_unfolding(const tfs_depthwise_job *job, uint32_t i) {
  const tfs_layer *layer = job->layer;
  const int8_t *weights = (const int8_t *)job->weights + i;
  int32_t total = 0;
  for (uint32_t tap = (uint32_t)layer->kernel_h * layer->kernel_w; tap--;)
    total += weights[tap * job->tap_stride];
  return (uint32_t)total * (uint32_t)layer->input_zero_point;
}

#endif
