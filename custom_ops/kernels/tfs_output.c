#include "tfs_output.h"

#include <string.h>

static int32_t rescale_int64(uint64_t sum, int32_t multiplier, int32_t exponent) {
  const uint32_t reduced = tfs_reduced((uint32_t)multiplier);
  return (int32_t)((int64_t)(sum * reduced + ((uint64_t)1 << (14 - exponent))) >> (15 - exponent));
}

static void store_floats(const tfs_layer *layer, uint32_t row, const tfs_sum *sums, uint32_t count,
                         uint8_t *output, size_t stride) {
  const float bias = tfs_as_float((int32_t)*tfs_scaler(layer, row));
  for (uint32_t i = 0; i < count; ++i) {
    float value = sums[i].f + bias;
    if (value < layer->min.f) value = layer->min.f;
    if (layer->max.f < value) value = layer->max.f;
    memcpy(output + i * stride, &value, sizeof value);
  }
}

void tfs_store(const tfs_layer *layer, uint32_t row, const tfs_sum *sums,
               uint32_t count, uint8_t *output, size_t stride) {
  if (tfs_is_float(layer)) {
    store_floats(layer, row, sums, count, output, stride);
    return;
  }
  const tfs_scale scale = tfs_row_scale(layer, row);
  const int32_t zero_point = layer->output_zero_point;
  const int32_t low = layer->min.i - zero_point, high = layer->max.i - zero_point;
  const int is_int16 = tfs_is_int16(layer), is_int64 = is_int16 && layer->flags & TFS_INT64_SUMS;
  for (uint32_t i = 0; i < count; ++i) {
    const uint64_t sum = (uint64_t)sums[i].i + (uint64_t)scale.bias;
    int32_t value = is_int64 ? rescale_int64(sum, scale.multiplier, scale.exponent)
                             : tfs_rescale((uint32_t)sum, scale.multiplier, scale.exponent);
    value = value < low ? low : value;
    value = (value > high ? high : value) + zero_point;
    if (is_int16) {
      const int16_t narrow = (int16_t)value;
      memcpy(output + i * stride, &narrow, sizeof narrow);
    } else {
      output[i * stride] = (uint8_t)value;
    }
  }
}

void tfs_clamp(const tfs_layer *layer, int8_t *output) {
  const int8_t low = (int8_t)layer->min.i, high = (int8_t)layer->max.i;
  const uint32_t count = layer->pixels * layer->rows;
#ifdef TFS_HOOK_CLAMP
  uint32_t i = TFS_HOOK_CLAMP(output, output, low, high, count);
#else
  uint32_t i = 0;
#endif
  for (; i < count; ++i) output[i] = output[i] < low ? low : output[i] > high ? high : output[i];
}
