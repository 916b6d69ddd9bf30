/* Pools with more than one window. tflm_sparse/ops/pools.py is the other side. */
#include "tfs_fold.h"

#if TFS_WITH(POOL)

#define INT8S(X) X(POOL_MAX_INT8) X(POOL_AVERAGE_INT8)
#define INT16S(X) X(POOL_MAX_INT16) X(POOL_AVERAGE_INT16)
#define FLOATS(X) X(POOL_MAX_FLOAT32) X(POOL_AVERAGE_FLOAT32)
enum { INT8S(TFS_NUMBER) INT16S(TFS_NUMBER) FLOATS(TFS_NUMBER) };

typedef struct {
  uint32_t input, output, kernel, stride, pad;
} pool_axis;

typedef struct {
  uint16_t kind, variant;
  uint32_t batches, channels;
  tfs_limit low, high;
  pool_axis y, x;
} pool_record;

static uint32_t element_bytes(const pool_record *r) {
  return TFS_IS_ANY(FLOATS) ? 4 : TFS_IS_ANY(INT16S) ? 2 : 1;
}

/* The first input that an output's window covers. */
static uint32_t window_start(const pool_axis *axis, uint32_t output) {
  return output * axis->stride > axis->pad ? output * axis->stride - axis->pad : 0;
}

static uint32_t window_size(const pool_axis *axis, uint32_t output) {
  const uint32_t end = output * axis->stride + axis->kernel - axis->pad;
  return tfs_least(end, axis->input) - window_start(axis, output);
}

static void average_int8(const tfs_strip *strip) {
  const tfs_limit unused = {0};
#ifdef TFS_HOOK_AVERAGE
  const int suits = strip->window.height * strip->window.width <= TFS_MOST_TAPS;
  const uint32_t done = TFS_WITH(POOL_AVERAGE_INT8) && suits ? TFS_HOOK_AVERAGE(strip) : 0;
  tfs_pool_strip(TFS_INT8, TFS_SUM, strip, done, 1, unused, unused);
#else
  tfs_pool_strip(TFS_INT8, TFS_SUM, strip, 0, 4, unused, unused);
#endif
}

static TFS_OUT_OF_LINE void pool(const pool_record *r, const tfs_strip *strip) {
#define POOL(type, fold) tfs_pool_strip(type, fold, strip, 0, 4, r->low, r->high)
  if (TFS_IS(POOL_MAX_INT8) && TFS_WITH(GREATEST)) tfs_greatest(strip);
  else if (TFS_IS(POOL_AVERAGE_INT8)) average_int8(strip);
  else if (TFS_IS(POOL_MAX_INT16)) POOL(TFS_INT16X8, TFS_MAX);
  else if (TFS_IS(POOL_AVERAGE_INT16)) POOL(TFS_INT16X8, TFS_SUM);
  else if (TFS_IS(POOL_MAX_FLOAT32)) POOL(TFS_FLOAT32, TFS_MAX);
  else if (TFS_IS(POOL_AVERAGE_FLOAT32)) POOL(TFS_FLOAT32, TFS_SUM);
}

/* Computes outputs `x` to `end` of a line, whose input starts with the window of the first. */
static void pool_line(const pool_record *r, tfs_strip *p, const uint8_t *line, uint32_t x,
                      uint32_t end) {
  const pool_axis *axis = &r->x;
  for (const uint32_t left = window_start(axis, x); x < end; x += p->count) {
    const uint32_t start = window_start(axis, x);
    p->input = line + (start - left) * p->window.pixel_bytes;
    p->window.width = window_size(axis, x);
    p->count = 1;
    if (p->window.width == axis->kernel) /* so are the windows that follow, up to the edge */
      p->count = tfs_least(end - x, (axis->input - axis->kernel - start) / axis->stride + 1);
    pool(r, p);
    p->output += p->count * p->window.pixel_bytes;
  }
}

/* Whether every window meets the image. */
static int axis_is_sound(const pool_axis *a) {
  return (a->input | a->output | a->kernel | a->stride) >> 16 == 0 && a->output && a->stride &&
         a->pad < a->kernel && (a->output - 1) * a->stride < a->input + a->pad;
}

const char *tfs_pool_check(const void *record, size_t bytes) {
  const pool_record *r = record;
  if (bytes != sizeof *r) return TFS_UNSOUND;
  if (TFS_IS(POOL_MAX_INT8) && !TFS_WITH(GREATEST)) return TFS_LEFT_OUT;
  if (TFS_IS_ANY(INT8S) ? !TFS_WITH(CLAMP) && tfs_is_narrow(r->low, r->high)
                        : !TFS_IS_ANY(INT16S) && !TFS_IS_ANY(FLOATS))
    return TFS_LEFT_OUT;
  const uint32_t depth = tfs_size(tfs_size(r->batches, r->channels), element_bytes(r));
  const int sound =
      axis_is_sound(&r->y) && axis_is_sound(&r->x) && (r->y.input > 1 || r->y.output == 1) &&
      tfs_size(depth, r->y.input * r->x.input) && tfs_size(depth, r->y.output * r->x.output);
  return sound ? NULL : TFS_UNSOUND;
}

void tfs_pool_describe(const void *record, tfs_shape *shape) {
  const pool_record *r = record;
  const pool_axis *along = r->y.input > 1 ? &r->y : &r->x;
  const uint32_t size = element_bytes(r);
  tfs_access *input = shape->input;
  tfs_describe_lines(shape, 1, r->batches > 1 ? r->batches : along->output, r->channels * size,
                     size);
  if (r->batches > 1 || along == &r->y)
    input->bytes *= r->x.input, shape->output.bytes *= r->x.output;
  if (r->batches > 1) {
    input->bytes *= r->y.input, shape->output.bytes *= r->y.output;
  } else {
    input->count = along->input, input->stride = along->stride;
    input->reach = along->kernel, input->pad = along->pad;
  }
}

void tfs_pool_run(const void *record, const tfs_call *call) {
  const pool_record *r = record;
  const uint32_t pixel_bytes = r->channels * element_bytes(r),
                 line_bytes = r->x.input * pixel_bytes;
  uint32_t images = 1, top = 0, bottom = r->y.output, left = 0, right = r->x.output;
  if (r->batches > 1) images = call->count;
  else if (r->y.input > 1) top = call->first, bottom = top + call->count;
  else left = call->first, right = left + call->count;

  tfs_strip p;
  p.output = call->output, p.step = r->x.stride * pixel_bytes;
  p.window.line_bytes = line_bytes, p.window.pixel_bytes = pixel_bytes;
  for (uint32_t image = 0; image < images; ++image) {
    const uint32_t first_line = image * r->y.input - window_start(&r->y, top);
    for (uint32_t y = top; y < bottom; ++y) {
      const uint32_t offset = (first_line + window_start(&r->y, y)) * line_bytes;
      p.window.height = window_size(&r->y, y);
      pool_line(r, &p, (const uint8_t *)call->input[0] + offset, left, right);
    }
  }
  if (TFS_WITH(CLAMP) && TFS_IS_ANY(INT8S) && tfs_is_narrow(r->low, r->high)) {
    const uint32_t bytes = (uint32_t)(p.output - (uint8_t *)call->output);
    tfs_clamp_bytes(call->output, call->output, bytes, r->low.i, r->high.i);
  }
}

#endif
