/* The driver for sparse int16x8 and float32 pixels that have no room for a tile.
 *
 * A few pixels share each decoded entry, and read their inputs in place. For each tap of a row, a
 * pixel finds where its channels start. One whose tap is padding reads the start of the input
 * instead, and keeps its old sum.
 */
#include "portable/tfs_portable.h"
#include "tfs_drivers.h"

#if TFS_WITH(INT16X8) || TFS_WITH(FLOAT32)

enum { LANES = 16, TOGETHER = 4 };

/* Entries of one tap. */
typedef struct {
  const tfs_entry *entry, *end;
  uint32_t first;        /* the tap's first column */
  uint32_t down, across; /* from the window's corner */
  uint32_t group;        /* bytes from a pixel's first channel */
} tap;

TFS_INLINE void add_entries(const tap *t, const uint8_t *const *sources, uint32_t inside,
                            tfs_sum *sums, int is_float) {
  uint32_t ints[TOGETHER];
  float floats[TOGETHER];
  TFS_REPEAT(i, TOGETHER) ints[i] = 0, floats[i] = is_float ? sums[i].f : 0;
  const tfs_entry *e = t->entry;
  do {
    size_t channel = e->column - t->first;
    TFS_IN_ORDER(channel);
    TFS_REPEAT(i, TOGETHER) {
      const void *const source = sources[i];
      if (is_float)
        floats[i] += ((const float *)source)[channel] * tfs_as_float(e->weight);
      else
        ints[i] += (uint32_t)(((const int16_t *)source)[channel] * e->weight);
    }
  } while (++e != t->end);
  TFS_REPEAT(i, TOGETHER) {
    if (is_float && inside >> i & 1) sums[i].f = floats[i];
    if (!is_float && inside >> i & 1) sums[i].i += (int32_t)ints[i];
  }
}

TFS_OUT_OF_LINE static void add_tap(const tfs_image *image, const tap *t, const tfs_window *windows,
                                    tfs_sum *sums) {
  const tfs_layer *l = image->layer;
  const uint8_t *sources[TOGETHER];
  uint32_t inside = 0;
  TFS_REPEAT(i, TOGETHER) {
    const uint32_t y = (uint32_t)windows[i].y + t->down, x = (uint32_t)windows[i].x + t->across;
    sources[i] = image->input;
    if (y >= l->input_h || x >= l->input_w) continue;
    sources[i] += windows[i].batch + (y * l->input_w + x) * image->pixel_bytes + t->group;
    inside |= 1u << i;
  }
  if (!inside) return;
  if (tfs_is_float(l))
    add_entries(t, sources, inside, sums, 1);
  else
    add_entries(t, sources, inside, sums, 0);
}

static void add_batch(const tfs_image *image, const tfs_entries *entries, uint32_t group,
                      const tfs_window *windows, uint32_t lanes, tfs_sum *sums) {
  const tfs_layer *l = image->layer;
  const tfs_entry *const last = entries->entry + entries->count;
  tap t;
  t.group = group * image->depth * tfs_element_bytes(l);
  for (t.entry = t.end = entries->entry; t.entry != last; t.entry = t.end) {
    const uint32_t number = t.entry->column / image->depth;
    t.first = number * image->depth;
    t.down = number / l->kernel_w * l->dilation_y, t.across = number % l->kernel_w * l->dilation_x;
    while (t.end != last && t.end->column - t.first < image->depth) ++t.end;
    for (uint32_t lane = 0; lane < lanes; lane += TOGETHER)
      add_tap(image, &t, windows + lane, sums + lane);
  }
}

void tfs_run_lookup(const tfs_image *image, uint32_t first) {
  const tfs_layer *l = image->layer;
  const uint32_t group_rows = l->rows / l->groups, element = tfs_element_bytes(l);
  for (uint32_t pixel = first; pixel < l->pixels; pixel += LANES) {
    const uint32_t lanes = tfs_min(l->pixels - pixel, LANES);
    tfs_window windows[LANES];
    tfs_cursor cursor;
    for (uint32_t i = 0; i < LANES; ++i) windows[i] = tfs_window_of(image, pixel + i % lanes);
    tfs_open(&cursor, l, tfs_stream(l), 0);
    for (uint32_t row = 0; row < l->rows; ++row) {
      tfs_entries entries;
      tfs_sum sums[LANES];
      TFS_REPEAT(i, LANES) sums[i].i = 0;
      while (cursor.row == row) {
        tfs_decode(&cursor, &entries);
        add_batch(image, &entries, row / group_rows, windows, lanes, sums);
      }
      tfs_store(l, row, sums, lanes, l->output + (pixel * l->rows + row) * element,
                l->rows * element);
    }
  }
}

#endif
