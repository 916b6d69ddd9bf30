/* Tile loops for N:M, where N is 1 or 2. They take a run of eight entries at a time.
 *
 * lr is at the run's first column. No register is left for the run's places, so each step ends by
 * loading them into `column` again.
 */
#include "tfs_dsp_tile.h"

#if TFS_DSP && TFS_WITH(NM_TILE)

#define RUNS_END SPARE(0) /* lr after a row's whole runs... */
#define ROW_END SPARE(1)  /* ...and after a short last one, which has: */
#define PLACE_BYTES SPARE(2)
#define PLACES SPARE(3)

#define GROUP_BYTES (4 * \words << \bits)

.macro STEP_NM words, n, bits, entry
        ubfx    column, column, #\bits * \entry, #\bits
        add     column, lr, column, lsl #COLUMN_SHIFT(\words)
        ldrsb   weight, [stream, #\bits + \entry]
.if \entry < 7
        COLUMN  \words, (\entry / \n * GROUP_BYTES), ldr column, [stream]
.else
        COLUMN  \words, (\entry / \n * GROUP_BYTES), ldr column, [stream, #\bits + 8]!
.endif
.endm

/* M is 2^bits. */
.macro NM_TILE name, words, n, bits
        FUNCTION \name
        TILE_ENTER
        add     r2, r8, #(1 << \bits) - 1
        lsrs    r2, r2, #\bits          /* groups in a row */
        and     r3, r2, #8 / \n - 1     /* and in its short run */
        subs    r4, r2, r3
        add     r4, column, r4, lsl #COLUMN_SHIFT(\words) + \bits
        add     r5, column, r2, lsl #COLUMN_SHIFT(\words) + \bits
        strd    r4, r5, [sp, #RUNS_END]
        movs    r2, #\n * \bits
        movs    r4, #7
        mla     r3, r3, r2, r4
        lsrs    r3, r3, #3
        str     r3, [sp, #PLACE_BYTES]
        b       .L\name\()_start

.L\name\()_run:
.irp entry, 0, 1, 2, 3, 4, 5, 6, 7
        STEP_NM \words, \n, \bits, \entry
.endr
        add     lr, lr, #8 / \n * GROUP_BYTES
        ldr     r2, [sp, #RUNS_END]
        ldr     r3, [sp, #PLACE_BYTES]
        cmp     lr, r2
        bne     .L\name\()_run
        cmp     r3, #0
        bne     .L\name\()_short_run
.L\name\()_row_done:
        FINISH_ROW \name, \words
.L\name\()_start:
        LOAD_ROW_START
        ldr     r2, [sp, #RUNS_END]
        mov     lr, column
        ldr     column, [stream]
        SEED_SUMS \words
        cmp     lr, r2
        bne     .L\name\()_run

        ldr     r3, [sp, #PLACE_BYTES]
.L\name\()_short_run:
        add     stream, stream, r3
1:
.rept \n
        lsrs    r2, column, #\bits
        str     r2, [sp, #PLACES]
        and     column, column, #(1 << \bits) - 1
        add     column, lr, column, lsl #COLUMN_SHIFT(\words)
        LOAD_COLUMN 0
        ldrsb   weight, [stream], #1
        MULTIPLY_COLUMN \words, 0, ldr column, [sp, #PLACES]
.endr
        add     lr, lr, #GROUP_BYTES
        ldr     r2, [sp, #ROW_END]
        cmp     lr, r2
        bne     1b
        b       .L\name\()_row_done
        TILE_LEAVE \name, \words
        END_FUNCTION \name
.endm

        NM_TILE tfs_dsp_2of4_tile8, 4, 2, 2
        NM_TILE tfs_dsp_2of4_tile4, 2, 2, 2
        NM_TILE tfs_dsp_1of4_tile8, 4, 1, 2
        NM_TILE tfs_dsp_1of4_tile4, 2, 1, 2
        NM_TILE tfs_dsp_1of8_tile8, 4, 1, 3
        NM_TILE tfs_dsp_1of8_tile4, 2, 1, 3

#endif
