/* The piece driver, for dense int16x8 and float32 layers in any amount of scratch.
 *
 * It gathers the windows of a few pixels, and multiplies them by a block of rows at a time. Windows
 * that fit neither the scratch nor a little stack are gathered again for each block, a piece at a
 * time. tflm_sparse/targets/costs/layers/pieces.py counts the work.
 */
#include "tfs_pieces.h"

#include "portable/tfs_portable_int16.h"

#if (TFS_WITH(INT16X8) || TFS_WITH(FLOAT32)) && TFS_WITH(DENSE)

enum {
  WHOLE_UNITS = 16, /* a multiple of every unit */
  CARRY_BITS = 29
};

/* How a piece is laid out. */
typedef struct {
  uint32_t element, unit; /* constants wherever a function takes them */
  uint32_t lanes;
} layout;

/* The part of a window that lies inside the image, as lines of runs of adjacent inputs. */
typedef struct {
  const uint8_t *source; /* the first run's inputs, in the first group */
  uint32_t column;       /* where that run starts */
  uint32_t lines, runs, length;
  uint32_t is_padded; /* whether any of its columns lie outside the image */
} window;

typedef struct {
  tfs_piece piece;
  tfs_outputs outputs;
  const uint8_t *stream;
  uint8_t *room;
  uint32_t room_bytes;
  uint32_t width; /* the most columns in a piece */
  int is_whole;   /* whether the room holds all of them */
  window windows[TFS_SUM_PIXELS];
  uint32_t is_padded; /* whether any of those is */
  uint32_t depth;
  uint32_t group;       /* bytes from the first group's inputs */
  window next;          /* the next pixel's window... */
  uint32_t alike;       /* ...unless this is 0: the pixels whose windows have the same taps */
  uint32_t pixel_step;  /* in bytes, from one of those to the next */
  uint32_t batch, y, x; /* the pixel after them */
  uint32_t line_bytes;     /* the input's bytes from one line of a window to the next */
  uint32_t run_bytes;      /* likewise for runs, or 0 if a whole line is one run */
  int32_t carried[TFS_WITH(INT16X8) ? TFS_SUMS : 4]; /* in units of 2^CARRY_BITS */
  int has_carried;
} walk;

/* Finds the next pixel's window, and returns how many pixels from it on have the same taps. */
TFS_OUT_OF_LINE static uint32_t find_window(walk *w) {
  const tfs_layer *l = w->outputs.layer;
  const uint32_t element = tfs_element_bytes(l), line_columns = l->kernel_w * w->depth;
  const tfs_span ys = tfs_inside_y(l, w->y), xs = tfs_inside_x(l, w->x);
  const uint32_t pixel = (w->batch * l->input_h + ys.position) * l->input_w + xs.position;
  window *v = &w->next;
  v->source = l->input + pixel * l->channels * element;
  v->column = ys.first * line_columns + xs.first * w->depth;
  v->lines = xs.count ? ys.count : 0;
  v->runs = w->run_bytes ? xs.count : 1;
  v->length = w->run_bytes ? w->depth : xs.count * w->depth;
  if (v->length == line_columns && v->length * element == w->line_bytes)
    v->length *= v->lines, v->lines = v->lines != 0;
  v->is_padded = ys.count * xs.count * w->depth != l->columns;
  const uint32_t alike = tfs_alike_x(l, xs, l->output_w - w->x);
  if ((w->x += alike) == l->output_w) {
    w->x = 0;
    if (++w->y == l->output_h) w->y = 0, ++w->batch;
  }
  return alike;
}

/* Takes the windows of the next pixels. */
static void take_windows(walk *w, uint32_t lanes) {
  w->is_padded = 0;
  for (window *v = w->windows; v < w->windows + lanes; ++v, --w->alike) {
    if (TFS_WITH(TILES) && !w->alike) w->alike = find_window(w);
    *v = w->next;
    w->is_padded |= v->is_padded;
    if (w->alike > 1) w->next.source += w->pixel_step;
  }
}

/* Clears a multiple of 16 bytes. The C library's memset may go byte by byte. */
TFS_OUT_OF_LINE static void clear(void *to, uint32_t bytes) {
  tfs_word *at = (tfs_word *)to, *const end = at + bytes / 4;
  do {
    TFS_IN_ORDER(at);
    TFS_REPEAT(i, 4) at[i] = 0;
  } while ((at += 4) != end);
}

/* Copies `count` inputs, at least one, to a lane's columns from `column` on. */
TFS_INLINE void copy_run(void *lane, uint32_t column, const void *source, uint32_t count,
                         layout l) {
  if (l.element == sizeof(float)) {
    tfs_word *to = (tfs_word *)lane + column * l.lanes;
    const tfs_word *from = (const tfs_word *)source;
    for (; count >= 4; count -= 4, from += 4) {
      const uint32_t words[4] = {from[0], from[1], from[2], from[3]};
      TFS_REPEAT(i, 4) *to = words[i], to += l.lanes;
    }
    for (; count; --count, to += l.lanes) *to = *from++;
    return;
  }
  const int16_t *from = (const int16_t *)source;
  int16_t *to = (int16_t *)lane + column / l.unit * l.unit * l.lanes;
  if (column % l.unit) {
    const uint32_t some = tfs_min(count, l.unit - column % l.unit);
    int16_put(to, column % l.unit, from, some);
    to += l.unit * l.lanes, from += some, count -= some;
  }
  for (const int16_t *const last = from + count / l.unit * l.unit; from != last; from += l.unit)
    int16_put_unit(to, from), to += l.unit * l.lanes;
  if (count % l.unit) int16_put(to, 0, from, count % l.unit);
}

TFS_INLINE uint32_t piece_bytes(uint32_t columns, layout l) {
  return ((columns + l.unit - 1) / l.unit * l.unit * l.lanes * l.element + 15) / 16 * 16;
}

/* Makes the piece of the columns from `first` to `end`. */
TFS_INLINE void gather(const walk *w, uint32_t first, uint32_t end, layout l) {
  const uint32_t line_columns = w->outputs.layer->kernel_w * w->depth;
  const uint32_t bytes = piece_bytes(end - first, l);
  const uint32_t ragged = w->is_padded ? bytes : end % l.unit ? piece_bytes(1, l) + 16 : 0;
  if (ragged) clear(w->room + bytes - tfs_min(ragged, bytes), tfs_min(ragged, bytes));
  uint8_t *lane = w->room;
  const int32_t width = (int32_t)(end - first);
  for (const window *v = w->windows; v < w->windows + l.lanes; ++v, lane += l.unit * l.element) {
    for (uint32_t run = 0; run < v->runs; ++run) {
      const uint8_t *source = v->source + w->group + run * w->run_bytes;
      int32_t column = (int32_t)(v->column + run * w->depth - first);
      for (uint32_t lines = v->lines; lines; --lines) {
        const int32_t start = column < 0 ? 0 : column, stop = column + (int32_t)v->length;
        const int32_t count = (stop < width ? stop : width) - start;
        if (count > 0)
          copy_run(lane, (uint32_t)start, source + (uint32_t)(start - column) * l.element,
                   (uint32_t)count, l);
        column += (int32_t)line_columns, source += lines > 1 ? w->line_bytes : 0;
      }
    }
  }
}

/* Leaves each int16 sum with room for another stretch of products. Real ones seldom need it. */
TFS_OUT_OF_LINE static void carry(walk *w, uint32_t count) {
  uint32_t *const sums = w->piece.sums->i, any = 0;
  for (uint32_t i = 0; i < count; i += 4)
    TFS_REPEAT(k, 4) any |= sums[i + k] + (1u << CARRY_BITS >> 1);
  if (!(any >> CARRY_BITS)) return;
  if (!w->has_carried) clear(w->carried, sizeof w->carried);
  w->has_carried = 1;
  for (uint32_t i = 0; i < count; ++i) {
    const int32_t high = (int32_t)(sums[i] + (1u << CARRY_BITS >> 1)) >> CARRY_BITS;
    w->carried[i] += high;
    sums[i] -= (uint32_t)high << CARRY_BITS;
  }
}

TFS_OUT_OF_LINE static void store_carried(walk *w) {
  const tfs_outputs *o = &w->outputs;
  for (uint32_t pixel = 0; pixel < o->pixels; ++pixel) {
    for (uint32_t row = 0, i = pixel * TFS_SUM_ROWS; row < o->rows; ++row, ++i) {
      const int64_t high = w->carried[i] * (INT64_C(1) << CARRY_BITS);
      const tfs_sum sum = {high + (int32_t)w->piece.sums->i[i]};
      tfs_store(o->layer, o->row + row, &sum, 1,
                (uint8_t *)((int16_t *)o->output + pixel * o->step + row), 0);
    }
  }
  w->has_carried = 0;
}

/* What differs between the types. */
typedef struct {
  uint32_t lanes, unit;
  void (*gather)(const walk *w, uint32_t first, uint32_t end);
  tfs_piece_loop *loop, *pixel_loop;
} way;

/* Shares out the room for pieces of `lanes`. */
static void set_lanes(walk *w, const way *how, uint32_t lanes) {
  const tfs_layer *l = w->outputs.layer;
  const uint32_t unit_bytes = lanes * how->unit * tfs_element_bytes(l);
  const uint32_t fitting = w->room_bytes / 16 * 16 / unit_bytes * how->unit;
  w->outputs.pixels = lanes;
  w->is_whole = l->columns <= fitting;
  w->width = w->is_whole ? l->columns : fitting / WHOLE_UNITS * WHOLE_UNITS;
  if (tfs_is_int16(l)) w->width = tfs_min(w->width, TFS_INT16_STRETCH);
}

/* Computes the rows from `row` to `end`, which are a group's, for the windows that `w` holds. */
static void run_group(walk *w, const way *how, uint32_t row, uint32_t end, uint8_t *output) {
  const tfs_layer *l = w->outputs.layer;
  const uint32_t columns = l->columns, weight = tfs_weight_bytes(l), element = tfs_element_bytes(l);
  const uint32_t lanes = w->outputs.pixels, width = w->width;
  const int is_whole = w->is_whole, is_int16 = tfs_is_int16(l);
  /* A group of too few rows for a pass has each of them multiplied several times over. */
  const uint32_t least = end - row < TFS_PIECE_PASS ? 1 : TFS_PIECE_PASS;
  const uint32_t most = least == 1 ? 1 : lanes == 1 ? TFS_SUMS : TFS_SUM_ROWS;
  w->piece.row_bytes = least == 1 ? 0 : columns * weight;
  if (is_whole) how->gather(w, 0, columns);
  for (uint32_t rows; row < end; row += rows) {
    /* The last pass steps back over rows that are already done. */
    row = tfs_min(row, end - least);
    rows = tfs_min(end - row, most) & -least;
    w->piece.rows = rows < TFS_PIECE_PASS ? TFS_PIECE_PASS : rows;
    const uint32_t used = (lanes - 1) * TFS_SUM_ROWS + w->piece.rows;
    clear(w->piece.sums, 4 * used);
    for (uint32_t first = 0, summed = 0; first < columns; first += width) {
      const uint32_t count = w->piece.columns = tfs_min(columns - first, width);
      if (is_int16 && (summed += count) > TFS_INT16_STRETCH) carry(w, used), summed = count;
      if (!is_whole) how->gather(w, first, first + count);
      w->piece.inputs = w->room + (is_whole ? first * lanes * element : 0);
      w->piece.weights = w->stream + (row * columns + first) * weight;
      (lanes == 1 ? how->pixel_loop : how->loop)(&w->piece);
    }
    w->outputs.row = row, w->outputs.rows = rows;
    w->outputs.output = output + row * element;
    if (is_int16 && w->has_carried)
      store_carried(w);
    else
      tfs_store_sums(w->piece.sums, &w->outputs);
  }
}

static int run(const tfs_layer *l, const way *how) {
  union {
    int16_t i[TFS_PIECE_STACK_BYTES / 2];
    float f[TFS_PIECE_STACK_BYTES / 4];
  } stack_room;
  const uint32_t element = tfs_element_bytes(l), group_rows = l->rows / l->groups;
  const int on_stack = l->scratch_bytes <= sizeof stack_room;
  tfs_sums sums;
  walk w;
  w.piece.sums = &sums;
  w.outputs.layer = l, w.outputs.step = l->rows;
  w.stream = tfs_stream(l);
  w.room = on_stack ? (uint8_t *)&stack_room : l->scratch;
  w.room_bytes = on_stack ? sizeof stack_room : l->scratch_bytes;
  w.depth = l->channels / l->groups;
  const window first_pixel = {l->input, 0, 1, 1, w.depth, 0};
  w.next = first_pixel;
  w.alike = tfs_is_pointwise(l) ? l->pixels : 0;
  w.pixel_step = l->channels * element * l->stride_x;
  w.batch = w.y = w.x = 0;
  w.line_bytes = l->input_w * l->channels * element * l->dilation_y;
  w.run_bytes = (l->groups | l->dilation_x) == 1 ? 0 : l->channels * element * l->dilation_x;
  w.has_carried = 0;
  set_lanes(&w, how, TFS_WITH(TILES) ? how->lanes : 1);
  for (uint32_t pixel = 0; pixel < l->pixels; pixel += w.outputs.pixels) {
    if (l->pixels - pixel < w.outputs.pixels) set_lanes(&w, how, 1);
    take_windows(&w, w.outputs.pixels);
    w.group = 0;
    for (uint32_t row = 0; row < l->rows; row += group_rows, w.group += w.depth * element)
      run_group(&w, how, row, row + group_rows, l->output + pixel * l->rows * element);
  }
  return 1;
}

/* A build with no TILES links no loop for several lanes. */
#define DEFINE_DRIVER(name, type, lanes, unit, loop, pixel_loop)                            \
  static void gather_##name(const walk *w, uint32_t first, uint32_t end) {                  \
    const layout l = {sizeof(type), unit, w->outputs.pixels};                               \
    gather(w, first, end, l);                                                               \
  }                                                                                         \
  int tfs_##name##_pieces(const tfs_layer *layer) {                                         \
    const way how = {lanes, unit, gather_##name, TFS_WITH(TILES) ? loop : NULL, pixel_loop}; \
    return run(layer, &how);                                                                \
  }

#if TFS_WITH(INT16X8)
DEFINE_DRIVER(int16, int16_t, TFS_PIECE_INT16_LANES, TFS_PIECE_INT16_UNIT, TFS_HOOK_INT16_PIECE,
              TFS_HOOK_INT16_PIXEL)
#endif
#if TFS_WITH(FLOAT32)
DEFINE_DRIVER(float, float, TFS_SUM_PIXELS, 1, TFS_HOOK_FLOAT_PIECE, TFS_HOOK_FLOAT_PIXEL)
#endif

#endif
