/* The small steps of shared code that an instruction set may do in its own way. Its hook header
 * defines those that it has, and shared code tests for the hook, never for the core. Safe to
 * include from assembly.
 *
 * TFS_PORTABLE_INT8            1 to build the plain-C int8 loops
 * TFS_SLIDES                   1 if the build has tfs_slide_rows(); see tfs_slide.h
 * TFS_OWN_SLIDE_ROWS           defined if that is not the portable one
 * TFS_CLAMPS_STORES            whether the tilings' loops clamp as they store. A vector pass can be
 *                              quicker than that
 * TFS_HOOK_CLAMP(output, input, low, high, count)
 *                              clamps the first of `count` int8 values, and returns how many
 * TFS_HOOK_ADD_TAP4(sums, input, weights, zero_point)
 *                              adds (input[i] - zero_point) * weights[i] to each of four sums
 * TFS_HOOK_SATURATE(value)     the nearest int8 value, as an int32_t
 * TFS_INT16_HOOKS              a header, as portable/ would include it, of the hooks that
 *                              portable/tfs_portable_int16.h lists
 * TFS_FLOAT_HOOKS              likewise for portable/tfs_portable_float.h
 * TFS_HOOK_INT16_PIECE, TFS_HOOK_INT16_PIXEL, TFS_HOOK_FLOAT_PIECE, TFS_HOOK_FLOAT_PIXEL
 *                              the loops of tfs_pieces.h
 *
 * ops/tfs_ops_hooks.h lists those of the other operators.
 */
#ifndef TFS_HOOKS_H_
#define TFS_HOOKS_H_

#include "tfs_config.h"
#include TFS_HOOKS

#ifndef TFS_CLAMPS_STORES
#define TFS_CLAMPS_STORES TFS_WITH(NARROW_RANGE)
#endif
#ifndef TFS_PORTABLE_INT8
#define TFS_PORTABLE_INT8 0
#endif

#endif
