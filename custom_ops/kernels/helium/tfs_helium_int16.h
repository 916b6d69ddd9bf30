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
#define TFS_HOOK_INT16_ADD_TAP tfs_helium_int16_add_tap
#define TFS_HOOK_INT16_PUT tfs_helium_int16_put
#define TFS_HOOK_INT16_PUT_UNIT(unit, from) vstrhq_s16(unit, vldrhq_s16(from))
#define TFS_HOOK_INT16_STORE_ROWS tfs_helium_int16_store_rows

enum { INT16_QUADS = INT16_LANES / 4 };

TFS_INLINE void tfs_helium_int16_clear(int32x4_t *sums) {
  TFS_REPEAT(i, INT16_QUADS) sums[i] = vdupq_n_s32(0);
}

TFS_INLINE void tfs_helium_int16_copy(const int32x4_t *sums, uint32_t lanes, uint32_t *to) {
  TFS_REPEAT(i, lanes / 4) vstrwq_s32((int32_t *)to + 4 * i, sums[i]);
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

TFS_INLINE void tfs_helium_int16_add_tap(int32x4_t *sums, uint32_t lanes, const int16_t *inputs,
                                         const int8_t *weights) {
  TFS_REPEAT(i, lanes / 4) {
    const int32x4_t products = vmulq_s32(vldrhq_s32(inputs + 4 * i), vldrbq_s32(weights + 4 * i));
    sums[i] = vaddq_s32(sums[i], products);
  }
}

TFS_INLINE void tfs_helium_int16_put(int16_t *unit, uint32_t first, const int16_t *from,
                                     uint32_t count) {
  const mve_pred16_t some = vctp16q(count);
  vstrhq_p_s16(unit + first, vldrhq_z_s16(from, some), some);
}

TFS_INLINE void tfs_helium_int16_put_within(int16_t *output, int32x4_t values, int32_t low,
                                            int32_t high, mve_pred16_t some) {
  vstrhq_p_s32(output, vminq_s32(vmaxq_s32(values, vdupq_n_s32(low)), vdupq_n_s32(high)), some);
}

/* Finishes four rows at a time from `i` on. Returns the first that it leaves, which is `i` for a
 * layer with a zero point, and otherwise one of four that need 64 bits. */
TFS_INLINE uint32_t tfs_helium_int16_store_rows(const uint32_t *sums, const tfs_outputs *o,
                                                uint32_t i) {
  const tfs_layer *layer = o->layer;
  const uint32_t rows = o->rows, pixels = o->pixels, step = o->step;
  const int is_int64 = layer->flags & TFS_INT64_SUMS;
  const int32_t base = int16_exponent_bias(layer);
  int16_scalers s = int16_scalers_at(layer, o->row + i);
  const uint32x4_t words = vmulq_n_u32(vidupq_n_u32(0, 1), s.scaler_step);
  const int32_t low = layer->min.i, high = layer->max.i;
  for (; i < rows && !layer->output_zero_point; i += 4, s.scaler += 4 * s.scaler_step) {
    const mve_pred16_t some = vctp32q(rows - i);
    const uint32x4_t first = vldrwq_gather_shifted_offset_z_u32(s.scaler, words, some);
    const uint32x4_t second = vldrwq_gather_shifted_offset_z_u32(s.scaler + 1, words, some);
    const uint32x4_t doubled = s.multiplier_step
                                   ? vldrwq_gather_shifted_offset_z_u32(s.scaler + 2, words, some)
                                   : vdupq_n_u32(*s.multiplier);
    const int32x4_t bias = (int32x4_t)vsliq_n_u32(vshrq_n_u32(first, 8), second, 24);
    int32x4_t exponent = vsubq_n_s32((int32x4_t)vandq_u32(first, vdupq_n_u32(0xFF)), base);
    const int32_t *at = (const int32_t *)sums + i;
    int16_t *output = (int16_t *)o->output + i;
    if (is_int64) {
      const uint32x4_t size = vaddq_n_u32(second, MOST_BIAS >> 24);
      exponent = vaddq_n_s32(exponent, 1);
      if (vcmpcsq_n_u32(size, 2 * (MOST_BIAS >> 24)) | vcmpgeq_n_s32(exponent, 0)) break;
      const uint32x4_t reduced = vminq_u32(vrshrq_n_u32(doubled, 17), vdupq_n_u32(INT16_MAX));
      const int32x4_t multiplier = (int32x4_t)vshlq_n_u32(reduced, 15);
      for (uint32_t k = 0; k < pixels; ++k, at += TFS_SUM_ROWS, output += step) {
        const int32x4_t product = vqdmulhq_s32(vaddq_s32(vldrwq_z_s32(at, some), bias), multiplier);
        tfs_helium_int16_put_within(output, vrshlq_s32(product, exponent), low, high, some);
      }
    } else {
      const int32x4_t multiplier = (int32x4_t)vshrq_n_u32(doubled, 1);
      const int32x4_t right = vminq_s32(exponent, vdupq_n_s32(0));
      const int32x4_t left = vsubq_s32(exponent, right);
      for (uint32_t k = 0; k < pixels; ++k, at += TFS_SUM_ROWS, output += step) {
        const int32x4_t sum = vshlq_s32(vaddq_s32(vldrwq_z_s32(at, some), bias), left);
        int32x4_t product = vqrdmulhq_s32(sum, multiplier);
        /* One less for a negative value rounds halves away from zero. */
        product = vaddq_s32(product, vshrq_n_s32(vandq_s32(product, right), 31));
        tfs_helium_int16_put_within(output, vrshlq_s32(product, right), low, high, some);
      }
    }
  }
  return i;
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
