/* The hooks of ../portable/tfs_portable_float.h with Helium. Four lanes' sums are a vector. */
#ifndef TFS_HELIUM_FLOAT_H_
#define TFS_HELIUM_FLOAT_H_

#include <arm_mve.h>

#define TFS_HOOK_FLOAT_VECTOR float32x4_t
#define TFS_HOOK_FLOAT_CLEAR(sums) (*(sums) = vdupq_n_f32(0))
#define TFS_HOOK_FLOAT_SET(sums, from) (*(sums) = vldrwq_f32(from))
#define TFS_HOOK_FLOAT_COPY(sums, to) vstrwq_f32(to, *(sums))
#define TFS_HOOK_FLOAT_ADD tfs_helium_float_add
#define TFS_HOOK_FLOAT_ADD_TAP(sums, inputs, weights) \
  (*(sums) = vfmaq_f32(*(sums), vldrwq_f32(inputs), vldrwq_f32(weights)))
#define TFS_HOOK_FLOAT_STORE tfs_helium_float_store
#define TFS_HOOK_FLOAT_STORE_ROWS tfs_helium_float_store_rows

TFS_INLINE void tfs_helium_float_add(float32x4_t *sums, uint32_t lanes, const float *values,
                                     float factor) {
  TFS_REPEAT(i, lanes / 4) {
    sums[i] = vfmaq_n_f32(sums[i], vldrwq_f32(values + 4 * i), factor);
    __asm volatile("" : "+w"(sums[i])); /* loads and products overlap only if they alternate */
  }
}

/* Clamps the values. Unlike VMAXNM, these comparisons let a NaN through as TFLM does. */
TFS_INLINE float32x4_t tfs_helium_within(float32x4_t values, float32x4_t low, float32x4_t high) {
  values = vpselq_f32(low, values, vcmpgtq_f32(low, values));
  return vpselq_f32(high, values, vcmpgtq_f32(values, high));
}

TFS_INLINE void tfs_helium_float_store(const float *sums, uint32_t count, float bias, float low,
                                       float high, float *output, uint32_t stride) {
  const uint32x4_t places = vmulq_n_u32(vidupq_n_u32(0, 1), stride);
  for (uint32_t i = 0; i < count; i += 4) {
    const float32x4_t values = vaddq_n_f32(vldrwq_f32(sums + i), bias);
    const float32x4_t within = tfs_helium_within(values, vdupq_n_f32(low), vdupq_n_f32(high));
    vstrwq_scatter_shifted_offset_p_f32(output + i * stride, places, within, vctp32q(count - i));
  }
}

TFS_INLINE void tfs_helium_float_store_rows(const float *sums, const tfs_outputs *o) {
  const float32x4_t low = vdupq_n_f32(o->layer->min.f), high = vdupq_n_f32(o->layer->max.f);
  const uint32_t rows = o->rows, pixels = o->pixels, step = o->step;
  const uint32x4_t words = vmulq_n_u32(vidupq_n_u32(0, 1), tfs_scaler_words(o->layer));
  for (uint32_t i = 0; i < rows; i += 4) {
    const mve_pred16_t some = vctp32q(rows - i);
    const float32x4_t bias = vreinterpretq_f32_u32(
        vldrwq_gather_shifted_offset_z_u32(tfs_scaler(o->layer, o->row + i), words, some));
    for (uint32_t k = 0; k < pixels; ++k) {
      const float32x4_t values = vaddq_f32(vldrwq_z_f32(sums + k * TFS_SUM_ROWS + i, some), bias);
      vstrwq_p_f32((float *)o->output + k * step + i, tfs_helium_within(values, low, high), some);
    }
  }
}

#endif
