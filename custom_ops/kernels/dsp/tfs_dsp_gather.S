/* Gathers inputs into a DSP tile: void (uint8_t *tile, const uint8_t *const *sources, columns). */
#include "tfs_dsp_tile.h"

#if TFS_DSP && TFS_WITH(TILES)

/* Two words of a column from four lanes. The column r2 and the tile r0 count down. */
.macro GATHER_LANES a, b, c, d, then:vararg
        ldrsb   r1, [\a, r2]
        ldrsb   r3, [\b, r2]
        ldrsb   r12, [\c, r2]
        ldrsb   lr, [\d, r2]
        \then
        add     r1, r1, r3, lsl #.Llane_bits
        add     r12, r12, lr, lsl #.Llane_bits
        str     r12, [r0, #-4]!
        str     r1, [r0, #-4]!
.endm

.macro GATHER_COLUMN words
.if \words == 4
        GATHER_LANES r8, r9, r10, r11
.endif
        GATHER_LANES r4, r5, r6, r7, subs r2, r2, #1
.endm

/* There is at least one column. The first pass takes those beyond a multiple of four. */
.macro GATHER name, words, lane_bits=LANE_BITS
        .set    .Llane_bits, \lane_bits
        FUNCTION \name
        push    {r4-r11, lr}
.if \words == 4
        ldm     r1, {r4-r11}
.else
        ldm     r1, {r4-r7}
.endif
        add     r0, r0, r2, lsl #COLUMN_SHIFT(\words)
        lsls    r1, r2, #31
        sub     r2, r2, #1
        bhi     3f
        bcs     2f
        bne     1f
4:      GATHER_COLUMN \words
3:      GATHER_COLUMN \words
2:      GATHER_COLUMN \words
1:      GATHER_COLUMN \words
        bcs     4b
        pop     {r4-r11, pc}
        END_FUNCTION \name
.endm

        GATHER    tfs_dsp_gather8, 4
        GATHER    tfs_dsp_gather4, 2
        GATHER    tfs_dsp_gather_halves8, 4, 16
        GATHER    tfs_dsp_gather_halves4, 2, 16

#endif
