/* Sums and pools, four channels at a time. ../ops/tfs_ops_hooks.h says what each promises. */
#include "tfs_dsp_asm.h"

#if TFS_DSP && !TFS_HELIUM

/* The sums of the even channels are the halves of r7, and those of the odd ones the halves of
 * r8. */
.macro SUM_START word
        sxtb16  r8, \word, ror #8
        sxtb16  r7, \word
.endm

.macro SUM_TAP word
        sxtab16 r7, r7, \word
        sxtab16 r8, r8, \word, ror #8
.endm

#if TFS_WITH(REDUCE_SUM_INT8) || TFS_WITH(REDUCE_AVERAGE_INT8)
FUNCTION tfs_dsp_total
        bics    r2, r2, #3
        push    {r2, r4-r11, lr}
        beq     6f
        ldrd    r4, r11, [sp, #40]      /* the step, and the start */
        add     r2, r2, r1
1:      mov     r5, r1
        movs    r7, #0
        mov     r8, r7
        lsrs    r6, r3, #1
        bcc     2f
        ldr     r9, [r5]
        add     r5, r5, r4
        SUM_START r9
        cbz     r6, 3f
2:      ldr     r9, [r5]
        ldr     r10, [r5, r4]
        add     r5, r5, r4, lsl #1
        SUM_TAP r9
        SUM_TAP r10
        subs    r6, #1
        bne     2b
3:      cmp     r11, #0
        bne     4f
        ldm     r0, {r5, r6, r9, r10}
        sxtah   r6, r6, r8
        sxtah   r9, r9, r7, ror #16
        sxtah   r10, r10, r8, ror #16
        b       5f
4:      ldr     r5, [r11]
        sxtah   r6, r5, r8
        sxtah   r9, r5, r7, ror #16
        sxtah   r10, r5, r8, ror #16
5:      sxtah   r5, r5, r7
        stm     r0!, {r5, r6, r9, r10}
        adds    r1, #4
        cmp     r1, r2
        bne     1b
6:      pop     {r0, r4-r11, pc}
END_FUNCTION tfs_dsp_total
#endif

#if TFS_WITH(REDUCE_ROWS_INT8)
/* USADA8 adds up four unsigned bytes, which are each 128 too large. */
FUNCTION tfs_dsp_row_total
        mov     r12, r0
        lsrs    r2, r1, #3
        mov     r0, #0
        beq     2f
        push    {r4, r5}
        movs    r5, #0
        sub     r0, r0, r2, lsl #10
1:      ldr     r4, [r12, #4]
        ldr     r3, [r12], #8
        eor     r4, r4, #0x80808080
        eor     r3, r3, #0x80808080
        usada8  r0, r4, r5, r0
        usada8  r0, r3, r5, r0
        subs    r2, #1
        bne     1b
        pop     {r4, r5}
2:      lsls    r1, r1, #30             /* the bits of the count go through the carry */
.irp pairs, 2, 1
        bcc     3f
.rept \pairs
        ldrsb   r2, [r12, #1]
        ldrsb   r3, [r12], #2
        add     r0, r0, r2
        add     r0, r0, r3
.endr
3:      lsls    r1, r1, #1
.endr
        itt     cs
        ldrsbcs r2, [r12]
        addcs   r0, r0, r2
        bx      lr
END_FUNCTION tfs_dsp_row_total
#endif

/* A pool's function, from the macros whose names begin with `kind`. They own r7, r8 and r12.
 *
 * A window of up to 2 by 2 is read as four corners, which coincide if it is smaller: CORNERS
 * prepares for those, and FOUR folds them from r7 and r9-r11. For any other, TAPS prepares, given
 * its size in r12, EMPTY starts it and TAP folds in a word. FINISH leaves the outputs in r7. */
.macro POOL name, kind
FUNCTION \name
        ldr     r3, [r0, #28]           /* the bytes of a pixel */
        bics    r1, r3, #3
        push    {r1, r4-r11, lr}
        beq     9f
        push    {r0, r1}                /* the strip, and the channels left */
1:      ldrd    r0, r4, [sp]
        subs    r4, #4
        bmi     8f
        str     r4, [sp, #4]
        ldm     r0, {r1, r2, r5, r6, r7, r8, r9}
        add     r1, r1, r4              /* the output */
        add     r2, r2, r4              /* the window */
        mul     r12, r7, r9
        subs    r7, #1
        sub     r9, r9, #1
        mul     r4, r9, r3              /* from a window's first column to its last */
        orr     r9, r9, r7
        cmp     r9, #1
        bhi     3f

        mul     r0, r7, r8
        add     lr, r0, r4
        mla     r5, r5, r3, r1
        \kind\()_CORNERS
2:      ldr     r7, [r2]
        ldr     r9, [r2, r4]
        ldr     r10, [r2, r0]
        ldr     r11, [r2, lr]
        add     r2, r2, r6
        \kind\()_FOUR
        \kind\()_FINISH
        str     r7, [r1]
        add     r1, r1, r3
        cmp     r1, r5
        bne     2b
        b       1b

3:      \kind\()_TAPS
        mov     r11, r8
4:      ldr     lr, [r0, #16]
        mov     r10, r2
        \kind\()_EMPTY
5:      mov     r6, r4
6:      ldr     r9, [r10, r6]
        \kind\()_TAP r9
        subs    r6, r6, r3
        bpl     6b
        add     r10, r10, r11
        subs    lr, lr, #1
        bne     5b
        \kind\()_FINISH
        ldr     r6, [r0, #12]
        str     r7, [r1]
        add     r1, r1, r3
        add     r2, r2, r6
        subs    r5, #1
        bne     4b
        b       1b
8:      add     sp, sp, #8
9:      pop     {r0, r4-r11, pc}
END_FUNCTION \name
.endm

#if TFS_WITH(GREATEST)
.macro MAX_CORNERS
.endm

.macro MAX_TAPS
.endm

.macro MAX_EMPTY
        mov     r7, #0x80808080
.endm

.macro MAX_TAP word
        ssub8   r8, r7, \word
        sel     r7, r7, \word
.endm

.macro MAX_FOUR
        MAX_TAP r9
        MAX_TAP r10
        MAX_TAP r11
.endm

.macro MAX_FINISH
.endm

        POOL    tfs_dsp_greatest, MAX
#endif

#if TFS_WITH(POOL_AVERAGE_INT8)
/* r12 becomes a little over 2^32 by the window's size, so that halves round away from zero. */
.macro MEAN_CORNERS
        mov     r12, #1 << 30
        add     r12, r12, #1
.endm

.macro MEAN_TAPS
        mvn     r9, #0
        udiv    r12, r9, r12
        add     r12, r12, #2
.endm

.macro MEAN_EMPTY
        movs    r7, #0
        mov     r8, r7
.endm

.macro MEAN_TAP word
        SUM_TAP \word
.endm

.macro MEAN_FOUR
        SUM_START r7
        SUM_TAP r9
        SUM_TAP r10
        SUM_TAP r11
.endm

/* Leaves the means of two sums in the low bytes of their halves. */
.macro MEAN_OF sums
        smlawb  r9, r12, \sums, r10
        smlawt  \sums, r12, \sums, r10
        pkhtb   \sums, \sums, r9, asr #16
        uxtb16  \sums, \sums
.endm

.macro MEAN_FINISH
        mov     r10, #1 << 15
        MEAN_OF r7
        MEAN_OF r8
        orr     r7, r7, r8, lsl #8
.endm

        POOL    tfs_dsp_average, MEAN
#endif

#endif
