/* The C side of Helium's one-pixel loop for dense four-bit weights. */
#include "../tfs_loops.h"

#if TFS_HELIUM && TFS_WITH(INT8) && TFS_WITH(NIBBLES_PIXEL)

enum { FOUR = 4, VECTOR_COLUMNS = 32 };

/* Adds some columns' products to the sums of some rows. Assembly loads the fields in this order. */
typedef struct {
  const uint8_t *weights;
  int32_t *sums, *sums_end; /* one or more fours apart */
  const uint8_t *inputs;    /* which are read VECTOR_COLUMNS at a time */
  uint32_t bytes, row_bytes;
} tfs_nibble_fours;

TFS_ASSERT_AT(tfs_nibble_fours, row_bytes, 20);

void tfs_helium_nibble_fours(const tfs_nibble_fours *job);
void tfs_dsp_pixel_rows(tfs_job *job, void (*loop)(tfs_job *, int32_t *, uint32_t));

/* Adds a part's products to its rows. A row beyond a multiple of four is taken four times over. */
static void add_columns(tfs_nibble_fours part) {
  int32_t *const end = part.sums_end;
  const uint32_t whole = (uint32_t)(end - part.sums) / FOUR * FOUR, row_bytes = part.row_bytes;
  part.sums_end = part.sums + whole;
  if (whole) tfs_helium_nibble_fours(&part);
  part.weights += whole * row_bytes, part.row_bytes = 0;
  for (int32_t *sum = part.sums_end; sum != end; ++sum, part.weights += row_bytes) {
    int32_t copies[FOUR] = {*sum, 0, 0, 0};
    part.sums = copies, part.sums_end = copies + FOUR;
    tfs_helium_nibble_fours(&part);
    *sum = copies[0];
  }
}

/* Sums the rows. The last columns are copied to where a whole vector can be read, with zeros. */
static void nibble_sums(tfs_job *job, int32_t *sums, uint32_t rows) {
  const uint32_t rest = job->columns % VECTOR_COLUMNS, whole = job->columns - rest;
  const uint32_t row_bytes = (job->columns + 1) / 2;
  tfs_nibble_fours part = {job->stream, sums, sums + rows, job->tile, whole / 2, row_bytes};
  tfs_helium_fill(sums, 0, rows * sizeof *sums);
  if (whole) add_columns(part);
  if (rest) {
    uint8_t last[VECTOR_COLUMNS];
    tfs_helium_fill(last, 0, sizeof last);
    tfs_helium_copy(last, job->tile + whole, rest);
    part.weights += whole / 2, part.inputs = last, part.bytes = (rest + 1) / 2;
    add_columns(part);
  }
  job->stream += rows * row_bytes;
}

void tfs_helium_nibbles_pixel(tfs_job *job) { tfs_dsp_pixel_rows(job, nibble_sums); }

#endif
