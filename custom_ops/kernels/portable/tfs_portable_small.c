/* 3x3 depthwise on an image of 2x2 or 3x3, where networks end and most taps are padding. A row's
 * whole image is computed in one unrolled run, with only the taps that lie inside. */
#include "../tfs_depthwise.h"
#include "tfs_portable.h"

#if TFS_WITH_DEPTHWISE_SMALL

/* The DSP's tfs_slide_rows() has its own way with 3x3. */
enum { LARGEST_SIDE = TFS_DSP ? 2 : 3 };

TFS_INLINE void run_images(const tfs_depthwise_job *job, uint32_t side) {
  const tfs_layer *layer = job->layer;
  const uint32_t multiplier = tfs_shared_multiplier(layer, job->product);
  const uint32_t *record = tfs_record(layer, job->row);
  const size_t step = layer->channels, output_step = job->output_step, tap_stride = job->tap_stride;
  const int32_t zero_point = layer->input_zero_point;
  for (uint32_t row = 0; row < job->count; ++row, record += multiplier ? 1 : 2) {
    const int8_t *input = (const int8_t *)job->input + row;
    const int8_t *weights = (const int8_t *)job->weights + row;
    int8_t *output = (int8_t *)job->output + row;
    int32_t x[9], w[9], total = 0;
    TFS_REPEAT(i, 9) total += w[i] = weights[i * tap_stride];
    TFS_REPEAT(i, side * side) x[i] = input[i * step] - zero_point;
    const int32_t bias = ((int32_t)*record >> 8) + zero_point * total;
    const tfs_finish finish = tfs_row_finish(record, multiplier, layer->output_zero_point);
    TFS_REPEAT(pixel, side * side) {
      int32_t sum = bias;
      TFS_REPEAT(tap, 9) {
        const uint32_t line = pixel / side + tap / 3 - 1, column = pixel % side + tap % 3 - 1;
        if (line < side && column < side) sum += x[line * side + column] * w[tap];
      }
      output[pixel * output_step] = tfs_finished((uint32_t)sum, finish);
    }
  }
}

int tfs_depthwise_small(const tfs_depthwise_job *job) {
  const tfs_layer *l = job->layer;
  const uint32_t side = l->input_w;
  if (side < 2 || side > LARGEST_SIDE || l->input_h != side || l->output_h != side ||
      l->output_w != side || l->kernel_h != 3 || l->kernel_w != 3 || l->pad_top != 1 ||
      l->pad_left != 1 || (l->stride_y | l->stride_x | l->dilation_y | l->dilation_x) != 1 ||
      !job->channel_step)
    return 0;
  if (side == 2)
    run_images(job, 2);
  else
    run_images(job, 3);
  return 1;
}

#endif
