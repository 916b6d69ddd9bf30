/* The parts of a plain-C tiling that serve every scheme, for any layout of the tile. */
#ifndef TFS_PORTABLE_GENERAL_H_
#define TFS_PORTABLE_GENERAL_H_

#include "tfs_portable_walks.h"

/* The body of tfs_tiling.multiply. Float sums go on in column order, as TFLM's do. */
TFS_INLINE void multiply(const tfs_entries *entries, const uint8_t *tile, tfs_sum *totals,
                         layout l) {
  const uint32_t lanes = l.lanes;
  float floats[MOST_FLOAT_LANES];
  row_sums s;
  row_walk w;
  w.float_sums = floats;
  begin_sums(&s, l, 0);
  if (l.element == sizeof(float)) {
    TFS_EACH_LANE(i, lanes) floats[i] = totals[i].f;
    float_set(&s.floats, lanes, floats);
  }
  for (const tfs_entry *e = entries->entry; e < entries->entry + entries->count; ++e)
    add_after(&s, l, tile, e->column, (const uint8_t *)&e->weight);
  end_sums(&s, l, &w);
  for (uint32_t i = 0; i < lanes; ++i) {
    if (l.element == sizeof(float))
      totals[i].f = floats[i];
    else
      totals[i].i += (int32_t)w.sum[i];
  }
}

/* The body of tfs_tiling.gather. As many lanes go together as there are registers for sources. */
TFS_INLINE void gather(uint8_t *tile, const uint8_t *const *sources, uint32_t columns, layout l) {
#ifdef TFS_HOOK_INT16_GATHER
  if (is_int16(l) && l.lanes > 1) {
    TFS_HOOK_INT16_GATHER((int16_t *)(void *)tile, sources, columns);
    return;
  }
#endif
  const uint32_t together = TFS_THUMB1 ? tfs_min(l.lanes, 4) : l.lanes;
  for (uint32_t first = 0; first < l.lanes; first += together) {
    const uint8_t *source[MOST_LANES];
    TFS_REPEAT(i, together) source[i] = sources[first + i];
    for (size_t column = 0; column < columns; ++column) {
      TFS_REPEAT(i, together) {
        const size_t to = column * l.lanes + first + i;
        if (l.element == sizeof(float))
          ((float *)(void *)tile)[to] = ((const float *)(const void *)source[i])[column];
        else if (is_int16(l))
          ((int16_t *)(void *)tile)[to] = ((const int16_t *)(const void *)source[i])[column];
        else
          tile[to] = (uint8_t)(source[i][column] + lift(l));
      }
    }
  }
}

/* Defines tfs_portable_gather_<name>() and tfs_portable_multiply_<name>(). A tile with `restrict`
 * for its `qualifier` is gathered faster on a host, but one lane would become a call of memcpy. */
#define DEFINE_GENERAL(name, lanes, type, qualifier)                                      \
  void tfs_portable_gather_##name(uint8_t *qualifier tile, const uint8_t *const *sources, \
                                  uint32_t columns) {                                     \
    gather(tile, sources, columns, layout_of(lanes, sizeof(type)));                       \
  }                                                                                       \
  void tfs_portable_multiply_##name(const tfs_entries *entries, const uint8_t *tile,      \
                                    tfs_sum *sums) {                                      \
    multiply(entries, tile, sums, layout_of(lanes, sizeof(type)));                        \
  }

#endif
