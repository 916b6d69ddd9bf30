/* Assembly macros that the one-pixel loops are built from.
 *
 * A loop hands its body to tfs_dsp_pixel_rows(), which calls it as void (tfs_job *job, int32_t
 * *sums, uint32_t rows). It leaves each row's sum of products in `sums`, for tfs_dsp_pixel_finish.S
 * to requantise, and moves job->stream past those rows.
 *
 * Loads come in bursts, as in the tile loops. One that writes its address back ends a burst.
 */
#ifndef TFS_DSP_PIXEL_H_
#define TFS_DSP_PIXEL_H_

#include "tfs_dsp_loop.h"

#if TFS_DSP

stream   .req   r0
input    .req   r1
sum      .req   r8
sums     .req   r10
sums_end .req   r11
left     .req   r12

/* The stack frame. */
#define INPUT 0
#define JOB 4

/* Starts a loop and its body. */
.macro PIXEL_ENTER
        adr.w   r1, 9f + 1
        b.w     tfs_dsp_pixel_rows
9:      SUMS_ENTER
.endm

/* Starts a body, and leaves the number of columns in r2. */
.macro SUMS_ENTER
        ldr     r3, [r0, #TFS_JOB_TILE]
        push    {r0, r4-r11, lr}
        push    {r3}
        mov     sums, r1
        add     sums_end, r1, r2, lsl #2
        mov     input, r3
        ldr     r2, [r0, #TFS_JOB_COLUMNS]
        ldr     stream, [r0, #TFS_JOB_STREAM]
.endm

.macro PIXEL_LEAVE
        pop     {r1, r2, r4-r11, lr}
        str     stream, [r2, #TFS_JOB_STREAM]
        bx      lr
.endm

/* Stores the row's sum, and sets Z after the last row. */
.macro STORE_SUM
        str     sum, [sums], #4
        cmp     sums, sums_end
.endm

/* Adds the dot product of the four bytes in `x` and in `w`. Destroys all but `total`. */
.macro DOT total, x, w, spare0, spare1
        sxtb16  \spare0, \x
        sxtb16  \spare1, \w
        sxtb16  \x, \x, ror #8
        sxtb16  \w, \w, ror #8
        smlad   \total, \spare0, \spare1, \total
        smlad   \total, \x, \w, \total
.endm

/* Does DOT for an input that is already split into its even and odd bytes, which it keeps. */
.macro DOT_SPLIT total, even, odd, w, spare
        sxtb16  \spare, \w
        sxtb16  \w, \w, ror #8
        smlad   \total, \even, \spare, \total
        smlad   \total, \odd, \w, \total
.endm

/* Adds the products of four separate inputs and the bytes of `w`. */
.macro DOT_GATHERED x0, x1, x2, x3, w, spare
        sxtb16  \spare, \w
        sxtb16  \w, \w, ror #8
        smlabb  sum, \x0, \spare, sum
        smlabb  sum, \x1, \w, sum
        smlabt  sum, \x2, \spare, sum
        smlabt  sum, \x3, \w, sum
.endm

/* Loads the bytes of code in each of the equal `steps` between two labels. */
.macro STEP_CODE register, first, end, steps
        movw    \register, #:lower16:\first\()_step
        .set    \first\()_step, (\end - \first) / \steps
.endm

/* Turns the count in r7 into the address of its step. */
.macro LOAD_ENTRY
        ldr     r7, [lr, r7, lsl #2]
.endm

/* A whole loop for rows that start with their count of items.
 *
 * An unrolled body does `items` of them, a power of two, `per_step` (1 or 2) at a time. A row jumps
 * into it for the count's remainder, which is in r7, and then takes whole bodies. The escape for a
 * long count has the largest remainder, so no other row pays for that test.
 *
 * The format has r1 to r7 and r9, and supplies macros, of which `setup` and `step` get `width`:
 *
 *     step    takes how many of the body's items are left
 *     lone    the first item of an odd count, if a step does two; has LOAD_ENTRY in its burst
 *     setup   once
 *     open    for each row; keeps r7
 *     whole   before each whole body
 */
.macro COUNTED_PIXEL name, items, per_step, step, lone, setup, open, whole, width
        FUNCTION \name
        PIXEL_ENTER
        \setup  \width
        ADDRESS lr, .L\name\()_table
        b       .L\name\()_start
.L\name\()_whole:
        \whole
        UNROLLED \name, \items, \per_step, \step, \width
        subs    left, left, #\items
        bge     .L\name\()_whole
        STORE_SUM
        beq     .L\name\()_leave
.L\name\()_start:
        ldrb    left, [stream], #1
        mov     sum, #0
        and     r7, left, #\items - 1
        \open
        ldr     pc, [lr, r7, lsl #2]

.L\name\()_perhaps_long:
        cmp     left, #255
        bne     .L\name\()_all_but_one
        ldrh    left, [stream], #2
        and     r7, left, #\items - 1
        \open
        cmp     r7, #\items - 1
        beq     .L\name\()_all_but_one
        ldr     pc, [lr, r7, lsl #2]
.if \per_step == 2
        ODD_LABELS \name, \items
        subs    r7, r7, #1
        \lone
        bx      r7
.endif
.L\name\()_leave:
        PIXEL_LEAVE
        JUMP_TABLE \name, (\items - 2), .L\name\()_perhaps_long
        END_FUNCTION \name
.endm

#endif
#endif
