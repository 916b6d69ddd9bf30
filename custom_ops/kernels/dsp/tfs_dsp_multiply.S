/* The general loop, tfs_tiling.multiply. TFS_MAX_ENTRIES products always fit a lane, so it is exact
 * for any row. */
#include "tfs_dsp_tile.h"

#if TFS_DSP && TFS_WITH(TILES)

.macro CLEAR sum
        mov     \sum, #0
.endm

/* int8 layers use only the low word of a tfs_sum. */
.macro MOVE_TO_SUM sum
        ldr     r2, [r3]
        add     r2, r2, \sum
        str     r2, [r3], #8
        CLEAR   \sum
.endm

/* Empties the accumulators into the sums at r3, and destroys r2 and r3. `add_lanes` is the entry
 * for accumulators that are already split. */
.macro SPILL name, add_lanes, words
        FUNCTION \name
        SPLIT_SUMS \words
        .global \add_lanes
        .thumb_func
\add_lanes:
        ALL_LANES \words, MOVE_TO_SUM
        bx      lr
        END_FUNCTION \name
.endm

        SPILL   tfs_dsp_spill8, tfs_dsp_add_lanes8, 4
        SPILL   tfs_dsp_spill4, tfs_dsp_add_lanes4, 2

/* `stream` walks the entries, and lr holds the tile. */
.macro MULTIPLY name, words
        FUNCTION \name
        ldr     r3, [stream], #4
        cmp     r3, #0
        it      eq
        bxeq    lr
        add     r3, stream, r3, lsl #3
        push    {r2-r11, lr}
        mov     lr, r1
        ALL_LANES \words, CLEAR
1:      ldr     column, [stream], #8
        add     column, lr, column, lsl #COLUMN_SHIFT(\words)
        ldr     weight, [stream, #-4]
        COLUMN  \words, 0, ldr r1, [sp, #4]
        cmp     stream, r1
        bne     1b
        ldr     r3, [sp]
        CALL    spill, \words
        pop     {r2-r11, pc}
        END_FUNCTION \name
.endm

        MULTIPLY tfs_dsp_multiply8, 4
        MULTIPLY tfs_dsp_multiply4, 2

#endif
