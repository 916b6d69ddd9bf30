/* The hooks of cores with Helium. ../tfs_hooks.h lists them all. */
#ifndef TFS_HELIUM_HOOKS_H_
#define TFS_HELIUM_HOOKS_H_

#include "../dsp/tfs_dsp.h"
#include "tfs_helium.h"
#include "tfs_helium_ops.h"

#define TFS_CLAMPS_STORES 0
#define TFS_HOOK_CLAMP tfs_helium_clamp
#define TFS_HOOK_ADD_TAP4 tfs_dsp_add_tap4
#define TFS_INT16_HOOKS "../helium/tfs_helium_int16.h"
#define TFS_HOOK_INT16_PIECE tfs_helium_int16_piece
#define TFS_HOOK_INT16_PIXEL tfs_helium_int16_pixel
#if TFS_CORE_UNSAID || __ARM_FEATURE_MVE & 2
#define TFS_FLOAT_HOOKS "../helium/tfs_helium_float.h"
#define TFS_HOOK_FLOAT_PIECE tfs_helium_float_piece
#define TFS_HOOK_FLOAT_PIXEL tfs_helium_float_pixel
#endif

#endif
