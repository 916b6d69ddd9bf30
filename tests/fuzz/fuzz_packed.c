/* libFuzzer target: whatever tfs_layer_check() accepts, tfs_layer_run() must run safely.
 *
 * Every buffer is allocated at its exact size, so that ASan sees any stray access.
 * tests/test_kernel_safety.py builds it and writes its seeds; docs/architecture.md has the command
 * for a long run.
 */
#include <stdlib.h>
#include <string.h>

#include "../../custom_ops/kernels/tfs_record.h"

/* Larger layers are as safe, and only slow the search. */
enum { MOST_BYTES = 1 << 18, MOST_WORK = 1 << 23 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t span_bytes(const tfs_access *a, uint32_t first, uint32_t count) {
  const int64_t start = (int64_t)first * a->stride - a->pad;
  const int64_t end = start + (int64_t)(count - 1) * a->stride + a->reach;
  const int64_t lines = (end < a->count ? end : a->count) - (start > 0 ? start : 0);
  return lines > 0 ? (size_t)lines * a->bytes : 0;
}

static void run_band(const tfs_header *header, const tfs_shape *shape, uint32_t first,
                     uint32_t count, const uint8_t *data, size_t size) {
  const size_t input_bytes = span_bytes(shape->input, first, count);
  uint8_t *input = malloc(input_bytes);
  for (size_t i = 0; i < input_bytes; ++i) input[i] = data[i % size];
  const tfs_call call = {.input = {input},
                         .output = malloc(span_bytes(&shape->output, first, count)),
                         .scratch = header->scratch_bytes ? malloc(header->scratch_bytes) : NULL,
                         .scratch_bytes = header->scratch_bytes,
                         .first = first,
                         .count = count,
                         .product = (tfs_product)(size & 1)};
  tfs_layer_run(header, &call);
  free(call.scratch);
  free(call.output);
  free(input);
}

/* Runs the whole layer, and then the band that its last bytes choose. */
static void run(const tfs_header *h, const uint8_t *data, size_t size) {
  tfs_shape shape;
  tfs_layer_describe(h, &shape);
  const uint64_t pixels = (uint64_t)h->batches * h->output_h * h->output_w;
  const uint64_t columns = (uint64_t)h->channels / h->groups * h->kernel_h * h->kernel_w;
  const size_t bytes = span_bytes(shape.input, 0, shape.rows) +
                       span_bytes(&shape.output, 0, shape.rows) + h->scratch_bytes;
  if (bytes > MOST_BYTES || pixels * (h->rows * columns + size) > MOST_WORK) return;
  const uint32_t first = data[size - 5] % shape.rows;
  run_band(h, &shape, 0, shape.rows, data, size);
  run_band(h, &shape, first, 1 + data[size - 6] % 4 % (shape.rows - first), data, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  void *packed = memcpy(malloc(size + !size), data, size);
  if (!tfs_layer_check(packed, size)) run(packed, data, size);
  free(packed);
  return 0;
}
