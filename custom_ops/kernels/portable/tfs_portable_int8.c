/* int8 tilings in plain C. A column holds its lanes side by side, a byte each.
 * tflm_sparse/targets/loops/tilings.py lists those of scalar cores too. */
#include "tfs_portable_general.h"

#if !TFS_DSP

/* Writes the first `count` of a row's lanes. */
TFS_INLINE void store(const uint32_t *sums, uint32_t lanes, uint32_t count, tfs_finish finish,
                      int8_t *output, size_t stride) {
  if (TFS_VECTORS && lanes > 1) {
    int8_t values[MOST_LANES];
    TFS_EACH_LANE(i, lanes) values[i] = tfs_finished(sums[i], finish);
    TFS_EACH_LANE(i, tfs_min(count, lanes)) output[i * stride] = values[i];
  } else if (count == lanes && !TFS_THUMB1) {
    TFS_EACH_LANE(i, lanes) *output = tfs_finished(sums[i], finish), output += stride;
  } else {
    for (uint32_t i = 0; i < count; ++i) output[i * stride] = tfs_finished(sums[i], finish);
  }
}

TFS_INLINE void run_rows(tfs_job *job, uint32_t lanes, walk_function *walk) {
  const uint32_t multiplier = lanes == 1 ? job->multiplier : 0;
  const uint32_t *record = job->records;
  row_walk w;
  first_row(&w, job);
  for (int8_t *output = (int8_t *)job->output, *last = output + job->count; output != last;
       ++output, record += multiplier ? 1 : 2) {
    w.bias = (uint32_t)((int32_t)*record >> 8);
    walk(&w);
    next_row(&w);
    store(w.sum, lanes, lanes == 1 ? 1 : job->lanes,
          tfs_row_finish(record, multiplier, job->zero_point), output, job->stride);
  }
  job->stream = w.at;
}

#define DEFINE_ROWS(name, lanes, KIND)                       \
  DEFINE_WALKS(name, lanes, int8_t, KIND)                    \
  static void name##_rows(tfs_job *job) {                    \
    run_rows(job, lanes, name##_walk(job->layer->encoding)); \
  }

#define DEFINE_TILING(name, lanes, fewest_pixels)                          \
  DEFINE_ROWS(name, lanes, TILE)                                           \
  DEFINE_GENERAL(name, lanes, int8_t, restrict)                            \
  static tfs_tiling name##_tiling(const tfs_layer *layer) {                \
    tfs_tiling tiling = {lanes,       fewest_pixels,   TFS_PARTIAL, lanes, \
                         name##_pack, name##_multiply, NULL};              \
    if (name##_walk(layer->encoding)) tiling.tuned = name##_rows;          \
    return tiling;                                                         \
  }

#if TFS_VECTORS
DEFINE_TILING(tile16, 16, 5)
#endif
DEFINE_TILING(tile8, 8, TFS_VECTORS ? 3 : 4)
DEFINE_ROWS(pixel, 1, PIXEL)

uint32_t tfs_portable_int8_tilings(const tfs_layer *layer, tfs_tiling *tilings) {
  uint32_t count = 0;
#if TFS_VECTORS
  if (TFS_WITH_TILES) tilings[count++] = tile16_tiling(layer);
#endif
  if (TFS_WITH_TILES) tilings[count++] = tile8_tiling(layer);
  tilings[count] = tfs_pixel_tiling(layer);
  if (pixel_walk(layer->encoding)) tilings[count].tuned = pixel_rows;
  return count + 1;
}

#endif
