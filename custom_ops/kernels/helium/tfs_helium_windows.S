/* Sums and pools, a vector of channels at a time. ../ops/tfs_ops_hooks.h says what each promises.
 * The predicate keeps the last vector within the channels. */
#include "tfs_helium_ops_asm.h"

#if TFS_HELIUM

/* Folds `count` pixels, `step` bytes apart from `at` on, into q0. */
.macro FOLD_PIXELS load, fold, at, step, count
        DLS_ALIGNED \count
9:      vpst
        \load   q1, [\at]
        add.w   \at, \at, \step
        \fold   q0, q0, q1
        le      lr, 9b
.endm

#if TFS_WITH(REDUCE_SUM_INT8) || TFS_WITH(REDUCE_AVERAGE_INT8)
/* Adds four of the sums on the stack to their totals. */
.macro ADD_FOUR at
        vldrh.s32 q0, [r7, #\at]
        vctp.32 r2
        cbnz    r5, 7f
        vpst
        vldrwt.u32 q2, [r0]
7:      vadd.i32 q0, q0, q2
        vpst
        vstrwt.32 q0, [r0], #16
        subs    r2, #4
.endm

FUNCTION tfs_helium_total
        push    {r2, r4-r7, lr}
        ldrd    r4, r5, [sp, #24]       /* the step, and the start */
        sub     sp, sp, #16
        mov     r7, sp
        cbz     r5, 1f
        ldr     r6, [r5]
        vdup.32 q2, r6
1:      vctp.16 r2
        vmov.i32 q0, #0
        mov     r6, r1
        FOLD_PIXELS vldrbt.s16, vadd.i16, r6, r4, r3
        vstrh.16 q0, [r7]
        adds    r1, #8
        ADD_FOUR 0
        ble     2f
        ADD_FOUR 8
        bgt     1b
2:      add     sp, sp, #16
        pop     {r0, r4-r7, pc}
END_FUNCTION tfs_helium_total
#endif

#if TFS_WITH(REDUCE_SUM_INT16) || TFS_WITH(REDUCE_AVERAGE_INT16)
FUNCTION tfs_helium_total_int16
        push    {r2, r4-r6, lr}
        ldrd    r4, r5, [sp, #20]       /* the step, and the start */
1:      vctp.32 r2
        cbz     r5, 2f
        ldr     r6, [r5]
        vdup.32 q0, r6
        b       3f
2:      vpst
        vldrwt.u32 q0, [r0]
3:      mov     r6, r1
        FOLD_PIXELS vldrht.s32, vadd.i32, r6, r4, r3
        vpst
        vstrwt.32 q0, [r0], #16
        adds    r1, #8
        subs    r2, #4
        bgt     1b
        pop     {r0, r4-r6, pc}
END_FUNCTION tfs_helium_total_int16
#endif

#if TFS_WITH(REDUCE_ROWS_INT8)
FUNCTION tfs_helium_row_total
        mov     r12, lr
        mov     r2, r0
        movs    r0, #0
        EACH_VECTOR 8, r1
        vldrb.8 q0, [r2], #16
        vaddva.s8 r0, q0
        letp    lr, 1b
        bx      r12
END_FUNCTION tfs_helium_row_total
#endif

#if TFS_WITH(REDUCE_SUM_INT8)
FUNCTION tfs_helium_rescale
        push    {r2, r4-r7, lr}
        ldm     r3, {r3-r7}
        vdup.32 q2, r6
        vdup.32 q3, r7
        SPLIT_EXPONENT r6, r4, r7
        EACH_VECTOR 32, r2
        vldrw.u32 q0, [r1], #16
        RESCALE q0, r3, r6, r4, r7
        vadd.i32 q0, q0, r5
        vmin.s32 q0, q0, q3
        vmax.s32 q0, q0, q2
        vstrb.32 q0, [r0], #4
        letp    lr, 1b
        pop     {r0, r4-r7, pc}
END_FUNCTION tfs_helium_rescale
#endif

/* A pool's function, with lanes of `bits`. `prepare` has the strip's fields in r1 to r8, and may
 * set r0 or do all the work. `empty` starts q0, and `finish` turns it into outputs. */
.macro POOL name, bits, load, fold, prepare, empty, finish
FUNCTION \name
        push    {r0, r4-r11, lr}
        ldm     r0, {r1-r8}
        \prepare
        mls     r6, r7, r8, r6          /* from the end of a window's line to the next line */
        mov     r10, r5
        mov     r9, r8                  /* the channels left */
1:      vctp.\bits r9
        sub     r5, r8, r9
        ldr     r12, [sp]
        ldm     r12, {r1-r3}
        add     r1, r1, r5
        add     r2, r2, r5
2:      \empty
        mov     r5, r2
        mov     r11, r10
3:      FOLD_PIXELS \load, \fold, r5, r8, r7
        add     r5, r5, r6
        subs    r11, r11, #1
        bne     3b
        \finish
        .balign 4
        vpst
        vstrbt.\bits q0, [r1]
        add     r1, r1, r8
        add     r2, r2, r4
        subs    r3, #1
        bne     2b
        subs    r9, r9, #128 / \bits
        bgt     1b
8:      mov     r0, r8
        pop     {r1, r4-r11, pc}
END_FUNCTION \name
.endm

#if TFS_WITH(GREATEST)
.macro MAX_EMPTY
        vmov.i8 q0, #0x80
.endm

/* A window of up to 2 by 2 is read as four corners, which coincide if it is smaller. */
.macro MAX_CORNERS
        cmp     r5, #2
        it      ls
        cmpls   r7, #2
        bhi     6f
        mls     r5, r5, r6, r6          /* minus the way down */
        mls     r7, r7, r8, r8          /* and across */
4:      mov     r0, r1
        mov     r9, r2
        sub     r10, r2, r7
        sub     r11, r2, r5
        sub     r12, r10, r5
        DLSTP_ALIGNED 8, r8
5:      vldrb.8 q0, [r9], #16
        vldrb.8 q1, [r10], #16
        vmax.s8 q0, q0, q1
        vldrb.8 q1, [r11], #16
        vmax.s8 q0, q0, q1
        vldrb.8 q1, [r12], #16
        vmax.s8 q0, q0, q1
        vstrb.8 q0, [r0], #16
        letp    lr, 5b
        add     r1, r1, r8
        add     r2, r2, r4
        subs    r3, #1
        bne     4b
        b       8f
6:
.endm

        POOL    tfs_helium_greatest, 8, vldrbt.8, vmax.s8, MAX_CORNERS, MAX_EMPTY
#endif

#if TFS_WITH(POOL_AVERAGE_INT8)
/* A little over 2^30 by the window's size, so that halves round away from zero. */
.macro MEAN_PREPARE
        mul     r0, r5, r7
        mov     r12, #1 << 30
        udiv    r0, r12, r0
        adds    r0, #1
.endm

.macro MEAN_EMPTY
        vmov.i32 q0, #0
.endm

.macro MEAN_FINISH
        vshllt.s16 q1, q0, #1
        MULTIPLY_HIGH q1, r0
        vshllb.s16 q0, q0, #1
        MULTIPLY_HIGH q0, r0
        vmovnt.i32 q0, q1
.endm

        POOL    tfs_helium_average, 16, vldrbt.s16, vadd.i16, MEAN_PREPARE, MEAN_EMPTY, MEAN_FINISH
#endif

#endif
