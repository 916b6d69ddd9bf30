/* A plain copy. tflm_sparse/ops/copies.py is the other side. */
#include "tfs_words.h"

#if TFS_WITH(MOVE)

typedef struct {
  uint16_t kind, variant;
  uint32_t count;
} move_record;

void tfs_move(void *to, const void *from, uint32_t bytes) {
  const uintptr_t ahead = (uintptr_t)to - (uintptr_t)from;
  if (!ahead || !bytes) return;
  if (ahead >= bytes) {
    const tfs_runs runs = {to, from, 1, bytes, 0, 0};
    tfs_copy_runs(&runs);
    return;
  }
  uint8_t *target = (uint8_t *)to + bytes;
  const uint8_t *source = (const uint8_t *)from + bytes;
  if (tfs_suits_words((uintptr_t)target | (uintptr_t)source)) {
    for (; bytes >= 8; bytes -= 8) {
      const uint32_t last = tfs_load_word(source - 4), first = tfs_load_word(source -= 8);
      tfs_store_word(target - 4, last);
      tfs_store_word(target -= 8, first);
    }
  }
  while (bytes--) *--target = *--source;
}

const char *tfs_move_check(const void *record, size_t bytes) {
  const move_record *r = record;
  if (!TFS_WITH(RUNS)) return TFS_LEFT_OUT;
  return bytes == sizeof *r && !r->variant && tfs_size(r->count, 1) ? NULL : TFS_UNSOUND;
}

void tfs_move_describe(const void *record, tfs_shape *shape) {
  const move_record *r = record;
  tfs_describe_lines(shape, 1, r->count, 1, 1);
}

void tfs_move_run(const void *record, const tfs_call *call) {
  (void)record;
  tfs_move(call->output, call->input[0], call->count);
}

#endif
