// Runs models on stock TFLM with every operator registered. Reads {model bytes, input bytes, model,
// inputs} until the data ends, and answers each with {whether it ran, its spans}. Each operator of
// the main subgraph is a span.
//
// With -DSIZES it registers nothing, and each function of registrations.h links one kernel.
#include <string.h>

#include "board.h"
#include "tensorflow/lite/micro/micro_interpreter.h"
#include "tensorflow/lite/micro/micro_mutable_op_resolver.h"

namespace tflite {
namespace micro {}
}  // namespace tflite
using namespace tflite;
using namespace tflite::micro;

using Resolver = MicroMutableOpResolver<160>;
#include "operator_spans.h"
#include "registrations.h"

namespace {

constexpr size_t kArenaBytes = 4 << 20;
constexpr int kVariables = 4;
BOARD_IN_FLASH uint8_t model[1 << 20];
Resolver resolver;

bool Run(const uint8_t* inputs, OperatorSpans& spans) {
  MicroAllocator* allocator = MicroAllocator::Create(board_free, kArenaBytes);
  MicroResourceVariables* variables = MicroResourceVariables::Create(allocator, kVariables);
  MicroInterpreter interpreter(GetModel(model), resolver, allocator, variables, &spans);
  if (interpreter.AllocateTensors() != kTfLiteOk) return false;
  for (size_t i = 0; i < interpreter.inputs_size(); ++i) {
    memcpy(interpreter.input(i)->data.raw, inputs, interpreter.input(i)->bytes);
    inputs += interpreter.input(i)->bytes;
  }
  return interpreter.Invoke() == kTfLiteOk;
}

}  // namespace

int main() {
#ifndef SIZES
  AddEveryOperator(resolver);
#endif
  struct {
    uint32_t model_bytes, input_bytes;
  } request;
  while (board_read(&request, sizeof request)) {
    if (request.model_bytes > sizeof model) board_fail(BOARD_TOO_LARGE "a model has over 1 MiB");
    uint8_t* const inputs = board_free + kArenaBytes;
    board_read(model, request.model_bytes);
    board_read(inputs, request.input_bytes);
    OperatorSpans spans;
    const uint32_t reply[] = {Run(inputs, spans), spans.count};
    board_write(reply, sizeof reply);
  }
  return 0;
}
