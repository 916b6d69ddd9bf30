/* Tile loops for CSR with 4-bit and 8-bit gaps. While a body runs, `stream` is already at its end.
 * Each step ends by taking the next entry's gap, through lr. */
#include "tfs_dsp_tile.h"

#if TFS_DSP && (TFS_WITH(CSR4_TILE) || TFS_WITH(CSR8_TILE))

#define OFFSET (4 * \words * (\items - \left))

.macro FIRST_GAP offset
        ldrb    lr, [stream, #\offset]
.endm

.macro STEP_8 left, words, items, width
        ldrsb   weight, [stream, #1 - 2 * \left]
.if \left == 1
        COLUMN  \words, OFFSET
.else
        COLUMN  \words, OFFSET, ldrb lr, [stream, #2 - 2 * \left]
        ADD_COLUMNS \words, lr
.endif
.endm

/* lr keeps the pair's byte of gaps from its first entry to its second. */
.macro STEP_4 left, words, items, width
.if \left % 2 == 0
        ldrsb   weight, [stream, #1 - 3 * \left / 2]
        COLUMN  \words, OFFSET
        and     lr, lr, #0xF0
  .if \words == 4
        add     column, column, lr
  .else
        add     column, column, lr, lsr #1
  .endif
.else
        ldrsb   weight, [stream, #2 - 3 * (\left + 1) / 2]
  .if \left == 1
        COLUMN  \words, OFFSET
  .else
        COLUMN  \words, OFFSET, ldrb lr, [stream, #-3 * (\left - 1) / 2]
        and     r2, lr, #15
        ADD_COLUMNS \words, r2
  .endif
.endif
.endm

/* Takes the first gap, in lr, and moves past the r2 entries that the body is about to run. */
.macro OPEN_8 words, width
        add     lr, lr, r2
        ADD_COLUMNS \words, lr
        add     stream, stream, r2, lsl #1
.endm

.macro OPEN_4 words, width
        and     r3, lr, #15
        add     r3, r3, r2
        ADD_COLUMNS \words, r3
        add     stream, stream, r2, lsl #1
        sub     stream, stream, r2, lsr #1
.endm

.macro WHOLE_8 words, items
        add     stream, stream, #2 * \items
        ADD_COLUMNS \words, lr
        add     column, column, #4 * \words * \items
.endm

.macro WHOLE_4 words, items
        and     r3, lr, #15
        add     stream, stream, #3 * \items / 2
        ADD_COLUMNS \words, r3
        add     column, column, #4 * \words * \items
.endm

#if TFS_WITH(CSR4_TILE)
        COUNTED_TILE tfs_dsp_csr4_tile8, 4, 4, 1, STEP_4, FIRST_GAP, OPEN_4, open_whole=WHOLE_4
        COUNTED_TILE tfs_dsp_csr4_tile4, 2, 4, 1, STEP_4, FIRST_GAP, OPEN_4, open_whole=WHOLE_4
#endif
#if TFS_WITH(CSR8_TILE)
        COUNTED_TILE tfs_dsp_csr8_tile8, 4, 4, 1, STEP_8, FIRST_GAP, OPEN_8, open_whole=WHOLE_8
        COUNTED_TILE tfs_dsp_csr8_tile4, 2, 4, 1, STEP_8, FIRST_GAP, OPEN_8, open_whole=WHOLE_8
#endif

#endif
