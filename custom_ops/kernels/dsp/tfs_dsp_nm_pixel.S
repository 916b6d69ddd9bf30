/* One-pixel loops for N:M, where N is 1 or 2. They take a run of eight entries at a time. */
#include "tfs_dsp_pixel.h"

#if TFS_DSP && TFS_WITH(NM_PIXEL)

places  .req    r9
entries .req    lr

/* Loads the inputs of entries `first` to `first` + 3, whose groups start at `input`. */
.macro GATHER n, bits, first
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
.endm

/* Multiplies them by the weights in r6. */
.macro MULTIPLY n, bits
        adds    input, input, #4 / \n << \bits
        DOT_GATHERED r2, r3, r4, r5, r6, r7
.endm

.macro STEP_RUN runs_left, n, bits
        GATHER  \n, \bits, 0
        ldr     r6, [stream, #\bits]
        MULTIPLY \n, \bits
        GATHER  \n, \bits, 4
        ldr     r6, [stream, #\bits + 4]
        ldr     places, [stream, #\bits + 8]!
        MULTIPLY \n, \bits
.endm

/* A row's last run, of `left` entries: 2, 4 or 6. Goes to `done`, or on. */
.macro SHORT_RUN_2OF4 done
        adds    r2, left, #2
        add     stream, stream, r2, lsr #2
        cmp     left, #4
        blo     6f
        GATHER  2, 2, 0
        ldr     r6, [stream], #4
        MULTIPLY 2, 2
        cmp     left, #4
        beq     \done
        lsr     places, places, #8
6:      and     r2, places, #3
        ubfx    r3, places, #2, #2
        ldrsb   r2, [input, r2]
        ldrsb   r3, [input, r3]
        ldrsb   r5, [stream, #1]
        ldrsb   r4, [stream], #2
        smlabb  sum, r2, r4, sum
        smlabb  sum, r3, r5, sum
.endm

.macro SHORT_RUN_1OFM bits
        movs    r2, #\bits
        movs    r3, #7
        mla     r2, r2, left, r3
        add     stream, stream, r2, lsr #3
6:      and     r2, places, #(1 << \bits) - 1
        lsr     places, places, #\bits
        ldrsb   r2, [input, r2]
        ldrsb   r3, [stream], #1
        smlabb  sum, r2, r3, sum
        adds    input, input, #1 << \bits
        subs    left, left, #1
        bne     6b
.endm

/* M is 2^bits. A row enters a body of 2^log_runs for its odd runs, and then takes whole bodies. */
.macro NM_PIXEL name, n, bits, log_runs
        FUNCTION \name
        PIXEL_ENTER
        adds    r2, r2, #(1 << \bits) - 1
        lsrs    r2, r2, #\bits
        lsl     entries, r2, #\n - 1
        b       1f
2:      UNROLLED \name, (1 << \log_runs), 1, STEP_RUN, \n, \bits
        subs    left, left, #1
        bge     2b
        ands    left, entries, #7
        bne     5f
4:      STORE_SUM
        beq     3f
1:      ubfx    r2, entries, #3, #\log_runs
        lsr     left, entries, #3 + \log_runs
        mov     sum, #0
        ADDRESS r3, .L\name\()_table
        ldr     input, [sp, #INPUT]
        ldr     places, [stream]
        ldr     pc, [r3, r2, lsl #2]
3:      PIXEL_LEAVE

5:
.if \n == 2
        SHORT_RUN_2OF4 4b
.else
        SHORT_RUN_1OFM \bits
.endif
        b       4b
        JUMP_TABLE \name, ((1 << \log_runs) - 1)
        END_FUNCTION \name
.endm

        NM_PIXEL tfs_dsp_2of4_pixel, 2, 2, 3
        NM_PIXEL tfs_dsp_1of4_pixel, 1, 2, 1
        NM_PIXEL tfs_dsp_1of8_pixel, 1, 3, 1

#endif
