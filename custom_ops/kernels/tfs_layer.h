/* A layer as the kernels see it: its shape, its tables and weights, and the memory of one call. */
#ifndef TFS_LAYER_H_
#define TFS_LAYER_H_

#include "tfs.h"
#include "tfs_config.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tflm-sparse needs a little-endian core"
#endif

/* These mark bodies that are specialised by constant arguments, and frames that must not be merged
 * into their caller's. At -O0, inlining would only add up the frames. */
#if defined(__GNUC__) && TFS_OPTIMIZED
#define TFS_INLINE static inline __attribute__((always_inline))
#define TFS_OUT_OF_LINE __attribute__((noinline))
#else
#define TFS_INLINE static inline
#define TFS_OUT_OF_LINE
#endif

/* Stops the build unless a field lies where assembly looks for it. */
#define TFS_ASSERT_AT(type, field, offset) \
  typedef char type##_##field##_has_moved[offsetof(type, field) == (offset) ? 1 : -1]

/* The values of tfs_layer.scheme. */
enum {
  TFS_DENSE,
  TFS_TAPS,
  TFS_CSR4,
  TFS_CSR8,
  TFS_CSR16,
  TFS_BITMAP,
  TFS_BLOCK,
  TFS_NM,
  TFS_ELL,
  TFS_COO,
  TFS_CSC,
  TFS_QUAD,
  TFS_NIBBLES,
  TFS_NIBBLE_BITMAP,
  TFS_NIBBLE_CSR4,
  TFS_NIBBLE_CSR8,
  TFS_PAIRED, /* this and the next four are for one pixel, and have no decoder */
  TFS_WORD_CSR4,
  TFS_WORD_CSR8,
  TFS_WORD_QUAD,
  TFS_WORD_CSC,
  TFS_SCHEMES
};

enum {
  TFS_SLACK = 4,          /* readable bytes after the last weight */
  TFS_EXPONENT_BIAS = 32, /* the low byte of a row's scaler is this plus the exponent... */
  TFS_WIDE = 0x80,        /* ...with this bit set if the row is in the list of wide rows */
  TFS_LONG_COUNT = 255,   /* in place of a row's count: the count follows in two bytes */
  TFS_NM_RUN = 8,         /* entries whose places are stored together */
  TFS_CSC_PANEL = 64
};

/* An int8 row that the tuned loops cannot be proved exact on. The list ascends by row. */
typedef struct {
  uint32_t row;
  int32_t bias;
} tfs_wide_row;

/* One call's band of a layer. The fields that tfs_header has too mean the same, but the image is
 * cut down to the band, and may have no input lines at all. */
typedef struct {
  uint8_t kind, precision, scheme, flags;
  uint8_t stride_y, stride_x, dilation_y, dilation_x;
  uint16_t input_h, input_w, output_h, output_w;
  uint16_t kernel_h, kernel_w, pad_top, pad_left;
  uint16_t groups;
  uint8_t block_rows, block_columns;
  int8_t input_zero_point, output_zero_point, float_product_shift;
  uint32_t batches, channels, rows;
  tfs_limit min, max;
  uint32_t multiplier[2];
  uint32_t wide_rows;
  uint32_t columns, pixels; /* the weights' columns, and the output's pixels over all batches */
  const uint32_t *table; /* what follows the stored header */
  const uint8_t *input;  /* aligned to an element, as is the output */
  uint8_t *output;
  uint8_t *scratch; /* 4-byte aligned; any amount works, and more is faster */
  uint32_t scratch_bytes;
  tfs_product product;
} tfs_layer;

/* Fills in the whole layer, up to `table`. */
void tfs_layer_open(tfs_layer *layer, const tfs_header *header);

/* These fold to constants when the build has one type. */
static inline int tfs_is_float(const tfs_layer *layer) {
  return TFS_WITH(FLOAT32) && layer->precision == TFS_FLOAT32;
}

static inline int tfs_is_int16(const tfs_layer *layer) {
  return TFS_WITH(INT16X8) && layer->precision == TFS_INT16X8;
}

static inline int tfs_is_int8(const tfs_layer *layer) {
  return TFS_WITH(INT8) && !tfs_is_float(layer) && !tfs_is_int16(layer);
}

static inline uint32_t tfs_element_bytes(const tfs_layer *layer) {
  return tfs_is_float(layer) ? 4 : tfs_is_int16(layer) ? 2 : 1;
}

static inline uint32_t tfs_weight_bytes(const tfs_layer *layer) {
  return tfs_is_float(layer) ? 4 : 1;
}

/* Whether output pixel p reads input pixel p alone. */
static inline int tfs_is_pointwise(const tfs_layer *layer) {
  return (layer->kernel_h | layer->kernel_w | layer->stride_y | layer->stride_x) == 1 &&
         !(layer->pad_top | layer->pad_left) && layer->input_h == layer->output_h &&
         layer->input_w == layer->output_w;
}

/* A row's scaler is its bias word (two words for int16x8), then its multiplier if TFS_PER_ROW. */
static inline uint32_t tfs_scaler_words(const tfs_layer *layer) {
  return (tfs_is_int16(layer) ? 2u : 1u) + (layer->flags & TFS_PER_ROW);
}

static inline const uint32_t *tfs_scaler(const tfs_layer *layer, uint32_t row) {
  return layer->table + row * tfs_scaler_words(layer);
}

static inline const tfs_wide_row *tfs_wide_rows(const tfs_layer *layer) {
  return (const tfs_wide_row *)tfs_scaler(layer, layer->rows);
}

static inline const uint8_t *tfs_stream(const tfs_layer *layer) {
  return (const uint8_t *)(tfs_wide_rows(layer) + layer->wide_rows);
}

/* The columns that one step of a gap between blocks stands for: the greatest common divisor. */
static inline uint32_t tfs_block_unit(uint32_t columns, uint32_t width) {
  while (width) {
    const uint32_t rest = columns % width;
    columns = width;
    width = rest;
  }
  return columns;
}

static inline uint32_t tfs_min(uint32_t a, uint32_t b) { return a < b ? a : b; }

/* An unsigned little-endian field of up to 4 bytes, at any alignment. */
static inline uint32_t tfs_load(const uint8_t *at, uint32_t bytes) {
  uint32_t value = 0;
  while (bytes--) value = value << 8 | at[bytes];
  return value;
}

/* Four bytes at any alignment. Compilers make one load of this where they can. */
TFS_INLINE uint32_t tfs_load32(const uint8_t *at) {
  return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

/* A weight: its value, or the bits of a float. */
static inline int32_t tfs_load_weight(const uint8_t *at, uint32_t weight_bytes) {
  return weight_bytes == 1 ? (int8_t)*at : (int32_t)tfs_load(at, 4);
}

/* The signed four-bit value in the lowest bits. */
TFS_INLINE int32_t tfs_low_nibble(uint32_t bits) { return (int32_t)(bits << 28) >> 28; }

/* Value `i` of those that lie two to a byte. */
TFS_INLINE int32_t tfs_load_nibble(const uint8_t *at, uint32_t i) {
  return tfs_low_nibble((uint32_t)at[i / 2] >> i % 2 * 4);
}

static inline float tfs_as_float(int32_t bits) {
  tfs_limit word;
  word.i = bits;
  return word.f;
}

#endif
