/* The drivers: each walks a layer's output pixels in its own way. */
#ifndef TFS_DRIVERS_H_
#define TFS_DRIVERS_H_

#include "tfs_loops.h"
#include "tfs_window.h"

/* A tile at a time, in scratch or in the part of the output that is not written yet. */
void tfs_run_tiled(const tfs_layer *layer);

/* int8 pixels from `first` on, a few columns at a time, in any amount of scratch. */
void tfs_run_split(const tfs_image *image, uint32_t first, tfs_dot *dot);

/* The same for any type, with no memory at all: each entry looks its input up. */
void tfs_run_direct(const tfs_image *image, uint32_t first);

/* The same for int16x8 and float32, which is quicker: a few pixels share each decoded entry. */
void tfs_run_lookup(const tfs_image *image, uint32_t first);

/* Channel by channel. Returns 0, with nothing done, for weights that it cannot lay out. */
tfs_driver tfs_run_depthwise;

/* An int8 call within TFS_IS_ONE_WINDOW. Returns 0 if no tuned loop computes all its rows. */
tfs_driver tfs_run_pixel;

/* Turns the call into one of CSR8 with less scratch, if it is of CSC, ELL or COO and has room. */
void tfs_relist(tfs_layer *layer);

/* Column by column, skipping inputs at the zero point. */
void tfs_run_csc(const tfs_layer *layer);

#endif
