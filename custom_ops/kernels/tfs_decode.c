#include "tfs_decode.h"

enum { CSR16_GROUP = 4, QUAD_WIDTH = 4, MASK_BITS = 32 };

/* Consumes `bytes`, or returns NULL if the stream ends first. */
static const uint8_t *take(tfs_cursor *cursor, size_t bytes) {
  const uint8_t *at = cursor->at;
  if (bytes > cursor->readable) return NULL;
  cursor->at += bytes;
  cursor->readable -= bytes;
  return at;
}

/* Reads the count that starts a row, if the cursor is there. */
static int begin_counted_row(tfs_cursor *cursor) {
  const uint8_t *at;
  if (cursor->taken) return 1;
  if (!(at = take(cursor, 1))) return 0;
  cursor->total = *at;
  if (*at < TFS_LONG_COUNT) return 1;
  if (!(at = take(cursor, 2))) return 0;
  cursor->total = tfs_load(at, 2);
  return cursor->total >= TFS_LONG_COUNT;
}

/* Claims up to `most` of the row's remaining items. */
static uint32_t claim(tfs_cursor *cursor, uint32_t most) {
  const uint32_t count = tfs_min(cursor->total - cursor->taken, most);
  cursor->taken += count;
  return count;
}

static uint32_t index_bytes(uint32_t largest) {
  return largest <= 0xFF ? 1 : largest <= 0xFFFF ? 2 : 4;
}

static inline tfs_entry *put_value(tfs_entry *entry, uint32_t column, int32_t value) {
  entry->column = column;
  entry->weight = value;
  return entry + 1;
}

static inline tfs_entry *put(tfs_entry *entry, uint32_t column, const uint8_t *weight,
                             uint32_t size) {
  return put_value(entry, column, tfs_load_weight(weight, size));
}

/* Each decoder below appends to `entry` and returns its end, or NULL if the stream is damaged.
 * `size` is the bytes of a weight. The layouts are drawn in docs/packed-layout.md. */

static tfs_entry *dense(tfs_cursor *cursor, tfs_entry *entry, uint32_t size) {
  uint32_t column = cursor->taken;
  cursor->total = cursor->columns;
  const uint8_t *at = take(cursor, claim(cursor, TFS_MAX_ENTRIES) * size);
  if (!at) return NULL;
  for (; column < cursor->taken; at += size) entry = put(entry, column++, at, size);
  return entry;
}

/* Rows interleave, so the cursor stays at the first weight. */
static tfs_entry *taps(tfs_cursor *cursor, tfs_entry *entry, uint32_t size) {
  const uint32_t rows = cursor->layer->rows;
  uint32_t column = cursor->taken;
  cursor->total = cursor->columns;
  if (cursor->columns * rows * size > cursor->readable) return NULL;
  for (claim(cursor, TFS_MAX_ENTRIES); column < cursor->taken; ++column)
    entry = put(entry, column, cursor->at + (column * rows + cursor->row) * size, size);
  return entry;
}

static tfs_entry *csr4(tfs_cursor *cursor, tfs_entry *entry, uint32_t size) {
  if (!begin_counted_row(cursor)) return NULL;
  const uint32_t odd = (cursor->total - cursor->taken) & 1;
  const uint32_t count = claim(cursor, TFS_MAX_ENTRIES - odd);
  const uint8_t *at = take(cursor, count * size + (count + 1) / 2);
  uint32_t column = cursor->position - 1;
  if (!at) return NULL;
  if (odd) {
    entry = put(entry, column += 1u + (*at & 15), at + 1, size);
    at += 1 + size;
  }
  for (uint32_t pairs = count / 2; pairs; --pairs, at += 1 + 2 * size) {
    const uint32_t gaps = *at;
    entry = put(entry, column += 1 + (gaps & 15), at + 1, size);
    entry = put(entry, column += 1 + (gaps >> 4), at + 1 + size, size);
  }
  cursor->position = column + 1;
  return entry;
}

static tfs_entry *csr8(tfs_cursor *cursor, tfs_entry *entry, uint32_t size) {
  if (!begin_counted_row(cursor)) return NULL;
  uint32_t count = claim(cursor, TFS_MAX_ENTRIES), column = cursor->position - 1;
  const uint8_t *at = take(cursor, count * (1 + size));
  if (!at) return NULL;
  for (; count; --count, at += 1 + size) entry = put(entry, column += 1u + *at, at + 1, size);
  cursor->position = column + 1;
  return entry;
}

static tfs_entry *csr16(tfs_cursor *cursor, tfs_entry *entry, uint32_t size) {
  if (!begin_counted_row(cursor)) return NULL;
  const uint32_t length = CSR16_GROUP * (2 + size);
  uint32_t groups = claim(cursor, TFS_MAX_ENTRIES / CSR16_GROUP);
  const uint8_t *at = take(cursor, groups * length);
  if (!at) return NULL;
  for (; groups; --groups, at += length)
    for (uint32_t i = 0; i < CSR16_GROUP; ++i)
      entry = put(entry, tfs_load(at + 2 * i, 2), at + 2 * CSR16_GROUP + i * size, size);
  return entry;
}

static tfs_entry *bitmap(tfs_cursor *cursor, tfs_entry *entry, uint32_t size) {
  const uint32_t first = cursor->taken;
  cursor->total = cursor->columns;
  const uint32_t bytes = (claim(cursor, MASK_BITS) + 7) / 8;
  const uint8_t *at = take(cursor, bytes);
  if (!at) return NULL;
  uint32_t mask = tfs_load(at, bytes);
  if (!(at = take(cursor, tfs_count_bits(mask) * size))) return NULL;
  for (; mask; mask &= mask - 1, at += size)
    entry = put(entry, first + tfs_lowest_bit(mask), at, size);
  return entry;
}

/* Every row of a panel walks the same blocks, so all but the last rewind to the panel's start. */
static tfs_entry *block(tfs_cursor *cursor, tfs_entry *entry, uint32_t size) {
  if (!begin_counted_row(cursor)) return NULL;
  const uint32_t height = cursor->layer->block_rows, width = cursor->layer->block_columns;
  const uint32_t line = cursor->row % height, unit = tfs_block_unit(cursor->columns, width);
  const uint32_t length = 1 + height * width * size;
  uint32_t count = claim(cursor, TFS_MAX_ENTRIES / width);
  const uint8_t *at = take(cursor, count * length);
  if (!at) return NULL;
  for (; count; --count, at += length) {
    const uint32_t first = (cursor->position + *at) * unit;
    cursor->position += 1u + *at;
    for (uint32_t i = 0; i < width; ++i)
      entry = put(entry, first + i, at + 1 + (line * width + i) * size, size);
  }
  if (cursor->taken == cursor->total && line + 1 < height) {
    const uint32_t panel = cursor->total * length + (cursor->total < TFS_LONG_COUNT ? 1 : 3);
    cursor->at -= panel;
    cursor->readable += panel;
  }
  return entry;
}

static tfs_entry *quad(tfs_cursor *cursor, tfs_entry *entry, uint32_t size) {
  if (!begin_counted_row(cursor)) return NULL;
  const uint32_t length = QUAD_WIDTH * size + 1;
  uint32_t count = claim(cursor, TFS_MAX_ENTRIES / QUAD_WIDTH);
  const uint8_t *at = take(cursor, count * length);
  if (!at) return NULL;
  for (; count; --count, at += length)
    for (uint32_t i = 0; i < QUAD_WIDTH; ++i)
      entry = put(entry, at[length - 1] * (uint32_t)QUAD_WIDTH + i, at + i * size, size);
  return entry;
}

static tfs_entry *nm(tfs_cursor *cursor, tfs_entry *entry, uint32_t size) {
  const uint32_t n = cursor->layer->block_rows, m = cursor->layer->block_columns;
  const uint32_t bits = tfs_lowest_bit(m);
  uint32_t first = cursor->taken / n * m, slot = cursor->taken % n;
  cursor->total = ((cursor->columns + m - 1) >> bits) * n;
  for (uint32_t left = claim(cursor, TFS_MAX_ENTRIES); left;) {
    uint32_t count = tfs_min(left, TFS_NM_RUN);
    const uint32_t bytes = (count * bits + 7) / 8;
    const uint8_t *at = take(cursor, bytes + count * size);
    if (!at) return NULL;
    uint32_t places = tfs_load(at, bytes);
    for (left -= count, at += bytes; count; --count, at += size, places >>= bits) {
      entry = put(entry, first + (places & (m - 1)), at, size);
      if (++slot == n) slot = 0, first += m;
    }
  }
  return entry;
}

static tfs_entry *ell(tfs_cursor *cursor, tfs_entry *entry, uint32_t size) {
  if (!cursor->row && !cursor->taken && !take(cursor, 4)) return NULL;
  cursor->total = tfs_load(tfs_stream(cursor->layer), 4);
  const uint32_t index = index_bytes(cursor->columns - 1);
  uint32_t count = claim(cursor, TFS_MAX_ENTRIES);
  const uint8_t *at = take(cursor, count * (index + size));
  if (!at) return NULL;
  for (; count; --count, at += index + size)
    entry = put(entry, tfs_load(at, index), at + index, size);
  return entry;
}

/* A row has no count: it ends at the first entry of a later row, or at the stream's end mark. */
static tfs_entry *coo(tfs_cursor *cursor, tfs_entry *entry, uint32_t size) {
  const uint32_t row_index = index_bytes(cursor->layer->rows);
  const uint32_t index = index_bytes(cursor->columns - 1);
  cursor->total = 1;
  for (uint32_t count = 0; count < TFS_MAX_ENTRIES; ++count) {
    if (row_index > cursor->readable) return NULL;
    const uint32_t row = tfs_load(cursor->at, row_index);
    if (row != cursor->row) {
      cursor->taken = cursor->total;
      return row > cursor->row && row <= cursor->layer->rows ? entry : NULL;
    }
    const uint8_t *at = take(cursor, row_index + index + size);
    if (!at) return NULL;
    entry = put(entry, tfs_load(at + row_index, index), at + row_index + index, size);
  }
  return entry;
}

static tfs_entry *nibbles(tfs_cursor *cursor, tfs_entry *entry) {
  const uint32_t first = cursor->taken;
  cursor->total = cursor->columns;
  const uint32_t count = claim(cursor, TFS_MAX_ENTRIES);
  const uint8_t *at = take(cursor, (count + 1) / 2);
  if (!at) return NULL;
  for (uint32_t i = 0; i < count; ++i) entry = put_value(entry, first + i, tfs_load_nibble(at, i));
  return entry;
}

/* The cursor stays at the row's mask until the row ends, and `position` counts nibbles from there. */
static tfs_entry *nibble_bitmap(tfs_cursor *cursor, tfs_entry *entry) {
  const uint32_t first = cursor->taken;
  uint32_t place = first ? cursor->position : (cursor->columns + 7) / 8 * 2;
  cursor->total = cursor->columns;
  if (place / 2 > cursor->readable) return NULL;
  uint32_t mask = tfs_load(cursor->at + first / 8, (claim(cursor, MASK_BITS) + 7) / 8);
  for (; mask; mask &= mask - 1, ++place) {
    if (place / 2 >= cursor->readable) return NULL;
    entry = put_value(entry, first + tfs_lowest_bit(mask), tfs_load_nibble(cursor->at, place));
  }
  cursor->position = place;
  if (cursor->taken == cursor->total) take(cursor, (place + 1) / 2);
  return entry;
}

static tfs_entry *nibble_csr4(tfs_cursor *cursor, tfs_entry *entry) {
  if (!begin_counted_row(cursor)) return NULL;
  uint32_t count = claim(cursor, TFS_MAX_ENTRIES), column = cursor->position - 1;
  const uint8_t *at = take(cursor, count);
  if (!at) return NULL;
  for (; count; --count, ++at)
    entry = put_value(entry, column += 1u + (*at >> 4), tfs_low_nibble(*at));
  cursor->position = column + 1;
  return entry;
}

/* Items are fours of entries. The padding in front is decoded too, since some loops multiply it. */
static tfs_entry *nibble_csr8(tfs_cursor *cursor, tfs_entry *entry) {
  const uint8_t *values = NULL;
  if (!cursor->taken) {
    if (!(values = take(cursor, 4))) return NULL;
    cursor->total = (tfs_load(values, 2) + 3) / 4;
    values += 2;
  }
  uint32_t fours = claim(cursor, TFS_MAX_ENTRIES / 4 - (cursor->total - cursor->taken) % 2);
  for (; fours; --fours, values += 2) {
    if (fours % 2 == 0 && !(values = take(cursor, 4))) return NULL;
    const uint8_t *steps = take(cursor, 4);
    if (!steps) return NULL;
    for (uint32_t i = 0; i < 4; ++i)
      entry = put_value(entry, cursor->position += steps[i], tfs_load_nibble(values, i));
  }
  return entry;
}

void tfs_open(tfs_cursor *cursor, const tfs_layer *layer, const uint8_t *at, uint32_t row) {
  cursor->layer = layer;
  cursor->at = at;
  cursor->readable = SIZE_MAX;
  cursor->row = row;
  cursor->columns = layer->columns;
  cursor->taken = cursor->position = 0;
}

static tfs_entry *decode(tfs_cursor *cursor, tfs_entry *entry) {
  const uint32_t size = tfs_weight_bytes(cursor->layer), scheme = cursor->layer->scheme;
  if (TFS_WITH(CSR4) && scheme == TFS_CSR4) return csr4(cursor, entry, size);
  if (TFS_WITH(CSR8) && scheme == TFS_CSR8) return csr8(cursor, entry, size);
  if (TFS_WITH(BITMAP) && scheme == TFS_BITMAP) return bitmap(cursor, entry, size);
  if (TFS_WITH(DENSE) && scheme == TFS_DENSE) return dense(cursor, entry, size);
  if (TFS_WITH(TAPS) && scheme == TFS_TAPS) return taps(cursor, entry, size);
  if (TFS_WITH(CSR16) && scheme == TFS_CSR16) return csr16(cursor, entry, size);
  if (TFS_WITH(BLOCK) && scheme == TFS_BLOCK) return block(cursor, entry, size);
  if (TFS_WITH(QUAD) && scheme == TFS_QUAD) return quad(cursor, entry, size);
  if (TFS_WITH(NM) && scheme == TFS_NM) return nm(cursor, entry, size);
  if (TFS_WITH(ELL) && scheme == TFS_ELL) return ell(cursor, entry, size);
  if (TFS_WITH(COO) && scheme == TFS_COO) return coo(cursor, entry, size);
  if (TFS_WITH(NIBBLES) && scheme == TFS_NIBBLES) return nibbles(cursor, entry);
  if (TFS_WITH(NIBBLE_BITMAP) && scheme == TFS_NIBBLE_BITMAP) return nibble_bitmap(cursor, entry);
  if (TFS_WITH(NIBBLE_CSR4) && scheme == TFS_NIBBLE_CSR4) return nibble_csr4(cursor, entry);
  if (TFS_WITH(NIBBLE_CSR8) && scheme == TFS_NIBBLE_CSR8) return nibble_csr8(cursor, entry);
  return NULL;
}

tfs_progress tfs_decode(tfs_cursor *cursor, tfs_entries *out) {
  const tfs_entry *end = decode(cursor, out->entry);
  if (!end) return TFS_DAMAGED;
  out->count = (uint32_t)(end - out->entry);
  if (cursor->taken < cursor->total) return TFS_ROW_GOES_ON;
  ++cursor->row;
  cursor->taken = cursor->position = 0;
  return TFS_ROW_DONE;
}
