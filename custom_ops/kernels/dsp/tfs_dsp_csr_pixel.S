/* One-pixel loops for CSR. Each step starts with its item's first field already in r2, and ends its
 * burst by loading the next item's. */
#include "tfs_dsp_pixel.h"

#if TFS_DSP && (TFS_WITH(CSR4_PIXEL) || TFS_WITH(CSR8_PIXEL) || TFS_WITH(CSR16_PIXEL))

/* With gaps, `input` moves along the row from `first`. It takes the one column that each entry adds
 * for a whole body at once, and each step's offset gives back what is not yet due. */
first   .req    r9

#define GAPS_A_BODY 32

.macro SETUP_GAPS
        mov     first, input
.endm

.macro WHOLE_GAPS
        adds    input, input, #GAPS_A_BODY
.endm

.macro OPEN_CSR4
        add     input, first, r7
        ldrb    r2, [stream]
.endm

.macro OPEN_CSR8
        add     input, first, r7
        ldr     r2, [stream]
.endm

.macro STEP_CSR4 left
        and     r3, r2, #15
        add     r3, r3, input
        add     input, r3, r2, lsr #4
        ldrsb   r3, [r3, #-\left]
        ldrsb   r4, [input, #1 - \left]
        ldrsb   r5, [stream, #1]
        ldrsb   r6, [stream, #2]
        ldrb    r2, [stream, #3]!
        smlabb  sum, r3, r5, sum
        smlabb  sum, r4, r6, sum
.endm

/* Both formats store a lone entry as a byte that `mask` takes the gap from, and then its weight. */
.macro LONE_ENTRY mask, load
        and     r3, r2, #\mask
        add     input, input, r3
        ldrsb   r3, [first, r3]
        ldrsb   r4, [stream, #1]
        LOAD_ENTRY
        \load   r2, [stream, #2]!
        smulbb  sum, r3, r4
.endm

.macro LONE_CSR4
        LONE_ENTRY 15, ldrb
.endm

/* r2 holds two entries: gap, weight, gap, weight. */
.macro STEP_CSR8 left
        uxtab   r3, input, r2
        uxtab   input, r3, r2, ror #16
        sxtb16  r5, r2, ror #8
        ldrsb   r3, [r3, #-\left]
        ldrsb   r4, [input, #1 - \left]
        ldr     r2, [stream, #4]!
        smlabb  sum, r3, r5, sum
        smlabt  sum, r4, r5, sum
.endm

.macro LONE_CSR8
        LONE_ENTRY 255, ldr
.endm

/* An item is a group of four entries, whose nine loads make one burst. */
.macro OPEN_CSR16
        ldrh    r2, [stream]
.endm

.macro STEP_CSR16 left
        ldrh    r3, [stream, #2]
        ldrh    r4, [stream, #4]
        ldrh    r5, [stream, #6]
        ldr     r6, [stream, #8]
        ldrsb   r7, [input, r2]
        ldrsb   r3, [input, r3]
        ldrsb   r4, [input, r4]
        ldrsb   r5, [input, r5]
        ldrh    r2, [stream, #12]!
        DOT_GATHERED r7, r3, r4, r5, r6, r9
.endm

#if TFS_WITH(CSR4_PIXEL)
        COUNTED_PIXEL tfs_dsp_csr4_pixel, GAPS_A_BODY, 2, STEP_CSR4, LONE_CSR4, SETUP_GAPS, \
                      OPEN_CSR4, WHOLE_GAPS
#endif
#if TFS_WITH(CSR8_PIXEL)
        COUNTED_PIXEL tfs_dsp_csr8_pixel, GAPS_A_BODY, 2, STEP_CSR8, LONE_CSR8, SETUP_GAPS, \
                      OPEN_CSR8, WHOLE_GAPS
#endif
#if TFS_WITH(CSR16_PIXEL)
        COUNTED_PIXEL tfs_dsp_csr16_pixel, 16, 1, STEP_CSR16, open=OPEN_CSR16
#endif

#endif
