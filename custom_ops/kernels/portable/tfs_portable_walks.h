/* The tuned plain-C walks along one row. tflm_sparse/packed/formats draws each layout.
 *
 * A walk hands each weight and its column of the tile to add_column(), and returns the next row's
 * start. The tile's layout is a constant in each instance, so one walk serves them all.
 */
#ifndef TFS_PORTABLE_WALKS_H_
#define TFS_PORTABLE_WALKS_H_

#include <string.h>

#include "tfs_portable_float.h"
#include "tfs_portable_int16.h"

enum {
  MOST_LANES = TFS_VECTORS ? 16 : 8,
  /* 32 bits hold a stretch of int16 products, the 32 of a walk's next step, and a bias. */
  STRETCH = 352
};

typedef struct {
  uint32_t lanes;
  uint32_t element, column, weight; /* bytes of each */
} layout;

TFS_INLINE layout layout_of(uint32_t lanes, uint32_t element) {
  const layout l = {lanes, element, lanes * element, element == sizeof(float) ? element : 1};
  return l;
}

TFS_INLINE int is_int16(layout l) { return l.element == sizeof(int16_t); }

/* Thumb-1 has no signed load at a fixed offset, so its int8 tiles hold inputs lifted to 0..255. */
TFS_INLINE uint32_t lift(layout l) { return TFS_THUMB1 && l.lanes > 1 && l.element == 1 ? 128 : 0; }

typedef struct {
  uint32_t sum[MOST_LANES]; /* int8 */
  uint32_t weights;         /* their total, by which the lift is taken off again */
  int16_sums int16;
  float_sums floats;
} row_sums;

/* A row to walk, and then its sums. */
typedef struct {
  uint32_t sum[MOST_LANES]; /* int8 with the bias, or int16 without */
  float *float_sums;
  const uint8_t *at, *tile;
  uint32_t bias;
  uint32_t columns;
  uint32_t height, width; /* a block's size, or N and M for N:M */
  uint32_t line, unit;    /* blocks: the row's place in its panel, and the columns in a gap */
  tfs_sum *totals;        /* what a long int16 row carried out of `sum`... */
  const uint8_t *carried; /* ...up to this place in the stream; NULL if it has not */
} row_walk;

typedef void walk_function(row_walk *w);

TFS_INLINE void add_column(row_sums *s, layout l, const uint8_t *column, const uint8_t *stored) {
  const int32_t weight = l.weight == 1 ? *(const int8_t *)stored : (int32_t)tfs_load32(stored);
  const uint32_t lanes = l.lanes;
  if (l.element == sizeof(float)) {
    float_add_column(&s->floats, lanes, (const float *)(const void *)column, tfs_as_float(weight));
  } else if (is_int16(l)) {
    int16_add_column(&s->int16, lanes, (const int16_t *)(const void *)column, weight);
  } else {
#if TFS_VECTORS /* A copy, which the sums cannot alias. */
    uint8_t held[MOST_LANES];
    column = (const uint8_t *)memcpy(held, column, lanes);
#endif
    s->weights += (uint32_t)weight;
    TFS_EACH_LANE(i, lanes)
      s->sum[i] = tfs_add_product(s->sum[i], lift(l) ? column[i] : (int8_t)column[i], weight);
  }
}

/* Carries a long row's int16 sums, which are kept in 32 bits, into 64 after a stretch. */
TFS_INLINE void carry(row_sums *s, layout l, row_walk *w, const uint8_t *at) {
  int16_copy(&s->int16, l.lanes, w->sum);
  int16_clear(&s->int16, l.lanes);
  for (uint32_t i = 0; i < l.lanes; ++i) w->totals[i].i += (int32_t)w->sum[i];
  w->carried = at;
}

/* Carries if a stretch is over. Walks ask before each step of up to 32 weights, a byte each. */
TFS_INLINE void carry_if_due(row_sums *s, layout l, row_walk *w, const uint8_t *at) {
  if (is_int16(l) && at - (w->carried ? w->carried : w->at) > STRETCH) carry(s, l, w, at);
}

/* Takes the next stretch off `left`, in items of `weights` each, for walks that count. */
TFS_INLINE uint32_t take_stretch(layout l, uint32_t *left, uint32_t weights) {
  const uint32_t count = is_int16(l) ? tfs_min(*left, STRETCH / weights) : *left;
  *left -= count;
  return count;
}

/* Ends such a stretch: carries if another follows, and returns whether one does. */
TFS_INLINE int carries_on(row_sums *s, layout l, row_walk *w, const uint8_t *at, uint32_t left) {
  if (left) carry(s, l, w, at);
  return left != 0;
}

/* Adds the column that lies `gap` beyond `next`, and returns the one after it. */
TFS_INLINE const uint8_t *add_after(row_sums *s, layout l, const uint8_t *next, uint32_t gap,
                                    const uint8_t *weight) {
  next += gap * l.column;
  TFS_IN_ORDER(next);
  add_column(s, l, next, weight);
  return next + l.column;
}

/* Where entry `i` of an int16 row's CSR stream has its byte of gaps. */
TFS_INLINE uint32_t gaps_at(uint32_t i, uint32_t gap_bits) {
  return gap_bits == 8 ? 2 * i : i / 2 * 3;
}

/* Does add_after() for four such entries. The column that each adds to its gap is a constant
 * offset. One lane has the registers to take each step for all four together, so that the loads
 * overlap. */
TFS_INLINE const uint8_t *add_four(row_sums *s, layout l, const uint8_t *next, const uint8_t *at,
                                   uint32_t gap_bits) {
  const uint32_t together = l.lanes == 1 ? 4 : 1;
  uint32_t gaps[4];
  TFS_REPEAT(turn, 4 / together) {
    const int16_t *column[4];
    int32_t weight[4], input[4];
    TFS_REPEAT(k, together) {
      const uint32_t i = turn * together + k, second = gap_bits == 4 && i % 2;
      if (!second) {
        gaps[i] = at[gaps_at(i, gap_bits)];
        TFS_IN_ORDER(gaps[i]);
      }
      weight[k] = (int8_t)at[gaps_at(i, gap_bits) + 1 + second];
      TFS_IN_ORDER(weight[k]);
    }
    TFS_REPEAT(k, together) {
      const uint32_t i = turn * together + k;
      next += (gap_bits == 8 ? gaps[i] : i % 2 ? gaps[i & 2] >> 4 : gaps[i] & 15) * l.column;
      TFS_IN_ORDER(next);
      column[k] = (const int16_t *)(const void *)(next + i * l.column);
    }
    if (l.lanes > 1) {
      int16_add_column(&s->int16, l.lanes, column[0], weight[0]);
      continue;
    }
    TFS_REPEAT(k, 4) {
      input[k] = *column[k];
      TFS_IN_ORDER(input[k]);
    }
    TFS_REPEAT(k, 4) s->int16.lane[0] = int16_add_product(s->int16.lane[0], input[k], weight[k]);
  }
  return next + 4 * l.column;
}

/* Adds all whole fours of `count` entries at `*at`, and moves that past them. */
TFS_INLINE const uint8_t *add_fours(row_sums *s, layout l, const uint8_t *next, const uint8_t **at,
                                    uint32_t count, uint32_t gap_bits) {
  const uint32_t bytes = gaps_at(4, gap_bits), together = l.lanes == 1 ? 2 : 1;
  const uint8_t *const end = *at + count / 4 * bytes;
  if (count / 4 % together) next = add_four(s, l, next, *at, gap_bits), *at += bytes;
  for (; *at != end; *at += together * bytes)
    TFS_REPEAT(i, together) next = add_four(s, l, next, *at + i * bytes, gap_bits);
  return next;
}

/* Whether a step has one product on a scalar core, which then gains from unrolling the steps. */
TFS_INLINE int is_scalar_pixel(layout l) { return l.lanes == 1 && !TFS_VECTORS; }

/* Walks a dense int8 row. The other types' dense layers have a driver of their own. */
TFS_INLINE const uint8_t *walk_DENSE(row_sums *s, layout l, row_walk *w) {
  const uint8_t *at = w->at, *next = w->tile, *const end = at + w->columns;
  if (is_scalar_pixel(l)) {
    for (const uint8_t *whole = end - w->columns % 16; at != whole; at += 16, next += 16) {
      TFS_IN_ORDER(next);
      TFS_REPEAT(i, 16) {
        uint32_t index = i;
        if (TFS_THUMB1) TFS_IN_ORDER(index); /* one register for both loads */
        add_column(s, l, next + index, at + index);
      }
    }
  }
  for (; at != end; ++at) next = add_after(s, l, next, 0, at);
  return end;
}

TFS_INLINE const uint8_t *walk_CSR8(row_sums *s, layout l, row_walk *w) {
  const uint8_t *at = w->at, *next = w->tile;
  const uint32_t entry = 1 + l.weight;
  uint32_t left = take_count(&at);
  do {
    const uint32_t count = take_stretch(l, &left, 1);
    const uint8_t *const end = at + count * entry;
    if (is_int16(l) && !TFS_THUMB1)
      next = add_fours(s, l, next, &at, count, 8);
    else if (is_scalar_pixel(l))
      for (const uint8_t *whole = end - count % 4 * entry; at != whole; at += 4 * entry)
        TFS_REPEAT(i, 4) next = add_after(s, l, next, at[i * entry], at + i * entry + 1);
    for (; at != end; at += entry) next = add_after(s, l, next, at[0], at + 1);
  } while (carries_on(s, l, w, at, left));
  return at;
}

TFS_INLINE const uint8_t *walk_CSR4(row_sums *s, layout l, row_walk *w) {
  const uint8_t *at = w->at, *next = w->tile;
  const uint32_t count = take_count(&at), pair = 1 + 2 * l.weight;
  uint32_t left = count / 2;
  if (count & 1) {
    next = add_after(s, l, next, at[0] & 15u, at + 1);
    at += 1 + l.weight;
  }
  do {
    const uint32_t pairs = take_stretch(l, &left, 2);
    const uint8_t *const end = at + pairs * pair;
    if (is_int16(l) && !TFS_THUMB1) next = add_fours(s, l, next, &at, 2 * pairs, 4);
    for (; at != end; at += pair) {
      next = add_after(s, l, next, at[0] & 15u, at + 1);
      next = add_after(s, l, next, at[0] >> 4, at + 1 + l.weight);
    }
  } while (carries_on(s, l, w, at, left));
  return at;
}

TFS_INLINE const uint8_t *walk_BITMAP(row_sums *s, layout l, row_walk *w) {
  const uint8_t *at = w->at;
  for (uint32_t first = 0; first < w->columns; first += 32) {
    const uint8_t *tile = w->tile + first * l.column;
    if (is_int16(l)) TFS_IN_ORDER(tile); /* or each weight adds `first` again */
    const uint32_t left = w->columns - first;
    carry_if_due(s, l, w, at);
    uint32_t mask = tfs_load32(at); /* a short one may run into the packed tensor's slack */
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

TFS_INLINE const uint8_t *walk_NM(row_sums *s, layout l, row_walk *w) {
  const uint32_t bits = tfs_lowest_bit(w->width);
  const uint8_t *at = w->at, *group = w->tile;
  uint32_t slots = w->height;
  for (uint32_t left = ((w->columns + w->width - 1) >> bits) * slots; left;) {
    const uint32_t count = tfs_min(left, TFS_NM_RUN);
    carry_if_due(s, l, w, at);
    uint32_t places = tfs_load32(at);
    at += (count * bits + 7) / 8;
    left -= count;
    for (const uint8_t *end = at + count * l.weight; at != end; at += l.weight, places >>= bits) {
      add_after(s, l, group, places & (w->width - 1), at);
      if (!--slots) slots = w->height, group += w->width * l.column;
    }
  }
  return at;
}

/* Every row of a panel walks the same blocks, so all but the last return the panel's start. */
TFS_INLINE const uint8_t *walk_BLOCK(row_sums *s, layout l, row_walk *w) {
  const uint32_t line_bytes = w->width * l.weight, unit = w->unit * l.column;
  const uint8_t *at = w->at, *next = w->tile;
  for (uint32_t count = take_count(&at); count; --count, at += 1 + w->height * line_bytes) {
    const uint8_t *column = next + *at * unit;
    const uint8_t *weight = at + 1 + w->line * line_bytes, *const end = weight + line_bytes;
    next = column + unit;
    carry_if_due(s, l, w, at);
    for (; weight != end; weight += l.weight) column = add_after(s, l, column, 0, weight);
  }
  return w->line + 1 == w->height ? at : w->at;
}

TFS_INLINE void begin_sums(row_sums *s, layout l, uint32_t bias) {
  const uint32_t lanes = l.lanes;
  if (l.element == sizeof(float))
    float_clear(&s->floats, lanes);
  else if (is_int16(l))
    int16_clear(&s->int16, lanes);
  else
    TFS_EACH_LANE(i, lanes) s->sum[i] = bias;
  s->weights = 0;
}

TFS_INLINE void end_sums(const row_sums *s, layout l, row_walk *w) {
  const uint32_t lanes = l.lanes;
  if (l.element == sizeof(float))
    float_copy(&s->floats, lanes, w->float_sums);
  else if (is_int16(l))
    int16_copy(&s->int16, lanes, w->sum);
  else
    TFS_EACH_LANE(i, lanes) w->sum[i] = s->sum[i] - lift(l) * s->weights;
}

TFS_INLINE void first_row(row_walk *w, const tfs_job *job) {
  const int in_panels = TFS_WITH(BLOCK) && job->layer->scheme == TFS_BLOCK;
  w->at = job->stream;
  w->tile = job->tile;
  w->bias = 0;
  w->columns = job->columns;
  w->height = job->layer->block_rows;
  w->width = job->layer->block_columns;
  w->line = in_panels ? job->row % w->height : 0;
  w->unit = in_panels ? tfs_block_unit(w->columns, w->width) : 0;
}

TFS_INLINE void next_row(row_walk *w) {
  if (TFS_WITH(BLOCK) && w->unit && ++w->line == w->height) w->line = 0;
}

/* Defines a walk as a function of its own, so that it has every register. */
#define DEFINE_LOOP(SCHEME, scheme, name, lanes, type, KIND)   \
  TFS_OUT_OF_LINE static void scheme##_##name(row_walk *w) {   \
    const layout l = layout_of(lanes, sizeof(type));           \
    row_sums s;                                                \
    begin_sums(&s, l, w->bias);                                \
    w->at = walk_##SCHEME(&s, l, w);                           \
    end_sums(&s, l, w);                                        \
  }                                                            \
  void tfs_portable_##scheme##_##name(tfs_job *job) {          \
    if (TFS_WITH(SCHEME##_##KIND)) name##_rows(job, scheme##_##name); \
  }

/* Defines tfs_portable_<scheme>_<name>() for each sparse scheme, which hands its walk to
 * <name>_rows(). One whose TILE or PIXEL switch is off is left empty. */
#define DEFINE_LOOPS(name, lanes, type, KIND) \
  DEFINE_LOOP(CSR4, csr4, name, lanes, type, KIND)     \
  DEFINE_LOOP(CSR8, csr8, name, lanes, type, KIND)     \
  DEFINE_LOOP(BITMAP, bitmap, name, lanes, type, KIND) \
  DEFINE_LOOP(NM, nm, name, lanes, type, KIND)         \
  DEFINE_LOOP(BLOCK, block, name, lanes, type, KIND)

#endif
