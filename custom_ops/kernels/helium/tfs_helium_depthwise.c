/* Cuts a depthwise job into regions, so that the loop never tests for padding. */
#include "tfs_helium_depthwise.h"

#include "../tfs_loops.h"

#if TFS_HELIUM && TFS_WITH(INT8) && TFS_WITH(DEPTHWISE)

static void list_taps(const tfs_depthwise_job *job, tfs_span ys, tfs_span xs,
                      tfs_helium_tap *inside, tfs_helium_tap *outside) {
  const tfs_layer *layer = job->layer;
  const uint32_t width = layer->kernel_w, step = layer->dilation_x * layer->channels;
  tfs_helium_tap tap = {0, 0};
  for (uint32_t ky = 0; ky < layer->kernel_h; ++ky) {
    const uint32_t y = ys.position + (ky - ys.first) * layer->dilation_y;
    const uint32_t count = ky - ys.first < ys.count ? xs.count : 0;
    tap.input = (y * layer->input_w + xs.position) * layer->channels - xs.first * step;
    for (uint32_t kx = 0; kx < width; ++kx, tap.input += step, tap.weight += job->tap_stride)
      *(kx - xs.first < count ? inside++ : outside++) = tap;
  }
}

int tfs_helium_depthwise(const tfs_depthwise_job *job) {
  const tfs_layer *layer = job->layer;
  const uint32_t tap_count = (uint32_t)layer->kernel_h * layer->kernel_w;
  const uint32_t *scalers = tfs_scaler(layer, job->row), per_row = layer->flags & TFS_PER_ROW;
  tfs_helium_tap taps[TFS_HELIUM_TAPS + 1];
  tfs_helium_region region;
  region.scaler_step = 4 * tfs_scaler_words(layer);
  region.multiplier_step = per_row ? region.scaler_step : 0;
  region.channel_step = job->channel_step;
  region.input_zero_point = layer->input_zero_point;
  region.output_zero_point = layer->output_zero_point;
  region.taps = taps;
  region.input_step = layer->stride_x * layer->channels;
  region.output_step = job->output_step;

  for (uint32_t y = job->top; y < job->bottom; y += region.lines) {
    const tfs_span ys = tfs_inside_y(layer, y);
    region.lines = tfs_alike_y(layer, ys, job->bottom - y);
    for (uint32_t x = 0; x < layer->output_w; x += region.pixels) {
      const tfs_span xs = tfs_inside_x(layer, x);
      region.pixels = tfs_alike_x(layer, xs, layer->output_w - x);
      region.inside = ys.count * xs.count;
      region.outside = tap_count - region.inside;
      list_taps(job, ys, xs, taps, taps + region.inside);
      region.input = job->input;
      region.output = job->output + (y * layer->output_w + x) * job->output_step;
      region.weights = job->weights;
      region.scalers = scalers;
      region.multipliers = per_row ? scalers + 1 : &layer->multiplier[job->layer->product];
      region.count = job->count;
      region.input_skip =
          layer->stride_y * layer->input_w * layer->channels - region.pixels * region.input_step;
      region.output_skip = (layer->output_w - region.pixels) * job->output_step;
      tfs_helium_depthwise_region(&region);
    }
  }
  return 1;
}

#endif
