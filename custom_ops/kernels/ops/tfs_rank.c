/* ARG_MAX and ARG_MIN. tflm_sparse/ops/ranking.py is the other side. */
#include "tfs_ops.h"

#if TFS_WITH(RANK)

#define INT8S(X) X(RANK_MAX_INT8) X(RANK_MIN_INT8)
#define FLOATS(X) X(RANK_MAX_FLOAT32) X(RANK_MIN_FLOAT32)
enum { INT8S(TFS_NUMBER) FLOATS(TFS_NUMBER) };

typedef struct {
  uint16_t kind, variant;
  uint32_t outer, length, inner;
} rank_record;

#define FIND(type, beats)                                 \
  do {                                                    \
    const type *at = (const type *)input + start;         \
    type best = *at;                                      \
    for (uint32_t i = 1; i < length; ++i) {               \
      at += step;                                         \
      if (*at beats best) best = *at, found = (int32_t)i; \
    }                                                     \
  } while (0)

static int32_t find(const rank_record *r, const void *input, uint32_t start) {
  const uint32_t length = r->length, step = r->inner;
  int32_t found = 0;
  if (TFS_IS(RANK_MAX_INT8)) FIND(int8_t, >);
  else if (TFS_IS(RANK_MIN_INT8)) FIND(int8_t, <);
  else if (TFS_IS(RANK_MAX_FLOAT32)) FIND(float, >);
  else if (TFS_IS(RANK_MIN_FLOAT32)) FIND(float, <);
  return found;
}

const char *tfs_rank_check(const void *record, size_t bytes) {
  const rank_record *r = record;
  if (bytes != sizeof *r || !tfs_size(tfs_size(tfs_size(r->outer, r->length), r->inner), 4))
    return TFS_UNSOUND;
  return TFS_IS_ANY(INT8S) || TFS_IS_ANY(FLOATS) ? NULL : TFS_LEFT_OUT;
}

void tfs_rank_describe(const void *record, tfs_shape *shape) {
  const rank_record *r = record;
  tfs_describe_lines(shape, 1, r->outer, 4 * r->inner, 4);
  shape->input->alignment = TFS_IS_ANY(FLOATS) ? 4 : 1;
  shape->input->bytes = r->length * r->inner * shape->input->alignment;
}

void tfs_rank_run(const void *record, const tfs_call *call) {
  const rank_record *r = record;
  int32_t *output = call->output;
  for (uint32_t row = 0; row < call->count; ++row)
    for (uint32_t i = 0; i < r->inner; ++i)
      *output++ = find(r, call->input[0], row * r->length * r->inner + i);
}

#endif
