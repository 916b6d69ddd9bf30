/* One pixel at a time on cores with the DSP extension. A loop for the scheme sums some rows, and
 * one routine requantises them. */
#include <string.h>

#include "../tfs_loops.h"
#include "../tfs_slabs.h"

#if TFS_DSP && TFS_WITH(INT8)

/* Loops that sum several rows at once may write up to MARGIN sums before and after their own. */
enum { ROWS_AT_ONCE = TFS_SLAB_ROWS, MARGIN = 3, PANEL_ROWS = 4 };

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
  uint32_t length; /* a block's bytes, with its gap */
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

/* Sums rows of blocks whose height is a multiple of PANEL_ROWS. They may start and end anywhere. */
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

#if TFS_WITH(ELL_PIXEL)

/* The product of an entry whose column takes `index` bytes. */
TFS_INLINE uint32_t ell_product(const int8_t *input, const uint8_t *at, uint32_t index) {
  return (uint32_t)(input[tfs_load(at, index)] * (int8_t)at[index]);
}

/* Sums ELL rows four entries at a time, until the last is one of the zeros that fill a row up. */
TFS_INLINE void ell_rows(tfs_job *job, int32_t *sums, uint32_t rows, uint32_t index) {
  const uint32_t length = index + 1, width = tfs_load32(tfs_stream(job->layer));
  const int8_t *const input = (const int8_t *)job->tile;
  const uint8_t *at = job->stream + (job->row ? 0 : 4);
  for (; rows; --rows) {
    const uint8_t *const fours_end = at + width / 4 * 4 * length, *const end = at + width * length;
    uint32_t sum = 0;
    for (; at != fours_end; at += 4 * length) {
      sum += ell_product(input, at, index) + ell_product(input, at + length, index) +
             ell_product(input, at + 2 * length, index) + ell_product(input, at + 3 * length, index);
      if (!at[4 * length - 1]) goto done;
    }
    for (; at != end; at += length) sum += ell_product(input, at, index);
  done:
    *sums++ = (int32_t)sum;
    at = end;
  }
  job->stream = at;
}

static void ell_sums(tfs_job *job, int32_t *sums, uint32_t rows) {
  if (job->columns <= 256)
    ell_rows(job, sums, rows, 1);
  else
    ell_rows(job, sums, rows, 2);
}

void tfs_dsp_ell_pixel(tfs_job *job) { tfs_dsp_pixel_rows(job, ell_sums); }

#endif

#if TFS_WITH(COO_PIXEL)

/* The COO loops, named by the bytes of a row's index and of a column's. */
tfs_loop tfs_dsp_coo11_pixel, tfs_dsp_coo12_pixel, tfs_dsp_coo21_pixel, tfs_dsp_coo22_pixel;

void tfs_dsp_coo_pixel(tfs_job *job) {
  if (job->layer->rows <= 255)
    (job->columns <= 256 ? tfs_dsp_coo11_pixel : tfs_dsp_coo12_pixel)(job);
  else
    (job->columns <= 256 ? tfs_dsp_coo21_pixel : tfs_dsp_coo22_pixel)(job);
}

#endif

/* Puts the wide rows' outputs right. Their sums are already exact. */
TFS_OUT_OF_LINE static void store_wide_rows(const tfs_job *job, const int32_t *sums) {
  const uint32_t words = tfs_scaler_words(job->layer);
  for (uint32_t i = 0, count = job->count; i < count; ++i) {
    if (!(job->scalers[i * words] & TFS_WIDE)) continue;
    const tfs_sum sum = {sums[i]};
    tfs_store(job->layer, job->row + i, &sum, 1, job->output + i, 0);
  }
}

TFS_INLINE void finish(tfs_job *job, int32_t *sums) {
  tfs_dsp_finish_sums(job, sums, job->count);
  if (job->layer->wide_rows) store_wide_rows(job, sums);
}

void tfs_dsp_pixel_rows(tfs_job *job, sums_function *loop) {
  int32_t sums[MARGIN + ROWS_AT_ONCE + MARGIN];
  job->count = tfs_min(job->count, ROWS_AT_ONCE);
  loop(job, sums + MARGIN, job->count);
  finish(job, sums + MARGIN);
}

#if TFS_WITH(WORD_CSC)

void tfs_dsp_add_columns(tfs_job *job, int32_t *sums, uint32_t rows, int32_t input_zero_point);

void tfs_dsp_word_csc(tfs_job *job) {
  int32_t sums[TFS_COLUMN_SLAB_ROWS];
  job->count = tfs_min(job->count, TFS_COLUMN_SLAB_ROWS);
  tfs_dsp_add_columns(job, sums, job->count, job->layer->input_zero_point);
  finish(job, sums);
}

#endif

/* Gathers one lane. These cores move unaligned words, so a memcpy of four bytes is inlined. */
void tfs_dsp_gather1(uint8_t *tile, const uint8_t *const *sources, uint32_t columns) {
  const uint8_t *source = *sources;
  for (; columns >= 8; columns -= 8, tile += 8, source += 8) {
    memcpy(tile, source, 4);
    memcpy(tile + 4, source + 4, 4);
  }
  while (columns--) *tile++ = *source++;
}

#endif
