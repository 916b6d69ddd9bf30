/* libFuzzer target: whatever an operator's check accepts, it must describe soundly and run safely.
 *
 * Every buffer is allocated at its exact size, so that ASan sees any stray access.
 * tests/test_records.py builds it and writes its seeds.
 */
#include <stdlib.h>
#include <string.h>

#include "../../custom_ops/kernels/tfs_record.h"

/* Larger operands are as safe, and only slow the search. */
enum { MOST_BYTES = 1 << 15 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef void (*runner)(const void *record, const tfs_call *call);

/* The lines that a call touches, full of noise. */
static void *lines(const tfs_access *a, const tfs_call *call, uint32_t *seed) {
  const int64_t start = (int64_t)(call->first / a->repeat) * a->stride - a->pad;
  const int64_t end =
      (int64_t)((call->first + call->count - 1) / a->repeat) * a->stride - a->pad + a->reach;
  const int64_t count = (end < a->count ? end : a->count) - (start > 0 ? start : 0);
  const size_t bytes = count > 0 ? (size_t)count * a->bytes : 0;
  uint8_t *memory = malloc(bytes);
  for (size_t i = 0; i < bytes; ++i) memory[i] = (uint8_t)((*seed = *seed * 69069 + 1) >> 24);
  return memory;
}

static void run_band(runner run, const void *record, const tfs_shape *shape, uint32_t first,
                     uint32_t count, uint32_t seed) {
  tfs_call call = {.first = first, .count = count, .product = (tfs_product)(seed >> 9 & 1)};
  const tfs_access carried = tfs_whole(shape->carried_bytes, 4);
  void *inputs[TFS_MAX_INPUTS] = {NULL};
  for (uint32_t i = 0; i < shape->inputs; ++i)
    call.input[i] = inputs[i] = lines(shape->input + i, &call, &seed);
  call.output = lines(&shape->output, &call, &seed);
  if (count < shape->rows) call.scratch = lines(&carried, &call, &seed);
  call.scratch_bytes = call.scratch ? carried.bytes : 0;
  call.done = seed >> 20 & 1 ? first : shape->rows - count;
  run(record, &call);
  for (uint32_t i = 0; i < TFS_MAX_INPUTS; ++i) free(inputs[i]);
  free(call.output);
  free(call.scratch);
}

/* Aborts on an operand that breaks the promise of a check. */
static int is_small(const tfs_access *a) {
  const uint64_t bytes = (uint64_t)a->count * a->bytes;
  if (!bytes || bytes > TFS_MAX_BYTES || !a->reach || !a->repeat || !a->alignment) abort();
  return bytes <= MOST_BYTES;
}

static void exercise(runner run, const void *record, const tfs_shape *shape, uint32_t seed) {
  if (!shape->rows || !shape->inputs || shape->inputs > TFS_MAX_INPUTS) abort();
  int small = is_small(&shape->output);
  for (uint32_t i = 0; i < shape->inputs; ++i) small &= is_small(shape->input + i);
  if (!small) return;
  const uint32_t first = (seed >> 8) % shape->rows;
  run_band(run, record, shape, 0, shape->rows, seed);
  run_band(run, record, shape, first, 1 + (seed >> 20) % (shape->rows - first), seed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2) return 0;
  void *record = memcpy(malloc(size), data, size);
  uint32_t seed = 0;
  for (size_t i = 0; i < size; ++i) seed = (seed + data[i]) * 2654435761u;
  tfs_shape shape;
#define TFS_RECORD(number, NAME, name, source)                       \
  if ((data[0] | data[1] << 8) == number && number != TFS_MAGIC &&   \
      !tfs_##name##_check(record, size)) {                           \
    tfs_##name##_describe(record, &shape);                           \
    exercise(tfs_##name##_run, record, &shape, seed);                \
  }
#include "../../custom_ops/kernels/tfs_records.def"
  free(record);
  return 0;
}
