/* libFuzzer target: whatever tfs_program_check() accepts, tfs_program_run() must run safely.
 *
 * The data is a count of tensors, a 16-bit size for each, and then the program. Each tensor is
 * allocated at its exact size, so that ASan sees any stray access. A second run lays them all over
 * each other, as an offline plan may.
 */
#include <stdlib.h>
#include <string.h>

#include "../../custom_ops/kernels/program/tfs_program.h"

/* Larger tensors are as safe, and only slow the search. */
enum { MOST_BYTES = 1 << 13 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const uint32_t count = size ? data[0] % TFS_MAX_SPACES : 0, head = 1 + 2 * count;
  tfs_space tensors[TFS_MAX_SPACES];
  uint8_t *spaces[TFS_MAX_SPACES];
  if (size <= head) return 0;
  for (uint32_t i = 0; i < count; ++i) {
    tensors[i].bytes = (data[1 + 2 * i] | (uint32_t)data[2 + 2 * i] << 8) % MOST_BYTES;
    tensors[i].writable = 1;
  }
  spaces[0] = memcpy(malloc(size - head), data + head, size - head);
  if (!tfs_program_check(spaces[0], size - head, tensors, count)) {
    uint8_t *const shared = calloc(MOST_BYTES + 4 * TFS_MAX_SPACES, 1);
    for (uint32_t i = 0; i < count; ++i) {
      spaces[1 + i] = malloc(tensors[i].bytes);
      for (uint32_t at = 0; at < tensors[i].bytes; ++at) spaces[1 + i][at] = data[at % size];
    }
    tfs_program_run(spaces, (tfs_product)(size & 1), NULL);
    for (uint32_t i = 0; i < count; ++i) {
      free(spaces[1 + i]);
      spaces[1 + i] = shared + 4 * i;
    }
    tfs_program_run(spaces, TFS_PRODUCT_DOUBLE, NULL);
    if (memcmp(spaces[0], data + head, size - head)) abort();
    free(shared);
  }
  free(spaces[0]);
  return 0;
}
