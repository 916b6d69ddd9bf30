/* The drivers: each walks a layer's output pixels in its own way. */
#ifndef TFS_DRIVERS_H_
#define TFS_DRIVERS_H_

#include "tfs_loops.h"
#include "tfs_window.h"

/* Runs a layer a tile at a time, in scratch or in the output that is not written yet. */
void tfs_run_tiled(const tfs_layer *layer);

/* Computes int8 pixels from `first` on, a few columns at a time, in any amount of scratch. */
void tfs_run_split(const tfs_image *image, uint32_t first, tfs_dot *dot);

/* Computes pixels of any type from `first` on, with no memory: each entry looks its input up. */
void tfs_run_direct(const tfs_image *image, uint32_t first);

/* Computes int16x8 or float32 pixels from `first` on. A few share each entry, which is quicker. */
void tfs_run_lookup(const tfs_image *image, uint32_t first);

/* Runs a layer channel by channel. Returns 0, with nothing done, for weights it cannot lay out. */
tfs_driver tfs_run_depthwise;

/* Runs an int8 call within TFS_IS_ONE_WINDOW. Returns 0 if no tuned loop computes all its rows. */
tfs_driver tfs_run_pixel;

/* Turns the call into one of CSR8 with less scratch, if it is of CSC, ELL or COO and has room. */
void tfs_relist(tfs_layer *layer);

/* Runs a layer column by column, skipping inputs at the zero point. */
void tfs_run_csc(const tfs_layer *layer);

#endif
