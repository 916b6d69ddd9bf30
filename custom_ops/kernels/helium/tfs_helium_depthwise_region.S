/* Depthwise, 16 channels at a time.
 *
 * Helium has no widening multiply-accumulate by lane, so a sum stays in two 16-bit lanes: `low` is
 * the sum modulo 2^16, and `rough` the sum of the products over 2^9, each rounded. With up to 64
 * taps, `rough` is near enough to tell what `low` lost. q0 and q1 are the even channels' low and
 * rough sums, and q2 and q3 the odd ones'. In 32-bit lanes, quad j holds channels j, j + 4, j + 8
 * and j + 12.
 */
#include "tfs_helium_asm.h"
#include "tfs_helium_depthwise.h"

#if TFS_HELIUM && TFS_WITH(INT8) && TFS_WITH(DEPTHWISE)

#define ROUGH_BITS 9

region  .req    r0
input   .req    r1
output  .req    r2
weights .req    r3
table   .req    r4      /* the stack frame, for vector loads */
tap     .req    r5
input_offset .req r6
weight_offset .req r7
pixels  .req    r8
lines   .req    r9
over_512 .req   r10     /* as a Q15 multiplier */
/* r11 and r12 are spare. */

/* The stack frame, for these 16 channels: what q0 to q3 start from, and each quad's constants. */
#define SEEDS 0
#define MULTIPLIERS 64
#define SCALES 128
#define FRAME 192

/* Applies the vector load or store `transfer` to q0 to q3 and the seeds. */
.macro ALL_SEEDS transfer
.irp sums, 0, 1, 2, 3
        \transfer q\sums, [table, #SEEDS + 16 * \sums]
.endr
.endm

/* Each loads a tap's inputs into q4 and its weights into q5. */
.macro LOAD_WHOLE
        add     r11, input, input_offset
        vldrb.s8 q4, [r11]
        add     r12, weights, weight_offset
        vldrb.s8 q5, [r12]
.endm

.macro LOAD_PADDING                     /* which q4 holds already */
        add     r12, weights, weight_offset
        vpst
        vldrbt.s8 q5, [r12]
.endm

.macro LOAD_PARTIAL
        add     r11, input, input_offset
        vpst
        vldrbt.s8 q4, [r11]
        LOAD_PADDING
.endm

.macro LOAD_SHARED
        ldrb    r11, [input, input_offset]
        LOAD_PADDING
        vdup.8  q4, r11
.endm

/* Adds lr taps, from `tap` on. */
.macro SUM_TAPS load
        ldrd    input_offset, weight_offset, [tap]
        WLS_ALIGNED lr, 2f
1:      \load
        vmullb.s8 q6, q4, q5
        ldrd    input_offset, weight_offset, [tap, #8]!
        vmullt.s8 q7, q4, q5
        vadd.i16 q0, q0, q6
        vqrdmlah.s16 q1, q6, over_512
        vadd.i16 q2, q2, q7
        vqrdmlah.s16 q3, q7, over_512
        le      lr, 1b
2:
.endm

/* Joins eight sums into quads `quad` and `quad` + 2, and requantises them into 16-bit lanes of
 * `low`. r11 is 1, and r12 the zero point. */
.macro FINISH_HALF low, rough, quad
        vshr.u16 q4, \low, #ROUGH_BITS
        vldrw.u32 q6, [table, #MULTIPLIERS + 16 * \quad]
        vsub.i16 \rough, \rough, q4
        vldrw.u32 q7, [table, #MULTIPLIERS + 16 * \quad + 32]
        vrshr.s16 \rough, \rough, #16 - ROUGH_BITS /* now the upper halves */
        vldrw.u32 q5, [table, #SCALES + 16 * \quad]
        vmov    q4, \low
        vmovnt.i32 q4, \rough
        MULTIPLY_HIGH q4, q6
        vsri.32 \rough, \low, #16
        ROUND_AWAY q4, r11
        vldrw.u32 q6, [table, #SCALES + 16 * \quad + 32]
        MULTIPLY_HIGH \rough, q7
        SHIFT   q4, q5, r12
        ROUND_AWAY \rough, r11
        vqmovnb.s32 \low, q4
        SHIFT   \rough, q6, r12
        vqmovnt.s32 \low, \rough
.endm

.macro ALL_PIXELS load
3:      ldr     pixels, [region, #REGION_PIXELS]
4:      ldrd    tap, lr, [region, #REGION_TAPS]
        ALL_SEEDS vldrw.u32
        SUM_TAPS \load
        mov     r11, #1
        ldr     r12, [region, #REGION_OUTPUT_ZERO_POINT]
        FINISH_HALF q0, q1, 0
        ldrd    r6, r7, [region, #REGION_INPUT_STEP]
        FINISH_HALF q2, q3, 1
        add     input, input, r6
        vqmovnb.s16 q0, q0
        subs    pixels, pixels, #1
        vqmovnt.s16 q0, q2
        vpst
        vstrbt.8 q0, [output]
        add     output, output, r7
        bne     4b
        ldrd    r6, r7, [region, #REGION_INPUT_SKIP]
        subs    lines, lines, #1
        add     input, input, r6
        add     output, output, r7
        bne     3b
.endm

/* Reads a quad's scalers, into the frame and into the `half` (b or t) lanes of the seeds. r5 and r6
 * are the tables, r8 and r9 their steps, and q7 the last row, which stands in for those beyond
 * it. */
.macro READ_QUAD quad, half, low, rough
        mov     r12, #\quad
        vidup.u32 q4, r12, #4
        vmin.u32 q4, q4, q7
        vmul.i32 q5, q4, r9
        vmul.i32 q4, q4, r8
        vldrw.u32 q6, [r6, q5]
        vshr.u32 q6, q6, #1
        vldrw.u32 q5, [r5, q4]
        SPLIT_SCALERS q5, q4
        vstrw.32 q6, [table, #MULTIPLIERS + 16 * \quad]
        vmovn\half\().i32 \low, q5
        vstrw.32 q4, [table, #SCALES + 16 * \quad]
        vshrn\half\().i32 \rough, q5, #ROUGH_BITS
.endm

        FUNCTION tfs_helium_depthwise_region
        ENTER   FRAME
        mov     table, sp
        mov     over_512, #1 << (15 - ROUGH_BITS)
.Lchannels:
        ldm     region, {r1-r3, r5-r9}
        vctp.8  r7
        sub     r12, r7, #1
        vdup.32 q7, r12
        READ_QUAD 0, b, q0, q1
        READ_QUAD 2, t, q0, q1
        READ_QUAD 1, b, q2, q3
        READ_QUAD 3, t, q2, q3
        add     r5, r5, r8, lsl #4
        add     r6, r6, r9, lsl #4
        strd    r5, r6, [region, #REGION_SCALERS]

        /* Taps in the padding are the same for every pixel, so they go into the seeds. */
        ldr     r12, [region, #REGION_INPUT_ZERO_POINT]
        ldrd    tap, r11, [region, #REGION_TAPS]
        ldrd    lr, lines, [region, #REGION_OUTSIDE]
        vdup.8  q4, r12
        add     tap, tap, r11, lsl #3
        SUM_TAPS LOAD_PADDING
        ALL_SEEDS vstrw.32

        ldr     r11, [region, #REGION_CHANNEL_STEP]
        ldr     r12, [region, #REGION_COUNT]
        cmp     r11, #0
        beq     .Lshared
        cmp     r12, #16
        blo     .Lpartial
        ALL_PIXELS LOAD_WHOLE
.Lnext:
        ldrd    input, output, [region, #REGION_INPUT]
        ldr     r11, [region, #REGION_CHANNEL_STEP]
        ldr     r12, [region, #REGION_COUNT]
        add     input, input, r11, lsl #4
        add     output, output, #16
        add     weights, weights, #16
        subs    r12, r12, #16
        stm     region, {r1-r3}
        str     r12, [region, #REGION_COUNT]
        bgt     .Lchannels
        LEAVE   FRAME
.Lshared:
        ALL_PIXELS LOAD_SHARED
        b       .Lnext
.Lpartial:
        ALL_PIXELS LOAD_PARTIAL
        b       .Lnext
        END_FUNCTION tfs_helium_depthwise_region

#endif
