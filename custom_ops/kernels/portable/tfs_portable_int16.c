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
  int16_scalers scalers = int16_scalers_at(layer, job->row);
  tfs_sum totals[INT16_LANES];
  row_walk w;
  first_row(&w, job);
  TFS_REPEAT(lane, lanes) totals[lane].i = 0;
  w.totals = totals;
  w.carried = NULL;
  for (int16_t *output = (int16_t *)(void *)job->output, *last = output + job->count;
       output != last; ++output) {
    int16_finish f;
    walk(&w);
    next_row(&w);
    if (!int16_next_finish(&scalers, &f) || w.carried) {
      store_carried(job, &w, (uint8_t *)output);
      continue;
    }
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

/* Finishes one row of a block in 64 bits. */
TFS_OUT_OF_LINE static void store_row(const uint32_t *sums, const tfs_outputs *o, uint32_t i) {
  tfs_sum wide[TFS_SUM_PIXELS];
  for (uint32_t k = 0; k < o->pixels; ++k) wide[k].i = (int32_t)sums[k * TFS_SUM_ROWS + i];
  tfs_store(o->layer, o->row + i, wide, o->pixels, (uint8_t *)((int16_t *)o->output + i),
            o->step * sizeof(int16_t));
}

/* Finishes the block of a layer that rounds as int8 ones do, and has no zero point. */
TFS_INLINE void store_in_32_bits(const uint32_t *sums, const tfs_outputs *o) {
  const tfs_layer *layer = o->layer;
  const int32_t low = layer->min.i, high = layer->max.i;
  const uint32_t step = o->step, *const end = sums + o->rows, span = o->pixels * TFS_SUM_ROWS;
  int16_scalers s = int16_scalers_at(layer, o->row);
  for (int16_t *first = (int16_t *)o->output; sums != end; ++sums, ++first) {
    const uint32_t bias = s.scaler[1] << 24 | s.scaler[0] >> 8;
    const int32_t exponent = (int32_t)(s.scaler[0] & 0xFF) - int16_exponent_bias(layer);
    const int32_t multiplier = (int32_t)(*s.multiplier >> 1);
    for (uint32_t k = 0, at = 0; k < span; k += TFS_SUM_ROWS, at += step)
      first[at] = (int16_t)tfs_within(tfs_rescale(sums[k] + bias, multiplier, exponent), low, high);
    s.scaler += s.scaler_step, s.multiplier += s.multiplier_step;
  }
}

/* Finishes rows from `i` on, up to one that needs store_row(), and returns its number. */
TFS_INLINE uint32_t store_rows(const uint32_t *sums, const tfs_outputs *o, uint32_t i,
                               uint32_t pixels) {
  const uint32_t *at = sums + i, *const end = sums + o->rows, step = o->step;
  int16_t *output = (int16_t *)o->output + i;
  int16_scalers scalers = int16_scalers_at(o->layer, o->row + i);
  int16_finish f;
  f.low = o->layer->min.i, f.high = o->layer->max.i;
  for (; at != end && int16_next_finish(&scalers, &f); ++at, ++output)
    TFS_REPEAT(k, pixels) output[k * step] = int16_finished(at[k * TFS_SUM_ROWS], f);
  return (uint32_t)(at - sums);
}

void tfs_store_int16s(const tfs_sums *sums, const tfs_outputs *o) {
#ifndef TFS_HOOK_INT16_STORE_ROWS
  if (!(o->layer->flags & TFS_INT64_SUMS) && !o->layer->output_zero_point) {
    store_in_32_bits(sums->i, o);
    return;
  }
#endif
  for (uint32_t i = 0; i < o->rows; ++i) {
#ifdef TFS_HOOK_INT16_STORE_ROWS
    i = TFS_HOOK_INT16_STORE_ROWS(sums->i, o, i);
#else
    i = o->pixels == 1 ? store_rows(sums->i, o, i, 1)
                       : store_rows(sums->i, o, i, TFS_PIECE_INT16_LANES);
#endif
    if (i < o->rows) store_row(sums->i, o, i);
  }
}

DEFINE_GENERAL(int16x1, 1, int16_t, const)
DEFINE_GENERAL(int16x8, INT16_LANES, int16_t, restrict)
DEFINE_LOOPS(int16x1, 1, int16_t, PIXEL)
DEFINE_LOOPS(int16x8, INT16_LANES, int16_t, TILE)
DEFINE_NIBBLE_LOOPS(int16x1, int16x1_rows, 1, int16_t, PIXEL)
DEFINE_NIBBLE_LOOPS(int16x8, int16x8_rows, INT16_LANES, int16_t, TILE)

#endif
