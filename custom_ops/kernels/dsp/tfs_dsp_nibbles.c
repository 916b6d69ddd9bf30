/* The C side of the DSP one-pixel loop for dense four-bit weights. */
#include "../portable/tfs_portable.h"

#if TFS_DSP && !TFS_HELIUM && TFS_WITH(INT8) && TFS_WITH(NIBBLES_PIXEL)

/* The sums of so many columns fit 32 bits when they are 4,096 times too large. */
enum { PIECE = 256, WORD_COLUMNS = 8, TRIPLE = 3 };

/* Adds a piece of some rows' products to their sums. Assembly loads the fields in this order. */
typedef struct {
  const uint8_t *weights;
  const int16_t *inputs; /* for each word of weights: columns 0, 4, 1, 5, 2, 6, 3 and 7 */
  uint32_t words;
  int32_t *sums, *sums_end; /* one or more triples apart */
  uint32_t row_bytes;
} tfs_nibble_triples;

TFS_ASSERT_AT(tfs_nibble_triples, row_bytes, 20);

void tfs_dsp_nibble_triples(const tfs_nibble_triples *job);
void tfs_dsp_pixel_rows(tfs_job *job, void (*loop)(tfs_job *, int32_t *, uint32_t));

/* Widens inputs to int16. Zeros fill the last word, whose weights may belong to the next row. */
static void widen(int16_t *to, const int8_t *from, uint32_t columns) {
  for (; columns >= WORD_COLUMNS; columns -= WORD_COLUMNS, from += WORD_COLUMNS, to += WORD_COLUMNS)
    TFS_REPEAT(i, WORD_COLUMNS) to[i % 4 * 2 + i / 4] = from[i];
  for (uint32_t i = 0; columns && i < WORD_COLUMNS; ++i)
    to[i % 4 * 2 + i / 4] = i < columns ? from[i] : 0;
}

static void nibble_sums(tfs_job *job, int32_t *sums, uint32_t rows) {
  union {
    int16_t halves[PIECE];
    uint32_t aligned;
  } inputs;
  const uint32_t row_bytes = (job->columns + 1) / 2, whole = rows - rows % TRIPLE;
  for (uint32_t row = 0; row < rows; ++row) sums[row] = 0;
  for (uint32_t first = 0; first < job->columns; first += PIECE) {
    const uint32_t columns = tfs_min(job->columns - first, PIECE);
    const uint32_t words = (columns + WORD_COLUMNS - 1) / WORD_COLUMNS;
    tfs_nibble_triples part = {job->stream + first / 2, inputs.halves, words,
                               sums,                    sums + whole,  row_bytes};
    widen(inputs.halves, (const int8_t *)job->tile + first, columns);
    if (whole) tfs_dsp_nibble_triples(&part);
    part.weights += whole * row_bytes;
    part.row_bytes = 0; /* Each other row is taken three times over. */
    for (uint32_t row = whole; row < rows; ++row, part.weights += row_bytes) {
      int32_t thrice[TRIPLE] = {sums[row], 0, 0};
      part.sums = thrice, part.sums_end = thrice + TRIPLE;
      tfs_dsp_nibble_triples(&part);
      sums[row] = thrice[0];
    }
  }
  job->stream += rows * row_bytes;
}

void tfs_dsp_nibbles_pixel(tfs_job *job) { tfs_dsp_pixel_rows(job, nibble_sums); }

#endif
