/* Tile loops for CSR with one byte for each entry.
 *
 * Any 31 of its products fit 16 bits, so a column of 16 pixels takes two multiplies and not four.
 * The even and odd lanes of their sums, q5 and q6, then go to separate quads, which narrowing puts
 * back in order.
 */
#include "tfs_helium_tile.h"

#if TFS_HELIUM && TFS_WITH(NIBBLE_CSR4_TILE)

left    .req    r10 /* `multiplier`, which is free until the row's end */

/* Moves `column` by the gap of the entry in `gap`. */
.macro TAKE_GAP
        lsr     weight, gap, #4
        add     column, column, weight, lsl #.Lshift
.endm

.macro ADD_HALVES even, odd, halves
        vmovlb.s16 q4, \halves
        vmla.s32 \even, q4, one
        vmovlt.s16 q4, \halves
        vmla.s32 \odd, q4, one
.endm

.macro ENTRIES_HALVES quads
        mov     left, lr
        ldrb    gap, [stream]
3:      vmov.i16 q5, #0
        usat    lr, #5, left
        FOR_QUAD 2, \quads, vmov.i16 q6, #0
        subs    left, left, lr
        WLS_ALIGNED lr, 2f
1:      TAKE_GAP
        vldrb.s16 q4, [column, #16]!
        sbfx    weight, gap, #0, #4
        ldrb    gap, [stream, #1]!
        vmla.s16 q5, q4, weight
        FOR_QUAD 2, \quads, vldrb.s16 q4, [column, #8]
        FOR_QUAD 2, \quads, vmla.s16 q6, q4, weight
        le      lr, 1b
        ADD_HALVES q0, q1, q5
        FOR_QUAD 2, \quads, ADD_HALVES q2, q3, q6
        bne     3b
2:
.endm

.macro ENTRIES_QUAD quads
        ldrb    gap, [stream]
        WLS_ALIGNED lr, 2f
1:      TAKE_GAP
        vldrb.s32 q4, [column, #4]!
        sbfx    weight, gap, #0, #4
        ldrb    gap, [stream, #1]!
        vmla.s32 q0, q4, weight
        le      lr, 1b
2:
.endm

        .set    .Lshift, 4
        FUNCTION tfs_helium_nibble_csr4_tile
        TILE_ENTER tfs_helium_nibble_csr4_tile, 0, 1, 2, 3, 4, 5, 6, 7
        cmp     lr, #8
        bhs     .Lhalves_4
        ROWS    halves_2, HALVES, 2, .Lleave
        ROWS    halves_4, HALVES, 4, .Lleave
.Lleave:
        TILE_LEAVE
        END_FUNCTION tfs_helium_nibble_csr4_tile

        CSR_TILE tfs_helium_nibble_csr4_quad, QUAD, 2

#endif
