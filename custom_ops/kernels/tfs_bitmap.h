/* Makes rows of an int8 bitmap dense, for the drivers that multiply dense rows. */
#ifndef TFS_BITMAP_H_
#define TFS_BITMAP_H_

#include "tfs_decode.h"

enum { TFS_MASK_BITS = 32 };

/* Reads the next mask, in a row that has `left` columns to go. */
TFS_INLINE uint32_t tfs_take_mask(const uint8_t **at, uint32_t left) {
  const uint32_t mask = tfs_load32(*at);
  *at += left < TFS_MASK_BITS ? (left + 7) / 8 : 4;
  return left < TFS_MASK_BITS ? mask & ((UINT32_C(1) << left) - 1) : mask;
}

/* Writes the values of `columns` columns into zeroed `weights`, and returns what follows them. They
 * start at a mask, and end at one or with their row. */
TFS_INLINE const uint8_t *tfs_expand_bitmap(const uint8_t *at, uint32_t columns, int8_t *weights) {
  for (; columns; columns -= tfs_min(columns, TFS_MASK_BITS), weights += TFS_MASK_BITS)
    for (uint32_t mask = tfs_take_mask(&at, columns); mask; mask &= mask - 1)
      weights[tfs_lowest_bit(mask)] = (int8_t)*at++;
  return at;
}

#endif
