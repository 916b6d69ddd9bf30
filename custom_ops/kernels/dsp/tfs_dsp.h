/* Inline steps with the DSP extension, for the hook headers. Safe to include from assembly. */
#ifndef TFS_DSP_H_
#define TFS_DSP_H_

#define TFS_HOOK_SATURATE(value) ((int32_t)__builtin_arm_ssat(value, 8))

#ifndef __ASSEMBLER__

#include <string.h>

#include "../tfs_layer.h"

static inline uint32_t tfs_dsp_clamp(int8_t *to, const int8_t *at, int32_t low, int32_t high,
                                     uint32_t count) {
  const uint32_t lows = (uint8_t)low * 0x01010101u, highs = (uint8_t)high * 0x01010101u;
  for (const int8_t *const end = at + count / 4 * 4; at != end; at += 4, to += 4) {
    uint32_t four, unused;
    memcpy(&four, at, 4);
    __asm("ssub8 %1, %0, %2\n\tsel %0, %0, %2\n\tssub8 %1, %3, %0\n\tsel %0, %0, %3"
          : "+&r"(four), "=&r"(unused)
          : "r"(lows), "r"(highs)
          : "cc");
    memcpy(to, &four, 4);
  }
  return count / 4 * 4;
}

TFS_INLINE void tfs_dsp_add_tap4(uint32_t *sums, const int8_t *input, const int8_t *weights,
                                 int32_t zero_point) {
  uint32_t x, w, even_x, even_w;
  __asm("ldr %[x], %[input]\n\tldr %[w], %[weights]\n\t"
        "sxtab16 %[even_x], %[offsets], %[x]\n\tsxtb16 %[even_w], %[w]\n\t"
        "smlabb %0, %[even_x], %[even_w], %0\n\tsmlatt %2, %[even_x], %[even_w], %2\n\t"
        "sxtab16 %[x], %[offsets], %[x], ror #8\n\tsxtb16 %[w], %[w], ror #8\n\t"
        "smlabb %1, %[x], %[w], %1\n\tsmlatt %3, %[x], %[w], %3"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3]), [x] "=&r"(x), [w] "=&r"(w),
          [even_x] "=&r"(even_x), [even_w] "=&r"(even_w)
        : [input] "m"(*(const int8_t(*)[4])input), [weights] "m"(*(const int8_t(*)[4])weights),
          [offsets] "r"((uint16_t)-zero_point * 0x10001u));
}

/* `half` plus the top 32 bits of the 48-bit product of `sum` and a 16-bit multiplier. */
TFS_INLINE int32_t tfs_dsp_scale16(int32_t sum, int32_t multiplier, int32_t half) {
  int32_t value;
  __asm("smlawb %0, %1, %2, %3" : "=r"(value) : "r"(sum), "r"(multiplier), "r"(half));
  return value;
}

#endif
#endif
