/* The split driver's loop in plain C. */
#include "tfs_portable.h"

#if TFS_PORTABLE_INT8 && TFS_WITH(SPLIT)

void tfs_portable_dot(const tfs_dot_job *job) {
  const tfs_dot_job j = *job; /* a copy, which the sums cannot alias */
  for (uint32_t pixel = 0; pixel < j.pixels; ++pixel) {
    const int8_t *input = j.input + pixel * j.step;
    uint32_t sums[TFS_DOT_ROWS];
    TFS_REPEAT(i, TFS_DOT_ROWS) sums[i] = j.sums[pixel][i];
    for (uint32_t column = 0; column < j.columns; ++column)
      TFS_REPEAT(i, TFS_DOT_ROWS)
        sums[i] = tfs_add_product(sums[i], input[column], j.weights[i][column]);
    TFS_REPEAT(i, TFS_DOT_ROWS) j.sums[pixel][i] = sums[i];
  }
}

#endif
