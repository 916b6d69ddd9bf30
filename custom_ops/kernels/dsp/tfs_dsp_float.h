/* The hooks of ../portable/tfs_portable_float.h with a scalar float unit.
 *
 * One VLDM is quicker than four loads. On Cortex-M4, VMLA and VFMA take three cycles, and a VMUL
 * and a VADD one each, so long as neither needs the result of the instruction before.
 */
#ifndef TFS_DSP_FLOAT_H_
#define TFS_DSP_FLOAT_H_

#define TFS_HOOK_FLOAT_ADD tfs_dsp_float_add
#define TFS_HOOK_FLOAT_ADD_TAP tfs_dsp_float_add_tap

#define TFS_DSP_ADD_FOUR(a, b, c, d)                                                      \
  "vmul.f32 s0, s0, " a "\n\tvmul.f32 s1, s1, " b "\n\tvmul.f32 s2, s2, " c "\n\t"        \
  "vmul.f32 s3, s3, " d "\n\tvadd.f32 %0, %0, s0\n\tvadd.f32 %1, %1, s1\n\t"              \
  "vadd.f32 %2, %2, s2\n\tvadd.f32 %3, %3, s3"
#define TFS_DSP_FOUR_SUMS(sums) "+t"(sums[0]), "+t"(sums[1]), "+t"(sums[2]), "+t"(sums[3])

TFS_INLINE void tfs_dsp_float_add(float *sums, uint32_t lanes, const float *values, float factor) {
  TFS_REPEAT(i, lanes / 4) {
    __asm("vldmia %[at]!, {s0-s3}\n\t" TFS_DSP_ADD_FOUR("%[by]", "%[by]", "%[by]", "%[by]")
          : TFS_DSP_FOUR_SUMS((sums + 4 * i)), [at] "+r"(values)
          : [by] "t"(factor), "m"(*(const float(*)[4])values)
          : "s0", "s1", "s2", "s3");
  }
}

TFS_INLINE void tfs_dsp_float_add_tap(float *sums, const float *inputs, const float *weights) {
  __asm("vldmia %[inputs], {s0-s3}\n\tvldmia %[weights], {s4-s7}\n\t"
        TFS_DSP_ADD_FOUR("s4", "s5", "s6", "s7")
        : TFS_DSP_FOUR_SUMS(sums)
        : [inputs] "r"(inputs), [weights] "r"(weights), "m"(*(const float(*)[4])inputs),
          "m"(*(const float(*)[4])weights)
        : "s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7");
}

#endif
