/* Declares the functions and the numbers that the table of loops names. */
#ifndef TFS_LOOPS_H_
#define TFS_LOOPS_H_

#include "tfs_depthwise.h"
#include "tfs_split.h"
#include "tfs_tile.h"

/* Computes a whole call. Returns 0, with nothing done, to leave it to the next. */
typedef int tfs_driver(const tfs_layer *layer);

#define TFS_DRIVER(TYPE, SWITCH, function, ...) tfs_driver function;
#define TFS_TILING(TYPE, SWITCH, lanes, fewest, bytes, gather, multiply, wide_row, ...) \
  tfs_gather_function gather;                                                           \
  tfs_multiply_function multiply;                                                       \
  tfs_rows_function wide_row;
#define TFS_LOOP(TYPE, SCHEME, SWITCH, function, ...) tfs_loop function;
#define TFS_SPLIT(TYPE, SWITCH, function, ...) tfs_dot function;
#define TFS_DEPTHWISE(TYPE, SWITCH, function, ...) tfs_depthwise_loop function;
#include "tfs_loops.def"

/* Runs the statement if the row counts for the layer `l`. The preprocessor drops a row that is off,
 * so that not even a debug build refers to its functions. */
#define TFS_IF_COUNTS(TYPE, SWITCH, limits, ...) \
  TFS_IF_BOTH(TFS_WITH(TYPE), TFS_WITH(SWITCH), if (TFS_HAS_TYPE(TYPE) && (limits)) __VA_ARGS__)
#define TFS_IF_BOTH(a, b, ...) TFS_IF_PASTED(a, b, __VA_ARGS__)
#define TFS_IF_PASTED(a, b, ...) TFS_IF_##a##b(__VA_ARGS__)
#define TFS_IF_00(...)
#define TFS_IF_01(...)
#define TFS_IF_10(...)
#define TFS_IF_11(...) __VA_ARGS__
#define TFS_HAS_TYPE(TYPE) \
  (TFS_WITH(INT8) + TFS_WITH(INT16X8) + TFS_WITH(FLOAT32) == 1 || l->precision == TFS_##TYPE)

#endif
