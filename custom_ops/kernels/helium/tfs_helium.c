/* The C side of the Helium tilings. */
#include "../tfs_loops.h"

#if TFS_HELIUM && TFS_WITH(INT8)

#if TFS_HELIUM_TILES

enum { LANES = 16 };

void tfs_helium_multiply_entries(const tfs_entry *entries, uint32_t count, const uint8_t *tile,
                                 int32_t *sums);

void tfs_helium_multiply16(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums) {
  int32_t part[LANES];
  tfs_helium_multiply_entries(entries->entry, entries->count, tile, part);
  for (uint32_t lane = 0; lane < LANES; ++lane) sums[lane].i += part[lane];
}

void tfs_helium_multiply4(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums) {
  for (uint32_t lane = 0; lane < 4; ++lane) {
    int32_t part = 0;
    for (const tfs_entry *e = entries->entry; e < entries->entry + entries->count; ++e)
      part += (int8_t)tile[4 * e->column + lane] * e->weight;
    sums[lane].i += part;
  }
}

#endif

void tfs_helium_gather1(uint8_t *tile, const uint8_t *const *sources, uint32_t columns) {
  tfs_helium_copy(tile, sources[0], columns);
}

#if TFS_WITH(BLOCK_PIXEL)

void tfs_helium_any_blocks(tfs_job *job, uint32_t width, uint32_t unit);

void tfs_helium_any_block_pixel(tfs_job *job) {
  const uint32_t width = job->layer->block_columns;
  tfs_helium_any_blocks(job, width, tfs_block_unit(job->columns, width));
}

#endif
#endif
