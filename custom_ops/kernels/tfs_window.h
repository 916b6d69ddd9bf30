/* Finds the inputs that an output pixel reads. */
#ifndef TFS_WINDOW_H_
#define TFS_WINDOW_H_

#include "tfs_tile.h"

enum { TFS_PADDING_BYTES = 64 };

typedef struct {
  const tfs_layer *layer;
  const uint8_t *input;
  uint32_t depth;       /* channels in a group */
  uint32_t pixel_bytes; /* of the input */
  int pointwise;        /* whether output pixel p reads input pixel p alone */
  /* Zero points, which stand for whatever lies outside the image. */
  uint32_t padding[TFS_PADDING_BYTES / 4];
} tfs_image;

typedef struct {
  const uint8_t *image; /* the first pixel of its batch */
  int32_t y, x;         /* of its first tap, which may lie outside */
} tfs_window;

void tfs_image_init(tfs_image *image, const tfs_layer *layer, const void *input);

/* The windows of `count` output pixels, from `pixel` on. */
void tfs_windows(const tfs_image *image, uint32_t pixel, uint32_t count, tfs_window *windows);

/* The input pixel under a tap, or NULL in the padding. */
static inline const uint8_t *tfs_tap(const tfs_image *image, const tfs_window *window, uint32_t ky,
                                     uint32_t kx) {
  const tfs_layer *layer = image->layer;
  const uint32_t y = (uint32_t)window->y + ky * layer->dilation_y;
  const uint32_t x = (uint32_t)window->x + kx * layer->dilation_x;
  if (y >= layer->input_h || x >= layer->input_w) return NULL;
  return window->image + (y * layer->input_w + x) * image->pixel_bytes;
}

/* Packs kernel rows `first_ky` and up into their place in the tile, for `count` pixels from `pixel`
 * on. Any lanes beyond them get arbitrary inputs. */
void tfs_pack(const tfs_image *image, const tfs_tiling *tiling, uint32_t pixel, uint32_t count,
              uint32_t group, uint32_t first_ky, uint8_t *tile);

#endif
