/* The contract between the depthwise walk and its loop. Safe to include from assembly. */
#ifndef TFS_HELIUM_DEPTHWISE_H_
#define TFS_HELIUM_DEPTHWISE_H_

#define REGION_INPUT 0
#define REGION_SCALERS 12
#define REGION_COUNT 20
#define REGION_SCALER_STEP 24
#define REGION_CHANNEL_STEP 32
#define REGION_INPUT_ZERO_POINT 36
#define REGION_TAPS 40
#define REGION_OUTSIDE 48
#define REGION_LINES 52
#define REGION_PIXELS 56
#define REGION_INPUT_STEP 60
#define REGION_INPUT_SKIP 68
#define REGION_OUTPUT_ZERO_POINT 76

#ifndef __ASSEMBLER__

#include "../tfs_layer.h"

/* Offsets from the region's `input` and `weights`, for its first pixel. */
typedef struct {
  uint32_t input, weight;
} tfs_helium_tap;

/* A rectangle of output pixels whose windows have the same taps in the padding. The loop moves the
 * first six fields along, 16 rows at a time. */
typedef struct {
  const uint8_t *input;
  uint8_t *output;
  const uint8_t *weights;
  const uint32_t *scalers, *multipliers;
  uint32_t count;                        /* rows, at least one */
  uint32_t scaler_step, multiplier_step; /* in bytes */
  uint32_t channel_step;
  int32_t input_zero_point;
  /* Those within the image, then those outside it, then a spare one that the loop reads ahead. */
  const tfs_helium_tap *taps;
  uint32_t inside, outside;
  uint32_t lines, pixels;
  uint32_t input_step, output_step; /* from pixel to pixel */
  uint32_t input_skip, output_skip; /* from a line's end to the next line's start */
  int32_t output_zero_point;
} tfs_helium_region;

#if TFS_HELIUM
TFS_ASSERT_AT(tfs_helium_tap, input, 0);
TFS_ASSERT_AT(tfs_helium_tap, weight, 4);
TFS_ASSERT_AT(tfs_helium_region, input, REGION_INPUT);
TFS_ASSERT_AT(tfs_helium_region, output, REGION_INPUT + 4);
TFS_ASSERT_AT(tfs_helium_region, weights, REGION_INPUT + 8);
TFS_ASSERT_AT(tfs_helium_region, scalers, REGION_SCALERS);
TFS_ASSERT_AT(tfs_helium_region, multipliers, REGION_SCALERS + 4);
TFS_ASSERT_AT(tfs_helium_region, count, REGION_COUNT);
TFS_ASSERT_AT(tfs_helium_region, scaler_step, REGION_SCALER_STEP);
TFS_ASSERT_AT(tfs_helium_region, multiplier_step, REGION_SCALER_STEP + 4);
TFS_ASSERT_AT(tfs_helium_region, channel_step, REGION_CHANNEL_STEP);
TFS_ASSERT_AT(tfs_helium_region, input_zero_point, REGION_INPUT_ZERO_POINT);
TFS_ASSERT_AT(tfs_helium_region, taps, REGION_TAPS);
TFS_ASSERT_AT(tfs_helium_region, inside, REGION_TAPS + 4);
TFS_ASSERT_AT(tfs_helium_region, outside, REGION_OUTSIDE);
TFS_ASSERT_AT(tfs_helium_region, lines, REGION_LINES);
TFS_ASSERT_AT(tfs_helium_region, pixels, REGION_PIXELS);
TFS_ASSERT_AT(tfs_helium_region, input_step, REGION_INPUT_STEP);
TFS_ASSERT_AT(tfs_helium_region, output_step, REGION_INPUT_STEP + 4);
TFS_ASSERT_AT(tfs_helium_region, input_skip, REGION_INPUT_SKIP);
TFS_ASSERT_AT(tfs_helium_region, output_skip, REGION_INPUT_SKIP + 4);
TFS_ASSERT_AT(tfs_helium_region, output_zero_point, REGION_OUTPUT_ZERO_POINT);
#endif

void tfs_helium_depthwise_region(tfs_helium_region *region);

#endif
#endif
