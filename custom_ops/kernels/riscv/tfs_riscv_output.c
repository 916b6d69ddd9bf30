/* Finishes the sums of the tilings of tfs_riscv_tile.h. */
#include "tfs_riscv_finish.h"
#include "tfs_riscv_tile.h"

#if TFS_RISCV && TFS_WITH(INT8) && TFS_WITH(TILES)

/* Within these, a wide row is one that tfs_riscv_finish is exact on. */
enum { MOST_COLUMNS = 1 << 14, MOST_BIAS = 1 << 28, LEAST_EXPONENT = -21 };

TFS_INLINE uint32_t even_of(const tfs_riscv_pair *pair) { return pair->both + (pair->odd << 16); }

TFS_INLINE int limits_suit(const tfs_job *job) {
  return job->low <= job->zero_point && job->zero_point <= job->high;
}

/* Finishes the job's row `i`, whatever it is. */
TFS_OUT_OF_LINE static void store_row(const tfs_job *job, const tfs_riscv_sums *sums, uint32_t i) {
  const tfs_scale scale = tfs_row_scale(job->layer, job->row + i);
  const uint32_t added = (uint32_t)((int32_t)job->scalers[2 * i] >> 8), bias = (uint32_t)scale.bias;
  const uint32_t lanes = job->lanes, stride = job->stride;
  tfs_sum products[2 * TFS_RISCV_WORDS];
  for (uint32_t k = 0; k < lanes / 2; ++k) {
    products[2 * k].i = (int32_t)(even_of(&sums->pair[k]) - added);
    products[2 * k + 1].i = (int32_t)(sums->pair[k].odd - added);
  }
  if (scale.exponent >= 0 || scale.exponent < LEAST_EXPONENT || !limits_suit(job) ||
      job->columns >= MOST_COLUMNS || bias + MOST_BIAS >= 2 * MOST_BIAS) {
    tfs_store(job->layer, job->row + i, products, lanes, job->output + i, stride);
    return;
  }
  tfs_riscv_finish f;
  f.low = job->low, f.high = job->high;
  tfs_riscv_scale(&f, (uint32_t)(scale.exponent + TFS_EXPONENT_BIAS),
                  2 * (uint32_t)scale.multiplier, job->zero_point);
  int8_t *const output = (int8_t *)job->output + i;
  for (uint32_t lane = 0; lane < lanes; ++lane)
    tfs_riscv_put(output + lane * stride, (uint32_t)products[lane].i + bias, &f, 0);
}

/* Finishes rows from `i` on, up to `end` or to a wide one, and returns its number. */
TFS_INLINE uint32_t store_rows(const tfs_job *job, const tfs_riscv_sums *sums, uint32_t i,
                               uint32_t end, int rectifies) {
  const uint32_t *scaler = job->scalers + 2 * i, stride = job->stride, lanes = job->lanes;
  const int32_t zero_point = job->zero_point;
  int8_t *const first = (int8_t *)job->output, *row = first + i, *const last = first + end;
  tfs_riscv_finish f;
  f.low = job->low, f.high = job->high;
  for (; row != last && !(*scaler & TFS_WIDE); ++row, ++sums, scaler += 2) {
    int8_t *output = row;
    tfs_riscv_scale(&f, *scaler & 0xFF, scaler[1], zero_point);
    TFS_REPEAT(k, TFS_RISCV_WORDS) {
      if (k == TFS_RISCV_WORDS / 2 && lanes == TFS_RISCV_WORDS) break;
      const tfs_riscv_pair pair = sums->pair[k];
      if (k) output += stride;
      TFS_IN_ORDER(output);
      tfs_riscv_put(output, even_of(&pair), &f, rectifies);
      output += stride;
      TFS_IN_ORDER(output);
      tfs_riscv_put(output, pair.odd, &f, rectifies);
    }
  }
  return (uint32_t)(row - first);
}

void tfs_riscv_store(const tfs_job *job, const tfs_riscv_sums *sums, uint32_t first, uint32_t end) {
  for (uint32_t i = first; i < end; ++i) {
    if (job->low == job->zero_point)
      i = store_rows(job, sums + (i - first), i, end, 1);
    else if (limits_suit(job))
      i = store_rows(job, sums + (i - first), i, end, 0);
    if (i < end) store_row(job, sums + (i - first), i);
  }
}

#endif
