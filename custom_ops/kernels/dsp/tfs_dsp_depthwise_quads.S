/* Depthwise for a few pixels: four neighbouring channels at a time, with only the taps that lie
 * inside the image. The zero point comes off each input, so each row's bias is unfolded first. */
#include "tfs_dsp_depthwise.h"

#if TFS_DSP && TFS_DSP_QUADS

/* r0 to r3 are the sums. */
input   .req    r8
weights .req    r9
input_step .req r10
tap_step .req   r11
offsets .req    r12
counts  .req    lr

        TFS_QUADS_PIXEL(TFS_WORD)
        .set    .Lpixel_bytes, .Lframe
        .set    .Lframe, 0
        TFS_QUADS_FRAME(TFS_WORD)
        WORDS   quad_input, quad_output, quad_weights, pixel
        WORDS   bias0, bias1, bias2, bias3, multiplier0, multiplier1, multiplier2, multiplier3
        WORDS   scale0, scale1, scale2, scale3

/* The sum of the row's weights is in a `half` of `totals`. */
.macro READ_SCALER row, totals, half
        ldr     r1, [r3]
        ldr     r2, [r3, #4]
        add     r3, r3, r4
        mla     r2, r2, r9, r6
        SPLIT_SCALER r0, r1, r5
        smla\half\()b r0, \totals, r10, r0
        lsl     r1, lr, r1
        PUT     r0, bias\row
        PUT     r2, multiplier\row
        PUT     r1, scale\row
.endm

.macro FINISH first, second
        GET     r4, multiplier\first
        GET     r5, scale\first
        GET     r6, multiplier\second
        GET     r7, scale\second
        MULTIPLY_SUM r\first, r4, lr
        SHIFT_SUM r\first, r5, r8, r4
        strb    r4, [r9, #\first]
        MULTIPLY_SUM r\second, r6, lr
        SHIFT_SUM r\second, r7, r8, r4
        strb    r4, [r9, #\second]
.endm

        FUNCTION tfs_dsp_quads_patch
        OPEN_FRAME tfs_dsp_plan_quads
.Lquad:
        ldm     sp, {r0-r7, r9, r10, r12} /* up to `offsets` */
        add     r0, r0, r1
        cmp     r0, r2
        beq     .Ldone
        GET     r1, input
        GET     r2, output
        PUT     r0, row
        usat    r0, #31, r0
        cmp     r0, r7
        it      hi
        movhi   r0, r7
        mla     r3, r0, r4, r3
        add     r1, r1, r0
        add     r2, r2, r0
        add     r5, r5, r0
        PUT     r1, quad_input
        PUT     r2, quad_output
        PUT     r5, quad_weights
        cmp     offsets, #0
        beq     2f
        movs    r7, #0
        mov     r8, r7
1:      ldr     r1, [r5]
        add     r5, r5, r9
        sxtab16 r7, r7, r1
        sxtab16 r8, r8, r1, ror #8
        subs    r10, r10, #1
        bne     1b
2:      rsb     r10, offsets, #0
        lsr     r9, r4, #3              /* 1 if each row has its own multiplier */
        mov     lr, #-1
        READ_SCALER 0, r7, b
        READ_SCALER 1, r8, b
        READ_SCALER 2, r7, t
        READ_SCALER 3, r8, t
        GET     r7, pixels
        GET     input_step, input_step
        GET     tap_step, tap_step

.Lpixel:
        PUT     r7, pixel
        GET     input, quad_input
        GET     weights, quad_weights
        ldr     counts, [r7, #.Lat_counts]
        ldr     r5, [r7, #.Lat_from]
        ldr     r6, [r7, #.Lat_taps_from]
.irp row, 0, 1, 2, 3
        GET     r\row, bias\row
.endr
        lsls    r4, counts, #24         /* Z if no run is left, and C if its taps are even */
        beq     .Lfinish
.Lrun:
        add     input, input, r5
        add     weights, weights, r6
        pkhbt   counts, counts, counts, lsl #16
        bcc     2f
1:      ldr     r4, [input]
        ldr     r5, [weights]
        QUAD_TAP offsets
2:      ldr     r4, [input, input_step]
        ldr     r5, [weights, tap_step]
        add     input, input, input_step, lsl #1
        add     weights, weights, tap_step, lsl #1
        QUAD_TAP offsets
        subs    counts, counts, #2 << 24
        bcs     1b
        GET     r7, pixel
        sub     counts, counts, #1
        lsls    r4, counts, #24
        beq     .Lfinish
        ldr     r5, [r7, #.Lat_run_skip]
        ldr     r6, [r7, #.Lat_taps_skip]
        b       .Lrun

.Lfinish:
        ldr     r4, [r7, #.Lat_to]
        GET     r9, quad_output
        GET     r8, output_zero_point
        add     r9, r9, r4
        FINISH  0, 1
        FINISH  2, 3
        GET     r7, pixel
        GET     r6, pixels_end
        adds    r7, r7, #.Lpixel_bytes
        cmp     r7, r6
        bne     .Lpixel
        b       .Lquad
.Ldone:
        CLOSE_FRAME
        END_FUNCTION tfs_dsp_quads_patch

#endif
