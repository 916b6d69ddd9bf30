/* int8 tilings for cores with Helium. */
#include "tfs_helium.h"

#if TFS_HELIUM

typedef void rows_function(tfs_job *job);

rows_function tfs_helium_csr4_tile, tfs_helium_csr8_tile, tfs_helium_dense_pixel,
    tfs_helium_csr16_pixel, tfs_helium_block16_pixel, tfs_helium_block8_pixel,
    tfs_helium_block4_pixel;
void tfs_helium_any_block_pixel(tfs_job *job, uint32_t width, uint32_t unit);
void tfs_helium_pack16(uint8_t *tile, const uint8_t *const *sources, uint32_t columns);
void tfs_helium_multiply_entries(const struct tfs_entry *entries, uint32_t count,
                                 const uint8_t *tile, int32_t *sums);

/* A tile's outputs are scattered eight at a time, by 16-bit offsets. */
enum { LANES = 16, MOST_TILE_ROWS = 0xFFFF / 7 };

static void multiply16(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums) {
  int32_t part[LANES];
  tfs_helium_multiply_entries(entries->entry, entries->count, tile, part);
  for (uint32_t lane = 0; lane < LANES; ++lane) sums[lane].i += part[lane];
}

static void pack_pixel(uint8_t *tile, const uint8_t *const *sources, uint32_t columns) {
  tfs_helium_copy(tile, sources[0], columns);
}

static void any_block_pixel(tfs_job *job) {
  const uint32_t width = job->layer->block_columns;
  tfs_helium_any_block_pixel(job, width, tfs_block_unit(job->columns, width));
}

static rows_function *block_pixel_loop(const tfs_layer *layer) {
  const uint32_t width = layer->block_columns, columns = tfs_columns(layer);
  if (layer->block_rows > 1 || width < 4 || width > LANES) return NULL;
  if ((width | columns) & (width - 1) || columns >= TFS_LONG_COUNT * width) return any_block_pixel;
  return width == 16  ? tfs_helium_block16_pixel
         : width == 8 ? tfs_helium_block8_pixel
                      : tfs_helium_block4_pixel;
}

static rows_function *pixel_loop(const tfs_layer *layer) {
  if (TFS_WITH_BLOCK_PIXEL && layer->encoding == TFS_BLOCK) return block_pixel_loop(layer);
  if (TFS_WITH_DENSE_PIXEL && layer->encoding == TFS_DENSE) return tfs_helium_dense_pixel;
  if (TFS_WITH_CSR16_PIXEL && layer->encoding == TFS_CSR16) return tfs_helium_csr16_pixel;
  return NULL;
}

static rows_function *tile_loop(const tfs_layer *layer) {
  if (layer->rows > MOST_TILE_ROWS) return NULL;
  if (TFS_WITH_CSR4_TILE && layer->encoding == TFS_CSR4) return tfs_helium_csr4_tile;
  if (TFS_WITH_CSR8_TILE && layer->encoding == TFS_CSR8) return tfs_helium_csr8_tile;
  return NULL;
}

uint32_t tfs_helium_tilings(const tfs_layer *layer, tfs_tiling *tilings) {
  uint32_t count = 0;
  if ((TFS_WITH_CSR4_TILE || TFS_WITH_CSR8_TILE) && tile_loop(layer)) {
    const tfs_tiling tile = {LANES, 2, TFS_PARTIAL, LANES, tfs_helium_pack16, multiply16,
                             tile_loop(layer)};
    tilings[count++] = tile;
  }
  rows_function *const loop = pixel_loop(layer);
  tilings[count] = loop ? tfs_pixel_tiling(layer) : tfs_dsp_pixel_tiling(layer);
  tilings[count].pack = pack_pixel;
  if (loop) tilings[count].tuned = loop;
  return count + 1;
}

#endif
