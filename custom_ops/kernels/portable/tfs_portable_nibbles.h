/* The plain-C walks along one row of four-bit weights, as tfs_portable_walks.h has for others.
 *
 * Their int8 tiles hold two inputs in a word, as x0 + x1 * 2^16, so one multiply serves two lanes.
 * A product lies between -1016 and 1024, so 32 of them fit a half that starts at HALF_SEED.
 */
#ifndef TFS_PORTABLE_NIBBLES_H_
#define TFS_PORTABLE_NIBBLES_H_

#include "../tfs_bitmap.h"
#include "tfs_portable_walks.h"

enum {
  HALF_SEED = 0x7F00,
  HALF_STRETCH = 32,
  NIBBLE_STRETCH = 4096 /* 32 bits hold so many int16 products, and a bias */
};

TFS_INLINE layout nibble_layout(uint32_t lanes, uint32_t element) {
  const layout l = {lanes, element, lanes > 1 ? 2 * lanes : element, 0};
  return l;
}

TFS_INLINE int has_halves(layout l) { return l.element == 1 && l.lanes > 1; }

TFS_INLINE uint32_t word_at(const uint8_t *aligned) {
  return *(const uint32_t *)(const void *)aligned;
}

TFS_INLINE void add_nibble(row_sums *s, layout l, const uint8_t *column, int32_t weight) {
  if (is_int16(l)) {
    int16_add_column(&s->int16, l.lanes, (const int16_t *)(const void *)column, weight);
  } else if (has_halves(l)) {
    const uint32_t words = l.lanes / 2;
    TFS_EACH_LANE(i, words) {
      s->sum[i] += word_at(column + 4 * i) * (uint32_t)weight;
      TFS_IN_ORDER(s->sum[i]);
    }
  } else {
    s->sum[0] = tfs_add_product(s->sum[0], *(const int8_t *)column, weight);
  }
}

TFS_INLINE void seed_halves(row_sums *s, layout l) {
  TFS_REPEAT(i, l.lanes / 2) s->sum[i] = HALF_SEED * 0x10001u;
}

TFS_INLINE uint32_t half_of(const row_sums *s, uint32_t lane) {
  return (uint16_t)(s->sum[lane / 2] >> lane % 2 * 16);
}

/* Takes the next stretch off `left`, in items of `weights` each. */
TFS_INLINE uint32_t take_nibbles(layout l, uint32_t *left, uint32_t weights) {
  const uint32_t most = (has_halves(l) ? HALF_STRETCH : NIBBLE_STRETCH) / weights;
  const uint32_t count = l.column == 1 ? *left : tfs_min(*left, most);
  *left -= count;
  return count;
}

/* Ends a stretch, and returns whether another follows. All but the last add their halves to the
 * row's sums, and take their seed off its bias. */
TFS_INLINE int nibbles_go_on(row_sums *s, layout l, row_walk *w, uint32_t left) {
  if (!left) return 0;
  if (is_int16(l)) carry(s, l, w, w->at);
  if (!has_halves(l)) return 1;
  if (!w->carried) TFS_REPEAT(i, l.lanes) w->sum[i] = 0;
  TFS_REPEAT(i, l.lanes) w->sum[i] += half_of(s, i);
  w->carried = w->at, w->bias -= HALF_SEED;
  seed_halves(s, l);
  return 1;
}

TFS_INLINE void begin_nibbles(row_sums *s, layout l, row_walk *w) {
  if (!has_halves(l)) {
    begin_sums(s, l, w->bias);
    return;
  }
  seed_halves(s, l);
  w->carried = NULL;
}

TFS_INLINE void end_nibbles(const row_sums *s, layout l, row_walk *w) {
  const uint32_t bias = w->bias - HALF_SEED;
  if (!has_halves(l))
    end_sums(s, l, w);
  else if (w->carried)
    TFS_REPEAT(i, l.lanes) w->sum[i] += bias + half_of(s, i);
  else
    TFS_REPEAT(i, l.lanes) w->sum[i] = bias + half_of(s, i);
}

/* How many steps of a walk go between two tests for its end. */
TFS_INLINE uint32_t nibble_steps(layout l) { return TFS_VECTORS ? 1 : l.lanes == 1 ? 4 : 2; }

TFS_INLINE void add_pair(row_sums *s, layout l, const uint8_t *column, int32_t pair) {
  add_nibble(s, l, column, tfs_low_nibble((uint32_t)pair));
  add_nibble(s, l, column + l.column, pair >> 4);
}

/* Walks a dense row. An odd last column counts as a pair, so that it has room in its stretch. */
TFS_INLINE const uint8_t *walk_NIBBLES(row_sums *s, layout l, row_walk *w) {
  const uint32_t together = l.lanes == 1 ? 2 * nibble_steps(l) : 1;
  const uint8_t *at = w->at, *next = w->tile;
  uint32_t left = (w->columns + 1) / 2;
  do {
    uint32_t pairs = take_nibbles(l, &left, 2);
    pairs -= left ? 0 : w->columns % 2;
    const uint8_t *const end = at + pairs;
    for (const uint8_t *whole = end - pairs % together; at != whole; at += together) {
      TFS_IN_ORDER(next);
      TFS_REPEAT(i, together) add_pair(s, l, next + 2 * i * l.column, (int8_t)at[i]);
      next += 2 * together * l.column;
    }
    if (together > 1)
      for (; at != end; next += 2 * l.column) add_pair(s, l, next, (int8_t)*at++);
  } while (nibbles_go_on(s, l, w, left));
  if (w->columns % 2) add_nibble(s, l, next, tfs_low_nibble(*at++));
  return at;
}

/* Adds the entry whose gap counts from `behind` columns past `next`, and takes the gap. */
TFS_INLINE void add_entry(row_sums *s, layout l, const uint8_t **next, uint32_t behind,
                          uint32_t entry) {
  *next += l.column == 16 ? entry & 0xF0 : (entry >> 4) * l.column;
  TFS_IN_ORDER(*next);
  add_nibble(s, l, *next + behind * l.column, tfs_low_nibble(entry));
}

TFS_INLINE const uint8_t *walk_NIBBLE_CSR4(row_sums *s, layout l, row_walk *w) {
  const uint32_t together = nibble_steps(l);
  const uint8_t *at = w->at, *next = w->tile;
  uint32_t left = take_count(&at);
  do {
    const uint32_t count = take_nibbles(l, &left, 1);
    const uint8_t *const end = at + count;
    for (const uint8_t *odd = at + count % together; at != odd; next += l.column)
      add_entry(s, l, &next, 0, *at++);
    for (; at != end; at += together, next += together * l.column)
      TFS_REPEAT(i, together) add_entry(s, l, &next, i, at[i]);
  } while (nibbles_go_on(s, l, w, left));
  return at;
}

/* Walks a row whose items are fours of entries, with the zeros in front. */
TFS_INLINE const uint8_t *walk_NIBBLE_CSR8(row_sums *s, layout l, row_walk *w) {
  const uint8_t *at = w->at, *next = w->tile;
  uint32_t values = word_at(at);
  uint32_t left = ((values & 0xFFFF) + 3) / 4;
  values >>= 16, at += 4;
  do {
    for (uint32_t fours = take_nibbles(l, &left, 4); fours; --fours, at += 4, values >>= 16) {
      if ((fours + left) % 2 == 0) values = word_at(at), at += 4;
      TFS_REPEAT(i, 4) {
        next += at[i] * l.column;
        TFS_IN_ORDER(next);
        add_nibble(s, l, next, tfs_low_nibble(values >> 4 * i));
      }
    }
  } while (nibbles_go_on(s, l, w, left));
  return at;
}

/* Returns the next value. `values` holds what is left of a byte, under a bit that marks its end. */
TFS_INLINE int32_t take_nibble(const uint8_t **at, uint32_t *values) {
  if (*values == 1) *values = *(*at)++ | 0x100u;
  const int32_t value = tfs_low_nibble(*values);
  *values >>= 4;
  return value;
}

TFS_INLINE const uint8_t *walk_NIBBLE_BITMAP(row_sums *s, layout l, row_walk *w) {
  const uint8_t *masks = w->at, *at = masks + (w->columns + 7) / 8, *next = w->tile;
  uint32_t left = w->columns, values = 1;
  do {
    for (uint32_t columns = take_nibbles(l, &left, 1); columns;) {
      const uint32_t width = tfs_min(columns, TFS_MASK_BITS);
      uint32_t mask = tfs_take_mask(&masks, width);
      if (is_scalar_pixel(l)) { /* testing each bit costs less than finding it */
        for (const uint8_t *first = next; mask; mask >>= 8, first += 8 * l.column)
          TFS_REPEAT(i, 8)
            if (mask >> i & 1) add_nibble(s, l, first + i * l.column, take_nibble(&at, &values));
      }
      for (; mask; mask &= mask - 1) {
        const uint8_t *column = next + tfs_lowest_bit(mask) * l.column;
        TFS_IN_ORDER(column);
        add_nibble(s, l, column, take_nibble(&at, &values));
      }
      columns -= width, next += width * l.column;
    }
  } while (nibbles_go_on(s, l, w, left));
  return at;
}

/* Defines a loop as DEFINE_LOOP does, with the function that finishes the rows named apart. */
#define DEFINE_NIBBLE_LOOP(SCHEME, scheme, name, rows, lanes, type, KIND) \
  TFS_OUT_OF_LINE static void scheme##_##name(row_walk *w) {              \
    const layout l = nibble_layout(lanes, sizeof(type));                  \
    row_sums s;                                                           \
    begin_nibbles(&s, l, w);                                              \
    w->at = walk_##SCHEME(&s, l, w);                                      \
    end_nibbles(&s, l, w);                                                \
  }                                                                       \
  void tfs_portable_##scheme##_##name(tfs_job *job) {                     \
    if (TFS_WITH(SCHEME##_##KIND)) rows(job, scheme##_##name);            \
  }

#define DEFINE_NIBBLE_LOOPS(...)                                \
  DEFINE_NIBBLE_LOOP(NIBBLES, nibbles, __VA_ARGS__)             \
  DEFINE_NIBBLE_LOOP(NIBBLE_BITMAP, nibble_bitmap, __VA_ARGS__) \
  DEFINE_NIBBLE_LOOP(NIBBLE_CSR4, nibble_csr4, __VA_ARGS__)     \
  DEFINE_NIBBLE_LOOP(NIBBLE_CSR8, nibble_csr8, __VA_ARGS__)

#endif
