/* The contract between the depthwise driver and the loops. No loop needs scratch. */
#ifndef TFS_DEPTHWISE_H_
#define TFS_DEPTHWISE_H_

#include "tfs_output.h"

/* Some rows (output channels) over a patch of one image's output lines.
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
  /* In place, a row's outputs land on the input of the row that is `together` before it in the
   * `direction`, which is 1 or -1. Any other call has all its rows together. */
  int32_t direction;
  uint32_t together;
} tfs_depthwise_job;

/* A tuned loop saturates to int8. One with no traits gets no wide row and no more rows than go
 * together. It computes them in any order, and returns 1. */
typedef int tfs_depthwise_loop(const tfs_depthwise_job *job);

/* The traits that a loop may have. */
enum {
  /* It may be offered one wide row, and returns 0 if it has left that alone. */
  TFS_TRIES_WIDE = 1,
  /* It takes any number of rows, and finishes each before it writes over its input. It may stop
   * early, and returns how many it has computed in the job's direction. */
  TFS_ORDERLY = 2,
  TFS_WHOLE_IMAGES = 4, /* It cuts an image into patches by itself. */
  /* Its jobs may hold wide rows: those whose scale is below one half, those that
   * tfs_is_small_gain() passes, or all. */
  TFS_TAKES_FRACTIONS = 8,
  TFS_TAKES_SMALL_GAINS = 16,
  TFS_TAKES_ALL = 32
};

/* Whether every negative result is clamped, so that its rounding is moot. */
static inline int tfs_is_rectified(const tfs_layer *layer) {
  return layer->min.i >= layer->output_zero_point;
}

/* Whether a 3x3 row's exponent can go into 16-bit weights, with sums that still fit 32 bits. */
static inline int tfs_is_small_gain(const tfs_layer *layer, tfs_scale scale) {
  return tfs_is_rectified(layer) && scale.exponent <= 7 &&
         (uint32_t)scale.bias + (1u << 21) < 1u << 22;
}

/* The taps of a window that lie inside the image, along one axis. */
typedef struct {
  uint32_t first, count;
  uint32_t position; /* the first one's place in the image; 0 if there is none */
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

/* How many windows from `span`'s on, up to `most`, have the same taps inside the image. */
static inline uint32_t tfs_alike(tfs_span span, uint32_t most, uint32_t taps, uint32_t stride,
                                 uint32_t dilation, uint32_t size) {
  if (span.count < taps) return 1;
  return tfs_min(most, (size - 1 - span.position - (taps - 1) * dilation) / stride + 1);
}

static inline uint32_t tfs_alike_y(const tfs_layer *l, tfs_span span, uint32_t most) {
  return tfs_alike(span, most, l->kernel_h, l->stride_y, l->dilation_y, l->input_h);
}

static inline uint32_t tfs_alike_x(const tfs_layer *l, tfs_span span, uint32_t most) {
  return tfs_alike(span, most, l->kernel_w, l->stride_x, l->dilation_x, l->input_w);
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
