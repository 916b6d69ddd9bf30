/* The operators' loops with Helium, as the hooks that ../ops/tfs_ops_hooks.h describes. */
#ifndef TFS_HELIUM_OPS_H_
#define TFS_HELIUM_OPS_H_

#define TFS_HOOK_LOOK_UP tfs_helium_look_up
#define TFS_HOOK_LINEAR tfs_helium_linear
#define TFS_HOOK_SCALED tfs_helium_scaled
#define TFS_HOOK_PRELU tfs_helium_prelu
#define TFS_HOOK_MAXIMUM tfs_helium_maximum
#define TFS_HOOK_MINIMUM tfs_helium_minimum
#define TFS_HOOK_SUM_INT8 tfs_helium_sum_int8
#define TFS_HOOK_SUM_INT16 tfs_helium_sum_int16
#define TFS_HOOK_MUL_INT16 tfs_helium_mul_int16
#define TFS_HOOK_RUNS tfs_helium_runs
#define TFS_HOOK_TOTAL tfs_helium_total
#define TFS_HOOK_TOTAL_INT16 tfs_helium_total_int16
#define TFS_HOOK_ROW_TOTAL tfs_helium_row_total
#define TFS_HOOK_RESCALE tfs_helium_rescale
#define TFS_HOOK_GREATEST tfs_helium_greatest
#define TFS_HOOK_AVERAGE tfs_helium_average
#if TFS_CORE_UNSAID || __ARM_FEATURE_MVE & 2
#define TFS_HOOK_QUANTIZE tfs_helium_quantize
#elif TFS_FPU
#define TFS_HOOK_QUANTIZE tfs_dsp_quantize
#endif

#endif
