/* The tile driver. tflm_sparse/targets/loops/tiles.py predicts how it shares out pixels. */
#include "tfs_drivers.h"

typedef struct {
  tfs_image image;
  tfs_job job;
  uint32_t pixels;
  uint32_t group_rows;
  const uint8_t *stream;
} walk;

#define IF_GENERAL(function) (TFS_HAS_GENERAL_ROWS ? function : NULL)

/* Lists the layer's tilings, each with its first loop that counts, and returns the last. */
static tfs_tiling *list_tilings(const tfs_layer *l, tfs_tiling *next) {
  int wants_loop = 0;
#define TFS_TILING(TYPE, SWITCH, lanes, fewest, bytes, gather, multiply, wide_row, limits, files) \
  wants_loop = 0;                                                                                 \
  TFS_IF_COUNTS(TYPE, SWITCH, limits, {                                                           \
    const tfs_tiling tiling = {lanes, fewest, bytes, 0, gather, IF_GENERAL(multiply),             \
                               IF_GENERAL(wide_row), NULL};                                       \
    *next++ = tiling, wants_loop = 1;                                                             \
  })
#define TFS_LOOP(TYPE, SCHEME, SWITCH, function, loop_traits, together, limits, files) \
  TFS_IF_COUNTS(TYPE, SWITCH, wants_loop && l->scheme == TFS_##SCHEME && (limits),     \
                next[-1].tuned = function, next[-1].traits = loop_traits, wants_loop = 0;)
#include "tfs_loops.def"
  (void)l, (void)wants_loop;
  return next - 1;
}

static void multiply_group(walk *w, const tfs_tiling *tiling, const uint8_t *tile, uint32_t pixel) {
  w->job.tile = tile;
  w->job.count = w->group_rows;
  tfs_rows(tiling, &w->job, w->image.layer->output + pixel * w->job.stride);
}

static void begin_tile(walk *w, uint32_t lanes) {
  w->job.stream = w->stream;
  w->job.row = 0;
  w->job.lanes = lanes;
}

/* Moves words down to a lower address. The C library's memmove may go byte by byte. */
TFS_OUT_OF_LINE static void move_down(uint32_t *to, const uint32_t *from, uint32_t words) {
  for (; words >= 8; words -= 8, to += 8, from += 8) {
    const uint32_t a = from[0], b = from[1], c = from[2], d = from[3];
    const uint32_t e = from[4], f = from[5], g = from[6], h = from[7];
    to[0] = a, to[1] = b, to[2] = c, to[3] = d, to[4] = e, to[5] = f, to[6] = g, to[7] = h;
  }
  while (words--) *to++ = *from++;
}

/* Whether this build has what the tiling needs for the layer. */
TFS_INLINE int is_usable(const walk *w, const tfs_tiling *tiling) {
  if (!TFS_WITH(WINDOWS) && !w->image.pointwise) return 0;
  return TFS_HAS_GENERAL_ROWS ||
         (tiling->tuned && (tiling->traits & TFS_ANY_ROW || !w->job.layer->wide_rows));
}

/* The last strip of a line steps back over pixels that are done. That must cost less than sliding
 * saves, which is the work of a few rows. */
static int can_slide(const walk *w, const tfs_tiling *tiling) {
  const tfs_layer *layer = w->job.layer;
  const uint32_t width = layer->output_w, lanes = tiling->lanes;
  return TFS_WITH(WINDOWS) && layer->kernel_h > layer->stride_y && layer->dilation_y == 1 &&
         layer->groups == 1 && lanes > 1 && width >= lanes && is_usable(w, tiling) &&
         (lanes - 1 - (width - 1) % lanes) * layer->rows <= TFS_SLIDE_ROWS * width &&
         w->job.columns * tiling->column_bytes <= layer->scratch_bytes;
}

/* Walks down strips of the image. The windows of one line are those of the line above, less their
 * top kernel rows and plus some new ones, so tiles overlap in the scratch. It is filled with as many
 * as it holds, and then the last one's lower rows are moved back to its start. */
static void slide(walk *w, const tfs_tiling *tiling) {
  const tfs_layer *layer = w->job.layer;
  const uint32_t tile_bytes = w->job.columns * tiling->column_bytes, lanes = tiling->lanes;
  const uint32_t advance = tile_bytes / layer->kernel_h * layer->stride_y;
  const uint32_t most = (layer->scratch_bytes - tile_bytes) / advance + 1;
  const uint32_t width = layer->output_w, area = width * layer->output_h;
  const uint32_t kept = (uint32_t)(layer->kernel_h - layer->stride_y);
  uint8_t *const scratch = layer->scratch;
  for (uint32_t batch = 0; batch < w->pixels; batch += area) {
    for (uint32_t x = 0; x < width; x += lanes) {
      uint32_t pixel = batch + tfs_min(x, width - lanes), first_ky = 0;
      for (uint32_t left = layer->output_h, tiles; left; left -= tiles, first_ky = kept) {
        const uint8_t *tile = scratch;
        tiles = tfs_min(left, most);
        tfs_gather_windows(&w->image, tiling, pixel, lanes, 0, first_ky,
                           kept + tiles * layer->stride_y, scratch);
        for (uint32_t i = 0; i < tiles; ++i, tile += advance, pixel += width) {
          begin_tile(w, lanes);
          multiply_group(w, tiling, tile, pixel);
        }
        if (left > tiles)
          move_down((uint32_t *)(void *)scratch, (const uint32_t *)(const void *)tile,
                    (tile_bytes - advance) / 4);
      }
    }
  }
}

static void gather(const walk *w, const tfs_tiling *tiling, uint32_t pixel, uint32_t count,
                   uint32_t group, uint8_t *tile) {
  const tfs_image *image = &w->image;
  if (TFS_WITH(WINDOWS) && !image->pointwise) {
    tfs_gather_windows(image, tiling, pixel, count, group, 0, image->layer->kernel_h, tile);
    return;
  }
  const uint32_t step = image->pixel_bytes, element = tfs_element_bytes(image->layer);
  const uint8_t *source = image->input + pixel * step + group * image->depth * element;
  const uint8_t *sources[TFS_MAX_LANES], **next = sources;
  do *next++ = source, source += step;
  while (--count);
  while (next < sources + tiling->lanes) *next++ = sources[0];
  tiling->gather(tile, sources, image->depth);
}

/* Room for a tile while the pixels before `end` are written, or NULL. */
static uint8_t *find_room(const walk *w, uint32_t bytes, uint32_t end) {
  const uint32_t spare = (w->pixels - end) * w->job.stride;
  if (bytes <= w->job.layer->scratch_bytes) return w->image.layer->scratch;
  if (bytes + 3 > spare) return NULL;
  uint8_t *room = w->image.layer->output + w->pixels * w->job.stride - bytes;
  return room - (uintptr_t)room % 4;
}

/* Computes pixels from `pixel` on for as long as the tiling suits, and returns the next one. */
static uint32_t sweep(walk *w, const tfs_tiling *tiling, uint32_t pixel) {
  const uint32_t tile_bytes = w->job.columns * tiling->column_bytes;
  const int needs_full_tiles = tiling->tuned && !(tiling->traits & TFS_PARTIAL);
  if ((needs_full_tiles && w->pixels < tiling->lanes) || !is_usable(w, tiling)) return pixel;
  while (w->pixels - pixel >= tiling->fewest_pixels) {
    const uint32_t end = tfs_min(pixel + tiling->lanes, w->pixels);
    uint8_t *room = find_room(w, tile_bytes, end);
    if (!room) break;
    /* A last tile that must be full steps back over pixels that are already done. */
    if (needs_full_tiles) pixel = end - tiling->lanes;
    begin_tile(w, end - pixel);
    for (uint32_t group = 0; w->job.row < w->job.layer->rows; ++group) {
      gather(w, tiling, pixel, end - pixel, group, room);
      multiply_group(w, tiling, room, pixel);
    }
    pixel = end;
  }
  return pixel;
}

/* Computes the rest of a pointwise layer by the one-lane tiling, straight from the input. */
static void sweep_in_place(walk *w, const tfs_tiling *tiling, uint32_t pixel) {
  const uint8_t *tile = w->image.input + pixel * w->image.pixel_bytes;
  for (; pixel < w->pixels; ++pixel) {
    begin_tile(w, 1);
    for (; w->job.row < w->job.layer->rows; tile += w->job.columns * tiling->column_bytes)
      multiply_group(w, tiling, tile, pixel);
  }
}

/* Computes the pixels from `pixel` on, which no tile of several lanes has taken. */
static void run_rest(walk *w, const tfs_tiling *one_lane, uint32_t pixel) {
  const tfs_layer *l = w->job.layer;
  tfs_dot *dot = NULL;
  int splits = 0;
#define TFS_SPLIT(TYPE, SWITCH, function, limits, files) \
  TFS_IF_COUNTS(TYPE, SWITCH, 1, dot = function, splits = !one_lane->tuned || (limits);)
#include "tfs_loops.def"
  if (!splits || w->pixels - pixel < TFS_SPLIT_FEWEST) {
    if (w->image.pointwise && is_usable(w, one_lane)) {
      sweep_in_place(w, one_lane, pixel);
      return;
    }
    if ((pixel = sweep(w, one_lane, pixel)) == w->pixels) return;
  }
#define TFS_SPLIT(TYPE, SWITCH, ...) \
  TFS_IF_COUNTS(TYPE, SWITCH, 1, tfs_run_split(&w->image, pixel, dot);)
#include "tfs_loops.def"
#if TFS_WITH(INT16X8) || TFS_WITH(FLOAT32)
  if (!tfs_is_int8(l)) tfs_run_lookup(&w->image, pixel);
#endif
  if (!dot && tfs_is_int8(l)) tfs_run_direct(&w->image, pixel);
}

void tfs_run_tiled(const tfs_layer *layer) {
  tfs_tiling tilings[TFS_MAX_TILINGS];
  tfs_tiling *const one_lane = list_tilings(layer, tilings), *first = tilings;
  /* Any tuned loop beats the general one, so it takes the pixels that are meant for that. */
  if (TFS_WITH(TILES) && first != one_lane) {
    if (one_lane->tuned && !first->tuned) first = one_lane;
    if (!one_lane->tuned && one_lane[-1].tuned) one_lane[-1].fewest_pixels = 1;
  }
  walk w;
  tfs_image_init(&w.image, layer);
  w.pixels = layer->pixels;
  w.group_rows = layer->rows / layer->groups;
  w.stream = tfs_stream(layer);
  tfs_job_init(&w.job, layer);

  if (!TFS_WITH(TILES)) {
    sweep_in_place(&w, one_lane, 0);
  } else if (can_slide(&w, first)) {
    slide(&w, first);
  } else {
    uint32_t pixel = 0;
    for (const tfs_tiling *tiling = first; tiling < one_lane && pixel < w.pixels; ++tiling)
      pixel = sweep(&w, tiling, pixel);
    if (pixel < w.pixels) run_rest(&w, one_lane, pixel);
  }
  if (!TFS_CLAMPS_STORES && tfs_has_narrow_range(layer)) tfs_clamp(layer, (int8_t *)layer->output);
}
