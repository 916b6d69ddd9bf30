/* The tile loop for bitmaps. lr holds what is left of a mask, with its bits reversed, so that CLZ
 * gives the gap to the next weight. `column` starts one column before the mask's first. */
#include "tfs_dsp_tile.h"

#if TFS_DSP && TFS_WITH(BITMAP_TILE)

#define NEXT_MASK SPARE(0) /* `column` for the next mask */
#define LAST_MASK SPARE(1) /* and for a row's last, which may be shorter than a word: */
#define LAST_BITS SPARE(2)
#define LAST_UNUSED_BYTES SPARE(3)

.macro STEP_BITMAP words
        clz     r2, lr
        adds    r2, r2, #1
        ADD_COLUMNS \words, r2
        lsls    lr, lr, r2
        LOAD_COLUMN 0
        ldrsb   weight, [stream], #1
        MULTIPLY_COLUMN \words, 0
.endm

.macro BITMAP_TILE name, words
        FUNCTION \name
        TILE_ENTER (-4 * \words)
        sub     r2, r8, #1
        bic     r2, r2, #31
        ADD_COLUMNS \words, r2
        str     column, [sp, #LAST_MASK]
        SHORT_MASK r8, r2, r3
        strd    r2, r3, [sp, #LAST_BITS]
        b       .L\name\()_start

.L\name\()_row_done:
        subs    stream, stream, #4
        FINISH_ROW \name, \words
.L\name\()_start:
        LOAD_ROW_START
        SEED_SUMS \words
        str     column, [sp, #NEXT_MASK]
.L\name\()_mask:
        ldr     column, [sp, #NEXT_MASK]
        ldr     r3, [sp, #LAST_MASK]
        ldr     lr, [stream], #4
        rbit    lr, lr
        add     r2, column, #4 * \words * 32
        str     r2, [sp, #NEXT_MASK]
        cmp     column, r3
        bpl     .L\name\()_last_mask
        cmp     lr, #0
.L\name\()_weights:
.rept 8
        beq     .L\name\()_mask
        STEP_BITMAP \words
.endr
        b       .L\name\()_weights

.L\name\()_last_mask:
        bne     .L\name\()_row_done
        ldrd    r2, r3, [sp, #LAST_BITS]
        subs    stream, stream, r3
        ands    lr, lr, r2
        b       .L\name\()_weights
        TILE_LEAVE \name, \words
        END_FUNCTION \name
.endm

        BITMAP_TILE tfs_dsp_bitmap_tile8, 4
        BITMAP_TILE tfs_dsp_bitmap_tile4, 2

#endif
