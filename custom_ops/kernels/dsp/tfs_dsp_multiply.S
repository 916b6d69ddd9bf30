/* The general loop, tfs_tiling.multiply. TFS_MAX_ENTRIES products always fit a lane, so it is exact
 * for any row. */
#include "tfs_dsp_tile.h"

#if TFS_DSP

.macro CLEAR sum
        mov     \sum, #0
.endm

/* Adds to the 64-bit sum at r0, and moves on to the next. */
.macro ADD_TO_SUM sum
        ldrd    r2, r3, [r0]
        adds    r2, r2, \sum
        adc     r3, r3, \sum, asr #31
        stm     r0!, {r2, r3}
.endm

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
        SPLIT_SUMS \words
        pop     {r0, r1}
        ALL_LANES \words, ADD_TO_SUM
        pop     {r4-r11, pc}
        END_FUNCTION \name
.endm

        MULTIPLY tfs_dsp_multiply8, 4
        MULTIPLY tfs_dsp_multiply4, 2

#endif
