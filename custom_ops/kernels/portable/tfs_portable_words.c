/* The schemes for one pixel in plain C. */
#include "../tfs_loops.h"
#include "../tfs_slabs.h"

#if TFS_PORTABLE_INT8 && TFS_WITH(INT8)

TFS_INLINE void store(const tfs_job *job, uint32_t row, uint32_t sum) {
  const tfs_sum wide = {(int32_t)sum};
  tfs_store(job->layer, job->row + row, &wide, 1, job->output + row, 0);
}

#if TFS_WITH(PAIRED)

static uint32_t product(int32_t a, int32_t b) { return (uint32_t)(a * b); }

void tfs_portable_paired(tfs_job *job) {
  const int8_t *const x = (const int8_t *)job->tile, *w = (const int8_t *)job->stream;
  const uint32_t columns = job->columns, whole = columns - columns % 4;
  uint32_t seed = 0, row = 0;
  for (uint32_t c = 0; c < whole; c += 2) seed -= product(x[c], x[c + 1]);
  for (; row + 4 <= job->count; row += 4, w += 4 * columns) {
    for (uint32_t i = 0; i < 4; ++i) {
      const int8_t *at = w + 4 * i;
      uint32_t sum = seed, c = 0;
      for (; c < whole; c += 4, at += 16)
        sum += product(at[0] + x[c + 1], at[1] + x[c]) + product(at[2] + x[c + 3], at[3] + x[c + 2]);
      for (; c < columns; ++c) sum += product(w[4 * c + i], x[c]);
      store(job, row + i, sum);
    }
  }
  for (; row < job->count; ++row) {
    uint32_t sum = 0;
    for (uint32_t c = 0; c < columns; ++c) sum += product(*w++, x[c]);
    store(job, row, sum);
  }
  job->stream = (const uint8_t *)w;
}

#endif

TFS_INLINE void panel(uint32_t scheme, tfs_job *job, uint32_t *sums) {
  const uint32_t rows = job->count = tfs_min(job->count, tfs_slab_rows(scheme));
  for (uint32_t row = 0; row < rows + rows % 2; ++row) sums[row] = 0;
  job->stream =
      tfs_slabs_walk(scheme, 0, job->layer, rows, job->stream, NULL, (const int8_t *)job->tile, sums);
  for (uint32_t row = 0; row < rows; ++row) store(job, row, sums[row]);
}

#define SLAB_LOOP(name, scheme, rows) \
  void name(tfs_job *job) {           \
    uint32_t sums[rows];              \
    panel(scheme, job, sums);         \
  }

#if TFS_WITH(WORD_CSR4)
SLAB_LOOP(tfs_portable_word_csr4, TFS_WORD_CSR4, TFS_SLAB_ROWS)
#endif
#if TFS_WITH(WORD_CSR8)
SLAB_LOOP(tfs_portable_word_csr8, TFS_WORD_CSR8, TFS_SLAB_ROWS)
#endif
#if TFS_WITH(WORD_QUAD)
SLAB_LOOP(tfs_portable_word_quad, TFS_WORD_QUAD, TFS_SLAB_ROWS)
#endif
#if TFS_WITH(WORD_CSC)
SLAB_LOOP(tfs_portable_word_csc, TFS_WORD_CSC, TFS_COLUMN_SLAB_ROWS)
#endif

#endif
