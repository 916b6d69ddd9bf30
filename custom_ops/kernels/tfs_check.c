/* The validator. Models reach devices over the air, so whatever passes here must be safe to run. */
#include "tfs_loops.h"
#include "tfs_record.h"
#include "tfs_slabs.h"

#define MAX_ELEMENTS (UINT32_C(1) << 28)
#define MAX_COLUMNS (UINT32_C(1) << 24)

#define REQUIRE(name, needed) \
  if (!TFS_WITH(name) && (needed)) return "this build leaves out TFS_WITH_" #name
#define REQUIRE_TYPE(name) REQUIRE(name, layer->precision == TFS_##name)
#define REQUIRE_SCHEME(name) REQUIRE(name, layer->scheme == TFS_##name)

#define HAS(name) (TFS_WITH(name) && layer->scheme == TFS_##name)

TFS_INLINE int has_slabs(const tfs_layer *layer) {
  return HAS(WORD_CSR4) || HAS(WORD_CSR8) || HAS(WORD_QUAD) || HAS(WORD_CSC);
}

TFS_INLINE int is_for_one_pixel(const tfs_layer *layer) { return HAS(PAIRED) || has_slabs(layer); }

static const char *check_build(const tfs_layer *layer) {
  const tfs_layer *const l = layer; /* as the table of loops names it */
  if (layer->kind > TFS_DEPTHWISE_CONV_2D || layer->precision > TFS_FLOAT32 ||
      layer->scheme >= TFS_SCHEMES || (tfs_is_float(layer) && TFS_HAS_NIBBLES))
    return "unknown operator, type or format";
  if (layer->flags & ~TFS_KNOWN_FLAGS) return "unknown flags; update the kernels";
  REQUIRE(DEPTHWISE, TFS_IS_DEPTHWISE);
  REQUIRE(DEPTHWISE_SPARSE, TFS_IS_DEPTHWISE && layer->scheme != TFS_TAPS &&
                                layer->scheme != TFS_CSC &&
                                layer->columns * tfs_weight_bytes(layer) <= TFS_EXPANDED_BYTES);
  REQUIRE(TILES, !tfs_is_pointwise(layer));
  REQUIRE_TYPE(INT8);
  REQUIRE_TYPE(INT16X8);
  REQUIRE_TYPE(FLOAT32);
  REQUIRE_SCHEME(DENSE);
  REQUIRE_SCHEME(TAPS);
  REQUIRE_SCHEME(CSR4);
  REQUIRE_SCHEME(CSR8);
  REQUIRE_SCHEME(CSR16);
  REQUIRE_SCHEME(BITMAP);
  REQUIRE_SCHEME(BLOCK);
  REQUIRE_SCHEME(NM);
  REQUIRE_SCHEME(ELL);
  REQUIRE_SCHEME(COO);
  REQUIRE_SCHEME(CSC);
  REQUIRE_SCHEME(QUAD);
  REQUIRE_SCHEME(NIBBLES);
  REQUIRE_SCHEME(NIBBLE_BITMAP);
  REQUIRE_SCHEME(NIBBLE_CSR4);
  REQUIRE_SCHEME(NIBBLE_CSR8);
  REQUIRE_SCHEME(PAIRED);
  REQUIRE_SCHEME(WORD_CSR4);
  REQUIRE_SCHEME(WORD_CSR8);
  REQUIRE_SCHEME(WORD_QUAD);
  REQUIRE_SCHEME(WORD_CSC);
  REQUIRE(ONE_PIXEL, is_for_one_pixel(layer));
  if (!TFS_HAS_TILE_DRIVER && layer->scheme != TFS_DENSE &&
      (layer->scheme != TFS_TAPS || layer->kind != TFS_DEPTHWISE_CONV_2D))
    return "this build runs only dense layers; export the model again";
  return NULL;
}

/* Whether a * b * c is from 1 to `most`. */
static int within(uint32_t a, uint32_t b, uint32_t c, uint32_t most) {
  return a && b && c && a <= most / b / c;
}

static int shape_is_sound(const tfs_layer *l) {
  return l->stride_y && l->stride_x && l->dilation_y && l->dilation_x && l->groups &&
         l->channels % l->groups == 0 && l->rows % l->groups == 0 &&
         (l->kind != TFS_FULLY_CONNECTED ||
          (l->input_h | l->input_w | l->output_h | l->output_w) == 1) &&
         (l->kind != TFS_DEPTHWISE_CONV_2D || l->groups == l->channels) &&
         (!is_for_one_pixel(l) ||
          (l->precision == TFS_INT8 && l->kind != TFS_DEPTHWISE_CONV_2D && TFS_IS_ONE_WINDOW)) &&
         within(l->batches, (uint32_t)l->input_h * l->input_w, l->channels, MAX_ELEMENTS) &&
         within(l->batches, (uint32_t)l->output_h * l->output_w, l->rows, MAX_ELEMENTS) &&
         within(l->channels / l->groups, l->kernel_h, l->kernel_w, MAX_COLUMNS) &&
         within(l->rows, l->columns, 1, MAX_ELEMENTS);
}

static int block_is_sound(const tfs_layer *layer) {
  const uint32_t rows = layer->block_rows, columns = layer->block_columns;
  if (TFS_WITH(BLOCK) && layer->scheme == TFS_BLOCK)
    return rows && columns && columns <= TFS_MAX_ENTRIES;
  if (TFS_WITH(NM) && layer->scheme == TFS_NM)
    return rows && rows <= columns && columns >= 2 && columns <= 16 && !(columns & (columns - 1));
  return 1;
}

static int exponent_is_sound(const tfs_layer *layer, int32_t exponent) {
  return exponent >= -31 && exponent <= (layer->flags & TFS_INT64_SUMS ? 7 : 30);
}

static int tables_are_sound(const tfs_layer *layer) {
  const int32_t largest = tfs_is_int8(layer) ? INT8_MAX : INT16_MAX;
  uint32_t wide = 0;
  if (tfs_is_float(layer)) return !layer->wide_rows;
  if (layer->min.i < -largest - 1 || layer->min.i > layer->max.i || layer->max.i > largest)
    return 0;
  if (tfs_is_int16(layer) ? layer->wide_rows || layer->input_zero_point
                          : layer->flags & TFS_INT64_SUMS)
    return 0;
  for (uint32_t row = 0; row < layer->rows; ++row) {
    const uint32_t word = *tfs_scaler(layer, row);
    const int32_t exponent = (int32_t)(word & (TFS_WIDE - 1)) - TFS_EXPONENT_BIAS;
    if (!exponent_is_sound(layer, exponent) ||
        !exponent_is_sound(layer, exponent + layer->float_product_shift))
      return 0;
    if (word & TFS_WIDE) {
      if (word >> 8 != wide || wide == layer->wide_rows || tfs_wide_rows(layer)[wide++].row != row)
        return 0;
    } else if (tfs_is_int8(layer) && exponent > -2) {
      return 0; /* the tuned loops shift right by two or more */
    }
  }
  return wide == layer->wide_rows;
}

static int rows_are_sound(const tfs_layer *layer, size_t bytes) {
  tfs_cursor cursor;
  tfs_entries entries;
  tfs_open(&cursor, layer, tfs_stream(layer), 0);
  cursor.readable = bytes;
  while (cursor.row < layer->rows) {
    if (tfs_decode(&cursor, &entries) == TFS_DAMAGED) return 0;
    for (uint32_t i = 0; i < entries.count; ++i)
      if (entries.entry[i].column >= cursor.columns) return 0;
  }
  return 1;
}

static int columns_are_sound(const tfs_layer *layer, size_t bytes) {
  const uint8_t *stream = tfs_stream(layer);
  const uint32_t length = 1 + tfs_weight_bytes(layer);
  size_t at = 0;
  for (uint32_t top = 0; top < layer->rows; top += TFS_CSC_PANEL) {
    const uint32_t height = tfs_min(layer->rows - top, TFS_CSC_PANEL);
    for (uint32_t columns = layer->columns; columns; --columns) {
      if (at == bytes) return 0;
      uint32_t count = stream[at++];
      if (count > height || count * length > bytes - at) return 0;
      for (; count; --count, at += length)
        if (stream[at] >= height) return 0;
    }
  }
  return 1;
}

static int slabs_are_sound(const tfs_layer *layer, size_t bytes) {
  const uint8_t *at = tfs_stream(layer), *const end = at + bytes;
  const uint32_t scheme = HAS(WORD_CSC)    ? TFS_WORD_CSC
                          : HAS(WORD_QUAD) ? TFS_WORD_QUAD
                          : HAS(WORD_CSR8) ? TFS_WORD_CSR8
                                           : TFS_WORD_CSR4;
  for (uint32_t top = 0; at && top < layer->rows; top += tfs_slab_rows(scheme)) {
    const uint32_t rows = tfs_min(layer->rows - top, tfs_slab_rows(scheme));
    at = tfs_slabs_walk(scheme, 1, layer, rows, at, end, NULL, NULL);
  }
  return at != NULL;
}

static int weights_are_sound(const tfs_layer *layer, size_t bytes) {
  if (HAS(PAIRED)) return layer->rows * layer->columns <= bytes;
  if (has_slabs(layer)) return slabs_are_sound(layer, bytes);
  return HAS(CSC) ? columns_are_sound(layer, bytes) : rows_are_sound(layer, bytes);
}

const char *tfs_layer_check(const void *record, size_t bytes) {
  const tfs_header *header = (const tfs_header *)record;
  tfs_layer opened, *const layer = &opened;
  const char *problem;
  if ((uintptr_t)record % 4) return "the model is not aligned; place it on a 16-byte boundary";
  if (bytes < sizeof *header + TFS_SLACK || header->magic != TFS_MAGIC) return "not a packed layer";
  if (header->version != TFS_VERSION) return "unknown packed format version; update the kernels";
  tfs_layer_open(layer, header);
  if ((problem = check_build(layer))) return problem;
  if (!shape_is_sound(layer) || !block_is_sound(layer) || header->scratch_bytes > MAX_ELEMENTS)
    return "impossible shape";

  const uint64_t tables = (uint64_t)layer->rows * 4 * tfs_scaler_words(layer) +
                          (uint64_t)layer->wide_rows * sizeof(tfs_wide_row);
  bytes -= sizeof *header + TFS_SLACK;
  if (tables > bytes || !tables_are_sound(layer)) return "damaged bias or scale tables";
  bytes -= (size_t)tables;
  if (!weights_are_sound(layer, bytes))
    return "damaged weights: cut short, or an index out of range";
  return NULL;
}
