/* Depthwise for one window with no padding, as streaming models have: four channels at a time. */
#include "tfs_dsp_depthwise.h"

#if TFS_DSP && TFS_DSP_ONE_WINDOW

/* r0 to r3 are the sums. */
weights .req    r8
input   .req    r9
step    .req    r10
index   .req    r11
first   .req    lr

        TFS_WINDOW_FRAME(TFS_WORD)

.macro NEXT_TAP
        ldr     r4, [input, index]
        ldr     r5, [weights, index]
        QUAD_TAP
        subs    index, index, step
.endm

        FUNCTION tfs_dsp_depthwise_window
        OPEN_FRAME tfs_dsp_plan_window
        GET     first, row
        cmp     first, #0
        mov     r0, #0
        blt     .Ldone
.Lquad:
        GET     weights, weights
        GET     input, input
        GET     step, step
        GET     index, last_tap
        add     weights, weights, first
        add     input, input, first
.irp sum, r0, r1, r2, r3
        movs    \sum, #0
.endr
1:      NEXT_TAP
        bmi     2f
        NEXT_TAP
        bpl     1b

2:      GET     r7, scalers
        GET     r8, scaler_bytes
        GET     r9, shared
        GET     r10, output
        GET     r11, output_zero_point
        mla     r7, first, r8, r7
        add     r10, r10, first
        lsr     r12, r8, #3             /* 1 if each row has its own multiplier */
.irp sum, 0, 1, 2, 3
        ldr     r4, [r7]
        SPLIT_SCALER r6, r4, r5
        ldr     r5, [r7, #4]
        add     r7, r7, r8
        add     r\sum, r\sum, r6
        mla     r5, r5, r12, r9
        MULTIPLY_SUM r\sum, r5, r6
        mov     r6, #-1
        lsls    r6, r6, r4
        SHIFT_SUM r\sum, r6, r11, r6
        strb    r6, [r10, #\sum]
.endr
        subs    first, first, #4
        bge     .Lquad
        adds    first, first, #4            /* the last four may step back over some that are done */
        mov     first, #0
        bne     .Lquad
        movs    r0, #1
.Ldone:
        CLOSE_FRAME
        END_FUNCTION tfs_dsp_depthwise_window

#endif
