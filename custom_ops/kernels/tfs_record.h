/* Records: the operators that a program's steps run. tflm_sparse/ops/record.py is the other side.
 *
 * A record is constant, 4-byte aligned, and starts with its kind as a uint16_t. Its work is divided
 * into rows, in a unit of its own choosing, and a call computes any run of them.
 */
#ifndef TFS_RECORD_H_
#define TFS_RECORD_H_

#include "tfs.h"
#include "tfs_config.h"

enum { TFS_MAX_INPUTS = 4 };

/* Which bytes of an operand the rows touch. The operand is `count` lines of `bytes` each, and row r
 * touches the `reach` lines from `r / repeat * stride - pad` on, or those of them that exist. */
typedef struct {
  uint32_t count, bytes;
  uint32_t stride, reach, pad, repeat;
  uint32_t alignment; /* the alignment that its address needs: 1, 2 or 4 */
} tfs_access;

typedef struct {
  uint32_t rows;
  uint32_t inputs;
  /* Scratch that must last from one call to the next, if a call does less than all the rows. */
  uint32_t carried_bytes;
  tfs_access output, input[TFS_MAX_INPUTS];
} tfs_shape;

/* A call touches nothing but its lines and its scratch, which all hold noise unless they are inputs.
 * It may give wrong results if those overlap, but must stay safe: keep no address or index there. */
typedef struct tfs_call {
  const void *input[TFS_MAX_INPUTS]; /* the first line that the rows touch */
  void *output;                      /* the first line that the rows write */
  void *scratch;                     /* 4-byte aligned */
  uint32_t scratch_bytes;
  uint32_t first, count; /* the rows */
  uint32_t done;         /* rows that earlier calls computed, from either end */
  tfs_product product;
} tfs_call;

/* Each kind in tfs_records.def has these three functions.
 *
 * check     returns NULL if the `bytes` are a record that is safe to describe and to run, or else
 *           what is wrong. No operand is then over TFS_MAX_BYTES, and no field of its shape is 0
 *           but for `pad`, `stride` and `carried_bytes`.
 * describe  fills in the shape.
 * run       computes the call's rows. */
#define TFS_MAX_BYTES (UINT32_C(1) << 30)
#define TFS_RECORD(number, NAME, name, source)                      \
  const char *tfs_##name##_check(const void *record, size_t bytes); \
  void tfs_##name##_describe(const void *record, tfs_shape *shape); \
  void tfs_##name##_run(const void *record, const tfs_call *call);
#include "tfs_records.def"
#undef TFS_RECORD

/* An operand of which row r touches line r. */
static inline tfs_access tfs_lines(uint32_t count, uint32_t bytes, uint32_t alignment) {
  const tfs_access access = {count, bytes, 1, 1, 0, 1, alignment};
  return access;
}

/* An operand of which every row touches all. */
static inline tfs_access tfs_whole(uint32_t bytes, uint32_t alignment) {
  const tfs_access access = {1, bytes, 0, 1, 0, 1, alignment};
  return access;
}

#endif
