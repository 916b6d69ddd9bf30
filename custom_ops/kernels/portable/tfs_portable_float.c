/* The float32 tilings in plain C. A column holds its lanes side by side. */
#include "tfs_portable_general.h"

#if TFS_WITH(FLOAT32)

TFS_OUT_OF_LINE static void float_rows(tfs_job *job, walk_function *walk) {
  tfs_sum totals[FLOAT_LANES];
  row_walk w;
  first_row(&w, job);
  w.totals = totals;
  for (uint32_t i = 0; i < job->count; ++i, next_row(&w)) {
    walk(&w);
    tfs_store(job->layer, job->row + i, totals, job->lanes,
              job->output + i * sizeof(float), job->stride);
  }
  job->stream = w.at;
}

#define floatx1_rows float_rows
#define floatx4_rows float_rows

DEFINE_GENERAL(floatx1, 1, float, const)
DEFINE_GENERAL(floatx4, FLOAT_LANES, float, restrict)
DEFINE_LOOPS(floatx1, 1, float, PIXEL)
DEFINE_LOOPS(floatx4, FLOAT_LANES, float, TILE)

#endif
