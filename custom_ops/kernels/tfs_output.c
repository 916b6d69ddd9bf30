#include "tfs_output.h"

#include <string.h>

#include "helium/tfs_helium.h"

static int32_t rescale_wide(uint64_t sum, int32_t multiplier, int32_t exponent) {
  const uint32_t reduced = tfs_reduced((uint32_t)multiplier);
  return (int32_t)((int64_t)(sum * reduced + ((uint64_t)1 << (14 - exponent))) >> (15 - exponent));
}

static void store_floats(const tfs_layer *layer, uint32_t row, const tfs_sum *sums, uint32_t count,
                         uint8_t *output, size_t stride) {
  const float bias = tfs_as_float((int32_t)*tfs_record(layer, row));
  for (uint32_t i = 0; i < count; ++i) {
    float value = sums[i].f + bias;
    if (value < layer->min.f) value = layer->min.f;
    if (layer->max.f < value) value = layer->max.f;
    memcpy(output + i * stride, &value, sizeof value);
  }
}

void tfs_store(const tfs_layer *layer, uint32_t row, tfs_product product, const tfs_sum *sums,
               uint32_t count, uint8_t *output, size_t stride) {
  if (tfs_is_float(layer)) {
    store_floats(layer, row, sums, count, output, stride);
    return;
  }
  const tfs_scale scale = tfs_row_scale(layer, row, product);
  const int32_t zero_point = layer->output_zero_point;
  const int32_t low = layer->min.i - zero_point, high = layer->max.i - zero_point;
  const int is_int16 = tfs_is_int16(layer), wide = is_int16 && layer->flags & TFS_WIDE_ACCUMULATOR;
  for (uint32_t i = 0; i < count; ++i) {
    const uint64_t sum = (uint64_t)sums[i].i + (uint64_t)scale.bias;
    int32_t value = wide ? rescale_wide(sum, scale.multiplier, scale.exponent)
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
  if (low == INT8_MIN && high == INT8_MAX) return;
  uint32_t count = tfs_pixels(layer) * layer->rows;
#if TFS_HELIUM
  tfs_helium_clamp(output, low, high, count);
#else
#if TFS_DSP
  const uint32_t lows = (uint8_t)low * 0x01010101u, highs = (uint8_t)high * 0x01010101u;
  for (; count >= 4; count -= 4, output += 4) {
    uint32_t four, unused;
    memcpy(&four, output, 4);
    __asm("ssub8 %1, %0, %2\n\tsel %0, %0, %2\n\tssub8 %1, %3, %0\n\tsel %0, %0, %3"
          : "+&r"(four), "=&r"(unused)
          : "r"(lows), "r"(highs)
          : "cc");
    memcpy(output, &four, 4);
  }
#endif
  for (uint32_t i = 0; i < count; ++i)
    output[i] = output[i] < low ? low : output[i] > high ? high : output[i];
#endif
}
