/* The parts of four-bit layers' plain-C int8 tilings that serve every scheme.
 * tfs_portable_nibbles.h explains the tile. */
#include "tfs_portable_nibbles.h"

#if TFS_WITH(INT8) && TFS_PORTABLE_INT8

/* Writes two words of each column, `words` apart, from four lanes. */
TFS_OUT_OF_LINE static void gather_four(uint8_t *tile, const uint8_t *const *sources,
                                        uint32_t columns, uint32_t words) {
  uint32_t *to = (uint32_t *)(void *)tile;
  const int8_t *source[4];
  TFS_REPEAT(i, 4) source[i] = (const int8_t *)sources[i];
  for (size_t column = 0; column < columns; ++column, to += words)
    TFS_REPEAT(i, 2)
      to[i] = (uint32_t)source[2 * i][column] + ((uint32_t)source[2 * i + 1][column] << 16);
}

void tfs_portable_gather_halves8(uint8_t *tile, const uint8_t *const *sources, uint32_t columns) {
  gather_four(tile, sources, columns, 4);
  gather_four(tile + 8, sources + 4, columns, 4);
}

void tfs_portable_gather_halves4(uint8_t *tile, const uint8_t *const *sources, uint32_t columns) {
  gather_four(tile, sources, columns, 2);
}

TFS_INLINE void multiply(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums, layout l) {
  row_sums s;
  seed_halves(&s, l);
  for (const tfs_entry *e = entries->entry; e < entries->entry + entries->count; ++e)
    add_nibble(&s, l, tile + e->column * l.column, e->weight);
  TFS_REPEAT(i, l.lanes) sums[i].i += (int32_t)half_of(&s, i) - HALF_SEED;
}

void tfs_portable_multiply_halves8(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums) {
  multiply(entries, tile, sums, nibble_layout(8, 1));
}

void tfs_portable_multiply_halves4(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums) {
  multiply(entries, tile, sums, nibble_layout(4, 1));
}

#endif
