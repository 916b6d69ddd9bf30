/* int8 tilings for cores with the DSP extension: Cortex-M4, M7 and M33. tfs_dsp_tile.h explains
 * the tile, and tflm_sparse/targets/loops/tilings.py lists these loops too. */
#include "../tfs_tile.h"

#if TFS_DSP

typedef void pack_function(uint8_t *tile, const uint8_t *const *sources, uint32_t columns);
typedef void multiply_function(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums);
typedef void rows_function(tfs_job *job);

pack_function tfs_dsp_pack8, tfs_dsp_pack4;
multiply_function tfs_dsp_multiply8, tfs_dsp_multiply4;
rows_function tfs_dsp_dense_tile8, tfs_dsp_dense_tile4, tfs_dsp_bitmap_tile8, tfs_dsp_bitmap_tile4;
rows_function tfs_dsp_csr4_tile8, tfs_dsp_csr4_tile4, tfs_dsp_csr8_tile8, tfs_dsp_csr8_tile4;
rows_function tfs_dsp_2of4_tile8, tfs_dsp_2of4_tile4, tfs_dsp_1of4_tile8, tfs_dsp_1of4_tile4;
rows_function tfs_dsp_1of8_tile8, tfs_dsp_1of8_tile4;

#if TFS_WITH_BLOCK_TILE

enum { WIDEST_BLOCK = 16 };

/* Where the first row lies in its blocks. Assembly loads the fields in this order. */
typedef struct {
  uint32_t behind; /* bytes of a block that follow the row's weights */
  uint32_t length; /* of a block, with its gap */
  uint32_t width;
  uint32_t unit;
} block_line;

typedef void block_function(tfs_job *job, const block_line *line);
block_function tfs_dsp_block4x1_tile8, tfs_dsp_narrow_block_tile8, tfs_dsp_word_block_tile8;
block_function tfs_dsp_any_block_tile8, tfs_dsp_any_block_tile4;

static void block_rows(tfs_job *job) {
  const uint32_t height = job->layer->block_rows, width = job->layer->block_columns;
  const block_line line = {(height - 1 - job->row % height) * width, 1 + height * width, width,
                           tfs_block_unit(job->columns, width)};
  if (job->lanes == 4)
    tfs_dsp_any_block_tile4(job, &line);
  else if (width == 1)
    (height == 4 ? tfs_dsp_block4x1_tile8 : tfs_dsp_narrow_block_tile8)(job, &line);
  else if (width == 4 && line.unit == 4)
    tfs_dsp_word_block_tile8(job, &line);
  else
    tfs_dsp_any_block_tile8(job, &line);
}

#endif

typedef struct {
  rows_function *eight, *four;
} tile_loops;

#define LOOPS(name) ((tile_loops){tfs_dsp_##name##_tile8, tfs_dsp_##name##_tile4})

static tile_loops loops_for(const tfs_layer *layer) {
  switch (layer->encoding) {
#if TFS_WITH_DENSE_TILE
    case TFS_DENSE:
      return LOOPS(dense);
#endif
#if TFS_WITH_CSR4_TILE
    case TFS_CSR4:
      return LOOPS(csr4);
#endif
#if TFS_WITH_CSR8_TILE
    case TFS_CSR8:
      return LOOPS(csr8);
#endif
#if TFS_WITH_BITMAP_TILE
    case TFS_BITMAP:
      return LOOPS(bitmap);
#endif
#if TFS_WITH_BLOCK_TILE
    case TFS_BLOCK:
      if (layer->block_columns <= WIDEST_BLOCK) return (tile_loops){block_rows, block_rows};
      break;
#endif
#if TFS_WITH_NM_TILE
    case TFS_NM:
      if (tfs_is_n_of_m(layer, 2, 4)) return LOOPS(2of4);
      if (tfs_is_n_of_m(layer, 1, 4)) return LOOPS(1of4);
      if (tfs_is_n_of_m(layer, 1, 8)) return LOOPS(1of8);
      break;
#endif
    default:
      break;
  }
  return (tile_loops){NULL, NULL};
}

/* A lane holds the sum of any 255 products. Rows that start with a count spill as they go. The
 * others are cut into pieces, each of which is laid out like a row of its own. */
static uint32_t piece_columns(const tfs_job *job) {
  enum { PIECE = 7 * 32 };
  const uint32_t encoding = job->layer->encoding;
  if (TFS_WITH_NM_TILE && encoding == TFS_NM) return 2 * PIECE;
  return encoding == TFS_DENSE || encoding == TFS_BITMAP ? PIECE : job->columns;
}

void tfs_dsp_wide_row(const tfs_tiling *tiling, tfs_job *job) {
  static const uint32_t record[2] = {0, 0};
  const uint32_t most = piece_columns(job);
  tfs_sum sums[8];
  tfs_job piece = *job;
  for (uint32_t lane = 0; lane < tiling->lanes; ++lane) sums[lane].i = 0;
  piece.output = (uint8_t *)sums;
  piece.records = record;
  piece.zero_point = INT8_MIN - 1;
  for (uint32_t first = 0; first < job->columns; first += most) {
    piece.tile = job->tile + first * tiling->column_bytes;
    piece.columns = tfs_min(job->columns - first, most);
    tiling->tuned(&piece);
  }
  job->stream = piece.stream;
  tfs_store(job->layer, job->row, job->product, sums, job->lanes, job->output, job->stride);
}

uint32_t tfs_dsp_tilings(const tfs_layer *layer, tfs_tiling *tilings) {
  const tfs_tiling pixel = tfs_dsp_pixel_tiling(layer);
  const tile_loops loops = loops_for(layer);
  uint32_t count = 0;
  /* A tuned loop for one pixel beats the general loop for a tile. */
  if (TFS_WITH_TILES && tfs_pixels(layer) > 1 && (loops.eight || !pixel.tuned)) {
    tilings[count++] = (tfs_tiling){8, 5, 0, 16, tfs_dsp_pack8, tfs_dsp_multiply8, loops.eight};
    tilings[count++] = (tfs_tiling){4, 2, 0, 8, tfs_dsp_pack4, tfs_dsp_multiply4, loops.four};
  }
  tilings[count++] = pixel;
  return count;
}

#endif
