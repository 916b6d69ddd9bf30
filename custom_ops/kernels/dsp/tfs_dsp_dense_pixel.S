/* The one-pixel loop for dense weights. Three rows at once share the unpacking of the input.
 *
 * The second and third rows lie at offsets from the first. Where too few are left they repeat
 * a row, and up to two sums more than were asked for are written.
 */
#include "tfs_dsp_pixel.h"

#if TFS_DSP && TFS_WITH(DENSE_PIXEL)

/* `sums` and `sums_end` wait on the stack while their registers hold the offsets. */
second  .req    r10
third   .req    r11

#define WORDS 8

/* `input` is already at the body's end. */
.macro STEP_DENSE left
        ldr     r2, [input, #-4 * \left]
        ldr     r5, [stream, second]
        ldr     r6, [stream, third]
        ldr     r4, [stream], #4
        sxtb16  r3, r2
        sxtb16  r2, r2, ror #8
        DOT_SPLIT sum, r3, r2, r4, r7
        DOT_SPLIT r9, r3, r2, r5, r7
        DOT_SPLIT lr, r3, r2, r6, r7
.endm

        FUNCTION tfs_dsp_dense_pixel
        PIXEL_ENTER
.Lrows:
        ldrd    input, r2, [sp, #INPUT]
        ldr     left, [r2, #TFS_JOB_COLUMNS]
        sub     r3, sums_end, sums
        push    {sums, sums_end}
        mov     second, left
        lsl     third, left, #1
        cmp     r3, #8
        itt     ls
        movls   third, second
        cmpls   r3, #7
        itt     ls
        movls   second, #0
        movls   third, #0
        mov     sum, #0
        mov     r9, #0
        mov     lr, #0
        tst     left, #3
        bne     .Lodd_column
.Lwords:
        ubfx    r7, left, #2, #3
        add     input, input, r7, lsl #2
        ADDRESS r6, .Ldense_table
        ldr     pc, [r6, r7, lsl #2]
1:      adds    input, input, #4 * WORDS
        UNROLLED dense, WORDS, 1, STEP_DENSE
        subs    left, left, #4 * WORDS
        bge     1b
        add     stream, stream, third
        pop     {sums, sums_end}
        stm     sums!, {sum, r9, lr}
        cmp     sums, sums_end
        blo     .Lrows
        PIXEL_LEAVE

.Lodd_column:
        ldrsb   r5, [stream, second]
        ldrsb   r6, [stream, third]
        ldrsb   r4, [stream], #1
        ldrsb   r2, [input], #1
        smlabb  sum, r2, r4, sum
        smlabb  r9, r2, r5, r9
        smlabb  lr, r2, r6, lr
        sub     left, left, #1
        tst     left, #3
        bne     .Lodd_column
        b       .Lwords
        JUMP_TABLE dense, (WORDS - 1)
        END_FUNCTION tfs_dsp_dense_pixel

#endif
