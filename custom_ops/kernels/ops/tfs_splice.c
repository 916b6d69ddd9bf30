/* Lines made of pieces of other lines. tflm_sparse/ops/joins.py is the other side. */
#include "tfs_ops.h"

#if TFS_WITH(SPLICE)

typedef struct {
  uint16_t kind, variant;
  uint32_t rows, inputs, pieces;
  uint32_t line_bytes[]; /* each input's line; the pieces follow */
} splice_record;

typedef struct {
  uint32_t input, offset, bytes;
} splice_piece;

static const splice_piece *pieces_of(const splice_record *r) {
  return (const splice_piece *)(r->line_bytes + r->inputs);
}

static uint32_t row_bytes(const splice_record *r) {
  uint32_t bytes = 0;
  for (uint32_t i = 0; i < r->pieces && bytes <= TFS_MAX_BYTES; ++i) bytes += pieces_of(r)[i].bytes;
  return bytes;
}

const char *tfs_splice_check(const void *record, size_t bytes) {
  const splice_record *r = record;
  if (!TFS_WITH(RUNS)) return TFS_LEFT_OUT;
  if (bytes < sizeof *r || r->variant || r->inputs > TFS_MAX_INPUTS || r->pieces >> 16 ||
      bytes != sizeof *r + 4 * r->inputs + r->pieces * sizeof(splice_piece))
    return TFS_UNSOUND;
  for (uint32_t i = 0; i < r->inputs; ++i)
    if (!tfs_size(r->rows, r->line_bytes[i])) return TFS_UNSOUND;
  for (const splice_piece *p = pieces_of(r), *end = p + r->pieces; p < end; ++p) {
    if (p->input >= r->inputs || p->offset > r->line_bytes[p->input] ||
        p->bytes - 1 >= r->line_bytes[p->input] - p->offset)
      return TFS_UNSOUND;
  }
  return tfs_size(r->rows, row_bytes(r)) ? NULL : TFS_UNSOUND;
}

void tfs_splice_describe(const void *record, tfs_shape *shape) {
  const splice_record *r = record;
  tfs_describe_lines(shape, r->inputs, r->rows, row_bytes(r), 1);
  for (uint32_t i = 0; i < r->inputs; ++i)
    shape->input[i] = tfs_lines(r->rows, r->line_bytes[i], 1);
}

void tfs_splice_run(const void *record, const tfs_call *call) {
  const splice_record *r = record;
  tfs_runs runs = {call->output, NULL, call->count, 0, (int32_t)row_bytes(r), 0};
  for (const splice_piece *p = pieces_of(r), *end = p + r->pieces; TFS_WITH(RUNS) && p < end; ++p) {
    runs.from = (const uint8_t *)call->input[p->input] + p->offset;
    runs.from_step = (int32_t)r->line_bytes[p->input];
    runs.bytes = p->bytes;
    tfs_copy_runs(&runs);
    runs.to += p->bytes;
  }
}

#endif
