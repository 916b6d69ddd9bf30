/* Lays a depthwise job out for the 3x3 loops in C. */
#include "tfs_slide.h"

#include "tfs_loops.h"

#if TFS_SLIDES

enum { LONGEST_STEP = 0xFFFF, BIAS_LIMIT = 1 << 21 };

typedef struct {
  int32_t start; /* the first window's first tap */
  uint32_t outputs, stride;
  uint32_t input_step, output_step, tap_step;
  uint32_t before, after; /* taps in the padding at either end */
} axis;

static void measure(axis *a, int32_t size) {
  const int32_t overhang = a->start + (int32_t)((a->outputs - 1) * a->stride) + 3 - size;
  a->before = a->start < 0;
  a->after = overhang > 0;
}

static int can_slide_along(const axis *a) {
  return a->stride <= 2 && (a->input_step | a->output_step) <= LONGEST_STEP;
}

/* Whether lines should run downwards. Long ones are quicker, but so are equal steps in and out. */
static int better_downwards(const axis *y, const axis *x) {
  return y->outputs > (y->input_step == y->output_step ? 1 : 3) * x->outputs;
}

/* Many wide rows are wide only for their exponent. Makes an ordinary scaler for such a row. */
static int narrow(const tfs_depthwise_job *job, tfs_slide *slide, uint32_t *scaler) {
  const tfs_scale scale = tfs_row_scale(job->layer, job->row);
  scaler[0] = (uint32_t)scale.bias << 8 | (uint32_t)(scale.exponent + TFS_EXPONENT_BIAS);
  scaler[1] = 2 * (uint32_t)scale.multiplier;
  slide->scalers = scaler;
  slide->multiplier = 0;
  return (uint32_t)scale.bias + BIAS_LIMIT < 2 * BIAS_LIMIT && scale.exponent < 0;
}

int tfs_depthwise_slide(const tfs_depthwise_job *job) {
  const tfs_layer *layer = job->layer;
  axis y, x;
  x.start = -layer->pad_left;
  x.outputs = layer->output_w;
  x.stride = layer->stride_x;
  x.input_step = layer->channels;
  x.output_step = job->output_step;
  x.tap_step = job->tap_stride;
  y.start = (int32_t)job->top * layer->stride_y - layer->pad_top;
  y.outputs = job->bottom - job->top;
  y.stride = layer->stride_y;
  y.input_step = x.input_step * layer->input_w;
  y.output_step = x.output_step * layer->output_w;
  y.tap_step = x.tap_step * 3;
  measure(&x, layer->input_w);
  measure(&y, layer->input_h);
  const int downwards = layer->input_h < 3 || (can_slide_along(&y) && better_downwards(&y, &x));
  const axis *along = downwards ? &y : &x, *across = downwards ? &x : &y;

  tfs_slide slide;
  uint32_t scaler[2];
  slide.scalers = tfs_scaler(layer, job->row);
  slide.multiplier = tfs_shared_multiplier(layer);
  if (*slide.scalers & TFS_WIDE && !narrow(job, &slide, scaler)) return 0;
  slide.weights = (const int8_t *)job->weights;
  slide.tap_across = across->tap_step;
  slide.tap_along = along->tap_step;
  slide.count = job->count;
  slide.input = (const int8_t *)job->input + ((uint32_t)y.start + y.before) * y.input_step;
  slide.output = (int8_t *)job->output + job->top * y.output_step;
  slide.channel_step = job->channel_step;
  slide.input_across = across->input_step;
  slide.input_along = along->input_step;
  slide.output_along = along->output_step;
  slide.input_line = across->input_step * across->stride;
  slide.output_line = across->output_step;
  slide.stride = along->stride;
  slide.length = along->outputs;
  slide.lines = across->outputs - across->before - across->after;
  slide.pad_before = along->before;
  slide.pad_after = along->after;
  slide.edge_before = across->before;
  slide.edge_after = across->after;
  slide.input_zero_point = layer->input_zero_point;
  slide.output_zero_point = layer->output_zero_point;
  slide.rectifies = tfs_is_rectified(layer);
  tfs_slide_rows(&slide);
  return 1;
}

#endif
