/* Requantises the sums of a one-pixel loop: void (tfs_job *job, int32_t *sums, uint32_t rows).
 * tfs_dsp_tile.h explains the arithmetic. */
#include "tfs_dsp_asm.h"

#if TFS_DSP

output     .req r0
sums       .req r1
left       .req r2
scalers    .req r3
zero_point .req r12
scale      .req lr  /* 2^(32 + exponent) */

/* At zero point -128 negative values all saturate, so how they round does not matter. */
.macro FINISH sum, scaler, multiplier, signed=1
        add     \sum, \sum, \scaler, asr #8
        smmlar  \sum, \sum, \multiplier, \sum
.if \signed
        add     \sum, \sum, \sum, asr #31
.endif
        smmlar  \sum, \sum, scale, zero_point
        ssat    \sum, #8, \sum
        strb    \sum, [output], #1
.endm

/* A row with its own multiplier. r11 holds 1, and a shift by a register goes by its low byte. */
.macro FINISH_OWN sum, scaler, multiplier
        lsl     scale, r11, \scaler
        FINISH  \sum, \scaler, \multiplier
.endm

/* Three rows that share the multiplier in r10, `at` bytes into the sums and the scalers. */
.macro FINISH_THREE at, signed
        ldr     r4, [sums, #\at]
        ldr     r5, [sums, #\at + 4]
        ldr     r6, [sums, #\at + 8]
        ldr     r7, [scalers, #\at]
        ldr     r8, [scalers, #\at + 4]
        ldr     r9, [scalers, #\at + 8]
        FINISH  r4, r7, r10, \signed
        FINISH  r5, r8, r10, \signed
        FINISH  r6, r9, r10, \signed
.endm

/* Such rows, `rows` at a time, for as long as that many are left. */
.macro FINISH_SHARED rows, signed
        subs    left, left, #\rows
        blt     2f
1:
.irp first, 0, 3, 6, 9
  .if \first < \rows
        FINISH_THREE (4 * \first), \signed
  .endif
.endr
        adds    sums, sums, #4 * \rows
        adds    scalers, scalers, #4 * \rows
        subs    left, left, #\rows
        bge     1b
2:      adds    left, left, #\rows
.endm

        FUNCTION tfs_dsp_finish_sums
        push    {r4-r11, lr}
        ldr     r10, [r0, #TFS_JOB_MULTIPLIER]
        ldr     zero_point, [r0, #TFS_JOB_ZERO_POINT]
        ldr     scalers, [r0, #TFS_JOB_SCALERS]
#if TFS_CLAMPS_STORES
        ldr     r4, [r0, #TFS_JOB_FINISH]
        ldr     r8, [r0, #TFS_JOB_LOW]
        ldr     r9, [r0, #TFS_JOB_HIGH]
#endif
        ldr     output, [r0, #TFS_JOB_OUTPUT]
        mov     r11, #1
#if TFS_CLAMPS_STORES
        tst     r4, #TFS_CLAMP
        bne     .Lclamped
#endif
        cmp     r10, #0
        beq     .Lown

        ldr     r4, [scalers]
        and     r4, r4, #0x7F           /* less the mark of a wide row */
        lsl     scale, r11, r4
        cmn     zero_point, #128
        bne     .Lsigned
        FINISH_SHARED 12, 0
.Lsigned:
        FINISH_SHARED 3, 1
        beq     .Lleave
3:      ldr     r4, [sums], #4
        ldr     r7, [scalers], #4
        FINISH  r4, r7, r10
        subs    left, left, #1
        bne     3b
        pop     {r4-r11, pc}

.Lown:
        subs    left, left, #2
        blt     2f
1:      ldm     sums!, {r4, r5}
        ldm     scalers!, {r6-r9}
        FINISH_OWN r4, r6, r7
        FINISH_OWN r5, r8, r9
        subs    left, left, #2
        bge     1b
2:      adds    left, left, #2
        beq     .Lleave
        ldr     r4, [sums]
        ldm     scalers!, {r6, r7}
        FINISH_OWN r4, r6, r7
.Lleave:
        pop     {r4-r11, pc}

#if TFS_CLAMPS_STORES
/* r8 is the lowest output, and r9 the drop from the top of a byte to the range's width. */
.macro FINISH_CLAMPED multiplier, load:vararg
1:      ldr     r4, [sums], #4
        \load
        lsl     scale, r11, r6
        add     r4, r4, r6, asr #8
        smmlar  r4, r4, \multiplier, r4
        add     r4, r4, r4, asr #31
        smmlar  r4, r4, scale, zero_point
        usat    r4, #8, r4
        uqsub8  r4, r4, r9
        add     r4, r4, r8
        strb    r4, [output], #1
        subs    left, left, #1
        bne     1b
        pop     {r4-r11, pc}
.endm

.Lclamped:
        rsb     r9, r9, #255
        add     zero_point, zero_point, r9
        add     r9, r9, r8
        cmp     r10, #0
        beq     4f
        FINISH_CLAMPED r10, ldr r6, [scalers], #4
4:      FINISH_CLAMPED r7, ldrd r6, r7, [scalers], #8
#endif
        END_FUNCTION tfs_dsp_finish_sums

#endif
