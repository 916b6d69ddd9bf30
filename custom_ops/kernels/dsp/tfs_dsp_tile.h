/* Assembly macros that every DSP tile loop is built from.
 *
 * A tile word holds two pixels' inputs as x0 + x1 * 2^23, so one SMLAL by a weight is two
 * multiply-accumulates, and a 64-bit accumulator holds two sums, 23 bits apart. A column is `words`
 * such words: 4 for eight lanes, 2 for four.
 *
 * Loads come in bursts, since on Cortex-M4 each load after the first takes one cycle, not two.
 *
 * A loop has this shape, and supplies only the steps from one column to the next:
 *
 *         TILE_ENTER
 *         b       start
 * body:   COLUMN...
 *         FINISH_ROW
 * start:  LOAD_ROW_START; SEED_SUMS; jump into the body
 *         TILE_LEAVE
 *
 * For a wide row, tfs_dsp_wide_row() passes TFS_KEEP_SUMS and a scaler of zeros, which
 * leaves the sums as they are. The loop then adds them to the tfs_sum array at job->output.
 */
#ifndef TFS_DSP_TILE_H_
#define TFS_DSP_TILE_H_

#include "tfs_dsp_loop.h"

#if TFS_DSP

/* r4 to r11 are the accumulators, low word first; r2 and r3 hold tile words; lr is the format's. */
stream  .req    r0
column  .req    r1
weight  .req    r12

#define LANE_BITS 23

/* The stack frame. */
#define TILE 0
#define OUTPUT 4
#define STRIDE 8
#define SCALER 12
#define LAST_SCALER 16
#define ZERO_POINT 20
#define BOTH_LANES 24 /* 1 + 2^23 */
#define FINISH 28
#define LOW 32 /* these two only if TFS_CLAMPS_STORES */
#define TOP 36 /* 255 less the highest output */
#define SPARE(n) (32 + 8 * TFS_CLAMPS_STORES + 4 * (n)) /* SPARES words for the format */
#ifndef SPARES
#define SPARES 6
#endif
#define JOB SPARE(SPARES)

/* The tile's bytes in a column are 2^COLUMN_SHIFT. */
#define COLUMN_SHIFT(words) (2 + words / 2)

/* Starts a loop. Leaves the tile's address plus `lead` in r1, the first row's bias word in r12, the
 * number of columns in r8, and the function's second argument in lr. */
.macro TILE_ENTER lead=0
        push    {r0, r4-r11, lr}
        mov     lr, r1
        ldr     r8, [r0, #TFS_JOB_COLUMNS]
        ldr     r9, [r0, #TFS_JOB_FINISH]
#if TFS_CLAMPS_STORES
        ldr     r10, [r0, #TFS_JOB_LOW]
        ldr     r11, [r0, #TFS_JOB_HIGH]
        rsb     r11, r11, #255
#endif
        ldm     r0, {r0-r6}
        add     r1, r1, #\lead
        add     r5, r4, r5, lsl #3
        mov     r7, #1 << LANE_BITS
        adds    r7, r7, #1
        sub     sp, sp, #4 * SPARES
#if TFS_CLAMPS_STORES
        push    {r1-r7, r9-r11}
#else
        push    {r1-r7, r9}
#endif
        ldr     r12, [r4]
.endm

.macro ADD_COLUMNS words, count
        add     column, column, \count, lsl #COLUMN_SHIFT(\words)
.endm

/* Starts the load burst that a format goes on with, into r2 and lr. */
.macro LOAD_ROW_START
        ldr     r3, [sp, #BOTH_LANES]
        ldr     column, [sp, #TILE]
.endm

/* Puts the bias in every lane. Frees r3 and r12. */
.macro SEED_SUMS words
        asr     r12, r12, #8
        smull   r4, r5, r12, r3
        smull   r6, r7, r12, r3
.if \words == 4
        smull   r8, r9, r12, r3
        smull   r10, r11, r12, r3
.endif
.endm

/* The two halves of COLUMN, for a format that must load `weight` between them. */
.macro LOAD_COLUMN offset
        ldr     r2, [column, #\offset]
        ldr     r3, [column, #\offset + 4]
.endm

.macro MULTIPLY_COLUMN words, offset, also:vararg
.if \words == 4
        smlal   r4, r5, r2, weight
        smlal   r6, r7, r3, weight
        LOAD_COLUMN (\offset + 8)
        \also
        smlal   r8, r9, r2, weight
        smlal   r10, r11, r3, weight
.else
        \also
        smlal   r4, r5, r2, weight
        smlal   r6, r7, r3, weight
.endif
.endm

/* Multiplies the column at `offset` by `weight`, whose load must come just before. `also` is one
 * more load, which ends the last burst. Leaves the flags alone. */
.macro COLUMN words, offset, also:vararg
        LOAD_COLUMN \offset
        MULTIPLY_COLUMN \words, \offset, \also
.endm

/* One of `items` neighbouring columns. `stream` is at the end of their weights, and `column` is
 * `items` columns before the end of their inputs. */
.macro STEP_ADJACENT left, words, items
        ldrsb   weight, [stream, #-\left]
        COLUMN  \words, (4 * \words * (\items - \left))
.endm

/* Applies the macro `step` to each lane's register. */
.macro ALL_LANES words, step
        \step   r4
        \step   r5
        \step   r6
        \step   r7
.if \words == 4
        \step   r8
        \step   r9
        \step   r10
        \step   r11
.endif
.endm

/* Splits two sums. A negative low one borrowed from the high one; its sign bit pays that back. */
.macro SPLIT low, high
        lsrs    r2, \low, #LANE_BITS
        adc     \high, r2, \high, lsl #32 - LANE_BITS
        sbfx    \low, \low, #0, #LANE_BITS
.endm

.macro SPLIT_SUMS words
        SPLIT   r4, r5
        SPLIT   r6, r7
.if \words == 4
        SPLIT   r8, r9
        SPLIT   r10, r11
.endif
.endm

/* Read as signed, the doubled multiplier is 2^32 too small; adding the sum makes up for that. */
.macro MULTIPLY_HIGH sum
        smmlar  \sum, \sum, r2, \sum
.endm

/* One less for a negative value turns rounding half up into rounding half away from zero. */
.macro ROUND_AWAY sum
        add     \sum, \sum, \sum, asr #31
.endm

/* Multiplying by 2^(32 + exponent) is a rounding shift, and takes the zero point along. */
.macro SHIFT_AND_SATURATE sum
        smmlar  \sum, \sum, r12, r3
        ssat    \sum, #8, \sum
.endm

/* A narrow range takes two saturations: one that meets its top, and one that meets its bottom. */
.macro SHIFT_TO_TOP sum
        smmlar  \sum, \sum, r12, r3
        usat    \sum, #8, \sum
.endm

.macro DROP_TO_BOTTOM sum
        uqsub8  \sum, \sum, r3
        add     \sum, \sum, r2
.endm

/* Stores at `at`, and finds the next lane's address early enough not to stall. */
.macro STORE_LANE sum, at, next
        add     \next, \at, r2
        strb    \sum, [\at]
.endm

/* Calls a routine of tfs_dsp_multiply.S, `spill` or `add_lanes`, for the sums at r3. */
.macro CALL routine, words
#if TFS_HAS_GENERAL_ROWS
.if \words == 4
        bl      tfs_dsp_\routine\()8
.else
        bl      tfs_dsp_\routine\()4
.endif
#endif
.endm

/* Requantises and stores the row. Goes on, with the next bias word in r12, if there is another. */
.macro FINISH_ROW name, words
        SPLIT_SUMS \words
        FINISH_SUMS \name, \words
.endm

/* Does FINISH_ROW for sums that have a register each. */
.macro FINISH_SUMS name, words
        ldr     lr, [sp, #SCALER]
        ldr     r3, [sp, #FINISH]
        ldr     r1, [sp, #OUTPUT]
        ldr     r2, [lr, #4]
        ldrb    r12, [lr]
        ALL_LANES \words, MULTIPLY_HIGH
        mov     r2, #1
        lsl     r12, r2, r12
        subs    r3, r3, #TFS_ROUND_NEGATIVES /* with no flags, this leaves the zero point */
        bcs     .L\name\()_signed
.L\name\()_shift:
        ALL_LANES \words, SHIFT_AND_SATURATE
.L\name\()_store:
        ldr     r2, [sp, #STRIDE]
        ldr     r3, [sp, #LAST_SCALER]
        ldr     r12, [lr, #8]!
        str     lr, [sp, #SCALER]
        cmp     lr, r3
        add     r3, r1, r2
        strb    r4, [r1], #1
        STORE_LANE r5, r3, r4
        STORE_LANE r6, r4, r3
.if \words == 4
        STORE_LANE r7, r3, r4
        STORE_LANE r8, r4, r3
        STORE_LANE r9, r3, r4
        STORE_LANE r10, r4, r3
        strb    r11, [r3]
.else
        strb    r7, [r3]
.endif
        str     r1, [sp, #OUTPUT]
        beq     .L\name\()_leave
.endm

/* The parts of FINISH_ROW that lie off the usual path, and the return. */
.macro TILE_LEAVE name, words
.L\name\()_signed:
        bne     .L\name\()_unusual
        ldr     r3, [sp, #ZERO_POINT]
        ALL_LANES \words, ROUND_AWAY
        b       .L\name\()_shift
.L\name\()_unusual:
#if TFS_CLAMPS_STORES
        cmp     r3, #TFS_CLAMP - TFS_ROUND_NEGATIVES
        bne     .L\name\()_not_rectified
.L\name\()_clamp:
        ldr     r3, [sp, #ZERO_POINT]
        ldr     r2, [sp, #TOP]
        add     r3, r3, r2
        ALL_LANES \words, SHIFT_TO_TOP
        ldr     r3, [sp, #TOP]
        ldr     r2, [sp, #LOW]
        add     r3, r3, r2
        ALL_LANES \words, DROP_TO_BOTTOM
        b       .L\name\()_store
.L\name\()_not_rectified:
        cmp     r3, #TFS_KEEP_SUMS - TFS_ROUND_NEGATIVES
        beq     .L\name\()_wide_row
        ALL_LANES \words, ROUND_AWAY
        b       .L\name\()_clamp
.L\name\()_wide_row:
#endif
        mov     r3, r1
        CALL    add_lanes, \words
.L\name\()_leave:
        add     sp, sp, #JOB
        pop     {r1}
        str     stream, [r1, #TFS_JOB_STREAM]
        pop     {r4-r11, pc}
.endm

/* A whole loop for rows that start with their count of items, each `width` columns wide.
 *
 * A row of n items jumps to the last n steps of a body of 2^log_items. A longer row takes the odd
 * part first and then whole bodies, and the carry flag says that one more is to come. A body has
 * at most 16 weights, so that a loop fits a flash cache of 1 KB. A wide row spills its sums after
 * every fourth.
 *
 * An item lies one place past its gap. `column` takes that one place for all of a body's items at
 * once, and each step's offset gives back what is not yet due.
 *
 * The format has lr and all but the first SPARE, and supplies macros that keep the flags:
 *
 *     step left, words, items, width
 *     first offset         loads lr for a body whose first item is `offset` bytes into the stream
 *     open words, width    before a body of r2 items; keeps r2 and r12
 *     open_whole words, items  optional: the same, for a whole body
 *     setup, close, end    optional: once, after each body, and after each row (free to set flags)
 */
#define BODIES_LEFT SPARE(0)

.macro COUNTED_TILE name, words, log_items, width, step, first, open, setup, close, end, \
                    open_whole
        FUNCTION \name
        TILE_ENTER (-4 * \words * \width << \log_items)
        \setup
        b       .L\name\()_start

#if TFS_HAS_GENERAL_ROWS
.L\name\()_spill:
        lsls    r2, r3, #30
        bne     .L\name\()_spilled
        ldr     r3, [sp, #OUTPUT]
        CALL    spill, \words
        ldr     r3, [sp, #BODIES_LEFT]
        \first  0
        b       .L\name\()_spilled
#endif
.L\name\()_next_body:
        ldr     r3, [sp, #BODIES_LEFT]
#if TFS_HAS_GENERAL_ROWS
        ldr     r2, [sp, #FINISH]
        \first  0
        cmp     r2, #TFS_KEEP_SUMS
        beq     .L\name\()_spill
.L\name\()_spilled:
#else
        \first  0
#endif
        subs    r3, r3, #1
        str     r3, [sp, #BODIES_LEFT]
.ifb \open_whole
        mov     r2, #1 << \log_items
        \open   \words, \width
.else
        \open_whole \words, (1 << \log_items)
.endif
        UNROLLED \name, (1 << \log_items), 1, \step, \words, (1 << \log_items), \width
        \close
        bcs     .L\name\()_next_body
        \end
        FINISH_ROW \name, \words
.L\name\()_start:
        LOAD_ROW_START
        \first  1
        ldrb    r2, [stream], #1
        SEED_SUMS \words
        cmp     r2, #(1 << \log_items) + 1
        bcs     .L\name\()_long_row
.L\name\()_open:
        ADDRESS r12, .L\name\()_table
        \open   \words, \width
        ldr     pc, [r12, r2, lsl #2]

.L\name\()_long_row:
        cmp     r2, #255
        beq     .L\name\()_long_count
1:      sub     r3, r2, #(1 << \log_items) + 1
        and     r2, r3, #(1 << \log_items) - 1
        add     r2, r2, #1
        lsr     r3, r3, #\log_items
        str     r3, [sp, #BODIES_LEFT]
        cmp     r2, #0                  /* sets the carry */
        b       .L\name\()_open
.L\name\()_long_count:
        \first  2
        ldrh    r2, [stream], #2
        b       1b

        TILE_LEAVE \name, \words
        JUMP_TABLE \name, (1 << \log_items)
        END_FUNCTION \name
.endm

#endif
#endif
