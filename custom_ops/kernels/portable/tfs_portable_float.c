/* The float32 tilings in plain C. A column holds its lanes side by side. */
#include "tfs_portable_general.h"

#if TFS_WITH(FLOAT32)

TFS_INLINE void float_rows(tfs_job *job, uint32_t lanes, walk_function *walk) {
  const tfs_layer *layer = job->layer;
  const uint32_t *scaler = job->scalers, words = tfs_scaler_words(layer);
  float sums[MOST_FLOAT_LANES];
  row_walk w;
  first_row(&w, job);
  w.float_sums = sums;
  for (float *output = (float *)(void *)job->output, *last = output + job->count;
       output != last; ++output, scaler += words) {
    walk(&w);
    next_row(&w);
    float_store(sums, lanes, job->lanes, tfs_as_float((int32_t)*scaler), layer->min.f, layer->max.f,
                output, layer->rows);
  }
  job->stream = w.at;
}

TFS_OUT_OF_LINE static void floatx1_rows(tfs_job *job, walk_function *walk) {
  float_rows(job, 1, walk);
}

TFS_OUT_OF_LINE static void floatx8_rows(tfs_job *job, walk_function *walk) {
  float_rows(job, MOST_FLOAT_LANES, walk);
}

TFS_INLINE void store_rows(const float *sums, const tfs_outputs *o, uint32_t pixels) {
  const float low = o->layer->min.f, high = o->layer->max.f, *const end = sums + o->rows;
  const uint32_t *scaler = tfs_scaler(o->layer, o->row), step = o->step;
  const uint32_t scaler_step = tfs_scaler_words(o->layer);
  for (float *output = (float *)o->output; sums != end; ++sums, ++output, scaler += scaler_step) {
    const float bias = tfs_as_float((int32_t)*scaler);
    TFS_REPEAT(k, pixels) output[k * step] = float_within(sums[k * TFS_SUM_ROWS] + bias, low, high);
  }
}

void tfs_store_floats(const tfs_sums *sums, const tfs_outputs *o) {
#ifdef TFS_HOOK_FLOAT_STORE_ROWS
  TFS_HOOK_FLOAT_STORE_ROWS(sums->f, o);
#else
  if (o->pixels == 1)
    store_rows(sums->f, o, 1);
  else
    store_rows(sums->f, o, TFS_SUM_PIXELS);
#endif
}

DEFINE_GENERAL(floatx1, 1, float, const)
DEFINE_GENERAL(floatx8, MOST_FLOAT_LANES, float, restrict)
DEFINE_LOOPS(floatx1, 1, float, PIXEL)
DEFINE_LOOPS(floatx8, MOST_FLOAT_LANES, float, TILE)

#endif
