/* Packs inputs into a DSP tile: void (uint8_t *tile, const uint8_t *const *sources, columns). */
#include "tfs_dsp_tile.h"

#if TFS_DSP

/* Two words of a column from four lanes. The index r2 counts up to zero from the sources' ends. */
.macro PACK_LANES a, b, c, d
        ldrsb   r1, [\a, r2]
        ldrsb   r3, [\b, r2]
        ldrsb   r12, [\c, r2]
        ldrsb   lr, [\d, r2]
        add     r1, r1, r3, lsl #LANE_BITS
        add     r12, r12, lr, lsl #LANE_BITS
        str     r1, [r0], #4
        str     r12, [r0], #4
.endm

.macro TO_END source
        add     \source, \source, r2
.endm

.macro PACK name, words
        FUNCTION \name
        push    {r4-r11, lr}
.if \words == 4
        ldm     r1, {r4-r11}
.else
        ldm     r1, {r4-r7}
.endif
        ALL_LANES \words, TO_END
        negs    r2, r2
1:
.rept 4
        beq     2f
        PACK_LANES r4, r5, r6, r7
.if \words == 4
        PACK_LANES r8, r9, r10, r11
.endif
        adds    r2, r2, #1
.endr
        bne     1b
2:      pop     {r4-r11, pc}
        END_FUNCTION \name
.endm

        PACK    tfs_dsp_pack8, 4
        PACK    tfs_dsp_pack4, 2

#endif
