/* The split driver's loop with the DSP extension. One index counts the columns down for the input
 * and all four rows: first those beyond a whole word, and then a word at a time. */
#include "../tfs_split.h"
#include "tfs_dsp_asm.h"

#if TFS_DSP && TFS_WITH(SPLIT)

/* r0 to r3 are the rows, and r6 to r9 their sums. */
input   .req    r4
index   .req    r5
even    .req    r10
odd     .req    r11

/* The stack frame holds the job's last four words. */
#define COLUMNS 0
#define SUMS (TFS_DOT_SUMS - TFS_DOT_COLUMNS)
#define PIXELS (TFS_DOT_PIXELS - TFS_DOT_COLUMNS)

.macro ROW_WORD row, sum
        ldr     r12, [\row, index]
        sxtb16  lr, r12
        sxtb16  r12, r12, ror #8
        smlad   \sum, even, lr, \sum
        smlad   \sum, odd, r12, \sum
.endm

.macro ROW_BYTE row, sum
        ldrsb   r12, [\row, index]
        smlabb  \sum, even, r12, \sum
.endm

.macro ALL_ROWS step
        \step   r0, r6
        \step   r1, r7
        \step   r2, r8
        \step   r3, r9
.endm

        FUNCTION tfs_dsp_dot
        push    {r4-r11, lr}
        ldm     r0, {r0-r8}
        push    {r5-r8}
.Lpixel:
        ldrd    index, r12, [sp, #COLUMNS]
        ldm     r12, {r6-r9}
1:      tst     index, #3
        beq     3f
        subs    index, index, #1
        ldrsb   even, [input, index]
        ALL_ROWS ROW_BYTE
        b       1b
2:      ldr     odd, [input, index]
        sxtb16  even, odd
        sxtb16  odd, odd, ror #8
        ALL_ROWS ROW_WORD
3:      subs    index, index, #4
        bpl     2b

        ldr     r12, [sp, #SUMS]
        ldrd    even, odd, [sp, #PIXELS] /* and the step */
        stm     r12!, {r6-r9}
        add     input, input, odd
        subs    even, even, #1
        strd    r12, even, [sp, #SUMS]
        bne     .Lpixel
        add     sp, sp, #16
        pop     {r4-r11, pc}
        END_FUNCTION tfs_dsp_dot

#endif
