/* A function of one byte. tflm_sparse/ops/tables.py is the other side. */
#include "tfs_ops.h"

#if TFS_WITH(TABLE)

enum { TABLE_LOOKUP, TABLE_CLAMP };

typedef struct {
  uint16_t kind, variant;
  uint32_t count;
  int32_t terms[]; /* the 256 bytes, or the least and the greatest value */
} table_record;

static void look_up(uint8_t *output, const uint8_t *input, uint32_t count, const uint8_t *table) {
  const uint8_t *const end = input + count;
#ifdef TFS_HOOK_LOOK_UP
  const uint32_t done = TFS_WITH(TABLE_LOOKUP) ? TFS_HOOK_LOOK_UP(output, input, count, table) : 0;
  input += done, output += done;
#else
  for (count /= 4; count; --count, input += 4, output += 4) {
    const uint32_t a = input[0], b = input[1], c = input[2], d = input[3];
    const uint8_t e = table[a], f = table[b], g = table[c], h = table[d];
    output[0] = e, output[1] = f, output[2] = g, output[3] = h;
  }
#endif
  while (input != end) *output++ = table[*input++];
}

static void apply(const table_record *r, void *output, const void *input, uint32_t count) {
  if (TFS_IS(TABLE_LOOKUP)) look_up(output, input, count, (const uint8_t *)r->terms);
  else if (TFS_WITH(TABLE_CLAMP) && TFS_WITH(CLAMP))
    tfs_clamp_bytes(output, input, count, r->terms[0], r->terms[1]);
}

void tfs_table_apply(const void *record, uint8_t *bytes, uint32_t count) {
  if (count) apply(record, bytes, bytes, count);
}

const char *tfs_table_check(const void *record, size_t bytes) {
  const table_record *r = record;
  if (bytes < sizeof *r || !tfs_size(r->count, 1)) return TFS_UNSOUND;
  if (!TFS_IS(TABLE_LOOKUP) && !(TFS_IS(TABLE_CLAMP) && TFS_WITH(CLAMP))) return TFS_LEFT_OUT;
  return bytes - sizeof *r == (TFS_IS(TABLE_LOOKUP) ? 256 : 8) ? NULL : TFS_UNSOUND;
}

void tfs_table_describe(const void *record, tfs_shape *shape) {
  const table_record *r = record;
  tfs_describe_lines(shape, 1, r->count, 1, 1);
}

void tfs_table_run(const void *record, const tfs_call *call) {
  apply(record, call->output, call->input[0], call->count);
}

#endif
