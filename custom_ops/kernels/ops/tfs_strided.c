/* Copies along axes: slices, transposes, repeats and padding. tflm_sparse/ops/copies.py is the
 * other side. */
#include "tfs_words.h"

#if TFS_WITH(STRIDED)

enum { STRIDED_COPY, STRIDED_PAD };
enum { MOST_AXES = 6 };

typedef struct {
  uint32_t length;
  int32_t from_step, to_step;
} strided_axis;

typedef struct {
  uint16_t kind, variant;
  uint32_t rows, row_bytes;
  uint32_t input_lines, line_bytes, stride, reach, pad, repeat;
  uint32_t from_offset, to_offset; /* within a row */
  uint32_t run_bytes, fill;
  uint32_t inner; /* the axis of the innermost loop */
  uint32_t axis_count;
  strided_axis axes[]; /* the first runs along the rows that are not padding */
} strided_record;

/* Fills bytes with a pattern of whole elements. `at` is the start of an element. */
static void fill(uint8_t *at, uint32_t bytes, uint32_t pattern) {
  while (bytes) {
    if (bytes >= 16 && (uintptr_t)at % 4 == 0) {
      for (; bytes >= 16; bytes -= 16, at += 16) {
        tfs_store_word(at, pattern), tfs_store_word(at + 4, pattern);
        tfs_store_word(at + 8, pattern), tfs_store_word(at + 12, pattern);
      }
    } else {
      *at++ = (uint8_t)pattern, --bytes;
      pattern = pattern >> 8 | pattern << 24;
    }
  }
}

/* Copies `rows` places of the first axis. */
static void copy_rows(const strided_record *r, uint8_t *to, const uint8_t *from, uint32_t rows) {
  const strided_axis *inner = r->axes + r->inner;
  tfs_runs runs = {to + r->to_offset, from + r->from_offset, r->inner ? inner->length : rows,
                   r->run_bytes,      inner->to_step,        inner->from_step};
  uint32_t place[MOST_AXES], axis;
  if (runs.to_step == (int32_t)runs.bytes && runs.from_step == runs.to_step)
    runs.bytes *= runs.count, runs.count = 1;
  for (axis = 0; axis < MOST_AXES; axis += 2) place[axis] = place[axis + 1] = 0;
  for (;;) {
    tfs_copy_runs(&runs);
    for (axis = r->axis_count;;) {
      if (!axis--) return;
      if (axis == r->inner) continue;
      const strided_axis *turned = r->axes + axis;
      const int more = place[axis] + 1 < (axis ? turned->length : rows);
      const int32_t steps = more ? 1 : -(int32_t)place[axis];
      place[axis] += (uint32_t)steps;
      runs.to += steps * turned->to_step;
      runs.from += steps * turned->from_step;
      if (more) break;
    }
  }
}

/* Whether a row's runs lie within its lines of the input and the output, and write no more than it.
 */
static int row_is_sound(const strided_record *r, uint32_t input_bytes) {
  uint32_t written = r->run_bytes;
  int64_t start = r->from_offset, end = start + written, to_end = (int64_t)r->to_offset + written;
  for (uint32_t i = 1; i < r->axis_count; ++i) {
    const strided_axis *axis = r->axes + i;
    written = tfs_size(written, axis->length);
    if (!written || axis->length < 2 || axis->to_step < 0) return 0;
    const int64_t span = (int64_t)(int32_t)(axis->length - 1) * axis->from_step;
    *(span < 0 ? &start : &end) += span;
    to_end += (int64_t)(int32_t)(axis->length - 1) * axis->to_step;
  }
  return written && written <= r->row_bytes && to_end <= r->row_bytes && start >= 0 &&
         end <= tfs_size(r->reach, r->line_bytes) &&
         (uint64_t)end + (uint64_t)(r->axes->length - 1) * (uint32_t)r->axes->from_step <=
             input_bytes;
}

const char *tfs_strided_check(const void *record, size_t bytes) {
  const strided_record *r = record;
  if (bytes < sizeof *r || r->axis_count > MOST_AXES || r->inner >= r->axis_count ||
      bytes != sizeof *r + r->axis_count * sizeof *r->axes)
    return TFS_UNSOUND;
  if (!TFS_WITH(RUNS) || (r->variant != STRIDED_COPY && !TFS_IS(STRIDED_PAD))) return TFS_LEFT_OUT;
  const strided_axis *row = r->axes;
  const uint32_t input_bytes = tfs_size(r->input_lines, r->line_bytes);
  const int rows_fit = TFS_IS(STRIDED_PAD) ? r->stride == 1 && r->reach == 1 && r->repeat == 1 &&
                                                 row->length == r->input_lines && r->pad <= r->rows
                                           : !r->pad && tfs_size(row->length, r->repeat) == r->rows;
  const int sound = input_bytes && tfs_size(r->rows, r->row_bytes) && rows_fit &&
                    (uint32_t)row->to_step == r->row_bytes && r->stride <= r->input_lines &&
                    (uint32_t)row->from_step == r->stride * r->line_bytes &&
                    row_is_sound(r, input_bytes);
  return sound ? NULL : TFS_UNSOUND;
}

void tfs_strided_describe(const void *record, tfs_shape *shape) {
  const strided_record *r = record;
  const tfs_access input = {r->input_lines, r->line_bytes, r->stride, r->reach,
                            r->pad,         r->repeat,     1};
  tfs_describe_lines(shape, 1, r->rows, r->row_bytes, 1);
  shape->input[0] = input;
}

void tfs_strided_run(const void *record, const tfs_call *call) {
  const strided_record *r = record;
  const uint8_t *from = call->input[0];
  uint8_t *to = call->output;
  uint32_t row = call->first, end = row + call->count;
  if (TFS_IS(STRIDED_PAD)) {
    fill(to, call->count * r->row_bytes, r->fill);
    end = tfs_least(end, r->pad + r->input_lines);
    if (row < r->pad && r->pad < end) to += (r->pad - row) * r->row_bytes;
    if (row < r->pad) row = r->pad;
  }
  const uint32_t together = r->repeat > 1 ? 1 : end - row;
  while (TFS_WITH(RUNS) && row < end) {
    copy_rows(r, to, from, together);
    row += together;
    if (row < end) to += r->row_bytes, from += row % r->repeat ? 0 : r->axes->from_step;
  }
}

#endif
