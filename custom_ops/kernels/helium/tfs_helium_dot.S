/* The split driver's loop with Helium. Four rows share each load of the input. */
#include "../tfs_split.h"
#include "tfs_helium_asm.h"

#if TFS_HELIUM && TFS_WITH(VECTOR_SPLIT)

/* The odd registers to r7 walk the rows, and the even ones to r8 are their sums. */
job     .req    r0
at      .req    r9
sums    .req    r10
pixels  .req    r11
input   .req    r12

        FUNCTION tfs_helium_dot
        push    {r4-r11, lr}
        ldr     input, [job, #TFS_DOT_INPUT]
        ldrd    sums, pixels, [job, #TFS_DOT_SUMS]
1:      ldr     lr, [job, #TFS_DOT_COLUMNS]
        ldm     job, {r1, r3, r5, r7}
        ldm     sums, {r2, r4, r6, r8}
        mov     at, input
        DLSTP_ALIGNED 8, lr
2:      vldrb.s8 q0, [at], #16
        vldrb.s8 q1, [r1], #16
        vmladava.s8 r2, q0, q1
        vldrb.s8 q2, [r3], #16
        vmladava.s8 r4, q0, q2
        vldrb.s8 q1, [r5], #16
        vmladava.s8 r6, q0, q1
        vldrb.s8 q2, [r7], #16
        vmladava.s8 r8, q0, q2
        letp    lr, 2b
        ldr     at, [job, #TFS_DOT_STEP]
        stm     sums!, {r2, r4, r6, r8}
        subs    pixels, pixels, #1
        add     input, input, at
        bne     1b
        pop     {r4-r11, pc}
        END_FUNCTION tfs_helium_dot

#endif
