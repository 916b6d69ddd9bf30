/* Finishes rows of int16x8 sums with the DSP extension. tfs_dsp_int16.h declares the functions, and
 * ../portable/tfs_portable_int16.h has the same arithmetic in C. */
#include "../tfs_pieces.h"
#include "tfs_dsp_asm.h"

#if TFS_DSP && TFS_WITH(INT16X8)

/* r0 to r7 start as a tfs_dsp_int16_rows. */
sums    .req    r0
end     .req    r1
output  .req    r2
step    .req    r3
scaler  .req    r4
shifts  .req    r5
shared  .req    r6
bias    .req    r7
shift   .req    r8
factor  .req    r9

/* TFLM's 64-bit rounding, for a bias that leaves the sums room in 32 bits. */
.macro BEGIN_ROW_64
        add     r11, r10, #32
        cmp     r11, #64
        bcs     9f
        lsr     factor, factor, #16
        add     factor, #1
        usat    factor, #15, factor, asr #1
.endm

.macro SCALE_64 value
        smulwb  \value, \value, factor
.endm

/* Its 32-bit rounding. Read as signed, a doubled multiplier is 2^32 too small, which adding the
 * sum makes up for. One less for a negative value rounds halves away from zero. */
.macro BEGIN_ROW_32
        cmp     factor, #0
        bge     9f
.endm

.macro SCALE_32 value
        smmlar  lr, \value, factor, \value
        add     \value, lr, \value, asr #31
.endm

/* The last bit of the shift is the saturating instruction's, and rounds. */
.macro FINISH value, width, saturate, bits
        add     \value, bias
        SCALE_\width \value
        asr     \value, \value, shift
        add     \value, #1
        \saturate \value, #\bits, \value, asr #1
.endm

.macro EACH_ROW pixels, width, saturate, bits
1:      ldr     bias, [scaler]
        ldr     r10, [scaler, #4]
        ldr     factor, [scaler, #8]    /* the weights follow the last scaler */
        adds    scaler, #12
        cmp     shared, #0
        itt     ne
        movne   factor, shared
        subne   scaler, #4
        uxtb    shift, bias
        subs    shift, shifts, shift
        bmi     9f
        BEGIN_ROW_\width
        lsrs    bias, #8
        orr     bias, bias, r10, lsl #24
.if \pixels == 3
        ldr     r11, [sums, #TFS_PIECE_LANE_BYTES]
        ldr     r12, [sums, #2 * TFS_PIECE_LANE_BYTES]
        ldr     r10, [sums], #4
        FINISH  r11, \width, \saturate, \bits
        FINISH  r12, \width, \saturate, \bits
        strh    r11, [output, step]
        strh    r12, [output, step, lsl #1]
.else
        ldr     r10, [sums], #4
.endif
        FINISH  r10, \width, \saturate, \bits
        cmp     sums, end
        strh    r10, [output], #2
        bne     1b
9:      pop     {r4-r11, pc}
.endm

.macro ROWS name, pixels, saturate, bits
        FUNCTION \name
        push    {r4-r11, lr}
        ldm     r0, {r0-r7}
        cmp     r7, #0
        beq     8f
        EACH_ROW \pixels, 64, \saturate, \bits
8:      EACH_ROW \pixels, 32, \saturate, \bits
        END_FUNCTION \name
.endm

        ROWS    tfs_dsp_int16_signed1, 1, ssat, 16
        ROWS    tfs_dsp_int16_signed3, 3, ssat, 16
        ROWS    tfs_dsp_int16_rectified1, 1, usat, 15
        ROWS    tfs_dsp_int16_rectified3, 3, usat, 15

#endif
