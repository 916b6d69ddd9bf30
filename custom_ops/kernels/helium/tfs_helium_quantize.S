/* QUANTIZE with float vectors. ../ops/tfs_ops_hooks.h says what it promises.
 *
 * Helium cannot divide. A product with the rounded inverse, put right once by its fused remainder,
 * is the rounded quotient. The converter keeps scales within 2^-60 and 2^60, so nothing that
 * matters underflows.
 */
#include "tfs_helium_ops_asm.h"

#if TFS_HELIUM && TFS_WITH(CAST_FLOAT32_INT8) && (TFS_CORE_UNSAID || __ARM_FEATURE_MVE & 2)

FUNCTION tfs_helium_quantize
        push    {r4, lr}
        ldrd    r3, r4, [r3]
        vmov.f32 s1, #1.0
        vmov    s0, r4
        vdiv.f32 s1, s1, s0
        vmov    r12, s1
        vdup.32 q2, r4
        vneg.f32 q3, q2
        EACH_VECTOR 32, r2
        vldrw.u32 q0, [r1], #16
        vmul.f32 q1, q0, r12
        vfms.f32 q0, q1, q2
        vmaxnm.f32 q0, q0, q3           /* so that an infinite quotient stays so */
        vminnm.f32 q0, q0, q2
        vfma.f32 q1, q0, r12
        vcvta.s32.f32 q1, q1
        vqadd.s32 q1, q1, r3
        vqmovnb.s32 q1, q1
        vqmovnb.s16 q1, q1
        vstrb.32 q1, [r0], #4
        letp    lr, 1b
        pop     {r4, pc}
END_FUNCTION tfs_helium_quantize

#endif
