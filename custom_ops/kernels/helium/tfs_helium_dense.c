/* The dense driver. Helium multiplies dense rows so fast that only very sparse CSR beats it, so
 * every other scheme is expanded, a panel of rows at a time, and each panel meets all the pixels.
 *
 * Its room, scratch or else a little stack, is cut into slots of one byte a column. They hold the
 * panel, unless the weights are dense already, and some pixels' windows, unless those are the
 * input's own pixels. tflm_sparse/targets/costs/layers/dense.py counts its work.
 */
#include "tfs_helium_dense.h"

#include "../tfs_bitmap.h"
#include "../tfs_drivers.h"

#if TFS_HELIUM && TFS_WITH(INT8) && TFS_HELIUM_DENSE

enum { FOUR_ROWS = 4, TRIPLE = 3, SUMS_BYTES = 4 * FOUR_ROWS };

typedef struct {
  tfs_image image;
  tfs_helium_product product;
  uint8_t *windows; /* NULL to read the input in place */
  uint32_t most_pixels;
} walk;

/* Copies the windows of `count` pixels from (y, x) on, which lie in one line of `image`. */
static void copy_line(const walk *w, const uint8_t *image, uint32_t y, uint32_t x, uint32_t count,
                      uint8_t *to) {
  const tfs_layer *layer = w->image.layer;
  const uint32_t depth = w->image.depth, columns = w->product.columns;
  const uint32_t pixel_step = layer->stride_x * layer->channels;
  const uint32_t line_step = layer->dilation_y * layer->input_w * layer->channels;
  const int contiguous = layer->groups == 1 && layer->dilation_x == 1;
  const tfs_span ys = tfs_inside_y(layer, y);
  while (count) {
    const tfs_span xs = tfs_inside_x(layer, x);
    const uint32_t alike = tfs_alike_x(layer, xs, count), taps = contiguous ? xs.count : 1;
    tfs_helium_runs runs = {to + (ys.first * layer->kernel_w + xs.first) * depth,
                            image + (ys.position * layer->input_w + xs.position) * layer->channels,
                            taps * depth,
                            {alike, columns, pixel_step},
                            {ys.count, layer->kernel_w * depth, line_step}};
    if (ys.count * xs.count * depth < columns)
      tfs_helium_fill(to, layer->input_zero_point, alike * columns);
    for (uint32_t left = ys.count ? xs.count : 0; left; left -= taps) {
      tfs_helium_copy_runs(&runs);
      runs.to += depth;
      runs.from += layer->dilation_x * layer->channels;
    }
    x += alike, count -= alike, to += alike * columns;
  }
}

static void copy_windows(const walk *w, uint32_t pixel, uint32_t count, uint32_t group) {
  const tfs_layer *layer = w->image.layer;
  const uint32_t image_bytes = layer->channels * layer->input_h * layer->input_w;
  for (uint32_t done = 0, run; done < count; done += run) {
    const uint32_t line = (pixel + done) / layer->output_w, x = (pixel + done) % layer->output_w;
    run = tfs_min(count - done, layer->output_w - x);
    copy_line(w, w->image.input + line / layer->output_h * image_bytes + group * w->image.depth,
              line % layer->output_h, x, run, w->windows + done * w->product.columns);
  }
}

TFS_OUT_OF_LINE static void expand(tfs_cursor *cursor, uint32_t rows, int8_t *weights) {
  if (TFS_WITH(NIBBLES_TILE) && cursor->layer->scheme == TFS_NIBBLES) {
    cursor->at = tfs_helium_expand_nibbles(cursor->at, weights, rows, cursor->columns);
    return;
  }
  tfs_helium_fill(weights, 0, rows * cursor->columns);
  if (TFS_WITH(NIBBLE_BITMAP_TILE) && cursor->layer->scheme == TFS_NIBBLE_BITMAP) {
    for (const uint32_t columns = cursor->columns; rows; --rows, weights += columns)
      cursor->at = tfs_expand_nibble_bitmap(cursor->at, columns, weights);
    return;
  }
  if (TFS_WITH(BITMAP_TILE) && cursor->layer->scheme == TFS_BITMAP) {
    cursor->at = tfs_helium_expand_bitmap(cursor->at, weights, rows, cursor->columns);
    return;
  }
  for (tfs_entries entries; rows;) {
    const tfs_progress progress = tfs_decode(cursor, &entries);
    /* Padding entries are zeros, and may repeat a column. */
    for (const tfs_entry *e = entries.entry; e < entries.entry + entries.count; ++e)
      weights[e->column] = (int8_t)(weights[e->column] + e->weight);
    if (progress == TFS_ROW_DONE) --rows, weights += cursor->columns;
  }
}

/* Computes one panel of a group's rows, over all the pixels. */
TFS_OUT_OF_LINE static void sweep(walk *w, const int8_t *weights, uint32_t row, uint32_t end,
                                  uint32_t group) {
  const tfs_layer *layer = w->image.layer;
  const uint32_t pixels = layer->pixels, *const scalers = tfs_scaler(layer, row);
  tfs_helium_product *const product = &w->product;
  for (uint32_t pixel = 0; pixel < pixels; pixel += TRIPLE * product->triples) {
    /* A last triple steps back over pixels that are already done. */
    pixel = tfs_min(pixel, pixels - TRIPLE);
    product->triples = tfs_min(pixels - pixel, w->most_pixels) / TRIPLE;
    product->weights = weights, product->scalers = scalers, product->rows = end - row;
    product->output = (int8_t *)layer->output + pixel * layer->rows + row;
    if (w->windows)
      copy_windows(w, pixel, TRIPLE * product->triples, group);
    else
      product->windows = w->image.input + pixel * layer->channels + group * w->image.depth;
    tfs_helium_dense_rows(product);
  }
}

int tfs_helium_dense(const tfs_layer *layer) {
  /* The sums come first, and any room on the stack after them. */
  int32_t stack[1 + TFS_DENSE_SHARED_BYTES / SUMS_BYTES][FOUR_ROWS];
  const uint32_t columns = layer->columns, group_rows = layer->rows / layer->groups;
  const int on_stack = layer->scratch_bytes < TFS_DENSE_STACK_BYTES;
  const int expands = TFS_HELIUM_EXPANDS && layer->scheme != TFS_DENSE;
  const uint32_t slots = (on_stack ? TFS_DENSE_STACK_BYTES : layer->scratch_bytes) / columns;
  walk w;
  tfs_image_init(&w.image, layer);
  const uint32_t kept = w.image.pointwise ? 0 : TRIPLE; /* slots, for windows */
  if (slots < kept + (expands ? FOUR_ROWS : 0)) return 0;
  const uint32_t panel = expands ? tfs_min(group_rows, (slots - kept) & ~3u) : group_rows;
  const uint32_t panel_slots = expands ? panel : 0, stacked = on_stack ? columns : 0;

  w.most_pixels =
      (TFS_DENSE_SHARED_BYTES - panel_slots * stacked) / (SUMS_BYTES + (kept ? stacked : 0));
  if (kept) w.most_pixels = tfs_min(w.most_pixels, slots - panel_slots);
  uint8_t *const room =
      on_stack ? (uint8_t *)stack + (1 + w.most_pixels) * SUMS_BYTES : layer->scratch;
  w.windows = kept ? room + panel_slots * columns : NULL;
  w.product.multiplier = tfs_shared_multiplier(layer);
  w.product.columns = columns;
  w.product.windows = w.windows;
  w.product.window_step = kept ? columns : layer->channels;
  w.product.sums = stack + 1;
  w.product.stride = layer->rows;
  w.product.zero_point = layer->output_zero_point;
  w.product.min = layer->min.i;
  w.product.max = layer->max.i;
  w.product.wide_biases = layer->wide_rows ? &tfs_wide_rows(layer)->bias : NULL;
  w.product.wide_multiplier = layer->multiplier[layer->product];
  w.product.exponent_bias =
      TFS_EXPONENT_BIAS - (layer->product == TFS_PRODUCT_FLOAT ? layer->float_product_shift : 0);

  tfs_cursor cursor;
  const int8_t *const stream = (const int8_t *)tfs_stream(layer);
  if (expands) tfs_open(&cursor, layer, tfs_stream(layer), 0);
  for (uint32_t row = 0, end; row < layer->rows; row = end) {
    const uint32_t group = row / group_rows;
    end = tfs_min(row + panel, (group + 1) * group_rows);
    if (expands) expand(&cursor, end - row, (int8_t *)room);
    sweep(&w, expands ? (const int8_t *)room : stream + row * columns, row, end, group);
  }
  return 1;
}

#endif
