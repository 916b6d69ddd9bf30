/* Dense rows times one pixel, a few rows at a time so that they share each load of the input. */
#include "../portable/tfs_portable.h"

#if TFS_RISCV && TFS_WITH(INT8) && TFS_WITH(DENSE_PIXEL)

enum { ROWS = 4, UNROLLED = 8 };

/* Adds `columns` at a time until the input reaches `end`, and moves every pointer that far. */
TFS_INLINE void add_until(uint32_t *sums, const int8_t **weights, const int8_t **input,
                          const int8_t *end, uint32_t columns) {
  for (; *input != end; *input += columns) {
    TFS_REPEAT(column, columns) {
      const int32_t value = (*input)[column];
      TFS_REPEAT(i, ROWS) sums[i] = tfs_add_product(sums[i], value, weights[i][column]);
    }
    TFS_REPEAT(i, ROWS) weights[i] += columns;
  }
}

/* Computes dense rows for one pixel. Past the job's last row, that one is summed again. */
void tfs_riscv_dense_pixel(tfs_job *job) {
  const uint32_t columns = job->columns, multiplier = job->multiplier, *scaler = job->scalers;
  const int8_t *const tile = (const int8_t *)job->tile, *at = (const int8_t *)job->stream;
  const int32_t zero_point = job->zero_point, low = job->low, high = job->high;
  int8_t *output = (int8_t *)job->output;
  for (uint32_t left = job->count;; left -= ROWS) {
    const int8_t *weights[ROWS], *input = tile;
    uint32_t sums[ROWS];
    TFS_REPEAT(i, ROWS) weights[i] = i && i < left ? at += columns : at, sums[i] = 0;
    at += columns;
    add_until(sums, weights, &input, tile + columns % UNROLLED, 1);
    add_until(sums, weights, &input, tile + columns, UNROLLED);
    TFS_REPEAT(i, ROWS) {
      const uint32_t sum = sums[i] + (uint32_t)((int32_t)*scaler >> 8);
      const tfs_finish finish = tfs_row_finish(scaler, multiplier, zero_point);
      *output++ = (int8_t)tfs_within(tfs_scaled(sum, finish), low, high);
      scaler += multiplier ? 1 : 2;
      if (i + 1 < left) continue;
      job->stream = (const uint8_t *)at;
      return;
    }
  }
}

#endif
