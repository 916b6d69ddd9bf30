/* Gives layers in CSC, ELL and COO the tile loops of CSR8, by writing them out in that scheme at
 * the front of the call's scratch. tflm_sparse/targets/loops/relist.py predicts the room it takes.
 *
 * Gaps are indices, which a call must not keep where it could overwrite them. So the scratch has to
 * lie apart from the output, and the rest of the call gets only what follows them.
 */
#include <string.h>

#include "tfs_drivers.h"

#if TFS_WITH(RELIST)

enum { LONGEST_GAP = 255, LONG_COUNT_BYTES = 3 };

typedef struct {
  const tfs_layer *layer;
  uint32_t *table;
  uint8_t *at;
  uint32_t spare; /* the entries that there is still room for, beside those that bridge gaps */
} list;

TFS_INLINE uint8_t *put(uint8_t *at, uint32_t gap, uint32_t weight, uint32_t size) {
  for (; gap > LONGEST_GAP; gap -= LONGEST_GAP + 1) {
    *at++ = LONGEST_GAP;
    for (uint32_t i = 0; i < size; ++i) *at++ = 0;
  }
  *at++ = (uint8_t)gap;
  for (uint32_t i = 0; i < size; ++i) *at++ = (uint8_t)(weight >> 8 * i);
  return at;
}

static uint8_t *put_count(uint8_t *at, uint32_t count) {
  *at++ = (uint8_t)tfs_min(count, TFS_LONG_COUNT);
  if (count >= TFS_LONG_COUNT) *at++ = (uint8_t)count, *at++ = (uint8_t)(count >> 8);
  return at;
}

/* An index of ELL or COO, of which this file takes those of one byte or two. */
TFS_INLINE uint32_t index_at(const uint8_t *at, uint32_t bytes) {
  return bytes == 1 ? at[0] : at[0] | (uint32_t)at[1] << 8;
}

/* Both listers return 0 if there is no room, or if a row's columns do not ascend. */
TFS_INLINE int list_rows(list *to, int is_coo) {
  const tfs_layer *const layer = to->layer;
  const uint32_t size = tfs_weight_bytes(layer), index = layer->columns > 256 ? 2 : 1;
  const uint32_t row_index = !is_coo ? 0 : layer->rows > 255 ? 2 : 1;
  const uint32_t length = row_index + index + size;
  const uint8_t *from = tfs_stream(layer) + (is_coo ? 0 : 4);
  const uint32_t row_bytes = is_coo ? 0 : tfs_load32(from - 4) * length;
  for (uint32_t row = 0, spare = to->spare; row < layer->rows; ++row, to->spare = spare) {
    const uint8_t *const end = from + row_bytes;
    uint8_t *const first = to->at + 1, *at = first;
    for (uint32_t next = 0; is_coo ? index_at(from, row_index) == row : from < end; from += length) {
      const uint32_t column = index_at(from + row_index, index);
      const uint32_t weight = tfs_load(from + row_index + index, size);
      if (!is_coo && !weight) break;
      if (column < next || !spare--) return 0;
      at = put(at, column - next, weight, size);
      next = column + 1;
    }
    if (!is_coo) from = end;
    const uint32_t bytes = (uint32_t)(at - first), count = bytes / (1 + size);
    if (count >= TFS_LONG_COUNT) memmove(to->at + LONG_COUNT_BYTES, first, bytes);
    to->at = put_count(to->at, count) + bytes;
  }
  return 1;
}

TFS_OUT_OF_LINE static int list_ell(list *to) { return list_rows(to, 0); }
TFS_OUT_OF_LINE static int list_coo(list *to) { return list_rows(to, 1); }

/* Folds the input's zero point into a row's bias, as CSR8 expects and CSC does not. */
static void fold_zero_point(const list *to, uint32_t row, const uint8_t *at, const uint8_t *end) {
  const tfs_layer *const layer = to->layer;
  uint32_t *const scaler = to->table + row * tfs_scaler_words(layer), sum = 0;
  for (; at < end; at += 2) sum += (uint32_t)(int8_t)at[1];
  sum *= (uint32_t)layer->input_zero_point;
  if (*scaler & TFS_WIDE)
    to->table[layer->rows * tfs_scaler_words(layer) + 2 * (*scaler >> 8) + 1] -= sum;
  else
    *scaler -= sum << 8;
}

/* Lists CSC. Each panel is read twice: to count its rows' entries, and to put them in place. */
TFS_OUT_OF_LINE static int list_columns(list *to) {
  const tfs_layer *const layer = to->layer;
  const uint32_t size = tfs_weight_bytes(layer), columns = layer->columns;
  const uint8_t *from = tfs_stream(layer);
  for (uint32_t top = 0; top < layer->rows; top += TFS_CSC_PANEL) {
    const uint32_t height = tfs_min(layer->rows - top, TFS_CSC_PANEL);
    uint16_t counts[TFS_CSC_PANEL], next[TFS_CSC_PANEL];
    uint8_t *ends[TFS_CSC_PANEL];
    const uint8_t *at = from;
    for (uint32_t row = 0; row < height; ++row) counts[row] = next[row] = 0;
    for (uint32_t column = 0; column < columns; ++column) {
      uint32_t count = *at++;
      if (count > to->spare) return 0;
      for (to->spare -= count; count; --count, at += 1 + size) {
        const uint32_t row = *at;
        if (column < next[row]) return 0;
        counts[row] = (uint16_t)(counts[row] + 1 + (column - next[row]) / (LONGEST_GAP + 1));
        next[row] = (uint16_t)(column + 1);
      }
    }
    for (uint32_t row = 0; row < height; next[row++] = 0) {
      ends[row] = put_count(to->at, counts[row]);
      to->at = ends[row] + counts[row] * (1 + size);
    }
    for (uint32_t column = 0; column < columns; ++column) {
      for (uint32_t count = *from++; count; --count, from += 1 + size) {
        const uint32_t row = *from;
        ends[row] = put(ends[row], column - next[row], tfs_load(from + 1, size), size);
        next[row] = (uint16_t)(column + 1);
      }
    }
    for (uint32_t row = 0; row < height && tfs_is_int8(layer); ++row)
      fold_zero_point(to, top + row, ends[row] - 2 * counts[row], ends[row]);
  }
  return 1;
}

static int scratch_meets_output(const tfs_layer *l) {
  const uintptr_t scratch = (uintptr_t)l->scratch, output = (uintptr_t)l->output;
  return scratch - output < l->pixels * l->rows * tfs_element_bytes(l) ||
         output - scratch < l->scratch_bytes;
}

void tfs_relist(tfs_layer *l) {
  if (!TFS_WITH(CSR8) || !TFS_CAN_RELIST || scratch_meets_output(l)) return;
  const uint32_t length = 1 + tfs_weight_bytes(l), room = l->scratch_bytes / 4 * 4;
  const uint32_t tables = (uint32_t)(tfs_stream(l) - (const uint8_t *)l->table);
  const uint32_t beside_entries = LONG_COUNT_BYTES + l->columns / (LONGEST_GAP + 1) * length;
  const uint64_t fixed = (uint64_t)l->rows * beside_entries + tables + TFS_SLACK;
  if (fixed > room) return;

  const uint32_t most = (room - (uint32_t)fixed) / length;
  list to = {l, (uint32_t *)(void *)l->scratch, l->scratch + tables, most};
  for (uint32_t i = 0; i < tables / 4; ++i) to.table[i] = l->table[i];
  if (!(TFS_WITH(CSC) && l->scheme == TFS_CSC && list_columns(&to)) &&
      !(TFS_WITH(ELL) && l->scheme == TFS_ELL && list_ell(&to)) &&
      !(TFS_WITH(COO) && l->scheme == TFS_COO && list_coo(&to)))
    return;
  const uint32_t taken = ((uint32_t)fixed + (most - to.spare) * length + 3) / 4 * 4;
  l->scheme = TFS_CSR8;
  l->table = to.table;
  l->scratch += taken, l->scratch_bytes -= taken;
}

#endif
