/* The float32 loops of ../tfs_pieces.h with a scalar float unit. They multiply and add apart, for
 * the reason that tfs_dsp_float.h gives, and so round as TFLM's reference kernels do on a host. */
#include "../tfs_pieces.h"
#include "tfs_dsp_asm.h"

#if TFS_DSP && TFS_FPU && TFS_WITH(FLOAT32) && TFS_WITH(DENSE)

/* r0 to r3 walk the rows of a pass. */
weights .req    r4
inputs  .req    r5
columns .req    r6
step    .req    r7
sums    .req    r8
rows    .req    r9
at      .req    r12
left    .req    lr

.macro BEGIN
        push    {r4-r9, lr}
        vpush   {s16-s31}
        ldm     r0, {r4-r9}
.endm

.macro BEGIN_PASS
        mov     r0, weights
        adds    r1, r0, step
        adds    r2, r1, step
        adds    r3, r2, step
        adds    weights, r3, step
.endm

.macro END_PASSES again
        subs    rows, #4
        bne     \again
        vpop    {s16-s31}
        pop     {r4-r9, pc}
.endm

/* Adds `input` times four weights to four sums, by way of s0 to s3. */
.macro ADD_FOUR input, w0, w1, w2, w3, a, b, c, d
        vmul.f32 s0, \input, \w0
        vmul.f32 s1, \input, \w1
        vmul.f32 s2, \input, \w2
        vmul.f32 s3, \input, \w3
        vadd.f32 \a, \a, s0
        vadd.f32 \b, \b, s1
        vadd.f32 \c, \c, s2
        vadd.f32 \d, \d, s3
.endm

/* Four rows times four lanes. Their sums are s16 to s31, lane by lane. */
.macro COLUMN w0, w1, w2, w3
        vldmia  at!, {s4-s7}
        ADD_FOUR s4, \w0, \w1, \w2, \w3, s16, s17, s18, s19
        ADD_FOUR s5, \w0, \w1, \w2, \w3, s20, s21, s22, s23
        ADD_FOUR s6, \w0, \w1, \w2, \w3, s24, s25, s26, s27
        ADD_FOUR s7, \w0, \w1, \w2, \w3, s28, s29, s30, s31
.endm

.macro LANES_SUMS move
        add     at, sums, #TFS_PIECE_LANE_BYTES
        add     left, sums, #2 * TFS_PIECE_LANE_BYTES
        \move   sums, {s16-s19}
        \move   at, {s20-s23}
        add     at, sums, #3 * TFS_PIECE_LANE_BYTES
        \move   left, {s24-s27}
        \move   at, {s28-s31}
.endm

        FUNCTION tfs_dsp_float_piece
        BEGIN
1:      LANES_SUMS vldmia
        mov     at, inputs
        BEGIN_PASS
        add     left, columns, #1
        lsrs    left, left, #1
        bcs     2f
        vldmia  r0!, {s9}               /* an odd count starts halfway through a turn */
        vldmia  r1!, {s11}
        vldmia  r2!, {s13}
        vldmia  r3!, {s15}
        b       3f
2:      vldmia  r0!, {s8-s9}
        vldmia  r1!, {s10-s11}
        vldmia  r2!, {s12-s13}
        vldmia  r3!, {s14-s15}
        COLUMN  s8, s10, s12, s14
3:      COLUMN  s9, s11, s13, s15
        subs    left, #1
        bne     2b
        LANES_SUMS vstmia
        add     sums, #16
        END_PASSES 1b
        END_FUNCTION tfs_dsp_float_piece

/* Four rows times one lane. Their sums are s8 to s11. */
        FUNCTION tfs_dsp_float_pixel
        BEGIN
1:      vldmia  sums, {s8-s11}
        mov     at, inputs
        BEGIN_PASS
        subs    left, columns, #4
        bmi     3f
2:      vldmia  r0!, {s16-s19}
        vldmia  r1!, {s20-s23}
        vldmia  r2!, {s24-s27}
        vldmia  r3!, {s28-s31}
        vldmia  at!, {s4-s7}
        ADD_FOUR s4, s16, s20, s24, s28, s8, s9, s10, s11
        ADD_FOUR s5, s17, s21, s25, s29, s8, s9, s10, s11
        ADD_FOUR s6, s18, s22, s26, s30, s8, s9, s10, s11
        ADD_FOUR s7, s19, s23, s27, s31, s8, s9, s10, s11
        subs    left, #4
        bpl     2b
3:      adds    left, #4
        beq     5f
4:      vldmia  r0!, {s0}
        vldmia  r1!, {s1}
        vldmia  r2!, {s2}
        vldmia  r3!, {s3}
        vldmia  at!, {s4}
        ADD_FOUR s4, s0, s1, s2, s3, s8, s9, s10, s11
        subs    left, #1
        bne     4b
5:      vstmia  sums!, {s8-s11}
        END_PASSES 1b
        END_FUNCTION tfs_dsp_float_pixel

#endif
