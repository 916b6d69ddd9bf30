/* Tables, pairs and copies, a vector at a time. ../ops/tfs_ops_hooks.h says what each promises. */
#include "tfs_helium_ops_asm.h"

#if TFS_HELIUM

/* Puts the least and the greatest output in q2 and q3. int16 has them at its last argument. */
.macro LIMITS type, pushed
.ifc \type, b
        vmvn.i32 q2, #127
        vmov.i32 q3, #127
.else
        ldr     r4, [sp, #\pushed + 4]
        ldrd    r4, r5, [r4]
        vdup.32 q2, r4
        vdup.32 q3, r5
.endif
.endm

.macro STORE_WITHIN type, size
        vmin.s32 q0, q0, q3
        vmax.s32 q0, q0, q2
        vstr\type\().32 q0, [r0], #4 * \size
.endm

#if TFS_WITH(TABLE_LOOKUP)
FUNCTION tfs_helium_look_up
        push    {r2, lr}
        EACH_VECTOR 8, r2
        vldrb.u8 q0, [r1], #16
        vldrb.u8 q1, [r3, q0]
        vstrb.8 q1, [r0], #16
        letp    lr, 1b
        pop     {r0, pc}
END_FUNCTION tfs_helium_look_up
#endif

#if TFS_WITH(PAIR_LINEAR_INT8)
FUNCTION tfs_helium_linear
        ldr     r12, [sp]
        push    {r3-r5, lr}
        ldm     r12, {r4, r5, r12}
        vdup.32 q2, r4
        vdup.32 q3, r5
        EACH_VECTOR 32, r3
        vldrb.s32 q0, [r1], #4
        vshl.i32 q0, q0, #24
        vldrb.s32 q1, [r2], #4
        vmulh.s32 q0, q0, q2
        vshl.i32 q1, q1, #24
        vmulh.s32 q1, q1, q3
        vadd.i32 q0, q0, r12
        vadd.i32 q0, q0, q1
        vqshl.s32 q0, q0, #3
        vshr.s32 q0, q0, #24
        vstrb.32 q0, [r0], #4
        letp    lr, 1b
        pop     {r0, r4, r5, pc}
END_FUNCTION tfs_helium_linear
#endif

#if TFS_WITH(PAIR_SCALED_INT8)
FUNCTION tfs_helium_scaled
        ldr     r12, [sp]
        push    {r3-r8, lr}
        ldm     r12, {r4-r8}
        rsb     r8, r8, #0
        mov     r12, #1
        LIMITS  b
        EACH_VECTOR 32, r3
        vldrb.s32 q0, [r1], #4
        vsub.i32 q0, q0, r4
        vldrb.s32 q1, [r2], #4
        vsub.i32 q1, q1, r5
        vmul.i32 q0, q0, q1
        MULTIPLY_HIGH q0, r7
        ROUND_AWAY q0, r12
        vadd.i32 q0, q0, r6
        vshl.s32 q0, r8
        STORE_WITHIN b, 1
        letp    lr, 1b
        pop     {r0, r4-r8, pc}
END_FUNCTION tfs_helium_scaled
#endif

#if TFS_WITH(PAIR_PRELU_INT8)
/* q0 becomes the output for a negative value, and q4 that for any other. */
FUNCTION tfs_helium_prelu
        ldr     r12, [sp]
        push    {r3-r11, lr}
        vpush   {d8-d9}
        ldm     r12, {r4-r11}
        rsb     r8, r8, #0
        rsb     r11, r11, #0
        mov     r12, #1
        LIMITS  b
        EACH_VECTOR 32, r3
        vldrb.s32 q1, [r1], #4
        vsub.i32 q1, q1, r4
        vldrb.s32 q0, [r2], #4
        vsub.i32 q0, q0, r5
        vmul.i32 q0, q0, q1
        vshl.i32 q4, q1, #16
        MULTIPLY_HIGH q0, r7
        vcmp.s32 lt, q1, zr
        vqdmulh.s32 q4, q4, r10
        vadd.i32 q4, q4, r9
        ROUND_AWAY q0, r12
        vshl.s32 q4, r11
        vadd.i32 q0, q0, r6
        vshl.s32 q0, r8
        vpsel   q0, q0, q4
        STORE_WITHIN b, 1
        letp    lr, 1b
        vpop    {d8-d9}
        pop     {r0, r4-r11, pc}
END_FUNCTION tfs_helium_prelu
#endif

/* The rounding shifts stand for the fractions' offsets, which are only halves. */
.macro SUM name, type, size, lift
FUNCTION \name
        push    {r3-r11, lr}
        vpush   {d8-d11}
        LIMITS  \type, 72
        ldr     lr, [sp, #72]
        ldm     lr!, {r4-r10}           /* up to the other input's gain */
        vdup.32 q4, r5
        ldrd    r11, r12, [lr, #4]
        ldr     r7, [lr, #12]
        vdup.32 q5, r7
        rsb     r9, r9, #0
        rsb     r12, r12, #0
        movs    r7, #1
        EACH_VECTOR 32, r3
        vldr\type\().s32 q1, [r2], #4 * \size
        vsub.i32 q1, q1, r6
        vldr\type\().s32 q0, [r1], #4 * \size
        vshl.i32 q1, q1, #\lift
        MULTIPLY_HIGH q1, r8
        vmul.i32 q0, q0, r4
        ROUND_AWAY q1, r7
        vadd.i32 q0, q0, q4
        vrshl.s32 q1, r9
        vmla.s32 q0, q1, r10
        vshr.s32 q0, q0, #1
        MULTIPLY_HIGH q0, r11
        ROUND_AWAY q0, r7
        vrshl.s32 q0, r12
        vadd.i32 q0, q0, q5
        STORE_WITHIN \type, \size
        letp    lr, 1b
        vpop    {d8-d11}
        pop     {r0, r4-r11, pc}
END_FUNCTION \name
.endm

#if TFS_WITH(PAIR_SUM_INT8)
        SUM     tfs_helium_sum_int8, b, 1, 20
#endif
#if TFS_WITH(PAIR_SUM_INT16)
        SUM     tfs_helium_sum_int16, h, 2, 15
#endif

#if TFS_WITH(PAIR_MUL_INT16)
/* int16 has no zero points. */
FUNCTION tfs_helium_mul_int16
        push    {r3-r7, lr}
        LIMITS  h, 24
        ldr     r4, [sp, #24]
        ldrd    r4, r5, [r4, #12]
        SPLIT_EXPONENT r6, r5, r7
        EACH_VECTOR 32, r3
        vldrh.s32 q0, [r1], #8
        vldrh.s32 q1, [r2], #8
        vmul.i32 q0, q0, q1
        RESCALE q0, r4, r6, r5, r7
        STORE_WITHIN h, 2
        letp    lr, 1b
        pop     {r0, r4-r7, pc}
END_FUNCTION tfs_helium_mul_int16
#endif

.macro EXTREME name, instruction
FUNCTION \name
        push    {r3, lr}
        EACH_VECTOR 8, r3
        vldrb.8 q0, [r1], #16
        vldrb.8 q1, [r2], #16
        \instruction q0, q0, q1
        vstrb.8 q0, [r0], #16
        letp    lr, 1b
        pop     {r0, pc}
END_FUNCTION \name
.endm

#if TFS_WITH(PAIR_MAXIMUM_INT8)
        EXTREME tfs_helium_maximum, vmax.s8
#endif
#if TFS_WITH(PAIR_MINIMUM_INT8)
        EXTREME tfs_helium_minimum, vmin.s8
#endif

#if TFS_WITH(RUNS)
/* Runs of up to eight bytes are left to go by columns. */
FUNCTION tfs_helium_runs
        push    {r4-r6, lr}
        ldm     r0, {r1-r6}
        movs    r0, #0
        cmp     r4, #8
        bls     3f
2:      mov     r0, r1
        mov     r12, r2
        EACH_VECTOR 8, r4
        vldrb.8 q0, [r12], #16
        vstrb.8 q0, [r0], #16
        letp    lr, 1b
        add     r1, r1, r5
        add     r2, r2, r6
        subs    r3, #1
        bne     2b
        mov     r0, r4
3:      pop     {r4-r6, pc}
END_FUNCTION tfs_helium_runs
#endif

#endif
