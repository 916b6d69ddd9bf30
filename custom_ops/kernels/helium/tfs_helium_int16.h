/* The hooks of ../portable/tfs_portable_int16.h with Helium. A tile's sums are two vectors. */
#ifndef TFS_HELIUM_INT16_H_
#define TFS_HELIUM_INT16_H_

#include <arm_mve.h>

#define TFS_HOOK_INT16_SCALE tfs_dsp_scale16
#define TFS_HOOK_INT16_VECTOR int32x4_t
#define TFS_HOOK_INT16_CLEAR tfs_helium_int16_clear
#define TFS_HOOK_INT16_COPY tfs_helium_int16_copy
#define TFS_HOOK_INT16_ADD tfs_helium_int16_add
#define TFS_HOOK_INT16_STORE tfs_helium_int16_store
#define TFS_HOOK_INT16_GATHER tfs_helium_int16_gather

enum { INT16_QUADS = INT16_LANES / 4 };

TFS_INLINE void tfs_helium_int16_clear(int32x4_t *sums) {
  TFS_REPEAT(i, INT16_QUADS) sums[i] = vdupq_n_s32(0);
}

TFS_INLINE void tfs_helium_int16_copy(const int32x4_t *sums, uint32_t *to) {
  TFS_REPEAT(i, INT16_QUADS) vstrwq_s32((int32_t *)to + 4 * i, sums[i]);
}

TFS_INLINE void tfs_helium_int16_add(int32x4_t *sums, const int16_t *column, int32_t weight) {
  TFS_REPEAT(i, INT16_QUADS) {
    sums[i] = vmlaq_n_s32(sums[i], vldrhq_s32(column + 4 * i), weight);
    __asm volatile("" : "+w"(sums[i])); /* loads and products overlap only if they alternate */
  }
}

TFS_INLINE void tfs_helium_int16_store(const uint32_t *sums, uint32_t count, int16_finish f,
                                       int16_t *output, uint32_t stride) {
  const uint32x4_t places = vmulq_n_u32(vidupq_n_u32(0, 1), stride);
  TFS_REPEAT(i, INT16_QUADS) {
    if (4 * i >= count) break;
    int32x4_t values = vaddq_n_s32(vldrwq_s32((const int32_t *)sums + 4 * i), (int32_t)f.bias);
    values = vrshlq_n_s32(vqdmulhq_n_s32(values, f.multiplier << 15), -f.shift);
    values = vminq_s32(vmaxq_s32(values, vdupq_n_s32(f.low)), vdupq_n_s32(f.high));
    vstrhq_scatter_shifted_offset_p_s32(output + 4 * i * stride, places, values,
                                        vctp32q(count - 4 * i));
  }
}

/* Scatters eight columns of one lane at a time. */
TFS_INLINE void tfs_helium_int16_gather(int16_t *tile, const uint8_t *const *sources,
                                        uint32_t columns) {
  const uint16x8_t places = vidupq_n_u16(0, INT16_LANES);
  for (uint32_t first = 0; first < columns; first += 8, tile += 8 * INT16_LANES) {
    const mve_pred16_t some = vctp16q(columns - first);
    TFS_REPEAT(i, INT16_LANES) {
      const int16x8_t inputs = vldrhq_z_s16((const int16_t *)(const void *)sources[i] + first, some);
      vstrhq_scatter_shifted_offset_p_s16(tile + i, places, inputs, some);
    }
  }
}

#endif
