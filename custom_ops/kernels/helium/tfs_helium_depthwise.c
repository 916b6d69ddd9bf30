/* Lays a depthwise job out for the Helium loop. */
#include "tfs_helium_depthwise.h"

#if TFS_HELIUM_DEPTHWISE

enum { LANES = 16 };

typedef struct {
  TFS_VECTORS_SEGMENT(TFS_FIELD)
} segment;

typedef struct {
  TFS_VECTORS_FRAME(TFS_FIELD)
  segment segments[TFS_VECTORS_SEGMENTS];
} frame;

/* Labels in the loop. The first of each set sums whole vectors whose runs lie inside the image, the
 * next those with idle lanes, and the last any. */
typedef void routine(void);
routine tfs_helium_threes, tfs_helium_partial_threes, tfs_helium_edge_threes;
routine tfs_helium_fives, tfs_helium_taps, tfs_helium_edge_taps;

void tfs_helium_depthwise_rows(const tfs_depthwise_job *job, uint32_t table_bytes);
void tfs_helium_plan_depthwise(frame *f, const tfs_depthwise_job *job);

/* A window that starts before this position ends inside the image. */
static int32_t room_of(const tfs_axis *a) {
  return (int32_t)(a->size - (a->taps - 1) * a->dilation);
}

/* How many of an axis's windows start before `position`. */
static uint32_t windows_before(const tfs_axis *a, int32_t position) {
  if (position <= a->start) return 0;
  return tfs_min(((uint32_t)(position - a->start) + a->stride - 1) / a->stride, a->outputs);
}

/* Whether the pixels along an axis lie end to end, so that a vector can hold several. */
static int is_packed(const tfs_axis *a, uint32_t width) {
  return width <= LANES / 2 && a->stride == 1 && a->input_step == width && a->output_step == width;
}

TFS_OUT_OF_LINE static void set_axes(frame *f, const tfs_axis *along, const tfs_axis *across) {
  f->runs = across->taps;
  f->taps = along->taps;
  f->tap_step = along->tap_step;
  f->run_taps = across->tap_step;
  f->input_step = along->dilation * along->input_step;
  f->run_step = across->dilation * across->input_step;
  f->input_across = across->input_step;
  f->line_bytes = along->size * along->input_step;
  f->line_start = (uint32_t)along->start * along->input_step;
  f->output_line = across->output_step;
  f->lines = across->outputs;
  f->position = (uint32_t)across->start;
  f->stride = across->stride;
  f->dilation = across->dilation;
  f->size = across->size;
  f->whole_lines = room_of(across) < 0 ? 0 : (uint32_t)room_of(across);
}

/* Cuts a line into the windows that overhang its start, those inside, and those beyond its end. */
TFS_OUT_OF_LINE static void set_segments(frame *f, const tfs_axis *along) {
  const uint32_t width = f->width, most = is_packed(along, width) ? LANES / width : 1;
  routine *edge = tfs_helium_edge_threes;
  routine *middle = width == LANES ? tfs_helium_threes : tfs_helium_partial_threes;
#if TFS_HELIUM_ANY_RUNS
  if (along->taps != 3) {
    edge = tfs_helium_edge_taps;
    middle = width < LANES ? edge : along->taps == 5 ? tfs_helium_fives : tfs_helium_taps;
  }
#endif
  const uint32_t first = windows_before(along, 0), end = windows_before(along, room_of(along));
  segment *s = f->segments;
  for (uint32_t done = 0; done < along->outputs; ++s) {
    const int inside = done >= first && done < end;
    const uint32_t left = (inside ? end : done < first ? first : along->outputs) - done;
    const uint32_t pixels = inside ? tfs_min(left, most) : 1;
    s->count = left / pixels;
    s->routine = (uintptr_t)(inside ? middle : edge);
    s->lanes = (1u << pixels * width) - 1;
    s->advance = pixels * along->stride * along->input_step;
    s->output_advance = pixels * along->output_step;
    done += s->count * pixels;
  }
  f->segments_end = (uintptr_t)s;
}

void tfs_helium_plan_depthwise(frame *f, const tfs_depthwise_job *job) {
  const uint32_t width = f->width = tfs_min(tfs_min(job->count, job->together), LANES);
  f->last = job->count - width;
  TFS_SET_ROWS(f, job, job->direction < 0 ? f->last : 0, (uint32_t)job->direction * width,
               (job->count + width - 1) / width);
  if (!job->layer->wide_rows) f->biases = 0;
  f->input = (uintptr_t)job->input;
  f->input_zero_point = (uint32_t)job->layer->input_zero_point;
  tfs_axis axes[2], *along = axes + 1, *across = axes;
  tfs_open_axes(job, across, along);
  f->output = (uintptr_t)job->output + job->top * across->output_step;
  if (across->taps == along->taps ? across->outputs > along->outputs && !is_packed(along, width)
                                  : across->taps > along->taps)
    along = axes, across = axes + 1;
  set_axes(f, along, across);
  set_segments(f, along);
}

int tfs_helium_depthwise(const tfs_depthwise_job *job) {
  tfs_helium_depthwise_rows(job, LANES * job->layer->columns);
  return (int)job->count;
}

#endif
