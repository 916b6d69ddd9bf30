/* int8 tilings for cores with the DSP extension: Cortex-M4, M7 and M33. tfs_dsp_tile.h explains
 * the tile. */
#include "../tfs_tile.h"

#if TFS_DSP

typedef void pack_function(uint8_t *tile, const uint8_t *const *sources, uint32_t columns);
typedef void rows_function(tfs_job *job);

pack_function tfs_dsp_pack8, tfs_dsp_pack4;
rows_function tfs_dsp_csr4_tile8, tfs_dsp_csr4_tile4, tfs_dsp_csr8_tile8, tfs_dsp_csr8_tile4;

enum { LANE_BITS = 23 };

/* TFS_MAX_ENTRIES products always fit a lane, so this is exact for any row. */
static inline void multiply_words(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums,
                                  uint32_t words) {
  for (uint32_t word = 0; word < words; word += 2) {
    int64_t pairs[2] = {0, 0};
    for (const struct tfs_entry *e = entries->entry; e < entries->entry + entries->count; ++e) {
      const int32_t *column = (const int32_t *)tile + e->column * words + word;
      pairs[0] += (int64_t)column[0] * e->weight;
      pairs[1] += (int64_t)column[1] * e->weight;
    }
    for (int i = 0; i < 2; ++i) {
      const int32_t low = (int32_t)((uint32_t)pairs[i] << (32 - LANE_BITS)) >> (32 - LANE_BITS);
      sums++->i += low;
      sums++->i += (int32_t)((pairs[i] - low) >> LANE_BITS);
    }
  }
}

static void multiply8(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums) {
  multiply_words(entries, tile, sums, 4);
}

static void multiply4(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums) {
  multiply_words(entries, tile, sums, 2);
}

uint32_t tfs_dsp_tilings(const tfs_layer *layer, tfs_tiling *tilings) {
  static const tfs_tiling eight = {8, 5, 0, 16, tfs_dsp_pack8, multiply8, NULL};
  static const tfs_tiling four = {4, 2, 0, 8, tfs_dsp_pack4, multiply4, NULL};
  tilings[0] = eight;
  tilings[1] = four;
  tilings[2] = tfs_dsp_pixel_tiling(layer);
  switch (layer->encoding) {
#if TFS_WITH_CSR4_TILE
    case TFS_CSR4:
      tilings[0].tuned = tfs_dsp_csr4_tile8;
      tilings[1].tuned = tfs_dsp_csr4_tile4;
      break;
#endif
#if TFS_WITH_CSR8_TILE
    case TFS_CSR8:
      tilings[0].tuned = tfs_dsp_csr8_tile8;
      tilings[1].tuned = tfs_dsp_csr8_tile4;
      break;
#endif
    default:
      break;
  }
  return 3;
}

#endif
