// The operator's port to the TFLM that a firmware is built with.
#include "../kernels/tfs_config.h"
#include "../operator/tfs_operator.h"
#include "../tflm_sparse.h"
#include "tensorflow/lite/micro/kernels/fully_connected.h"
#include "tensorflow/lite/micro/kernels/kernel_util.h"
#include "tensorflow/lite/micro/micro_context.h"
#include "tensorflow/lite/micro/micro_log.h"

#if (defined(TFLITE_SINGLE_ROUNDING) && TFLITE_SINGLE_ROUNDING) || \
    defined(CMSIS_NN_USE_SINGLE_ROUNDING)
#error "tflm-sparse matches TFLM's default, double rounding. Build TFLM without \
TFLITE_SINGLE_ROUNDING and CMSIS_NN_USE_SINGLE_ROUNDING, or convert with --runtime stock."
#endif

#if defined(ESP_PLATFORM) && defined(__has_include)
#if __has_include("sdkconfig.h")
#include "sdkconfig.h"
#endif
#endif
#if defined(CONFIG_NN_SKIP_NUDGE) || defined(SKIP_NUDGE)
#error "tflm-sparse matches TFLM's default, double rounding. Turn off ESP-NN's \
CONFIG_NN_SKIP_NUDGE, or convert with --runtime stock."
#endif

namespace tflm_sparse {
namespace {

tfs_product product;

tfs_ints Ints(const TfLiteIntArray* array) {
  return array ? tfs_ints{array->size, array->data} : tfs_ints{0, nullptr};
}

tfs_node Node(TfLiteContext* context, TfLiteNode* node) {
  return {GetMicroContext(context), Ints(node->inputs), Ints(node->outputs), &node->user_data};
}

TfLiteStatus Report(const char* fault) {
  if (!fault) return kTfLiteOk;
  MicroPrintf(TFS_OP_NAME ": %s", fault);
  return kTfLiteError;
}

TfLiteStatus Prepare(TfLiteContext* context, TfLiteNode* node) {
  const tfs_node view = Node(context, node);
#ifdef TFS_PRODUCT  // The build knows, or no layer cares, which saves linking TFLM's arithmetic.
  product = TFS_PRODUCT;
#else
  product = ProductOfTflm(context);
#endif
  return Report(tfs_prepare(&view));
}

TfLiteStatus Invoke(TfLiteContext* context, TfLiteNode* node) {
  return InvokeWatched(context, node, nullptr);
}

MicroContext& Context(void* context) { return *static_cast<MicroContext*>(context); }

}  // namespace

// TFLM took the product of a per-tensor FullyConnected layer's scales in float until October 2026,
// and in double since. Its own code is asked, with a scale whose square does not fit a float.
tfs_product ProductOfTflm(TfLiteContext* context) {
  TfLiteTensor tensor = TfLiteTensor();
  tensor.type = kTfLiteInt8;
  tensor.params.scale = 1.0f + 1.0f / (1 << 12);
  OpDataFullyConnected data = OpDataFullyConnected();
  CalculateOpDataFullyConnected(context, kTfLiteActNone, kTfLiteInt8, &tensor, &tensor, nullptr,
                                &tensor, &data);
  const int32_t exact = (1 << 30) + (1 << 18);
  return data.output_multiplier == exact ? TFS_PRODUCT_DOUBLE : TFS_PRODUCT_FLOAT;
}

TfLiteStatus InvokeWatched(TfLiteContext* context, TfLiteNode* node, tfs_watcher* watcher) {
  const tfs_node view = Node(context, node);
  return Report(tfs_invoke(&view, product, watcher));
}

OpRegistration* Registration() {
  static OpRegistration registration;
  registration = RegisterOp(nullptr, Prepare, Invoke);
  return &registration;
}

extern "C" tfs_tensor tfs_port_tensor(void* context, int index) {
  const TfLiteEvalTensor* tensor = Context(context).GetEvalTensor(index);
  return {tensor->data.data, Ints(tensor->dims), tensor->type};
}

extern "C" int tfs_port_request_scratch(void* context, size_t bytes) {
  int index;
  return Context(context).RequestScratchBufferInArena(bytes, &index) == kTfLiteOk ? index : -1;
}

extern "C" void* tfs_port_scratch(void* context, int index) {
  return Context(context).GetScratchBuffer(index);
}

}  // namespace tflm_sparse
