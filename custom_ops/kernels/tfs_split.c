/* The split driver, for int8 pixels that have no room for a tile.
 *
 * It splits the layer by columns. A piece of four rows' weights is made dense, and multiplies a
 * block of pixels straight from the input, while their sums wait for the next piece. The room,
 * which is scratch or else a little stack, holds the piece and the sums. More of it makes both
 * larger. tflm_sparse/targets/costs/layers/split.py counts the work.
 */
#include <string.h>

#include "portable/tfs_portable.h"
#include "tfs_bitmap.h"
#include "tfs_drivers.h"

#if TFS_WITH(INT8) && (TFS_WITH(SPLIT) || TFS_WITH(VECTOR_SPLIT))

enum { ROWS = TFS_DOT_ROWS, MASK_BITS = TFS_MASK_BITS };

typedef struct {
  const tfs_image *image;
  tfs_dot *dot;
  uint32_t (*sums)[ROWS];
  uint32_t row, rows;     /* the panel, which lies in one group */
  uint32_t pixel, pixels; /* the block */
  uint32_t start;         /* the piece's first column */
  const int8_t *weights[ROWS];
} walk;

/* Multiplies the job's columns, which are the layer's from `column` on. */
static void multiply(const walk *w, tfs_dot_job *job, uint32_t column) {
  TFS_REPEAT(i, ROWS) job->weights[i] = w->weights[i] + (column - w->start);
  w->dot(job);
}

static void multiply_padding(const walk *w, tfs_dot_job *job, uint32_t column, uint32_t end) {
  job->input = (const int8_t *)w->image->padding;
  job->step = 0;
  for (; column < end; column += job->columns) {
    job->columns = tfs_min(end - column, TFS_PADDING_BYTES);
    multiply(w, job, column);
  }
}

/* Columns whose inputs lie side by side. */
typedef struct {
  uint32_t column;
  int32_t length;
  int32_t channel; /* the first one's, within its group */
} run;

/* Adds the run for `pixels` pixels of one line. `x` is where the first one's tap lies in the
 * input's `line`, which starts at the group's first channel. */
static void add_line(const walk *w, tfs_dot_job *job, const run *r, const int8_t *line, int32_t x,
                     uint32_t pixels) {
  const tfs_layer *l = w->image->layer;
  const int32_t depth = (int32_t)w->image->depth, length = r->length;
  for (; pixels; pixels -= job->pixels, job->sums += job->pixels) {
    /* The run's columns from `first` to `end` lie inside the image. */
    const int32_t at = tfs_within(x, -l->kernel_w, l->input_w) * depth + r->channel;
    const int32_t room = l->input_w * depth - at;
    const int32_t first = tfs_within(-at, 0, length), end = tfs_within(room, first, length);
    job->pixels = 1;
    if (end - first == length) {
      const uint32_t more = (uint32_t)(room - length) / (w->image->depth * l->stride_x);
      job->pixels = tfs_min(pixels, more + 1);
    } else {
      multiply_padding(w, job, r->column, r->column + (uint32_t)first);
      multiply_padding(w, job, r->column + (uint32_t)end, r->column + (uint32_t)length);
    }
    if (first < end) {
      job->input = line + (x * (int32_t)l->channels + r->channel + first);
      job->columns = (uint32_t)(end - first);
      job->step = l->stride_x * l->channels;
      multiply(w, job, r->column + (uint32_t)first);
    }
    x += (int32_t)job->pixels * l->stride_x;
  }
}

/* Adds `length` columns from `column` on, which are such a run, to the block's sums. */
static void add_run(const walk *w, uint32_t column, uint32_t length) {
  const tfs_image *image = w->image;
  const tfs_layer *l = image->layer;
  const uint32_t tap = column / image->depth, down = tap / l->kernel_w * l->dilation_y;
  const int32_t across = (int32_t)(tap % l->kernel_w * l->dilation_x);
  const run r = {column, (int32_t)length, (int32_t)(column % image->depth)};
  const uint32_t group = w->row / (l->rows / l->groups) * image->depth;
  tfs_dot_job job;
  for (uint32_t done = 0, x = w->pixel % l->output_w, pixels; done < w->pixels; done += pixels) {
    const tfs_window window = tfs_window_of(image, w->pixel + done);
    const uint32_t y = (uint32_t)window.y + down;
    job.sums = w->sums + done;
    job.pixels = pixels = tfs_min(w->pixels - done, l->output_w - x);
    x = 0;
    if (y < l->input_h) {
      const uint32_t line = window.batch + y * l->input_w * l->channels + group;
      add_line(w, &job, &r, (const int8_t *)l->input + line, window.x + across, pixels);
    } else {
      multiply_padding(w, &job, column, column + length);
    }
  }
}

/* Adds row `row`'s weights from column `start` to `end` into zeroed `weights`. The cursor is left
 * before the entries that reach beyond them, which the next piece decodes again. */
TFS_OUT_OF_LINE static void expand(tfs_cursor *cursor, uint32_t row, uint32_t start, uint32_t end,
                                   int8_t *weights) {
  if (TFS_WITH(BITMAP) && cursor->layer->scheme == TFS_BITMAP) {
    cursor->at = tfs_expand_bitmap(cursor->at, end - start, weights);
    return;
  }
  for (int is_beyond = 0; cursor->row == row && !is_beyond;) {
    const tfs_cursor before = *cursor;
    tfs_entries entries;
    tfs_decode(cursor, &entries);
    for (const tfs_entry *e = entries.entry; e < entries.entry + entries.count; ++e) {
      const uint32_t at = e->column - start;
      if (at < end - start)
        weights[at] = (int8_t)(weights[at] + e->weight);
      else
        is_beyond |= e->column >= end;
    }
    if (is_beyond) *cursor = before;
  }
}

static void store(const walk *w, uint32_t i) {
  const tfs_layer *l = w->image->layer;
  const uint32_t *scaler = tfs_scaler(l, w->row + i), stride = l->rows;
  const int32_t low = l->min.i, high = l->max.i;
  const uint32_t bias = (uint32_t)((int32_t)*scaler >> 8), is_wide = *scaler & TFS_WIDE;
  const tfs_finish finish = tfs_row_finish(scaler, tfs_shared_multiplier(l), l->output_zero_point);
  uint8_t *output = l->output + w->pixel * stride + w->row + i;
  for (uint32_t pixel = 0, pixels = w->pixels; pixel < pixels; ++pixel, output += stride) {
    if (is_wide) {
      const tfs_sum sum = {(int32_t)w->sums[pixel][i]};
      tfs_store(l, w->row + i, &sum, 1, output, 0);
    } else {
      *output = (uint8_t)tfs_within(tfs_scaled(w->sums[pixel][i] + bias, finish), low, high);
    }
  }
}

/* Computes one block of one panel, whose rows start at `starts`. `piece` is NULL for dense rows. */
static void run_block(walk *w, const uint8_t *const *starts, int8_t *piece, uint32_t width) {
  const tfs_layer *l = w->image->layer;
  const uint32_t longest = w->image->depth * ((l->groups | l->dilation_x) == 1 ? l->kernel_w : 1u);
  tfs_cursor cursors[ROWS];
  for (uint32_t i = 0; i < ROWS; ++i) {
    const uint32_t row = tfs_min(i, w->rows - 1); /* a short panel repeats its last */
    tfs_open(&cursors[i], l, starts[row], w->row + row);
    w->weights[i] = piece ? piece + row * width : (const int8_t *)starts[row];
  }
  for (uint32_t pixel = 0; pixel < w->pixels; ++pixel) TFS_REPEAT(i, ROWS) w->sums[pixel][i] = 0;
  for (uint32_t column = 0, end; column < l->columns;) {
    w->start = column;
    end = tfs_min(column + width, l->columns);
    if (piece) memset(piece, 0, ROWS * width);
    for (uint32_t i = 0; piece && i < w->rows; ++i)
      expand(&cursors[i], w->row + i, column, end, piece + i * width);
    for (uint32_t length; column < end; column += length) {
      length = tfs_min(end - column, longest - column % longest);
      add_run(w, column, length);
    }
  }
  for (uint32_t i = 0; i < w->rows; ++i) store(w, i);
}

/* Returns the start of the next row. */
TFS_OUT_OF_LINE static const uint8_t *skip(const tfs_layer *l, const uint8_t *at, uint32_t row) {
  tfs_cursor cursor;
  tfs_entries entries;
  if (l->scheme == TFS_DENSE) return at + l->columns;
  if (TFS_WITH(BITMAP) && l->scheme == TFS_BITMAP) {
    for (uint32_t left = l->columns; left; left -= tfs_min(left, MASK_BITS)) {
      const uint32_t mask = tfs_take_mask(&at, left);
      at += tfs_count_bits(mask);
    }
    return at;
  }
  tfs_open(&cursor, l, at, row);
  while (tfs_decode(&cursor, &entries) == TFS_ROW_GOES_ON) continue;
  return cursor.at;
}

/* Computes the pixels from `first` up to `end`, in `bytes` of room. */
static void run_stage(walk *w, uint32_t first, uint32_t end, uint32_t *room, uint32_t bytes) {
  const tfs_layer *l = w->image->layer;
  const int is_dense = l->scheme == TFS_DENSE;
  /* The piece takes up to two fifths of the room, in whole masks of a bitmap. */
  const uint32_t width = tfs_min(bytes / 10, l->columns + MASK_BITS - 1) / MASK_BITS * MASK_BITS;
  const uint32_t piece_bytes = is_dense ? 0 : ROWS * width, group_rows = l->rows / l->groups;
  const uint8_t *starts[ROWS], *at = tfs_stream(l);
  w->sums = (uint32_t(*)[ROWS])(room + piece_bytes / 4);
  for (w->row = 0; w->row < l->rows; w->row += w->rows) {
    w->rows = tfs_min(group_rows - w->row % group_rows, ROWS);
    for (uint32_t i = 0; i < w->rows; ++i) at = skip(l, starts[i] = at, w->row + i);
    for (w->pixel = first; w->pixel < end; w->pixel += w->pixels) {
      w->pixels = tfs_min(end - w->pixel, (bytes - piece_bytes) / sizeof *w->sums);
      run_block(w, starts, is_dense ? NULL : (int8_t *)room, is_dense ? l->columns : width);
    }
  }
}

void tfs_run_split(const tfs_image *image, uint32_t first, tfs_dot *dot) {
  uint32_t stack_room[TFS_SPLIT_STACK_BYTES / 4];
  const tfs_layer *l = image->layer;
  const int on_stack = l->scratch_bytes < sizeof stack_room;
  const uint32_t bytes = on_stack ? sizeof stack_room : l->scratch_bytes;
  const uint32_t lent = (l->pixels - first) / 4;
  walk w;
  w.image = image;
  w.dot = dot;
  /* The last quarter of the pixels lend their output to the others, if that is much more room. */
  if (lent * l->rows / 2 >= bytes + 2) {
    uint8_t *const spare = l->output + (l->pixels - lent) * l->rows;
    void *const room = spare + (0 - (uintptr_t)spare) % 4;
    run_stage(&w, first, l->pixels - lent, (uint32_t *)room, lent * l->rows - 3);
    first = l->pixels - lent;
  }
  run_stage(&w, first, l->pixels, on_stack ? stack_room : (uint32_t *)(void *)l->scratch, bytes);
}

#endif
