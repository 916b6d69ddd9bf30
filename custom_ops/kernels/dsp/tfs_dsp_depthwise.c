/* Lays depthwise jobs out for the loops in assembly, in the frames of tfs_dsp_depthwise.h. */
#include "tfs_dsp_depthwise.h"

#if TFS_DSP && TFS_WITH(INT8) && TFS_WITH(DEPTHWISE)

TFS_INLINE uint32_t first_row(const tfs_depthwise_job *job) {
  return job->direction < 0 ? job->count - 1 : 0;
}

TFS_INLINE uint32_t both_halves(int32_t value) { return (uint16_t)value * 0x10001u; }

#if TFS_DSP_STRIDE_1 || TFS_DSP_STRIDE_2

enum { LONGEST_STEP = 0xFFFF, QUICK_SCALES = 7, QUICK_HALF = 1 << 10 };

typedef struct {
  TFS_SLIDE_FRAME(TFS_FIELD)
} slide_frame;

TFS_INLINE uint32_t overhangs(const tfs_axis *a, uint32_t stride) {
  return a->start + (int32_t)((a->outputs - 1) * stride) + 3 > (int32_t)a->size;
}

void tfs_dsp_plan_slide(slide_frame *f, const tfs_depthwise_job *job);

void tfs_dsp_plan_slide(slide_frame *f, const tfs_depthwise_job *job) {
  const tfs_layer *layer = job->layer;
  TFS_SET_ROWS(f, job, first_row(job), (uint32_t)job->direction, job->count);
  f->channel_step = job->channel_step;
  f->half = (uint32_t)((2 * layer->output_zero_point + 1) * QUICK_HALF);
  f->zero_points = both_halves(layer->input_zero_point);
  f->stride = layer->stride_x;
  f->rows = job->count;

  tfs_axis axes[2], *along = axes + 1, *across = axes;
  tfs_open_axes(job, across, along);
  /* These addresses are those of the first line, as if it had no padding before it. */
  const uint32_t stride = layer->stride_x;
  uint32_t input = (uintptr_t)job->input + (uint32_t)across->start * across->input_step -
                   layer->pad_left * along->input_step;
  uint32_t output = (uintptr_t)job->output + job->top * across->output_step;
  /* Longer lines are quicker, but so are equal steps through the input and the output. */
  const uint32_t handicap = across->input_step == across->output_step ? 1 : 3;
  if (across->outputs > handicap * along->outputs && across->input_step <= LONGEST_STEP)
    along = axes, across = axes + 1;
  TFS_KEEP_IN_MEMORY(along, across);

  f->tap_across = across->tap_step;
  f->tap_along = along->tap_step;
  f->input_along = along->input_step;
  f->output_along = along->output_step;
  f->quick_scales = tfs_is_rectified(layer) && f->input_along == f->output_along ? QUICK_SCALES : 0;
  f->pad_before = along->start < 0;
  f->pad_after = overhangs(along, stride);
  f->steps = along->outputs - f->pad_after;
  f->edge_bytes = f->steps * f->output_along;
  const uint32_t columns = (along->outputs - 1) * stride + 3 - f->pad_before - f->pad_after;
  const uint32_t input_line = stride * across->input_step, output_line = across->output_step;
  f->input_across = across->input_step;
  f->input_skip = input_line - columns * f->input_along;
  f->output_line = output_line;
  f->output_skip = output_line - f->edge_bytes;
  input += f->pad_before * f->input_along;

  const uint32_t before = across->start < 0, after = overhangs(across, stride);
  const uint32_t last_output = output + (across->outputs - 1) * output_line;
  f->edges = before + after;
  f->before_input = input + 2 * f->input_across;
  f->before_output = before * output;
  f->after_input = input + (across->outputs - 1) * input_line;
  f->after_output = after * last_output;
  f->last_end = last_output - after * output_line + f->edge_bytes;
  f->input = input + before * input_line;
  f->output = across->outputs > f->edges ? output + before * output_line : 0;
  f->first_end = f->output + f->edge_bytes;
  if (TFS_WITH(DEPTHWISE_IMAGE))
    f->is_3x3_image = layer->rows > TFS_IMAGE_ROWS && across->outputs == 3 && f->edges == 2 &&
                      along->outputs == 3 && columns == 3;
}

#endif
#if TFS_DSP_PLANE

enum { BLOCK = 6, LONG_RUN = TFS_PLANE_TAPS - 1, USUAL_LINES = 6 };

typedef struct {
  TFS_PLANE_FRAME(TFS_FIELD)
  uint32_t room[TFS_PLANE_BYTES / 4];
} plane_frame;

/* The outputs of a patch along one axis. They lie `dilation` apart, and so do all of their taps. */
typedef struct {
  const tfs_axis *axis;
  uint32_t first, count, most;
} stretch;

typedef struct {
  stretch along, across;
  uint32_t rows, runs, taps, run_bytes;
} patch;

void tfs_dsp_plane_patch(const tfs_depthwise_job *job, const patch *p);
void tfs_dsp_plan_plane(plane_frame *f, const tfs_depthwise_job *job, const patch *p);

static uint32_t inputs_for(const tfs_axis *a, uint32_t outputs) {
  return (outputs - 1) * a->stride + a->taps;
}

static uint32_t outputs_for(const tfs_axis *a, uint32_t inputs) {
  return inputs < a->taps ? 0 : (inputs - a->taps) / a->stride + 1;
}

/* Moves on to the next stretch, and returns 0 once it is back at the first. */
TFS_OUT_OF_LINE static int advance(stretch *s) {
  const uint32_t outputs = s->axis->outputs, dilation = s->axis->dilation;
  s->first += s->count * dilation;
  if (s->first >= outputs) s->first = (s->first % dilation + 1) % tfs_min(dilation, outputs);
  s->count = tfs_min(s->most, (outputs - s->first + dilation - 1) / dilation);
  return s->first != 0;
}

TFS_OUT_OF_LINE static void find_inside(const stretch *s, tfs_span *span) {
  const tfs_axis *a = s->axis;
  *span = tfs_inside(a->start + (int32_t)(s->first * a->stride), inputs_for(a, s->count),
                     (int32_t)a->dilation, (int32_t)a->size);
}

/* Fills words. `to` is volatile, or this would become a memset(), which may go byte by byte. */
static void fill(volatile uint32_t *to, uint32_t words, uint32_t value) {
  while (words--) *to++ = value;
}

void tfs_dsp_plan_plane(plane_frame *f, const tfs_depthwise_job *job, const patch *p) {
  const tfs_axis *along = p->along.axis, *across = p->across.axis;
  const int is_long = along->taps > TFS_PLANE_TAPS;
  TFS_SET_ROWS(f, job, first_row(job), (uint32_t)job->direction, p->rows);
  const uint32_t last_tap = (along->taps - 1) * along->tap_step;
  f->weights += last_tap + (across->taps - 1) * across->tap_step;
  f->tap_step = 0 - along->tap_step;
  f->tap_skip = is_long ? 0 : last_tap + along->tap_step - across->tap_step;
  f->runs = p->runs;
  f->run_bytes = p->run_bytes;
  f->last_run = (uintptr_t)f->room + (p->runs - 1) * p->run_bytes;
  f->taps = p->taps;
  f->first_taps = (along->taps - 1) % p->taps + 1;
  f->run_loop = 4 * (along->stride - 1) + p->run_bytes / 8 - 2;

  const uint32_t width = inputs_for(along, p->along.count), pitch = (width + 1) / 2 * 4;
  const uint32_t height = inputs_for(across, p->across.count);
  const uint32_t distance = is_long ? 2 * LONG_RUN : pitch, block_bytes = 2 * BLOCK * along->stride;
  uint32_t *const plane = f->room + p->runs * p->run_bytes / 4;
  f->blocks = (p->along.count + BLOCK - 1) / BLOCK;
  f->skipped = f->blocks * BLOCK - p->along.count;
  const uint32_t lead = 2 * f->skipped * along->stride, origin = (uintptr_t)plane + lead % 4;
  f->window = origin - lead;
  f->walk = (p->runs - 1) << 16 | distance;
  f->block_skip = block_bytes - p->runs * distance;
  f->window_skip = across->stride * pitch - f->blocks * block_bytes;
  f->lines = p->across.count;
  f->output = (uintptr_t)job->output + p->along.first * along->output_step +
              p->across.first * across->output_step;
  f->output_step = along->dilation * along->output_step;
  f->output_skip = across->dilation * across->output_step - p->along.count * f->output_step;

  tfs_span xs, ys;
  find_inside(&p->along, &xs);
  find_inside(&p->across, &ys);
  fill(f->room, (uint32_t)(plane - f->room), 0);
  if (xs.count * ys.count < width * height)
    fill(plane, height * pitch / 4 + 1, both_halves(job->layer->input_zero_point));
  f->input = (uintptr_t)job->input + xs.position * along->input_step +
             ys.position * across->input_step;
  f->channel_step = job->channel_step;
  f->input_step = along->dilation * along->input_step;
  f->odd_step = xs.count % 2 * f->input_step;
  f->input_line = across->dilation * across->input_step;
  f->copy_end = origin + ys.first * pitch + 2 * (xs.first + xs.count);
  f->copy_first = 0 - 2 * xs.count;
  f->copy_lines = xs.count ? ys.count : 0;
  f->pitch = pitch;
  const uint32_t rounds = xs.count < 2 ? 0 : (xs.count / 2 - 1) / TFS_PLANE_PAIRS;
  f->first_pairs = xs.count / 2 - rounds * TFS_PLANE_PAIRS;
  f->copy_back = 0 - 4 * TFS_PLANE_PAIRS * (rounds + 1);
}

/* About the cycles of a row whose blocks lie along the first axis, in tens. */
static uint32_t effort(const tfs_axis *along, const tfs_axis *across) {
  const uint32_t blocks = across->outputs * ((along->outputs + BLOCK - 1) / BLOCK);
  return blocks * (across->taps * (along->taps / 2 + 2) + 7);
}

int tfs_dsp_depthwise_plane(const tfs_depthwise_job *job) {
  tfs_axis y, x;
  tfs_open_axes(job, &y, &x);
  const int downwards =
      y.taps > TFS_PLANE_TAPS || (x.taps <= TFS_PLANE_TAPS && effort(&y, &x) < effort(&x, &y));
  const tfs_axis *along = downwards ? &y : &x, *across = downwards ? &x : &y;
  patch p = {{along, 0, 0, 0}, {across, 0, 0, 0}, job->count, across->taps, along->taps, 0};
  if (p.taps > TFS_PLANE_TAPS) p.runs = (p.taps + LONG_RUN - 1) / LONG_RUN, p.taps = LONG_RUN;
  p.run_bytes = 8 * (p.taps < 2 ? 2 : p.taps / 2 + 1);

  /* A patch is as wide as it can be with a few lines, and then as tall. */
  const uint32_t room = (TFS_PLANE_BYTES - p.runs * p.run_bytes) / 4 - 1; /* in words */
  const uint32_t lines = inputs_for(across, tfs_min(across->outputs, USUAL_LINES));
  uint32_t length = outputs_for(along, room / lines * 2);
  if (length < along->outputs) length = length < BLOCK ? BLOCK : length / BLOCK * BLOCK;
  p.along.most = tfs_min(length, along->outputs);
  p.across.most = outputs_for(across, room / ((inputs_for(along, p.along.most) + 1) / 2));
  advance(&p.along);
  advance(&p.across);
  if (p.along.count < along->outputs || p.across.count < across->outputs)
    p.rows = tfs_min(p.rows, job->together);
  do {
    do tfs_dsp_plane_patch(job, &p);
    while (advance(&p.along));
  } while (advance(&p.across));
  return (int)p.rows;
}

#endif

enum { QUAD = 4 };

#if TFS_DSP_ONE_WINDOW

typedef struct {
  TFS_WINDOW_FRAME(TFS_FIELD)
} window_frame;

void tfs_dsp_plan_window(window_frame *f, const tfs_depthwise_job *job);

void tfs_dsp_plan_window(window_frame *f, const tfs_depthwise_job *job) {
  TFS_SET_ROWS(f, job, job->count, QUAD, 0);
  f->input = (uintptr_t)job->input;
  f->output = (uintptr_t)job->output;
  f->step = job->tap_stride;
  f->last_tap = (job->layer->columns - 1) * job->tap_stride;
}

#endif
#if TFS_DSP_QUADS

typedef struct {
  TFS_QUADS_FRAME(TFS_FIELD)
} quads_frame;

typedef struct {
  TFS_QUADS_PIXEL(TFS_FIELD)
} quads_pixel;

typedef struct {
  uint32_t quads, input_step, tap_step, is_padded;
  quads_pixel *end, pixels[TFS_QUAD_PIXELS];
} quads_patch;

void tfs_dsp_quads_patch(const tfs_depthwise_job *job, const quads_patch *p);
void tfs_dsp_plan_quads(quads_frame *f, const tfs_depthwise_job *job, const quads_patch *p);

void tfs_dsp_plan_quads(quads_frame *f, const tfs_depthwise_job *job, const quads_patch *p) {
  f->last = job->count - QUAD;
  TFS_SET_ROWS(f, job, job->direction < 0 ? f->last : 0, (uint32_t)job->direction * QUAD, p->quads);
  f->tap_stride = job->tap_stride;
  f->taps = job->layer->columns;
  f->offsets = p->is_padded ? both_halves(-job->layer->input_zero_point) : 0;
  f->input = (uintptr_t)job->input;
  f->output = (uintptr_t)job->output;
  f->input_step = p->input_step;
  f->tap_step = p->tap_step;
  f->pixels = (uintptr_t)p->pixels;
  f->pixels_end = (uintptr_t)p->end;
}

int tfs_dsp_depthwise_quads(const tfs_depthwise_job *job) {
  const tfs_layer *layer = job->layer;
  tfs_axis y, x;
  tfs_open_axes(job, &y, &x);
  const int downwards = y.taps > x.taps;
  const uint32_t line_step = downwards ? x.dilation * x.input_step : y.dilation * y.input_step;
  const uint32_t line_taps = downwards ? x.tap_step : y.tap_step;
  /* The last quad steps back over rows that are done, unless their input has gone. */
  uint32_t rows = y.outputs * x.outputs > TFS_QUAD_PIXELS ? tfs_min(job->count, job->together)
                                                          : job->count;
  if (rows > job->together) rows -= rows % QUAD;
  if (rows < QUAD) return 0;
  quads_patch p;
  p.quads = (rows + QUAD - 1) / QUAD;
  p.input_step = downwards ? y.dilation * y.input_step : x.dilation * x.input_step;
  p.tap_step = downwards ? y.tap_step : x.tap_step;
  p.end = p.pixels, p.is_padded = 0;
  uint32_t to = 0, left = y.outputs * x.outputs;
  for (uint32_t line = 0; left; ++line) {
    const tfs_span ys = tfs_inside_y(layer, line);
    for (uint32_t column = 0; column < x.outputs; ++column, to += x.output_step) {
      const tfs_span xs = tfs_inside_x(layer, column);
      const uint32_t taps = downwards ? ys.count : xs.count, runs = downwards ? xs.count : ys.count;
      const uint32_t early = taps % 2, walked = taps + early;
      quads_pixel *const pixel = p.end++;
      pixel->to = to;
      pixel->counts = taps ? (taps - 1) << 8 | runs : 0;
      pixel->from = ys.position * y.input_step + xs.position * x.input_step - early * p.input_step;
      pixel->taps_from = ys.first * y.tap_step + xs.first * x.tap_step - early * p.tap_step;
      pixel->run_skip = line_step - walked * p.input_step;
      pixel->taps_skip = line_taps - walked * p.tap_step;
      p.is_padded |= taps * runs - layer->columns;
      if (--left && p.end < p.pixels + TFS_QUAD_PIXELS) continue;
      tfs_dsp_quads_patch(job, &p);
      p.end = p.pixels, p.is_padded = 0;
    }
  }
  return (int)rows;
}

#endif
#endif
