/* Spreads four-bit weights for the panel driver. tfs_dsp_panels.h has the contract. */
#include "tfs_dsp_asm.h"
#include "tfs_dsp_panels.h"

#if TFS_DSP && TFS_WITH(NIBBLES_PANELS)

to      .req    r0
from    .req    r1
left    .req    r12

/* The four rows' next bytes, into r2 to r5. */
.macro LOAD_BYTES
        ldrsb   r3, [from, r6]
        ldrsb   r4, [from, r7]
        ldrsb   r5, [from, r8]
        ldrsb   r2, [from], #1
.endm

.macro SPREAD_TWO first, second, lowest_bit
        sbfx    r9, \first, #\lowest_bit, #4
        sbfx    lr, \second, #\lowest_bit, #4
        add     r9, r9, lr, lsl #FIELD_BITS
        str     r9, [to], #4
.endm

.macro SPREAD_COLUMN lowest_bit
        SPREAD_TWO r2, r3, \lowest_bit
        SPREAD_TWO r4, r5, \lowest_bit
.endm

        FUNCTION tfs_dsp_spread_nibbles
        ldr     left, [sp]
        push    {r4-r9, lr}
        ldm     r2, {r6-r8}
        lsrs    r3, r3, #1
        add     from, r3
        bcc     2f
        LOAD_BYTES
        sub     left, left, #1
        b       3f
1:      LOAD_BYTES
        SPREAD_COLUMN 0
        SPREAD_COLUMN 4
        LOAD_BYTES
        SPREAD_COLUMN 0
3:      SPREAD_COLUMN 4
2:      subs    left, left, #4
        bhs     1b
        add     left, left, #4
        b       5f
4:      LOAD_BYTES
        SPREAD_COLUMN 0
        subs    left, left, #2
        bmi     6f
        SPREAD_COLUMN 4
5:      cmp     left, #0
        bne     4b
6:      pop     {r4-r9, pc}
        END_FUNCTION tfs_dsp_spread_nibbles

#endif
