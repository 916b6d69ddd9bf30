/* Depthwise for any window: one pixel at a time, with neighbouring rows as the lanes. */
#include "tfs_portable.h"

#if TFS_WITH(DEPTHWISE_LANES) || TFS_WITH(DEPTHWISE_LONG)

enum { CHUNK = 16, LANES = TFS_VECTORS ? 16 : 4 };

/* The taps of a window that lie inside the image, as runs along its longer side. */
typedef struct {
  const int8_t *input, *weights;
  uint32_t runs;
  size_t run_bytes;               /* the bytes of a run's weights */
  size_t input_step, weight_step; /* within a run */
  ptrdiff_t input_skip, weight_skip; /* from its end to the next */
  int32_t zero_point;
} window;

typedef struct {
  uint32_t bias;
  tfs_finish finish;
} row_constants;

TFS_INLINE void add_tap(uint32_t *sums, uint32_t lanes, const int8_t *input, uint32_t channel_step,
                        const int8_t *weights, int32_t zero_point) {
#ifdef TFS_HOOK_ADD_TAP4
  if (lanes == 4 && channel_step) {
    TFS_HOOK_ADD_TAP4(sums, input, weights, zero_point);
    return;
  }
#endif
  TFS_EACH_LANE(i, lanes)
    sums[i] = tfs_add_product(sums[i], input[i * channel_step] - zero_point, weights[i]);
}

/* Computes `count` rows of one pixel. The last lanes step back over rows that are already done. */
TFS_INLINE void run_pixel(const window *w, const row_constants *rows, uint32_t count,
                          int8_t *output, uint32_t lanes, uint32_t channel_step) {
  for (uint32_t first = 0;; first = tfs_min(first + lanes, count - lanes)) {
    const row_constants *row = rows + first;
    const int8_t *input = w->input + first * channel_step, *weights = w->weights + first;
    uint32_t sums[LANES];
    TFS_EACH_LANE(i, lanes) sums[i] = row[i].bias;
    for (uint32_t runs = w->runs; runs; --runs) {
      const int8_t *end = weights + w->run_bytes;
      do {
        add_tap(sums, lanes, input, channel_step, weights, w->zero_point);
        input += w->input_step;
      } while ((weights += w->weight_step) != end);
      input += w->input_skip;
      weights += w->weight_skip;
    }
    TFS_EACH_LANE(i, lanes) output[first + i] = tfs_finished(sums[i], row[i].finish);
    if (first + lanes == count) return;
  }
}

typedef void pixel_function(const window *, const row_constants *, uint32_t, int8_t *);

#define DEFINE_PIXEL(name, lanes, channel_step)                                                  \
  static void name(const window *w, const row_constants *rows, uint32_t count, int8_t *output) { \
    run_pixel(w, rows, count, output, lanes, channel_step);                                      \
  }

DEFINE_PIXEL(neighbouring_channels, LANES, 1)
DEFINE_PIXEL(one_channel, LANES, 0)
DEFINE_PIXEL(few_neighbouring_channels, 1, 1)
DEFINE_PIXEL(few_of_one_channel, 1, 0)

static int has_padding(const tfs_layer *l) {
  return l->pad_top || l->pad_left ||
         (l->output_h - 1) * l->stride_y + (l->kernel_h - 1) * l->dilation_y >= l->input_h ||
         (l->output_w - 1) * l->stride_x + (l->kernel_w - 1) * l->dilation_x >= l->input_w;
}

static void run_chunk(const tfs_depthwise_job *job, uint32_t first, uint32_t count) {
  const tfs_layer *layer = job->layer;
  const size_t input_x = (size_t)layer->channels * layer->dilation_x;
  const size_t input_y = (size_t)layer->channels * layer->input_w * layer->dilation_y;
  const size_t weight_x = job->tap_stride, weight_y = weight_x * layer->kernel_w;
  const int downwards = layer->kernel_h > layer->kernel_w;
  window w;
  w.input_step = downwards ? input_y : input_x;
  w.weight_step = downwards ? weight_y : weight_x;
  /* With no padding to skip, the zero point can stay folded into the bias. */
  w.zero_point = has_padding(layer) ? layer->input_zero_point : 0;

  row_constants rows[CHUNK];
  const uint32_t multiplier = tfs_shared_multiplier(layer);
  const int32_t zero_point = layer->output_zero_point;
  const uint32_t *scaler = tfs_scaler(layer, job->row + first);
  for (uint32_t i = 0; i < count; ++i, scaler += multiplier ? 1 : 2) {
    rows[i].bias = (uint32_t)((int32_t)*scaler >> 8);
    rows[i].finish = tfs_row_finish(scaler, multiplier, zero_point);
  }
  for (uint32_t i = 0; w.zero_point && i < count; ++i)
    rows[i].bias += tfs_unfolding(job, first + i);

  pixel_function *run = job->channel_step ? neighbouring_channels : one_channel;
  if (count < LANES) run = job->channel_step ? few_neighbouring_channels : few_of_one_channel;
  for (uint32_t y = job->top; y < job->bottom; ++y) {
    const tfs_span ys = tfs_inside_y(layer, y);
    for (uint32_t x = 0; x < layer->output_w; ++x) {
      const tfs_span xs = tfs_inside_x(layer, x);
      const size_t taps = downwards ? ys.count : xs.count;
      w.input = (const int8_t *)job->input + first * job->channel_step +
                (ys.position * layer->input_w + xs.position) * layer->channels;
      w.weights = (const int8_t *)job->weights + first +
                  (ys.first * layer->kernel_w + xs.first) * job->tap_stride;
      w.runs = !taps ? 0 : downwards ? xs.count : ys.count;
      w.run_bytes = taps * w.weight_step;
      w.input_skip = (ptrdiff_t)((downwards ? input_x : input_y) - taps * w.input_step);
      w.weight_skip = (ptrdiff_t)((downwards ? weight_x : weight_y) - w.run_bytes);
      run(&w, rows, count,
          (int8_t *)job->output + first + (y * layer->output_w + x) * job->output_step);
    }
  }
}

int tfs_portable_depthwise_lanes(const tfs_depthwise_job *job) {
  for (uint32_t first = 0; first < job->count; first += CHUNK) {
    if (job->count >= LANES) first = tfs_min(first, job->count - LANES);
    run_chunk(job, first, tfs_min(job->count - first, CHUNK));
  }
  return 1;
}

#endif
