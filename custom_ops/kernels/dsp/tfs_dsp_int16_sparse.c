/* One pixel of a CSR int16x8 layer with the DSP extension. tfs_dsp_int16_csr.S sums the rows. */
#include "../tfs_loops.h"
#include "../tfs_sums.h"

#if TFS_DSP && TFS_WITH(INT16X8)

typedef struct {
  const uint8_t *stream;
  const void *input;
  uint32_t *sums, *end;
  tfs_sum last; /* the whole of the last sum */
} rows;

/* Sums rows up to the end, or up to and with the first whose sum is 2^30 or more in size. It leaves
 * `stream` and `sums` after them, and returns whether it met such a row. */
typedef int sum_rows(rows *r);
sum_rows tfs_dsp_int16_csr4_sums, tfs_dsp_int16_csr8_sums;

static void run(tfs_job *job, sum_rows *sum) {
  tfs_sums sums;
  rows r;
  tfs_outputs o = {job->layer, job->row, 0, 1, job->output, 0};
  r.stream = job->stream, r.input = job->tile;
  r.sums = sums.i, r.end = sums.i + tfs_min(job->count, TFS_SUMS);
  const int is_large = sum(&r);
  job->stream = r.stream;
  job->count = o.rows = (uint32_t)(r.sums - sums.i);
  tfs_store_int16s(&sums, &o);
  if (is_large)
    tfs_store(job->layer, o.row + o.rows - 1, &r.last, 1, job->output + 2 * (o.rows - 1), 0);
}

void tfs_dsp_csr4_int16x1(tfs_job *job) {
  if (TFS_WITH(CSR4_PIXEL)) run(job, tfs_dsp_int16_csr4_sums);
}

void tfs_dsp_csr8_int16x1(tfs_job *job) {
  if (TFS_WITH(CSR8_PIXEL)) run(job, tfs_dsp_int16_csr8_sums);
}

TFS_ASSERT_AT(rows, input, 4);
TFS_ASSERT_AT(rows, sums, 8);
TFS_ASSERT_AT(rows, end, 12);
TFS_ASSERT_AT(rows, last, 16);

#endif
