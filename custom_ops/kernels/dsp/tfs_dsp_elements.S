/* Tables and pairs, a word or two at a time. ../ops/tfs_ops_hooks.h says what each promises. */
#include "tfs_dsp_asm.h"

#if TFS_DSP && !TFS_HELIUM

#if TFS_WITH(TABLE_LOOKUP)
/* Loads that follow each other take one cycle each, so bytes are quicker here than unpacked
 * words. */
.macro LOOK_UP_FOUR at
        ldrb    r4, [r1, #\at]
        ldrb    r5, [r1, #\at + 1]
        ldrb    r6, [r1, #\at + 2]
        ldrb    r7, [r1, #\at + 3]
        ldrb    r4, [r3, r4]
        ldrb    r5, [r3, r5]
        ldrb    r6, [r3, r6]
        ldrb    r7, [r3, r7]
        strb    r5, [r0, #\at + 1]
        strb    r6, [r0, #\at + 2]
        strb    r7, [r0, #\at + 3]
.endm

FUNCTION tfs_dsp_look_up
        bics    r2, r2, #7
        beq     2f
        push    {r4-r7}
        add     r12, r1, r2
1:      LOOK_UP_FOUR 4
        strb    r4, [r0, #4]
        LOOK_UP_FOUR 0
        strb    r4, [r0], #8
        adds    r1, #8
        cmp     r1, r12
        bne     1b
        pop     {r4-r7}
2:      mov     r0, r2
        bx      lr
END_FUNCTION tfs_dsp_look_up
#endif

/* A pair's function, which runs `start` with its terms at r12 and then `step` for each word. The
 * step has that of a in r4 and that of b in r5, and moves the output r0 on. r6-r12 and lr are its
 * own. */
.macro PAIR name, start, step:vararg
FUNCTION \name
        ldr     r12, [sp]
        bics    r3, r3, #3
        push    {r3-r11, lr}
        beq     3f
        \start
        subs    r2, r2, r1
        add     r3, r3, r1
2:      ldr     r5, [r1, r2]
        ldr     r4, [r1], #4
        \step
        cmp     r1, r3
        bne     2b
3:      pop     {r0, r4-r11, pc}
END_FUNCTION \name
.endm

#if TFS_WITH(PAIR_LINEAR_INT8)
.macro LINEAR_START
        ldm     r12, {r9-r11}
        mov     r12, #0xFF00FF00
.endm

/* Each value lies in the top byte of a halfword. */
.macro LINEAR_ONE sum, half, a, b
        smlaw\half \sum, r9, \a, r11
        smlaw\half \sum, r10, \b, \sum
        ssat    \sum, #8, \sum, asr #21
.endm

.macro LINEAR_STEP
        and     r6, r12, r4
        and     r7, r12, r5
        and     r4, r12, r4, lsl #8
        and     r5, r12, r5, lsl #8
        LINEAR_ONE r8, b, r6, r7
        strb    r8, [r0, #1]
        LINEAR_ONE r8, t, r6, r7
        strb    r8, [r0, #3]
        LINEAR_ONE r8, t, r4, r5
        strb    r8, [r0, #2]
        LINEAR_ONE r8, b, r4, r5
        strb    r8, [r0], #4
.endm

        PAIR    tfs_dsp_linear, LINEAR_START, LINEAR_STEP
#endif

#if TFS_WITH(PAIR_SCALED_INT8)
.macro SCALED_START
        ldm     r12, {r9-r12, lr}
        rsb     r9, r9, #0
        rsb     r10, r10, #0
        pkhbt   r9, r9, r9, lsl #16
        pkhbt   r10, r10, r10, lsl #16
.endm

/* From twice the product to the output, in r7. */
.macro SCALED_ONE twice
        add     r7, r11, \twice, asr #31
        smmlar  r7, \twice, r12, r7
        asr     r7, r7, lr
        ssat    r7, #8, r7
.endm

/* Stores the upper of bytes `at` and `at` + 2, and leaves the lower in r7. */
.macro SCALED_TWO at
        sxtab16 r6, r9, r4, ror #8 * \at
        sxtab16 r7, r10, r5, ror #8 * \at
        sadd16  r6, r6, r6
        smultt  r8, r6, r7
        smulbb  r6, r6, r7
        SCALED_ONE r8
        strb    r7, [r0, #\at + 2]
        SCALED_ONE r6
.endm

.macro SCALED_STEP
        SCALED_TWO 1
        strb    r7, [r0, #1]
        SCALED_TWO 0
        strb    r7, [r0], #4
.endm

        PAIR    tfs_dsp_scaled, SCALED_START, SCALED_STEP
#endif

/* Multiplies half of `twice` by a fraction. */
.macro PART_OF twice, offset, q31, shift, spare
        add     \spare, \offset, \twice, asr #31
        smmlar  \twice, \twice, \q31, \spare
        asr     \twice, \twice, \shift
.endm

#if TFS_WITH(PAIR_PRELU_INT8)
.macro PRELU_STORE
        ssat    r4, #8, r4
        strb    r4, [r0], #1
.endm

/* Each sign has its own way round the loop, and reads the next value itself. */
FUNCTION tfs_dsp_prelu
        ldr     r12, [sp]
        push    {r3-r11, lr}
        ldm     r12, {r6-r12, lr}
        adds    r3, r3, r1
        subs    r2, r2, r1
        subs    r2, #1
        b       3f
1:      ldrsb   r5, [r1, r2]
        adds    r4, r4, r4
        subs    r5, r5, r7
        muls    r4, r5, r4
        PART_OF r4, r8, r9, r10, r5
        PRELU_STORE
        cmp     r1, r3
        beq     4f
3:      ldrsb   r4, [r1], #1
        subs    r4, r4, r6
        blt     1b
2:      lsls    r4, r4, #17
        smmla   r4, r4, r12, r11
        asr     r4, r4, lr
        PRELU_STORE
        cmp     r1, r3
        beq     4f
        ldrsb   r4, [r1], #1
        subs    r4, r4, r6
        bge     2b
        b       1b
4:      pop     {r0, r4-r11, pc}
END_FUNCTION tfs_dsp_prelu
#endif

#if TFS_WITH(PAIR_SUM_INT8)
/* The terms outnumber the registers, so the four values in r4 to r7 meet them in turns. */
.macro SUM_STEP
        ldr     r12, [sp, #40]
        sbfx    r4, r5, #0, #8
        sbfx    r6, r5, #16, #8
        asr     r7, r5, #24
        sbfx    r5, r5, #8, #8
        ldr     r8, [r12, #8]
        ldr     r9, [r12, #12]
        ldr     r10, [r12, #16]
        ldr     r11, [r12, #20]
.irp value, r4, r5, r6, r7
        subs    \value, \value, r8
        lsls    \value, \value, #21
        PART_OF \value, r9, r10, r11, lr
.endr
        ldr     r8, [r12]
        ldr     r9, [r12, #4]
        ldr     r10, [r12, #24]
        ldr     r11, [r1, #-4]
.irp at, 4, 5, 6, 7
        sbfx    lr, r11, #8 * (\at - 4), #8
        mla     lr, lr, r8, r9
        mla     r\at, r\at, r10, lr
.endr
        ldr     r8, [r12, #28]
        ldr     r9, [r12, #32]
        ldr     r10, [r12, #36]
        ldr     r11, [r12, #40]
.irp value, r4, r5, r6, r7
        PART_OF \value, r8, r9, r10, lr
        add     \value, \value, r11
        ssat    \value, #8, \value
        strb    \value, [r0], #1
.endr
.endm

        PAIR    tfs_dsp_sum_int8, , SUM_STEP
#endif

.macro EXTREME_STEP winner, loser
        ssub8   r6, \winner, \loser
        sel     r4, r4, r5
        str     r4, [r0], #4
.endm

#if TFS_WITH(PAIR_MAXIMUM_INT8)
        PAIR    tfs_dsp_maximum, , EXTREME_STEP r4, r5
#endif
#if TFS_WITH(PAIR_MINIMUM_INT8)
        PAIR    tfs_dsp_minimum, , EXTREME_STEP r5, r4
#endif

#endif
