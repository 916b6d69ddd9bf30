/* The sums of CSR rows times one int16 pixel, as tfs_dsp_int16_sparse.c declares them.
 *
 * A gap moves `next` on, and the one column that each entry adds to that is a constant offset. The
 * loads of four entries go together, so that they overlap.
 */
#include "tfs_dsp_asm.h"

#if TFS_DSP && TFS_WITH(INT16X8)

#define INPUT 4
#define SUMS 8
#define LAST 16

rows    .req    r0
at      .req    r1
next    .req    r2
low     .req    r3
high    .req    r4
count   .req    lr

/* ONE, TWO and FOURS add so many entries, and move on. Gaps go to r5 and up, where they turn into
 * places and then into inputs. Weights go to r9 and up. */
.macro ONE bits
        ldrb    r5, [at]
        ldrsb   r9, [at, #1]
.if \bits == 4
        and     r5, #15
.endif
        add     next, next, r5, lsl #1
        adds    at, #2
        ldrsh   r5, [next], #2
        smlal   low, high, r5, r9
.endm

.macro TWO_PLACES bits, from, first, second, to
.if \bits == 4
        lsr     \second, \first, #4
        and     \first, #15
.endif
        add     \first, \from, \first, lsl #1
        add     \to, \first, \second, lsl #1
.endm

.macro TWO_ENTRIES bits, bytes, first, second, weight, other
        ldrb    \first, [at, #\bytes]
.if \bits == 8
        ldrb    \second, [at, #\bytes + 2]
.endif
        ldrsb   \weight, [at, #\bytes + 1]
        ldrsb   \other, [at, #\bytes + 1 + \bits / 4]
.endm

.macro TWO bits
        TWO_ENTRIES \bits, 0, r5, r6, r9, r10
        TWO_PLACES \bits, next, r5, r6, next
        adds    at, #2 + \bits / 4
        ldrsh   r5, [r5]
        ldrsh   r6, [next, #2]
        adds    next, #4
        smlal   low, high, r5, r9
        smlal   low, high, r6, r10
.endm

.macro FOURS bits, times
.irp i, 0, 1
.if \i < \times
        TWO_ENTRIES \bits, (\i*(4+\bits/2)), r5, r6, r9, r10
        TWO_ENTRIES \bits, (\i*(4+\bits/2)+2+\bits/4), r7, r8, r11, r12
        TWO_PLACES \bits, next, r5, r6, r6
        TWO_PLACES \bits, r6, r7, r8, next
        ldrsh   r5, [r5, #8 * \i]
        ldrsh   r6, [r6, #8 * \i + 2]
        ldrsh   r7, [r7, #8 * \i + 4]
        ldrsh   r8, [next, #8 * \i + 6]
        smlal   low, high, r5, r9
        smlal   low, high, r6, r10
        smlal   low, high, r7, r11
        smlal   low, high, r8, r12
.endif
.endr
        adds    at, #\times * (4 + \bits / 2)
        adds    next, #8 * \times
.endm

.macro SUM_ROWS name, bits
        FUNCTION \name
        push    {r4-r11, lr}
        ldr     at, [rows]
1:      ldr     next, [rows, #INPUT]
        ldrb    count, [at], #1
        movs    low, #0
        movs    high, #0
        cmp     count, #255
        it      eq
        ldrheq  count, [at], #2
        lsrs    count, #1
        bcc     2f
        ONE     \bits
2:      lsrs    count, #1
        bcc     3f
        TWO     \bits
3:      lsrs    count, #1
        bcc     4f
        FOURS   \bits, 1
        cmp     count, #0
4:      beq     6f
5:      FOURS   \bits, 2
        subs    count, #1
        bne     5b
6:      ldr     r6, [rows, #SUMS + 4]
        ldr     r5, [rows, #SUMS]
        adds    r7, low, #1 << 30
        adc     r8, high, #0
        orr     r7, r8, r7, lsr #31     /* 0 if the sum is small enough */
        str     low, [r5], #4
        str     r5, [rows, #SUMS]
        cbnz    r7, 7f
        cmp     r5, r6
        bne     1b
7:      strd    low, high, [rows, #LAST]
        str     at, [rows]
        mov     r0, r7
        pop     {r4-r11, pc}
        END_FUNCTION \name
.endm

        SUM_ROWS tfs_dsp_int16_csr4_sums, 4
        SUM_ROWS tfs_dsp_int16_csr8_sums, 8

#endif
