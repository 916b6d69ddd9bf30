/* Declares the functions and the numbers that the table of loops names. */
#ifndef TFS_LOOPS_H_
#define TFS_LOOPS_H_

#include "tfs_depthwise.h"
#include "tfs_split.h"
#include "tfs_tile.h"

/* Computes a whole call. Returns 0, with nothing done, to leave it to the next. */
typedef int tfs_driver(const tfs_layer *layer);

/* A build needs no tile driver if all its layers are dense and of int16x8 or float32. */
#define TFS_HAS_TILE_DRIVER                                                                      \
  (TFS_WITH(INT8) || TFS_WITH(CSR4) || TFS_WITH(CSR8) || TFS_WITH(CSR16) || TFS_WITH(BITMAP) ||  \
   TFS_WITH(BLOCK) || TFS_WITH(NM) || TFS_WITH(ELL) || TFS_WITH(COO) || TFS_WITH(CSC) ||         \
   TFS_WITH(QUAD) || TFS_WITH(NIBBLES) || TFS_WITH(NIBBLE_BITMAP) || TFS_WITH(NIBBLE_CSR4) ||    \
   TFS_WITH(NIBBLE_CSR8))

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
