/* One-pixel loops for N:M, where N is 1 or 2. They take a run of eight entries at a time. */
#include "tfs_dsp_pixel.h"

#if TFS_DSP && TFS_WITH_NM_PIXEL

places  .req    r9
entries .req    lr

/* Adds entries `first` to `first` + 3 of the run. `input` stays at the first one's group. */
.macro FOUR_ENTRIES n, bits, first
        ubfx    r2, places, #\bits * \first, #\bits
        ubfx    r3, places, #\bits * (\first + 1), #\bits
        ubfx    r4, places, #\bits * (\first + 2), #\bits
        ubfx    r5, places, #\bits * (\first + 3), #\bits
.if \n == 2
        adds    r7, input, #1 << \bits
        ldrsb   r2, [input, r2]
        ldrsb   r3, [input, r3]
        ldrsb   r4, [r7, r4]
        ldrsb   r5, [r7, r5]
.else
        add     r3, r3, input
        add     r4, r4, input
        add     r5, r5, input
        ldrsb   r2, [input, r2]
        ldrsb   r3, [r3, #1 << \bits]
        ldrsb   r4, [r4, #2 << \bits]
        ldrsb   r5, [r5, #3 << \bits]
.endif
        ldr     r6, [stream, #\bits + \first]
.if \first
        ldr     places, [stream, #\bits + 8]!
.endif
        adds    input, input, #4 / \n << \bits
        DOT_GATHERED r2, r3, r4, r5, r6, r7
.endm

/* M is 2^bits. */
.macro NM_PIXEL name, n, bits
        FUNCTION \name
        PIXEL_ENTER
        adds    r2, r2, #(1 << \bits) - 1
        lsrs    r2, r2, #\bits
        lsl     entries, r2, #\n - 1
1:      ldr     input, [sp, #INPUT]
        ldr     places, [stream]
        mov     sum, #0
        subs    left, entries, #8
        blt     3f
2:      FOUR_ENTRIES \n, \bits, 0
        FOUR_ENTRIES \n, \bits, 4
        subs    left, left, #8
        blt     3f
        FOUR_ENTRIES \n, \bits, 0
        FOUR_ENTRIES \n, \bits, 4
        subs    left, left, #8
        bge     2b
3:      adds    left, left, #8
        bne     5f
4:      STORE_SUM
        bne     1b
        PIXEL_LEAVE

5:      movs    r2, #\bits              /* a short last run */
        movs    r3, #7
        mla     r2, r2, left, r3
        add     stream, stream, r2, lsr #3
6:
.rept \n
        and     r2, places, #(1 << \bits) - 1
        lsr     places, places, #\bits
        ldrsb   r2, [input, r2]
        ldrsb   r3, [stream], #1
        smlabb  sum, r2, r3, sum
.endr
        adds    input, input, #1 << \bits
        subs    left, left, #\n
        bne     6b
        b       4b
        END_FUNCTION \name
.endm

        NM_PIXEL tfs_dsp_2of4_sums, 2, 2
        NM_PIXEL tfs_dsp_1of4_sums, 1, 2
        NM_PIXEL tfs_dsp_1of8_sums, 1, 3

#endif
