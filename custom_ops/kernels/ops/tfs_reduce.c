/* Reduces the middle one of three axes. tflm_sparse/ops/reductions.py is the other side. */
#include "tfs_fold.h"

#if TFS_WITH(REDUCE)

#define INT8S(X)                                                                  \
  X(REDUCE_SUM_INT8) X(REDUCE_AVERAGE_INT8) X(REDUCE_MAX_INT8) X(REDUCE_MIN_INT8) \
  X(REDUCE_ROWS_INT8)
#define INT16S(X) X(REDUCE_SUM_INT16) X(REDUCE_AVERAGE_INT16) X(REDUCE_MAX_INT16)
#define FLOATS(X) X(REDUCE_SUM_FLOAT32) X(REDUCE_MAX_FLOAT32) X(REDUCE_MIN_FLOAT32)
enum { INT8S(TFS_NUMBER) INT16S(TFS_NUMBER) FLOATS(TFS_NUMBER) };

#define SCALED(X) X(REDUCE_SUM_INT8) X(REDUCE_ROWS_INT8) X(REDUCE_SUM_INT16)
/* The variants that go through totals of four bytes. */
#define TOTALLED(X) X(REDUCE_SUM_INT8) X(REDUCE_AVERAGE_INT8) X(REDUCE_MIN_INT8) INT16S(X) FLOATS(X)

/* The channels that a call with no scratch totals at a time. */
enum { BLOCK = 64 };
/* The values in a row that pay for the call of a hook. */
enum { LONG_ROW = 12 };

typedef struct {
  uint16_t kind, variant;
  uint32_t outer, length, inner;
  tfs_limit start; /* what each total starts from */
  union {
    tfs_factor factor;
    float divisor;
  } by;
  int32_t zero_point;
  tfs_limit low, high;
} reduce_record;

/* A hook reads these in a row. */
TFS_ASSERT_AT(reduce_record, by, 20);
TFS_ASSERT_AT(reduce_record, zero_point, 28);
TFS_ASSERT_AT(reduce_record, low, 32);
TFS_ASSERT_AT(reduce_record, high, 36);

static uint32_t element_bytes(const reduce_record *r) {
  return TFS_IS_ANY(FLOATS) ? 4 : TFS_IS_ANY(INT16S) ? 2 : 1;
}

/* Folds pixels into totals, `together` channels at a time, which is 1 or 4. */
TFS_INLINE void fold(const reduce_record *r, int type, tfs_fold how, int together,
                     tfs_limit *totals, const uint8_t *input, uint32_t channels, uint32_t length,
                     int fresh) {
  const tfs_taps window = {1, 0, length, r->inner << type};
  const tfs_limit start = r->start;
  for (; together > 1 && channels >= 4; channels -= 4, totals += 4, input += 4 << type) {
    if (fresh) totals[0] = totals[1] = totals[2] = totals[3] = start;
    tfs_fold_window(type, how, 4, totals, input, window);
  }
  for (; channels; --channels, ++totals, input += 1 << type) {
    if (fresh) *totals = start;
    tfs_fold_window(type, how, 1, totals, input, window);
  }
}

TFS_INLINE void sum_int8(const reduce_record *r, tfs_limit *totals, const uint8_t *input,
                         uint32_t channels, uint32_t length, int fresh) {
#ifdef TFS_HOOK_TOTAL
  uint32_t done = 0;
  for (uint32_t at = 0; at < length; at += TFS_MOST_TAPS) {
    done = TFS_HOOK_TOTAL(totals, input + at * r->inner, channels,
                          tfs_least(length - at, TFS_MOST_TAPS), r->inner,
                          fresh && !at ? &r->start : NULL);
  }
  fold(r, TFS_INT8, TFS_SUM, 1, totals + done, input + done, channels - done, length, fresh);
#else
  fold(r, TFS_INT8, TFS_SUM, 4, totals, input, channels, length, fresh);
#endif
}

static TFS_OUT_OF_LINE void accumulate(const reduce_record *r, tfs_limit *totals,
                                       const uint8_t *input, uint32_t channels, uint32_t length,
                                       int fresh) {
#define FOLD(type, how) fold(r, type, how, 4, totals, input, channels, length, fresh)
  if (TFS_IS(REDUCE_SUM_INT8) || TFS_IS(REDUCE_AVERAGE_INT8))
    sum_int8(r, totals, input, channels, length, fresh);
  else if (TFS_IS(REDUCE_MIN_INT8)) FOLD(TFS_INT8, TFS_MIN);
  else if (TFS_IS(REDUCE_SUM_INT16) || TFS_IS(REDUCE_AVERAGE_INT16))
#ifdef TFS_HOOK_TOTAL_INT16
    TFS_HOOK_TOTAL_INT16(totals, input, channels, length, 2 * r->inner, fresh ? &r->start : NULL);
#else
    FOLD(TFS_INT16X8, TFS_SUM);
#endif
  else if (TFS_IS(REDUCE_MAX_INT16)) FOLD(TFS_INT16X8, TFS_MAX);
  else if (TFS_IS(REDUCE_SUM_FLOAT32)) FOLD(TFS_FLOAT32, TFS_SUM);
  else if (TFS_IS(REDUCE_MAX_FLOAT32)) FOLD(TFS_FLOAT32, TFS_MAX);
  else if (TFS_IS(REDUCE_MIN_FLOAT32)) FOLD(TFS_FLOAT32, TFS_MIN);
}

static TFS_OUT_OF_LINE void finish(const reduce_record *r, const tfs_limit *totals, void *output,
                                   uint32_t channels) {
  const tfs_limit low = r->low, high = r->high;
  const tfs_factor factor = r->by.factor;
  const int32_t zero_point = r->zero_point;
  uint32_t i = 0;
#ifdef TFS_HOOK_RESCALE
  if (TFS_IS(REDUCE_SUM_INT8)) i = TFS_HOOK_RESCALE(output, totals, channels, &r->by.factor.q31);
#endif
#define EACH(type, change)                      \
  for (; i < channels; ++i) {                   \
    tfs_limit total = totals[i];                \
    change;                                     \
    tfs_put(type, output, i, total, low, high); \
  }
#define SCALE total.i = tfs_plus(tfs_times(total.i, factor), zero_point)
#define DIVIDE total.i = tfs_average(total.i, r->length)
  if (TFS_IS(REDUCE_SUM_INT8)) EACH(TFS_INT8, SCALE)
  else if (TFS_IS(REDUCE_AVERAGE_INT8)) EACH(TFS_INT8, DIVIDE)
  else if (TFS_IS(REDUCE_MIN_INT8)) EACH(TFS_INT8, )
  else if (TFS_IS(REDUCE_SUM_INT16)) EACH(TFS_INT16X8, SCALE)
  else if (TFS_IS(REDUCE_AVERAGE_INT16)) EACH(TFS_INT16X8, DIVIDE)
  else if (TFS_IS(REDUCE_MAX_INT16)) EACH(TFS_INT16X8, )
  else if (TFS_IS(REDUCE_SUM_FLOAT32)) EACH(TFS_FLOAT32, total.f /= r->by.divisor)
  else if (TFS_IS_ANY(FLOATS)) EACH(TFS_FLOAT32, )
}

static void run_totals(const reduce_record *r, const tfs_call *call, uint32_t rows,
                       uint32_t length) {
  const uint32_t size = element_bytes(r);
  const int carries = length < r->length;
  const uint8_t *input = call->input[0];
  uint8_t *output = call->output;
  tfs_limit block[BLOCK], *const totals = carries ? call->scratch : block;
  for (; rows; --rows, input += (length - 1) * r->inner * size) {
    for (uint32_t left = r->inner, channels; left; left -= channels) {
      channels = carries ? left : tfs_least(left, BLOCK);
      accumulate(r, totals, input, channels, length, !carries || !call->done);
      if (!carries || call->done + length == r->length) finish(r, totals, output, channels);
      input += channels * size, output += channels * size;
    }
  }
}

/* Finds the greatest values. Scratch holds a pixel of those so far, and then one of this call's. */
static void run_greatest(const reduce_record *r, const tfs_call *call, uint32_t rows,
                         uint32_t length) {
  const uint32_t channels = r->inner;
  const int carries = length < r->length, ends = !carries || call->done + length == r->length;
  uint8_t *const so_far = call->scratch;
  tfs_strip strip = {
      call->output, call->input[0], rows, length * channels, {1, 0, length, channels}};
  if (carries) strip.output = call->done ? so_far + channels : so_far;
  if (TFS_WITH(GREATEST)) tfs_greatest(&strip);
  if (TFS_WITH(GREATEST) && carries && call->done) {
    strip.output = ends ? call->output : so_far, strip.input = so_far, strip.window.width = 2;
    tfs_greatest(&strip);
  }
  if (TFS_WITH(CLAMP) && ends && tfs_is_narrow(r->low, r->high))
    tfs_clamp_bytes(call->output, call->output, rows * channels, r->low.i, r->high.i);
}

TFS_INLINE uint32_t row_total(const int8_t *at, uint32_t length) {
#ifdef TFS_HOOK_ROW_TOTAL
  if (TFS_WITH(REDUCE_ROWS_INT8) && length >= LONG_ROW) return TFS_HOOK_ROW_TOTAL(at, length);
#endif
  uint32_t sum = 0;
  if (length & 1) sum += (uint32_t)*at++;
  if (length & 2) sum += (uint32_t)(at[0] + at[1]), at += 2;
  for (const int8_t *const last = at + length / 4 * 4; at != last; at += 4)
    sum += (uint32_t)(at[0] + at[1] + at[2] + at[3]);
  return sum;
}

/* Sums along the last axis. */
static void run_rows(const reduce_record *r, const tfs_call *call) {
  const reduce_record copy = *r;
  const int8_t *at = call->input[0];
  int8_t *output = call->output;
  for (int8_t *const end = output + call->count; output != end; ++output, at += copy.length) {
    const uint32_t sum = (uint32_t)copy.start.i + row_total(at, copy.length);
    const int32_t scaled = tfs_plus(tfs_times((int32_t)sum, copy.by.factor), copy.zero_point);
    *output = (int8_t)tfs_bound(scaled, copy.low.i, copy.high.i);
  }
}

const char *tfs_reduce_check(const void *record, size_t bytes) {
  const reduce_record *r = record;
  if (bytes != sizeof *r) return TFS_UNSOUND;
  if (TFS_IS(REDUCE_MAX_INT8)
          ? !TFS_WITH(GREATEST) || (!TFS_WITH(CLAMP) && tfs_is_narrow(r->low, r->high))
          : !TFS_IS_ANY(TOTALLED) && !TFS_IS(REDUCE_ROWS_INT8))
    return TFS_LEFT_OUT;
  const int sound = tfs_size(tfs_size(tfs_size(r->outer, r->length), r->inner), 4) &&
                    (!TFS_IS_ANY(SCALED) || tfs_is_factor(&r->by.factor)) &&
                    (!TFS_IS(REDUCE_ROWS_INT8) || (r->outer > 1 && r->inner == 1));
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
    shape->carried_bytes = (TFS_IS(REDUCE_MAX_INT8) ? 2 : 4) * r->inner;
  }
}

void tfs_reduce_run(const void *record, const tfs_call *call) {
  const reduce_record *r = record;
  const uint32_t rows = r->outer > 1 ? call->count : 1,
                 length = r->outer > 1 ? r->length : call->count;
  if (TFS_IS_ANY(TOTALLED)) run_totals(r, call, rows, length);
  else if (TFS_IS(REDUCE_MAX_INT8)) run_greatest(r, call, rows, length);
  else if (TFS_IS(REDUCE_ROWS_INT8)) run_rows(r, call);
}

#endif
