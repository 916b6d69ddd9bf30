/* Tile loops for blocks of any height: void (tfs_job *job, const block_line *line).
 *
 * Each row of a panel walks the same blocks, and takes its own line of each. During the walk
 * `stream` is at the end of the last block's line, so the next gap is BEHIND bytes on.
 */
#include "tfs_dsp_tile.h"

#if TFS_DSP && TFS_WITH(BLOCK_TILE)

#define PANEL SPARE(1) /* where it starts in the stream */
#define BEHIND SPARE(2)
#define LENGTH SPARE(3)
#define WIDTH SPARE(4)
#define UNIT SPARE(5)

/* Leaves the width in r4 and the unit in r5. */
.macro SETUP_BLOCKS
        ldm     lr, {r2-r5}
        add     lr, sp, #PANEL
        stm     lr, {stream, r2-r5}
.endm

/* Goes back to the panel's start, unless that was its last line. */
.macro NEXT_LINE
        ldr     r2, [sp, #BEHIND]
        ldr     r3, [sp, #WIDTH]
        ldr     r1, [sp, #PANEL]
        ldr     lr, [sp, #LENGTH]
        subs    r2, r2, r3
        ittte   lo
        addlo   r2, r2, lr
        sublo   r2, r2, #1
        strlo   stream, [sp, #PANEL]
        movhs   stream, r1
        str     r2, [sp, #BEHIND]
.endm

/* Blocks one or four wide, whose gaps count in that width. lr holds BEHIND. */
.macro FIRST_BLOCK offset
        ldr     lr, [sp, #BEHIND]
.endm

.macro OPEN_BLOCKS words, width
        sub     stream, stream, lr
        add     column, column, r2, lsl #COLUMN_SHIFT(\words) + \width / 2
.endm

.macro CLOSE_BLOCKS
        add     stream, stream, lr
.endm

.macro STEP_BLOCK left, words, items, width
        ldr     r3, [sp, #LENGTH]
        ldrb    r2, [stream, lr]
        add     stream, stream, r3
        add     column, column, r2, lsl #COLUMN_SHIFT(\words) + \width / 2
.irp columns, 4, 3, 2, 1
  .if \columns <= \width
        STEP_ADJACENT \columns, \words, (\width * (\items - \left + 1))
  .endif
.endr
.endm

.macro FIXED_WIDTH_TILE name, log_items, width
        COUNTED_TILE \name, 4, \log_items, \width, STEP_BLOCK, FIRST_BLOCK, OPEN_BLOCKS, \
                     SETUP_BLOCKS, CLOSE_BLOCKS, NEXT_LINE
.endm

        FIXED_WIDTH_TILE tfs_dsp_narrow_block_lines8, 4, 1
        FIXED_WIDTH_TILE tfs_dsp_word_block_lines8, 2, 4

/* 4x1 blocks, whose length is a constant. `stream` is at the end of the body's blocks, and lr is
 * BEHIND bytes before it. */
.macro OPEN_4X1 words, width
        ADD_COLUMNS \words, r2
        add     r3, r2, r2, lsl #2
        add     stream, stream, r3
        sub     lr, stream, lr
.endm

.macro STEP_4X1 left, words, items, width
        ldrb    r2, [stream, #-5 * \left]
        ADD_COLUMNS \words, r2
        ldrsb   weight, [lr, #4 - 5 * \left]
        COLUMN  \words, (4 * \words * (\items - \left))
.endm

        COUNTED_TILE tfs_dsp_block4x1_lines8, 4, 4, 1, STEP_4X1, FIRST_BLOCK, OPEN_4X1, \
                     SETUP_BLOCKS, end=NEXT_LINE

/* Any width up to MOST_WIDTH: each block jumps to that many last steps. lr counts the blocks left.
 * A wide row's blocks go by way of a test that spills the sums before every eighth. */
#define MOST_WIDTH 16
#define ENTRY SPARE(0)
#define WIDE_ENTRY STRIDE /* which a wide row does not use */

.macro ANY_WIDTH_TILE name, words
        FUNCTION \name
        TILE_ENTER (-4 * \words * MOST_WIDTH)
        SETUP_BLOCKS
        subs    r2, r4, r5
        ADD_COLUMNS \words, r2
        str     column, [sp, #TILE]
        lsls    r5, r5, #COLUMN_SHIFT(\words)
        str     r5, [sp, #UNIT]
        ADDRESS r3, .L\name\()_table
        ldr     r3, [r3, r4, lsl #2]
        ldr     r2, [sp, #FINISH]
        cmp     r2, #TFS_KEEP_SUMS
        ittt    eq
        streq   r3, [sp, #WIDE_ENTRY]
        adreq.w r3, .L\name\()_spill
        orreq   r3, r3, #1
        str     r3, [sp, #ENTRY]
        b       .L\name\()_start

.L\name\()_spill:
        lsls    r2, lr, #29
        bne     1f
        ldr     r3, [sp, #OUTPUT]
        push    {lr}
        CALL    spill, \words
        pop     {lr}
1:      ldr     pc, [sp, #WIDE_ENTRY]

        UNROLLED \name, MOST_WIDTH, 1, STEP_ADJACENT, \words, MOST_WIDTH
        ldr     r2, [sp, #BEHIND]
.L\name\()_block:
        ldr     r3, [sp, #LENGTH]
        ldr     r12, [sp, #UNIT]
        ldrb    r2, [stream, r2]
        subs    lr, lr, #1
        blo     .L\name\()_row_done
        add     stream, stream, r3
        adds    r2, r2, #1
        mla     column, r2, r12, column
        ldr     pc, [sp, #ENTRY]

.L\name\()_row_done:
        NEXT_LINE
        FINISH_ROW \name, \words
.L\name\()_start:
        LOAD_ROW_START
        ldr     r2, [sp, #BEHIND]
        ldrb    lr, [stream], #1
        SEED_SUMS \words
        cmp     lr, #255
        it      eq
        ldrheq  lr, [stream], #2
        subs    stream, stream, r2
        b       .L\name\()_block
        TILE_LEAVE \name, \words
        JUMP_TABLE \name, MOST_WIDTH
        END_FUNCTION \name
.endm

        ANY_WIDTH_TILE tfs_dsp_any_block_lines8, 4
        ANY_WIDTH_TILE tfs_dsp_any_block_lines4, 2

#endif
