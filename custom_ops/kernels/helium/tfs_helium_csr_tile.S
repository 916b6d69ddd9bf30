/* Tile loops for CSR with 4-bit and 8-bit gaps, and the gathering of their tile. */
#include "tfs_helium_tile.h"

#if TFS_HELIUM && TFS_HELIUM_TILES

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
