/* Tile loops for CSR with 4-bit and 8-bit gaps, and the gathering of their tile.
 *
 * A column of the tile is 16 bytes, one for each pixel. A weight multiplies it as four quads of
 * 32-bit lanes, into q0 to q3. There is a loop for each number of quads, so a last tile costs less.
 * Where such a tile has no room, there is one of a single quad, whose columns are 4 bytes.
 */
#include "tfs_helium_asm.h"

#if TFS_HELIUM && (TFS_WITH(CSR4_TILE) || TFS_WITH(CSR8_TILE))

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

/* Adds `weight` times the column after `column`, and moves to it. */
.macro COLUMN quads
        vldrb.s32 q4, [column, #1 << .Lshift]!
        vmla.s32 q0, q4, weight
.irp quad, 1, 2, 3
  .if \quad < \quads
        vldrb.s32 q4, [column, #4 * \quad]
        vmla.s32 q\quad, q4, weight
  .endif
.endr
.endm

/* Each takes a row's count in lr. */
.macro ENTRIES_8 quads
        WLS_ALIGNED lr, 2f
1:      ldrb    gap, [stream], #2
        ldrsb   weight, [stream, #-1]
        add     column, column, gap, lsl #.Lshift
        COLUMN  \quads
        le      lr, 1b
2:
.endm

.macro LOW_NIBBLE_ENTRY quads
        ldrb    gap, [stream], #2
        ldrsb   weight, [stream, #-1]
        and     multiplier, gap, #0x0F  /* which is free until the row's end */
        add     column, column, multiplier, lsl #.Lshift
        COLUMN  \quads
.endm

.macro ENTRIES_4 quads
        lsrs    lr, lr, #1
        bcc     3f
        LOW_NIBBLE_ENTRY \quads
3:      WLS_ALIGNED lr, 2f
1:      LOW_NIBBLE_ENTRY \quads
        ldrsb   weight, [stream], #1
        and     gap, gap, #0xF0
.if .Lshift == 4
        add.w   column, column, gap
.else
        add     column, column, gap, lsr #4 - .Lshift
.endif
        COLUMN  \quads
        le      lr, 1b
2:
.endm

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

.macro ROWS name, bits, quads, leave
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
        ENTRIES_\bits \quads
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

/* A column is 2^shift bytes. */
.macro CSR_TILE name, bits, shift
        .set    .Lshift, \shift
        FUNCTION \name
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
.if \shift == 4
        cmp     lr, #12
        bhs     .L\name\()_4
        cmp     lr, #8
        bhs     .L\name\()_3
        cmp     lr, #4
        bhs     .L\name\()_2
.endif
        ROWS    \name\()_1, \bits, 1, .L\name\()_leave
        CONSTANTS \name
.L\name\()_order:                       /* in which narrowing leaves two quads */
        .byte   0, 4, 1, 5, 2, 6, 3, 7
        END_CONSTANTS
.if \shift == 4
        ROWS    \name\()_2, \bits, 2, .L\name\()_leave
        ROWS    \name\()_3, \bits, 3, .L\name\()_leave
        ROWS    \name\()_4, \bits, 4, .L\name\()_leave
.endif
.L\name\()_leave:
        ldr     r1, [sp, #SAVED_ARGUMENT]
        str     stream, [r1, #TFS_JOB_STREAM]
        LEAVE
        END_FUNCTION \name
.endm

#if TFS_WITH(CSR4_TILE)
        CSR_TILE tfs_helium_csr4_tile, 4, 4
        CSR_TILE tfs_helium_csr4_quad, 4, 2
#endif
#if TFS_WITH(CSR8_TILE)
        CSR_TILE tfs_helium_csr8_tile, 8, 4
        CSR_TILE tfs_helium_csr8_quad, 8, 2
#endif

/* void (const tfs_entry *entries, count, tile, int32_t sums[16]), for any other row. */
        FUNCTION tfs_helium_multiply_entries
        .set    .Lshift, 4
        ENTER
.irp quad, 0, 1, 2, 3
        vmov.i32 q\quad, #0
.endr
        sub     r2, r2, #16
        WLS_ALIGNED r1, 2f
1:      ldrd    column, weight, [r0], #8
        add     column, r2, column, lsl #4
        COLUMN  4
        le      lr, 1b
2:
.irp quad, 0, 1, 2, 3
        vstrw.32 q\quad, [r3, #16 * \quad]
.endr
        LEAVE
        END_FUNCTION tfs_helium_multiply_entries

/* Gathers a tile of one quad, whose columns an interleaving store makes sixteen at a time. */
        FUNCTION tfs_helium_gather4
        push    {r4-r7, lr}
        ldm     r1, {r4-r7}
        lsr     r3, r2, #4
        WLS_ALIGNED r3, 2f
1:      vldrb.u8 q0, [r4], #16
        vldrb.u8 q1, [r5], #16
        vldrb.u8 q2, [r6], #16
        vldrb.u8 q3, [r7], #16
        vst40.8 {q0, q1, q2, q3}, [r0]
        vst41.8 {q0, q1, q2, q3}, [r0]
        vst42.8 {q0, q1, q2, q3}, [r0]
        vst43.8 {q0, q1, q2, q3}, [r0]!
        le      lr, 1b
2:      and     r3, r2, #15
        WLS_ALIGNED r3, 4f
3:
.irp source, r4, r5, r6, r7
        ldrb    r3, [\source], #1
        strb    r3, [r0], #1
.endr
        le      lr, 3b
4:      pop     {r4-r7, pc}
        END_FUNCTION tfs_helium_gather4

/* void (uint8_t *tile, const uint8_t *const *sources, columns)
 *
 * Transposes 16 columns at a time by interleaving twice. The bytes of four pixels make a plane on
 * the stack, with a word for each column. The words of the four planes then make the tile's
 * columns. */
#define PLANE_BYTES 64

/* Part 0 to 3 of storing q0 to q3 with their elements in turn. */
.macro INTERLEAVE part, size, to
.if \part < 3
        vst4\part\().\size {q0, q1, q2, q3}, [\to]
.else
        vst43.\size {q0, q1, q2, q3}, [\to]!
.endif
.endm

/* Stores part of a plane and, in its shadow, finds a source for the next one. */
.macro PLANE_PART plane, part, source
        INTERLEAVE \part, 8, r12
.if \plane < 3
        add     \source, \source, r8
.endif
.endm

        FUNCTION tfs_helium_gather16
        push    {r4-r8, lr}
        sub     sp, sp, #4 * PLANE_BYTES
        mov     r8, #0                  /* columns done */
.Lgather_more:
        ldm     r1, {r4-r7}
        vctp.8  r2
        mov     r12, sp
.irp source, r4, r5, r6, r7
        add     \source, \source, r8
.endr
.irp plane, 0, 1, 2, 3
        vpstttt
        vldrbt.u8 q0, [r4]
        vldrbt.u8 q1, [r5]
        vldrbt.u8 q2, [r6]
        vldrbt.u8 q3, [r7]
  .if \plane < 3
        ldrd    r4, r5, [r1, #16 * \plane + 16]
        ldrd    r6, r7, [r1, #16 * \plane + 24]
  .endif
        PLANE_PART \plane, 0, r4
        PLANE_PART \plane, 1, r5
        PLANE_PART \plane, 2, r6
        PLANE_PART \plane, 3, r7
.endr

        mov     r12, sp
        mov     r3, #4
        cmp     r2, #16
        it      lo
        lsrlo   r3, r2, #2
        WLS_ALIGNED r3, 3f
2:      vldrw.u32 q1, [r12, #PLANE_BYTES]
        vldrw.u32 q2, [r12, #2 * PLANE_BYTES]
        vldrw.u32 q3, [r12, #3 * PLANE_BYTES]
        vldrw.u32 q0, [r12], #16
.irp part, 0, 1, 2, 3
        INTERLEAVE \part, 32, r0
.endr
        le      lr, 2b
3:      add     r8, r8, #16
        subs    r2, r2, #16
        bgt     .Lgather_more

        and     r2, r2, #3              /* columns that make no whole four */
        WLS_ALIGNED r2, 5f
4:
.irp plane, 1, 2, 3
        ldr     r3, [r12, #\plane * PLANE_BYTES]
        str     r3, [r0, #4 * \plane]
.endr
        ldr     r3, [r12], #4
        str     r3, [r0], #16
        le      lr, 4b
5:      add     sp, sp, #4 * PLANE_BYTES
        pop     {r4-r8, pc}
        END_FUNCTION tfs_helium_gather16

#endif
