/* The tuned plain-C walks along one row. tflm_sparse/formats draws each layout.
 *
 * A walk hands each weight and its column of the tile to add_column(), and returns the next row's
 * start. The tile's layout is a constant in each instance, so one walk serves them all.
 */
#ifndef TFS_PORTABLE_WALKS_H_
#define TFS_PORTABLE_WALKS_H_

#include <string.h>

#include "../tfs_tile.h"
#include "tfs_portable.h"

enum { MOST_LANES = TFS_VECTORS ? 16 : 8 };

/* Several lanes of int8, or one lane of any type. */
typedef struct {
  uint32_t lanes;
  uint32_t element, column, weight; /* bytes of each */
} layout;

TFS_INLINE layout layout_of(uint32_t lanes, uint32_t element) {
  const layout l = {lanes, element, lanes * element, element == sizeof(float) ? element : 1};
  return l;
}

/* Thumb-1 has no signed load at a fixed offset, so its tiles hold inputs lifted to 0..255. */
#define LIFT(lanes) (TFS_THUMB1 && (lanes) > 1 ? 128u : 0u)

typedef struct {
  uint32_t sum[MOST_LANES]; /* int8 */
  uint32_t weights;         /* their total, by which the lift is taken off again */
  int64_t int16_sum;
  float float_sum;
} row_sums;

/* A row to walk, and then its sums. */
typedef struct {
  uint32_t sum[MOST_LANES]; /* int8, with the bias */
  const uint8_t *at, *tile;
  uint32_t bias;
  uint32_t columns;
  uint32_t height, width; /* of a block; N and M for N:M */
  uint32_t line, unit;    /* blocks: the row's place in its band, and the columns in a gap */
  tfs_sum total;          /* other types, without it */
} row_walk;

typedef void walk_function(row_walk *w);

/* Four bytes at any alignment. Compilers make one load of this where they can. */
TFS_INLINE uint32_t load_word(const uint8_t *at) {
  return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

TFS_INLINE void add_column(row_sums *s, layout l, const uint8_t *column, const uint8_t *stored) {
  const int32_t weight = l.weight == 1 ? *(const int8_t *)stored : (int32_t)load_word(stored);
  if (l.element == sizeof(float)) {
    s->float_sum += *(const float *)column * tfs_as_float(weight);
  } else if (l.element == sizeof(int16_t)) {
    s->int16_sum += *(const int16_t *)column * weight;
  } else {
#if TFS_VECTORS /* A copy, which the sums cannot alias. */
    uint8_t held[MOST_LANES];
    column = (const uint8_t *)memcpy(held, column, l.lanes);
#endif
    const uint32_t lanes = l.lanes;
    const int lifted = LIFT(lanes) != 0;
    s->weights += (uint32_t)weight;
    TFS_EACH_LANE(i, lanes)
      s->sum[i] = tfs_add_product(s->sum[i], lifted ? column[i] : (int8_t)column[i], weight);
  }
}

/* Adds the column that lies `gap` beyond `next`, and returns the one after it. */
TFS_INLINE const uint8_t *add_after(row_sums *s, layout l, const uint8_t *next, uint32_t gap,
                                    const uint8_t *weight) {
  next += gap * l.column;
  TFS_IN_ORDER(next);
  add_column(s, l, next, weight);
  return next + l.column;
}

TFS_INLINE uint32_t take_count(const uint8_t **at) {
  const uint32_t count = *(*at)++;
  if (count < TFS_LONG_COUNT) return count;
  *at += 2;
  return tfs_load(*at - 2, 2);
}

/* With one product a step, a scalar core gains from unrolling the steps. */
TFS_INLINE int is_scalar_pixel(layout l) { return l.lanes == 1 && !TFS_VECTORS; }

TFS_INLINE const uint8_t *walk_DENSE(row_sums *s, layout l, const row_walk *w) {
  const uint8_t *at = w->at, *next = w->tile, *const end = at + w->columns * l.weight;
  if (is_scalar_pixel(l) && l.element == 1) {
    for (const uint8_t *whole = end - w->columns % 16; at != whole; at += 16, next += 16) {
      TFS_IN_ORDER(next);
      TFS_REPEAT(i, 16) {
        uint32_t index = i;
        if (TFS_THUMB1) TFS_IN_ORDER(index); /* one register for both loads */
        add_column(s, l, next + index, at + index);
      }
    }
  }
  for (; at != end; at += l.weight) next = add_after(s, l, next, 0, at);
  return end;
}

TFS_INLINE const uint8_t *walk_CSR8(row_sums *s, layout l, const row_walk *w) {
  const uint8_t *at = w->at, *next = w->tile;
  const uint32_t count = take_count(&at), entry = 1 + l.weight;
  const uint8_t *const end = at + count * entry;
  if (is_scalar_pixel(l))
    for (const uint8_t *whole = end - count % 4 * entry; at != whole; at += 4 * entry)
      TFS_REPEAT(i, 4) next = add_after(s, l, next, at[i * entry], at + i * entry + 1);
  for (; at != end; at += entry) next = add_after(s, l, next, at[0], at + 1);
  return end;
}

TFS_INLINE const uint8_t *walk_CSR4(row_sums *s, layout l, const row_walk *w) {
  const uint8_t *at = w->at, *next = w->tile;
  const uint32_t count = take_count(&at), pair = 1 + 2 * l.weight;
  if (count & 1) {
    next = add_after(s, l, next, at[0] & 15u, at + 1);
    at += 1 + l.weight;
  }
  for (const uint8_t *end = at + count / 2 * pair; at != end; at += pair) {
    next = add_after(s, l, next, at[0] & 15u, at + 1);
    next = add_after(s, l, next, at[0] >> 4, at + 1 + l.weight);
  }
  return at;
}

TFS_INLINE const uint8_t *walk_BITMAP(row_sums *s, layout l, const row_walk *w) {
  const uint8_t *at = w->at;
  for (uint32_t first = 0; first < w->columns; first += 32) {
    const uint8_t *tile = w->tile + first * l.column;
    const uint32_t left = w->columns - first;
    uint32_t mask = load_word(at); /* a short one may run into the packed tensor's slack */
    if (left < 32) mask &= (1u << left) - 1;
    at += left < 32 ? (left + 7) / 8 : 4;
    if (is_scalar_pixel(l) && l.element == 1) { /* testing each bit costs less than finding it */
      for (; mask; mask >>= 16, tile += 16)
        TFS_REPEAT(i, 16) if (mask >> i & 1) add_column(s, l, tile + i, at++);
    } else {
      for (; mask; mask &= mask - 1, at += l.weight)
        add_after(s, l, tile, tfs_lowest_bit(mask), at);
    }
  }
  return at;
}

TFS_INLINE const uint8_t *walk_NM(row_sums *s, layout l, const row_walk *w) {
  const uint32_t bits = tfs_lowest_bit(w->width);
  const uint8_t *at = w->at, *group = w->tile;
  uint32_t slots = w->height;
  for (uint32_t left = ((w->columns + w->width - 1) >> bits) * slots; left;) {
    const uint32_t count = tfs_min(left, TFS_NM_RUN);
    uint32_t places = load_word(at);
    at += (count * bits + 7) / 8;
    left -= count;
    for (const uint8_t *end = at + count * l.weight; at != end; at += l.weight, places >>= bits) {
      add_after(s, l, group, places & (w->width - 1), at);
      if (!--slots) slots = w->height, group += w->width * l.column;
    }
  }
  return at;
}

/* Every row of a band walks the same blocks, so all but the last return the band's start. */
TFS_INLINE const uint8_t *walk_BLOCK(row_sums *s, layout l, const row_walk *w) {
  const uint32_t line_bytes = w->width * l.weight, unit = w->unit * l.column;
  const uint8_t *at = w->at, *next = w->tile;
  for (uint32_t count = take_count(&at); count; --count, at += 1 + w->height * line_bytes) {
    const uint8_t *column = next + *at * unit;
    const uint8_t *weight = at + 1 + w->line * line_bytes, *const end = weight + line_bytes;
    next = column + unit;
    for (; weight != end; weight += l.weight) column = add_after(s, l, column, 0, weight);
  }
  return w->line + 1 == w->height ? at : w->at;
}

TFS_INLINE void begin_sums(row_sums *s, uint32_t lanes, uint32_t bias) {
  TFS_EACH_LANE(i, lanes) s->sum[i] = bias;
  s->weights = 0;
  s->int16_sum = 0;
  s->float_sum = 0;
}

TFS_INLINE void end_sums(const row_sums *s, layout l, row_walk *w) {
  const uint32_t lanes = l.lanes;
  if (l.element == sizeof(float))
    w->total.f = s->float_sum;
  else if (l.element == sizeof(int16_t))
    w->total.i = s->int16_sum;
  else
    TFS_EACH_LANE(i, lanes) w->sum[i] = s->sum[i] - LIFT(lanes) * s->weights;
}

TFS_INLINE void first_row(row_walk *w, const tfs_job *job) {
  const int in_bands = TFS_WITH_BLOCK && job->layer->encoding == TFS_BLOCK;
  w->at = job->stream;
  w->tile = job->tile;
  w->bias = 0;
  w->columns = job->columns;
  w->height = job->layer->block_rows;
  w->width = job->layer->block_columns;
  w->line = in_bands ? job->row % w->height : 0;
  w->unit = in_bands ? tfs_block_unit(w->columns, w->width) : 0;
}

TFS_INLINE void next_row(row_walk *w) {
  if (TFS_WITH_BLOCK && w->unit && ++w->line == w->height) w->line = 0;
}

#define EACH_ENCODING(apply, ...)                                             \
  apply(DENSE, __VA_ARGS__) apply(CSR4, __VA_ARGS__) apply(CSR8, __VA_ARGS__) \
  apply(BITMAP, __VA_ARGS__) apply(NM, __VA_ARGS__) apply(BLOCK, __VA_ARGS__)

/* Each instance is a function of its own, so that it has every register. */
#define DEFINE_WALK(ENCODING, name, lanes, type)               \
  TFS_OUT_OF_LINE static void ENCODING##_##name(row_walk *w) { \
    const layout l = layout_of(lanes, sizeof(type));           \
    row_sums s;                                                \
    begin_sums(&s, lanes, w->bias);                            \
    w->at = walk_##ENCODING(&s, l, w);                         \
    end_sums(&s, l, w);                                        \
  }

#define CHOOSE_WALK(ENCODING, name, KIND) \
  if (TFS_WITH_##ENCODING##_##KIND && encoding == TFS_##ENCODING) return ENCODING##_##name;

/* Defines <name>_walk(), which gives an encoding's walk if its TILE or PIXEL switch is on. */
#define DEFINE_WALKS(name, lanes, type, KIND)            \
  EACH_ENCODING(DEFINE_WALK, name, lanes, type)          \
  static walk_function *name##_walk(uint32_t encoding) { \
    EACH_ENCODING(CHOOSE_WALK, name, KIND)               \
    (void)encoding;                                      \
    return NULL;                                         \
  }

#endif
