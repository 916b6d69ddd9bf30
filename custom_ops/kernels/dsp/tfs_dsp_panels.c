/* The panel driver, for int8 layers with few zeros. tfs_dsp_panels.h explains its words, and
 * tflm_sparse/targets/loops/panels.py predicts what it does.
 *
 * The scratch holds weights, spread into panels of four rows, and a tile of strips. In a strip,
 * three pixels step along the image's longer axis together. They lie on three lines, or else in the
 * thirds of one. Columns go by the tap along that axis first, so that neighbouring steps' windows
 * overlap in the tile, and each input is spread once. If all the panels fit they are spread once
 * too, and otherwise one at a time for each tile. A bitmap's rows are first made dense, at the
 * start of the scratch.
 */
#include "tfs_dsp_panels.h"

#include "../portable/tfs_portable.h"
#include "../tfs_bitmap.h"
#include "../tfs_drivers.h"

#if TFS_DSP_PANELS && !TFS_HELIUM && TFS_WITH(INT8)

enum { PANEL_ROWS = 4, LANES = 3 };

typedef struct {
  uint32_t inputs, outputs, taps, stride, dilation, pad;
  uint32_t input_step, output_step, weight_step; /* bytes from one place to the next */
} axis;

typedef struct {
  const tfs_layer *layer;
  axis along, across;
  int has_windows;
  uint32_t hop;         /* inputs from one place in a strip to the next */
  uint32_t advance;     /* places from one step to the next */
  uint32_t place_bytes; /* a place's size in the tile or a panel */
  uint32_t seeded;      /* what the loop starts a row's sums from, over all its stretches */
  const uint8_t *next_panel, *last_panel; /* where they start in a bitmap */
  uint8_t *panels;
  tfs_panel_job job;
  tfs_spread_job spread;
  /* The inputs at which the three pixels' windows start, which wrap around if they are negative. */
  uint32_t xs[LANES], ys[LANES];
} walk;

static inline int is_nibble_bitmap(const tfs_layer *l) {
  return TFS_WITH(NIBBLE_BITMAP_PANELS) && l->scheme == TFS_NIBBLE_BITMAP;
}

/* Returns 0 for one line of pointwise pixels. */
static inline int has_windows(const walk *w) { return TFS_WITH(WINDOWS) && w->has_windows; }

static inline int is_bitmap(const tfs_layer *l) {
  return (TFS_WITH(BITMAP_PANELS) && l->scheme == TFS_BITMAP) || is_nibble_bitmap(l);
}

TFS_OUT_OF_LINE static void write_wide_scale(const walk *w, uint32_t word, tfs_panel_scale *to,
                                             tfs_panel_end *end) {
  const tfs_scale scale = tfs_row_scale(w->layer, tfs_wide_rows(w->layer)[word >> 8].row);
  to->bias = (uint32_t)scale.bias - w->seeded;
  to->multiplier = (uint32_t)scale.multiplier << 1;
  to->scale = (uint32_t)(scale.multiplier != 0) << (scale.exponent & 31);
  if (scale.multiplier && scale.exponent > -2)
    to->scale = (uint32_t)(-2 - scale.exponent), end->finish = PANEL_GENERAL;
}

TFS_OUT_OF_LINE static void write_ends(const walk *w, uint32_t row, uint32_t count, uint8_t *at) {
  const tfs_layer *l = w->layer;
  const uint32_t *scaler = tfs_scaler(l, row), shared = tfs_shared_multiplier(l);
  const uint32_t rows = tfs_min(l->rows, PANEL_ROWS), words = tfs_scaler_words(l);
  for (const uint32_t seeded = w->seeded; count; --count, at += PANEL_END_BYTES) {
    tfs_panel_end *const end = (tfs_panel_end *)(void *)(at += w->job.row_bytes);
    end->finish = 0;
    for (tfs_panel_scale *to = end->rows; to != end->rows + rows; ++to, scaler += words) {
      const uint32_t word = scaler[0], own = scaler[1];
      *to = (tfs_panel_scale){(uint32_t)((int32_t)word >> 8) - seeded, shared ? shared : own,
                              1u << word % 32};
      if (__builtin_expect(word & TFS_WIDE, 0)) write_wide_scale(w, word, to, end);
    }
  }
}

/* Returns a panel's rows of a bitmap, made dense. Panels must come in order. */
TFS_OUT_OF_LINE static const uint8_t *expand(walk *w, uint32_t row) {
  const tfs_layer *l = w->layer;
  const uint32_t rows = tfs_min(l->rows, PANEL_ROWS), columns = l->columns;
  const uint8_t *at = !row ? tfs_stream(l) : row % PANEL_ROWS ? w->last_panel : w->next_panel;
  volatile uint32_t *word = (uint32_t *)(void *)l->scratch; /* as memset may go byte by byte */
  for (uint32_t left = columns; left; --left) *word++ = 0;
  for (uint32_t i = 0; i < rows; ++i) {
    if (row + i == l->rows - rows) w->last_panel = at;
    int8_t *const dense = (int8_t *)l->scratch + i * columns;
    at = !TFS_WITH(BITMAP_PANELS) || is_nibble_bitmap(l)
             ? tfs_expand_nibble_bitmap(at, columns, dense)
             : tfs_expand_bitmap(at, columns, dense);
  }
  w->next_panel = at;
  return l->scratch;
}

/* Does a job of dense rows for `count` panels of four-bit ones, from `row` on. */
static void spread_nibbles(const walk *w, const tfs_spread_job *job, uint32_t row, uint32_t count) {
  const uint32_t columns = w->layer->columns, bytes = (columns + 1) / 2;
  const uint32_t last = tfs_min(w->layer->rows, PANEL_ROWS) - 1, run = job->columns;
  const uint32_t offsets[] = {last ? bytes : 0, last / 2 * 2 * bytes, last * bytes};
  const uint32_t step = run < columns ? job->outer.from_step : run;
  const uint8_t *from = job->from + row * bytes;
  for (uint8_t *to = job->to; count; --count, from += PANEL_ROWS * bytes, to += PANEL_END_BYTES)
    for (uint32_t first = 0; first < step; first += run)
      for (uint32_t column = first; column < columns; column += step, to += run * COLUMN_BYTES)
        tfs_dsp_spread_nibbles((uint32_t *)(void *)to, from, offsets, column, run);
}

/* Spreads `count` panels, whose rows follow each other from `row` on. */
static void spread_panels(walk *w, uint32_t row, uint32_t count, uint8_t *to) {
  const tfs_layer *l = w->layer;
  const uint32_t last = tfs_min(l->rows, PANEL_ROWS) - 1, columns = l->columns, depth = l->channels;
  const uint32_t panel_bytes = w->job.row_bytes + PANEL_END_BYTES;
  tfs_spread_job job = {to,
                        tfs_stream(l),
                        columns,
                        {1, PANEL_ROWS * columns, panel_bytes},
                        {last ? columns : 0, last / 2 * 2 * columns, last * columns},
                        {1, w->across.weight_step, depth * COLUMN_BYTES}};
  write_ends(w, row, count, to);
  if (has_windows(w) && w->across.weight_step != depth && w->across.taps > 1) { /* the taps change their order */
    job.columns = depth, job.outer.count = w->across.taps;
    job.inner = (tfs_spread_steps){w->along.taps, w->along.weight_step, w->place_bytes};
  }
  if (TFS_WITH(NIBBLES_PANELS) && l->scheme == TFS_NIBBLES) {
    spread_nibbles(w, &job, row, count);
    return;
  }
  if (job.outer.count == 1 && !is_bitmap(l)) job.inner.count = count, count = 1;
  for (const uint8_t *const stream = job.from; count; --count, row += PANEL_ROWS) {
    job.from = is_bitmap(l) ? expand(w, row) : stream + row * columns;
    tfs_dsp_spread_rows(&job);
    job.to += panel_bytes;
  }
}

/* Spreads places `place` up to `end` of one tap across, where some pixel may read the padding. */
TFS_OUT_OF_LINE static void spread_edge(const walk *w, uint32_t tap, uint32_t place, uint32_t end,
                                        uint8_t *to) {
  const tfs_layer *l = w->layer;
  const uint32_t down = tap * w->across.dilation, depth = l->channels;
  for (to += tap * depth * COLUMN_BYTES; place < end; ++place) {
    const int8_t *from[LANES];
    uint32_t step[LANES], *word = (uint32_t *)(void *)(to + place * w->place_bytes);
    TFS_REPEAT(i, LANES) {
      const uint32_t x = w->xs[i] + place * w->hop, y = w->ys[i] + down;
      from[i] = &l->input_zero_point, step[i] = 0;
      if (x >= w->along.inputs || y >= w->across.inputs) continue;
      from[i] = (const int8_t *)l->input + y * w->across.input_step + x * w->along.input_step;
      step[i] = 1;
    }
    for (const uint32_t *const last = word + 2 * depth; word != last; word += 2) {
      const uint32_t a = (uint32_t)*from[0], b = (uint32_t)*from[1], c = (uint32_t)*from[2];
      word[0] = a + (b << FIELD_BITS), word[1] = b + (c << FIELD_BITS);
      TFS_REPEAT(i, LANES) from[i] += step[i];
    }
  }
}

/* How many of `most` places, `step` apart, lie within the first `inputs` inputs. */
TFS_INLINE uint32_t places_within(uint32_t inputs, uint32_t step, uint32_t most) {
  if ((int32_t)inputs <= 0) return 0;
  return inputs > (most - 1) * step ? most : (inputs - 1) / step + 1;
}

/* Spreads a strip's windows. The tuned loop takes the places and taps that meet no padding. */
static void spread_windows(walk *w, uint32_t steps, uint8_t *to) {
  const uint32_t places = (steps - 1) * w->advance + w->along.taps, taps = w->across.taps;
  const uint32_t depth = w->layer->channels, hop = w->hop, dilation = w->across.dilation;
  const uint32_t first = places_within(0 - w->xs[0], hop, places);
  const uint32_t end = places_within(w->along.inputs - w->xs[LANES - 1], hop, places);
  const uint32_t top = places_within(0 - w->ys[0], dilation, taps);
  uint32_t bottom = places_within(w->across.inputs - w->ys[LANES - 1], dilation, taps);
  if (first < end && top < bottom) {
    tfs_spread_job *const job = &w->spread;
    job->to = to + first * w->place_bytes + top * depth * COLUMN_BYTES;
    job->from = w->layer->input + (w->xs[0] + first * hop) * w->along.input_step +
                (w->ys[0] + top * dilation) * w->across.input_step;
    job->columns = depth, job->inner.count = end - first, job->outer.count = bottom - top;
    if (taps == 1 && job->inner.from_step == depth)
      job->columns *= end - first, job->inner.count = 1;
    tfs_dsp_spread_pixels(job);
    if (end - first == places && bottom - top == taps) return;
  } else {
    bottom = 0;
  }
  for (uint32_t tap = 0; tap < taps; ++tap) {
    const int is_begun = top <= tap && tap < bottom;
    if (!is_begun || first) spread_edge(w, tap, 0, is_begun ? first : places, to);
    if (is_begun && end < places) spread_edge(w, tap, end, places, to);
  }
}

static void spread_strip(walk *w, uint32_t steps, uint8_t *to) {
  if (has_windows(w)) {
    spread_windows(w, steps, to);
    return;
  }
  w->spread.to = to, w->spread.from = w->layer->input + w->xs[0] * w->along.input_step;
  w->spread.columns = steps * w->along.input_step;
  tfs_dsp_spread_pixels(&w->spread);
}

/* Puts the three pixels at the start of `line` and the next two, or of its thirds. Returns the
 * steps that they have to go. */
static uint32_t start_line(walk *w, uint32_t line, uint32_t are_apart, tfs_strip *strip) {
  const uint32_t width = w->along.outputs, steps = are_apart ? width : (width + LANES - 1) / LANES;
  w->xs[0] = 0 - w->along.pad, w->ys[0] = line * w->across.stride - w->across.pad;
  strip->output = w->layer->output + line * w->across.output_step;
  for (uint32_t i = 1; i < LANES; ++i) {
    const uint32_t x = tfs_min(i * steps, width - steps), y = i * are_apart;
    w->xs[i] = w->xs[0] + x * w->along.stride, w->ys[i] = w->ys[0] + y * w->across.stride;
    w->spread.offsets[i - 1] =
        x * w->along.stride * w->along.input_step + y * w->across.stride * w->across.input_step;
    strip->lane_offsets[i - 1] = x * w->along.output_step + y * w->across.output_step;
  }
  return steps;
}

/* Multiplies the tile's strips by every row. */
static void multiply(walk *w, const tfs_strip *strips, const tfs_strip *end) {
  const uint32_t rows = w->layer->rows;
  for (uint32_t row = 0; row < rows; row += w->job.rows) {
    if (w->job.rows < rows)
      spread_panels(w, w->job.row = tfs_min(row, rows - PANEL_ROWS), 1, w->panels);
    for (const tfs_strip *strip = strips; strip < end; ++strip)
      tfs_dsp_multiply_panels(strip, &w->job);
  }
}

static void begin(walk *w, const tfs_layer *l, uint32_t before) {
  const uint32_t depth = l->channels, rows = l->rows, stretch = l->block_columns * BODY_COLUMNS;
  const int goes_down = TFS_WITH(WINDOWS) && l->output_h > l->output_w;
  *(goes_down ? &w->across : &w->along) = (axis){
      l->input_w, l->output_w, l->kernel_w, l->stride_x, l->dilation_x, l->pad_left,
      depth,      rows,        depth};
  *(goes_down ? &w->along : &w->across) = (axis){
      l->input_h,         l->output_h,        l->kernel_h,        l->stride_y, l->dilation_y,
      l->pad_top,         depth * l->input_w, rows * l->output_w, depth * l->kernel_w};
  w->layer = l;
  w->has_windows = l->output_h > 1 || !tfs_is_pointwise(l);
  w->spread.inner.count = w->spread.outer.count = 1;
  w->hop = w->along.taps == 1 ? w->along.stride : w->along.dilation;
  w->advance = tfs_min(w->along.stride, w->along.taps);
  w->place_bytes = w->across.taps * depth * COLUMN_BYTES;
  w->seeded = ((l->columns - 1) / stretch + 1) << (FIELD_BITS - 1);
  w->spread.inner.from_step = w->hop * w->along.input_step;
  w->spread.inner.to_step = w->place_bytes;
  w->spread.outer.from_step = w->across.dilation * w->across.input_step;
  w->spread.outer.to_step = depth * COLUMN_BYTES;
  w->job.panels = w->panels = l->scratch + before;
  w->job.row = 0, w->job.rows = PANEL_ROWS;
  w->job.row_bytes = l->columns * COLUMN_BYTES;
  w->job.stretch_bytes = stretch * COLUMN_BYTES;
  w->job.tile_step = w->advance * w->place_bytes;
  w->job.output_step = w->along.output_step;
  w->job.zero_point = l->output_zero_point;
  w->job.finish = l->output_zero_point == INT8_MIN ? PANEL_RECTIFIED : PANEL_SIGNED;
  if (l->columns > stretch || rows < PANEL_ROWS) w->job.finish = PANEL_GENERAL;
}

/* Spreads all the panels if they fit in `room`. Returns the bytes that panels take. */
static uint32_t hold_panels(walk *w, uint32_t room) {
  const tfs_layer *l = w->layer;
  const uint32_t panels = (l->rows + PANEL_ROWS - 1) / PANEL_ROWS, whole = l->rows / PANEL_ROWS;
  const uint32_t panel_bytes = w->job.row_bytes + PANEL_END_BYTES;
  if (room / panel_bytes < panels) return panel_bytes;
  w->job.rows = l->rows;
  if (whole) spread_panels(w, 0, whole, w->panels);
  if (whole < panels)
    spread_panels(w, whole ? l->rows - PANEL_ROWS : 0, 1, w->panels + whole * panel_bytes);
  return panels * panel_bytes;
}

int tfs_dsp_panels(const tfs_layer *l) {
  const uint32_t before = is_bitmap(l) ? PANEL_ROWS * l->columns : 0;
  walk w;
  if (l->scratch_bytes < before) return 0;
  begin(&w, l, before);
  if (w.has_windows && !TFS_WITH(WINDOWS)) return 0;
  const uint32_t row_bytes = w.job.row_bytes, tile_step = w.job.tile_step;
  const uint32_t lines = TFS_WITH(WINDOWS) ? w.across.outputs : 1;
  const uint32_t bytes = l->scratch_bytes - before, least_tile = row_bytes + tile_step;
  if (bytes < row_bytes + PANEL_END_BYTES + least_tile) return 0;
  const uint32_t held = hold_panels(&w, bytes - least_tile), room = bytes - held;
  uint32_t most = lines < LANES ? (w.along.outputs + LANES - 1) / LANES : w.along.outputs;
  most = tfs_min(most, (room - row_bytes) / tile_step + 1);
  /* Some windows share no evenly spaced places. */
  if (has_windows(&w) && w.hop * w.advance != w.along.stride) most = 1;
  const uint32_t strip_bytes = row_bytes + (most - 1) * tile_step;
  tfs_strip strips[TFS_PANEL_STRIPS], *end = strips, next;
  const tfs_strip *const last = strips + tfs_min(room / strip_bytes, TFS_PANEL_STRIPS);
  for (uint32_t line = 0; line < lines;) {
    const uint32_t are_apart = line + LANES <= lines;
    for (uint32_t left = start_line(&w, line, are_apart, &next), steps; left; left -= steps) {
      if (end == last) multiply(&w, strips, last), end = strips;
      uint8_t *const tile = w.panels + held + (uint32_t)(end - strips) * strip_bytes;
      steps = tfs_min(left, most);
      spread_strip(&w, steps, tile);
      next.tile = tile, next.tile_end = tile + steps * tile_step;
      *end++ = next;
      next.output += steps * w.along.output_step;
      TFS_REPEAT(i, LANES) w.xs[i] += steps * w.along.stride;
    }
    line += are_apart ? LANES : 1;
  }
  multiply(&w, strips, end);
  if (tfs_has_narrow_range(l)) tfs_clamp(l, (int8_t *)l->output);
  return 1;
}

#endif
