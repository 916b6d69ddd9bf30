/* Clamps int8 values. */
#include "tfs_ops.h"

#if TFS_WITH(CLAMP)

void tfs_clamp_bytes(int8_t *output, const int8_t *input, uint32_t count, int32_t low,
                     int32_t high) {
#ifdef TFS_HOOK_CLAMP
  uint32_t i = TFS_HOOK_CLAMP(output, input, low, high, count);
#else
  uint32_t i = 0;
#endif
  for (; i < count; ++i) output[i] = (int8_t)tfs_bound(input[i], low, high);
}

#endif
