/* The depthwise driver. tflm_sparse/targets/costs/layers/depthwise.py counts its work. */
#include <string.h>

#include "tfs_drivers.h"

#if TFS_WITH(DEPTHWISE)

enum { STORED_TOGETHER = 8 };

/* Adds `count` taps of one kernel line. Steps are in elements. */
static inline void add_taps(const tfs_layer *layer, tfs_sum *sum, const uint8_t *input,
                            size_t input_step, const uint8_t *weights, size_t weight_step,
                            uint32_t count) {
  if (tfs_is_float(layer)) {
    for (size_t i = 0; i < count; ++i)
      sum->f += ((const float *)(const void *)input)[i * input_step] *
                ((const float *)(const void *)weights)[i * weight_step];
  } else if (tfs_is_int16(layer)) {
    for (size_t i = 0; i < count; ++i)
      sum->i += ((const int16_t *)(const void *)input)[i * input_step] *
                (int8_t)weights[i * weight_step];
  } else {
    for (size_t i = 0; i < count; ++i)
      sum->i += ((int8_t)input[i * input_step] - layer->input_zero_point) *
                (int8_t)weights[i * weight_step];
  }
}

static tfs_sum window_sum(const tfs_depthwise_job *job, tfs_span ys, tfs_span xs, tfs_sum sum) {
  const tfs_layer *layer = job->layer;
  const size_t pixel_bytes = layer->channels * tfs_element_bytes(layer);
  const size_t tap_bytes = job->tap_stride * tfs_weight_bytes(layer);
  size_t input = (ys.position * layer->input_w + xs.position) * pixel_bytes;
  size_t weights = (ys.first * layer->kernel_w + xs.first) * tap_bytes;
  for (uint32_t left = xs.count ? ys.count : 0; left; --left) {
    add_taps(layer, &sum, job->input + input, layer->dilation_x * layer->channels,
             job->weights + weights, job->tap_stride, xs.count);
    input += pixel_bytes * layer->input_w * layer->dilation_y;
    weights += tap_bytes * layer->kernel_w;
  }
  return sum;
}

/* One row of any type, wide or not. */
TFS_OUT_OF_LINE static void general_row(const tfs_depthwise_job *job) {
  const tfs_layer *layer = job->layer;
  const size_t stride = job->output_step * tfs_element_bytes(layer);
  const tfs_sum start = {tfs_is_int8(layer) ? tfs_unfolding(job, 0) : 0};
  for (uint32_t y = job->top; y < job->bottom; ++y) {
    const tfs_span ys = tfs_inside_y(layer, y);
    for (uint32_t x = 0; x < layer->output_w; x += STORED_TOGETHER) {
      const uint32_t count = tfs_min(layer->output_w - x, STORED_TOGETHER);
      tfs_sum sums[STORED_TOGETHER];
      for (uint32_t i = 0; i < count; ++i)
        sums[i] = window_sum(job, ys, tfs_inside_x(layer, x + i), start);
      tfs_store(layer, job->row, sums, count,
                job->output + (y * layer->output_w + x) * stride, stride);
    }
  }
}

/* The first loop that counts, and the first that tries wide rows. Either may be NULL. */
typedef struct {
  tfs_depthwise_loop *usual, *wide;
  int spans_wide;
} loops;

static loops choose_loops(const tfs_layer *l) {
  loops chosen = {NULL, NULL, 0};
#define TFS_DEPTHWISE(TYPE, SWITCH, function, traits, limits, files)                           \
  TFS_IF_COUNTS(TYPE, SWITCH, limits, {                                                        \
    if (!chosen.usual) chosen.usual = function, chosen.spans_wide = (traits) & TFS_SPANS_WIDE; \
    if (!chosen.wide && (traits) & TFS_TRIES_WIDE) chosen.wide = function;                     \
  })
#include "tfs_loops.def"
  (void)l;
  return chosen;
}

/* Computes rows from job->row to `end`, in runs that a tuned loop can take together. `input` is
 * channel 0's, and `output` the first row's. */
static void run_patch(tfs_depthwise_job *job, const loops *chosen, uint32_t end,
                      const uint8_t *input, uint8_t *output) {
  const tfs_layer *layer = job->layer;
  const tfs_wide_row *wide = tfs_wide_rows(layer), *last = wide + layer->wide_rows;
  const uint32_t multiplier = layer->rows / layer->channels, element = tfs_element_bytes(layer);
  job->channel_step = multiplier == 1;
  job->output = output;
  for (uint32_t covered = 0; job->row < end; job->row += job->count) {
    const uint32_t channel = job->row / multiplier;
    while (wide < last && wide->row < job->row) ++wide;
    const uint32_t until_wide = (wide < last ? wide->row : end) - job->row;
    job->count = (job->channel_step ? end : tfs_min(end, (channel + 1) * multiplier)) - job->row;
    job->input = input + channel * element;
    if (chosen->spans_wide && job->row >= covered) {
      chosen->usual(job);
      covered = job->row + job->count;
    }
    job->count = until_wide ? tfs_min(job->count, until_wide) : 1;
    tfs_depthwise_loop *const loop = until_wide ? chosen->usual : chosen->wide;
    if (!(until_wide && job->row < covered) && !(loop && loop(job))) {
      job->count = 1;
      general_row(job);
    }
    job->weights += job->count * tfs_weight_bytes(layer);
    job->output += job->count * element;
  }
}

/* Some rows over every image, and where their outputs go. */
typedef struct {
  uint32_t row, count;
  uint8_t *output;      /* of the first row */
  uint32_t output_step; /* in elements, from one pixel to the next */
} slice;

/* Computes a slice whose weights lie tap by tap, `tap_stride` apart. */
static void run_rows(const tfs_layer *layer, const slice *rows, const uint8_t *weights,
                     uint32_t tap_stride) {
  const uint32_t element = tfs_element_bytes(layer);
  const uint32_t patch = (TFS_PATCH_PIXELS + layer->output_w - 1u) / layer->output_w;
  const uint8_t *input = layer->input;
  uint8_t *output = rows->output;
  const loops chosen = choose_loops(layer);
  tfs_depthwise_job job;
  job.layer = layer;
  job.tap_stride = tap_stride;
  job.output_step = rows->output_step;
  for (uint32_t batch = 0; batch < layer->batches; ++batch) {
    for (job.top = 0; job.top < layer->output_h; job.top = job.bottom) {
      job.bottom = tfs_min(job.top + patch, layer->output_h);
      job.row = rows->row;
      job.weights = weights;
      run_patch(&job, &chosen, rows->row + rows->count, input, output);
    }
    input += layer->channels * element * layer->input_h * layer->input_w;
    output += rows->output_step * element * layer->output_h * layer->output_w;
  }
}

typedef union {
  int8_t i[TFS_EXPANDED_BYTES];
  float f[TFS_EXPANDED_BYTES / 4];
} expanded;

/* Decodes the cursor's next `count` rows. Entries are added, since padding may repeat a column. */
TFS_OUT_OF_LINE static void expand(tfs_cursor *cursor, uint32_t count, expanded *weights) {
  const uint32_t first = cursor->row;
  memset(weights, 0, count * cursor->columns * tfs_weight_bytes(cursor->layer));
  while (cursor->row < first + count) {
    const uint32_t row = cursor->row - first;
    tfs_entries entries;
    tfs_decode(cursor, &entries);
    for (const tfs_entry *e = entries.entry; e < entries.entry + entries.count; ++e) {
      const uint32_t at = e->column * count + row;
      if (tfs_is_float(cursor->layer))
        weights->f[at] += tfs_as_float(e->weight);
      else
        weights->i[at] = (int8_t)(weights->i[at] + e->weight);
    }
  }
}

/* How many rows' weights fit the stack at once. */
static uint32_t expanded_rows(const tfs_layer *layer) {
  const uint32_t rows = TFS_EXPANDED_BYTES / (layer->columns * tfs_weight_bytes(layer));
  return rows > 4 ? rows / 4 * 4 : rows;
}

TFS_OUT_OF_LINE static void run_sparse(const tfs_layer *layer, const slice *rows) {
  const uint32_t together = expanded_rows(layer), end = rows->row + rows->count;
  slice part = *rows;
  tfs_cursor cursor;
  expanded weights;
  tfs_open(&cursor, layer, tfs_stream(layer), 0);
  while (cursor.row < rows->row) expand(&cursor, 1, &weights);
  for (; part.row < end; part.row += part.count) {
    part.count = tfs_min(end - part.row, together);
    expand(&cursor, part.count, &weights);
    run_rows(layer, &part, (const uint8_t *)&weights, part.count);
    part.output += part.count * tfs_element_bytes(layer);
  }
}

static void run_slice(const tfs_layer *layer, const slice *rows) {
  if (TFS_WITH(DEPTHWISE_SPARSE) && layer->scheme != TFS_TAPS)
    run_sparse(layer, rows);
  else
    run_rows(layer, rows, tfs_stream(layer) + rows->row * tfs_weight_bytes(layer), layer->rows);
}

/* Copies `pixels` runs of `bytes`, a multiple of 4, that lie end to end at an aligned address. */
static void scatter(uint8_t *to, uint32_t step, const uint8_t *from, uint32_t bytes,
                    uint32_t pixels) {
  for (; pixels; --pixels, to += step - bytes)
    for (const uint8_t *end = from + bytes; from != end; from += 4, to += 4) memcpy(to, from, 4);
}

/* Runs a layer whose output lies a few channels before or after its input, that many channels at a
 * time. The first of them wait in scratch, and each later slice lands on the spent input of the one
 * before. Returns 0, with nothing done, for any other call. */
static int run_in_place(const tfs_layer *layer) {
  const uint32_t element = tfs_element_bytes(layer), rows = layer->rows;
  const uintptr_t input = (uintptr_t)layer->input, output = (uintptr_t)layer->output;
  const uintptr_t shift = output < input ? input - output : output - input;
  if (!shift || shift >= rows * element || shift % (4 * element) || rows != layer->channels ||
      shift * layer->pixels > layer->scratch_bytes)
    return 0;
  const uint32_t most = (uint32_t)shift / element;
  slice part = {0, 0, layer->scratch, most};
  for (uint32_t done = 0; done < rows; done += part.count) {
    part.count = tfs_min(rows - done, most);
    part.row = output < input ? done : rows - done - part.count;
    if (done) part.output = layer->output + part.row * element, part.output_step = rows;
    run_slice(layer, &part);
  }
  scatter(layer->output + (output < input ? 0 : rows - most) * element, rows * element,
          layer->scratch, (uint32_t)shift, layer->pixels);
  return 1;
}

int tfs_run_depthwise(const tfs_layer *layer) {
  const slice all = {0, layer->rows, layer->output, layer->rows};
  if (layer->scheme != TFS_TAPS && !(TFS_WITH(DEPTHWISE_SPARSE) && expanded_rows(layer))) return 0;
  if (!run_in_place(layer)) run_slice(layer, &all);
  if (tfs_has_narrow_range(layer)) tfs_clamp(layer, (int8_t *)layer->output);
  return 1;
}

#endif
