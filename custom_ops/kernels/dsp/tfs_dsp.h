/* Inline steps with the DSP extension, for the hook headers. Safe to include from assembly. */
#ifndef TFS_DSP_H_
#define TFS_DSP_H_

#define TFS_HOOK_SATURATE(value) ((int32_t)__builtin_arm_ssat(value, 8))

#ifndef __ASSEMBLER__

#include <string.h>

#include "../tfs_layer.h"

TFS_INLINE uint32_t tfs_dsp_clamp4(uint32_t four, uint32_t lows, uint32_t highs) {
  uint32_t unused;
  __asm("ssub8 %1, %0, %2\n\tsel %0, %0, %2\n\tssub8 %1, %3, %0\n\tsel %0, %0, %3"
        : "+&r"(four), "=&r"(unused)
        : "r"(lows), "r"(highs)
        : "cc");
  return four;
}

/* Clamps whole words and returns the bytes done. With NARROW_RANGE it takes four words a round. */
static inline uint32_t tfs_dsp_clamp(int8_t *to, const int8_t *at, int32_t low, int32_t high,
                                     uint32_t count) {
  const uint32_t lows = (uint8_t)low * 0x01010101u, highs = (uint8_t)high * 0x01010101u;
  const int8_t *const end = at + count / 4 * 4;
  for (; TFS_WITH(NARROW_RANGE) && end - at >= 16; at += 16, to += 16) {
    uint32_t a, b, c, d;
    memcpy(&a, at, 4), memcpy(&b, at + 4, 4), memcpy(&c, at + 8, 4), memcpy(&d, at + 12, 4);
    a = tfs_dsp_clamp4(a, lows, highs), b = tfs_dsp_clamp4(b, lows, highs);
    c = tfs_dsp_clamp4(c, lows, highs), d = tfs_dsp_clamp4(d, lows, highs);
    memcpy(to, &a, 4), memcpy(to + 4, &b, 4), memcpy(to + 8, &c, 4), memcpy(to + 12, &d, 4);
  }
  for (; at != end; at += 4, to += 4) {
    uint32_t four;
    memcpy(&four, at, 4);
    four = tfs_dsp_clamp4(four, lows, highs);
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
