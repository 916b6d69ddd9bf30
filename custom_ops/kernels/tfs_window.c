#include "tfs_window.h"

void tfs_image_init(tfs_image *image, const tfs_layer *layer, const void *input) {
  const uint32_t zeros = tfs_is_int8(layer) ? (uint8_t)layer->input_zero_point * 0x01010101u : 0;
  image->layer = layer;
  image->input = (const uint8_t *)input;
  image->depth = layer->channels / layer->groups;
  image->pixel_bytes = layer->channels * tfs_element_bytes(layer);
  image->pointwise = (layer->kernel_h | layer->kernel_w | layer->stride_y | layer->stride_x) == 1 &&
                     !(layer->pad_top | layer->pad_left) && layer->input_h == layer->output_h &&
                     layer->input_w == layer->output_w;
  if (image->pointwise) return;
  for (uint32_t i = 0; i < TFS_PADDING_BYTES / 4; ++i) image->padding[i] = zeros;
}

void tfs_windows(const tfs_image *image, uint32_t pixel, uint32_t count, tfs_window *windows) {
  const tfs_layer *layer = image->layer;
  const uint32_t image_bytes = image->pixel_bytes * layer->input_h * layer->input_w;
  while (count) {
    const uint32_t line = pixel / layer->output_w, x = pixel % layer->output_w;
    uint32_t run = tfs_min(count, layer->output_w - x);
    tfs_window window;
    window.image = image->input + line / layer->output_h * image_bytes;
    window.y = (int32_t)(line % layer->output_h * layer->stride_y) - layer->pad_top;
    window.x = (int32_t)(x * layer->stride_x) - layer->pad_left;
    for (pixel += run, count -= run; run; --run, window.x += layer->stride_x) *windows++ = window;
  }
}

/* Packs `columns` inputs from each source, where NULL stands for padding. */
static void pack_padded(const tfs_image *image, const tfs_tiling *tiling,
                        const uint8_t *const *sources, uint32_t columns, uint8_t *tile) {
  const uint32_t element = tfs_element_bytes(image->layer), most = TFS_PADDING_BYTES / element;
  const uint8_t *pieces[TFS_MAX_LANES];
  for (uint32_t done = 0; done < columns; done += most) {
    for (uint32_t lane = 0; lane < tiling->lanes; ++lane)
      pieces[lane] =
          sources[lane] ? sources[lane] + done * element : (const uint8_t *)image->padding;
    tiling->pack(tile + done * tiling->column_bytes, pieces, tfs_min(columns - done, most));
  }
}

/* Whether each lane's taps along x are one run of bytes within the image. */
static int rows_are_contiguous(const tfs_layer *layer, const tfs_window *windows, uint32_t count) {
  const int32_t last = layer->input_w - layer->kernel_w;
  if (layer->groups > 1 || layer->dilation_x > 1) return 0;
  for (uint32_t lane = 0; lane < count; ++lane)
    if (windows[lane].x < 0 || windows[lane].x > last) return 0;
  return 1;
}

static void pack_windows(const tfs_image *image, const tfs_tiling *tiling, uint32_t pixel,
                         uint32_t count, uint32_t offset, uint32_t first_ky, uint8_t *tile) {
  const tfs_layer *layer = image->layer;
  tfs_window windows[TFS_MAX_LANES];
  const uint8_t *sources[TFS_MAX_LANES];
  tfs_windows(image, pixel, count, windows);
  const uint32_t taps = rows_are_contiguous(layer, windows, count) ? layer->kernel_w : 1;
  const uint32_t columns = taps * image->depth;
  tile += first_ky * layer->kernel_w * image->depth * tiling->column_bytes;
  for (uint32_t ky = first_ky; ky < layer->kernel_h; ++ky) {
    for (uint32_t kx = 0; kx < layer->kernel_w; kx += taps) {
      int padded = 0;
      for (uint32_t lane = 0; lane < count; ++lane) {
        const uint8_t *tap = tfs_tap(image, &windows[lane], ky, kx);
        sources[lane] = tap ? tap + offset : NULL;
        padded |= !tap;
      }
      for (uint32_t lane = count; lane < tiling->lanes; ++lane) sources[lane] = sources[0];
      if (padded)
        pack_padded(image, tiling, sources, columns, tile);
      else
        tiling->pack(tile, sources, columns);
      tile += columns * tiling->column_bytes;
    }
  }
}

void tfs_pack(const tfs_image *image, const tfs_tiling *tiling, uint32_t pixel, uint32_t count,
              uint32_t group, uint32_t first_ky, uint8_t *tile) {
  const uint32_t offset = group * image->depth * tfs_element_bytes(image->layer);
  if (image->pointwise) {
    const uint32_t step = image->pixel_bytes;
    const uint8_t *sources[TFS_MAX_LANES], *source = image->input + pixel * step + offset;
    for (uint32_t lane = 0; lane < count; ++lane) sources[lane] = source + lane * step;
    for (uint32_t lane = count; lane < tiling->lanes; ++lane) sources[lane] = source;
    tiling->pack(tile, sources, image->depth);
  } else {
    pack_windows(image, tiling, pixel, count, offset, first_ky, tile);
  }
}
