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

/* Does as tfs_expand_bitmap() does, for a whole row with four-bit values. */
TFS_INLINE const uint8_t *tfs_expand_nibble_bitmap(const uint8_t *masks, uint32_t columns,
                                                   int8_t *weights) {
  const uint8_t *at = masks + (columns + 7) / 8;
  int is_halfway = 0; /* through the byte before `at` */
  for (; columns; columns -= tfs_min(columns, TFS_MASK_BITS), weights += TFS_MASK_BITS) {
    uint32_t mask = tfs_take_mask(&masks, columns);
    if (is_halfway && mask) {
      weights[tfs_lowest_bit(mask)] = (int8_t)((int8_t)at[-1] >> 4);
      mask &= mask - 1, is_halfway = 0;
    }
    for (; mask; mask &= mask - 1) {
      const int32_t pair = (int8_t)*at++;
      weights[tfs_lowest_bit(mask)] = (int8_t)tfs_low_nibble((uint32_t)pair);
      if (!(mask &= mask - 1)) {
        is_halfway = 1;
        break;
      }
      weights[tfs_lowest_bit(mask)] = (int8_t)(pair >> 4);
    }
  }
  return at;
}

#endif
