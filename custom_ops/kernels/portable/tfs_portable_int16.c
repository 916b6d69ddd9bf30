/* The int16x8 tilings in plain C. A column holds its lanes side by side. */
#include "tfs_portable_general.h"
#include "tfs_portable_nibbles.h"

#if TFS_WITH(INT16X8)

/* Finishes an int16 row in 64 bits, and leaves the walk with nothing carried. */
TFS_OUT_OF_LINE static void store_carried(const tfs_job *job, row_walk *w, uint8_t *output) {
  const uint32_t row = job->row + (uint32_t)(output - job->output) / sizeof(int16_t);
  for (uint32_t lane = 0; lane < job->lanes; ++lane) w->totals[lane].i += (int32_t)w->sum[lane];
  tfs_store(job->layer, row, w->totals, job->lanes, output, job->stride);
  TFS_REPEAT(lane, INT16_LANES) w->totals[lane].i = 0;
  w->carried = NULL;
}

TFS_INLINE void int16_rows(tfs_job *job, uint32_t lanes, walk_function *walk) {
  const tfs_layer *layer = job->layer;
  const uint32_t *scaler = job->scalers, words = tfs_scaler_words(layer);
  const uint32_t *multiplier = words == 3 ? scaler + 2 : &layer->multiplier[job->layer->product];
  const uint32_t multiplier_step = words == 3 ? 3 : 0;
  /* A row's shift is this less its code, so that none has one if the layer rounds another way. */
  int32_t shifts = TFS_EXPONENT_BIAS - 1;
  if (job->layer->product == TFS_PRODUCT_FLOAT) shifts -= layer->float_product_shift;
  if (!(layer->flags & TFS_INT64_SUMS) || layer->output_zero_point) shifts = 0;
  tfs_sum totals[INT16_LANES];
  row_walk w;
  first_row(&w, job);
  TFS_REPEAT(lane, lanes) totals[lane].i = 0;
  w.totals = totals;
  w.carried = NULL;
  for (int16_t *output = (int16_t *)(void *)job->output, *last = output + job->count;
       output != last; ++output, scaler += words, multiplier += multiplier_step) {
    int16_finish f;
    walk(&w);
    next_row(&w);
    f.shift = shifts - (int32_t)(scaler[0] & 0xFF);
    const int small_bias = scaler[1] + (MOST_BIAS >> 24) < 2 * (MOST_BIAS >> 24);
    if (w.carried || f.shift < 1 || !small_bias) {
      store_carried(job, &w, (uint8_t *)output);
      continue;
    }
    f.bias = scaler[1] << 24 | scaler[0] >> 8;
    f.multiplier = (int32_t)tfs_reduced(*multiplier >> 1);
    f.low = layer->min.i;
    f.high = layer->max.i;
    int16_store(w.sum, lanes, lanes == 1 ? 1 : job->lanes, f, output, layer->rows);
  }
  job->stream = w.at;
}

TFS_OUT_OF_LINE static void int16x1_rows(tfs_job *job, walk_function *walk) {
  int16_rows(job, 1, walk);
}

TFS_OUT_OF_LINE static void int16x8_rows(tfs_job *job, walk_function *walk) {
  int16_rows(job, INT16_LANES, walk);
}

DEFINE_GENERAL(int16x1, 1, int16_t, const)
DEFINE_GENERAL(int16x8, INT16_LANES, int16_t, restrict)
DEFINE_LOOPS(int16x1, 1, int16_t, PIXEL)
DEFINE_LOOPS(int16x8, INT16_LANES, int16_t, TILE)
DEFINE_NIBBLE_LOOPS(int16x1, int16x1_rows, 1, int16_t, PIXEL)
DEFINE_NIBBLE_LOOPS(int16x8, int16x8_rows, INT16_LANES, int16_t, TILE)

#endif
