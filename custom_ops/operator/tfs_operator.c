#include "tfs_operator.h"

#include "../kernels/tfs_record.h"

#if TFS_WITH(LONE_LAYERS) || TFS_WITH(PROGRAMS)
/* `element` times the product of the shape, or 0 if that is not from 1 to INT32_MAX. */
static uint32_t size_of(tfs_ints shape, uint32_t element) {
  for (int axis = 0; axis < shape.size; axis++) {
    if (shape.data[axis] <= 0 || element > (uint32_t)(INT32_MAX / shape.data[axis])) return 0;
    element *= (uint32_t)shape.data[axis];
  }
  return element;
}
#endif

/* A part that is left out is not compiled, so that not even a debug build needs its files. */
#if TFS_WITH(LONE_LAYERS)
static int activation_type(const tfs_header *layer) {
  switch (layer->precision) {
    case TFS_INT8: return TFS_TENSOR_INT8;
    case TFS_INT16X8: return TFS_TENSOR_INT16;
    default: return TFS_TENSOR_FLOAT32;
  }
}

/* Whether `shape` has exactly `batches` x `depth` elements, however they are arranged. */
static int is_matrix(tfs_ints shape, uint32_t batches, uint32_t depth) {
  return size_of(shape, 1) == batches * depth;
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

static const char *prepare_layer(const tfs_node *node, const void *packed, size_t bytes) {
  if (node->inputs.size != 2 || node->outputs.size != 1 ||
      node->outputs.data[0] == node->inputs.data[0]) {
    return "expected two inputs and one separate output";
  }
  const tfs_tensor input = tfs_port_tensor(node->context, node->inputs.data[0]);
  const tfs_tensor output = tfs_port_tensor(node->context, node->outputs.data[0]);
  if (output.data) return "the output is a constant";

  const char *fault = tfs_layer_check(packed, bytes);
  if (fault) return fault;
  const tfs_header *layer = (const tfs_header *)packed;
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

static void invoke_layer(const tfs_node *node, const tfs_header *layer, tfs_product product) {
  void *context = node->context;
  tfs_shape shape;
  tfs_call call;
  tfs_layer_describe(layer, &shape);
  call.input[0] = tfs_port_tensor(context, node->inputs.data[0]).data;
  call.output = tfs_port_tensor(context, node->outputs.data[0]).data;
  call.scratch =
      layer->scratch_bytes ? tfs_port_scratch(context, (int)(intptr_t)*node->user_data) : NULL;
  call.scratch_bytes = layer->scratch_bytes;
  call.first = call.done = 0;
  call.count = shape.rows;
  call.product = product;
  tfs_layer_run(layer, &call);
}
#else
#define prepare_layer(node, packed, bytes) "this build leaves out TFS_WITH_LONE_LAYERS"
#define invoke_layer(node, layer, product) (void)(product)
#endif

#if TFS_WITH(PROGRAMS)
/* Counts a program's tensors: the node's inputs, but for the program itself, and its outputs. */
static int tensor_count(const tfs_node *node) { return node->inputs.size - 1 + node->outputs.size; }

static tfs_tensor nth_tensor(const tfs_node *node, int n) {
  const int inputs = node->inputs.size - 1;
  return tfs_port_tensor(node->context,
                         n < inputs ? node->inputs.data[n] : node->outputs.data[n - inputs]);
}

/* The bytes of an element, or 0 for a type that no record takes. */
static uint32_t element_bytes(int type) {
  if (type == TFS_TENSOR_INT8 || type == TFS_TENSOR_UINT8 || type == TFS_TENSOR_BOOL) return 1;
  if (type == TFS_TENSOR_FLOAT32 || type == TFS_TENSOR_INT32) return 4;
  return type == TFS_TENSOR_INT16 ? 2 : type == TFS_TENSOR_INT64 ? 8 : 0;
}

static const char *prepare_program(const tfs_node *node, const void *packed, size_t bytes) {
  tfs_space spaces[TFS_MAX_SPACES - 1];
  if (tensor_count(node) >= TFS_MAX_SPACES) return "too many tensors";
  for (int n = 0; n < tensor_count(node); ++n) {
    const tfs_tensor tensor = nth_tensor(node, n);
    spaces[n].bytes = size_of(tensor.shape, element_bytes(tensor.type));
    spaces[n].writable = !tensor.data;
  }
  return tfs_program_check(packed, bytes, spaces, (uint32_t)tensor_count(node));
}

static const char *invoke_program(const tfs_node *node, void *packed, tfs_product product,
                                  tfs_watcher *watcher) {
  uint8_t *spaces[TFS_MAX_SPACES];
  spaces[0] = (uint8_t *)packed;
  for (int n = 0; n < tensor_count(node); ++n) {
    spaces[1 + n] = (uint8_t *)nth_tensor(node, n).data;
    if ((uintptr_t)spaces[1 + n] % 4) return "a tensor is not aligned";
  }
  tfs_program_run(spaces, product, watcher);
  return NULL;
}
#else
#define prepare_program(node, packed, bytes) "this build leaves out TFS_WITH_PROGRAMS"
#define invoke_program(node, packed, product, watcher) ((void)(watcher), (const char *)NULL)
#endif

static int are_present(tfs_ints tensors) {
  for (int i = 0; i < tensors.size; ++i)
    if (tensors.data[i] < 0) return 0;
  return 1;
}

static tfs_tensor packed_tensor(const tfs_node *node) {
  return tfs_port_tensor(node->context, node->inputs.data[node->inputs.size - 1]);
}

const char *tfs_prepare(const tfs_node *node) {
  if (node->inputs.size < 2 || !are_present(node->inputs) || !are_present(node->outputs))
    return "expected two inputs or more, and none left out";
  const tfs_tensor packed = packed_tensor(node);
  if (!packed.data || packed.type != TFS_TENSOR_UINT8 || packed.shape.size != 1 ||
      packed.shape.data[0] < 0) {
    return "the packed weights are not a constant uint8 vector";
  }
  const size_t bytes = (size_t)packed.shape.data[0];
  if (bytes > 2 && ((const uint8_t *)packed.data)[2] > TFS_PROGRAM_VERSION)
    return "unknown packed format version; update the kernels";
  return tfs_is_program(packed.data, bytes) ? prepare_program(node, packed.data, bytes)
                                            : prepare_layer(node, packed.data, bytes);
}

const char *tfs_invoke(const tfs_node *node, tfs_product product, tfs_watcher *watcher) {
  const tfs_tensor packed = packed_tensor(node);
  if (tfs_is_program(packed.data, (size_t)packed.shape.data[0]))
    return invoke_program(node, packed.data, product, watcher);
  invoke_layer(node, (const tfs_header *)packed.data, product);
  return NULL;
}
