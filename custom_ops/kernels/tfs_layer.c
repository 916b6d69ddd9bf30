/* A layer as a record. A band of its rows is an ordinary layer over the lines that they touch. */
#include "tfs_drivers.h"
#include "tfs_record.h"

/* What a row of the record is. */
typedef enum { PIXELS, IMAGES, COLUMNS, LINES } row_unit;

static row_unit unit_of(const tfs_layer *layer) {
  if (tfs_is_pointwise(layer)) return PIXELS;
  if (layer->batches > 1) return IMAGES;
  return (layer->input_h | layer->output_h | layer->kernel_h) == 1 ? COLUMNS : LINES;
}

static uint32_t reach_of(uint32_t taps, uint32_t dilation) { return (taps - 1) * dilation + 1; }

TFS_OUT_OF_LINE void tfs_layer_open(tfs_layer *layer, const tfs_header *h) {
  layer->kind = h->kind, layer->precision = h->precision;
  layer->scheme = h->scheme, layer->flags = h->flags;
  layer->input_zero_point = h->input_zero_point, layer->output_zero_point = h->output_zero_point;
  layer->float_product_shift = h->float_product_shift;
  layer->stride_y = h->stride_y, layer->stride_x = h->stride_x;
  layer->dilation_y = h->dilation_y, layer->dilation_x = h->dilation_x;
  layer->input_h = h->input_h, layer->input_w = h->input_w;
  layer->output_h = h->output_h, layer->output_w = h->output_w;
  layer->kernel_h = h->kernel_h, layer->kernel_w = h->kernel_w;
  layer->pad_top = h->pad_top, layer->pad_left = h->pad_left;
  layer->groups = h->groups;
  layer->block_rows = h->block_rows, layer->block_columns = h->block_columns;
  layer->batches = h->batches, layer->channels = h->channels, layer->rows = h->rows;
  layer->min = h->min, layer->max = h->max;
  layer->multiplier[0] = h->multiplier[0], layer->multiplier[1] = h->multiplier[1];
  layer->wide_rows = h->wide_rows;
  layer->columns = h->groups ? h->channels / h->groups * h->kernel_h * h->kernel_w : 0;
  layer->pixels = h->batches * h->output_h * h->output_w;
  layer->table = (const uint32_t *)(h + 1);
}

void tfs_layer_describe(const void *record, tfs_shape *shape) {
  tfs_layer l;
  tfs_layer_open(&l, (const tfs_header *)record);
  const row_unit unit = unit_of(&l);
  const uint32_t element = tfs_element_bytes(&l);
  const uint32_t inputs = l.batches * l.input_h * l.input_w, outputs = l.pixels;
  const uint32_t rows = unit == IMAGES ? l.batches : unit == LINES ? l.output_h : outputs;
  const uint32_t lines = unit == IMAGES ? l.batches : unit == LINES ? l.input_h : inputs;
  tfs_access *const input = shape->input;
  shape->rows = rows;
  shape->inputs = 1;
  shape->carried_bytes = 0;
  shape->output = tfs_lines(rows, outputs / rows * l.rows * element, element);
  *input = tfs_lines(lines, inputs / lines * l.channels * element, element);
  if (unit == COLUMNS) {
    input->stride = l.stride_x, input->pad = l.pad_left;
    input->reach = reach_of(l.kernel_w, l.dilation_x);
  } else if (unit == LINES) {
    input->stride = l.stride_y, input->pad = l.pad_top;
    input->reach = reach_of(l.kernel_h, l.dilation_y);
  }
}

/* Cuts one axis of the image down to the inputs that the call's rows touch, which may be none. */
static void crop(const tfs_call *call, uint32_t stride, uint32_t reach, uint16_t *inputs,
                 uint16_t *outputs, uint16_t *pad) {
  const int32_t start = (int32_t)(call->first * stride) - *pad;
  const int32_t end = start + (int32_t)((call->count - 1) * stride + reach);
  const int32_t size = (end < *inputs ? end : *inputs) - (start > 0 ? start : 0);
  *inputs = (uint16_t)(size > 0 ? size : 0);
  *outputs = (uint16_t)call->count;
  *pad = (uint16_t)(start < 0 ? -start : 0);
}

static void narrow_to_band(tfs_layer *l, const tfs_call *call) {
  const row_unit unit = TFS_WITH(TILES) ? unit_of(l) : PIXELS;
  if (unit == LINES) {
    crop(call, l->stride_y, reach_of(l->kernel_h, l->dilation_y), &l->input_h, &l->output_h,
         &l->pad_top);
  } else if (unit == COLUMNS) {
    crop(call, l->stride_x, reach_of(l->kernel_w, l->dilation_x), &l->input_w, &l->output_w,
         &l->pad_left);
  } else if (unit == IMAGES) {
    l->batches = call->count;
  } else { /* one line of pixels, or where that is too long, images of one pixel */
    l->input_h = l->output_h = 1;
    l->input_w = l->output_w = (uint16_t)(call->count <= UINT16_MAX ? call->count : 1);
    l->batches = call->count <= UINT16_MAX ? 1 : call->count;
  }
  l->pixels = l->batches * l->output_h * l->output_w;
}

static void drive(const tfs_layer *l) {
  if (TFS_WITH(CSC) && l->scheme == TFS_CSC) {
    tfs_run_csc(l);
    return;
  }
  if (TFS_WITH(DEPTHWISE) && TFS_IS_DEPTHWISE && tfs_run_depthwise(l)) return;
  if (TFS_WITH(INT8) && TFS_WITH(ONE_PIXEL) && TFS_HAS_TYPE(INT8) && TFS_IS_ONE_WINDOW &&
      tfs_run_pixel(l))
    return;
#define TFS_DRIVER(TYPE, SWITCH, function, limits, files) \
  TFS_IF_COUNTS(TYPE, SWITCH, limits, if (function(l)) return;)
#include "tfs_loops.def"
  if (TFS_HAS_TILE_DRIVER) tfs_run_tiled(l);
}

void tfs_layer_run(const void *record, const tfs_call *call) {
  tfs_layer layer;
  tfs_layer_open(&layer, (const tfs_header *)record);
  narrow_to_band(&layer, call);
  layer.input = (const uint8_t *)call->input[0];
  layer.output = (uint8_t *)call->output;
  layer.scratch = (uint8_t *)call->scratch;
  layer.scratch_bytes = call->scratch_bytes;
  layer.product = call->product;
  if (TFS_WITH(RELIST)) tfs_relist(&layer);
  drive(&layer);
}
