/* int8 tilings in plain C. A column holds its lanes side by side, a byte each. */
#include "tfs_portable_general.h"
#include "tfs_portable_nibbles.h"

#if TFS_WITH(INT8)
DEFINE_GENERAL(int8x1, 1, int8_t, const)
#endif

#if TFS_WITH(INT8) && TFS_PORTABLE_INT8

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

TFS_INLINE void store_clamped(const tfs_job *job, const uint32_t *sums, uint32_t count,
                              tfs_finish finish, int8_t *output) {
  const int32_t low = job->low, high = job->high;
  const size_t stride = job->stride;
  for (const uint32_t *end = sums + count; sums != end; output += stride)
    *output = (int8_t)tfs_within(tfs_scaled(*sums++, finish), low, high);
}

TFS_INLINE void run_rows(tfs_job *job, uint32_t lanes, walk_function *walk) {
  const uint32_t multiplier = lanes == 1 ? job->multiplier : 0;
  const uint32_t *scaler = job->scalers;
  row_walk w;
  first_row(&w, job);
  for (int8_t *output = (int8_t *)job->output, *last = output + job->count; output != last;
       ++output, scaler += multiplier ? 1 : 2) {
    w.bias = (uint32_t)((int32_t)*scaler >> 8);
    walk(&w);
    next_row(&w);
    const tfs_finish finish = tfs_row_finish(scaler, multiplier, job->zero_point);
    if (TFS_CLAMPS_STORES && job->finish & TFS_CLAMP)
      store_clamped(job, w.sum, lanes == 1 ? 1 : job->lanes, finish, output);
    else
      store(w.sum, lanes, lanes == 1 ? 1 : job->lanes, finish, output, job->stride);
  }
  job->stream = w.at;
}

#define DEFINE_TUNED(name, lanes, KIND)                                          \
  TFS_OUT_OF_LINE static void name##_rows(tfs_job *job, walk_function *walk) { \
    run_rows(job, lanes, walk);                                                \
  }                                                                            \
  DEFINE_LOOP(DENSE, dense, name, lanes, int8_t, KIND)                         \
  DEFINE_LOOPS(name, lanes, int8_t, KIND)

#if TFS_VECTORS
DEFINE_GENERAL(int8x16, 16, int8_t, restrict)
DEFINE_TUNED(int8x16, 16, TILE)
#endif
DEFINE_GENERAL(int8x8, 8, int8_t, restrict)
DEFINE_TUNED(int8x8, 8, TILE)
DEFINE_TUNED(int8x1, 1, PIXEL)
DEFINE_NIBBLE_LOOPS(halves8, int8x8_rows, 8, int8_t, TILE)
DEFINE_NIBBLE_LOOPS(halves4, int8x8_rows, 4, int8_t, TILE)
DEFINE_NIBBLE_LOOPS(int8x1, int8x1_rows, 1, int8_t, PIXEL)

#endif
