/* Walks the sparse schemes for one pixel, which docs/packed-layout.md draws. The validator and the
 * plain-C loops share the walk, so what was checked is what runs. Assembly may include this. */
#ifndef TFS_SLABS_H_
#define TFS_SLABS_H_

#define TFS_SLAB_ROWS 128
#define TFS_COLUMN_SLAB_ROWS 256
#define TFS_SLAB_PLACES 256 /* the places that a byte can name */
#define TFS_SLAB_END_BYTES 3

#ifndef __ASSEMBLER__

#include "tfs_layer.h"

TFS_INLINE uint32_t tfs_slab_rows(uint32_t scheme) {
  return scheme == TFS_WORD_CSC ? TFS_COLUMN_SLAB_ROWS : TFS_SLAB_ROWS;
}

/* One line of a slab. A walk that checks multiplies nothing, and finds its `reach`. */
typedef struct {
  const uint8_t *words, *bytes;
  const int8_t *input;
  uint32_t *sums; /* the sums of a column's rows */
  int32_t factor; /* a column's input */
  uint32_t sum;   /* the sum of a row */
  uint32_t reach; /* one past the furthest place */
} tfs_line;

TFS_INLINE void tfs_line_entry(uint32_t scheme, int checks, tfs_line *line, uint32_t place,
                               uint8_t weight) {
  if (checks)
    line->reach = place < line->reach ? line->reach : place + 1;
  else if (scheme == TFS_WORD_CSC)
    line->sums[place] += (uint32_t)(line->factor * (int8_t)weight);
  else
    line->sum += (uint32_t)(line->input[place] * (int8_t)weight);
}

/* Visits a line of `count` items. */
TFS_INLINE void tfs_line_walk(uint32_t scheme, int checks, tfs_line *line, uint32_t count) {
  const uint8_t *word = line->words, *byte = line->bytes;
  if (scheme == TFS_WORD_CSR8) {
    for (uint32_t i = 0; i < 4 * count; ++i) tfs_line_entry(scheme, checks, line, byte[i], word[i]);
  } else if (scheme == TFS_WORD_QUAD) {
    for (; count; --count, ++byte, word += 4)
      for (uint32_t i = 0; i < 4; ++i) tfs_line_entry(scheme, checks, line, 4u * *byte + i, word[i]);
  } else {
    uint32_t place = UINT32_MAX;
    for (; count % 4; --count, byte += 3) {
      tfs_line_entry(scheme, checks, line, place += 1 + (*byte & 15u), byte[1]);
      tfs_line_entry(scheme, checks, line, place += 1u + (*byte >> 4), byte[2]);
    }
    for (; count; count -= 4, word += 12) {
      for (uint32_t i = 0; i < 4; ++i)
        tfs_line_entry(scheme, checks, line, place += 1 + (word[i] & 15u), word[4 + i]);
      for (uint32_t i = 0; i < 4; ++i)
        tfs_line_entry(scheme, checks, line, place += 1u + (word[i] >> 4), word[8 + i]);
    }
  }
}

/* Walks the slabs of a panel of `rows`, from `at` on, and returns the next panel.
 *
 * If it `checks`, it reads nothing from `end` on, and returns NULL for a damaged panel. Otherwise it
 * adds the products with `input` to `sums`, which has room for an even number of rows. */
TFS_INLINE const uint8_t *tfs_slabs_walk(uint32_t scheme, int checks, const tfs_layer *layer,
                                         uint32_t rows, const uint8_t *at, const uint8_t *end,
                                         const int8_t *input, uint32_t *sums) {
  const int by_column = scheme == TFS_WORD_CSC, has_gaps = by_column || scheme == TFS_WORD_CSR4;
  const uint32_t columns = layer->columns;
  const uint32_t width = has_gaps ? columns : TFS_SLAB_PLACES * (scheme == TFS_WORD_QUAD ? 4u : 1u);
  for (uint32_t left = 0; left < columns; left += width) {
    if (checks && (end - at < 4 || tfs_load32(at) > (size_t)(end - at) - 4)) return NULL;
    const uint8_t *const words_end = at + 4 + tfs_load32(at);
    const uint32_t length = by_column ? rows + rows % 2 : tfs_min(columns - left, width);
    tfs_line line = {at + 4, words_end, checks ? NULL : input + left, sums, 0, 0, 0};
    for (uint32_t i = 0; i < (by_column ? columns : rows); ++i) {
      if (checks && end - line.bytes < TFS_SLAB_END_BYTES) return NULL;
      uint32_t count = *line.bytes++;
      if (count == TFS_LONG_COUNT) {
        count = tfs_load(line.bytes, 2), line.bytes += 2;
        if (checks && (count < TFS_LONG_COUNT || scheme != TFS_WORD_CSR4)) return NULL;
      }
      const uint32_t words = has_gaps ? count / 4 * 12 : count * 4;
      const uint32_t bytes = has_gaps ? count % 4 * 3 : scheme == TFS_WORD_QUAD ? count : count * 4;
      if (checks && (words > (size_t)(words_end - line.words) || bytes > (size_t)(end - line.bytes)))
        return NULL;
      if (!checks && by_column) line.factor = input[i] - layer->input_zero_point;
      if (!checks && !by_column) line.sum = sums[i];
      if (checks || !by_column || line.factor) tfs_line_walk(scheme, checks, &line, count);
      if (!checks && !by_column) sums[i] = line.sum;
      line.words += words, line.bytes += bytes;
    }
    const size_t rest = ((size_t)(line.bytes - words_end) + TFS_SLAB_END_BYTES + 3) / 4 * 4;
    if (checks && (line.reach > length || line.words != words_end ||
                   rest > (size_t)(end - words_end) || tfs_load(line.bytes, 3) != TFS_LONG_COUNT))
      return NULL;
    at = words_end + rest;
  }
  return at;
}

#endif
#endif
