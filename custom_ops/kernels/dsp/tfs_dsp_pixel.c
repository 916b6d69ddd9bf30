/* One pixel at a time on cores with the DSP extension. A loop for the encoding sums some rows, and
 * one routine requantises them. tflm_sparse/targets/loops/tilings.py lists these loops too. */
#include <string.h>

#include "../tfs_tile.h"

#if TFS_DSP

/* Loops that sum several rows at once may write up to MARGIN sums before and after their own. */
enum { ROWS_AT_ONCE = 128, MARGIN = 3, BAND_ROWS = 4 };

typedef void sums_function(tfs_job *job, int32_t *sums, uint32_t rows);

sums_function tfs_dsp_dense_sums, tfs_dsp_bitmap_sums, tfs_dsp_quad_sums;
sums_function tfs_dsp_csr4_sums, tfs_dsp_csr8_sums, tfs_dsp_csr16_sums;
sums_function tfs_dsp_block1x4_sums, tfs_dsp_block1x8_sums, tfs_dsp_block1x16_sums;
sums_function tfs_dsp_2of4_sums, tfs_dsp_1of4_sums, tfs_dsp_1of8_sums;
sums_function tfs_dsp_finish_sums;

#if TFS_WITH_BLOCK_PIXEL

/* BAND_ROWS rows of a band of blocks. Assembly loads the fields in this order. */
typedef struct {
  const uint8_t *blocks;
  const uint8_t *input;
  uint32_t count;
  uint32_t line;   /* from a block's gap to the first of these rows' weights */
  uint32_t length; /* of a block, with its gap */
  uint32_t unit;
} band;

void tfs_dsp_block4x1_band(const band *rows, int32_t *sums);
void tfs_dsp_block4x4_band(const band *rows, int32_t *sums);

/* For blocks whose height is a multiple of BAND_ROWS. The rows may start and end anywhere. */
static void tall_sums(tfs_job *job, int32_t *sums, uint32_t rows) {
  const uint32_t width = job->layer->block_columns, height = job->layer->block_rows;
  const uint32_t early = job->row % BAND_ROWS;
  const int32_t *const end = sums + rows;
  band b;
  b.input = job->tile;
  b.line = 1 + (job->row % height - early) * width;
  b.length = 1 + height * width;
  b.unit = tfs_block_unit(job->columns, width);
  for (sums -= early; sums < end; sums += BAND_ROWS) {
    const int is_long = *job->stream == TFS_LONG_COUNT;
    b.count = is_long ? tfs_load(job->stream + 1, 2) : *job->stream;
    b.blocks = job->stream + (is_long ? 3 : 1);
    (width == 1 ? tfs_dsp_block4x1_band : tfs_dsp_block4x4_band)(&b, sums);
    b.line += BAND_ROWS * width;
    if (b.line == b.length && sums + BAND_ROWS <= end) {
      b.line = 1;
      job->stream = b.blocks + b.count * b.length;
    }
  }
}

static sums_function *block_loop(uint32_t height, uint32_t width) {
  if (height % BAND_ROWS == 0 && (width == 1 || width == 4)) return tall_sums;
  if (height > 1 || TFS_HELIUM) return NULL; /* which has its own loops */
  if (width == 4) return tfs_dsp_block1x4_sums;
  if (width == 8) return tfs_dsp_block1x8_sums;
  return width == 16 ? tfs_dsp_block1x16_sums : NULL;
}

#endif

static sums_function *loop_for(const tfs_layer *layer) {
  switch (layer->encoding) {
#if TFS_WITH_DENSE_PIXEL && !TFS_HELIUM
    case TFS_DENSE:
      return tfs_dsp_dense_sums;
#endif
#if TFS_WITH_CSR4_PIXEL
    case TFS_CSR4:
      return tfs_dsp_csr4_sums;
#endif
#if TFS_WITH_CSR8_PIXEL
    case TFS_CSR8:
      return tfs_dsp_csr8_sums;
#endif
#if TFS_WITH_CSR16_PIXEL && !TFS_HELIUM
    case TFS_CSR16:
      return tfs_dsp_csr16_sums;
#endif
#if TFS_WITH_BITMAP_PIXEL
    case TFS_BITMAP:
      return tfs_dsp_bitmap_sums;
#endif
#if TFS_WITH_QUAD_PIXEL
    case TFS_QUAD:
      return tfs_dsp_quad_sums;
#endif
#if TFS_WITH_BLOCK_PIXEL
    case TFS_BLOCK:
      return block_loop(layer->block_rows, layer->block_columns);
#endif
#if TFS_WITH_NM_PIXEL
    case TFS_NM:
      if (tfs_is_n_of_m(layer, 2, 4)) return tfs_dsp_2of4_sums;
      if (tfs_is_n_of_m(layer, 1, 4)) return tfs_dsp_1of4_sums;
      return tfs_is_n_of_m(layer, 1, 8) ? tfs_dsp_1of8_sums : NULL;
#endif
    default:
      return NULL;
  }
}

/* The sums are exact for any row, so a wide one needs only its output put right. */
TFS_OUT_OF_LINE static void store_wide_rows(const tfs_job *job, const int32_t *sums) {
  const uint32_t words = tfs_record_words(job->layer);
  for (uint32_t i = 0, count = job->count; i < count; ++i) {
    if (!(job->records[i * words] & TFS_WIDE)) continue;
    const tfs_sum sum = {sums[i]};
    tfs_store(job->layer, job->row + i, job->product, &sum, 1, job->output + i, 0);
  }
}

static void pixel_rows(tfs_job *job) {
  sums_function *const loop = loop_for(job->layer);
  int32_t sums[MARGIN + ROWS_AT_ONCE + MARGIN];
  job->count = tfs_min(job->count, ROWS_AT_ONCE);
  loop(job, sums + MARGIN, job->count);
  tfs_dsp_finish_sums(job, sums + MARGIN, job->count);
  if (job->layer->wide_rows) store_wide_rows(job, sums + MARGIN);
}

/* These cores move unaligned words, which compilers inline for a memcpy of four bytes. */
static void pack_pixel(uint8_t *tile, const uint8_t *const *sources, uint32_t columns) {
  const uint8_t *source = *sources;
  for (; columns >= 8; columns -= 8, tile += 8, source += 8) {
    memcpy(tile, source, 4);
    memcpy(tile + 4, source + 4, 4);
  }
  while (columns--) *tile++ = *source++;
}

tfs_tiling tfs_dsp_pixel_tiling(const tfs_layer *layer) {
  tfs_tiling tiling = tfs_pixel_tiling(layer);
  if (TFS_WITH_TILES) tiling.pack = pack_pixel;
  tiling.traits = TFS_ANY_ROW;
  if (loop_for(layer)) tiling.tuned = pixel_rows;
  return tiling;
}

#endif
