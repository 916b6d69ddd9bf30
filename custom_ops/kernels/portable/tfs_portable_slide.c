/* tfs_slide_rows() in plain C. ../tfs_slide.h explains lines, columns and edges. */
#include "../tfs_slide.h"
#include "tfs_portable.h"

#if TFS_SLIDES && !defined(TFS_OWN_SLIDE_ROWS)

typedef struct {
  int32_t weight[3][3]; /* by column of the window */
  int32_t bias;
  tfs_finish finish;
} filter;

typedef struct {
  int32_t input[3];
} column;

TFS_INLINE column load(const int8_t *at, size_t across) {
  const column c = {{at[0], at[across], at[2 * across]}};
  return c;
}

TFS_INLINE int32_t add(int32_t sum, column c, const int32_t *weight) {
  return sum + c.input[0] * weight[0] + c.input[1] * weight[1] + c.input[2] * weight[2];
}

/* Computes lines. Each column adds to every window that it is part of, and completes the oldest. */
TFS_INLINE void run_lines(const tfs_slide *s, const filter *shared, uint32_t stride,
                          const int8_t *first_input, int8_t *first_output, uint32_t lines) {
  const filter f = *shared; /* a copy, which the stores cannot alias */
  const size_t across = s->input_across, along = s->input_along, step = s->output_along;
  const column padding = {{s->input_zero_point, s->input_zero_point, s->input_zero_point}};
  const int32_t opening = add(f.bias, padding, f.weight[0]), closing = add(0, padding, f.weight[2]);
  for (uint32_t line = 0; line < lines; ++line) {
    const int8_t *input = first_input + line * s->input_line;
    int8_t *output = first_output + line * s->output_line;
    int32_t older = opening, newer = 0;
    if (!s->pad_before) older = add(f.bias, load(input, across), f.weight[0]), input += along;
    if (stride == 1) {
      const column c = load(input, across);
      older = add(older, c, f.weight[1]);
      newer = add(f.bias, c, f.weight[0]);
    }
    for (uint32_t left = s->length - s->pad_after; left; --left, output += step) {
      if (stride == 2) older = add(older, load(input, across), f.weight[1]);
      const column c = load(input += along, across);
      const int32_t done = add(older, c, f.weight[2]), opened = add(f.bias, c, f.weight[0]);
      older = stride == 1 ? add(newer, c, f.weight[1]) : opened;
      newer = opened;
      if (stride == 2) input += along;
      *output = tfs_finished((uint32_t)done, f.finish);
    }
    if (!s->pad_after) continue;
    if (stride == 2) older = add(older, load(input, across), f.weight[1]);
    *output = tfs_finished((uint32_t)(older + closing), f.finish);
  }
}

/* Runs `lines` lines from line `first` on, with the weights moved over by `edge`: 1 before the
 * other lines, -1 after them, and 0 for those. */
static void run_part(const tfs_slide *s, uint32_t row, int edge, uint32_t first, uint32_t lines) {
  const uint32_t *scaler = s->scalers + (s->multiplier ? row : 2 * row);
  filter f;
  f.bias = (int32_t)*scaler >> 8;
  f.finish = tfs_row_finish(scaler, s->multiplier, s->output_zero_point);
  TFS_REPEAT(k, 3) {
    const column w = load(s->weights + row + k * s->tap_along, s->tap_across);
    f.weight[k][0] = edge ? (edge > 0) * w.input[1] : w.input[0];
    f.weight[k][1] = edge ? edge > 0 ? w.input[2] : w.input[0] : w.input[1];
    f.weight[k][2] = edge ? (edge < 0) * w.input[1] : w.input[2];
    if (edge) f.bias += s->input_zero_point * (edge > 0 ? w.input[0] : w.input[2]);
  }
  /* Each edge leaves the input one line of the image behind the stride. */
  const uint32_t back = (edge > 0 ? 0 : s->edge_before) + (edge < 0);
  const int8_t *input =
      s->input + row * s->channel_step + first * s->input_line - back * s->input_across;
  int8_t *output = s->output + row + first * s->output_line;
  if (s->stride == 1)
    run_lines(s, &f, 1, input, output, lines);
  else
    run_lines(s, &f, 2, input, output, lines);
}

void tfs_slide_rows(const tfs_slide *s) {
  for (uint32_t row = 0; row < s->count; ++row) {
    if (s->edge_before) run_part(s, row, 1, 0, 1);
    if (s->lines) run_part(s, row, 0, s->edge_before, s->lines);
    if (s->edge_after) run_part(s, row, -1, s->edge_before + s->lines, 1);
  }
}

#endif
