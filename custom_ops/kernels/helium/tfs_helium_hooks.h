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

#endif
