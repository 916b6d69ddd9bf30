/* QUANTIZE with a float unit. ../ops/tfs_ops_hooks.h says what it promises. */
#include "tfs_dsp_asm.h"

#if TFS_DSP && defined(TFS_HOOK_QUANTIZE) && TFS_WITH(CAST_FLOAT32_INT8)

/* Each division runs while the integer unit finishes the value before. */
FUNCTION tfs_dsp_quantize
        push    {r4, r5, lr}
        ldrd    r4, r5, [r3]
        vmov    s2, r5
        add     r4, r4, r4
        adds    r4, #1                  /* twice the zero point, and a half */
        vldmia  r1!, {s0}
        vdiv.f32 s1, s0, s2
1:      vcvt.s32.f32 s1, s1, #1         /* halves, rounded towards zero and saturated */
        vmov    r3, s1
        subs    r2, #1
        beq     2f
        vldmia  r1!, {s0}
        vdiv.f32 s1, s0, s2
2:      add     r5, r4, r3, asr #31
        qadd    r3, r3, r5
        ssat    r3, #8, r3, asr #1
        strb    r3, [r0], #1
        bne     1b
        pop     {r4, r5, pc}
END_FUNCTION tfs_dsp_quantize

#endif
