#include "tfs_operator.h"

#include "../kernels/tfs_record.h"

enum { ACTIVATIONS, PACKED, INPUT_COUNT };

static int activation_type(const tfs_header *layer) {
  switch (layer->precision) {
    case TFS_INT8: return TFS_TENSOR_INT8;
    case TFS_INT16X8: return TFS_TENSOR_INT16;
    default: return TFS_TENSOR_FLOAT32;
  }
}

/* Whether `shape` has exactly `batches` x `depth` elements, however they are arranged. */
static int is_matrix(tfs_ints shape, uint32_t batches, uint32_t depth) {
  uint64_t elements = 1;
  for (int axis = 0; axis < shape.size; axis++) {
    if (shape.data[axis] <= 0) return 0;
    elements *= (uint32_t)shape.data[axis];
    if (elements > INT32_MAX) return 0;
  }
  return elements == (uint64_t)batches * depth;
}

static int is_image(tfs_ints shape, uint32_t batches, int height, int width, uint32_t depth) {
  return shape.size == 4 && (uint32_t)shape.data[0] == batches && shape.data[1] == height &&
         shape.data[2] == width && (uint32_t)shape.data[3] == depth;
}

static int shapes_match(const tfs_header *layer, tfs_ints input, tfs_ints output) {
  if (layer->kind == TFS_FULLY_CONNECTED) {
    return is_matrix(input, layer->batches, layer->channels) &&
           is_matrix(output, layer->batches, layer->rows);
  }
  return is_image(input, layer->batches, layer->input_h, layer->input_w, layer->channels) &&
         is_image(output, layer->batches, layer->output_h, layer->output_w, layer->rows);
}

static int is_wired(const tfs_node *node) {
  return node->inputs.size == INPUT_COUNT && node->outputs.size == 1 &&
         node->inputs.data[ACTIVATIONS] >= 0 && node->inputs.data[PACKED] >= 0 &&
         node->outputs.data[0] >= 0 && node->outputs.data[0] != node->inputs.data[ACTIVATIONS];
}

const char *tfs_prepare(const tfs_node *node) {
  if (!is_wired(node)) return "expected two inputs and one separate output";
  const tfs_tensor input = tfs_port_tensor(node->context, node->inputs.data[ACTIVATIONS]);
  const tfs_tensor packed = tfs_port_tensor(node->context, node->inputs.data[PACKED]);
  const tfs_tensor output = tfs_port_tensor(node->context, node->outputs.data[0]);
  if (!packed.data || packed.type != TFS_TENSOR_UINT8 || packed.shape.size != 1 ||
      packed.shape.data[0] < 0) {
    return "the packed weights are not a constant uint8 vector";
  }
  if (output.data) return "the output is a constant";

  const char *fault = tfs_layer_check(packed.data, (size_t)packed.shape.data[0]);
  if (fault) return fault;
  const tfs_header *layer = (const tfs_header *)packed.data;
  if (input.type != activation_type(layer) || output.type != input.type) {
    return "tensor types differ from those in the packed weights";
  }
  if (!shapes_match(layer, input.shape, output.shape)) {
    return "tensor shapes differ from those in the packed weights";
  }

  if (layer->scratch_bytes) {
    const int index = tfs_port_request_scratch(node->context, layer->scratch_bytes);
    if (index < 0) return "no room for scratch; enlarge the arena";
    *node->user_data = (void *)(intptr_t)index;
  }
  return NULL;
}

void tfs_invoke(const tfs_node *node, tfs_product product) {
  void *context = node->context;
  const tfs_header *layer =
      (const tfs_header *)tfs_port_tensor(context, node->inputs.data[PACKED]).data;
  tfs_shape shape;
  tfs_call call;
  tfs_layer_describe(layer, &shape);
  call.input[0] = tfs_port_tensor(context, node->inputs.data[ACTIVATIONS]).data;
  call.output = tfs_port_tensor(context, node->outputs.data[0]).data;
  call.scratch =
      layer->scratch_bytes ? tfs_port_scratch(context, (int)(intptr_t)*node->user_data) : NULL;
  call.scratch_bytes = layer->scratch_bytes;
  call.first = call.done = 0;
  call.count = shape.rows;
  call.product = product;
  tfs_layer_run(layer, &call);
}
