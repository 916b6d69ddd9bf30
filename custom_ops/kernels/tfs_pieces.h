/* The contract between the piece driver, which runs dense int16x8 and float32 layers, and its
 * loops. Safe to include from assembly.
 *
 * A piece is some columns of the windows of a few pixels, its lanes. They lie a unit at a time: so
 * many columns of the first lane, then the same of the next. A ragged last unit ends in zeros. For
 * int16x8, the table of loops gives TFS_PIECE_INT16_LANES and TFS_PIECE_INT16_UNIT. A float32 piece
 * has four lanes, and units of one column. Each type also has a loop for pieces of one lane.
 */
#ifndef TFS_PIECES_H_
#define TFS_PIECES_H_

#define TFS_PIECE_WEIGHTS 0
#define TFS_PIECE_INPUTS 4
#define TFS_PIECE_COLUMNS 8
#define TFS_PIECE_ROW_BYTES 12
#define TFS_PIECE_SUMS 16
#define TFS_PIECE_ROWS 20

/* The bytes from one lane's sums to the next. */
#define TFS_PIECE_LANE_BYTES 64

#ifndef __ASSEMBLER__

#include "tfs_sums.h"

enum { TFS_PIECE_PASS = 4 };

/* Dense rows times a piece. */
typedef struct {
  const uint8_t *weights; /* the first row's first; TFS_SLACK bytes follow any row's last */
  const void *inputs;     /* 4-byte aligned */
  uint32_t columns;       /* at least one */
  uint32_t row_bytes;     /* may be 0 */
  tfs_sums *sums;         /* the sums to add to */
  uint32_t rows;          /* a multiple of TFS_PIECE_PASS, and not 0 */
} tfs_piece;

#if UINTPTR_MAX == UINT32_MAX
TFS_ASSERT_AT(tfs_piece, weights, TFS_PIECE_WEIGHTS);
TFS_ASSERT_AT(tfs_piece, inputs, TFS_PIECE_INPUTS);
TFS_ASSERT_AT(tfs_piece, columns, TFS_PIECE_COLUMNS);
TFS_ASSERT_AT(tfs_piece, row_bytes, TFS_PIECE_ROW_BYTES);
TFS_ASSERT_AT(tfs_piece, sums, TFS_PIECE_SUMS);
TFS_ASSERT_AT(tfs_piece, rows, TFS_PIECE_ROWS);
#endif
typedef char tfs_lanes_have_moved[4 * TFS_SUM_ROWS == TFS_PIECE_LANE_BYTES ? 1 : -1];

typedef void tfs_piece_loop(const tfs_piece *piece);

/* An instruction set may name its own loops for a type, for several lanes and for one. */
#ifndef TFS_HOOK_INT16_PIECE
#define TFS_PORTABLE_INT16_PIECES
#define TFS_HOOK_INT16_PIECE tfs_portable_int16_piece
#define TFS_HOOK_INT16_PIXEL tfs_portable_int16_pixel
#endif
#ifndef TFS_HOOK_FLOAT_PIECE
#define TFS_PORTABLE_FLOAT_PIECES
#define TFS_HOOK_FLOAT_PIECE tfs_portable_float_piece
#define TFS_HOOK_FLOAT_PIXEL tfs_portable_float_pixel
#endif
tfs_piece_loop TFS_HOOK_INT16_PIECE, TFS_HOOK_INT16_PIXEL, TFS_HOOK_FLOAT_PIECE,
    TFS_HOOK_FLOAT_PIXEL;

#endif
#endif
