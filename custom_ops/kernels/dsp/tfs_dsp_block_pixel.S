/* One-pixel loops for blocks. */
#include "tfs_dsp_pixel.h"

#if TFS_DSP && TFS_WITH(BLOCK_PIXEL)

/* Blocks one row high. `input` is the last block's, and r2 holds the next block's gap. */
unit    .req    r9

/* The width is a power of two, so the unit of gaps is the lowest bit set in it or the columns. */
.macro SETUP_FLAT width
        orr     r2, r2, #\width
        negs    r3, r2
        and     unit, r2, r3
        sub     input, input, unit
        str     input, [sp, #INPUT]
.endm

.macro OPEN_FLAT
        ldr     input, [sp, #INPUT]
        ldrb    r2, [stream]
.endm

.macro STEP_FLAT left, width
        adds    r2, r2, #1
        mla     input, r2, unit, input
.irp at, 0, 4, 8, 12
  .if \at < \width
        ldr     r3, [input, #\at]
        ldr     r4, [stream, #1 + \at]
    .if \at == \width - 4
        ldrb    r2, [stream, #1 + \width]!
    .endif
        DOT     sum, r3, r4, r5, r6
  .endif
.endr
.endm

.macro FLAT name, width, items
        COUNTED_PIXEL \name, \items, 1, STEP_FLAT, setup=SETUP_FLAT, open=OPEN_FLAT, width=\width
.endm

        FLAT    tfs_dsp_block1x4_pixel, 4, 8
        FLAT    tfs_dsp_block1x8_pixel, 8, 4
        FLAT    tfs_dsp_block1x16_pixel, 16, 4

        .unreq  unit

/* Four rows of one panel of taller blocks: void (const panel *, int32_t sums[4]). `stream` is at a
 * block's gap, whose weights for these rows are `line` bytes on. */
line    .req    r3
length  .req    r4
unit    .req    r5

.macro PANEL_ENTER
        push    {r1, r4-r11, lr}
        ldm     r0, {stream, input, r2, line, length, unit}
.irp total, r8, r9, r10, r11
        mov     \total, #0
.endr
        sub     input, input, unit
.endm

.macro PANEL_LEAVE
        pop     {r1}
        stm     r1, {r8-r11}
        pop     {r4-r11, pc}
.endm

/* r5 holds the gap, and `line` counts from the next block. */
.macro STEP_4X1 left
        add     input, input, r5
        add     stream, stream, length
        ldr     r6, [stream, line]
        ldrb    r5, [stream]
        ldrsb   r7, [input, #1]!
        sxtb16  r12, r6
        sxtb16  r6, r6, ror #8
        smlabb  r8, r7, r12, r8
        smlabb  r9, r7, r6, r9
        smlabt  r10, r7, r12, r10
        smlabt  r11, r7, r6, r11
.endm

        FUNCTION tfs_dsp_block4x1_panel
        PANEL_ENTER
        subs    line, line, length
        and     r7, r2, #7
        ADDRESS r6, .Lblock4x1_table
        ldrb    r5, [stream]
        ldr     pc, [r6, r7, lsl #2]
1:      UNROLLED block4x1, 8, 1, STEP_4X1
        subs    r2, r2, #8
        bge     1b
        PANEL_LEAVE
        JUMP_TABLE block4x1, 7
        END_FUNCTION tfs_dsp_block4x1_panel

/* `stream` moves to the weights, and `line` leads back to the gap. */
        FUNCTION tfs_dsp_block4x4_panel
        PANEL_ENTER
        ldrb    r6, [stream]
        add     stream, stream, line
        subs    line, length, line
        cmp     r2, #0
        beq     2f
1:      adds    r6, r6, #1
        mla     input, r6, unit, input
        ldr     r12, [input]
        ldr     r6, [stream]
        sxtb16  lr, r12
        sxtb16  r12, r12, ror #8
        DOT_SPLIT r8, lr, r12, r6, r7
        ldr     r6, [stream, #4]
        DOT_SPLIT r9, lr, r12, r6, r7
        ldr     r6, [stream, #8]
        DOT_SPLIT r10, lr, r12, r6, r7
        ldr     r6, [stream, #12]
        DOT_SPLIT r11, lr, r12, r6, r7
        ldrb    r6, [stream, line]
        add     stream, stream, length
        subs    r2, r2, #1
        bne     1b
2:      PANEL_LEAVE
        END_FUNCTION tfs_dsp_block4x4_panel

#endif
