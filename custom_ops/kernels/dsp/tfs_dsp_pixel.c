/* One pixel at a time on cores with the DSP extension. A loop for the scheme sums some rows, and
 * one routine requantises them. */
#include <string.h>

#include "../tfs_loops.h"

#if TFS_DSP && TFS_WITH(INT8)

/* Loops that sum several rows at once may write up to MARGIN sums before and after their own. */
enum { ROWS_AT_ONCE = 128, MARGIN = 3, PANEL_ROWS = 4 };

typedef void sums_function(tfs_job *job, int32_t *sums, uint32_t rows);

sums_function tfs_dsp_finish_sums;
void tfs_dsp_pixel_rows(tfs_job *job, sums_function *loop);

#if TFS_WITH(BLOCK_PIXEL)

/* PANEL_ROWS rows of a panel of blocks. Assembly loads the fields in this order. */
typedef struct {
  const uint8_t *blocks;
  const uint8_t *input;
  uint32_t count;
  uint32_t line;   /* from a block's gap to the first of these rows' weights */
  uint32_t length; /* of a block, with its gap */
  uint32_t unit;
} panel;

TFS_ASSERT_AT(panel, blocks, 0);
TFS_ASSERT_AT(panel, input, 4);
TFS_ASSERT_AT(panel, count, 8);
TFS_ASSERT_AT(panel, line, 12);
TFS_ASSERT_AT(panel, length, 16);
TFS_ASSERT_AT(panel, unit, 20);

void tfs_dsp_block4x1_panel(const panel *rows, int32_t *sums);
void tfs_dsp_block4x4_panel(const panel *rows, int32_t *sums);

/* For blocks whose height is a multiple of PANEL_ROWS. The rows may start and end anywhere. */
static void tall_sums(tfs_job *job, int32_t *sums, uint32_t rows) {
  const uint32_t width = job->layer->block_columns, height = job->layer->block_rows;
  const uint32_t early = job->row % PANEL_ROWS;
  const int32_t *const end = sums + rows;
  panel b;
  b.input = job->tile;
  b.line = 1 + (job->row % height - early) * width;
  b.length = 1 + height * width;
  b.unit = tfs_block_unit(job->columns, width);
  for (sums -= early; sums < end; sums += PANEL_ROWS) {
    const int is_long = *job->stream == TFS_LONG_COUNT;
    b.count = is_long ? tfs_load(job->stream + 1, 2) : *job->stream;
    b.blocks = job->stream + (is_long ? 3 : 1);
    (width == 1 ? tfs_dsp_block4x1_panel : tfs_dsp_block4x4_panel)(&b, sums);
    b.line += PANEL_ROWS * width;
    if (b.line == b.length && sums + PANEL_ROWS <= end) {
      b.line = 1;
      job->stream = b.blocks + b.count * b.length;
    }
  }
}

void tfs_dsp_block4x1_pixel(tfs_job *job) { tfs_dsp_pixel_rows(job, tall_sums); }
void tfs_dsp_block4x4_pixel(tfs_job *job) { tfs_dsp_pixel_rows(job, tall_sums); }

#endif

/* The sums are exact for any row, so a wide one needs only its output put right. */
TFS_OUT_OF_LINE static void store_wide_rows(const tfs_job *job, const int32_t *sums) {
  const uint32_t words = tfs_scaler_words(job->layer);
  for (uint32_t i = 0, count = job->count; i < count; ++i) {
    if (!(job->scalers[i * words] & TFS_WIDE)) continue;
    const tfs_sum sum = {sums[i]};
    tfs_store(job->layer, job->row + i, &sum, 1, job->output + i, 0);
  }
}

void tfs_dsp_pixel_rows(tfs_job *job, sums_function *loop) {
  int32_t sums[MARGIN + ROWS_AT_ONCE + MARGIN];
  job->count = tfs_min(job->count, ROWS_AT_ONCE);
  loop(job, sums + MARGIN, job->count);
  tfs_dsp_finish_sums(job, sums + MARGIN, job->count);
  if (job->layer->wide_rows) store_wide_rows(job, sums + MARGIN);
}

/* These cores move unaligned words, which compilers inline for a memcpy of four bytes. */
void tfs_dsp_gather1(uint8_t *tile, const uint8_t *const *sources, uint32_t columns) {
  const uint8_t *source = *sources;
  for (; columns >= 8; columns -= 8, tile += 8, source += 8) {
    memcpy(tile, source, 4);
    memcpy(tile + 4, source + 4, 4);
  }
  while (columns--) *tile++ = *source++;
}

#endif
