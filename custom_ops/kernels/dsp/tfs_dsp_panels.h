/* The contract between the panel driver and its loops. Safe to include from assembly.
 *
 * A word holds two int8 values as v0 + v1 * 2^21, so the 64-bit product of two words has three
 * fields. Two such products give all six sums of three pixels and two rows:
 *
 *     (x0, x1) * (w0, w1) = x0 w0 | x0 w1 + x1 w0 | x1 w1
 *     (x1, x2) * (w0, w1) = x1 w0 | x1 w1 + x2 w0 | x2 w1
 *
 * One SMLAL is therefore three multiply-accumulates. A column of a strip is those two words of
 * pixels, and a column of a panel is two words for four rows.
 */
#ifndef TFS_DSP_PANELS_H_
#define TFS_DSP_PANELS_H_

#define TFS_DSP_PANELS                                               \
  (TFS_DSP && (TFS_WITH(DENSE_PANELS) || TFS_WITH(BITMAP_PANELS) || \
               TFS_WITH(NIBBLES_PANELS) || TFS_WITH(NIBBLE_BITMAP_PANELS)))

#define FIELD_BITS 21
#define COLUMN_BYTES 8
#define BODY_COLUMNS 16
#define PANEL_END_BYTES 52 /* the size of the tfs_panel_end that follows a panel's columns */

/* The values of tfs_panel_job.finish. */
#define PANEL_RECTIFIED 0 /* the zero point is -128, so negative results need no rounding */
#define PANEL_SIGNED 1
#define PANEL_GENERAL 2 /* for rows of several stretches, large scales, or fewer than four rows */

#ifndef __ASSEMBLER__

#include "../tfs_layer.h"

typedef struct {
  uint32_t bias;       /* less 2^20 for each stretch, which keeps the fields positive */
  uint32_t multiplier; /* doubled */
  uint32_t scale;      /* 2^(32 + exponent), or if that is not below 2^31, -2 - exponent */
} tfs_panel_scale;

typedef struct {
  tfs_panel_scale rows[4];
  uint32_t finish; /* PANEL_GENERAL if it has a large scale, or else 0 */
} tfs_panel_end;

/* Steps of three pixels, whose windows are evenly spaced in the tile. */
typedef struct {
  const uint8_t *tile, *tile_end; /* the first step's window, and what would be the next one's */
  uint8_t *output;                /* the first pixel's output in row 0 */
  uint32_t lane_offsets[2];       /* from there to the other two pixels' */
} tfs_strip;

/* Some panels to multiply strips by. Assembly loads a strip's fields and then these, in order. */
typedef struct {
  const uint8_t *panels;
  uint32_t row, rows; /* a last panel of fewer than four steps back, if there are four in all */
  uint32_t row_bytes; /* the size of a panel's columns */
  uint32_t stretch_bytes;
  uint32_t tile_step, output_step;
  int32_t zero_point;
  uint32_t finish;
} tfs_panel_job;

typedef struct {
  uint32_t count, from_step, to_step;
} tfs_spread_steps;

/* A grid of runs of adjacent columns, each from several sources. No count is 0. Assembly loads the
 * fields in this order. */
typedef struct {
  uint8_t *to;
  const uint8_t *from;
  uint32_t columns;
  tfs_spread_steps inner;
  uint32_t offsets[3]; /* from the first source to each other one */
  tfs_spread_steps outer;
} tfs_spread_job;

void tfs_dsp_multiply_panels(const tfs_strip *strip, const tfs_panel_job *job);
void tfs_dsp_spread_pixels(const tfs_spread_job *job);
void tfs_dsp_spread_rows(const tfs_spread_job *job);

/* Spreads `count` columns, from `column` on, of the four-bit row at `from` and of three more. */
void tfs_dsp_spread_nibbles(uint32_t *to, const uint8_t *from, const uint32_t *offsets,
                            uint32_t column, uint32_t count);

#if TFS_DSP
TFS_ASSERT_AT(tfs_strip, lane_offsets, 12);
TFS_ASSERT_AT(tfs_panel_job, finish, 32);
TFS_ASSERT_AT(tfs_panel_end, finish, PANEL_END_BYTES - 4);
TFS_ASSERT_AT(tfs_spread_job, outer, 36);
#endif

#endif
#endif
