/* int8 tilings in plain C. A column holds its lanes side by side, a byte each.
 * tflm_sparse/packed/tilings.py lists those of scalar cores too. */
#include "tfs_portable_walks.h"

#if !TFS_DSP

typedef void walk_function(row_walk *w);

TFS_INLINE void begin(row_sums *s, uint32_t lanes, uint32_t bias) {
  TFS_EACH_LANE(i, lanes) s->sum[i] = bias;
  s->weights = 0;
}

TFS_INLINE void end(const row_sums *s, uint32_t lanes, uint32_t *sums) {
  TFS_EACH_LANE(i, lanes) sums[i] = s->sum[i] - LIFT(lanes) * s->weights;
}

/* Writes the first `count` of a row's lanes. */
TFS_INLINE void store(const uint32_t *sums, uint32_t lanes, uint32_t count, tfs_finish finish,
                      int8_t *output, size_t stride) {
  if (TFS_VECTORS && lanes > 1) {
    int8_t values[MOST_LANES];
    TFS_EACH_LANE(i, lanes) values[i] = tfs_finished(sums[i], finish);
    TFS_EACH_LANE(i, tfs_min(count, lanes)) output[i * stride] = values[i];
  } else if (count == lanes && !TFS_THUMB1) {
    TFS_EACH_LANE(i, lanes) *output = tfs_finished(sums[i], finish), output += stride;
  } else {
    for (uint32_t i = 0; i < count; ++i) output[i * stride] = tfs_finished(sums[i], finish);
  }
}

TFS_INLINE void run_rows(tfs_job *job, uint32_t lanes, walk_function *walk) {
  const uint32_t multiplier = lanes == 1 ? job->multiplier : 0;
  const uint32_t *record = job->records;
  const int in_bands = TFS_WITH_BLOCK && job->layer->encoding == TFS_BLOCK;
  row_walk w;
  w.at = job->stream;
  w.tile = job->tile;
  w.columns = job->columns;
  w.height = job->layer->block_rows;
  w.width = job->layer->block_columns;
  w.line = in_bands ? job->row % w.height : 0;
  w.unit = in_bands ? tfs_block_unit(w.columns, w.width) : 0;
  for (int8_t *output = (int8_t *)job->output, *last = output + job->count; output != last;
       ++output, record += multiplier ? 1 : 2) {
    w.bias = (uint32_t)((int32_t)*record >> 8);
    walk(&w);
    if (in_bands && ++w.line == w.height) w.line = 0;
    store(w.sum, lanes, lanes == 1 ? 1 : job->lanes,
          tfs_row_finish(record, multiplier, job->zero_point), output, job->stride);
  }
  job->stream = w.at;
}

TFS_INLINE void multiply(const tfs_entries *entries, const uint8_t *tile, tfs_sum *totals,
                         uint32_t lanes) {
  row_sums s;
  uint32_t sums[MOST_LANES];
  begin(&s, lanes, 0);
  for (const struct tfs_entry *e = entries->entry; e < entries->entry + entries->count; ++e)
    add_after(&s, lanes, tile, e->column, (const uint8_t *)&e->weight);
  end(&s, lanes, sums);
  for (uint32_t i = 0; i < lanes; ++i) totals[i].i += (int32_t)sums[i];
}

/* As many lanes go together as there are registers for their sources. */
TFS_INLINE void pack(uint8_t *restrict tile, const uint8_t *const *sources, uint32_t columns,
                     uint32_t lanes) {
  const uint32_t together = TFS_THUMB1 ? 4 : lanes;
  for (uint32_t first = 0; first < lanes; first += together) {
    const uint8_t *source[MOST_LANES];
    TFS_REPEAT(i, together) source[i] = sources[first + i];
    for (size_t column = 0; column < columns; ++column)
      TFS_REPEAT(i, together)
        tile[column * lanes + first + i] = (uint8_t)(source[i][column] + LIFT(lanes));
  }
}

#define EACH_ENCODING(apply, ...)                                             \
  apply(DENSE, __VA_ARGS__) apply(CSR4, __VA_ARGS__) apply(CSR8, __VA_ARGS__) \
  apply(BITMAP, __VA_ARGS__) apply(NM, __VA_ARGS__) apply(BLOCK, __VA_ARGS__)

/* A walk is a function of its own, so that it has every register. */
#define DEFINE_WALK(NAME, lanes)                                \
  TFS_OUT_OF_LINE static void NAME##_##lanes(row_walk *w) {     \
    row_sums s;                                                 \
    begin(&s, lanes, w->bias);                                  \
    w->at = walk_##NAME(&s, lanes, w);                          \
    end(&s, lanes, w->sum);                                     \
  }

#define CHOOSE_WALK(NAME, lanes, KIND) \
  if (TFS_WITH_##NAME##_##KIND && layer->encoding == TFS_##NAME) return NAME##_##lanes;

/* Defines rows_<lanes>(), the tuned loop for the layers that walk_for_<lanes>() has a walk for. */
#define DEFINE_ROWS(lanes, KIND)                                   \
  EACH_ENCODING(DEFINE_WALK, lanes)                                \
  static walk_function *walk_for_##lanes(const tfs_layer *layer) { \
    EACH_ENCODING(CHOOSE_WALK, lanes, KIND)                        \
    (void)layer;                                                   \
    return NULL;                                                   \
  }                                                                \
  static void rows_##lanes(tfs_job *job) { run_rows(job, lanes, walk_for_##lanes(job->layer)); }

#define DEFINE_TILING(lanes, fewest_pixels)                                                      \
  DEFINE_ROWS(lanes, TILE)                                                                       \
  static void pack_##lanes(uint8_t *tile, const uint8_t *const *sources, uint32_t columns) {     \
    pack(tile, sources, columns, lanes);                                                         \
  }                                                                                              \
  static void multiply_##lanes(const tfs_entries *entries, const uint8_t *tile, tfs_sum *sums) { \
    multiply(entries, tile, sums, lanes);                                                        \
  }                                                                                              \
  static tfs_tiling tiling_##lanes(const tfs_layer *layer) {                                     \
    tfs_tiling tiling = {lanes, fewest_pixels, 1, lanes, pack_##lanes, multiply_##lanes, NULL};  \
    if (walk_for_##lanes(layer)) tiling.tuned = rows_##lanes;                                    \
    return tiling;                                                                               \
  }

#if TFS_VECTORS
DEFINE_TILING(16, 5)
#endif
DEFINE_TILING(8, TFS_VECTORS ? 3 : 4)
DEFINE_ROWS(1, PIXEL)

uint32_t tfs_portable_int8_tilings(const tfs_layer *layer, tfs_tiling *tilings) {
  uint32_t count = 0;
#if TFS_VECTORS
  tilings[count++] = tiling_16(layer);
#endif
  tilings[count++] = tiling_8(layer);
  tilings[count] = tfs_pixel_tiling(layer);
  if (walk_for_1(layer)) tilings[count].tuned = rows_1;
  return count + 1;
}

#endif
