/* The operators' loops with the DSP extension, as the hooks that ../ops/tfs_ops_hooks.h
 * describes. */
#ifndef TFS_DSP_OPS_H_
#define TFS_DSP_OPS_H_

#define TFS_HOOK_LOOK_UP tfs_dsp_look_up
#define TFS_HOOK_LINEAR tfs_dsp_linear
#define TFS_HOOK_SCALED tfs_dsp_scaled
#define TFS_HOOK_PRELU tfs_dsp_prelu
#define TFS_HOOK_SUM_INT8 tfs_dsp_sum_int8
#define TFS_HOOK_MAXIMUM tfs_dsp_maximum
#define TFS_HOOK_MINIMUM tfs_dsp_minimum
#define TFS_HOOK_TOTAL tfs_dsp_total
#define TFS_HOOK_ROW_TOTAL tfs_dsp_row_total
#define TFS_HOOK_GREATEST tfs_dsp_greatest
#define TFS_HOOK_AVERAGE tfs_dsp_average
#if TFS_FPU
#define TFS_HOOK_QUANTIZE tfs_dsp_quantize
#endif

#endif
