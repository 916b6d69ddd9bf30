// With FLOAT_PRODUCT, it multiplies FullyConnected's scales as TFLM did until October 2026. With
// WRONG_RESHAPE, that kernel has a fault.
#include "fake_tflm.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void MicroPrintf(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
}

namespace {

// A flatbuffer table, or a vector of them.
struct Object {
  const uint8_t* at;
  template <typename T>
  T Read(int offset) const { return *reinterpret_cast<const T*>(at + offset); }
  Object Follow(int offset) const { return {at + offset + Read<int32_t>(offset)}; }
  int Offset(int field) const {
    const Object table = {at - Read<int32_t>(0)};
    return 4 + 2 * field < table.Read<uint16_t>(0) ? table.Read<uint16_t>(4 + 2 * field) : 0;
  }
  Object Field(int field) const { return Offset(field) ? Follow(Offset(field)) : Object{nullptr}; }
  int Scalar(int field) const { return Offset(field) ? Read<uint8_t>(Offset(field)) : 0; }
  int size() const { return Read<int32_t>(0); }
  Object operator[](int index) const { return Follow(4 + 4 * index); }
};
enum { kCodes = 1, kSubgraphs = 2, kBuffers = 4 };               // of a model
enum { kTensors = 0, kOperators = 3 };                           // of a subgraph
enum { kShape, kType, kBuffer, kScales = 4, kIsVariable = 5 };   // of a tensor
enum { kZeroPoints = 3 };                                        // of its scales
enum { kCode = 0, kInputs = 1, kOutputs = 2 };                   // of an operator
enum { kFloat32 = 0, kInt32 = 2, kInt16 = 7 };                   // the schema's types
constexpr size_t kPlannerBytes = 1000;  // needed only during AllocateTensors()

}  // namespace

TFLITE_BEGIN

static const TfLiteIntArray* Ints(Object vector) {
  return reinterpret_cast<const TfLiteIntArray*>(vector.at);
}

TfLiteStatus CalculateOpDataFullyConnected(TfLiteContext*, TfLiteFusedActivation, TfLiteType,
                                           const TfLiteTensor* input, const TfLiteTensor* filter,
                                           const TfLiteTensor*, TfLiteTensor* output,
                                           OpDataFullyConnected* data) {
#ifdef FLOAT_PRODUCT
  const double product = input->params.scale * filter->params.scale;
#else
  const double product = double{input->params.scale} * filter->params.scale;
#endif
  data->output_multiplier = product / output->params.scale * (1 << 30) + 0.5;  // for [1, 2)
  return kTfLiteOk;
}

TfLiteStatus Reshape(TfLiteContext* context, TfLiteNode* node) {
  const TfLiteTensor* input = GetMicroContext(context)->GetEvalTensor(node->inputs->data[0]);
  TfLiteTensor* output = GetMicroContext(context)->GetEvalTensor(node->outputs->data[0]);
  memcpy(output->data.data, input->data.data, input->bytes);
#ifdef WRONG_RESHAPE
  output->data.uint8[input->bytes - 1] ^= 1;
#endif
  return kTfLiteOk;
}

MicroAllocator* MicroAllocator::Create(uint8_t* arena, size_t bytes) {
  static MicroAllocator allocator;
  allocator = {arena, arena, arena + bytes};
  return &allocator;
}

uint8_t* MicroAllocator::Allocate(size_t bytes) {
  uint8_t* const result = next;
  next += (bytes + 15) / 16 * 16;
  return result;
}

TfLiteStatus MicroContext::RequestScratchBufferInArena(size_t bytes, int* index) {
  *index = allocator->Allocate(bytes) - allocator->start;
  return kTfLiteOk;
}

MicroInterpreter::MicroInterpreter(const Model* model, const MicroOpResolver& resolver,
                                   MicroAllocator* memory, MicroResourceVariables*,
                                   MicroProfilerInterface* profiler)
    : model_(model), resolver_(resolver), profiler_(profiler) {
  allocator = memory;
}

TfLiteStatus MicroInterpreter::AllocateTensors() {
  const Object model = Object{reinterpret_cast<const uint8_t*>(model_)}.Follow(0);
  const Object graph = model.Field(kSubgraphs)[0], all = graph.Field(kTensors);
  inputs_ = Ints(graph.Field(kInputs)), outputs_ = Ints(graph.Field(kOutputs));
  for (int i = 0; i < all.size(); ++i) {
    const int type = all[i].Scalar(kType);
    const Object data = model.Field(kBuffers)[all[i].Scalar(kBuffer)].Field(0);
    TfLiteTensor& tensor = tensors[i];
    tensor.data.data = data.at ? const_cast<uint8_t*>(data.at) + 4 : nullptr;
    tensor.dims = Ints(all[i].Field(kShape));
    tensor.type = type == kFloat32 ? kTfLiteFloat32 : static_cast<TfLiteType>(type);
    tensor.bytes = type == kFloat32 || type == kInt32 ? 4 : type == kInt16 ? 2 : 1;
    for (int axis = 0; axis < tensor.dims->size; ++axis) tensor.bytes *= tensor.dims->data[axis];
  }
  const Object operators = graph.Field(kOperators);
  for (count_ = 0; count_ < operators.size(); ++count_) {
    const Object op = operators[count_];
    nodes_[count_] = {Ints(op.Field(kInputs)), Ints(op.Field(kOutputs)), nullptr};
    const int code = model.Field(kCodes)[op.Scalar(kCode)].Scalar(0);
    ops_[count_] = code == BuiltinOperator_RESHAPE ? &resolver_.reshape : &resolver_.custom;
    const auto prepare = ops_[count_]->prepare;
    if (prepare && prepare(this, &nodes_[count_]) != kTfLiteOk) return kTfLiteError;
  }
  for (int i = 0; i < all.size(); ++i) {
    if (!tensors[i].data.data) tensors[i].data.data = allocator->Allocate(tensors[i].bytes);
  }
  if (allocator->next + kPlannerBytes > allocator->end) return kTfLiteError;
  for (int i = 0; i < all.size(); ++i) {
    if (!all[i].Scalar(kIsVariable)) continue;
    const uint8_t zero_point = all[i].Field(kScales).Field(kZeroPoints).Read<uint8_t>(4);
    memset(tensors[i].data.data, zero_point, tensors[i].bytes);
  }
  return kTfLiteOk;
}

TfLiteStatus MicroInterpreter::Invoke() {
  for (int i = 0; i < count_; ++i) {
    if (profiler_) profiler_->BeginEvent("");
    if (ops_[i]->invoke(this, &nodes_[i]) != kTfLiteOk) return kTfLiteError;
    if (profiler_) profiler_->EndEvent(0);
  }
  return kTfLiteOk;
}

TFLITE_END
