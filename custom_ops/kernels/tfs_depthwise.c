/* The depthwise driver. tflm_sparse/targets/costs/layers/depthwise.py counts its work. */
#include <string.h>

#include "tfs_drivers.h"

#if TFS_WITH(DEPTHWISE)

enum { STORED_TOGETHER = 8 };

/* The sum of the window that starts at `top` and `left`. Padding reads as the zero point. */
static tfs_sum window_sum(const tfs_depthwise_job *job, uint32_t top, uint32_t left) {
  const tfs_layer *layer = job->layer;
  const void *const input = job->input, *const weights = job->weights;
  tfs_sum sum = {0};
  uint32_t wrapping = 0;
  size_t tap = 0;
  for (uint32_t ky = layer->kernel_h, y = top; ky; --ky, y += layer->dilation_y) {
    const uint32_t width = y < layer->input_h ? layer->input_w : 0;
    for (uint32_t kx = layer->kernel_w, x = left; kx; --kx, x += layer->dilation_x) {
      const size_t at = (y * width + x) * layer->channels;
      if (tfs_is_int8(layer))
        wrapping += (uint32_t)((x < width ? (int8_t)job->input[at] : layer->input_zero_point) *
                               (int8_t)job->weights[tap]);
      else if (x < width && tfs_is_float(layer))
        sum.f += ((const float *)input)[at] * ((const float *)weights)[tap];
      else if (x < width)
        sum.i += ((const int16_t *)input)[at] * (int8_t)job->weights[tap];
      tap += job->tap_stride;
    }
  }
  if (tfs_is_int8(layer)) sum.i = wrapping;
  return sum;
}

/* Computes one row of any type, wide or not. */
static int general_row(const tfs_depthwise_job *job) {
  const tfs_layer *layer = job->layer;
  const size_t stride = job->output_step * tfs_element_bytes(layer);
  const uint32_t width = layer->output_w, end = job->bottom * width;
  tfs_sum sums[STORED_TOGETHER];
  for (uint32_t pixel = job->top * width, count = 0; pixel < end;) {
    sums[count++] = window_sum(job, pixel / width * layer->stride_y - layer->pad_top,
                               pixel % width * layer->stride_x - layer->pad_left);
    if (++pixel < end && count < STORED_TOGETHER) continue;
    tfs_store(layer, job->row, sums, count, job->output + (pixel - count) * stride, stride);
    count = 0;
  }
  return 1;
}

/* The traits that some loop of the build has. Code for the others folds away. */
enum {
  BUILT = 0
#define TFS_DEPTHWISE(TYPE, SWITCH, function, traits, ...) \
  | (TFS_WITH(TYPE) && TFS_WITH(SWITCH) ? (traits) : 0)
#include "tfs_loops.def"
};

/* The first loop that counts, or NULL. */
static tfs_depthwise_loop *choose_loop(const tfs_layer *l, uint32_t *its_traits) {
#define TFS_DEPTHWISE(TYPE, SWITCH, function, traits, limits, files) \
  TFS_IF_COUNTS(TYPE, SWITCH, limits, return *its_traits = (traits), function;)
#include "tfs_loops.def"
  (void)l;
  *its_traits = 0;
  return NULL;
}

/* How many of `count` rows, from job->row on in its direction, a loop with these traits takes. */
TFS_OUT_OF_LINE static uint32_t taken_rows(const tfs_depthwise_job *job, uint32_t count,
                                      uint32_t traits) {
  const tfs_layer *layer = job->layer;
  uint32_t row = job->row, taken = 0;
  for (; taken < count; ++taken, row += (uint32_t)job->direction) {
    if (!(*tfs_scaler(layer, row) & TFS_WIDE)) continue;
    const tfs_scale scale = tfs_row_scale(layer, row);
    if (scale.exponent < 0 || !scale.multiplier
            ? !(BUILT & traits & TFS_TAKES_FRACTIONS)
            : !(BUILT & traits & TFS_TAKES_SMALL_GAINS && tfs_is_small_gain(layer, scale)))
      break;
  }
  return taken;
}

/* Runs the job over every image, `patch` lines at a time, and returns what the loop does. */
TFS_OUT_OF_LINE static uint32_t run_patches(tfs_depthwise_job *job, tfs_depthwise_loop *loop,
                                            uint32_t patch) {
  const tfs_layer *layer = job->layer;
  const uint32_t element = tfs_element_bytes(layer);
  job->top = 0;
  for (uint32_t batches = layer->batches;;) {
    job->bottom = tfs_min(job->top + patch, layer->output_h);
    const int done = loop(job);
    job->top = job->bottom;
    if (done && job->top < layer->output_h) continue;
    if (!done || !--batches) return (uint32_t)done;
    job->top = 0;
    job->input += layer->channels * element * layer->input_h * layer->input_w;
    job->output += job->output_step * element * layer->output_h * layer->output_w;
  }
}

/* Computes the rows of a job that lacks its input and its lines, in as few parts as it can. */
TFS_OUT_OF_LINE static void run_rows(tfs_depthwise_job *job) {
  const tfs_layer *layer = job->layer;
  uint32_t traits, patch = layer->output_h;
  tfs_depthwise_loop *const tuned = choose_loop(layer, &traits);
  traits &= BUILT;
  if (layer->pixels > TFS_PATCH_PIXELS && !(traits & TFS_WHOLE_IMAGES))
    patch = (TFS_PATCH_PIXELS + layer->output_w - 1u) / layer->output_w;
  const uint32_t first = job->row, total = job->count;
  const int in_one = patch >= layer->output_h && layer->batches == 1;
  const uint32_t most = traits & TFS_ORDERLY && in_one ? total : job->together;
  uint8_t *const output = job->output;
  const uint8_t *const weights = job->weights;
  job->channel_step = layer->rows == layer->channels;
  tfs_depthwise_loop *loop = tuned;
  for (uint32_t left = total; left;) {
    uint32_t count = tfs_min(left, most);
    uint32_t channel = job->row = first + (job->direction < 0 ? left - 1 : total - left);
    if (!job->channel_step) {
      const uint32_t multiplier = layer->rows / layer->channels;
      channel /= multiplier;
      count = tfs_min(count, (channel + 1) * multiplier - job->row);
    }
    if (layer->wide_rows && loop && !(traits & TFS_TAKES_ALL))
      count = taken_rows(job, count, traits);
    if (!count && !(traits & TFS_TRIES_WIDE)) loop = NULL;
    if (!count || !loop) count = 1;
    if (job->direction < 0) channel = job->row -= count - 1;
    job->count = count;
    job->input = layer->input + channel * tfs_element_bytes(layer);
    job->output = output + (job->row - first) * tfs_element_bytes(layer);
    job->weights = weights + (job->row - first) * tfs_weight_bytes(layer);
    const uint32_t done = run_patches(job, loop ? loop : general_row, patch);
    left -= traits & TFS_ORDERLY ? done : done * count;
    loop = done ? tuned : NULL;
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

/* Does run_rows() for a job that lacks its weights too, which are decoded a few rows at a time. */
TFS_OUT_OF_LINE static void run_sparse(tfs_depthwise_job *job) {
  const tfs_layer *layer = job->layer;
  const uint32_t most = expanded_rows(layer), first = job->row, end = first + job->count;
  uint8_t *const output = job->output;
  tfs_cursor cursor;
  expanded weights;
  tfs_open(&cursor, layer, tfs_stream(layer), 0);
  while (cursor.row < first) expand(&cursor, 1, &weights);
  while (cursor.row < end) {
    job->row = cursor.row;
    job->tap_stride = job->count = tfs_min(end - job->row, most);
    job->output = output + (job->row - first) * tfs_element_bytes(layer);
    job->weights = (const uint8_t *)&weights;
    expand(&cursor, job->count, &weights);
    run_rows(job);
  }
}

static int is_sparse(const tfs_layer *layer) {
  return TFS_WITH(DEPTHWISE_SPARSE) && layer->scheme != TFS_TAPS;
}

/* Copies `pixels` runs of `bytes`, a multiple of 4, that lie end to end at an aligned address. */
static void scatter(uint8_t *to, uint32_t step, const uint8_t *from, uint32_t bytes,
                    uint32_t pixels) {
  do {
    const uint8_t *const end = from + bytes;
    do memcpy(to, from, 4), to += 4;
    while ((from += 4) != end);
    to += step - bytes;
  } while (--pixels);
}

/* The output may lie a few channels before or after the input. The channels that would land on
 * another pixel's input then wait in scratch, and each of the others lands on a spent one. */
int tfs_run_depthwise(const tfs_layer *layer) {
  if (layer->scheme != TFS_TAPS && !(is_sparse(layer) && expanded_rows(layer))) return 0;
  const uint32_t element = tfs_element_bytes(layer), rows = layer->rows;
  const uintptr_t input = (uintptr_t)layer->input, output = (uintptr_t)layer->output;
  const uintptr_t shift = output < input ? input - output : output - input;
  const int in_place = shift - 1 < rows * element - 1 && !(shift % (4 * element)) &&
                       rows == layer->channels && shift * layer->pixels <= layer->scratch_bytes;
  tfs_depthwise_job job;
  job.layer = layer;
  job.direction = in_place && output > input ? -1 : 1;
  job.together = in_place ? (uint32_t)shift / element : rows;
  for (uint32_t left = rows; left;) {
    const int waits = in_place && left == rows;
    /* Sparse weights decode upwards only. */
    job.count = waits || is_sparse(layer) ? tfs_min(left, job.together) : left;
    job.row = job.direction < 0 ? left - job.count : rows - left;
    job.output = waits ? layer->scratch : layer->output + job.row * element;
    job.output_step = waits ? job.count : rows;
    job.weights = tfs_stream(layer) + job.row * tfs_weight_bytes(layer);
    job.tap_stride = rows;
    left -= job.count;
    if (is_sparse(layer))
      run_sparse(&job);
    else
      run_rows(&job);
  }
  if (in_place)
    scatter(layer->output + (job.direction < 0 ? rows * element - shift : 0), rows * element,
            layer->scratch, (uint32_t)shift, layer->pixels);
  if (tfs_has_narrow_range(layer)) tfs_clamp(layer, (int8_t *)layer->output);
  return 1;
}

#endif
