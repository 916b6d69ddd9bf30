/* The tilings for int16x8 and float32, and for single pixels, on every core. A column holds its
 * lanes side by side. */
#include "tfs_portable_general.h"

DEFINE_GENERAL(int8_pixel, 1, int8_t, const)
DEFINE_GENERAL(int16_pixel, 1, int16_t, const)
DEFINE_GENERAL(float_pixel, 1, float, const)
DEFINE_GENERAL(int16_tile, INT16_LANES, int16_t, restrict)
DEFINE_GENERAL(float_tile, FLOAT_LANES, float, restrict)
DEFINE_WALKS(int16_pixel, 1, int16_t, PIXEL)
DEFINE_WALKS(float_pixel, 1, float, PIXEL)
DEFINE_WALKS(int16_tile, INT16_LANES, int16_t, TILE)
DEFINE_WALKS(float_tile, FLOAT_LANES, float, TILE)

tfs_tiling tfs_pixel_tiling(const tfs_layer *layer) {
  static const tfs_tiling int8 = {1, 1, 0, 1, int8_pixel_pack, int8_pixel_multiply, NULL};
  static const tfs_tiling int16 = {1, 1, 0, 2, int16_pixel_pack, int16_pixel_multiply, NULL};
  static const tfs_tiling real = {1, 1, 0, 4, float_pixel_pack, float_pixel_multiply, NULL};
  return tfs_is_float(layer) ? real : tfs_is_int16(layer) ? int16 : int8;
}

/* Finishes an int16 row in 64 bits, and leaves the walk with nothing carried. */
TFS_OUT_OF_LINE static void store_carried(const tfs_job *job, row_walk *w, uint8_t *output) {
  const uint32_t row = job->row + (uint32_t)(output - job->output) / sizeof(int16_t);
  for (uint32_t lane = 0; lane < job->lanes; ++lane) w->totals[lane].i += (int32_t)w->sum[lane];
  tfs_store(job->layer, row, job->product, w->totals, job->lanes, output, job->stride);
  TFS_REPEAT(lane, INT16_LANES) w->totals[lane].i = 0;
  w->carried = NULL;
}

TFS_INLINE void int16_rows(tfs_job *job, uint32_t lanes, walk_function *walk) {
  const tfs_layer *layer = job->layer;
  const uint32_t *record = job->records, words = tfs_record_words(layer);
  const uint32_t *multiplier = words == 3 ? record + 2 : &layer->multiplier[job->product];
  const uint32_t multiplier_step = words == 3 ? 3 : 0;
  /* A row's shift is this less its code, so that none has one if the layer rounds another way. */
  int32_t shifts = TFS_EXPONENT_BIAS - 1;
  if (job->product == TFS_PRODUCT_FLOAT) shifts -= layer->float_product_shift;
  if (!(layer->flags & TFS_WIDE_ACCUMULATOR) || layer->output_zero_point) shifts = 0;
  tfs_sum totals[INT16_LANES];
  row_walk w;
  first_row(&w, job);
  TFS_REPEAT(lane, lanes) totals[lane].i = 0;
  w.totals = totals;
  w.carried = NULL;
  for (int16_t *output = (int16_t *)job->output, *last = output + job->count; output != last;
       ++output, record += words, multiplier += multiplier_step) {
    int16_finish f;
    walk(&w);
    next_row(&w);
    f.shift = shifts - (int32_t)(record[0] & 0xFF);
    const int small_bias = record[1] + (MOST_BIAS >> 24) < 2 * (MOST_BIAS >> 24);
    if (w.carried || f.shift < 1 || !small_bias) {
      store_carried(job, &w, (uint8_t *)output);
      continue;
    }
    f.bias = record[1] << 24 | record[0] >> 8;
    f.multiplier = (int32_t)tfs_reduced(*multiplier >> 1);
    f.low = layer->min.i;
    f.high = layer->max.i;
    int16_store(w.sum, lanes, lanes == 1 ? 1 : job->lanes, f, output, layer->rows);
  }
  job->stream = w.at;
}

static void float_rows(tfs_job *job, walk_function *walk) {
  tfs_sum totals[FLOAT_LANES];
  row_walk w;
  first_row(&w, job);
  w.totals = totals;
  for (uint32_t i = 0; i < job->count; ++i, next_row(&w)) {
    walk(&w);
    tfs_store(job->layer, job->row + i, job->product, totals, job->lanes,
              job->output + i * sizeof(float), job->stride);
  }
  job->stream = w.at;
}

static void pixel_rows(tfs_job *job) {
  if (tfs_is_float(job->layer)) float_rows(job, float_pixel_walk(job->layer->encoding));
  if (tfs_is_int16(job->layer)) int16_rows(job, 1, int16_pixel_walk(job->layer->encoding));
}

static void tile_rows(tfs_job *job) {
  if (tfs_is_float(job->layer)) float_rows(job, float_tile_walk(job->layer->encoding));
  if (tfs_is_int16(job->layer)) int16_rows(job, INT16_LANES, int16_tile_walk(job->layer->encoding));
}

uint32_t tfs_portable_tilings(const tfs_layer *layer, tfs_tiling *tilings) {
  static const tfs_tiling int16 = {
      INT16_LANES, TFS_HELIUM ? 2 : 3, TFS_PARTIAL, 16, int16_tile_pack, int16_tile_multiply, NULL};
  static const tfs_tiling real = {
      FLOAT_LANES, 2, TFS_PARTIAL, 16, float_tile_pack, float_tile_multiply, NULL};
  const int is_float = tfs_is_float(layer);
  uint32_t count = 0;
  if (TFS_WITH_TILES) {
    tilings[count] = is_float ? real : int16;
    if (is_float ? float_tile_walk(layer->encoding) : int16_tile_walk(layer->encoding))
      tilings[count].tuned = tile_rows;
    ++count;
  }
  tilings[count] = tfs_pixel_tiling(layer);
  if (is_float ? float_pixel_walk(layer->encoding) : int16_pixel_walk(layer->encoding))
    tilings[count].tuned = pixel_rows;
  return count + 1;
}
