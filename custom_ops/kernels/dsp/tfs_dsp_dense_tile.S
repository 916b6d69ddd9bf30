/* The tile loop for dense weights. Every row enters the body at the same step, for its first 1 to
 * ITEMS columns, and takes the rest as whole bodies. lr counts the columns left. */
#include "tfs_dsp_tile.h"

#if TFS_DSP && TFS_WITH(DENSE_SMALL_TILE)

#define ITEMS 16

#define FIRST_PART SPARE(0)
#define ENTRY SPARE(1)
#define COLUMNS SPARE(2)

.macro DENSE_TILE name, words
        FUNCTION \name
        TILE_ENTER (-4 * \words * ITEMS)
        sub     r2, r8, #1
        and     r2, r2, #ITEMS - 1
        adds    r2, r2, #1
        ADDRESS r3, .L\name\()_table
        ldr     r3, [r3, r2, lsl #2]
        ADD_COLUMNS \words, r2
        str     column, [sp, #TILE]
        strd    r2, r3, [sp, #FIRST_PART]
        str     r8, [sp, #COLUMNS]
        b       .L\name\()_start
1:      adds    stream, stream, #ITEMS
        add     column, column, #4 * \words * ITEMS
        UNROLLED \name, ITEMS, 1, STEP_ADJACENT, \words, ITEMS
        subs    lr, lr, #ITEMS
        bgt     1b
        FINISH_ROW \name, \words
.L\name\()_start:
        LOAD_ROW_START
        ldr     r2, [sp, #FIRST_PART]
        ldr     lr, [sp, #COLUMNS]
        add     stream, stream, r2
        SEED_SUMS \words
        ldr     pc, [sp, #ENTRY]
        TILE_LEAVE \name, \words
        JUMP_TABLE \name, ITEMS
        END_FUNCTION \name
.endm

        DENSE_TILE tfs_dsp_dense_tile8, 4
        DENSE_TILE tfs_dsp_dense_tile4, 2

#endif
