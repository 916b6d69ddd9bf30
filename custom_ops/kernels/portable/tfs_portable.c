/* The tilings for int16x8 and float32, and for single pixels, on every core. A column holds its
 * lanes side by side. */
#include "tfs_portable_walks.h"

#define DEFINE_PACK(name, type, lanes)                                                       \
  static void name(uint8_t *tile, const uint8_t *const *sources, uint32_t columns) {         \
    for (uint32_t lane = 0; lane < (lanes); ++lane) {                                        \
      const type *source = (const type *)sources[lane];                                      \
      for (uint32_t i = 0; i < columns; ++i) ((type *)tile)[i * (lanes) + lane] = source[i]; \
    }                                                                                        \
  }

/* TFS_MAX_ENTRIES products of an int16 and an int8 cannot overflow 32 bits. */
#define DEFINE_INTEGER_MULTIPLY(name, type, lanes)                                   \
  static void name(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums) { \
    int32_t part[lanes] = {0};                                                       \
    for (uint32_t i = 0; i < entries->count; ++i) {                                  \
      const type *column = (const type *)tile + entries->entry[i].column * (lanes);  \
      const int16_t weight = (int8_t)entries->entry[i].weight;                       \
      TFS_EACH_LANE(lane, lanes) part[lane] += column[lane] * weight;                \
    }                                                                                \
    TFS_EACH_LANE(lane, lanes) sums[lane].i += part[lane];                           \
  }

/* Sums go on in column order, as TFLM's do. */
#define DEFINE_FLOAT_MULTIPLY(name, lanes)                                            \
  static void name(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums) {  \
    float part[lanes];                                                                \
    TFS_EACH_LANE(lane, lanes) part[lane] = sums[lane].f;                             \
    for (uint32_t i = 0; i < entries->count; ++i) {                                   \
      const float *column = (const float *)tile + entries->entry[i].column * (lanes); \
      const float weight = tfs_as_float(entries->entry[i].weight);                    \
      TFS_EACH_LANE(lane, lanes) part[lane] += column[lane] * weight;                 \
    }                                                                                 \
    TFS_EACH_LANE(lane, lanes) sums[lane].f = part[lane];                             \
  }

DEFINE_PACK(pack_int8_pixel, int8_t, 1)
DEFINE_PACK(pack_int16_pixel, int16_t, 1)
DEFINE_PACK(pack_float_pixel, float, 1)
DEFINE_PACK(pack_int16_tile, int16_t, 8)
DEFINE_PACK(pack_float_tile, float, 4)
DEFINE_INTEGER_MULTIPLY(multiply_int8_pixel, int8_t, 1)
DEFINE_INTEGER_MULTIPLY(multiply_int16_pixel, int16_t, 1)
DEFINE_FLOAT_MULTIPLY(multiply_float_pixel, 1)
DEFINE_INTEGER_MULTIPLY(multiply_int16_tile, int16_t, 8)
DEFINE_FLOAT_MULTIPLY(multiply_float_tile, 4)

tfs_tiling tfs_pixel_tiling(const tfs_layer *layer) {
  static const tfs_tiling int8 = {1, 1, 0, 1, pack_int8_pixel, multiply_int8_pixel, NULL};
  static const tfs_tiling int16 = {1, 1, 0, 2, pack_int16_pixel, multiply_int16_pixel, NULL};
  static const tfs_tiling real = {1, 1, 0, 4, pack_float_pixel, multiply_float_pixel, NULL};
  return tfs_is_float(layer) ? real : tfs_is_int16(layer) ? int16 : int8;
}

DEFINE_WALKS(int16, 1, int16_t, PIXEL)
DEFINE_WALKS(real, 1, float, PIXEL)

static walk_function *pixel_walk(const tfs_layer *layer) {
  if (tfs_is_float(layer)) return real_walk(layer->encoding);
  return tfs_is_int16(layer) ? int16_walk(layer->encoding) : NULL;
}

static void pixel_rows(tfs_job *job) {
  walk_function *const walk = pixel_walk(job->layer);
  const uint32_t element = tfs_element_bytes(job->layer);
  row_walk w;
  first_row(&w, job);
  for (uint32_t i = 0; i < job->count; ++i, next_row(&w)) {
    walk(&w);
    tfs_store(job->layer, job->row + i, job->product, &w.total, 1, job->output + i * element, 0);
  }
  job->stream = w.at;
}

uint32_t tfs_portable_tilings(const tfs_layer *layer, tfs_tiling *tilings) {
  static const tfs_tiling int16 = {8, 3, 0, 16, pack_int16_tile, multiply_int16_tile, NULL};
  static const tfs_tiling real = {4, 2, 0, 16, pack_float_tile, multiply_float_tile, NULL};
  uint32_t count = 0;
  if (TFS_WITH_TILES) tilings[count++] = tfs_is_float(layer) ? real : int16;
  tilings[count] = tfs_pixel_tiling(layer);
  if (pixel_walk(layer)) tilings[count].tuned = pixel_rows;
  return count + 1;
}
