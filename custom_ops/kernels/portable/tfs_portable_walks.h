/* The tuned plain-C walks along one int8 row. tflm_sparse/formats draws each layout.
 *
 * A walk hands each weight and its column of the tile to add_column(), and returns the next row's
 * start. The number of lanes is a constant in each instance, so one walk serves tiles and pixels.
 */
#ifndef TFS_PORTABLE_WALKS_H_
#define TFS_PORTABLE_WALKS_H_

#include <string.h>

#include "../tfs_tile.h"
#include "tfs_portable.h"

enum { MOST_LANES = TFS_VECTORS ? 16 : 8 };

/* Thumb-1 has no signed load at a fixed offset, so its tiles hold inputs lifted to 0..255. */
#define LIFT(lanes) (TFS_THUMB1 && (lanes) > 1 ? 128u : 0u)

typedef struct {
  uint32_t sum[MOST_LANES];
  uint32_t weights; /* their total, by which the lift is taken off again */
} row_sums;

/* A row to walk, and then its sums. */
typedef struct {
  uint32_t sum[MOST_LANES];
  const uint8_t *at, *tile;
  uint32_t bias;
  uint32_t columns;
  uint32_t height, width; /* of a block; N and M for N:M */
  uint32_t line, unit;    /* blocks: the row's place in its band, and the columns in a gap */
} row_walk;

TFS_INLINE void add_column(row_sums *s, uint32_t lanes, const uint8_t *column,
                           const uint8_t *stored) {
  const int32_t weight = *(const int8_t *)stored;
  s->weights += (uint32_t)weight;
#if TFS_VECTORS /* A copy, which the sums cannot alias. */
  uint8_t held[MOST_LANES];
  column = (const uint8_t *)memcpy(held, column, lanes);
#endif
  TFS_EACH_LANE(i, lanes)
    s->sum[i] = tfs_add_product(s->sum[i], LIFT(lanes) ? column[i] : (int8_t)column[i], weight);
}

/* Adds the column that lies `gap` beyond `next`, and returns the one after it. */
TFS_INLINE const uint8_t *add_after(row_sums *s, uint32_t lanes, const uint8_t *next, uint32_t gap,
                                    const uint8_t *weight) {
  next += gap * lanes;
  TFS_IN_ORDER(next);
  add_column(s, lanes, next, weight);
  return next + lanes;
}

TFS_INLINE uint32_t take_count(const uint8_t **at) {
  const uint32_t count = *(*at)++;
  if (count < TFS_LONG_COUNT) return count;
  *at += 2;
  return tfs_load(*at - 2, 2);
}

TFS_INLINE const uint8_t *walk_DENSE(row_sums *s, uint32_t lanes, const row_walk *w) {
  const uint8_t *at = w->at, *tile = w->tile, *const end = at + w->columns;
  if (lanes == 1 && !TFS_VECTORS)
    for (const uint8_t *whole = end - w->columns % 16; at != whole; at += 16, tile += 16) {
      TFS_IN_ORDER(tile);
      TFS_REPEAT(i, 16) {
        uint32_t index = i;
        if (TFS_THUMB1) TFS_IN_ORDER(index); /* one register for both loads */
        add_column(s, 1, tile + index, at + index);
      }
    }
  while (at != end) tile = add_after(s, lanes, tile, 0, at++);
  return end;
}

TFS_INLINE const uint8_t *walk_CSR8(row_sums *s, uint32_t lanes, const row_walk *w) {
  const uint8_t *at = w->at, *next = w->tile;
  const uint32_t count = take_count(&at);
  const uint8_t *const end = at + 2 * count;
  if (lanes == 1)
    for (const uint8_t *whole = end - count % 4 * 2; at != whole; at += 8)
      TFS_REPEAT(i, 4) next = add_after(s, 1, next, at[2 * i], at + 2 * i + 1);
  for (; at != end; at += 2) next = add_after(s, lanes, next, at[0], at + 1);
  return end;
}

TFS_INLINE const uint8_t *walk_CSR4(row_sums *s, uint32_t lanes, const row_walk *w) {
  const uint8_t *at = w->at, *next = w->tile;
  const uint32_t count = take_count(&at);
  if (count & 1) {
    next = add_after(s, lanes, next, at[0] & 15u, at + 1);
    at += 2;
  }
  for (const uint8_t *end = at + count / 2 * 3; at != end; at += 3) {
    next = add_after(s, lanes, next, at[0] & 15u, at + 1);
    next = add_after(s, lanes, next, at[0] >> 4, at + 2);
  }
  return at;
}

TFS_INLINE const uint8_t *walk_BITMAP(row_sums *s, uint32_t lanes, const row_walk *w) {
  const uint8_t *at = w->at;
  for (uint32_t first = 0; first < w->columns; first += 32) {
    const uint8_t *tile = w->tile + first * lanes;
    const uint32_t left = w->columns - first;
    /* The packed tensor's slack makes four bytes readable. */
    uint32_t mask = at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
    if (left < 32) mask &= (1u << left) - 1;
    at += left < 32 ? (left + 7) / 8 : 4;
    if (lanes == 1 && !TFS_VECTORS) { /* testing each bit costs less than finding the set ones */
      for (; mask; mask >>= 16, tile += 16)
        TFS_REPEAT(i, 16) if (mask >> i & 1) add_column(s, 1, tile + i, at++);
    } else {
      for (; mask; mask &= mask - 1) add_after(s, lanes, tile, tfs_lowest_bit(mask), at++);
    }
  }
  return at;
}

TFS_INLINE const uint8_t *walk_NM(row_sums *s, uint32_t lanes, const row_walk *w) {
  const uint32_t bits = tfs_lowest_bit(w->width);
  const uint8_t *at = w->at, *group = w->tile;
  uint32_t slots = w->height;
  for (uint32_t left = ((w->columns + w->width - 1) >> bits) * slots; left;) {
    const uint32_t count = tfs_min(left, TFS_NM_RUN), bytes = (count * bits + 7) / 8;
    uint32_t places = tfs_load(at, bytes);
    at += bytes;
    left -= count;
    for (const uint8_t *end = at + count; at != end; places >>= bits) {
      add_after(s, lanes, group, places & (w->width - 1), at++);
      if (!--slots) slots = w->height, group += w->width * lanes;
    }
  }
  return at;
}

/* Every row of a band walks the same blocks, so all but the last return the band's start. */
TFS_INLINE const uint8_t *walk_BLOCK(row_sums *s, uint32_t lanes, const row_walk *w) {
  const uint32_t length = 1 + w->height * w->width, unit = w->unit * lanes;
  const uint8_t *at = w->at, *next = w->tile;
  for (uint32_t count = take_count(&at); count; --count, at += length) {
    const uint8_t *column = next + *at * unit;
    const uint8_t *weight = at + 1 + w->line * w->width, *const end = weight + w->width;
    next = column + unit;
    for (; weight != end; column += lanes) add_column(s, lanes, column, weight++);
  }
  return w->line + 1 == w->height ? at : w->at;
}

#endif
