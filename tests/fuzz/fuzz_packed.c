/* libFuzzer target: whatever tfs_check() accepts, tfs_run() must run safely.
 *
 * Every buffer is allocated at its exact size, so that ASan sees any stray access.
 * tests/test_kernel_safety.py builds it and writes its seeds; docs/architecture.md has the command
 * for a long run.
 */
#include <stdlib.h>
#include <string.h>

#include "../../custom_ops/kernels/tfs_layer.h"

/* Larger layers are as safe, and only slow the search. */
enum { MOST_BYTES = 1 << 18, MOST_WORK = 1 << 23 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void run(const tfs_layer *layer, const uint8_t *data, size_t size) {
  const size_t element = tfs_element_bytes(layer), pixels = tfs_pixels(layer);
  const size_t input_bytes =
      element * layer->batches * layer->input_h * layer->input_w * layer->channels;
  const size_t output_bytes = element * pixels * layer->rows;
  const uint64_t work = (uint64_t)pixels * ((uint64_t)layer->rows * tfs_columns(layer) + size);
  if (input_bytes + output_bytes + layer->scratch_bytes > MOST_BYTES || work > MOST_WORK) return;

  uint8_t *input = malloc(input_bytes);
  for (size_t i = 0; i < input_bytes; ++i) input[i] = data[i % size];
  const tfs_buffers buffers = {input, malloc(output_bytes),
                               layer->scratch_bytes ? malloc(layer->scratch_bytes) : NULL,
                               (tfs_product)(size & 1)};
  tfs_run(layer, &buffers);
  free(buffers.scratch);
  free(buffers.output);
  free(input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  void *packed = memcpy(malloc(size + !size), data, size);
  if (!tfs_check(packed, size)) run(packed, data, size);
  free(packed);
  return 0;
}
