/* The C side of the DSP tile loops. tfs_dsp_tile.h explains the tile. */
#include "../tfs_loops.h"

#if TFS_DSP && TFS_WITH(INT8) && TFS_WITH(TILES)

#if TFS_WITH(BLOCK_TILE)

/* Where the first row lies in its blocks. Assembly loads the fields in this order. */
typedef struct {
  uint32_t behind; /* bytes of a block that follow the row's weights */
  uint32_t length; /* a block's bytes, with its gap */
  uint32_t width;
  uint32_t unit;
} block_line;

TFS_ASSERT_AT(block_line, behind, 0);
TFS_ASSERT_AT(block_line, length, 4);
TFS_ASSERT_AT(block_line, width, 8);
TFS_ASSERT_AT(block_line, unit, 12);

typedef void block_function(tfs_job *job, const block_line *line);

TFS_OUT_OF_LINE static void block_rows(tfs_job *job, block_function *loop) {
  const uint32_t height = job->layer->block_rows, width = job->layer->block_columns;
  const block_line line = {(height - 1 - job->row % height) * width, 1 + height * width, width,
                           tfs_block_unit(job->columns, width)};
  loop(job, &line);
}

#define BLOCK_LOOP(name, lanes)                     \
  block_function tfs_dsp_##name##_lines##lanes;     \
  void tfs_dsp_##name##_tile##lanes(tfs_job *job) { \
    block_rows(job, tfs_dsp_##name##_lines##lanes); \
  }

BLOCK_LOOP(block4x1, 8)
BLOCK_LOOP(narrow_block, 8)
BLOCK_LOOP(word_block, 8)
BLOCK_LOOP(any_block, 8)
BLOCK_LOOP(any_block, 4)

#endif

/* The columns to sum in one go. A lane holds the sum of any 255 products. Rows that start with a
 * count spill as they go. The others are cut into pieces, each of which is laid out like a row of
 * its own. */
static uint32_t piece_columns(const tfs_job *job) {
  enum { PIECE = 7 * 32 };
  const uint32_t scheme = job->layer->scheme;
  if (TFS_WITH(NM_TILE) && scheme == TFS_NM) return 2 * PIECE;
  return scheme == TFS_DENSE || scheme == TFS_BITMAP ? PIECE : job->columns;
}

void tfs_dsp_wide_row(const tfs_tiling *tiling, tfs_job *job) {
  static const uint32_t scaler[2] = {0, 0};
  const uint32_t most = piece_columns(job);
  tfs_sum sums[8];
  tfs_job piece = *job;
  for (uint32_t lane = 0; lane < tiling->lanes; ++lane) sums[lane].i = 0;
  piece.output = (uint8_t *)sums;
  piece.scalers = scaler;
  piece.finish = TFS_KEEP_SUMS;
  for (uint32_t first = 0; first < job->columns; first += most) {
    piece.tile = job->tile + first * tiling->column_bytes;
    piece.columns = tfs_min(job->columns - first, most);
    tiling->tuned(&piece);
  }
  job->stream = piece.stream;
  tfs_store(job->layer, job->row, sums, job->lanes, job->output, job->stride);
}

#endif
