/* int16x8 and float32 depthwise for any window. Neighbouring rows are the lanes, and a few pixels'
 * sums are finished together. Padding is zero in both types, so its taps are skipped. */
#include "tfs_portable_channels.h"

#include "tfs_portable_float.h"
#include "tfs_portable_int16.h"

#if TFS_WITH(DEPTHWISE) && (TFS_WITH(INT16X8) || TFS_WITH(FLOAT32))

/* The shape of a loop, which is a constant wherever a function takes one. */
typedef struct {
  int is_float;
  uint32_t lanes, channel_step;
} shape;

TFS_INLINE void add_tap(int16_sums *ints, float_sums *floats, const void *input,
                        const void *weights, shape s) {
  const int8_t *bytes = (const int8_t *)weights;
  if (s.is_float && s.channel_step)
    float_add_tap(floats, s.lanes, (const float *)input, (const float *)weights);
  else if (s.is_float)
    float_add_column(floats, s.lanes, (const float *)weights, *(const float *)input);
  else if (s.channel_step)
    int16_add_tap(ints, s.lanes, (const int16_t *)input, bytes);
  else
    TFS_EACH_LANE(i, s.lanes)
      ints->lane[i] = int16_add_product(ints->lane[i], *(const int16_t *)input, bytes[i]);
}

TFS_INLINE uint32_t sum_rows(const tfs_channel_window *w, uint32_t row, uint32_t end,
                             tfs_word *sums, shape s) {
  for (; row + s.lanes <= end; row += s.lanes) {
    const uint32_t channel = row * (s.lanes == 1 ? w->channel_step : s.channel_step);
    const uint8_t *input = w->input + channel * (s.is_float ? 4 : 2);
    const uint8_t *weights = w->weights + row * (s.is_float ? 4 : 1);
    uint32_t lines = w->lines;
    int16_sums ints;
    float_sums floats;
    int16_clear(&ints, s.is_float ? 0 : s.lanes);
    float_clear(&floats, s.is_float ? s.lanes : 0);
    do {
      uint32_t taps = w->taps;
      do {
        add_tap(&ints, &floats, input, weights, s);
        input += w->input_step, weights += w->weight_step;
      } while (--taps);
      input += w->input_skip, weights += w->weight_skip;
    } while (--lines);
    if (s.is_float)
      float_copy(&floats, s.lanes, (float *)(sums + row));
    else if (s.channel_step)
      int16_copy(&ints, s.lanes, sums + row);
    else
      TFS_EACH_LANE(i, s.lanes) sums[row + i] = ints.lane[i];
  }
  return row;
}

#define DEFINE_LOOP(name, ...)                                                                   \
  static uint32_t name(const tfs_channel_window *w, uint32_t row, uint32_t end, tfs_word *sums) { \
    const shape s = {__VA_ARGS__};                                                               \
    return sum_rows(w, row, end, sums, s);                                                       \
  }

/* Computes `rows` of the job's rows from `first` on. `loops` go from the most lanes down to one. */
static void run_chunk(const tfs_depthwise_job *job, uint32_t first, uint32_t rows,
                      uint32_t together, tfs_channel_loop *const *loops) {
  const tfs_layer *l = job->layer;
  const uint32_t element = tfs_element_bytes(l), weight = tfs_weight_bytes(l);
  const uint32_t pixel_bytes = l->channels * element, tap_bytes = job->tap_stride * weight;
  const uint8_t *const input = job->input + first * job->channel_step * element;
  const uint8_t *const weights = job->weights + first * weight;
  /* A window of one column is walked as one line. */
  const int downwards = l->kernel_w == 1;
  uint32_t left = (job->bottom - job->top) * l->output_w, done = 0;
  uint8_t *output = job->output + (job->top * l->output_w * job->output_step + first) * element;
  tfs_outputs o = {l, job->row + first, rows, together, NULL, job->output_step};
  tfs_sums sums;
  tfs_channel_window w;
  const uint32_t input_line = pixel_bytes * l->input_w * l->dilation_y;
  w.input_step = downwards ? input_line : pixel_bytes * l->dilation_x, w.weight_step = tap_bytes;
  w.channel_step = job->channel_step;
  for (uint32_t y = job->top; y < job->bottom; ++y) {
    const tfs_span ys = tfs_inside_y(l, y);
    for (uint32_t x = 0, alike = 0; x < l->output_w; ++x, --alike) {
      if (alike) {
        w.input += l->stride_x * pixel_bytes;
      } else {
        const tfs_span xs = tfs_inside_x(l, x);
        const int is_inside = xs.count && ys.count;
        alike = tfs_alike_x(l, xs, l->output_w - x);
        w.input = input + (ys.position * l->input_w + xs.position) * pixel_bytes;
        w.weights = weights + (is_inside ? ys.first * l->kernel_w + xs.first : 0) * tap_bytes;
        w.lines = !is_inside ? 0 : downwards ? 1 : ys.count;
        w.taps = downwards ? ys.count : xs.count;
        w.input_skip = downwards ? 0 : (int32_t)(input_line - w.taps * w.input_step);
        w.weight_skip = downwards ? 0 : (int32_t)((l->kernel_w - w.taps) * tap_bytes);
      }
      tfs_word *const own = sums.i + done * TFS_SUM_ROWS;
      uint32_t row = 0;
      for (tfs_channel_loop *const *loop = loops; w.lines && row < rows; ++loop)
        row = (*loop)(&w, row, rows, own);
      for (; row < rows; ++row) own[row] = 0;
      if (++done < together && left >= together) continue;
      o.pixels = done, o.output = output;
      tfs_store_sums(&sums, &o);
      output += done * o.step * element, left -= done, done = 0;
    }
  }
}

static int run(const tfs_depthwise_job *job, uint32_t together, tfs_channel_loop *const *loops) {
  for (uint32_t first = 0; first < job->count; first += TFS_SUM_ROWS)
    run_chunk(job, first, tfs_min(job->count - first, TFS_SUM_ROWS), together, loops);
  return 1;
}

#if TFS_WITH(INT16X8)
#ifdef TFS_HOOK_INT16_CHANNELS
tfs_channel_loop TFS_HOOK_INT16_CHANNELS;
#define INT16_CHANNELS TFS_HOOK_INT16_CHANNELS
#elif defined(__arm__) && !defined(TFS_HOOK_INT16_VECTOR) /* with no registers for more lanes */
DEFINE_LOOP(int16_channels4, 0, 4, 1)
#define INT16_CHANNELS int16_channels4
#else
DEFINE_LOOP(int16_channels8, 0, 8, 1)
DEFINE_LOOP(int16_channels4, 0, 4, 1)
#define INT16_CHANNELS int16_channels8, int16_channels4
#endif
DEFINE_LOOP(int16_multiplied4, 0, 4, 0)
DEFINE_LOOP(int16_single, 0, 1, 1)

int tfs_portable_int16_depthwise(const tfs_depthwise_job *job) {
  tfs_channel_loop *const channels[] = {INT16_CHANNELS, int16_single};
  tfs_channel_loop *const multiplied[] = {int16_multiplied4, int16_single};
  return run(job, TFS_PIECE_INT16_LANES, job->channel_step ? channels : multiplied);
}
#endif

#if TFS_WITH(FLOAT32)
DEFINE_LOOP(float_channels8, 1, 8, 1)
DEFINE_LOOP(float_channels4, 1, 4, 1)
DEFINE_LOOP(float_multiplied8, 1, 8, 0)
DEFINE_LOOP(float_single, 1, 1, 1)

int tfs_portable_float_depthwise(const tfs_depthwise_job *job) {
  tfs_channel_loop *const multiplied[] = {float_multiplied8, float_single};
  tfs_channel_loop *const channels[] = {float_channels8, float_channels4, float_single};
  return run(job, TFS_SUM_PIXELS, job->channel_step ? channels : multiplied);
}
#endif

#endif
