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
