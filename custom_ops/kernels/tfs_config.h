/* What goes into a build. Safe to include from assembly.
 *
 * Everything is on by default. With TFS_ONLY_LISTED defined, a part is on only if its switch,
 * TFS_WITH_<NAME>, is defined to 1; `tflm-sparse export` lists those that a model uses.
 *
 * A layer needs the switches of its type (INT8) and its scheme (CSR8), and TILES unless it is one
 * pointwise pixel. A depthwise one needs DEPTHWISE, and DEPTHWISE_SPARSE unless its scheme is TAPS.
 * The validator names a switch that is missing. The other switches are those of tuned loops, in
 * tfs_loops.def, and the three below. Without one, a layer gives the same result more slowly.
 *
 * NARROW_RANGE   The tilings' loops clamp as they store.
 * WINDOWS        Tiles and panels take layers that are not pointwise.
 * GENERAL_ROWS   Tiles take wide rows, and schemes that have no tuned loop.
 */
#ifndef TFS_CONFIG_H_
#define TFS_CONFIG_H_

/* TFS_WITH(NAME) is 1 or 0, in `#if` and in code. A switch that is 1 pastes into a macro that holds
 * a comma, which moves the 1 below into second place. */
#ifdef TFS_ONLY_LISTED
#define TFS_WITH(name) TFS_IS_ON(TFS_WITH_##name)
#define TFS_IS_ON(value) TFS_PASTE_ON(value)
#define TFS_PASTE_ON(value) TFS_EXPAND_ON(TFS_ON_##value)
#define TFS_ON_1 ~,
#define TFS_EXPAND_ON(comma) TFS_SECOND(comma 1, 0, ~)
#define TFS_SECOND(first, second, ...) second
#else
#define TFS_WITH(name) 1
#endif

#include "tfs_isa.h"

/* The C loops take several times as long in a debug build, and no macro tells of -Og. So GCC is
 * asked for -O2 in every build for a device, unless TFS_KEEP_OPTIMIZATION is defined. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(__cplusplus) && \
    !defined(__ASSEMBLER__) && !TFS_VECTORS && !defined(TFS_KEEP_OPTIMIZATION)
#pragma GCC optimize("O2", "inline")
#define TFS_OPTIMIZED 1
#elif defined(__OPTIMIZE__)
#define TFS_OPTIMIZED 1
#else
#define TFS_OPTIMIZED 0
#endif

#endif
