#include "tfs_window.h"

void tfs_fill_padding(tfs_image *image) {
  const tfs_layer *layer = image->layer;
  const uint32_t zeros = tfs_is_int8(layer) ? (uint8_t)layer->input_zero_point * 0x01010101u : 0;
  for (uint32_t i = 0; i < TFS_PADDING_BYTES / 4; ++i) image->padding[i] = zeros;
}

TFS_INLINE tfs_window window_of(const tfs_image *image, uint32_t line, uint32_t x) {
  const tfs_layer *layer = image->layer;
  tfs_window window;
  window.batch = line / layer->output_h * layer->input_h * layer->input_w * image->pixel_bytes;
  window.y = (int32_t)(line % layer->output_h * layer->stride_y) - layer->pad_top;
  window.x = (int32_t)(x * layer->stride_x) - layer->pad_left;
  return window;
}

tfs_window tfs_window_of(const tfs_image *image, uint32_t pixel) {
  return window_of(image, pixel / image->layer->output_w, pixel % image->layer->output_w);
}

/* Neighbouring lanes on one line of the output, whose inputs are therefore evenly spaced. */
typedef struct {
  tfs_window window; /* the first lane's window */
  uint8_t first, end;
  /* The lanes that read inside the image along x, and the first one's offset in its line. */
  uint8_t first_inside, end_inside;
  uint32_t offset;
} lane_run;

/* Lists the runs of `count` pixels from `pixel` on, and returns the end of the list. */
static lane_run *find_runs(const tfs_image *image, uint32_t pixel, uint32_t count, lane_run *runs) {
  const uint32_t width = image->layer->output_w;
  for (uint32_t lane = 0, line = pixel / width, x = pixel % width; lane < count; ++line, x = 0) {
    runs->window = window_of(image, line, x);
    runs->first = (uint8_t)lane;
    lane = tfs_min(lane + width - x, count);
    runs++->end = (uint8_t)lane;
  }
  return runs;
}

/* Finds the run's lanes that are inside the image at tap `kx`. Returns for how many adjacent taps,
 * up to `taps`, that stays so. */
static uint32_t clip(const tfs_image *image, lane_run *run, uint32_t kx, uint32_t taps) {
  const tfs_layer *layer = image->layer;
  const int32_t stride = layer->stride_x, width = layer->input_w;
  uint32_t first = run->first, end = run->end;
  int32_t left = run->window.x + (int32_t)(kx * layer->dilation_x);
  int32_t right = left + (int32_t)(end - first - 1) * stride;
  for (; left < 0 && first < end; ++first, left += stride) taps = tfs_min(taps, (uint32_t)-left);
  for (; right >= width && first < end; --end) right -= stride;
  run->first_inside = (uint8_t)first;
  run->end_inside = (uint8_t)end;
  run->offset = run->window.batch + (uint32_t)left * image->pixel_bytes;
  return first < end ? tfs_min(taps, (uint32_t)(width - right)) : taps;
}

/* Moves each source on, unless it is the padding. */
TFS_INLINE void advance(const tfs_image *image, const uint8_t **sources, uint32_t lanes,
                        uint32_t bytes) {
  for (const uint8_t **end = sources + lanes; sources < end; ++sources)
    if (*sources != (const uint8_t *)image->padding) *sources += bytes;
}

/* Gathers `columns` inputs, of the taps that the runs are clipped for, in kernel row `ky`. It goes
 * on with up to `rows` rows, until a lane crosses an edge. Returns how many it did. */
static uint32_t gather_taps(const tfs_image *image, const tfs_tiling *tiling, const lane_run *run,
                            const lane_run *end, uint32_t ky, uint32_t rows, uint32_t columns,
                            uint8_t *tile) {
  const tfs_layer *layer = image->layer;
  const uint8_t *const padding = (const uint8_t *)image->padding;
  const uint32_t most = TFS_PADDING_BYTES / tfs_element_bytes(layer);
  const uint32_t step = layer->stride_x * image->pixel_bytes;
  const uint32_t line_bytes = layer->input_w * image->pixel_bytes;
  const uint8_t *sources[TFS_MAX_LANES], **next = sources;
  int padded = 0;
  for (; run < end; ++run) {
    const int32_t y = run->window.y + (int32_t)(ky * layer->dilation_y);
    if (y >= layer->input_h) continue;
    rows = tfs_min(rows, (uint32_t)(y < 0 ? -y : layer->input_h - y));
    if (y < 0) continue;
    uint32_t offset = run->offset + (uint32_t)y * line_bytes;
    for (; next < sources + run->first_inside; padded = 1) *next++ = padding;
    for (; next < sources + run->end_inside; offset += step) *next++ = image->input + offset;
  }
  for (; next < sources + tiling->lanes; padded = 1) *next++ = padding;

  /* The padding is only so long. */
  if (layer->dilation_y > 1 || (padded && columns > most)) rows = 1;
  for (; padded && columns > most; columns -= most, tile += most * tiling->column_bytes) {
    tiling->gather(tile, sources, most);
    advance(image, sources, tiling->lanes, TFS_PADDING_BYTES);
  }
  for (uint32_t left = rows;; tile += layer->kernel_w * image->depth * tiling->column_bytes) {
    tiling->gather(tile, sources, columns);
    if (!--left) return rows;
    advance(image, sources, tiling->lanes, line_bytes);
  }
}

/* Adjacent taps are gathered in one go, for as long as no lane crosses an edge of the image. */
void tfs_gather_windows(const tfs_image *image, const tfs_tiling *tiling, uint32_t pixel,
                        uint32_t count, uint32_t group, uint32_t first_ky, uint32_t end_ky,
                        uint8_t *tile) {
  const tfs_layer *layer = image->layer;
  const uint32_t offset = group * image->depth * tfs_element_bytes(layer);
  const uint32_t tap_bytes = image->depth * tiling->column_bytes;
  lane_run runs[TFS_MAX_LANES], *const end = find_runs(image, pixel, count, runs);
  for (uint32_t kx = 0, taps; kx < layer->kernel_w; kx += taps) {
    taps = (layer->groups | layer->dilation_x) == 1 ? layer->kernel_w - kx : 1;
    for (lane_run *run = runs; run < end; ++run) {
      taps = clip(image, run, kx, taps);
      run->offset += offset;
    }
    for (uint32_t ky = first_ky; ky < end_ky;)
      ky += gather_taps(image, tiling, runs, end, ky, end_ky - ky, taps * image->depth,
                        tile + (ky * layer->kernel_w + kx) * tap_bytes);
  }
}
