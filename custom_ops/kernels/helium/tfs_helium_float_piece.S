/* The float32 loops of ../tfs_pieces.h with Helium. q0 to q3 hold the sums of a pass's rows. */
#include "../tfs_pieces.h"
#include "tfs_helium_asm.h"

#if TFS_HELIUM && defined(TFS_HOOK_FLOAT_PIECE) && TFS_WITH(FLOAT32) && TFS_WITH(DENSE)

/* r0 to r3 walk the rows. */
weights .req    r4
inputs  .req    r5
columns .req    r6
step    .req    r7
sums    .req    r8
rows    .req    r9
at      .req    r12

.macro BEGIN_PASS
        mov     r0, weights
        adds    r1, r0, step
        adds    r2, r1, step
        adds    r3, r2, step
        adds    weights, r3, step
        mov     at, inputs
.endm

.macro LANES_SUMS move
        add     r0, sums, #4
        \move   q0, [sums, q7]
        add     r1, sums, #8
        \move   q1, [r0, q7]
        add     r2, sums, #12
        \move   q2, [r1, q7]
        \move   q3, [r2, q7]
.endm

/* A vector is one column's four lanes, so each sum goes on in the order of the columns. */
        FUNCTION tfs_helium_float_piece
        ENTER
        ldm     r0, {r4-r9}
        movs    r0, #0
        vidup.u32 q7, r0, #TFS_PIECE_LANE_BYTES / 8
        vshl.u32 q7, q7, #3
1:      LANES_SUMS vldrw.u32
        BEGIN_PASS
        DLS_ALIGNED columns
2:      ldr     r10, [r0], #4
        vldrw.u32 q4, [at], #16
        vfma.f32 q0, q4, r10
        ldr     r11, [r1], #4
        ldr     r10, [r2], #4
        vfma.f32 q1, q4, r11
        ldr     r11, [r3], #4
        vfma.f32 q2, q4, r10
        vfma.f32 q3, q4, r11
        le      lr, 2b
        LANES_SUMS vstrw.32
        add     sums, #16
        subs    rows, #4
        bne     1b
        LEAVE
        END_FUNCTION tfs_helium_float_piece

/* A vector is four columns, so each row is summed in four parts. */
.macro ROW sum, vector, row
        vldrw.u32 \vector, [\row], #16
        vfma.f32 \sum, q4, \vector
.endm

        FUNCTION tfs_helium_float_pixel
        ENTER   64
        ldm     r0, {r4-r9}
1:      BEGIN_PASS
.irp sum, q0, q1, q2, q3
        vmov.i32 \sum, #0
.endr
        DLSTP_ALIGNED 32, columns
2:      vldrw.u32 q4, [at], #16
        ROW     q0, q5, r0
        ROW     q1, q6, r1
        ROW     q2, q5, r2
        ROW     q3, q6, r3
        letp    lr, 2b
        mov     at, sp                  /* Stored interleaved, they load with a row in each lane. */
.irp part, 0, 1, 2, 3
        vst4\part\().32 {q0, q1, q2, q3}, [at]
.endr
        vldrw.u32 q0, [sums]
.irp part, 0, 1, 2, 3
        vldrw.u32 q1, [at, #16 * \part]
        vadd.f32 q0, q0, q1
.endr
        vstrw.32 q0, [sums], #16
        subs    rows, #4
        bne     1b
        LEAVE   64
        END_FUNCTION tfs_helium_float_pixel

#endif
