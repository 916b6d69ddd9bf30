/* Finds the inputs that an output pixel reads. */
#ifndef TFS_WINDOW_H_
#define TFS_WINDOW_H_

#include "tfs_tile.h"

enum { TFS_PADDING_BYTES = 64 };

typedef struct {
  const tfs_layer *layer;
  const uint8_t *input;
  uint32_t depth;       /* channels in a group */
  uint32_t pixel_bytes; /* the size of an input pixel */
  int pointwise;        /* tfs_is_pointwise() */
  /* Zero points, which stand for whatever lies outside the image. */
  uint32_t padding[TFS_PADDING_BYTES / 4];
} tfs_image;

typedef struct {
  uint32_t batch; /* where its image starts in the input */
  int32_t y, x;   /* the place of its first tap, which may lie outside */
} tfs_window;

void tfs_fill_padding(tfs_image *image);

TFS_INLINE void tfs_image_init(tfs_image *image, const tfs_layer *layer) {
  image->layer = layer;
  image->input = layer->input;
  image->depth = layer->channels / layer->groups;
  image->pixel_bytes = layer->channels * tfs_element_bytes(layer);
  image->pointwise = !TFS_WITH(TILES) || tfs_is_pointwise(layer);
  if (!image->pointwise) tfs_fill_padding(image);
}

tfs_window tfs_window_of(const tfs_image *image, uint32_t pixel);

/* Gathers kernel rows `first_ky` up to `end_ky` into their place in the tile, for `count` pixels
 * from `pixel` on. Any lanes beyond them get arbitrary inputs. Rows past the kernel's own are those
 * that the pixels below need. */
void tfs_gather_windows(const tfs_image *image, const tfs_tiling *tiling, uint32_t pixel,
                        uint32_t count, uint32_t group, uint32_t first_ky, uint32_t end_ky,
                        uint8_t *tile);

#endif
