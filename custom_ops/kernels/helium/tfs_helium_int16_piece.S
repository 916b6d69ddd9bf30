/* The int16x8 loops of ../tfs_pieces.h with Helium. A unit is a vector, and each product of two
 * goes into one of the sums r2, r4, r6 and r8. */
#include "../tfs_pieces.h"
#include "tfs_helium_asm.h"

#if TFS_HELIUM && TFS_WITH(INT16X8) && TFS_WITH(DENSE)

piece   .req    r0
at      .req    r9
sums    .req    r10
rows    .req    r11
weights .req    r12

.macro BEGIN
        push    {r4-r11, lr}
        ldr     weights, [piece, #TFS_PIECE_WEIGHTS]
        ldrd    sums, rows, [piece, #TFS_PIECE_SUMS]
.endm

/* Multiplies what the macro `shared` loads by each of the four that `each` does. */
.macro FOUR_PRODUCTS shared, each
        DLSTP_ALIGNED 16, lr
2:      \shared q0, r1
        \each   q1, r1
        vmladava.s16 r2, q0, q1
        \each   q2, r3
        vmladava.s16 r4, q0, q2
        \each   q1, r5
        vmladava.s16 r6, q0, q1
        \each   q2, r7
        vmladava.s16 r8, q0, q2
        letp    lr, 2b
.endm

.macro WEIGHTS vector, row
        vldrb.s16 \vector, [\row], #8
.endm

.macro INPUTS vector, row
        vldrh.u16 \vector, [at], #16
.endm

.macro LANES_SUMS move
        \move   r2, [sums]
        \move   r4, [sums, #TFS_PIECE_LANE_BYTES]
        \move   r6, [sums, #2 * TFS_PIECE_LANE_BYTES]
        \move   r8, [sums, #3 * TFS_PIECE_LANE_BYTES]
.endm

        FUNCTION tfs_helium_int16_piece
        BEGIN
        ldrd    r3, r5, [piece, #TFS_PIECE_INPUTS] /* and the columns */
        ldr     r7, [piece, #TFS_PIECE_ROW_BYTES]
1:      LANES_SUMS ldr
        mov     r1, weights
        mov     at, r3
        mov     lr, r5
        FOUR_PRODUCTS WEIGHTS, INPUTS
        add     weights, r7
        subs    rows, #1
        LANES_SUMS str
        add     sums, #4
        bne     1b
        pop     {r4-r11, pc}
        END_FUNCTION tfs_helium_int16_piece

        FUNCTION tfs_helium_int16_pixel
        BEGIN
1:      ldr     r2, [piece, #TFS_PIECE_ROW_BYTES]
        ldrd    at, lr, [piece, #TFS_PIECE_INPUTS]
        mov     r1, weights
        adds    r3, r1, r2
        adds    r5, r3, r2
        adds    r7, r5, r2
        add     weights, r7, r2
        ldm     sums, {r2, r4, r6, r8}
        FOUR_PRODUCTS INPUTS, WEIGHTS
        subs    rows, #4
        stm     sums!, {r2, r4, r6, r8}
        bne     1b
        pop     {r4-r11, pc}
        END_FUNCTION tfs_helium_int16_pixel

#endif
