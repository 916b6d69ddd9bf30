/* The contract between the dense driver and its loops. Safe to include from assembly. */
#ifndef TFS_HELIUM_DENSE_H_
#define TFS_HELIUM_DENSE_H_

#define PRODUCT_WEIGHTS 0
#define PRODUCT_SCALERS 4
#define PRODUCT_MULTIPLIER 8
#define PRODUCT_OUTPUT 12
#define PRODUCT_ROWS 16
#define PRODUCT_COLUMNS 20
#define PRODUCT_WINDOWS 24
#define PRODUCT_WINDOW_STEP 28
#define PRODUCT_TRIPLES 32
#define PRODUCT_SUMS 36
#define PRODUCT_STRIDE 40
#define PRODUCT_ZERO_POINT 44
#define PRODUCT_MIN 48
#define PRODUCT_WIDE_BIASES 56
#define PRODUCT_WIDE_MULTIPLIER 60

#ifndef __ASSEMBLER__

#include "../tfs_layer.h"

/* Dense rows times the windows of some pixels. The loop moves the first five fields along. */
typedef struct {
  const int8_t *weights;
  const uint32_t *scalers;
  uint32_t multiplier; /* every row's, doubled; 0 if each scaler has its own */
  int8_t *output;      /* the first row's output in the first pixel */
  uint32_t rows;       /* at least one */
  uint32_t columns;
  const uint8_t *windows;
  uint32_t window_step;
  uint32_t triples;   /* the triples of pixels, at least one */
  int32_t (*sums)[4]; /* room for each pixel, and for one before the first */
  uint32_t stride;    /* bytes from one pixel's output to the next */
  int32_t zero_point, min, max;
  const int32_t *wide_biases; /* the first wide row's, or NULL if there is none */
  uint32_t wide_multiplier;   /* as `multiplier`, but this one may really be 0 */
  int32_t exponent_bias;      /* a scaler's code less its exponent */
} tfs_helium_product;

/* Computes the rows four at a time. */
void tfs_helium_dense_rows(tfs_helium_product *product);

typedef struct {
  uint32_t count, to_step, from_step;
} tfs_helium_steps;

/* A grid of equally long runs of bytes. No number is 0. */
typedef struct {
  uint8_t *to;
  const uint8_t *from;
  uint32_t bytes;
  tfs_helium_steps inner, outer;
} tfs_helium_runs;

#if TFS_HELIUM
TFS_ASSERT_AT(tfs_helium_product, weights, PRODUCT_WEIGHTS);
TFS_ASSERT_AT(tfs_helium_product, scalers, PRODUCT_SCALERS);
TFS_ASSERT_AT(tfs_helium_product, multiplier, PRODUCT_MULTIPLIER);
TFS_ASSERT_AT(tfs_helium_product, output, PRODUCT_OUTPUT);
TFS_ASSERT_AT(tfs_helium_product, rows, PRODUCT_ROWS);
TFS_ASSERT_AT(tfs_helium_product, columns, PRODUCT_COLUMNS);
TFS_ASSERT_AT(tfs_helium_product, windows, PRODUCT_WINDOWS);
TFS_ASSERT_AT(tfs_helium_product, window_step, PRODUCT_WINDOW_STEP);
TFS_ASSERT_AT(tfs_helium_product, triples, PRODUCT_TRIPLES);
TFS_ASSERT_AT(tfs_helium_product, sums, PRODUCT_SUMS);
TFS_ASSERT_AT(tfs_helium_product, stride, PRODUCT_STRIDE);
TFS_ASSERT_AT(tfs_helium_product, zero_point, PRODUCT_ZERO_POINT);
TFS_ASSERT_AT(tfs_helium_product, min, PRODUCT_MIN);
TFS_ASSERT_AT(tfs_helium_product, max, PRODUCT_MIN + 4);
TFS_ASSERT_AT(tfs_helium_product, wide_biases, PRODUCT_WIDE_BIASES);
TFS_ASSERT_AT(tfs_helium_product, wide_multiplier, PRODUCT_WIDE_MULTIPLIER);
TFS_ASSERT_AT(tfs_helium_product, exponent_bias, PRODUCT_WIDE_MULTIPLIER + 4);
TFS_ASSERT_AT(tfs_helium_runs, to, 0);
TFS_ASSERT_AT(tfs_helium_runs, from, 4);
TFS_ASSERT_AT(tfs_helium_runs, bytes, 8);
TFS_ASSERT_AT(tfs_helium_runs, inner, 12);
TFS_ASSERT_AT(tfs_helium_runs, outer, 24);
TFS_ASSERT_AT(tfs_helium_steps, count, 0);
TFS_ASSERT_AT(tfs_helium_steps, to_step, 4);
TFS_ASSERT_AT(tfs_helium_steps, from_step, 8);
#endif

void tfs_helium_copy_runs(const tfs_helium_runs *runs);

/* Writes the values of one or more rows into zeroed `weights`, and returns the next row's start. */
const uint8_t *tfs_helium_expand_bitmap(const uint8_t *stream, int8_t *weights, uint32_t rows,
                                        uint32_t columns);

/* Writes out dense four-bit rows, and returns the next row's start. `weights` needs no zeros. */
const uint8_t *tfs_helium_expand_nibbles(const uint8_t *stream, int8_t *weights, uint32_t rows,
                                         uint32_t columns);

#endif
#endif
