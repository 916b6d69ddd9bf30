/* Loops over dense four-bit rows, for tfs_helium_dense.c and tfs_helium_nibbles.c. */
#include "tfs_helium_asm.h"

#if TFS_HELIUM && TFS_WITH(NIBBLES_TILE)

/* Widened and shifted up by four, a byte has its high value in its upper half, and 16 times its
 * low value in its lower half. */
        FUNCTION tfs_helium_expand_nibbles
        push    {r4, r5, lr}
        adds    r4, r3, #1
1:      mov     r5, r0
        mov     r12, r1
        add     r0, r0, r4, lsr #1
        add     r1, r1, r3
        DLSTP_ALIGNED 8, r3
2:      vldrb.s16 q0, [r5], #8
        vshl.i16 q0, q0, #4
        vshr.s8 q1, q0, #4
        vmovnb.i16 q0, q1
        vstrb.8 q0, [r12], #16
        letp    lr, 2b
        subs    r2, r2, #1
        bne     1b
        pop     {r4, r5, pc}
        END_FUNCTION tfs_helium_expand_nibbles

#endif

#if TFS_HELIUM && TFS_WITH(NIBBLES_PIXEL)

/* q0 and q1 hold the even and the odd inputs. The values stay in the upper halves of their bytes,
 * so the sums are 16 times too large. */
.macro ADD_ROW sum, row, after_load:vararg
        vldrb.s8 q2, [\row], #16
        \after_load
        vshl.i8 q3, q2, #4
        vmladava.s8 \sum, q0, q3
        vand    q2, q2, q4
        vmladava.s8 \sum, q1, q2
.endm

/* The frame holds a tfs_nibble_fours, whose first two fields move on. */
        FUNCTION tfs_helium_nibble_fours
        ENTER
        vmov.i8 q4, #0xF0
        ldm     r0, {r1-r6}
        push    {r1-r6}
1:      ldm     sp, {r1-r6}
        add     r7, r1, r6
        add     r9, r7, r6
        add     r11, r9, r6
        add     r0, r11, r6
        add     r6, r2, #16
        strd    r0, r6, [sp]
        movs    r6, #0
        mov     r8, r6
        mov     r10, r6
        mov     r12, r6
        DLSTP_ALIGNED 8, r5
2:      vldrb.s8 q5, [r1], #16
        vshl.i8 q6, q5, #4
        vld20.8 {q0, q1}, [r4]
        vand    q5, q5, q4
        vld21.8 {q0, q1}, [r4]!
        vmladava.s8 r6, q0, q6
        ADD_ROW r8, r7, vmladava.s8 r6, q1, q5
        ADD_ROW r10, r9
        ADD_ROW r12, r11
        letp    lr, 2b
        vldrw.s32 q1, [r2]
        vmov    q0[2], q0[0], r6, r10
        vmov    q0[3], q0[1], r8, r12
        vshr.s32 q0, q0, #4
        vadd.i32 q0, q0, q1
        vstrw.32 q0, [r2], #16
        cmp     r2, r3
        bne     1b
        add     sp, sp, #24
        LEAVE
        END_FUNCTION tfs_helium_nibble_fours

#endif
