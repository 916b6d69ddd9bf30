/* The arithmetic of int16x8 layers in 32 bits: plain C, and what DSP and Helium cores do better. */
#ifndef TFS_PORTABLE_INT16_H_
#define TFS_PORTABLE_INT16_H_

#include "tfs_portable.h"

#if TFS_HELIUM
#include <arm_mve.h>
#endif

enum { INT16_LANES = 8, INT16_QUADS = INT16_LANES / 4 };

/* The sums of a tile, or the first for one pixel. They wrap, as those of a damaged model could. */
typedef struct {
  uint32_t lane[INT16_LANES];
#if TFS_HELIUM
  int32x4_t quad[INT16_QUADS]; /* a tile's are here instead */
#endif
} int16_sums;

TFS_INLINE void int16_clear(int16_sums *s, uint32_t lanes) {
  TFS_EACH_LANE(i, lanes) s->lane[i] = 0;
#if TFS_HELIUM
  TFS_REPEAT(i, INT16_QUADS) s->quad[i] = vdupq_n_s32(0);
#endif
}

TFS_INLINE void int16_copy(const int16_sums *s, uint32_t lanes, uint32_t *to) {
#if TFS_HELIUM
  if (lanes > 1) {
    TFS_REPEAT(i, INT16_QUADS) vstrwq_s32((int32_t *)to + 4 * i, s->quad[i]);
    return;
  }
#endif
  TFS_EACH_LANE(i, lanes) to[i] = s->lane[i];
}

/* A host multiplies more at once if it knows that both factors have 16 bits. */
TFS_INLINE uint32_t int16_add_product(uint32_t sum, int32_t input, int32_t weight) {
  return TFS_VECTORS ? sum + (uint32_t)((int16_t)input * (int16_t)weight)
                     : tfs_add_product(sum, input, weight);
}

TFS_INLINE void int16_add_column(int16_sums *s, uint32_t lanes, const int16_t *column,
                                 int32_t weight) {
  if (lanes == 1 || !TFS_DSP) {
    TFS_EACH_LANE(i, lanes) s->lane[i] = int16_add_product(s->lane[i], column[i], weight);
    return;
  }
#if TFS_HELIUM
  TFS_REPEAT(i, INT16_QUADS) {
    s->quad[i] = vmlaq_n_s32(s->quad[i], vldrhq_s32(column + 4 * i), weight);
    __asm volatile("" : "+w"(s->quad[i])); /* loads and products overlap only if they alternate */
  }
#elif TFS_DSP
  TFS_REPEAT(i, INT16_QUADS) {
    uint32_t *sum = s->lane + 4 * i, low, high;
    __asm volatile("ldr %[low], %[first]\n\tldr %[high], %[second]\n\t"
                   "smlabb %0, %[low], %[w], %0\n\tsmlatb %1, %[low], %[w], %1\n\t"
                   "smlabb %2, %[high], %[w], %2\n\tsmlatb %3, %[high], %[w], %3"
                   : "+r"(sum[0]), "+r"(sum[1]), "+r"(sum[2]), "+r"(sum[3]), [low] "=&r"(low),
                     [high] "=&r"(high)
                   : [first] "m"(*(const int16_t(*)[2])(column + 4 * i)),
                     [second] "m"(*(const int16_t(*)[2])(column + 4 * i + 2)), [w] "r"(weight));
  }
#endif
}

/* How to finish a row whose sums fit 32 bits with their bias. TFLM's 64-bit product is shifted by
 * 16 places as it is taken, and then rounded by `shift` more, from 1 to 30. */
typedef struct {
  uint32_t bias;
  int32_t multiplier; /* tfs_reduced() */
  int32_t shift, low, high;
} int16_finish;

TFS_INLINE int16_t int16_finished(uint32_t products, int16_finish f) {
  const int32_t sum = (int32_t)(products + f.bias), half = 1 << (f.shift - 1);
  int32_t value;
#if TFS_DSP
  __asm("smlawb %0, %1, %2, %3" : "=r"(value) : "r"(sum), "r"(f.multiplier), "r"(half));
#else
  value = (sum >> 16) * f.multiplier + ((sum & 0xFFFF) * f.multiplier >> 16) + half;
#endif
  value >>= f.shift;
  value = value < f.low ? f.low : value;
  value = value > f.high ? f.high : value;
  TFS_IN_ORDER(value);
  return (int16_t)value;
}

/* Writes the first `count` of a row's lanes, `stride` outputs apart. */
TFS_INLINE void int16_store(const uint32_t *sums, uint32_t lanes, uint32_t count, int16_finish f,
                            int16_t *output, uint32_t stride) {
#if TFS_HELIUM
  if (lanes > 1) {
    const uint32x4_t places = vmulq_n_u32(vidupq_n_u32(0, 1), stride);
    TFS_REPEAT(i, INT16_QUADS) {
      if (4 * i >= count) break;
      int32x4_t values = vaddq_n_s32(vldrwq_s32((const int32_t *)sums + 4 * i), (int32_t)f.bias);
      values = vrshlq_n_s32(vqdmulhq_n_s32(values, f.multiplier << 15), -f.shift);
      values = vminq_s32(vmaxq_s32(values, vdupq_n_s32(f.low)), vdupq_n_s32(f.high));
      vstrhq_scatter_shifted_offset_p_s32(output + 4 * i * stride, places, values,
                                          vctp32q(count - 4 * i));
    }
    return;
  }
#endif
  if (count == lanes && !TFS_THUMB1)
    TFS_REPEAT(i, lanes) *output = int16_finished(sums[i], f), output += stride;
  else
    for (uint32_t i = 0; i < count; ++i) output[i * stride] = int16_finished(sums[i], f);
}

#if TFS_HELIUM
/* tfs_tiling.pack: scatters eight columns of one lane at a time. */
TFS_INLINE void int16_scatter(int16_t *tile, const uint8_t *const *sources, uint32_t columns) {
  const uint16x8_t places = vidupq_n_u16(0, INT16_LANES);
  for (uint32_t first = 0; first < columns; first += 8, tile += 8 * INT16_LANES) {
    const mve_pred16_t some = vctp16q(columns - first);
    TFS_REPEAT(i, INT16_LANES) {
      const int16x8_t inputs = vldrhq_z_s16((const int16_t *)sources[i] + first, some);
      vstrhq_scatter_shifted_offset_p_s16(tile + i, places, inputs, some);
    }
  }
}
#endif

#endif
