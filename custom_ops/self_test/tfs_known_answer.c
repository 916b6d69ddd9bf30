#include "tfs_known_answer.h"

#include "../kernels/tfs_record.h"

/* Which of eight windows in a row are inverted: every run of three occurs. */
#define INVERTED_WINDOWS 0x1Du

uint8_t tfs_noise(uint32_t index) {
  const uint32_t mixed = index * 0x9E3779B1u;
  return (uint8_t)((mixed ^ mixed >> 15) * 0x2C1B3C6Du >> 24);
}

static void fill_extremes(const tfs_known_answer *answer, uint32_t invert, uint8_t *input) {
  const tfs_header *layer = (const tfs_header *)answer->packed;
  const uint32_t pixels = layer->batches * layer->input_h * layer->input_w;
  for (uint32_t pixel = 0; pixel < pixels; ++pixel) {
    const uint32_t line = pixel / layer->input_w;
    const uint32_t y = line % layer->input_h / layer->dilation_y + answer->phase_y;
    const uint32_t x = pixel % layer->input_w / layer->dilation_x + answer->phase_x;
    const uint32_t window = line / layer->input_h + y / layer->kernel_h * 3 + x / layer->kernel_w;
    const uint32_t tap = y % layer->kernel_h * layer->kernel_w + x % layer->kernel_w;
    for (uint32_t bit = tap * layer->channels; bit < (tap + 1) * layer->channels; ++bit) {
      const uint32_t sign = (uint32_t)answer->signs[bit / 8] >> bit % 8;
      const uint32_t high = (sign ^ INVERTED_WINDOWS >> window % 8 ^ invert) & 1;
      if (layer->precision == TFS_INT16X8) *input++ = high ? 0xFF : 0x00;
      *input++ = high ? 0x7F : 0x80;
    }
  }
}

static size_t aligned(size_t bytes) { return (bytes + 15) / 16 * 16; }

const char *tfs_check_answer(const tfs_known_answer *answer, uint8_t *memory, size_t bytes) {
  const char *fault = tfs_layer_check(answer->packed, answer->packed_bytes);
  if (fault) return fault;
  const tfs_header *layer = (const tfs_header *)answer->packed;
  const size_t images = layer->batches * (layer->precision == TFS_INT16X8 ? 2u : 1u);
  const size_t input_bytes = images * layer->input_h * layer->input_w * layer->channels;
  const size_t output_bytes = images * layer->output_h * layer->output_w * layer->rows;
  const size_t scratch_at = aligned(input_bytes) + aligned(output_bytes);
  if (scratch_at + layer->scratch_bytes > bytes) return "the arena is too small";

  uint8_t *const output = memory + aligned(input_bytes);
  tfs_shape shape;
  tfs_layer_describe(layer, &shape);
  const tfs_call call = {{memory}, output, memory + scratch_at, layer->scratch_bytes,
                         0,        shape.rows, 0, TFS_PRODUCT_DOUBLE};
  uint32_t checksum = 0;
  for (uint32_t pass = 0; pass < 3; ++pass) {
    if (pass < 2) {
      fill_extremes(answer, pass, memory);
    } else {
      for (size_t i = 0; i < input_bytes; ++i) memory[i] = tfs_noise((uint32_t)i);
    }
    tfs_layer_run(layer, &call);
    for (size_t i = 0; i < output_bytes; ++i) checksum = checksum * 0x01000193u + output[i];
  }
  return checksum == answer->checksum ? NULL : "a layer's output differs from the known answer";
}
