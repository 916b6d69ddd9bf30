/* Kernels that compute Conv, depthwise and FullyConnected layers straight from packed weights.
 *
 * C99, no heap, no TFLM names. docs/packed-layout.md describes a packed layer, and tfs_record.h has
 * the functions that check and run it.
 */
#ifndef TFS_H_
#define TFS_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TFS_OP_NAME "TFLM_SPARSE"
#define TFS_MAGIC 0x5354 /* "TS" */
#define TFS_VERSION 1

/* Marks a function that runs once for a model, so that it is compiled for size. */
#ifdef __GNUC__
#define TFS_COLD __attribute__((cold))
#else
#define TFS_COLD
#endif

enum { TFS_FULLY_CONNECTED, TFS_CONV_2D, TFS_DEPTHWISE_CONV_2D };
enum { TFS_INT8, TFS_INT16X8, TFS_FLOAT32 };

/* The bits of tfs_header.flags. */
enum {
  TFS_PER_ROW = 1,          /* each row has its own multiplier */
  TFS_INT64_SUMS = 2,       /* int16x8 with TFLM's 64-bit rounding */
  TFS_SAME_PADDING = 4      /* for densify only */
};
enum { TFS_KNOWN_FLAGS = TFS_PER_ROW | TFS_INT64_SUMS | TFS_SAME_PADDING };

/* How the runtime multiplies the scales of a per-tensor FullyConnected layer. */
typedef enum { TFS_PRODUCT_DOUBLE, TFS_PRODUCT_FLOAT } tfs_product;

typedef union {
  int32_t i;
  float f;
} tfs_limit;

/* The first bytes of a packed tensor, little-endian. Activations are NHWC; a FullyConnected
 * layer is `batches` images of one pixel. */
typedef struct {
  uint16_t magic;
  uint8_t version;
  uint8_t kind;
  uint8_t precision;
  uint8_t scheme;
  uint8_t flags;
  uint8_t target;     /* what the converter tuned for; every core runs every layer */
  uint8_t activation; /* for densify only: the kernels clamp to min and max */
  int8_t input_zero_point, output_zero_point;
  int8_t float_product_shift; /* added to each row's exponent under TFS_PRODUCT_FLOAT */
  uint8_t stride_y, stride_x, dilation_y, dilation_x;
  uint16_t input_h, input_w, output_h, output_w;
  uint16_t kernel_h, kernel_w, pad_top, pad_left;
  uint16_t groups;
  uint8_t block_rows, block_columns; /* N and M for N:M; 0 and a stretch; or 1 and 1 */
  uint32_t batches;
  uint32_t channels; /* the input's channels, over all groups */
  uint32_t rows;     /* output channels */
  tfs_limit min, max;
  uint32_t multiplier[2]; /* by tfs_product, unless TFS_PER_ROW */
  uint32_t wide_rows;
  uint32_t scratch_bytes; /* the scratch to ask for, if the layer is an operator of its own */
} tfs_header;

#ifdef __cplusplus
}
#endif

#endif
