/* tfs_slide_rows() for a core with registers for a row's nine weights and its scale. They stay
 * there for all its lines, and a line at an edge skips the padding. ../tfs_slide.h has the terms. */
#include "../tfs_slide.h"
#include "tfs_riscv_finish.h"

#if TFS_RISCV && TFS_SLIDES

/* The weights that meet one line of the input, by column of the window. */
typedef struct {
  int32_t weight[3];
} strip;

typedef struct {
  size_t across, onward; /* within a column, and from its last input to the next one's first */
  tfs_riscv_finish finish;
  int rectifies;
} sliding;

/* Adds the column at `*input`, of `height` inputs, to the sums whose bits are set in `to`. Sum k
 * takes it as its window's column k. Moves on to the next column. */
TFS_INLINE void add_column(const sliding *l, const strip *strips, uint32_t height,
                           const int8_t **input, int32_t *sums, uint32_t to) {
  TFS_REPEAT(line, height) {
    const int32_t value = **input;
    *input += line + 1 < height ? l->across : l->onward;
    TFS_IN_ORDER(*input);
    TFS_REPEAT(i, 3) {
      const uint32_t k = 2 - i;
      if (!(to >> k & 1)) continue;
      sums[k] += value * strips[line].weight[k];
      TFS_IN_ORDER(sums[k]);
    }
  }
}

/* What a column of padding adds as the window's column `k`. */
TFS_INLINE int32_t padding(const tfs_slide *s, const strip *strips, uint32_t height, uint32_t k) {
  int32_t total = 0;
  TFS_REPEAT(line, height) total += strips[line].weight[k];
  return total * s->input_zero_point;
}

/* Computes a line. Each column adds to every window that holds it, and completes the oldest. */
TFS_INLINE void run_line(const tfs_slide *s, sliding *l, const strip *strips, uint32_t height,
                         uint32_t stride, int32_t bias, const int8_t *input, int8_t *output) {
  const size_t step = s->output_along;
  int8_t *const end = output + (s->length - s->pad_after) * step;
  int32_t sums[3] = {bias, 0, 0};
  l->onward = s->input_along - (height - 1) * l->across;
  if (s->pad_before)
    sums[0] += padding(s, strips, height, 0);
  else
    add_column(l, strips, height, &input, sums, 1);
  if (stride == 1) {
    sums[1] = sums[0], sums[0] = bias;
    add_column(l, strips, height, &input, sums, 3);
  }
  for (; output != end; output += step) {
    if (stride == 2) {
      sums[1] = sums[0];
      add_column(l, strips, height, &input, sums, 2);
    }
    sums[2] = sums[1], sums[1] = sums[0], sums[0] = bias;
    add_column(l, strips, height, &input, sums, stride == 1 ? 7 : 5);
    tfs_riscv_put(output, (uint32_t)sums[2], &l->finish, l->rectifies);
  }
  if (!s->pad_after) return;
  if (stride == 2) {
    sums[1] = sums[0];
    add_column(l, strips, height, &input, sums, 2);
  }
  tfs_riscv_put(output, (uint32_t)(sums[1] + padding(s, strips, height, 2)), &l->finish,
                l->rectifies);
}

TFS_INLINE int32_t padded_bias(const tfs_slide *s, int32_t bias, const strip *outside) {
  return bias + s->input_zero_point * (outside->weight[0] + outside->weight[1] + outside->weight[2]);
}

TFS_INLINE void run_rows(const tfs_slide *s, uint32_t stride) {
  sliding l;
  l.across = s->input_across;
  l.rectifies = s->rectifies;
  l.finish.low = INT8_MIN, l.finish.high = INT8_MAX;
  for (uint32_t row = 0; row < s->count; ++row) {
    const uint32_t *scaler = s->scalers + (s->multiplier ? row : 2 * row);
    const int32_t bias = (int32_t)*scaler >> 8;
    tfs_riscv_scale(&l.finish, *scaler & 0xFF, s->multiplier ? s->multiplier : scaler[1],
                    s->output_zero_point);
    strip strips[3];
    TFS_REPEAT(line, 3) TFS_REPEAT(k, 3)
      strips[line].weight[k] = s->weights[row + line * s->tap_across + k * s->tap_along];
    const int8_t *input = s->input + row * s->channel_step;
    int8_t *output = s->output + row;
    if (s->edge_before) {
      run_line(s, &l, strips + 1, 2, stride, padded_bias(s, bias, strips), input, output);
      input += s->input_line - l.across, output += s->output_line;
    }
    for (uint32_t lines = s->lines; lines; --lines) {
      run_line(s, &l, strips, 3, stride, bias, input, output);
      input += s->input_line, output += s->output_line;
    }
    if (s->edge_after)
      run_line(s, &l, strips, 2, stride, padded_bias(s, bias, strips + 2), input, output);
  }
}

TFS_OUT_OF_LINE static void slide_by_one(const tfs_slide *s) { run_rows(s, 1); }
TFS_OUT_OF_LINE static void slide_by_two(const tfs_slide *s) { run_rows(s, 2); }

void tfs_slide_rows(const tfs_slide *s) { (s->stride == 1 ? slide_by_one : slide_by_two)(s); }

#endif
