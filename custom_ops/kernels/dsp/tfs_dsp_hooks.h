/* The hooks of cores with the DSP extension. ../tfs_hooks.h lists them all. */
#ifndef TFS_DSP_HOOKS_H_
#define TFS_DSP_HOOKS_H_

#include "tfs_dsp.h"
#include "tfs_dsp_ops.h"

#define TFS_HOOK_CLAMP tfs_dsp_clamp
#define TFS_HOOK_ADD_TAP4 tfs_dsp_add_tap4
#define TFS_INT16_HOOKS "../dsp/tfs_dsp_int16.h"
#define TFS_HOOK_INT16_PIECE tfs_dsp_int16_piece
#define TFS_HOOK_INT16_PIXEL tfs_dsp_int16_pixel
#if TFS_FPU
#define TFS_FLOAT_HOOKS "../dsp/tfs_dsp_float.h"
#define TFS_HOOK_FLOAT_PIECE tfs_dsp_float_piece
#define TFS_HOOK_FLOAT_PIXEL tfs_dsp_float_pixel
#endif

#endif
