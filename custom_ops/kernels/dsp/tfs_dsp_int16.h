/* The hooks of ../portable/tfs_portable_int16.h with the DSP extension. */
#ifndef TFS_DSP_INT16_H_
#define TFS_DSP_INT16_H_

#define TFS_HOOK_INT16_SCALE tfs_dsp_scale16
#define TFS_HOOK_INT16_ADD tfs_dsp_int16_add

TFS_INLINE void tfs_dsp_int16_add(uint32_t *sums, const int16_t *column, int32_t weight) {
  TFS_REPEAT(i, INT16_LANES / 4) {
    uint32_t *sum = sums + 4 * i, low, high;
    __asm volatile("ldr %[low], %[first]\n\tldr %[high], %[second]\n\t"
                   "smlabb %0, %[low], %[w], %0\n\tsmlatb %1, %[low], %[w], %1\n\t"
                   "smlabb %2, %[high], %[w], %2\n\tsmlatb %3, %[high], %[w], %3"
                   : "+r"(sum[0]), "+r"(sum[1]), "+r"(sum[2]), "+r"(sum[3]), [low] "=&r"(low),
                     [high] "=&r"(high)
                   : [first] "m"(*(const int16_t(*)[2])(column + 4 * i)),
                     [second] "m"(*(const int16_t(*)[2])(column + 4 * i + 2)), [w] "r"(weight));
  }
}

#endif
