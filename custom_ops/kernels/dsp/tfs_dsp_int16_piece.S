/* The int16x8 loops of ../tfs_pieces.h with the DSP extension. SXTB16 takes a word of weights apart
 * into its even and its odd columns, and a unit holds its inputs in that order too. */
#include "../tfs_pieces.h"
#include "tfs_dsp_asm.h"

#if TFS_DSP && TFS_WITH(INT16X8) && TFS_WITH(DENSE)

inputs  .req    r0
upper   .req    r1                      /* the first row's weights */
lower   .req    r2                      /* those of the first row in the pass's second half */

/* The frame is a copy of the piece, with its columns turned into the end of the inputs and its rows
 * into the end of the sums. Below that lies the end of the unrolled turns. */
#define UNROLLED_END 0
#define FRAME(field) (4 + TFS_PIECE_##field)
#define FRAME_BYTES 28
#define UNROLLED 4

.macro BEGIN lanes
        push    {r4-r11, lr}
        ldm     r0, {r3-r8}
        adds    r5, #3
        lsrs    r5, #2
        bic     r2, r5, #UNROLLED - 1
        movs    r1, #8 * \lanes
        mla     r5, r5, r1, r4
        mla     r2, r2, r1, r4
        add     r8, r7, r8, lsl #2
        push    {r2-r8}
.endm

/* Runs the macro `step` for each unit of the piece. `spare` is any register that it spoils. */
.macro ALL_UNITS step, advance, spare
        ldr     \spare, [sp, #UNROLLED_END]
        cmp     inputs, \spare
        beq     3f
1:
.irp unit, 0, 1, 2, 3
        \step   \unit
.endr
        ldr     \spare, [sp, #UNROLLED_END]
        \advance UNROLLED
        cmp     inputs, \spare
        bne     1b
        b       3f
2:      \step   0
        \advance 1
3:      ldr     \spare, [sp, #FRAME(COLUMNS)]
        cmp     inputs, \spare
        bne     2b
.endm

/* Two rows times three lanes. Their sums are r3 to r8, lane by lane. */
.macro HALF_STEP unit, half
        ldr     r9, [upper, #4 * \unit]
        ldr     r10, [lower, #4 * \unit]
        ldr     r11, [inputs, #24 * \unit + 4 * \half]
        ldr     r12, [inputs, #24 * \unit + 4 * \half + 8]
        ldr     lr, [inputs, #24 * \unit + 4 * \half + 16]
        sxtb16  r9, r9, ror #8 * \half
        sxtb16  r10, r10, ror #8 * \half
        smlad   r3, r11, r9, r3
        smlad   r4, r11, r10, r4
        smlad   r5, r12, r9, r5
        smlad   r6, r12, r10, r6
        smlad   r7, lr, r9, r7
        smlad   r8, lr, r10, r8
.endm

.macro LANES_STEP unit
        HALF_STEP \unit, 0
        HALF_STEP \unit, 1
.endm

.macro LANES_ADVANCE units
        adds    upper, #4 * \units
        adds    lower, #4 * \units
        adds    inputs, #24 * \units
.endm

.macro LANES_SUMS move, at
        \move   r3, [\at]
        \move   r4, [\at, #4]
        \move   r5, [\at, #TFS_PIECE_LANE_BYTES]
        \move   r6, [\at, #TFS_PIECE_LANE_BYTES + 4]
        \move   r7, [\at, #2 * TFS_PIECE_LANE_BYTES]
        \move   r8, [\at, #2 * TFS_PIECE_LANE_BYTES + 4]
.endm

        FUNCTION tfs_dsp_int16_piece
        BEGIN   3
        mov     r11, r7
.Lpair: ldr     upper, [sp, #FRAME(WEIGHTS)]
        ldr     inputs, [sp, #FRAME(INPUTS)]
        ldr     r9, [sp, #FRAME(ROW_BYTES)]
        LANES_SUMS ldr, r11
        add     lower, upper, r9
        add     r9, lower, r9
        str     r9, [sp, #FRAME(WEIGHTS)]
        ALL_UNITS LANES_STEP, LANES_ADVANCE, r9
        ldr     r11, [sp, #FRAME(SUMS)]
        ldr     r9, [sp, #FRAME(ROWS)]
        LANES_SUMS str, r11
        add     r11, #8
        str     r11, [sp, #FRAME(SUMS)]
        cmp     r11, r9
        bne     .Lpair
        add     sp, #FRAME_BYTES
        pop     {r4-r11, pc}
        END_FUNCTION tfs_dsp_int16_piece

/* Four rows times one lane. Their sums are r3 to r6, and r7 is the step from row to row. */
.macro ROW_WORD word, sum
        sxtb16  r12, \word
        sxtb16  \word, \word, ror #8
        smlad   \sum, r8, r12, \sum
        smlad   \sum, r9, \word, \sum
.endm

.macro TWO_ROWS at, first, second
        ldr     r11, [\at, r7]
        ldr     r10, [\at], #4
        ROW_WORD r10, \first
        ROW_WORD r11, \second
.endm

.macro PIXEL_STEP unit
        ldr     r8, [inputs, #8 * \unit]
        ldr     r9, [inputs, #8 * \unit + 4]
        TWO_ROWS upper, r3, r4
        TWO_ROWS lower, r5, r6
.endm

.macro PIXEL_ADVANCE units
        adds    inputs, #8 * \units
.endm

        FUNCTION tfs_dsp_int16_pixel
        BEGIN   1
        mov     lr, r7
        mov     r7, r6
.Lpass: ldr     upper, [sp, #FRAME(WEIGHTS)]
        ldr     inputs, [sp, #FRAME(INPUTS)]
        ldm     lr, {r3-r6}
        add     lower, upper, r7, lsl #1
        add     r8, upper, r7, lsl #2
        str     r8, [sp, #FRAME(WEIGHTS)]
        ALL_UNITS PIXEL_STEP, PIXEL_ADVANCE, r8
        ldr     r8, [sp, #FRAME(ROWS)]
        stm     lr!, {r3-r6}
        cmp     lr, r8
        bne     .Lpass
        add     sp, #FRAME_BYTES
        pop     {r4-r11, pc}
        END_FUNCTION tfs_dsp_int16_pixel

#endif
