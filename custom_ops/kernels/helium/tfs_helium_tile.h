/* Assembly macros for the Helium tile loops of rows that start with their count.
 *
 * A column of the tile is 16 bytes, one for each pixel. A weight multiplies it as four quads of
 * 32-bit lanes, into q0 to q3. There is a loop for each number of quads, so a last tile costs less.
 * Where such a tile has no room, there is one of a single quad, whose columns are 4 bytes.
 *
 * A format supplies the macro ENTRIES_<format>, which takes a row's count in lr.
 */
#ifndef TFS_HELIUM_TILE_H_
#define TFS_HELIUM_TILE_H_

#include "tfs_helium_asm.h"

#if TFS_HELIUM

stream  .req    r0
tile    .req    r1
output  .req    r2
stride  .req    r3
scaler  .req    r4
rows    .req    r5
zero_point .req r6
column  .req    r7
weight  .req    r8
gap     .req    r9
multiplier .req r10
one     .req    r11
/* r12 is the row's first word, q6 its scale, and q7 the offsets of eight pixels' outputs. */

/* Emits the instruction only in loops of more than `quad` quads. */
.macro FOR_QUAD quad, quads, instruction:vararg
.if \quad < \quads
        \instruction
.endif
.endm

/* Requantises the row and scatters it, eight pixels at a time. The last scatter is predicated. */
.macro FINISH_ROW name, quads
        ldr     multiplier, [scaler], #8
        lsl     r12, one, r12
        lsr     multiplier, multiplier, #1
        MULTIPLY_HIGH q0, multiplier
        lsr     r12, r12, #1
        FOR_QUAD 1, \quads, MULTIPLY_HIGH q1, multiplier
        vdup.32 q6, r12
        FOR_QUAD 2, \quads, MULTIPLY_HIGH q2, multiplier
        cmn     zero_point, #128        /* at zero point -128, negative values all saturate */
        FOR_QUAD 3, \quads, MULTIPLY_HIGH q3, multiplier
        bne     .L\name\()_signed
.L\name\()_shift:
        SHIFT   q0, q6, zero_point
        ldr     r12, [scaler, #-4]
        FOR_QUAD 1, \quads, SHIFT q1, q6, zero_point
        vqmovnb.s32 q4, q0
        FOR_QUAD 2, \quads, SHIFT q2, q6, zero_point
        FOR_QUAD 1, \quads, vqmovnt.s32 q4, q1
        FOR_QUAD 3, \quads, SHIFT q3, q6, zero_point
        vqmovnb.s16 q4, q4
        subs    rows, rows, #1
.if \quads > 2
        vqmovnb.s32 q5, q2
        vstrb.16 q4, [output, q7]
        FOR_QUAD 3, \quads, vqmovnt.s32 q5, q3
        add     gap, output, stride, lsl #3
        vqmovnb.s16 q5, q5
        vpst
        vstrbt.16 q5, [gap, q7]
.else
        vpst
        vstrbt.16 q4, [output, q7]
.endif
        add     output, output, #1
.endm

.macro ROWS name, format, quads, leave
.L\name:
        ldrb    lr, [stream], #1
        asr     weight, r12, #8
        vdup.32 q0, weight
        sub     column, tile, #1 << .Lshift
        FOR_QUAD 1, \quads, vdup.32 q1, weight
        cmp     lr, #255
        FOR_QUAD 2, \quads, vdup.32 q2, weight
        beq     .L\name\()_long
.L\name\()_counted:
        FOR_QUAD 3, \quads, vdup.32 q3, weight
        ENTRIES_\format \quads
        FINISH_ROW \name, \quads
        bne     .L\name
        b       \leave
.L\name\()_long:
        ldrh    lr, [stream], #2
        b       .L\name\()_counted
.L\name\()_signed:
.irp quad, 0, 1, 2, 3
        FOR_QUAD \quad, \quads, ROUND_AWAY q\quad, one
.endr
        b       .L\name\()_shift
.endm

/* Starts a loop, with the lanes less one in lr. Narrowing leaves eight pixels in `order`. */
.macro TILE_ENTER name, order:vararg
        CONSTANTS \name
.L\name\()_order:
        .byte   \order
        END_CONSTANTS
        ENTER
        ldr     lr, [r0, #TFS_JOB_LANES]
        ldm     r0, {r0-r6}
        ADDRESS r7, .L\name\()_order
        vldrb.u16 q7, [r7]
        sub     lr, lr, #1
        and     r12, lr, #7
        vcmp.s16 le, q7, r12
        vmul.i16 q7, q7, stride
        mov     one, #1
        ldr     r12, [scaler], #4       /* `scaler` stays at the multiplier */
.endm

.macro TILE_LEAVE
        ldr     r1, [sp, #SAVED_ARGUMENT]
        str     stream, [r1, #TFS_JOB_STREAM]
        LEAVE
.endm

/* A whole loop for a CSR format, over a tile whose columns are 2^shift bytes. */
.macro CSR_TILE name, format, shift
        .set    .Lshift, \shift
        FUNCTION \name
        TILE_ENTER \name, 0, 4, 1, 5, 2, 6, 3, 7
.if \shift == 4
        cmp     lr, #12
        bhs     .L\name\()_4
        cmp     lr, #8
        bhs     .L\name\()_3
        cmp     lr, #4
        bhs     .L\name\()_2
.endif
        ROWS    \name\()_1, \format, 1, .L\name\()_leave
.if \shift == 4
        ROWS    \name\()_2, \format, 2, .L\name\()_leave
        ROWS    \name\()_3, \format, 3, .L\name\()_leave
        ROWS    \name\()_4, \format, 4, .L\name\()_leave
.endif
.L\name\()_leave:
        TILE_LEAVE
        END_FUNCTION \name
.endm

#endif
#endif
