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
  int pointwise;        /* tfs_is_pointwise() */
  /* Zero points, which stand for whatever lies outside the image. */
  uint32_t padding[TFS_PADDING_BYTES / 4];
} tfs_image;

typedef struct {
  uint32_t batch; /* where its image starts in the input */
  int32_t y, x;   /* of its first tap, which may lie outside */
} tfs_window;

void tfs_image_init(tfs_image *image, const tfs_layer *layer);

tfs_window tfs_window_of(const tfs_image *image, uint32_t pixel);

/* Gathers kernel rows `first_ky` and up into their place in the tile, for `count` pixels from
 * `pixel` on. Any lanes beyond them get arbitrary inputs. */
void tfs_gather(const tfs_image *image, const tfs_tiling *tiling, uint32_t pixel, uint32_t count,
              uint32_t group, uint32_t first_ky, uint8_t *tile);

#endif
