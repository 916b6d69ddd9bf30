/* The loop of ../portable/tfs_portable_channels.h for four int16 channels on DSP cores. */
#include "../portable/tfs_portable_channels.h"
#include "tfs_dsp_asm.h"

#if TFS_DSP && TFS_WITH(INT16X8) && TFS_WITH(DEPTHWISE)

/* The sums are r4 to r7. */
input   .req    r0
weights .req    r1
input_step .req r2
weight_step .req r3
lines   .req    r12
spare   .req    lr

/* The frame holds the window's first eight words, and then the other arguments. */
#define WINDOW(field) TFS_WINDOW_##field
#define ROW 32
#define END 36
#define SUMS 40
#define FRAME_BYTES 44

/* The weights are in r8, and the inputs in r9 and r10. */
.macro ADD_TAP
        sxtb16  r11, r8
        sxtb16  r8, r8, ror #8
        smlabb  r4, r9, r11, r4
        smlatb  r5, r9, r8, r5
        smlabt  r6, r10, r11, r6
        smlatt  r7, r10, r8, r7
.endm

.macro LOAD_INPUTS step
        ldr     r9, [input]
        ldr     r10, [input, #4]
        add     input, \step
.endm

        FUNCTION tfs_dsp_int16_channels
        push    {r1-r11, lr}
        ldm     r0, {r2-r9}
        push    {r2-r9}
        mov     weight_step, r5
        mov     input_step, r4
        ldr     r8, [sp, #ROW]
        b       .Lnext
.Lpass: ldr     input, [sp, #WINDOW(INPUT)]
        ldr     weights, [sp, #WINDOW(WEIGHTS)]
        ldr     lines, [sp, #WINDOW(LINES)]
        ldr     spare, [sp, #WINDOW(TAPS)]
        str     r9, [sp, #ROW]
        add     input, input, r8, lsl #1
        add     weights, r8
        movs    r4, #0
        movs    r5, #0
        movs    r6, #0
        movs    r7, #0
        cmp     spare, #3
        beq     .Lthrees
1:      ldr     r8, [weights]
        LOAD_INPUTS input_step
        add     weights, weight_step
        ADD_TAP
        subs    spare, #1
        bne     1b
        ldr     r8, [sp, #WINDOW(INPUT_SKIP)]
        ldr     r9, [sp, #WINDOW(WEIGHT_SKIP)]
        ldr     spare, [sp, #WINDOW(TAPS)]
        add     input, r8
        add     weights, r9
        subs    lines, #1
        bne     1b
        b       .Lstore
.Lthrees:
        ldr     spare, [sp, #WINDOW(INPUT_SKIP)]
        add     spare, input_step
2:      ldr     r8, [weights]
        LOAD_INPUTS input_step
        ADD_TAP
        ldr     r8, [weights, weight_step]
        LOAD_INPUTS input_step
        add     weights, weights, weight_step, lsl #1
        ADD_TAP
        ldr     r11, [sp, #WINDOW(WEIGHT_SKIP)]
        ldr     r8, [weights]
        LOAD_INPUTS spare
        add     weights, weight_step
        add     weights, r11
        ADD_TAP
        subs    lines, #1
        bne     2b
.Lstore:
        ldr     r9, [sp, #SUMS]
        ldr     r8, [sp, #ROW]
        add     r9, r9, r8, lsl #2
        stmdb   r9, {r4-r7}
.Lnext: ldr     r10, [sp, #END]
        add     r9, r8, #4
        cmp     r9, r10
        bls     .Lpass
        mov     r0, r8
        add     sp, #FRAME_BYTES
        pop     {r4-r11, pc}
        END_FUNCTION tfs_dsp_int16_channels

#endif
