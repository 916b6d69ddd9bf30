/* Reads any row-wise scheme as (column, weight) entries. The validator and the general loops
 * share it, so what was checked is what runs. */
#ifndef TFS_DECODE_H_
#define TFS_DECODE_H_

#include "tfs_layer.h"

enum { TFS_MAX_ENTRIES = 32 };

typedef struct {
  uint32_t column;
  int32_t weight; /* as tfs_load_weight() gives it */
} tfs_entry;

typedef struct {
  uint32_t count;
  tfs_entry entry[TFS_MAX_ENTRIES];
} tfs_entries;

typedef struct {
  const tfs_layer *layer;
  const uint8_t *at; /* between rows: the start of the next row, or of its panel of blocks */
  size_t readable;   /* bytes from `at` on */
  uint32_t row;
  uint32_t columns;
  uint32_t taken, total; /* items of this row, in the scheme's own unit */
  uint32_t position;     /* what the next gap counts from */
} tfs_cursor;

typedef enum { TFS_DAMAGED = -1, TFS_ROW_DONE, TFS_ROW_GOES_ON } tfs_progress;

/* Where the core cannot count zeros, the bit times a de Bruijn number picks its place. */
static inline uint32_t tfs_lowest_bit(uint32_t mask) {
#if defined(__GNUC__) && (defined(__ARM_FEATURE_CLZ) || defined(__SSE2__) || defined(__riscv_zbb))
  return (uint32_t)__builtin_ctz(mask);
#else
  static const uint8_t places[32] = {0,  1,  28, 2,  29, 14, 24, 3, 30, 22, 20, 15, 25, 17, 4,  8,
                                     31, 27, 13, 23, 21, 19, 16, 7, 26, 12, 18, 6,  11, 5,  10, 9};
  return places[(mask & (0 - mask)) * 0x077CB531u >> 27];
#endif
}

static inline uint32_t tfs_count_bits(uint32_t mask) {
  mask -= mask >> 1 & 0x55555555u;
  mask = (mask & 0x33333333u) + (mask >> 2 & 0x33333333u);
  return ((mask + (mask >> 4)) & 0x0F0F0F0Fu) * 0x01010101u >> 24;
}

/* Opens a cursor at `row`, which starts at `at`. It trusts the stream until `readable` is cut. */
void tfs_open(tfs_cursor *cursor, const tfs_layer *layer, const uint8_t *at, uint32_t row);

/* Reads the next entries of the current row, perhaps none. After TFS_ROW_DONE the cursor is at the
 * next row. Reads nothing beyond `readable`, and leaves it to the caller to check the columns. */
tfs_progress tfs_decode(tfs_cursor *cursor, tfs_entries *out);

#endif
