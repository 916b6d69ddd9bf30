#include "helium/tfs_helium.h"
#include "tfs_drivers.h"

void tfs_run(const tfs_layer *layer, const tfs_buffers *buffers) {
#if TFS_WITH_CSC
  if (layer->encoding == TFS_CSC) {
    tfs_run_csc(layer, buffers);
    return;
  }
#endif
#if TFS_WITH_DEPTHWISE
  if (layer->kind == TFS_DEPTHWISE_CONV_2D && tfs_run_depthwise(layer, buffers)) return;
#endif
#if TFS_HELIUM && TFS_WITH_DENSE_TILE
  if (tfs_is_int8(layer) && tfs_helium_run_dense(layer, buffers)) return;
#endif
  tfs_run_tiled(layer, buffers);
}
