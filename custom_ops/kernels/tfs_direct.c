/* The drivers that read the input in place, one element at a time. */
#include <string.h>

#include "tfs_drivers.h"

/* The input under a column of a group's weights: its value, or the bits of a float. */
static int32_t input_at(const tfs_image *image, const tfs_window *window, uint32_t group,
                        uint32_t column) {
  const tfs_layer *layer = image->layer;
  const uint32_t tap = column / image->depth, element = tfs_element_bytes(layer);
  const uint32_t y = (uint32_t)window->y + tap / layer->kernel_w * layer->dilation_y;
  const uint32_t x = (uint32_t)window->x + tap % layer->kernel_w * layer->dilation_x;
  if (y >= layer->input_h || x >= layer->input_w)
    return tfs_is_int8(layer) ? layer->input_zero_point : 0;
  const uint8_t *at = image->input + window->batch + (y * layer->input_w + x) * image->pixel_bytes +
                      (group * image->depth + column % image->depth) * element;
  return tfs_is_int16(layer) ? (int16_t)tfs_load(at, 2) : tfs_load_weight(at, element);
}

static inline void accumulate(const tfs_layer *layer, tfs_sum *sum, int32_t input, int32_t weight) {
  if (tfs_is_float(layer))
    sum->f += tfs_as_float(input) * tfs_as_float(weight);
  else
    sum->i += input * weight;
}

static void store(const tfs_layer *layer, uint32_t pixel, uint32_t row,
                  const tfs_sum *sum) {
  const uint32_t offset = (pixel * layer->rows + row) * tfs_element_bytes(layer);
  tfs_store(layer, row, sum, 1, layer->output + offset, 0);
}

void tfs_run_direct(const tfs_image *image, uint32_t first) {
  const tfs_layer *layer = image->layer;
  const uint32_t group_rows = layer->rows / layer->groups;
  for (uint32_t pixel = first; pixel < layer->pixels; ++pixel) {
    const tfs_window window = tfs_window_of(image, pixel);
    tfs_cursor cursor;
    tfs_open(&cursor, layer, tfs_stream(layer), 0);
    for (uint32_t row = 0; row < layer->rows; ++row) {
      tfs_entries entries;
      tfs_sum sum = {0};
      while (cursor.row == row) {
        tfs_decode(&cursor, &entries);
        for (const tfs_entry *e = entries.entry; e < entries.entry + entries.count; ++e)
          accumulate(layer, &sum, input_at(image, &window, row / group_rows, e->column), e->weight);
      }
      store(layer, pixel, row, &sum);
    }
  }
}

#if TFS_WITH(CSC)

/* Adds one panel's products to `sums`, and returns the next panel. A panel may span groups. */
static const uint8_t *csc_panel(const tfs_image *image, const tfs_window *window, const uint8_t *at,
                               uint32_t top, tfs_sum *sums) {
  const tfs_layer *layer = image->layer;
  const uint32_t size = tfs_weight_bytes(layer), columns = layer->columns;
  const uint32_t group_rows = layer->rows / layer->groups;
  const int32_t zero_point = tfs_is_int8(layer) ? layer->input_zero_point : 0;
  for (uint32_t column = 0; column < columns; ++column) {
    const uint8_t *end = at + 1 + *at * (1 + size);
    uint32_t group_end = 0;
    int32_t input = 0;
    for (++at; at < end; at += 1 + size) {
      if (top + *at >= group_end) {
        const uint32_t group = (top + *at) / group_rows;
        group_end = (group + 1) * group_rows;
        input = input_at(image, window, group, column) - zero_point;
        if (!input && group_end == layer->rows) break;
      }
      accumulate(layer, &sums[*at], input, tfs_load_weight(at + 1, size));
    }
    at = end;
  }
  return at;
}

void tfs_run_csc(const tfs_layer *layer) {
  tfs_image image;
  tfs_image_init(&image, layer);
  for (uint32_t pixel = 0; pixel < layer->pixels; ++pixel) {
    const uint8_t *at = tfs_stream(layer);
    const tfs_window window = tfs_window_of(&image, pixel);
    for (uint32_t top = 0; top < layer->rows; top += TFS_CSC_PANEL) {
      tfs_sum sums[TFS_CSC_PANEL];
      memset(sums, 0, sizeof sums);
      at = csc_panel(&image, &window, at, top, sums);
      for (uint32_t i = 0; i < tfs_min(layer->rows - top, TFS_CSC_PANEL); ++i)
        store(layer, pixel, top + i, &sums[i]);
    }
  }
}

#endif
