/* The greatest int8 value of each window, for pools and reductions. */
#include "tfs_fold.h"

#if TFS_WITH(GREATEST)

void tfs_greatest(const tfs_strip *strip) {
  const tfs_limit least = {INT8_MIN};
#ifdef TFS_HOOK_GREATEST
  tfs_pool_strip(TFS_INT8, TFS_MAX, strip, TFS_HOOK_GREATEST(strip), 1, least, least);
#else
  tfs_pool_strip(TFS_INT8, TFS_MAX, strip, 0, 4, least, least);
#endif
}

#endif
