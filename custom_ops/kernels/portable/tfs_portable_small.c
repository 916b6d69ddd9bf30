/* 3x3 depthwise on an image of 2x2 or 3x3, where networks end and most taps are padding. A row's
 * whole image is computed in one unrolled run, with only the taps that lie inside. */
#include "tfs_portable.h"

TFS_INLINE void run_images(const tfs_depthwise_job *job, uint32_t side) {
  const tfs_layer *layer = job->layer;
  const uint32_t multiplier = tfs_shared_multiplier(layer);
  const uint32_t *scaler = tfs_scaler(layer, job->row);
  const size_t step = layer->channels, output_step = job->output_step, tap_stride = job->tap_stride;
  const int32_t zero_point = layer->input_zero_point;
  for (uint32_t row = 0; row < job->count; ++row, scaler += multiplier ? 1 : 2) {
    const int8_t *input = (const int8_t *)job->input + row;
    const int8_t *weights = (const int8_t *)job->weights + row;
    int8_t *output = (int8_t *)job->output + row;
    int32_t x[9], w[9], total = 0;
    TFS_REPEAT(i, 9) total += w[i] = weights[i * tap_stride];
    TFS_REPEAT(i, side * side) x[i] = input[i * step] - zero_point;
    const int32_t bias = ((int32_t)*scaler >> 8) + zero_point * total;
    const tfs_finish finish = tfs_row_finish(scaler, multiplier, layer->output_zero_point);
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

int tfs_portable_depthwise_2x2(const tfs_depthwise_job *job) {
  if (TFS_WITH(DEPTHWISE_SMALL)) run_images(job, 2);
  return 1;
}

int tfs_portable_depthwise_3x3(const tfs_depthwise_job *job) {
  if (TFS_PORTABLE_INT8 && TFS_WITH(DEPTHWISE_SMALL_3X3)) run_images(job, 3);
  return 1;
}
