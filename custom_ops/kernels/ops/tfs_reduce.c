/* Reduces the middle one of three axes. tflm_sparse/ops/reductions.py is the other side. */
#include "tfs_fold.h"

#if TFS_WITH(REDUCE)

#define INT8S(X) X(REDUCE_SUM_INT8) X(REDUCE_AVERAGE_INT8) X(REDUCE_MAX_INT8) X(REDUCE_MIN_INT8)
#define INT16S(X) X(REDUCE_SUM_INT16) X(REDUCE_AVERAGE_INT16) X(REDUCE_MAX_INT16)
#define FLOATS(X) X(REDUCE_SUM_FLOAT32) X(REDUCE_MAX_FLOAT32) X(REDUCE_MIN_FLOAT32)
enum { INT8S(TFS_NUMBER) INT16S(TFS_NUMBER) FLOATS(TFS_NUMBER) };

/* The channels that a call with no scratch totals at a time. */
enum { BLOCK = 64 };

typedef struct {
  uint16_t kind, variant;
  uint32_t outer, length, inner;
  tfs_limit low, high;
  tfs_limit start; /* of each total */
  union {
    tfs_factor factor;
    float divisor;
  } by;
  int32_t zero_point;
} reduce_record;

static uint32_t element_bytes(const reduce_record *r) {
  return TFS_IS_ANY(FLOATS) ? 4 : TFS_IS_ANY(INT16S) ? 2 : 1;
}

TFS_INLINE void fold(int type, tfs_fold how, tfs_limit *totals, const uint8_t *input,
                     uint32_t channels, tfs_taps window) {
  for (; channels >= 4; channels -= 4, totals += 4, input += 4 << type)
    tfs_fold_window(type, how, 4, totals, input, window);
  for (; channels; --channels, ++totals, input += 1 << type)
    tfs_fold_window(type, how, 1, totals, input, window);
}

static void accumulate(const reduce_record *r, tfs_limit *totals, const uint8_t *input,
                       uint32_t channels, uint32_t length) {
  const tfs_taps window = {1, 0, length, r->inner * element_bytes(r)};
#define FOLD(type, how) fold(type, how, totals, input, channels, window)
  if (TFS_IS(REDUCE_SUM_INT8) || TFS_IS(REDUCE_AVERAGE_INT8)) FOLD(TFS_INT8, TFS_SUM);
  else if (TFS_IS(REDUCE_MAX_INT8)) FOLD(TFS_INT8, TFS_MAX);
  else if (TFS_IS(REDUCE_MIN_INT8)) FOLD(TFS_INT8, TFS_MIN);
  else if (TFS_IS(REDUCE_SUM_INT16) || TFS_IS(REDUCE_AVERAGE_INT16)) FOLD(TFS_INT16X8, TFS_SUM);
  else if (TFS_IS(REDUCE_MAX_INT16)) FOLD(TFS_INT16X8, TFS_MAX);
  else if (TFS_IS(REDUCE_SUM_FLOAT32)) FOLD(TFS_FLOAT32, TFS_SUM);
  else if (TFS_IS(REDUCE_MAX_FLOAT32)) FOLD(TFS_FLOAT32, TFS_MAX);
  else if (TFS_IS(REDUCE_MIN_FLOAT32)) FOLD(TFS_FLOAT32, TFS_MIN);
}

static void finish(const reduce_record *r, tfs_limit *totals, void *output, uint32_t channels) {
  const tfs_limit low = r->low, high = r->high;
  const tfs_factor factor = r->by.factor;
  const int32_t zero_point = r->zero_point;
  const uint32_t length = r->length;
#define EACH(statement) \
  for (uint32_t i = 0; i < channels; ++i) statement
  if (TFS_IS(REDUCE_SUM_INT8) || TFS_IS(REDUCE_SUM_INT16))
    EACH(totals[i].i = tfs_plus(tfs_times(totals[i].i, factor), zero_point));
  else if (TFS_IS(REDUCE_AVERAGE_INT8) || TFS_IS(REDUCE_AVERAGE_INT16))
    EACH(totals[i].i = tfs_average(totals[i].i, length));
  else if (TFS_IS(REDUCE_SUM_FLOAT32))
    EACH(totals[i].f /= r->by.divisor);
  if (TFS_IS_ANY(INT8S)) EACH(tfs_put(TFS_INT8, output, i, totals[i], low, high));
  else if (TFS_IS_ANY(INT16S)) EACH(tfs_put(TFS_INT16X8, output, i, totals[i], low, high));
  else if (TFS_IS_ANY(FLOATS)) EACH(tfs_put(TFS_FLOAT32, output, i, totals[i], low, high));
}

const char *tfs_reduce_check(const void *record, size_t bytes) {
  const reduce_record *r = record;
  if (bytes != sizeof *r) return TFS_UNSOUND;
  if (!TFS_IS_ANY(INT8S) && !TFS_IS_ANY(INT16S) && !TFS_IS_ANY(FLOATS)) return TFS_LEFT_OUT;
  const int scales = TFS_IS(REDUCE_SUM_INT8) || TFS_IS(REDUCE_SUM_INT16);
  const int sound = tfs_size(tfs_size(tfs_size(r->outer, r->length), r->inner), 4) &&
                    (!scales || tfs_is_factor(&r->by.factor));
  return sound ? NULL : TFS_UNSOUND;
}

void tfs_reduce_describe(const void *record, tfs_shape *shape) {
  const reduce_record *r = record;
  const uint32_t size = element_bytes(r);
  tfs_describe_lines(shape, 1, r->outer, r->inner * size, size);
  if (r->outer > 1) {
    shape->input->bytes *= r->length;
  } else {
    shape->rows = shape->input->count = r->length;
    shape->output.stride = 0;
    shape->carried_bytes = 4 * r->inner;
  }
}

void tfs_reduce_run(const void *record, const tfs_call *call) {
  const reduce_record *r = record;
  const uint32_t size = element_bytes(r), length = r->outer > 1 ? r->length : call->count;
  const int carries = length < r->length;
  const uint8_t *input = call->input[0];
  uint8_t *output = call->output;
  tfs_limit block[BLOCK], *const totals = carries ? call->scratch : block;
  for (uint32_t rows = r->outer > 1 ? call->count : 1; rows; --rows) {
    for (uint32_t left = r->inner, channels; left; left -= channels) {
      channels = carries ? left : tfs_least(left, BLOCK);
      if (!carries || !call->done)
        for (uint32_t i = 0; i < channels; ++i) totals[i] = r->start;
      accumulate(r, totals, input, channels, length);
      if (!carries || call->done + length == r->length) finish(r, totals, output, channels);
      input += channels * size, output += channels * size;
    }
    input += (length - 1) * r->inner * size;
  }
}

#endif
